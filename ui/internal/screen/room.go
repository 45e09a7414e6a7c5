package screen

import (
	"math"
	"slices"
	"time"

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
	roomSettingsPage
)

// roomyWidth is the least at which Connections has room for both its diagram and the chat.
const roomyWidth = 1200

// The roomScreen is the lobby. It starts afresh for each one.
type roomScreen struct {
	w                 *Window
	page              roomPage
	knock             shownKnock
	chat              chat
	reply             string // a reply code found on the clipboard
	declined          bool   // the offer of the invite's server
	sharing           bool
	sharesSeen        *app.Room // as it was when that page was last on show
	advanced, details bool      // of the next match, and of the last one's result
	settings          *settingsForm
	connections       healthView
}

func newRoomScreen(w *Window) roomScreen {
	return roomScreen{w: w, chat: newChat(w), sharesSeen: &app.Room{}, connections: healthView{w: w}}
}

func (s *roomScreen) build() kit.Node {
	room := s.w.view.Room
	// A lobby that shares a game is there for that game, so the first share puts Skirmish out of the way.
	if len(room.Shares) > 0 && !s.sharing && s.page == skirmishPage {
		s.page = sharesPage
	}
	s.sharing = len(room.Shares) > 0
	if s.page == sharesPage {
		s.sharesSeen = room
	}
	optional := s.page == healthPage && s.w.Canvas().Size().Width < roomyWidth
	withSide := !optional || s.chat.open || !s.w.alerts().Empty()
	alert := s.banner()
	main := kit.Column(alert).Gap(gap).Grow(1)
	switch {
	case s.page == skirmishPage && s.w.view.Stage == app.Finished && s.w.view.Match != nil:
		main.Add(s.result())
	case s.page == skirmishPage:
		main.Add(s.invite(), s.roster(true), card(s.nextMatch(), rule(), s.readiness()).Gap(8).Pad(16, 10))
		if alert != nil && s.advanced && s.w.Canvas().Size().Height < openingSize.Height { // that would leave the roster no room
			main = kit.Column(kit.Scroll{Name: "lobby", Content: main.Height(openingSize.Height - 2*gap)}).Grow(1)
		}
	case s.page == sharesPage:
		main.Add(s.invite(), s.shares(), s.roster(false))
	case s.page == healthPage:
		main.Add(s.connections.build(optional && withSide))
	default:
		main.Add(s.settings.build())
	}
	body := kit.Row(main).Gap(gap).Across(kit.Stretch)
	if alerts := s.w.alerts(); withSide {
		body.Add(kit.Column(kit.If(!alerts.Empty(), alerts), s.chat.build().Grow(1)).Gap(8).Width(sideWidth))
	}
	return kit.Column(s.topBar(optional), rule(), page(pageWidth, body))
}

func (s *roomScreen) topBar(withChat bool) kit.Node {
	w, room := s.w, s.w.view.Room
	link := func(p roomPage, icon look.Icon, label string, marks ...kit.Node) kit.Node {
		return tab(icon, label, s.page == p, func() { s.page = p }, marks...)
	}
	changedShares := len(sharesOnlyIn(room, s.sharesSeen)) + len(sharesOnlyIn(s.sharesSeen, room))
	return bar(
		kit.Button{Label: tr("Leave"), Icon: look.Back, Weight: kit.Quiet, OnPress: w.leave},
		kit.Column(heading(lobbyName(room)), kit.Note(describeRoom(room)).Size(12)).Grow(1),
		kit.Row(
			link(skirmishPage, look.Flag, "Skirmish"), link(sharesPage, look.Share, tr("Shared games"), unreadMark(changedShares)),
			link(healthPage, look.Pulse, tr("Connections")),
			kit.If(withChat, tool("chat", tr("Chat"), look.Chat, s.chat.open, func() { s.chat.open = !s.chat.open }, unreadMark(s.chat.unread()))),
			tool("links on top", tr("Keep everyone's round trip and loss in a small window, above your game"), look.Pin, w.glance.window != nil, w.glance.toggle),
			tool("Settings", tr("Settings"), look.Settings, s.page == roomSettingsPage, func() { s.page, s.settings = roomSettingsPage, newSettingsForm(w) }),
		).Gap(4),
	).Pad(10, 0)
}

// lobbyName prefers a group's name, since the title was chosen by whoever first hosted it.
func lobbyName(room *app.Room) string {
	if room.Group != nil {
		return room.Group.Name
	}
	return room.Title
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
	case !s.w.view.Countdown.Ends.IsZero() && (s.page != skirmishPage || s.w.view.Stage == app.Finished):
		return banner(look.Clock, c.Link, s.countdown(), s.stopButton())
	case room.ReplyCode != "":
		return banner(look.Link, c.Bad, tr("You are cut off from everyone. Send this reply code to any of them; you are back once they paste it."),
			s.w.copyButton(kit.Button{Label: tr("Copy reply code"), Weight: kit.Primary, Small: true}, room.ReplyCode))
	case room.CutOff:
		return banner(look.Warning, c.Bad, tr("Your connection dropped. Check the cable or Wi-Fi; you rejoin the others by yourself once it is back."), s.w.spinner(18))
	case room.Reconnecting:
		return banner(look.Renew, c.Warn, tr("Reconnecting to the host. If they have gone, another player takes over in a moment; you need do nothing."), s.w.spinner(18))
	case s.reply != "":
		return banner(look.Link, c.Link, tr("There is a reply code on your clipboard."),
			kit.Button{Label: tr("Let them in"), Weight: kit.Primary, Small: true, OnPress: func() { s.w.engine.Room.PasteReply(s.reply); s.reply = "" }},
			kit.Button{Label: tr("Not now"), Weight: kit.Quiet, Small: true, OnPress: func() { s.reply = "" }})
	case s.w.view.OfferDHT() && s.page != healthPage:
		return s.w.offerDHT()
	case len(room.OfferedShares) > 0 && s.page != healthPage:
		return s.offerShares()
	case room.OfferedServer != "" && !s.declined && s.page != healthPage:
		return banner(look.Globe, c.Link, trf("This game uses the address server %s. Keep it, and your own games use its relay and its public list too.", room.OfferedServer),
			kit.Button{Label: tr("Keep"), Small: true, OnPress: s.w.engine.Profile.KeepServer},
			kit.Button{Label: tr("No thanks"), Weight: kit.Quiet, Small: true, OnPress: func() { s.declined = true }})
	case room.ServerErr != nil && room.Server != "" && s.page != healthPage:
		return caution(room.ServerErr)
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
	counting := !s.w.view.Countdown.Ends.IsZero()
	switch {
	case counting:
		status = s.countdown()
	case s.w.view.Countdown.Rematch && len(late) > 0 && me.Host:
		status = trf("The rematch is waiting for %s.", names(late))
	case room.Match != nil:
		status = tr("Others are still in the match. The next can start when they are back.")
	case sides > skirmish.MaxPlayers:
		status = trf("Skirmish takes %d players. Remove a computer, or have someone watch.", skirmish.MaxPlayers)
	case len(players(room)) == 0:
		status = tr("Someone must take a seat first.")
	case s.w.view.Saves.Fetching:
		status = tr("You can get ready once it has arrived.")
	case !me.Ready && !me.Host && !me.Spectator && s.w.view.Saves.Resuming != nil:
		status = tr("Say that you are ready to go on.")
	case !me.Ready && !me.Host && !me.Spectator:
		status = tr("Pick a colour and a team, then say that you are ready.")
	case len(late) > 0:
		status = trf("Waiting for %s to get ready.", names(late))
	case room.Dedicated:
		status = tr("The server starts the match once enough players are ready.")
	case !me.Host:
		status = tr("Waiting for the host to start.")
	case sides == 1 && s.w.view.Saves.Resuming == nil:
		status, possible = tr("Invite a friend, or start now against the computer."), true
	default:
		possible = true
	}

	var action kit.Node
	switch {
	case counting || s.w.view.Countdown.Rematch && me.Host:
		action = s.stopButton()
	case me.Host:
		action = kit.Button{Name: "Start match", Label: tr("Start match"), Icon: look.Play, Weight: kit.Primary, OnPress: enabled(possible, engine.Room.CountDown)}
	case me.Spectator:
	case me.Ready:
		action = kit.Button{Name: "ready", Label: tr("Not ready"), OnPress: func() { engine.Room.SetReady(false) }}
	default:
		action = kit.Button{Name: "ready", Label: tr("I'm ready"), Icon: look.Check, Weight: kit.Primary, OnPress: enabled(room.Match == nil && !s.w.view.Saves.Fetching, func() { engine.Room.SetReady(true) })}
	}
	return kit.Row(kit.Column(kit.Text(status).Size(13).Wrap()).Grow(1), action).Gap(12)
}

// countdown says when the match starts, and has the window updated each second until then.
func (s *roomScreen) countdown() string {
	left := max(time.Until(s.w.view.Countdown.Ends), time.Millisecond)
	s.w.updateIn(left%time.Second + time.Millisecond)
	return trf("The match starts in %.0f…", math.Ceil(left.Seconds()))
}

// stopButton has the name of the button whose place it takes, so that the key which began the count stops it.
func (s *roomScreen) stopButton() kit.Node {
	switch controls, me := s.w.engine.Room, s.w.view.Room.Me(); {
	case me.Host:
		return kit.Button{Name: "Start match", Label: tr("Cancel"), OnPress: controls.CancelCountdown}
	case me.Spectator:
		return nil
	default:
		return kit.Button{Name: "ready", Label: tr("Wait, not ready"), OnPress: func() { controls.SetReady(false) }}
	}
}
