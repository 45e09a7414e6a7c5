package screen

import (
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// A lesson teaches the controls in three steps, each ticked off as the player does it.
type lesson struct {
	selected, ordered bool
}

func (s *matchScreen) teach() kit.Node {
	l := &s.lesson
	me, playing := s.me()
	l.selected = l.selected || s.field.Selected() > 0
	finish := func() { s.w.prefer(func(p *home.Preferences) { p.Taught = true }) }
	if l.ordered && me.Stats.Captures > 0 {
		finish()
	}
	if !playing || s.w.view.Preferences.Taught || s.w.view.Match.Phase != lockstep.Running {
		return nil
	}
	c := &look.Dark
	task := func(done bool, text string) kit.Node {
		icon, tone, ink := look.Waiting, c.Faint, c.Text
		if done {
			icon, tone, ink = look.Done, c.Good, c.Muted
		}
		return kit.Row(kit.Icon(icon, 15, tone), kit.Column(kit.Text(text).Size(12.5).Colour(ink).Wrap()).Grow(1)).Gap(8)
	}
	hide := kit.Pressable{Name: "hide lesson", Radius: 6, OnPress: finish, Content: kit.Row(kit.Icon(look.Close, 14, c.Muted)).Pad(4, 4)}
	return kit.Pin(kit.End, kit.End, kit.Column(
		kit.Row(kit.Text(tr("How to play")).Size(13).Bold().Colour(c.Text), kit.Space(), hide),
		task(l.selected, tr("Drag a box round your units.")),
		task(l.ordered, tr("Right-click to move and attack.")),
		task(me.Stats.Captures > 0, tr("Stand by a flag to take it. Flags score.")),
		kit.Note(tr("Arrow keys scroll, and the wheel zooms.")).Size(12).Colour(c.Muted).Wrap(),
	).Gap(6).Pad(12, 10).Width(280).Fill(look.Fade(c.Background, 0.88), 0))
}

func (s *matchScreen) showControls() {
	s.field.Release()
	s.w.openDialog(tr("How to play"), func() (kit.Node, []kit.Node) {
		c := look.Colours()
		list := kit.Column(paragraph(tr("Flags that you hold add to your score. Fill your bar first, or raze every enemy base, to win."))).Gap(5)
		me, _ := s.me()
		unit := func(k skirmish.Kind, strength string) kit.Node {
			return kit.Row(unitPicture(me.Color, k), kit.Column(kit.Text(kindName(k)).Size(12.5).Bold(), kit.Note(strength).Size(12)).Grow(1)).Gap(8).Grow(1)
		}
		list.Add(kit.Row(
			unit(skirmish.Soldier, tr("beat knights")), unit(skirmish.Archer, tr("beat soldiers")), unit(skirmish.Knight, tr("beat archers")),
		).Pad(0, 6))
		for _, control := range [][2]string{
			{tr("Drag, or click"), tr("Select units; with Shift, add to them")},
			{tr("Right-click"), tr("Move and attack; with Shift, move without fighting")},
			{tr("Right-click alone"), tr("With nothing selected, set where new units go")},
			{tr("E, X"), tr("Select every unit; stop")},
			{tr("1 to 4"), tr("Choose what the base builds")},
			{tr("Arrows, WASD"), tr("Scroll; so do the minimap and the middle button")},
			{tr("Wheel, + and −"), tr("Zoom")},
			{tr("Space"), tr("Go to your base")},
			{tr("Enter, H, P, Esc"), tr("Chat, connections, pause, menu")},
		} {
			key := kit.Row(kit.Text(control[0]).Size(12).Bold()).Pad(7, 2).Fill(c.Raised, 5).Border(c.Line)
			list.Add(kit.Row(cell(130, key), kit.Column(paragraph(control[1])).Grow(1)).Gap(8))
		}
		return list, nil
	})
}
