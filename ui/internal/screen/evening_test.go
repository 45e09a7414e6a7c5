package screen

import (
	"slices"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/test"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/ui/internal/kit"
)

// change replaces the room, as the engine does.
func (s *stub) change(edit func(*app.Room)) {
	room := *s.view.Room
	room.Members, room.Chat, room.Shares = slices.Clone(room.Members), slices.Clone(room.Chat), slices.Clone(room.Shares)
	edit(&room)
	s.view.Room = &room
}

func (s *stub) hear(from, text string) {
	s.change(func(r *app.Room) { r.Chat = append(r.Chat, lobby.Line{Seq: lastLine(r) + 1, From: from, Text: text}) })
}

func (u user) useTray(label string) {
	u.t.Helper()
	items := u.desktop.tray.Menu.Items
	items[slices.IndexFunc(items, func(i *fyne.MenuItem) bool { return i.Label == label })].Action()
	u.look()
}

func servingOthers() *stub {
	s := sharing(shortName)
	s.view.Room.Shares[2].Users = []share.User{{Key: keyOf(0), Connected: true}}
	return s
}

func TestLeavingAsksOnlyWhenOthersLoseSomething(t *testing.T) {
	playing := func(mode app.Mode) *stub {
		return inMatch(shortName, lockstep.Running).with(func(v *app.View) {
			v.Match.Mode, v.Room.Match, v.Room.Members[1].Playing = mode, &lobby.Match{Host: v.Room.Self}, true
		})
	}
	for _, c := range []struct {
		engine *stub
		press  []string
		asks   string
	}{
		{inLobby(3, 0, shortName), []string{"Leave"}, ""},
		{sharing(shortName), []string{"Leave"}, ""},
		{servingOthers(), []string{"Leave"}, "Terraria ends for everyone"},
		{inLobby(4, 0, shortName), []string{"Leave"}, "through another player"},
		{playing(app.State), []string{"menu", "Leave the game"}, "it ends for everyone"},
		{playing(app.Lockstep), []string{"menu", "Leave the game"}, "without you"},
	} {
		u := open(t, c.engine, "")
		if u.press(c.press...); c.asks != "" {
			u.sees(c.asks)
			c.engine.gotNo(t, "Leave")
			u.press("Leave")
		}
		c.engine.got(t, "Leave")
	}
}

func TestClosingInALobbyHidesInTheTrayAndSaysSoOnce(t *testing.T) {
	s := servingOthers()
	u := open(t, s, "")
	u.presence.close()
	u.sees("stays in the tray")
	u.press("Hide")
	if !u.presence.hidden || !u.desktop.dozing || u.desktop.quit || u.desktop.tray.Status != "Ada's game · 3 players · 3 shared games" {
		t.Fatalf("hidden: %t, desktop: %+v", u.presence.hidden, u.desktop)
	}
	s.hear("Björn", "are you there")
	u.look()
	u.seesNo("are you there") // hidden, nothing is laid out
	u.useTray("Open Muster")
	u.sees("are you there")
	if u.presence.close(); !u.presence.hidden {
		t.Error("it was explained again")
	}
	u.useTray("Quit")
	u.sees("Terraria ends")
	if u.press("Quit"); !u.desktop.quit {
		t.Error("it did not quit")
	}
}

func TestClosingAsksWithNoTrayAndQuitsAtHome(t *testing.T) {
	u := open(t, inLobby(2, 0, shortName), "")
	u.desktop.noTray = true
	if u.presence.close(); u.desktop.quit || u.presence.hidden {
		t.Error("it closed without asking")
	}
	u.sees("Quit Muster?")
	u = open(t, atHome(), "")
	if u.presence.close(); !u.desktop.quit {
		t.Error("at home it did not quit")
	}
}

func TestNewsIsNotifiedAndMarkedUnlessMuted(t *testing.T) {
	s := sharing(shortName)
	u := open(t, s, "")
	notified := func(text string) {
		t.Helper()
		if text == "" {
			test.AssertNotificationSent(t, nil, u.look)
		} else {
			test.AssertNotificationSent(t, fyne.NewNotification("Muster", text), u.look)
		}
	}
	u.presence.setBehind(true)
	s.hear("Ada", "dinner?")
	notified("Ada: dinner?")
	s.hear("Ada", "hello?")
	notified("") // too soon, but it counts
	s.change(func(r *app.Room) { r.Shares = r.Shares[1:] })
	notified("OpenTTD is no longer shared.")
	if u.Title() != "(3) Muster" || u.desktop.tray.Icon == plainIcon {
		t.Errorf("the title is %q, and the tray has %s", u.Title(), u.desktop.tray.Icon.Name())
	}
	u.presence.setBehind(false)
	u.useTray("Mute notifications")
	u.presence.setBehind(true)
	s.hear("Ada", "well?")
	if notified(""); u.Title() != "Muster" || u.desktop.tray.Icon != plainIcon {
		t.Errorf("muted, the title is %q", u.Title())
	}
	u.useTray("Mute notifications")
	s.view.Room = sharing(shortName).view.Room
	notified("OpenTTD is shared.")
	clear(u.herald.sent[:])
	s.change(func(r *app.Room) { r.Shares[0].Ports = nil })
	notified("OpenTTD has stopped.")
}

func TestALinkFromALaterStartJoinsButAsksInALobby(t *testing.T) {
	s := atHome()
	open(t, s, "").called("muster://other")
	s.got(t, "Join", app.JoinOptions{Target: "muster://other"})
	s = inLobby(2, 0, shortName)
	u := open(t, s, "")
	u.presence.hide()
	u.called("muster://other")
	s.gotNo(t, "Join")
	u.press("Leave and join")
	s.got(t, "Join", app.JoinOptions{Target: "muster://other"})
}

func TestEnterReachesTheChatFromEveryScreenOfALobby(t *testing.T) {
	for _, page := range []string{"Skirmish", "Shared games", "Connections", "Settings"} {
		s := finished(shortName, 0)
		u := open(t, s, "")
		u.press(page)
		u.key(fyne.KeyReturn)
		u.enter("gg")
		s.got(t, "Say", "gg")
		u.sees("Evening!")
	}
}

func TestUnseenChatIsCounted(t *testing.T) {
	s := inLobby(2, 0, shortName)
	u := open(t, s, "")
	u.press("Connections")
	s.hear("Björn", "lag?")
	s.hear("Ada", "my own")
	if u.look(); u.room.chat.unread() != 1 {
		t.Errorf("%d unread", u.room.chat.unread())
	}
	if u.press("chat"); u.room.chat.unread() != 0 {
		t.Error("it stays unread on show")
	}
}

func TestLinksShowWhereTheyReallyLead(t *testing.T) {
	for line, want := range map[string]string{
		"see https://example.org/a?b=c.":             "https://example.org/a?b=c",
		"(HTTP://Example.org:81/x)":                  "http://example.org:81/x",
		"https://bank.example@evil.example/":         "https://evil.example/",
		"https://аррӏе.com":                          "https://xn--80ak6aa92e.com",
		"https://w.example/A_(b) and http://[::1]/":  "https://w.example/A_(b) http://[::1]/",
		"file:///etc/passwd javascript:x() https://": "",
	} {
		var got []string
		for _, link := range webLinks(line) {
			got = append(got, link.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has the links %q, want %s", line, got, want)
		}
	}
	open(t, troubled(), "").press("https://maps.example.org/big?v=2")
}

func FuzzWebLinks(f *testing.F) {
	f.Add("https://a@b.example:1/(c) http://é.example")
	f.Fuzz(func(t *testing.T, line string) {
		for _, u := range webLinks(line) {
			if u.Scheme != "http" && u.Scheme != "https" || u.User != nil || strings.ContainsFunc(u.Host, func(r rune) bool { return r > '~' }) {
				t.Errorf("%q gives %s", line, u)
			}
		}
	})
}

func TestTheVerdictOpensTheGraphsOfWhoeverItNames(t *testing.T) {
	s := inLobby(4, 0, shortName)
	u := open(t, s, "")
	u.press("Connections", "graphs Björn")
	u.sees("You and Björn", "use a cable")
	u.press("verdict")
	u.sees("You and Дмитрий")
	s.change(func(r *app.Room) { r.Health.Verdict = health.Verdict{Text: "Chiyo", Graphs: keyOf(2)} })
	u.look()
	u.sees("You and Chiyo")
}

func TestEveryFigureExplainsItselfByKeyboard(t *testing.T) {
	u := open(t, inLobby(2, 0, shortName), "")
	u.press("Connections")
	var said string
	for range 40 {
		u.Canvas().FocusNext()
		said += u.text()
	}
	for _, tip := range []string{"Round trip:", "Jitter:", "Loss:", "How packets travel", "Bytes a second", "did not reach them", "did not save", "were rebuilt", "sent again", "How fast", "is graded"} {
		if !strings.Contains(said, tip) {
			t.Errorf("Tab never shows %q", tip)
		}
	}
}

func TestTheSmallViewFollowsTheLinksWhileTheWindowIsHidden(t *testing.T) {
	s := inLobby(2, 0, shortName)
	u := open(t, s, "")
	u.press("links on top")
	u.presence.hide()
	s.view.Room = inLobby(4, 0, shortName).view.Room
	u.look()
	if got := strings.Join(u.desktop.onTop.Content().(*kit.Surface).Lines(), " "); !strings.Contains(got, "Дмитрий 59 ms 12% loss") || u.desktop.dozing {
		t.Errorf("it says %s", got)
	}
	s.view = atHome().view
	if u.look(); u.glance.window != nil {
		t.Error("it outlives the lobby")
	}
}

func TestTheTURNPasswordIsInNoField(t *testing.T) {
	const stored = "turn:ada:s3cret@relay.example:3478"
	s := atHome().with(func(v *app.View) { v.Settings.TURN = stored })
	u := open(t, s, "")
	u.press("Settings")
	form := u.home.settings.turn
	saves := func(want string) {
		t.Helper()
		if shown := form.server.Text + form.user.Text; strings.Contains(shown, "s3cret") || !form.password.Password {
			t.Errorf("the fields show %s", shown)
		}
		if u.press("Save"); s.view.Settings.TURN != want || form.password.Text != "" {
			t.Errorf("saved %q, want %q", s.view.Settings.TURN, want)
		}
	}
	saves(stored)
	form.server.SetText("other.example")
	saves("turn:ada:s3cret@other.example")
	form.server.SetText("turns:bob:s3cret@@tls.example:443")
	saves("turns:bob:s3cret@@tls.example:443")
	form.password.SetText("new")
	saves("turns:bob:new@tls.example:443")
	form.server.SetText("")
	saves("")
}

func TestStreamingHidesAddressesAndCodes(t *testing.T) {
	s := atHome()
	u := open(t, s, "")
	u.press("Settings", "Hide addresses and codes", "Play")
	u.seesNo("203.0.113.57")
	u.press("Network")
	u.seesNo("203.0.113.57")
	if got := u.discreet("[2001:db8::1]:9, 2001:db8::2: at 20:15:00 on 127.0.0.1:80"); got != "[••••••••]:9, ••••••••: at 20:15:00 on 127.0.0.1:80" {
		t.Errorf("got %s", got)
	}
	s.view.Stage, s.view.Room = app.InLobby, inLobby(2, 0, shortName).view.Room
	u.look()
	u.seesNo(s.view.Room.ID)
}

func TestHostAgainUsesTheLastOptions(t *testing.T) {
	s := atHome()
	u := open(t, s, "")
	u.seesNo("Host again")
	u.press("Options", "LAN only")
	u.home.hosting.password.SetText("sesame")
	u.enter("Ours")
	s.calls = nil
	open(t, s, "").press("Host again")
	s.got(t, "Host", app.HostOptions{Title: "Ours", Password: "sesame", LAN: true, Seats: 8})
}

func TestTheCountdownCanBeStoppedFromAnyPage(t *testing.T) {
	for self, command := range []string{call("CancelCountdown"), call("SetReady", false)} {
		s := inLobby(2, self, shortName).with(func(v *app.View) { v.Countdown.Ends = time.Now().Add(time.Hour) })
		u := open(t, s, "")
		u.press("Connections", []string{"Start match", "ready"}[self])
		if !slices.Contains(s.calls, command) {
			t.Errorf("the engine got %v, want %s", s.calls, command)
		}
	}
}

func TestTheResultLabelsAQuitterAndKeepsTheChecksumInItsDetails(t *testing.T) {
	s := finished(shortName, 0)
	quitter := &s.world.Sides[1]
	quitter.Away, quitter.Team, quitter.Units, quitter.Stats.Losses = true, s.world.Winner, 1001, 2002
	u := open(t, s, "")
	u.sees("Björn The computer took over Left", "3003 2002 1001")
	u.seesNo("1234abcd")
	u.press("Details", "Rematch")
	s.got(t, "Rematch")
	u.surface.Page(1)
	u.sees("1234abcd")
}

func TestTheLessonStaysDismissed(t *testing.T) {
	s := inMatch(shortName, lockstep.Running)
	open(t, s, "").press("hide lesson")
	open(t, s, "").seesNo("Drag a box")
	if s.view.Preferences != (home.Preferences{Taught: true, NoteSeen: s.view.Preferences.NoteSeen}) {
		t.Errorf("got %+v", s.view.Preferences)
	}
}

func TestANoticeEndsWithItsSubject(t *testing.T) {
	s := inMatch(shortName, lockstep.Running).with(func(v *app.View) {
		v.Notices = []app.Notice{{ID: 1, Text: "out of step", Problem: true}, {ID: 2, Text: "Bob has left the match"}}
	})
	u := open(t, s, "")
	s.view.Stage = app.Finished
	if u.look(); slices.Contains(s.calls, call("Dismiss", 1)) {
		t.Error("the problem went before its lobby did")
	}
	s.got(t, "Dismiss", 2)
	s.view.Stage, s.view.Room = app.Home, nil
	u.look()
	s.got(t, "Dismiss", 1)
}

// A countingClipboard notes each look at it.
type countingClipboard struct {
	fyne.App
	looks int
}

func (c *countingClipboard) Clipboard() fyne.Clipboard { c.looks++; return c.App.Clipboard() }

func TestAMatchNeverReadsTheClipboardAndOrdersGoAtOnce(t *testing.T) {
	s := inMatch(shortName, lockstep.Running)
	u := open(t, s, "")
	clipboard := &countingClipboard{App: u.app}
	u.app = clipboard
	u.presence.setBehind(false)
	u.askForReply()
	if clipboard.looks > 0 {
		t.Error("the clipboard was read")
	}
	u.match.field.MouseDown(&desktop.MouseEvent{Button: desktop.MouseButtonSecondary})
	if len(s.calls) == 0 || !strings.HasPrefix(s.calls[len(s.calls)-1], "Order") {
		t.Errorf("when the button is down, and before any frame, the engine has %v", s.calls)
	}
}

func TestAKnockIsAnsweredInOneClickFromEveryScreen(t *testing.T) {
	for _, page := range []string{"Skirmish", "Shared games", "Connections", "Settings"} {
		s := knocked(finished(shortName, 0))
		u := open(t, s, "")
		u.press(page, "admit 0")
		s.got(t, "Admit", "0")
		u.press("decline 0")
		s.got(t, "Decline", "0")
		s.change(func(r *app.Room) { r.Knocks = r.Knocks[1:] })
		if u.look(); u.room.knock.settled.IsZero() {
			t.Error("a second click would answer the next knock")
		}
		u.room.knock.settled = time.Now().Add(time.Hour)
		if u.look(); !u.surface.Control("admit 1").Disabled() {
			t.Error("it can be answered before it has settled")
		}
	}
	s := inLobby(1, 0, shortName)
	u := open(t, s, "")
	u.presence.setBehind(true)
	s.change(func(r *app.Room) { r.Knocks = []lobby.Knock{{Ticket: "7", Name: "Eve"}} })
	test.AssertNotificationSent(t, fyne.NewNotification("Muster", "Eve asks to join your game."), u.look)
}

func TestTheHostHandsOverAfterAQuestion(t *testing.T) {
	s := inLobby(2, 0, shortName)
	u := open(t, s, "")
	u.pick("menu Björn", "Make host…")
	s.gotNo(t, "HandOver")
	u.press("Make host")
	s.got(t, "HandOver", keyOf(1))
}
