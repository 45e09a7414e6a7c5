package screen

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

var themes = []string{"system", "light", "dark"}

// A settingsForm edits the settings. The theme and the preferences change at once, and the rest on Save.
type settingsForm struct {
	w                                  *Window
	name, port, server, stun, trackers *kit.Entry
	turn                               *turnForm
	portMapping                        bool
	dht                                string // empty until the switch is used
	saved                              bool
	err                                error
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
	f.trackers = entry(s.Trackers, app.PublicTracker)
	f.turn = newTURNForm(s.TURN, entry)
	return f
}

func (f *settingsForm) settings() (home.Settings, error) {
	s := f.w.view.Settings
	text := func(e *kit.Entry) string { return strings.TrimSpace(e.Text) }
	s.Name, s.Server, s.STUN, s.TURN, s.PortMapping = text(f.name), text(f.server), text(f.stun), f.turn.setting(), f.portMapping
	s.Trackers, s.DHT = text(f.trackers), cmp.Or(f.dht, s.DHT)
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
	if f.err, f.saved = err, err == nil; f.saved {
		f.turn.show(s.TURN)
	}
	f.w.sync()
}

func (f *settingsForm) setTheme(i int) {
	s := f.w.view.Settings
	s.Theme = themes[i]
	f.err = f.w.engine.Profile.SaveSettings(s)
	f.w.sync()
}

func (f *settingsForm) build() *kit.Box {
	current := f.w.view.Settings
	theme := kit.Segments([]string{tr("System"), tr("Light"), tr("Dark")}, max(slices.Index(themes, current.Theme), 0), f.setTheme)
	pair := func(a, b *kit.Box) kit.Node { return kit.Row(a.Grow(1), b.Grow(1)).Gap(20).Across(kit.Start) }
	form := kit.Column(
		card(heading(tr("You")), pair(labelled(tr("Name"), kit.Object(f.name), ""), labelled(tr("Theme"), kit.Row(theme).Pad(0, 2), "")),
			f.preference(tr("Mute notifications"), tr("No notification or mark for chat, knocks, friends and shares while you are elsewhere."), func(p *home.Preferences) *bool { return &p.Muted }),
			f.preference(tr("Hide addresses and codes"), tr("For streaming. They can still be copied."), func(p *home.Preferences) *bool { return &p.Streaming }),
		),
		card(
			heading(tr("Network")),
			pair(
				labelled(tr("Address server"), kit.Object(f.server), tr("A community's musterd, for public games, IDs of your own and relaying. Codes work without one.")),
				labelled(tr("UDP port"), kit.Object(f.port), tr("If it is taken, any free port is used.")),
			),
			pair(
				labelled(tr("Trackers"), kit.Object(f.trackers), tr("Players with a code find each other there. wss:// addresses, parted by commas, or “none”.")),
				labelled(tr("STUN servers"), kit.Object(f.stun), tr("They tell Muster your external address. HOST:PORT, parted by commas, or “none”.")),
			),
			kit.Switch(tr("Meet through the DHT too"), tr("BitTorrent's public network needs no tracker. Strangers' computers see your address, and some campuses and offices flag it."),
				cmp.Or(f.dht, current.DHT) == home.Yes, func(on bool) { f.dht, f.saved = cmp.Or(when(on, home.Yes), home.No), false }),
			f.turn.build(),
			kit.Switch(tr("Port mapping"), tr("Ask the router, by UPnP or NAT-PMP, to open the port while you play."), f.portMapping,
				func(on bool) { f.portMapping, f.saved = on, false }),
		).Gap(12),
		card(privacyNote(current)),
	).Gap(gap)
	edited, err := f.settings()
	var state kit.Node
	if f.saved {
		state = badge(look.Check, tr("Saved"), look.Colours().Good)
	} else if edited != current || err != nil {
		state = kit.Note(tr("Not saved yet"))
	}
	return kit.Column(
		kit.Scroll{Name: "settings", Content: form, Fit: true},
		problem(f.err),
		kit.Row(kit.If(f.w.view.Room != nil, kit.Note(tr("Your name and network apply from the next lobby."))), kit.Space(), state, kit.Button{Label: tr("Save"), Weight: kit.Primary, OnPress: f.save}).Gap(12).Along(kit.End),
	).Gap(gap).Grow(1)
}

func (f *settingsForm) preference(label, detail string, field func(*home.Preferences) *bool) kit.Node {
	return kit.Switch(label, detail, *field(&f.w.view.Preferences), func(on bool) {
		f.w.prefer(func(p *home.Preferences) { *field(p) = on })
	})
}
