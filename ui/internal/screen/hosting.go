package screen

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/muster/muster/app"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/ui/internal/kit"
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
		o := app.HostOptions{
			Title: f.title.Text, ID: f.id.Text, Password: f.password.Text,
			LAN: f.lan, Public: f.public && f.listable(), Seats: f.seats, Share: f.game.game,
		}
		f.w.amongStrangers(o.Share != "" && o.Public && o.Password == "", func() { f.w.engine.Host(o) })
	}
	f.w.update()
}

func (f *hostForm) listable() bool { return !f.lan && f.w.view.Settings.Server != "" }

func (f *hostForm) build() (kit.Node, []kit.Node) {
	reach, who := 0, tr("Friends anywhere join with your invite or the game ID.")
	switch {
	case f.lan:
		reach, who = 1, tr("Only players on this network can join, and nothing is sent to the internet.")
	case f.w.view.Settings.Server == "":
		who = tr("Friends anywhere join with your invite. With no address server set, the game ID works only on this network.")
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
		kit.If(f.listable(), kit.Switch(tr("List publicly"), tr("Everyone who uses your address server can see the game and ask to join."), f.public, func(on bool) { f.public = on })),
		problem(f.err),
	).Gap(14), []kit.Node{kit.Button{Label: tr("Host"), Weight: kit.Primary, OnPress: f.submit}}
}
