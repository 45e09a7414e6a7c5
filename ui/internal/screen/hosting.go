package screen

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

var seatCounts = []int{2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32}

// A hostForm holds the options for hosting. It lasts, so that a refused ID costs nothing else that was typed.
type hostForm struct {
	w                   *Window
	title, id, password *kit.Entry
	lan, public         bool
	reopen              bool // once the engine is back at home
	seats               int
	game                pick // what the lobby is for; zero is Skirmish
	err                 error
}

func newHostForm(w *Window) *hostForm {
	f := &hostForm{w: w, seats: 8, title: kit.NewEntry(""), id: kit.NewEntry(tr("Made up for you")), password: newPasswordEntry(tr("None"))}
	if last := w.view.Preferences.LastHosted; last != (home.Hosting{}) {
		f.title.Text, f.id.Text, f.password.Text, f.lan, f.public, f.seats = last.Title, last.ID, last.Password, last.LAN, last.Public, last.Seats
	}
	for _, e := range []*kit.Entry{f.title, f.id, f.password} {
		e.OnSubmitted = func(string) { f.submit() }
	}
	return f
}

func (f *hostForm) open() {
	f.reopen = false
	f.title.SetPlaceHolder(trf("%s's game", f.w.view.Settings.Name))
	f.w.openDialog(tr("Host a game"), f.build)
	f.w.focus(f.title)
}

func (f *hostForm) submit() {
	f.err = cmp.Or(text.Check(tr("title"), f.title.Text, text.MaxTitle), text.Check(tr("game ID"), f.id.Text, text.MaxID))
	if f.err == nil {
		f.w.closeDialog()
		f.host(home.Hosting{
			Title: f.title.Text, ID: f.id.Text, Password: f.password.Text,
			LAN: f.lan, Public: f.public && f.listable(), Seats: f.seats, Share: f.game.game,
		})
	}
	f.w.update()
}

func (f *hostForm) host(o home.Hosting) {
	f.w.amongStrangers(o.Share != "" && o.Public && o.Password == "", func() {
		f.w.prefer(func(p *home.Preferences) {
			if p.LastHosted = o; strings.HasPrefix(o.Share, "pid:") { // tomorrow that is another program
				p.LastHosted.Share = ""
			}
		})
		f.w.engine.Host(app.HostOptions{Title: o.Title, ID: o.ID, Password: o.Password, LAN: o.LAN, Public: o.Public, Seats: o.Seats, Share: o.Share})
	})
}

// again offers the options that were last chosen, and says what they are.
func (f *hostForm) again() kit.Node {
	last := f.w.view.Preferences.LastHosted
	last.Public = last.Public && f.w.view.Settings.Server != ""
	options := dotted(last.Title, trn("%d seat", "%d seats", last.Seats), when(last.Share != "", trf("shares %s", gameName(f.w.view.Presets, last.Share))),
		when(last.Password != "", tr("Has a password")), when(last.LAN, tr("LAN only")), when(last.Public, tr("Listed publicly")))
	return kit.If(last != home.Hosting{}, kit.Row(
		kit.Button{Label: tr("Host again"), Icon: look.Renew, Small: true, OnPress: func() { f.host(last) }},
		kit.Column(kit.Note(options).Size(11.5).Wrap()).Grow(1),
	).Gap(8))
}

func (f *hostForm) listable() bool { return !f.lan && f.w.view.Settings.Server != "" }

func (f *hostForm) build() (kit.Node, []kit.Node) {
	reach, who := 0, tr("Friends anywhere join with the code that you get. An ID of your own works on this network and through an address server.")
	if f.lan {
		reach, who = 1, tr("Only players on this network can join, and nothing is sent to the internet.")
	}
	counts := make([]string, len(seatCounts))
	for i, n := range seatCounts {
		counts[i] = strconv.Itoa(n)
	}
	return kit.Column(
		kit.Row(labelled(tr("Title"), kit.Object(f.title), "").Grow(1), labelled(tr("Game"), f.purpose(f.open), "")).Gap(12),
		kit.Row(
			labelled(tr("Game ID"), kit.Object(f.id), "").Grow(1),
			labelled(tr("Password"), kit.Object(f.password), "").Grow(1),
		).Gap(12),
		labelled(tr("Who can join"), kit.Row(
			kit.Segments([]string{tr("Internet and LAN"), tr("LAN only")}, reach, func(i int) { f.lan = i == 1 }),
			kit.Space(), kit.Note(tr("Seats")),
			kit.Dropdown("seats", counts, slices.Index(seatCounts, f.seats), func(i int) { f.seats = seatCounts[i] }),
		).Gap(8), who),
		kit.If(f.listable(), kit.Switch(tr("List publicly"), tr("Everyone who uses your address server can see the game and join it."), f.public, func(on bool) { f.public = on })),
		problem(f.err),
	).Gap(14), []kit.Node{kit.Button{Label: tr("Host"), Weight: kit.Primary, OnPress: f.submit}}
}
