package lockstep

import (
	"errors"
	"flag"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport/simnet"
)

var storms = flag.Int("storms", 3, "how many matches TestStorm plays")

// TestStorm is TestChaos on real meshes and Sessions. It is slower, and a seed fixes the faults but not the scheduling.
func TestStorm(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*storms; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { playStorm(t, uint64(seed)) })
		})
	}
}

func playStorm(t *testing.T, seed uint64) {
	r := newRand(seed)
	players := pick(r, 2, 3, 3, 3, 4, 4, 5, pick(r, 6, 2+r.IntN(MaxPlayers-1)))
	link := simnet.Link{Delay: time.Millisecond + upTo(r, 50*time.Millisecond), Loss: pick(r, 0, 0.01, 0.08), Duplicate: pick(r, 0, 0.02)}
	link.Jitter = upTo(r, link.Delay/2)
	tb := newTable(t, players, meshtest.Options{Seed: seed, Link: link}, Config{Mode: Mode(seed % 3), TickRate: 10, Ticks: 400, Patience: 20 * time.Second})
	tb.cfg.Dir = tb.dir
	all := tb.sitAll()
	time.Sleep(5 * time.Second)

	// Seat 0 introduces those who restart, so it is killed only last.
	for range 3 {
		i, lasts := 1+r.IntN(players-1), upTo(r, 12*time.Second)
		if r.IntN(2) == 0 {
			tb.Crash(i)
			time.Sleep(lasts)
			if all[0].now().Tick > 300 {
				all[i] = nil
				break
			}
			tb.Restart(i)
			all[i] = tb.sit(i)
		} else {
			tb.Sites[i].Cut()
			time.Sleep(lasts)
			tb.Sites[i].Restore()
		}
		if time.Sleep(upTo(r, 4*time.Second)); all[0].now().Tick > 200 {
			break
		}
	}
	if r.IntN(2) == 0 {
		tb.Crash(0)
		all[0] = nil
	}

	var unforked []*sitter
	for i, s := range all {
		if s == nil {
			continue
		}
		switch err := s.wait(t); {
		case errors.Is(err, ErrAbandoned) && all[0] == nil: // the only one with the state died
		case err != nil || len(eventsOf(s.events, EventDesync)) > 0:
			t.Fatalf("player %d: %v after %+v", i, err, s.events)
		case !s.status.Forked:
			unforked = append(unforked, s)
		}
	}
	if len(unforked) > 0 {
		agree(t, unforked...)
	} else if all[0] != nil {
		t.Error("everyone forked, though the lowest seat always had its majority")
	}
}
