package screen

import (
	"slices"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/ui/internal/kit"
	"github.com/muster/muster/ui/internal/look"
)

type roomPage int

const (
	skirmishPage roomPage = iota
	sharesPage
	healthPage
)

// The roomScreen is the lobby. It starts afresh for each one.
type roomScreen struct {
	w           *Window
	page        roomPage
	say         *kit.Entry
	reply       string // a reply code found on the clipboard
	declined    bool   // the offer of the invite's server
	sharing     bool
	connections healthView
}

func newRoomScreen(w *Window) roomScreen {
	return roomScreen{w: w, say: newChatEntry(w), connections: healthView{w: w}}
}

func (s *roomScreen) build() kit.Node {
	room := s.w.view.Room
	// A lobby that shares a game is there for that game, so the first share puts Skirmish out of the way.
	if len(room.Shares) > 0 && !s.sharing && s.page == skirmishPage {
		s.page = sharesPage
	}
	s.sharing = len(room.Shares) > 0
	link := func(p roomPage, icon look.Icon, label string) kit.Node {
		return tab(icon, label, s.page == p, func() { s.page = p })
	}
	top := bar(
		kit.Button{Label: tr("Leave"), Icon: look.Back, Weight: kit.Quiet, OnPress: s.w.engine.Leave},
		kit.Column(heading(room.Title), kit.Note(describeRoom(room)).Size(12)).Grow(1),
		kit.Row(
			link(skirmishPage, look.Flag, "Skirmish"), link(sharesPage, look.Share, tr("Shared games")),
			link(healthPage, look.Pulse, tr("Connections")),
		).Gap(4),
	).Pad(10, 0)

	var main kit.Node
	switch s.page {
	case skirmishPage:
		main = kit.Column(s.roster(true), card(s.setup(), rule(), s.readiness()).Pad(16, 12)).Gap(gap).Grow(1)
	case sharesPage:
		main = kit.Column(s.shares(), s.roster(false)).Gap(gap).Grow(1)
	case healthPage:
		main = s.connections.build()
	}
	side := kit.Column(kit.If(s.page != healthPage, s.invite()), s.w.chat().Grow(1)).Gap(gap).Width(sideWidth)
	return kit.Column(top, rule(), page(pageWidth,
		kit.Row(kit.Column(s.banner(), main).Gap(gap).Grow(1), kit.If(s.page != healthPage, side)).Gap(gap).Across(kit.Stretch),
	))
}

func describeRoom(room *app.Room) string {
	host := tr("Dedicated server")
	if m, ok := room.Member(room.Host); ok {
		host = trf("Hosted by %s", m.Name)
	} else if !room.Dedicated {
		host = ""
	}
	return dotted(when(room.LANOnly, tr("LAN only")), when(room.Public, tr("Listed publicly")), when(room.Locked, tr("Has a password")), host)
}

// banner is the one thing about the lobby that most needs the player's attention, if any does.
func (s *roomScreen) banner() kit.Node {
	room, c := s.w.view.Room, look.Colours()
	switch {
	case room.ReplyCode != "":
		return banner(look.Link, c.Bad, tr("You are cut off from everyone. Send this reply code to any of them; you are back once they paste it."),
			s.w.copyButton(kit.Button{Label: tr("Copy reply code"), Weight: kit.Primary, Small: true}, room.ReplyCode))
	case room.Reconnecting:
		return banner(look.Renew, c.Warn, tr("Reconnecting to the host. If they have gone, another player takes over in a moment; you need do nothing."), s.w.spinner(18))
	case s.reply != "":
		return banner(look.Link, c.Link, tr("There is a reply code on your clipboard."),
			kit.Button{Label: tr("Let them in"), Weight: kit.Primary, Small: true, OnPress: func() { s.w.engine.Room.PasteReply(s.reply); s.reply = "" }},
			kit.Button{Label: tr("Not now"), Weight: kit.Quiet, Small: true, OnPress: func() { s.reply = "" }})
	case room.OfferedServer != "" && !s.declined && s.page != healthPage:
		return banner(look.Globe, c.Link, trf("This game uses the address server %s. Keep it, and your own game IDs work across the internet too.", room.OfferedServer),
			kit.Button{Label: tr("Keep"), Small: true, OnPress: s.w.engine.Profile.KeepServer},
			kit.Button{Label: tr("No thanks"), Weight: kit.Quiet, Small: true, OnPress: func() { s.declined = true }})
	default:
		return caution(room.Hint)
	}
}

func players(room *app.Room) []lobby.Member {
	return slices.DeleteFunc(slices.Clone(room.Members), func(m lobby.Member) bool { return m.Spectator })
}

// readiness says what the match is waiting for, beside the one button that moves it on.
func (s *roomScreen) readiness() kit.Node {
	room, engine := s.w.view.Room, s.w.engine
	me := room.Me()
	var late []string
	for _, m := range players(room) {
		if !m.Ready && !m.Host {
			late = append(late, m.Name)
		}
	}
	sides := len(players(room)) + len(room.Setup.Computers)

	status, possible := tr("Everyone is ready."), false
	switch {
	case room.Match != nil:
		status = tr("Others are still in the match. The next can start when they are back.")
	case sides > skirmish.MaxPlayers:
		status = trf("Skirmish takes %d players. Remove a computer, or have someone watch.", skirmish.MaxPlayers)
	case len(players(room)) == 0:
		status = tr("Someone must take a seat first.")
	case !me.Ready && !me.Host && !me.Spectator:
		status = tr("Pick a colour and a team, then say that you are ready.")
	case len(late) > 0:
		status = trf("Waiting for %s to get ready.", names(late))
	case room.Dedicated:
		status = tr("The server starts the match once enough players are ready.")
	case !me.Host:
		status = tr("Waiting for the host to start.")
	case sides == 1:
		status, possible = tr("Invite a friend, or start now against the computer."), true
	default:
		possible = true
	}

	var action kit.Node
	switch {
	case me.Host:
		action = kit.Button{Label: tr("Start match"), Icon: look.Play, Weight: kit.Primary, OnPress: enabled(possible, engine.Room.Start)}
	case me.Spectator:
	case me.Ready:
		action = kit.Button{Name: "ready", Label: tr("Not ready"), OnPress: func() { engine.Room.SetReady(false) }}
	default:
		action = kit.Button{Name: "ready", Label: tr("I'm ready"), Icon: look.Check, Weight: kit.Primary, OnPress: enabled(room.Match == nil, func() { engine.Room.SetReady(true) })}
	}
	return kit.Row(kit.Column(kit.Text(status).Size(13).Wrap()).Grow(1), action).Gap(12)
}
