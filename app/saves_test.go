package app

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/lobby"
)

// unattended does what `muster host --players 2` and `muster join` do, and returns once the match runs.
func unattended(t *testing.T, dirs [2]string, fresh bool) (players [2]player, began View) {
	w := newWorld(t)
	for i, name := range []string{"Ada", "Bob"} {
		app, err := Open(Options{
			Home: dirs[i], Network: w.lan.AddHost().Network(), Overrides: home.Settings{Name: name, STUN: w.stun},
			Autopilot: true, OneMatch: true, Fresh: fresh,
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = app.Close() })
		players[i] = player{app, t, name}
	}
	players[0].Host(HostOptions{Match: Setup{Ticks: 240, Units: 8, StartAt: 2}})
	invite := players[0].until("an invite", func(v View) bool { return v.Room != nil && v.Room.Settled }).Room.Invite
	players[1].Join(JoinOptions{Target: invite})
	return players, players[0].runs()
}

func TestAfterEveryoneCrashesTheSameCommandsResumeUnlessFresh(t *testing.T) {
	for _, fresh := range []bool{false, true} {
		dirs, disks := [2]string{t.TempDir(), t.TempDir()}, [2]string{t.TempDir(), t.TempDir()}
		synctest.Test(t, func(t *testing.T) {
			unattended(t, dirs, false)
			time.Sleep(7 * time.Second)
			synctest.Wait()
			for i := range dirs {
				if err := os.CopyFS(disks[i], os.DirFS(dirs[i])); err != nil {
					t.Fatal(err)
				}
			}
		})
		synctest.Test(t, func(t *testing.T) {
			players, began := unattended(t, disks, fresh)
			if resumed := began.Match.Tick >= 150; resumed == fresh {
				t.Errorf("with fresh=%t the match began at tick %d", fresh, began.Match.Tick)
			}
			agree(players[:]...)
			time.Sleep(time.Second)
			if v, _ := players[1].View(); (len(v.Saves.Own) == 1) != fresh {
				t.Errorf("with fresh=%t the saves are now %+v", fresh, v.Saves.Own)
			}
		})
	}
}

func TestNobodyIsReadyOrStartsBeforeTheSaveHasArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob := w.player("Ada"), w.player("Bob")
		gather(HostOptions{}, ada, bob)
		ada.Room.ask(func(ctx context.Context, l *lobby.Lobby) error {
			state, _ := l.State()
			state.Settings.Content = lobby.Content{Hash: [32]byte{1}, Size: 1}
			return l.SetSettings(ctx, state.Settings)
		})
		bob.until("the fetch", func(v View) bool { return v.Saves.Fetching })
		bob.Room.SetReady(true)
		bob.isTold("has not arrived")
		ada.Room.Start()
		ada.isTold("has not arrived")
	})
}
