package screen

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"fyne.io/fyne/v2"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/internal/lab/faketracker"
	"github.com/muster/muster/transport/simnet"
)

// install starts Muster for the first time on a simulated computer, and gives it a name.
func install(t *testing.T, computer *simnet.Host, name string, o app.Options) user {
	t.Helper()
	o.Home = cmp.Or(o.Home, t.TempDir())
	u := restart(t, computer, o)
	u.enter(name)
	return u
}

// restart starts Muster in the home folder that o names.
func restart(t *testing.T, computer *simnet.Host, o app.Options) user {
	t.Helper()
	o.Network, o.NoPortMap = computer.Network(), true
	player, err := app.Open(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := player.Close(); err != nil {
			t.Error(err)
		}
	})
	return openOn(t, EngineOf(player), "")
}

// await lets simulated time pass until the screen says something.
func (u user) await(text string) {
	u.t.Helper()
	for range 300 {
		synctest.Wait()
		if u.look(); strings.Contains(u.text(), text) {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
	u.t.Fatalf("%q never came to a screen that says: %s", text, u.text())
}

func TestTwoWindowsPlayFromFirstStartToResultAndReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := simnet.New(1).AddLAN(simnet.LANOptions{})
		ada, bob := install(t, lan.AddHost(), "Ada", app.Options{}), install(t, lan.AddHost(), "Bob", app.Options{})
		ada.press("Host a game")
		ada.await("Copy code")
		bob.await("Ada's game")
		bob.press("lan " + ada.view.Room.ID)
		bob.await("I'm ready")
		bob.key(fyne.KeyReturn)
		bob.enter("good luck")
		ada.await("good luck")
		bob.press("ready")
		ada.await("Everyone is ready")
		ada.press("Start match")
		bob.await("The match starts in")
		bob.await("0:02")
		bob.press("menu", "Surrender", "Surrender")
		bob.await("Defeat")
		ada.await("Victory")
		ada.press("Back to the lobby")
		ada.await("Start match")
		ada.sees("Ada wins after 0:0")

		bob.press("Leave")
		bob.await("Recent games")
		bob.press("Replays")
		bob.await("Ada, Bob")
		bob.press("watch " + bob.view.Replays[0].Path)
		bob.await("Ada wins")
	})
}

func TestAnInviteAndAReplyCodeTravelByClipboard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := simnet.New(1)
		var o app.Options
		o.Overrides.STUN, o.Overrides.Trackers = net.AddSTUN(simnet.STUNOptions{}), home.None
		remote := func(name string) user {
			return install(t, net.AddHost(simnet.PortRestricted, simnet.Link{Delay: 10 * time.Millisecond}), name, o)
		}
		ada, bob := remote("Ada"), remote("Bob")
		ada.press("Host a game")
		ada.await("Copy invite")
		time.Sleep(time.Second) // for STUN
		ada.look()
		ada.press("Copy invite")
		ada.sees("Copied")

		bob.presence.setBehind(false)
		bob.press("Join that game")
		bob.await("Copy reply code")
		bob.press("Copy reply code")

		ada.presence.setBehind(false)
		ada.press("Let them in")
		bob.await("I'm ready")
		ada.await("Direct")
	})
}

func TestOneCodeTodayAndOneClickTomorrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := simnet.New(1)
		server := net.AddServer()
		tracker, err := faketracker.Start(server.Network())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(tracker.Close)
		servers := home.Settings{STUN: net.AddSTUN(simnet.STUNOptions{}), Trackers: fmt.Sprintf("ws://%s:%d", server.Addr(), faketracker.Port)}
		adas, bobs := app.Options{Home: t.TempDir(), Overrides: servers}, app.Options{Home: t.TempDir(), Overrides: servers}
		computer := func() *simnet.Host {
			return net.AddHost(simnet.PortRestricted, simnet.Link{Delay: 10 * time.Millisecond})
		}
		ada, bob := install(t, computer(), "Ada", adas), install(t, computer(), "Bob", bobs)
		ada.press("Host a game")
		ada.await("works from the internet")
		ada.press("Copy code")
		bob.presence.setBehind(false)
		bob.press("Join that game")
		bob.await("I'm ready")
		ada.press("Keep as a group")
		ada.enter("Fridays")
		bob.await("Fridays")
		for _, u := range []user{ada, bob} {
			if err := u.engine.Player.(*app.App).Close(); err != nil {
				t.Fatal(err)
			}
		}

		ada, bob = restart(t, computer(), adas), restart(t, computer(), bobs)
		enter := "enter " + bob.view.Groups[0].ID
		bob.press(enter)
		ada.await("There now: Bob")
		ada.press(enter)
		ada.await("Hosted by Bob")
	})
}
