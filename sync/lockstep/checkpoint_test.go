package lockstep

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// resume starts a new match from a checkpoint. Seats in absent do not come.
func resume(t *testing.T, seed uint64, players int, absent wire.Seats, link simnet.Link, cfg Config) *sim {
	s := newSim(t, seed, players, players, link, cfg)
	s.cfg.Players = slices.DeleteFunc(s.cfg.Players, func(p Player) bool { return absent.Has(p.Seat) })
	for _, p := range s.cfg.Players {
		s.actors[p.Seat].orders = 1 << 20
		s.actors[p.Seat].start()
	}
	return s
}

// TestChaosEndsInATotalCrashAndIsResumed takes the newest state on any disk, and checks the result against one
// game that is given the same steps without a break.
func TestChaosEndsInATotalCrashAndIsResumed(t *testing.T) {
	for seed := uint64(*firstSeed); seed < uint64(*firstSeed+*seeds/3); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := newRand(seed)
			players, link, cfg := 2+r.IntN(4), randomLink(r), Config{Mode: Mode(seed % 3), TickRate: 10, Ticks: 300, Held: r.IntN(4) == 0}
			first := started(t, players, link, cfg)
			first.run(8 * time.Second)
			trouble(first, r, first.actors[r.IntN(players)])
			first.run(upTo(r, 15*time.Second))
			// Those whose recording has no gap, as the unbroken game needs every step.
			whole := slices.DeleteFunc(slices.Clone(first.actors), func(a *actor) bool {
				return len(a.saved) == 0 || a.saved[0].At == 0 || len(a.steps) < int(a.saved[0].World.Tick)
			})
			newest := slices.MaxFunc(whole, func(a, b *actor) int { return cmp.Compare(a.saved[0].At, b.saved[0].At) })
			cfg.From = encodeCheckpoint(&newest.saved[0])
			absent := wire.Only(transport.Seat(r.IntN(2*players))) &^ 1
			second := resume(t, seed, players, absent, link, cfg)
			var present []int
			for _, p := range second.cfg.Players {
				present = append(present, int(p.Seat))
			}
			result, unbroken := second.agree(present...), newTally()
			for tick := range cfg.Ticks {
				step := second.actors[0].steps[tick]
				if tick < newest.saved[0].World.Tick {
					step = newest.steps[tick]
				}
				unbroken.Advance(stepOf(tick, step))
			}
			if result.Ticks != cfg.Ticks || result.Checksum != state.Checksum(unbroken) {
				t.Errorf("resumed at tick %d to %+v", newest.saved[0].World.Tick, result)
			}
			for seat, u := range unbroken.units[:players] {
				if absent.Has(transport.Seat(seat)) && (u.left == 0 || u.left < u.back) {
					t.Errorf("the game was not told that seat %d is missing: %+v", seat, u)
				}
			}
		})
	}
}

func TestStopGivesEveryoneOneCheckpointThatOtherPlayersGoOnFrom(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode Mode) {
		o, cfg := meshtest.Options{Link: fiftyMilliseconds(0.02)}, Config{Mode: mode, TickRate: 10, Ticks: 60}
		all := newTable(t, 3, o, cfg).sitAll()
		time.Sleep(2 * time.Second)
		must(t, all[0].SetPaused(mode == Bucket))
		time.Sleep(time.Second)
		must(t, all[2].Stop())
		r := agree(t, all...)
		cfg.From = all[0].Checkpoint()
		for i, s := range all {
			stops := eventsOf(s.events, EventStopped)
			if tick, err := CheckpointTick(s.Checkpoint()); err != nil || tick != r.Ticks || !r.Stopped || !bytes.Equal(s.Checkpoint(), cfg.From) || len(stops) != 1 || stops[0].Seat != 2 {
				t.Fatalf("player %d: tick %d, %v, %+v, %+v", i, tick, err, r, stops)
			}
		}
		tb := newTable(t, 2, o, cfg)
		tb.cfg.Players[1].Seat = 5
		again := tb.sitAll()
		if end, u := agree(t, again...), again[0].game.units; end.Ticks != 60 || end.Stopped || again[0].game.ticks != 60 || u[1].left != r.Ticks || u[2].left != r.Ticks || u[5].back != r.Ticks {
			t.Errorf("stopped at %d, and ended with %+v and %+v", r.Ticks, end, u[:6])
		}
	})
}

func TestAStateThatNobodyElseHasCheckedIsNotSaved(t *testing.T) {
	s := started(t, 3, nearby, Config{TickRate: 10})
	s.run(7 * time.Second)
	a := s.actors[0]
	a.game.glitch, s.actors[1].stuck, s.actors[2].stuck = glitchAt(1, 80), true, true
	if s.run(20 * time.Second); a.game.ticks < 200 || a.saved[0].At != 50 || a.frames.Checkpoint().At > 80 {
		t.Errorf("at tick %d, turn %d is on disk and the checkpoint is of turn %d", a.game.ticks, a.saved[0].At, a.frames.Checkpoint().At)
	}
}

func TestABadCheckpointIsRefusedWithTheReason(t *testing.T) {
	good, err := os.ReadFile("testdata/v1.snapshot")
	must(t, err)
	other := wire.FirstFrame([]byte{1}, wire.World{}, nil)
	for says, c := range map[string]Config{
		"not the saved state": {From: []byte("hello")},
		"update the game":     {From: bytes.Replace(good, []byte("1"), []byte("2"), 1)},
		"damaged":             {From: good[:len(good)-1]},
		"over already":        {From: good, Ticks: 140},
		"does not fit":        {From: encodeCheckpoint(&other)},
	} {
		if _, err := firstFrame(newTally(), c); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want it to say %q", err, says)
		}
	}
	if _, err := LastCheckpoint(t.TempDir(), "m", keyOf(0)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with no file: %v", err)
	}
}
