package app

import (
	"errors"
	"io"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport/simnet"
)

func TestAShareAmongFriendsIsWithdrawnWhenStrangersCanEnter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob := w.player("Ada"), w.player("Bob")
		v, _ := ada.View()
		v.Settings.Server = servertest.Start(t, w.inet.AddServer().Network()).URL
		if err := ada.Profile.SaveSettings(v.Settings); err != nil {
			t.Fatal(err)
		}
		gather(HostOptions{}, ada, bob)
		bob.Shares.Share("tcp:0")
		bob.isTold("65535")

		shares := func(n int) func(View) bool { return func(v View) bool { return len(v.Room.Shares) == n } }
		bob.Shares.Share("openttd")
		share := ada.until("the share", shares(1)).Room.Shares[0]
		if share.Accepted || share.Ports[0].Local.IsValid() {
			t.Errorf("before accepting: %+v", share)
		}
		ada.Shares.Accept(share.ID)
		ada.until("its address", func(v View) bool { return v.Room.Shares[0].Ports[0].Local.String() == "127.0.0.1:3979" })

		ada.Room.SetPublic(true)
		bob.isTold("no longer shared")
		ada.until("no share", shares(0))
		bob.until("the open lobby", func(v View) bool { return v.Room.OpenToAll() })
		bob.Shares.Share("openttd")
		ada.until("the share again", shares(1))
	})
}

func TestLobbyIsListedAsTheGameThatItShares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob := w.player("Ada"), w.player("Bob")
		listed := func(want string) {
			t.Helper()
			ada.until("the label "+want, func(v View) bool { return v.Room.Settings.Label == want })
			if games, _, err := bob.Finder.List(t.Context(), 2*time.Second); len(games) != 1 || games[0].Label != want {
				t.Errorf("listed as %+v, want %s: %v", games, want, err)
			}
		}
		gather(HostOptions{Share: "chocolate-doom"}, ada)
		listed("Chocolate Doom")
		v, _ := ada.View()
		ada.Shares.Rename(v.Room.Shares[0].ID, "Doom II")
		ada.Room.SetSetup(Setup{Mode: Rollback})
		ada.until("the setup", func(v View) bool { return v.Room.Setup.Mode == Rollback })
		listed("Doom II")
		ada.Shares.Unshare(v.Room.Shares[0].ID)
		listed("Skirmish, rollback")
	})
}

func TestGuestsShareIsNotOfferedUnaskedInAnOpenLobby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob := w.player("Ada"), w.player("Bob")
		gather(HostOptions{Open: true}, ada)
		bob.startShares = []share.Game{{Ports: []share.Port{{Protocol: share.TCP, Number: 7000}}}}
		v, _ := ada.View()
		bob.Join(JoinOptions{Target: v.Room.Invite})
		bob.until("the refusal", func(v View) bool { return errors.Is(v.Attempt.Err, ErrSharingInPublic) })
	})
}

func TestGamesConnectionOutlivesTheAbsenceOfEitherEnd(t *testing.T) {
	for i, span := range []time.Duration{20 * time.Second, 2 * time.Minute, 2 * time.Minute, 50 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			var computers []*simnet.Host
			var all []player
			for _, name := range []string{"Ada", "Bob", "Cy"} {
				computers = append(computers, w.inet.AddHost(simnet.FullCone, simnet.Link{Delay: 10 * time.Millisecond}))
				all = append(all, w.playerAt(computers[len(all)], name, t.TempDir()))
			}
			gather(HostOptions{}, all[0], all[1:]...)
			shareEcho(computers[0], all[0], all[1])
			conn, err := netio.Of(computers[1].Network()).DialTCP(t.Context(), netip.MustParseAddrPort("127.0.0.1:3979"))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			time.Sleep(5 * time.Second)
			absent, asleep := computers[i%2], i >= 2
			leave, back := absent.Cut, absent.Restore
			if asleep {
				leave, back = absent.Suspend, absent.Resume
			}
			leave()
			_, _ = io.WriteString(conn, "ping")
			time.Sleep(span)
			back()
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			if _, err := io.ReadFull(conn, make([]byte, 4)); err != nil {
				t.Errorf("%s was away for %v, asleep %t: %v", all[i%2].name, span, asleep, err)
			}
		})
	}
}
