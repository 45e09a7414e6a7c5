package screen

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

var themes = []string{"system", "light", "dark"}

// A settingsForm edits the settings. The theme changes at once, and the rest on Save.
type settingsForm struct {
	w                              *Window
	name, port, server, stun, turn *kit.Entry
	portMapping                    bool
	saved                          bool
	err                            error
}

func newSettingsForm(w *Window) *settingsForm {
	s := w.view.Settings
	f := &settingsForm{w: w, portMapping: s.PortMapping}
	entry := func(value, placeholder string) *kit.Entry {
		e := kit.NewEntry(placeholder)
		e.Text = value
		e.OnChanged = func(string) { f.saved = false; w.update() }
		e.OnSubmitted = func(string) { f.save() }
		return e
	}
	f.name = entry(s.Name, "")
	f.port = entry(when(s.Port != 0, strconv.Itoa(s.Port)), strconv.Itoa(transport.DefaultPort))
	f.server = entry(s.Server, tr("None"))
	f.stun = entry(s.STUN, tr("Public servers"))
	f.turn = entry(s.TURN, tr("None"))
	return f
}

func (f *settingsForm) settings() (home.Settings, error) {
	s := f.w.view.Settings
	text := func(e *kit.Entry) string { return strings.TrimSpace(e.Text) }
	s.Name, s.Server, s.STUN, s.TURN, s.PortMapping = text(f.name), text(f.server), text(f.stun), text(f.turn), f.portMapping
	if s.Name == "" {
		return s, errors.New(tr("Your name cannot be empty."))
	}
	var err error
	if s.Port, err = strconv.Atoi(cmp.Or(text(f.port), "0")); err != nil {
		return s, errors.New(tr("The port must be a number from 1 to 65535, or empty for the usual one."))
	}
	return s, nil
}

func (f *settingsForm) save() {
	s, err := f.settings()
	if err == nil {
		err = f.w.engine.Profile.SaveSettings(s)
	}
	f.err, f.saved = err, err == nil
	f.w.sync()
}

func (f *settingsForm) setTheme(i int) {
	s := f.w.view.Settings
	s.Theme = themes[i]
	f.err = f.w.engine.Profile.SaveSettings(s)
	f.w.sync()
}

func (f *settingsForm) build() kit.Node {
	current := f.w.view.Settings
	theme := kit.Segments([]string{tr("System"), tr("Light"), tr("Dark")}, max(slices.Index(themes, current.Theme), 0), f.setTheme)
	pair := func(a, b *kit.Box) kit.Node { return kit.Row(a.Grow(1), b.Grow(1)).Gap(20).Across(kit.Start) }
	form := kit.Column(
		card(heading(tr("You")), pair(labelled(tr("Name"), kit.Object(f.name), ""), labelled(tr("Theme"), kit.Row(theme).Pad(0, 2), ""))),
		card(
			heading(tr("Network")),
			pair(
				labelled(tr("Address server"), kit.Object(f.server), tr("A community's musterd, for short game IDs, public games and relaying. Invites work without one.")),
				labelled(tr("UDP port"), kit.Object(f.port), tr("If it is taken, any free port is used.")),
			),
			pair(
				labelled(tr("STUN servers"), kit.Object(f.stun), tr("They tell Muster your external address. HOST:PORT, parted by commas, or “none”.")),
				labelled(tr("TURN relay"), kit.Object(f.turn), tr("For when no direct path exists. turn:USER:PASSWORD@HOST:PORT")),
			),
			kit.Switch(tr("Port mapping"), tr("Ask the router, by UPnP or NAT-PMP, to open the port while you play."), f.portMapping,
				func(on bool) { f.portMapping, f.saved = on, false }),
		).Gap(12),
		card(privacyNote(current.Server)),
	).Gap(gap)
	edited, err := f.settings()
	var state kit.Node
	if f.saved {
		state = badge(look.Check, tr("Saved"), look.Colours().Good)
	} else if edited != current || err != nil {
		state = kit.Note(tr("Not saved yet"))
	}
	return page(800, kit.Column(
		kit.Scroll{Name: "settings", Content: form, Fit: true},
		problem(f.err),
		kit.Row(state, kit.Button{Label: tr("Save"), Weight: kit.Primary, OnPress: f.save}).Gap(12).Along(kit.End),
	).Gap(gap))
}
