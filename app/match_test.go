package app

import (
	"errors"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport/simnet"
)

func (p player) runs() View {
	p.t.Helper()
	return p.until("a running match", func(v View) bool {
		return v.Stage == Playing && v.Match.Phase == lockstep.Running && v.Match.Tick > 0
	})
}

func TestOrdersReachEveryoneMatchAfterMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob, cy := w.player("Ada"), w.player("Bob"), w.player("Cy")
		gather(HostOptions{Match: Setup{Ticks: 90}}, ada, bob, cy)
		var checksums []uint64
		for range 2 {
			ada.Room.Start()
			bob.runs()
			rally := skirmish.Pos{X: 40, Y: 50}
			bob.Match.Order(skirmish.Rally(rally))
			checksums = append(checksums, agree(ada, bob, cy).Checksum)
			if got := cy.frame().World.Sides[bob.frame().World.Me]; got.Name != "Bob" || got.Rally != rally {
				t.Errorf("Cy sees Bob as %+v", got)
			}
			ada.until("the match's end", func(v View) bool { return v.Room.Match == nil })
			for _, p := range []player{ada, bob, cy} {
				p.Match.BackToLobby()
				p.reaches(InLobby)
				p.Room.SetReady(true)
			}
			ada.until("everyone ready", func(v View) bool { return allReady(v.Room.State) == 3 })
		}
		if checksums[0] == checksums[1] {
			t.Error("with no seed chosen, both matches were the same")
		}
	})
}

func TestFramesMoveOnBetweenTicks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ada := newWorld(t).player("Ada")
		gather(HostOptions{}, ada)
		ada.Room.Start()
		ada.runs()
		var times []float64
		for range 20 {
			time.Sleep(7 * time.Millisecond)
			f := ada.frame()
			times = append(times, float64(f.World.Tick)+f.Alpha)
		}
		if !slices.IsSorted(times) || len(slices.Compact(times)) != 20 {
			t.Errorf("the frames stood at ticks %v", times)
		}
	})
}

func TestEveryModeEndsWithOneChecksum(t *testing.T) {
	for _, mode := range Modes {
		t.Run(string(mode), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				ada, bob, cy := w.player("Ada"), w.player("Bob"), w.player("Cy")
				gather(HostOptions{Match: Setup{Mode: mode, Ticks: 90}}, ada, bob, cy)
				ada.Room.Start()
				bob.runs()
				bob.Match.Surrender()
				cy.isTold("Bob has surrendered")
				if r := agree(ada, bob, cy); r.Ticks != 90 {
					t.Errorf("the match ended at tick %d", r.Ticks)
				}
			})
		})
	}
}

func TestACrashedPlayerIsOfferedTheirSeatAndGetsItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		computer, dir := w.lan.AddHost(), t.TempDir()
		ada, bob, cy := w.player("Ada"), w.playerAt(computer, "Bob", dir), w.player("Cy")
		gather(HostOptions{Title: "Friday", Match: Setup{Ticks: 600}}, ada, bob, cy)
		ada.Room.Start()
		bob.runs()
		time.Sleep(2 * time.Second)
		// The old App lives on in this process, so the new one gets the disk as the crash left it.
		disk := t.TempDir()
		if err := os.CopyFS(disk, os.DirFS(dir)); err != nil {
			t.Fatal(err)
		}
		computer.Crash()
		cy.until("the wait for Bob", func(v View) bool { return v.Match != nil && slices.Equal(v.Match.Waiting, []string{"Bob"}) })
		cy.isTold("Bob has left")

		bob = w.playerAt(computer, "Bob", disk)
		if v, _ := bob.View(); v.Unfinished != "Friday" {
			t.Fatalf("the unfinished match is %q", v.Unfinished)
		}
		bob.Rejoin()
		cy.isTold("Bob is in the match")
		agree(ada, bob, cy)
		if replays, _ := os.ReadDir(bob.Profile.dir.Replays()); len(replays) != 1 {
			t.Errorf("Bob has the replays %v, want the one continued", replays)
		}
	})
}

func TestPlayersReturnToTheirLobbyWhenTheAuthorityIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob, cy := w.player("Ada"), w.player("Bob"), w.player("Cy")
		gather(HostOptions{Match: Setup{Mode: State}}, ada, bob, cy)
		ada.Room.Start()
		cy.runs()
		ada.Leave()
		for _, p := range []player{bob, cy} {
			if err := p.reaches(Finished).Match.Result.Err; !errors.Is(err, authority.ErrAuthorityLost) {
				t.Errorf("%s got %v", p.name, err)
			}
			p.Match.BackToLobby()
		}
		cy.until("a lobby of two", func(v View) bool { return v.Stage == InLobby && v.Room.Match == nil && len(v.Room.Members) == 2 })
	})
}

func TestAReplayIsListedSoughtAndVerified(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ada := newWorld(t).player("Ada")
		gather(HostOptions{Match: Setup{Ticks: 300}}, ada)
		ada.Room.Start()
		result := agree(ada)
		ada.Leave()
		ada.Replays.List()
		info := ada.until("the replay", func(v View) bool { return len(v.Replays) == 1 }).Replays[0]
		if info.Path != result.Replay || info.Length != 10*time.Second || !slices.Equal(info.Players, []string{"Ada"}) {
			t.Errorf("got %+v", info)
		}
		if ended, complete, err := VerifyReplay(info.Path); err != nil || !complete || ended.Result.Checksum != result.Checksum {
			t.Errorf("got %+v, %t, %v", ended, complete, err)
		}

		ada.Replays.Watch(info.Path)
		ada.reaches(Replaying)
		ada.Match.SetPaused(true)
		ada.Replays.Seek(200)
		time.Sleep(time.Second)
		if tick := ada.frame().World.Tick; tick != 200 {
			t.Errorf("paused at tick %d, want 200", tick)
		}
		ada.Replays.SetSpeed(2)
		ada.Match.SetPaused(false)
		time.Sleep(time.Second)
		if tick := ada.frame().World.Tick; tick < 258 || tick > 261 {
			t.Errorf("at tick %d after a second at twice the speed, want 260", tick)
		}
	})
}

func TestAnAuthorityThatLeavesAsTheMatchStartsIsNotWaitedFor(t *testing.T) {
	for after := time.Duration(0); after <= 60*time.Millisecond; after += 10 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			ada := w.player("Ada")
			bob := w.playerAt(w.inet.AddHost(simnet.PortRestricted, simnet.Link{Delay: 20 * time.Millisecond}), "Bob", t.TempDir())
			gather(HostOptions{Match: Setup{Mode: State}}, ada, bob)
			ada.Room.Start()
			ada.reaches(Playing)
			time.Sleep(after)
			ada.Leave()
			time.Sleep(5 * time.Second)
			if v, _ := bob.View(); v.Stage == Playing {
				t.Errorf("Ada left after %v, and Bob is still %v", after, v.Match.Phase)
			}
		})
	}
}
