package screen

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/ui/internal/kit"
)

// A stub shows a fixed view and notes the commands that it gets.
type stub struct {
	view  app.View
	world *skirmish.View
	calls []string
}

func call(name string, args ...any) string { return fmt.Sprintf("%s%+v", name, args) }

func (s *stub) note(name string, args ...any) { s.calls = append(s.calls, call(name, args...)) }

func (s *stub) View() (app.View, <-chan struct{}) { return s.view, nil }
func (s *stub) Frame() (app.Frame, bool) {
	return app.Frame{World: s.world, Alpha: 1}, s.world != nil
}

func (s *stub) SaveSettings(settings home.Settings) error {
	settings, err := settings.Clean()
	if err == nil {
		s.view.Settings = settings
	}
	return err
}

func (s *stub) Dismiss(id int)                    { s.note("Dismiss", id) }
func (s *stub) Browse()                           { s.note("Browse") }
func (s *stub) Search(q lobby.Query)              { s.note("SearchPublic", q) }
func (s *stub) MendFirewall()                     { s.note("MendFirewall") }
func (s *stub) Run()                              { s.note("RunDoctor") }
func (s *stub) ForgetRecent(r home.Recent)        { s.note("ForgetRecent", r.Title) }
func (s *stub) Host(o app.HostOptions)            { s.note("Host", o) }
func (s *stub) Join(o app.JoinOptions)            { s.note("Join", o) }
func (s *stub) Leave()                            { s.note("Leave") }
func (s *stub) Rejoin()                           { s.note("Rejoin") }
func (s *stub) Abandon()                          { s.note("Abandon") }
func (s *stub) SetReady(on bool)                  { s.note("SetReady", on) }
func (s *stub) Say(line string)                   { s.note("Say", line) }
func (s *stub) SetColour(n int)                   { s.note("SetColour", n) }
func (s *stub) SetTeam(n int)                     { s.note("SetTeam", n) }
func (s *stub) SetSpectator(on bool)              { s.note("SetSpectator", on) }
func (s *stub) Kick(k transport.Key)              { s.note("Kick", k) }
func (s *stub) RenewInvite()                      { s.note("RenewInvite") }
func (s *stub) SetPassword(p string)              { s.note("SetPassword", p) }
func (s *stub) SetPublic(on bool)                 { s.note("SetPublic", on) }
func (s *stub) SetSetup(setup app.Setup)          { s.note("SetSetup", setup) }
func (s *stub) PasteReply(code string)            { s.note("PasteReply", code) }
func (s *stub) KeepServer()                       { s.note("KeepServer") }
func (s *stub) SaveHealth()                       { s.note("SaveHealth") }
func (s *stub) CountDown()                        { s.note("CountDown") }
func (s *stub) CancelCountdown()                  { s.note("CancelCountdown") }
func (s *stub) Rematch()                          { s.note("Rematch") }
func (s *stub) SetPreferences(p home.Preferences) { s.view.Preferences = p }
func (s *stub) Share(game string)                 { s.note("Share", game) }
func (s *stub) Unshare(id share.ID)               { s.note("Unshare", id) }
func (s *stub) Accept(id share.ID)                { s.note("AcceptShare", id) }
func (s *stub) Decline(id share.ID)               { s.note("DeclineShare", id) }
func (s *stub) Order(order []byte)                { s.note("Order", order) }
func (s *stub) SetPaused(on bool)                 { s.note("SetPaused", on) }
func (s *stub) Surrender()                        { s.note("Surrender") }
func (s *stub) PlayOn()                           { s.note("PlayOn") }
func (s *stub) BackToLobby()                      { s.note("BackToLobby") }
func (s *stub) List()                             { s.note("ListReplays") }
func (s *stub) Watch(path string)                 { s.note("Watch", path) }
func (s *stub) SetSpeed(speed float64)            { s.note("SetSpeed", speed) }
func (s *stub) Seek(t clock.Tick)                 { s.note("Seek", t) }

func (s *stub) Admit(ticket string)      { s.note("Admit", ticket) }
func (s *stub) HandOver(k transport.Key) { s.note("HandOver", k) }

func (s *stub) RunCarriers()                            { s.note("RunCarriers") }
func (s *stub) Keep(name string)                        { s.note("Keep", name) }
func (s *stub) Forget(id string)                        { s.note("Forget", id) }
func (s *stub) ResumeShares(yes bool)                   { s.note("ResumeShares", yes) }
func (s *stub) AnswerDHT(yes bool)                      { s.note("AnswerDHT", yes) }
func (s *stub) EnterGroup(id string, _ app.HostOptions) { s.note("EnterGroup", id) }

// A stubRoom has the one command whose name the shares use too.
type stubRoom struct{ *stub }

func (s stubRoom) Decline(ticket string) { s.note("Decline", ticket) }

// A user works a window as a person would.
type user struct {
	*Window
	t       *testing.T
	desktop *fakeDesktop
}

type fakeDesktop struct {
	noTray, quit, dozing bool
	tray                 Tray
	onTop                fyne.Window
}

func (d *fakeDesktop) HasTray() bool           { return !d.noTray }
func (d *fakeDesktop) Doze(on bool)            { d.dozing = on }
func (d *fakeDesktop) SetTray(t Tray)          { d.tray = t }
func (d *fakeDesktop) ShowOnTop(w fyne.Window) { d.onTop = w }

// testApp is shared, since each new app makes Fyne load its fonts again.
var testApp = test.NewApp()

func open(t *testing.T, s *stub, target string) user {
	t.Helper()
	return openOn(t, Engine{Player: s, Profile: s, Finder: s, Doctor: s, Groups: s, Room: stubRoom{s}, Shares: s, Match: s, Saves: saveStub{s}, Replays: s}, target)
}

func openOn(t *testing.T, engine Engine, target string) user {
	t.Helper()
	testApp.Clipboard().SetContent("")
	d := &fakeDesktop{}
	u := user{New(testApp, engine, d, target), t, d}
	u.SetOnClosed(func() { d.quit = true })
	u.Resize(minSize)
	t.Cleanup(func() {
		if !d.quit {
			u.Close()
		}
	})
	u.look()
	return u
}

// look lets the window catch up with the engine.
func (u user) look() {
	u.sync()
	if u.match != nil {
		u.match.frame(time.Now())
		u.update()
	}
}

func (u user) top() *kit.Surface {
	if u.dialog != nil {
		return u.dialog.surface
	}
	return u.surface
}

func (u user) press(names ...string) {
	u.t.Helper()
	for _, name := range names {
		c := u.top().Control(name)
		if c == nil || c.Disabled() {
			u.t.Fatalf("no working control named %q on a screen that says: %s", name, u.text())
		}
		c.Press()
		u.look()
	}
}

// choose opens a control's menu and, by keyboard, picks the item n below the one that it opens on.
func (u user) choose(name string, n int) {
	u.t.Helper()
	u.press(name)
	for range n {
		u.key(fyne.KeyDown)
	}
	u.key(fyne.KeyReturn)
}

func (u user) key(name fyne.KeyName) {
	e := &fyne.KeyEvent{Name: name}
	if focused := u.Canvas().Focused(); focused != nil {
		focused.TypedKey(e)
	} else {
		u.Canvas().OnTypedKey()(e)
	}
	u.look()
}

// enter types a line into whatever has the focus.
func (u user) enter(line string) {
	u.t.Helper()
	if u.Canvas().Focused() == nil {
		u.t.Fatalf("nothing has the focus on a screen that says: %s", u.text())
	}
	test.Type(u.Canvas().Focused(), line)
	u.key(fyne.KeyReturn)
}

func (u user) text() string { return strings.Join(u.top().Lines(), " ") }

func (u user) sees(texts ...string) {
	u.t.Helper()
	for _, text := range texts {
		if !strings.Contains(u.text(), text) {
			u.t.Errorf("%q is not on a screen that says: %s", text, u.text())
		}
	}
}

func (u user) seesNo(texts ...string) {
	u.t.Helper()
	for _, text := range texts {
		if strings.Contains(u.text(), text) {
			u.t.Errorf("%q is on a screen that says: %s", text, u.text())
		}
	}
}

// pick opens a control's menu and presses the item with that label.
func (u user) pick(name, item string) {
	u.t.Helper()
	u.press(name)
	c := u.Canvas().Overlays().Top().(*kit.Surface).Control(item)
	if c == nil {
		u.t.Fatalf("the menu %q has no item %q", name, item)
	}
	c.Press()
	u.look()
}

func (s *stub) got(t *testing.T, name string, args ...any) {
	t.Helper()
	if want := call(name, args...); !slices.Contains(s.calls, want) {
		t.Errorf("the engine did not get %s, only %v", want, s.calls)
	}
	s.calls = nil
}

func (s *stub) gotNo(t *testing.T, name string) {
	t.Helper()
	if slices.ContainsFunc(s.calls, func(c string) bool { return strings.HasPrefix(c, name+"[") }) {
		t.Errorf("the engine got %s: %v", name, s.calls)
	}
}
