package screen

import (
	"slices"

	"github.com/muster/muster/app"
	"github.com/muster/muster/ui/internal/kit"
)

func modeName(m app.Mode) string {
	name, _ := describeMode(m)
	return name
}

func describeMode(m app.Mode) (name, effect string) {
	switch m {
	case app.Lockstep:
		return tr("Lockstep"), tr("Only orders are sent, and every tick waits for everyone. The least traffic, but one bad link stalls all.")
	case app.Bucket:
		return tr("Bucket"), tr("Ticks close on time, and late orders move to the next. A bad link slows only its owner.")
	case app.Rollback:
		return tr("Rollback"), tr("Orders act at once, and the game corrects itself when others' arrive. Needs faster computers.")
	case app.Snapshot:
		return tr("Snapshot"), tr("The host simulates and sends everyone the whole world. Players can join a running match.")
	case app.State:
		return tr("State"), tr("The host simulates and sends each player only what they can see, so there is fog of war.")
	default:
		return string(m), ""
	}
}

// setup shows the next match's settings, which the host can change.
func (s *roomScreen) setup() kit.Node {
	room := s.w.view.Room
	setup := room.Setup
	// change returns nil for a guest, which makes a control plain text.
	change := func(edit func(setup *app.Setup, choice int)) func(int) {
		if !room.IsHost() {
			return nil
		}
		return func(choice int) {
			changed := s.w.view.Room.Setup
			edit(&changed, choice)
			s.w.engine.Room.SetSetup(changed)
		}
	}
	number := func(label string, value int, usual []int, name func(int) string, set func(*app.Setup, int)) kit.Node {
		if !slices.Contains(usual, value) { // set on the command line
			usual = append(usual, value)
		}
		labels := make([]string, len(usual))
		for i, n := range usual {
			labels[i] = name(n)
		}
		choose := change(func(setup *app.Setup, i int) { set(setup, usual[i]) })
		return kit.Row(kit.Note(label), kit.Dropdown(label, labels, slices.Index(usual, value), choose)).Gap(8)
	}

	modes := make([]string, len(app.Modes))
	for i, m := range app.Modes {
		modes[i] = modeName(m)
	}
	_, effect := describeMode(setup.Mode)
	basics := kit.Row(
		heading(tr("Match")),
		number(tr("Armies"), setup.Units, []int{0, 200, 500, 2000}, armyName, func(s *app.Setup, n int) { s.Units = n }),
		kit.Space(), disclosure(tr("Advanced"), &s.advanced),
	).Gap(16)
	if !s.advanced {
		return basics
	}
	return kit.Column(
		basics,
		kit.Row(
			kit.Segments(modes, slices.Index(app.Modes, setup.Mode), change(func(setup *app.Setup, i int) { setup.Mode = app.Modes[i] })),
			number(tr("Tick rate"), setup.TickHz, []int{10, 20, 30, 60}, func(n int) string { return trf("%d Hz", n) }, func(s *app.Setup, n int) { s.TickHz = n }),
		).Gap(12).Flow(),
		paragraph(effect+when(setup.Ticks > 0, " "+trf("The match ends after %d ticks.", setup.Ticks))),
	).Gap(6)
}

func armyName(units int) string {
	if units == 0 {
		return tr("Standard")
	}
	return trn("%d unit in all", "%d units in all", units)
}
