package app

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport/simnet"
)

func (p player) isTold(words string) {
	p.t.Helper()
	p.until("a notice of "+words, func(v View) bool {
		return slices.ContainsFunc(v.Notices, func(n Notice) bool { return strings.Contains(n.Text, words) })
	})
}

func TestAListedGameIsJoinedWithItsPasswordAndAKickEndsTheVisit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob := w.player("Ada"), w.player("Bob")
		bob.Browse()
		ada.Host(HostOptions{Title: "Friday", Password: "sesame"})
		game := bob.until("the game", func(v View) bool { return len(v.Games) == 1 && v.Network.Report != nil }).Games[0]

		bob.Join(JoinOptions{Target: game.Target})
		if err := bob.reaches(Failed).Attempt.Err; !errors.Is(err, lobby.ErrPasswordNeeded) {
			t.Fatalf("got %v", err)
		}
		bob.Join(JoinOptions{Target: game.Target, Password: "sesame"})
		v := bob.until("the lobby, remembered", func(v View) bool { return v.Stage == InLobby && len(v.Recent) == 1 })
		if v.Recent[0].Title != "Friday" || v.Recent[0].Host != "Ada" || v.Room.Setup.Mode != Lockstep {
			t.Errorf("got %+v and %+v", v.Recent, v.Room.Setup)
		}
		bob.Room.Say("hello")
		ada.until("the chat", func(v View) bool {
			return slices.ContainsFunc(v.Room.Chat, func(l lobby.Line) bool { return l.From == "Bob" && l.Text == "hello" })
		})
		ada.Room.Start()
		ada.isTold("Bob")

		ada.Room.Kick(v.Room.Self)
		if err := bob.reaches(Failed).Attempt.Err; !errors.Is(err, lobby.ErrKicked) {
			t.Errorf("got %v", err)
		}
		ada.Leave()
		bob.Leave()
		bob.until("an empty list", func(v View) bool { return v.Stage == Home && len(v.Games) == 0 })
	})
}

func TestAGuestKeepsAnInvitesServerAndThenSeesItsPublicList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		server := servertest.Start(t, w.inet.AddServer().Network())
		ada := w.player("Ada")
		dir := t.TempDir()
		bob := w.playerAt(w.inet.AddHost(simnet.PortRestricted, simnet.Link{Delay: 10 * time.Millisecond}), "Bob", dir)
		v, _ := ada.View()
		v.Settings.Server = server.URL
		if err := ada.Profile.SaveSettings(v.Settings); err != nil {
			t.Fatal(err)
		}
		gather(HostOptions{Title: "Friday", Public: true}, ada, bob)
		bob.Profile.KeepServer()
		if stored, err := bob.Profile.dir.LoadSettings(""); err != nil || stored.Server != server.URL || stored.Name != "" {
			t.Errorf("stored %+v, %v; want the server, and not the name that only this run has", stored, err)
		}
		bob.Leave()
		bob.Browse()
		bob.until("the public game", func(v View) bool { return len(v.Public.Games) == 1 && v.Public.Games[0].Title == "Friday" })
	})
}

func TestLeavingCancelsAJoinForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ada := newWorld(t).player("Ada")
		ada.Join(JoinOptions{Target: "192.168.1.99"})
		time.Sleep(time.Second)
		ada.Leave()
		time.Sleep(time.Minute)
		if v, _ := ada.View(); v.Stage != Home || v.Attempt.Err != nil {
			t.Errorf("stage %d, attempt %+v", v.Stage, v.Attempt)
		}
	})
}

func TestNineSidesAreRefusedBeforeTheMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada := w.player("Ada")
		gather(HostOptions{Match: Setup{Computers: slices.Repeat([]skirmish.Computer{{Difficulty: skirmish.Easy}}, 7)}}, ada, w.player("Bob"))
		ada.Room.Start()
		ada.isTold("9 players")
		ada.reaches(InLobby)
	})
}

func TestTheHealthExportHasFiguresAndNoSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada := w.player("Ada")
		gather(HostOptions{}, ada, w.player("Bob"), w.player("Cy"))
		time.Sleep(10 * time.Second)
		v, _ := ada.View()
		data := v.HealthJSON()
		var got healthExport
		if err := json.Unmarshal(data, &got); err != nil || len(got.Pairs) != 3 || len(got.Peers) != 2 || len(got.Peers[0].History) < 5 {
			t.Errorf("got %s, %v", data, err)
		}
		for _, secret := range []string{v.Room.Invite, v.Room.ID, v.Room.Health.Peers[0].Addr.Addr().String()} {
			if strings.Contains(string(data), secret) {
				t.Errorf("the export gives %s away", secret)
			}
		}
	})
}
