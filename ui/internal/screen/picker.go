package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

const (
	// fewPrograms leave the rest of the dialog in sight. A desktop has a dozen that listen.
	fewPrograms = 4
	// shortPurpose is how many characters of a game's name fit beside the heading of the home page's card.
	shortPurpose = 14
)

// A pick is a game to share: what share.Presets.Parse reads, and what to call it. The zero pick is none.
type pick struct{ game, name string }

// A picker is the dialog that asks which game on this computer to share.
type picker struct {
	w      *Window
	typed  *kit.Entry
	ticked map[int32][]share.Port // of each program's private ports
	all    bool                   // the unlikely programs are unfolded
	err    error
	chosen func(pick)
}

// pickGame calls chosen once the dialog has closed. more goes above the list.
func (w *Window) pickGame(title, verb string, chosen func(pick), more ...kit.Node) {
	p := &picker{w: w, typed: kit.NewEntry("5029, udp:7000-7003"), ticked: map[int32][]share.Port{}, chosen: chosen}
	p.typed.OnSubmitted = p.submit
	w.openDialog(title, func() (kit.Node, []kit.Node) {
		w.engine.Shares.ListRunning()
		return kit.Column(more...).Add(
			paragraph(tr("Members of the lobby can reach the game that you choose, and nothing else on this computer.")),
			labelled(tr("Running on this computer"), p.running(), ""),
			labelled(tr("Or type its ports"), kit.Object(p.typed), ""),
			problem(p.err),
			labelled(tr("Or choose a game that you will start later"), p.presets(), ""),
		).Gap(14), []kit.Node{kit.Button{Label: verb, Weight: kit.Primary, OnPress: func() { p.submit(p.typed.Text) }}}
	})
	w.focus(p.typed)
}

func (p *picker) submit(typed string) {
	var game share.Game
	if game, p.err = p.w.view.Presets.Parse(typed); p.err == nil {
		p.w.closing(func() { p.chosen(pick{typed, cmp.Or(game.Name, typed)}) })()
	}
	p.w.update()
}

func (p *picker) presets() kit.Node {
	games := kit.Row().Gap(6)
	for _, g := range p.w.view.Presets {
		games.Add(kit.Button{Label: g.Name, Small: true, OnPress: func() { p.submit(g.ID) }})
	}
	return games.Flow()
}

func (p *picker) running() kit.Node {
	programs := p.w.view.Programs
	list := kit.Column(problem(programs.Err)).Gap(6)
	for i, r := range programs.Running {
		if i >= fewPrograms && !r.Likely && !p.all {
			more := trn("Show %d more program", "Show %d more programs", len(programs.Running)-i)
			list.Add(kit.Row(kit.Button{Label: more, Weight: kit.Quiet, Small: true, OnPress: func() { p.all = true }}))
			break
		}
		list.Add(p.program(r))
	}
	switch {
	case !programs.Listed:
		return kit.Row(p.w.spinner(16), kit.Note(tr("Looking"))).Gap(8)
	case list.Empty():
		return paragraph(tr("Nothing is waiting for players. Start your game and host a LAN game in it: it appears here."))
	}
	return list
}

func (p *picker) program(r share.Running) kit.Node {
	c, ticked := look.Colours(), p.ticked[r.PID]
	tone := c.Muted
	if r.Likely {
		tone = c.Link
	}
	ports := cmp.Or(portList(slices.Concat(r.Ports, ticked)), tr("Not open to other computers"))
	choose := p.w.closing(func() { p.chosen(pick{r.Pick(ticked), r.Title}) })
	row := kit.Column(kit.Pressable{
		Name: fmt.Sprint("program ", r.PID), OnPress: enabled(len(r.Ports)+len(ticked) > 0, choose), Fill: c.Raised, Border: c.Line, Radius: 8,
		Content: kit.Row(
			emblem(look.Play, tone, 28),
			kit.Column(kit.Text(r.Title).Bold(), kit.Note(dotted(when(r.Name != r.Title, r.Name), ports))).Grow(1),
			kit.Icon(look.Forward, 14, c.Muted),
		).Gap(10).Pad(10, 6),
	})
	for _, port := range r.Private[:min(len(r.Private), share.MaxPorts)] {
		row.Add(kit.Column(kit.Switch(trf("Also share %v", port), trf("%s opened it for this computer alone. It may be an admin console.", r.Name),
			slices.Contains(ticked, port), func(on bool) {
				if p.ticked[r.PID] = slices.DeleteFunc(slices.Clone(ticked), func(other share.Port) bool { return other == port }); on {
					p.ticked[r.PID] = append(p.ticked[r.PID], port)
				}
			})).Pad(10, 0))
	}
	return row
}

func portList[P fmt.Stringer](ports []P) string {
	list := make([]string, len(ports))
	for i, p := range ports {
		list[i] = p.String()
	}
	return strings.Join(list, ", ")
}

// purpose is the button that says what a new lobby is for, and changes it. back runs when that is done.
func (f *hostForm) purpose(back func()) kit.Node {
	choose := func(game pick) { f.game = game; back() }
	name := cmp.Or(f.game.name, "Skirmish")
	if short := text.Clean(name, shortPurpose); short != name {
		name = short + "…"
	}
	return kit.Button{Name: "purpose", Label: name, Icon: look.Down, Tip: tr("What the lobby is for"), OnPress: func() {
		skirmish := kit.Button{Label: tr("Skirmish, the built-in game"), Icon: look.Flag, OnPress: f.w.closing(func() { choose(pick{}) })}
		f.w.pickGame(tr("What is the lobby for?"), tr("Choose"), choose, kit.Row(skirmish))
	}}
}

// amongStrangers shares at once, or asks first if anyone could walk in.
func (w *Window) amongStrangers(open bool, share func()) {
	if !open {
		share()
		return
	}
	w.confirm(tr("Share with strangers?"),
		tr("This lobby lets anyone in and has no password, so anyone can reach that game on your computer."), tr("Share anyway"), share)
}
