package screen

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/ui/internal/field"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

// strip is a lower bar, to leave the battlefield more room.
func strip(children ...kit.Node) *kit.Box { return bar(children...).Height(48).Pad(12, 0) }

func ticksToTime(ticks, rate int) time.Duration {
	return time.Duration(ticks) * time.Second / time.Duration(max(rate, 1))
}

func (s *matchScreen) topBar() kit.Node {
	m, c := s.w.view.Match, look.Colours()
	top := strip(
		kit.Column(
			kit.Text(formatClock(ticksToTime(int(m.Tick), m.TickHz))).Size(15).Bold(),
			kit.Note(modeName(m.Mode)).Size(11),
		).Width(58),
		s.scores().Grow(1),
		kit.If(m.Forked, badge(look.Warning, tr("Forked"), c.Warn)),
	).Gap(6)
	if s.replaying() {
		return top.Add(kit.Button{Label: tr("Close replay"), Icon: look.Close, Small: true, OnPress: s.w.engine.Leave})
	}
	_, playing := s.me()
	return top.Add(
		s.linkButton(),
		tool("chat", tr("Chat (Enter)"), look.Chat, s.panel == chatPanel, func() { s.toggle(chatPanel) }, kit.If(s.panel != chatPanel, unreadMark(s.w.room.chat.unread()))),
		kit.If(playing, tool("pause", tr("Pause for everyone (P)"), look.Pause, m.Phase == lockstep.Paused, s.togglePause)),
		tool("menu", tr("Menu (Esc)"), look.More, false, s.openMenu),
	)
}

// linkButton shows the worst of this player's links, and opens the health panel.
func (s *matchScreen) linkButton() kit.Node {
	room := s.w.view.Room
	if room == nil || len(room.Health.Peers) == 0 {
		return nil
	}
	var slowest time.Duration
	for _, p := range room.Health.Peers {
		if p.Quality != health.Down {
			slowest = max(slowest, p.Health.RTT)
		}
	}
	p := kit.Pressable{Name: "health", Tip: tr("The round trip of your slowest link. Connections (H)"), Radius: 8, OnPress: func() { s.toggle(healthPanel) },
		Content: kit.Row(signal(worstQuality(room.Health)), kit.Text(cmp.Or(when(slowest > 0, formatDelay(slowest)), tr("No link"))).Size(12.5)).Gap(7).Width(80).Height(36).Along(kit.Middle)}
	if s.panel == healthPanel {
		p.Fill, p.Border = look.Colours().Raised, look.Colours().Line
	}
	return p
}

// briefName leaves out a computer's difficulty.
func briefName(side skirmish.Side) string {
	if side.Computer == 0 {
		return side.Commander()
	}
	name, _, _ := strings.Cut(side.Name, " (")
	return name
}

// scores shows each side's way to the goal. With many sides, names give way to shapes.
func (s *matchScreen) scores() *kit.Box {
	if s.world == nil {
		return kit.Row()
	}
	return kit.Row(kit.Sized(func(size fyne.Size) kit.Node {
		const spacing, widest, named = 14, 170, 96
		width := min((size.Width+spacing)/float32(len(s.world.Sides))-spacing, widest)
		row := kit.Row().Gap(spacing)
		for _, side := range s.world.Sides {
			name, score := kit.Name(briefName(side)).Size(12), kit.Row(kit.Note(fmt.Sprint(side.Score)).Size(12))
			if side.Defeated || side.Surrendered {
				name, score = name.Muted(), kit.Row(kit.Note(tr("out")).Size(12))
			}
			row.Add(kit.Column(
				kit.Row(mark(side.Color, 13), kit.If(width >= named, kit.Row(name).Grow(1)), score).Gap(4),
				meter(float64(side.Score)/float64(max(s.world.Goal, 1)), look.Player(side.Color).Colour),
			).Gap(4).Width(width))
		}
		return row
	})).Height(48).Across(kit.Stretch)
}

// The battlefield is dark in both themes, so what lies on it uses the dark palette.
func plate(children ...kit.Node) *kit.Box {
	return kit.Row(children...).Gap(6).Pad(7, 2).Fill(look.Fade(look.Dark.Background, 0.78), 6)
}

func (s *matchScreen) baseNames() kit.Node {
	if s.world == nil {
		return nil
	}
	var labels []kit.Node
	for i, side := range s.world.Sides {
		at, visible := s.field.Locate(skirmish.Pos{X: side.Base.X, Y: side.Base.Y - skirmish.BaseRadius*1.15})
		if !visible {
			continue
		}
		var role string
		switch me := s.world.Me; {
		case i == me:
			role = tr("you")
		case me >= 0 && side.Team == s.world.Sides[me].Team:
			role = tr("ally")
		}
		label := plate(kit.Name(briefName(side)).Size(12.5).Colour(look.Dark.Text), kit.If(role != "", kit.Note(role).Size(11.5).Colour(look.Dark.Muted)))
		labels = append(labels, kit.At(at.SubtractXY(0, 14), kit.Row(label.Shrink()).Width(200).Along(kit.Middle)))
	}
	return kit.Layers(labels...)
}

// chatter shows the last few lines of chat over the battlefield, while the chat panel is closed.
func (s *matchScreen) chatter() kit.Node {
	const shown, shownFor = 3, 8 * time.Second
	room := s.w.view.Room
	if room == nil || s.panel == chatPanel {
		return nil
	}
	lines := kit.Column().Gap(4).Across(kit.Start).Width(280)
	for _, l := range room.Chat[max(len(room.Chat)-shown, 0):] {
		if l.From != "" && time.Since(l.Time) < shownFor {
			lines.Add(plate(mark(l.Colour, 12), kit.Name(l.From).Size(12.5).Colour(look.Dark.Text), kit.Text(l.Text).Size(12.5).Colour(look.Dark.Text)))
		}
	}
	return lines
}

var producible = [...]skirmish.Kind{skirmish.Mixed, skirmish.Soldier, skirmish.Archer, skirmish.Knight}

func kindName(k skirmish.Kind) string {
	return [...]string{skirmish.Mixed: tr("Mixed"), skirmish.Soldier: tr("Soldiers"), skirmish.Archer: tr("Archers"), skirmish.Knight: tr("Knights")}[k]
}

func unitPicture(livery int, k skirmish.Kind) kit.Node {
	return kit.Drawing{Name: fmt.Sprint("unit", livery, k), Size: fyne.NewSquareSize(20), Draw: func(c *paint.Canvas) {
		field.DrawUnit(c, c.Size().Mul(0.5), 6.5, look.Player(livery), k)
	}}
}

func (s *matchScreen) produce(k skirmish.Kind) {
	if _, playing := s.me(); playing {
		s.w.engine.Match.Order(skirmish.Produce(k))
	}
}

func (s *matchScreen) commandBar() kit.Node {
	c := look.Colours()
	help := kit.Button{Label: tr("Controls"), Icon: look.Help, Weight: kit.Quiet, Small: true, OnPress: s.showControls}
	me, playing := s.me()
	if !playing {
		text := tr("You are watching. Drag or use the arrow keys to look around, and the wheel to zoom.")
		if me.Defeated || me.Surrendered {
			text = tr("You are out of the match. Watch the rest, or leave from the menu.")
		}
		return strip(kit.If(s.world != nil, kit.Row(kit.Icon(look.Eye, 16, c.Muted), kit.Note(text)).Gap(8).Shrink()), kit.Space(), help)
	}
	kinds := kit.Row().Gap(2)
	for i, k := range producible {
		label := kit.Text(kindName(k)).Size(12.5).Bold().Muted()
		p := kit.Pressable{Name: kindName(k), Radius: 7, OnPress: func() { s.produce(k) }, Content: kit.Row(
			kit.If(k != skirmish.Mixed, unitPicture(me.Color, k)), label, kit.Note(fmt.Sprint(i+1)).Size(10.5),
		).Gap(5).Pad(9, 0).Height(32)}
		if k == me.Producing {
			label.Colour(c.Text)
			p.Fill, p.Border = c.Raised, c.Faint
		}
		kinds.Add(p)
	}
	figure := func(label, value string) kit.Node {
		return kit.Row(kit.Note(label), kit.Text(value).Size(13).Bold()).Gap(5)
	}
	return strip(
		kit.Note(tr("Build")), kinds, kit.Space(),
		kit.Row(
			kit.If(s.field.Selected() > 0, figure(tr("Selected"), fmt.Sprint(s.field.Selected()))),
			figure(tr("Army"), fmt.Sprintf("%d / %d", me.Units, me.UnitCap)),
			figure(tr("Flags"), fmt.Sprintf("%d / %d", me.Points, len(s.world.Points))),
		).Gap(14),
		help,
	)
}
