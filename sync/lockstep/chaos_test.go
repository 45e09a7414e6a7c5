package lockstep

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport/simnet"
)

var (
	seeds     = flag.Int("seeds", 30, "how many matches TestChaos plays")
	firstSeed = flag.Int("seed", 0, "the first of them")
)

func TestChaos(t *testing.T) {
	tally := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { playChaos(t, uint64(seed), tally) })
	}
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		t.Log(what, tally[what])
	}
}

// In this seed a spectator follows a minority's fork, and returns to the majority when the fork ends.
func TestASpectatorsReplayDropsAForkThatItLeft(t *testing.T) { playChaos(t, 447, map[string]int{}) }

// TestChaosWithADesync has one game go wrong amid the troubles. The match may stop over it, but never ends two ways.
func TestChaosWithADesync(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds/2; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { playDesync(t, seed) })
	}
}

// In this seed the peer that differs is dropped before it is restored, and comes back with another's state.
func TestAPeerThatDivergedAndRejoinedGetsItsResult(t *testing.T) { playDesync(t, 398) }

func playDesync(t *testing.T, seed int) {
	r := newRand(uint64(seed))
	players := 3 + r.IntN(3)
	s := started(t, players, randomLink(r), Config{Mode: Mode(seed % 3), TickRate: 10, Ticks: 300})
	tick := clock.Tick(r.IntN(300))
	s.actors[r.IntN(players)].game.glitch = glitchAt(1, tick)
	for range 2 {
		s.at(s.now+clock.Rate(10).Duration(tick)+upTo(r, 2*time.Second), func() { trouble(s, r, s.actors[r.IntN(players)]) })
	}
	s.run(50 * time.Second)
	s.finish()
	checksums := map[uint64]bool{}
	for _, a := range s.actors {
		if result := a.ending.result; result != nil && !result.Forked {
			checksums[result.Checksum] = true
		}
	}
	if len(checksums) > 1 {
		t.Errorf("after a glitch at tick %d\n%s", tick, s)
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func upTo(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }

func randomLink(r *rand.Rand) simnet.Link {
	delay := 2*time.Millisecond + upTo(r, 120*time.Millisecond)
	return simnet.Link{Delay: delay, Jitter: upTo(r, delay/2), Loss: pick(r, 0, 0, 0.02, 0.1, 0.25), Burst: pick(r, 0.0, 3), Reorder: pick(r, 0, 0.05)}
}

// playChaos plays a match of 40 seconds in which anything may happen.
func playChaos(t *testing.T, seed uint64, tally map[string]int) {
	r := newRand(seed)
	players := pick(r, 2, 2, 3, 3, 3, 4, 4, 5, 6, 2+r.IntN(MaxPlayers-1))
	peers := players + r.IntN(3)
	cfg := Config{Mode: Mode(seed % 3), TickRate: pick(r, 10, 10, 30), Held: r.IntN(4) == 0, Patience: pick(r, 4*time.Second, 12*time.Second, 30*time.Second)}
	if players > 6 {
		cfg.TickRate = 10
	}
	cfg.Ticks = clock.Tick(40 * cfg.TickRate)
	mortals := peers
	if cfg.Mode != Rollback && r.IntN(6) == 0 {
		cfg.Server, peers = keyOf(peers), peers+1
	}
	s := newSim(t, seed, players, peers, randomLink(r), cfg)
	for i, a := range s.actors {
		a.drift, a.join = 0.995+r.Float64()/100, !cfg.Server.IsZero() && i >= players && i < mortals && r.IntN(2) == 0
		if i < players || i >= mortals {
			s.at(upTo(r, 300*time.Millisecond), a.start)
		} else {
			s.at(upTo(r, 20*time.Second), a.start)
		}
	}
	s.until("the start", func() bool {
		return slices.ContainsFunc(s.actors, func(a *actor) bool { return a.isMember() })
	})
	for at := s.now; ; {
		// Troubles often come close together, so that one strikes while another is being settled.
		if at += upTo(r, pick(r, 300*time.Millisecond, 6*time.Second, 15*time.Second)); at > s.now+42*time.Second {
			break
		}
		s.at(at, func() { tally[trouble(s, r, s.actors[r.IntN(mortals)])]++ })
	}
	s.run(42 * time.Second)
	s.heal()
	s.run(20 * time.Second)
	s.finish()
	checkChaos(t, s, tally)
}

// trouble does something to a match, and says what.
func trouble(s *sim, r *rand.Rand, a *actor) string {
	if !a.alive {
		return "nothing"
	}
	lasts := upTo(r, pick(r, 2*time.Second, 8*time.Second, 16*time.Second))
	switch r.IntN(10) {
	case 0:
		a.crash()
		return "crashes"
	case 1:
		a.quit()
		return "goodbyes"
	case 2, 3:
		pick(r, a.crash, a.crash, a.quit)()
		s.at(s.now+lasts, a.start)
		return "restarts"
	case 4, 5:
		s.split(r.Perm(len(s.actors))[:1+r.IntN(len(s.actors)/2)]...)
		s.at(s.now+lasts, s.heal)
		return "partitions"
	case 6:
		w := s.wires[a.index][r.IntN(len(s.actors))]
		w.cut = true
		s.at(s.now+lasts, func() { w.cut = false })
		return "one-way cuts"
	case 7:
		s.setLink(a.index, randomLink(r))
		return "link changes"
	case 8:
		a.stuck = true
		s.at(s.now+lasts, func() { a.stuck = false })
		return "blocked windows"
	}
	a.give(MaxInput)
	_ = a.perform(wire.ActPause) // refused for a spectator
	for at := s.now + lasts/4; at < s.now+3*time.Minute; at += 5 * time.Second {
		s.at(at, func() {
			for _, b := range s.actors {
				if b.alive && b.frames.Last().World.Paused {
					_ = b.perform(wire.ActResume)
				}
			}
		})
	}
	return "pauses"
}

func checkChaos(t *testing.T, s *sim, tally map[string]int) {
	branches := map[uint64][]int{}
	for i, a := range s.actors {
		switch {
		case a.node == nil:
		case len(a.reports) > 0:
			t.Fatalf("peer %d reported a desync\n%s\n%s", i, a.reports[0].Text, s)
		case a.roster.Discarded() > 0:
			t.Fatalf("peer %d discarded %d messages\n%s", i, a.roster.Discarded(), s)
		case a.ending.result != nil:
			branches[a.roster.View().Branch] = append(branches[a.roster.View().Branch], i)
			tally[fmt.Sprint("results, forked ", a.ending.result.Forked)]++
			tally["rejoins"] += len(a.saw(EventJoined, int(a.roster.Seat())))
		case a.ending.err == nil || errors.Is(a.ending.err, ErrClosed):
		case errors.Is(a.ending.err, ErrLate) || errors.Is(a.ending.err, ErrAbandoned) || errors.Is(a.ending.err, ErrServerLost):
			if a.isMember() && !a.roster.Star() {
				t.Fatalf("peer %d, a member, failed\n%s", i, s)
			}
			tally["found nobody"]++
		default:
			t.Fatalf("peer %d failed\n%s", i, s)
		}
	}
	for _, peers := range branches {
		s.agree(peers...)
	}
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 2)) }
