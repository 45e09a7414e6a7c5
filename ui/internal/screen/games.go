package screen

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/health"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

// The widths of the list's columns.
const playersWidth, pingWidth, actionWidth = 56, 80, 70

// A gameList shows the games on the LAN, and below them a page of the address server's public ones.
type gameList struct {
	w      *Window
	search *kit.Entry
	query  lobby.Query
}

func newGameList(w *Window) *gameList {
	l := &gameList{w: w, search: kit.NewEntry(tr("Search, then press Enter"))}
	l.search.OnSubmitted = func(text string) { l.refine(func(q *lobby.Query) { q.Text = text }) }
	l.search.OnChanged = func(text string) {
		if text == "" {
			l.search.OnSubmitted(text)
		}
	}
	return l
}

func (l *gameList) ask(q lobby.Query) {
	l.query = q
	l.w.engine.Finder.Search(q)
}

// refine changes the query, and goes back to its first page unless edit names another.
func (l *gameList) refine(edit func(*lobby.Query)) {
	q := l.query
	q.Page = 0
	edit(&q)
	l.ask(q)
}

func (l *gameList) filters() kit.Node {
	games := []string{"", "Skirmish"}
	for _, g := range l.w.view.Presets {
		games = append(games, g.Name)
	}
	labels := append([]string{tr("Any game")}, games[1:]...)
	toggle := func(label string, filter func(*lobby.Query) *bool) kit.Node {
		b := kit.Button{Label: label, Small: true, Weight: kit.Quiet, Icon: look.Waiting, OnPress: func() {
			l.refine(func(q *lobby.Query) { *filter(q) = !*filter(q) })
		}}
		if *filter(&l.query) {
			b.Weight, b.Icon = kit.Plain, look.Done
		}
		return b
	}
	return kit.Row(
		kit.Dropdown("game", labels, slices.Index(games, l.query.Game), func(i int) { l.refine(func(q *lobby.Query) { q.Game = games[i] }) }),
		toggle(tr("Free seats"), func(q *lobby.Query) *bool { return &q.FreeSeat }),
		toggle(tr("No password"), func(q *lobby.Query) *bool { return &q.NoPassword }),
	).Gap(8).Pad(8, 0)
}

func (l *gameList) build() *kit.Box {
	v := l.w.view
	title := kit.Row(kit.Icon(look.LAN, 17, look.Colours().Muted), heading(tr("Games on your network"))).Gap(8).Pad(8, 4)
	hint := caution(v.GamesErr)
	none := tr("Games on this network appear here by themselves. Host one, or join a friend elsewhere with their code.")
	if len(v.Games) == 0 && v.Settings.Server == "" {
		return card(title, hint, empty(look.Search, tr("No games nearby yet"), none)).Pad(8, 10)
	}
	list := kit.Column(title, hint, l.rows(v.Games, "lan")).Gap(6)
	if len(v.Games) == 0 {
		list.Add(kit.Column(paragraph(none)).Pad(8, 2))
	}
	if v.Settings.Server != "" {
		list.Add(kit.Column(rule()).Pad(8, 8), l.public())
	}
	return card(kit.Scroll{Name: "games", Content: list}).Pad(8, 10)
}

func (l *gameList) public() kit.Node {
	p, q := l.w.view.Public, l.query
	orders := []string{lobby.ByPlayers: tr("Most players"), lobby.ByTitle: tr("By title"), lobby.ByNewest: tr("Newest")}
	list := kit.Column(kit.Row(
		kit.Icon(look.Globe, 17, look.Colours().Muted), heading(tr("Public games")), kit.Space(),
		kit.Column(kit.Object(l.search)).Width(200),
		kit.Dropdown("order", orders, int(q.Order), func(i int) { l.refine(func(q *lobby.Query) { q.Order = lobby.Order(i) }) }),
	).Gap(8).Pad(8, 0), l.filters(), l.rows(p.Games, "public")).Gap(6)

	switch {
	case p.Err != nil:
		list.Add(kit.Column(banner(look.Warning, look.Colours().Warn, sentence(p.Err.Error()),
			kit.Button{Label: tr("Try again"), Small: true, OnPress: func() { l.ask(q) }})).Pad(8, 4))
	case len(p.Games) > 0:
	case p.Loading:
		list.Add(kit.Row(l.w.spinner(16), paragraph(tr("Asking the address server…"))).Gap(8).Pad(8, 8))
	case q.Game != "" || q.FreeSeat || q.NoPassword:
		list.Add(kit.Column(paragraph(tr("No public game passes these filters."))).Pad(8, 8))
	case q.Text != "":
		list.Add(kit.Column(paragraph(trf("No public game matches “%s”.", q.Text))).Pad(8, 8))
	default:
		list.Add(kit.Column(paragraph(tr("Nobody has listed a game on this server. You can, under Options when you host."))).Pad(8, 8))
	}
	if q.Page > 0 || p.More {
		turn := func(by int) func() {
			return func() { l.refine(func(next *lobby.Query) { next.Page = q.Page + by }) }
		}
		list.Add(kit.Row(
			kit.Button{Name: "previous page", Icon: look.Back, Small: true, OnPress: enabled(q.Page > 0, turn(-1))},
			kit.Note(trf("Page %d", q.Page+1)),
			kit.Button{Name: "next page", Icon: look.Forward, Small: true, OnPress: enabled(p.More, turn(1))},
		).Gap(10).Along(kit.Middle))
	}
	return list
}

func (l *gameList) rows(games []lobby.Listing, source string) kit.Node {
	if len(games) == 0 {
		return nil
	}
	rows := kit.Column(kit.Row(
		kit.Row(caption(tr("Game"))).Grow(1), cell(playersWidth, caption(tr("Players"))),
		cell(pingWidth, column(tr("Ping"), tr("The round trip to the host. With ~ it is an estimate by way of the address server; a direct link is often faster."))), cell(actionWidth),
	).Gap(10).Pad(8, 2)).Gap(2)
	for _, g := range games {
		rows.Add(l.row(g, source+" "+g.ID))
	}
	return rows
}

func (l *gameList) row(g lobby.Listing, name string) kit.Node {
	c := look.Colours()
	join := app.JoinOptions{Target: g.Target, Title: g.Title, Spectate: g.Full() || g.Running && !g.JoinRunning && !g.Dedicated}
	action := kit.Button{Name: "join " + name, Label: tr("Join"), Small: true, OnPress: func() { l.w.engine.Join(join) }}
	switch {
	case g.Unreachable:
		action.Label, action.OnPress = tr("Help"), func() { l.explainUnreachable(join) }
	case join.Spectate && !g.Incompatible:
		action.Label = tr("Watch")
	}
	icon := look.Flag
	if g.Locked {
		icon = look.Lock
	}
	badges := kit.Row(
		kit.If(g.Locked, badge("", tr("Password"), c.Muted)),
		kit.If(g.Full(), badge("", tr("Full"), c.Warn)),
		kit.If(g.Running, badge("", tr("In a match"), c.Link)),
		kit.If(g.Incompatible, badge("", tr("Other version"), c.Bad)),
		kit.If(g.Unreachable, badge("", tr("Unreachable"), c.Bad)),
	).Gap(4)
	about := kit.Column(
		kit.Text(g.Title).Bold(),
		kit.Note(dotted(g.Label, g.Host, when(g.Dedicated, tr("dedicated server")))),
	)
	if !badges.Empty() {
		about.Add(kit.Column(badges.Flow()).Pad(0, 2))
	}
	return kit.Pressable{Name: name, Double: true, OnPress: action.OnPress, Radius: 10, Content: kit.Row(
		emblem(icon, c.Link, 38), about.Grow(1),
		cell(playersWidth, kit.Text(fmt.Sprintf("%d / %d", g.Players, g.MaxPlayers)).Size(13)),
		cell(pingWidth, ping(g)),
		kit.Column(action).Width(actionWidth),
	).Gap(10).Pad(8, 8)}
}

func ping(g lobby.Listing) kit.Node {
	rtt := cmp.Or(g.RTT, g.EstimatedRTT)
	return kit.If(rtt > 0, kit.Row(signal(health.Grade(rtt)), kit.Text(when(g.RTT == 0, "~")+formatDelay(rtt)).Size(13)).Gap(6))
}

func (l *gameList) explainUnreachable(join app.JoinOptions) {
	l.w.openDialog(tr("This game cannot be reached"), func() (kit.Node, []kit.Node) {
		return firewallAdvice(), []kit.Node{kit.Button{Label: tr("Try anyway"), OnPress: l.w.closing(func() { l.w.engine.Join(join) })}}
	})
}
