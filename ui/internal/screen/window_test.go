package screen

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/ui/internal/look"
)

func TestFirstStartSendsNothingUntilThereIsAName(t *testing.T) {
	s := &stub{}
	u := open(t, s, "an invite")
	u.enter("  ")
	if len(s.calls) > 0 {
		t.Fatalf("before a name, the engine got %v", s.calls)
	}
	u.enter("Ada")
	if !slices.Contains(s.calls, call("Browse")) || s.view.Settings.Name != "Ada" {
		t.Errorf("the name is %q, and the engine got %v", s.view.Settings.Name, s.calls)
	}
	s.got(t, "Join", app.JoinOptions{Target: "an invite"})
}

func TestWelcomeExplainsTheWindowsFirewallAndRefusesALongName(t *testing.T) {
	s := &stub{}
	u := open(t, s, "")
	u.welcome.windows = true
	u.enter(strings.Repeat("x", text.MaxName+1))
	u.sees("Windows will ask", "32")
	s.gotNo(t, "Browse")
}

func TestHostingIsOneClickAndJoiningOneDoubleClick(t *testing.T) {
	s := withGames()
	u := open(t, s, "")
	test.Tap(u.surface.Control("Host a game"))
	s.got(t, "Host", app.HostOptions{})
	synctest.Test(t, func(t *testing.T) { // the two clicks must not drift apart on a busy machine
		test.Tap(u.surface.Control("lan open"))
		s.gotNo(t, "Join")
		test.Tap(u.surface.Control("lan open"))
	})
	s.got(t, "Join", app.JoinOptions{Target: "to open", Title: "Friday night skirmish"})
	u.press("join lan running")
	s.got(t, "Join", app.JoinOptions{Target: "to running", Title: "Two against two", Spectate: true})
	s.view.Games[2].JoinRunning = true
	u.look()
	u.press("join lan running")
	s.got(t, "Join", app.JoinOptions{Target: "to running", Title: "Two against two"})
}

func TestHostOptionsByKeyboardSurviveARefusal(t *testing.T) {
	s := atHome()
	u := open(t, s, "")
	u.press("Options", "LAN only")
	test.Type(u.Canvas().Focused(), "Ours")
	u.Canvas().FocusNext() // past the game
	u.Canvas().FocusNext()
	u.enter("taken")
	want := app.HostOptions{Title: "Ours", ID: "taken", LAN: true, Seats: 8}
	s.got(t, "Host", want)

	s.view.Stage, s.view.Attempt = app.Failed, app.Attempt{Hosting: true, Err: lobby.ErrIDTaken}
	u.look()
	u.press("Change options")
	s.view.Stage, s.view.Attempt = app.Home, app.Attempt{} // the engine gets there a moment later
	u.look()
	u.press("Host")
	s.got(t, "Host", want)
}

func TestAPasswordIsAskedForAndSentWithTheSameTarget(t *testing.T) {
	s := attempting(app.Attempt{Join: app.JoinOptions{Target: "there"}})
	u := open(t, s, "")
	s.view.Stage, s.view.Attempt.Err = app.Failed, lobby.ErrPasswordNeeded
	u.look()
	u.enter("sesame")
	s.got(t, "Join", app.JoinOptions{Target: "there", Password: "sesame"})
	u.key(fyne.KeyEscape)
	s.got(t, "Leave")
}

func TestPublicListIsSearchedSortedAndPaged(t *testing.T) {
	s := withGames().with(func(v *app.View) { v.Settings.Server, v.Public.More = "muster.example", true })
	u := open(t, s, "")
	u.focus(u.home.games.search)
	u.enter("duel")
	u.press("next page")
	s.got(t, "SearchPublic", lobby.Query{Text: "duel", Page: 1})
	u.choose("order", 2)
	s.got(t, "SearchPublic", lobby.Query{Text: "duel", Order: lobby.ByNewest})
	u.pick("game", "Skirmish")
	u.press("Free seats", "No password")
	s.got(t, "SearchPublic", lobby.Query{Text: "duel", Order: lobby.ByNewest, Game: "Skirmish", FreeSeat: true, NoPassword: true})
	s.view.Games, s.view.Public.Games = nil, []lobby.Listing{{EstimatedRTT: 84 * time.Millisecond}}
	u.look()
	u.sees("~84 ms")
}

func TestSettingsNameABadFieldAndKeepWhatWasTyped(t *testing.T) {
	s := atHome()
	u := open(t, s, "")
	u.press("Settings", "Light")
	if look.Colours() != &look.Light {
		t.Error("the theme did not change")
	}
	form := u.home.settings
	form.name.SetText("Grace")
	form.port.SetText("http")
	u.press("Save")
	u.sees("The port must be a number")
	form.port.SetText("5000")
	u.press("Port mapping", "Save")
	if got := s.view.Settings; got.Name != "Grace" || got.Port != 5000 || got.PortMapping || got.Theme != "light" {
		t.Errorf("saved %+v", got)
	}
}

func TestKickHitsTheRightNamesake(t *testing.T) {
	s := inLobby(3, 0, longestName)
	u := open(t, s, "")
	u.sees("…W01", "…W02")
	u.choose("menu "+longestName(2), 0)
	s.gotNo(t, "Kick")
	u.press("Kick")
	s.got(t, "Kick", keyOf(2))
}

func TestOnlyTheHostRunsTheLobby(t *testing.T) {
	s := inLobby(3, 2, shortName)
	u := open(t, s, "")
	u.press("Advanced")
	for _, name := range []string{"Start match", "Add computer", "menu Ada", "Rollback"} {
		if c := u.surface.Control(name); c != nil && !c.Disabled() {
			t.Errorf("a guest can press %q", name)
		}
	}
	u.press("ready")
	s.got(t, "SetReady", true)

	room := *s.view.Room // the host has gone, and this player takes over
	room.Host, room.Members = keyOf(2), slices.Clone(room.Members[1:])
	room.Members[1].Host = true
	s.view.Room = &room
	u.look()
	u.press("Add computer")
	s.got(t, "SetSetup", app.Setup{Mode: app.Lockstep, TickHz: 30, Computers: []skirmish.Computer{{Difficulty: skirmish.Normal}}})
	u.press("Rollback")
	s.got(t, "SetSetup", app.Setup{Mode: app.Rollback, TickHz: 30})
	u.press("Start match")
	s.got(t, "CountDown")
}

func TestChatStaysTextAndALongLineIsKept(t *testing.T) {
	s := inLobby(2, 0, shortName)
	u := open(t, s, "")
	u.sees("**Mix** <b>them</b> {{.Up}}")
	u.key(fyne.KeyReturn)
	u.enter("hello")
	s.got(t, "Say", "hello")
	u.room.chat.entry.SetText(strings.Repeat("é", text.MaxChat+2))
	u.key(fyne.KeyReturn)
	u.sees("2 characters too long")
	s.gotNo(t, "Say")
}

func TestSharingChecksPortsAndAsksFirstAmongStrangers(t *testing.T) {
	s := sharing(shortName)
	u := open(t, s, "")
	offer := s.view.Room.Shares[1].ID
	u.press("share " + offer.Owner.Short() + "0")
	s.got(t, "AcceptShare", offer)

	u.press("Share a game")
	u.enter("tcp:99999")
	u.sees("65535")
	s.gotNo(t, "Share")
	u.press("OpenTTD")
	s.got(t, "Share", "openttd")

	s.view.Room.Public = true
	u.press("Share a game", "OpenTTD")
	s.gotNo(t, "Share")
	u.press("Share anyway")
	s.got(t, "Share", "openttd")
}

func TestMatchKeys(t *testing.T) {
	s := inMatch(shortName, lockstep.Running)
	u := open(t, s, "")
	u.key(fyne.Key3)
	s.got(t, "Order", skirmish.Produce(skirmish.Archer))
	u.key(fyne.KeyP)
	s.got(t, "SetPaused", true)
	u.key(fyne.KeyE)
	u.sees("Selected")
	u.key(fyne.KeyReturn)
	u.enter("gg")
	s.got(t, "Say", "gg")
	u.key(fyne.KeyEscape)
	u.press("Surrender")
	s.gotNo(t, "Surrender")
	u.press("Surrender")
	s.got(t, "Surrender")
}

func TestPlayingOnAloneIsOfferedOnlyWhereItCanWork(t *testing.T) {
	s := inMatch(shortName, lockstep.Reconnecting)
	u := open(t, s, "")
	u.press("Play on without them")
	s.got(t, "PlayOn")
	s.view.Match.Mode = app.State
	if u.look(); u.surface.Control("Play on without them") != nil {
		t.Error("it is offered when the host simulates")
	}
}

func TestReplayControls(t *testing.T) {
	s := replaying()
	u := open(t, s, "")
	s.gotNo(t, "Seek")
	u.match.seek.SetValue(100)
	s.got(t, "Seek", 3000)
	u.press("4×")
	s.got(t, "SetSpeed", 4)
	u.Canvas().Focus(u.match.seek) // as a click on it does
	u.key(fyne.KeySpace)
	s.got(t, "SetPaused", true)
}

func TestNotificationsComeOnlyInTheBackground(t *testing.T) {
	s := inLobby(1, 0, shortName)
	u := open(t, s, "")
	s.view = inLobby(2, 0, shortName).view
	test.AssertNotificationSent(t, nil, u.look)
	u.presence.setBehind(true)
	s.view = inLobby(3, 0, func(int) string { return `<b>$(Eve)"` }).view
	test.AssertNotificationSent(t, fyne.NewNotification("Muster", "bEve joined your game."), u.look)
	*s = *inMatch(shortName, lockstep.Loading).with(func(v *app.View) { v.Room = s.view.Room })
	test.AssertNotificationSent(t, fyne.NewNotification("Muster", "The match is starting."), u.look)
}

func TestNewsGoesByItselfAndProblemsStay(t *testing.T) {
	s := atHome().with(func(v *app.View) {
		v.Notices = []app.Notice{{ID: 1, Text: "bad", Problem: true}, {ID: 2, Text: "news"}}
	})
	u := open(t, s, "")
	u.noticesSeen[2] = sighting{at: time.Now().Add(-noticeLife)}
	s.calls = nil
	if u.look(); !slices.Equal(s.calls, []string{call("Dismiss", 2)}) {
		t.Errorf("the engine got %v", s.calls)
	}
}

func TestTabReachesEveryWorkingControl(t *testing.T) {
	u := open(t, inLobby(2, 0, shortName), "")
	u.seesNo("Lockstep", "Tick rate")
	u.press("Advanced")
	reached := map[fyne.Focusable]bool{}
	for range 40 {
		u.Canvas().FocusNext()
		reached[u.Canvas().Focused()] = true
	}
	for _, name := range []string{"Leave", "Connections", "colour", "team", "menu Björn", "State", "Start match", "Copy code", "Keep as a group", "lobby options", "links on top", "Settings"} {
		if !reached[u.surface.Control(name)] {
			t.Errorf("Tab never reaches %q", name)
		}
	}
}
