package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport/simnet"
)

func traffic(t *testing.T) {
	const target = 2048
	w := table("Traffic on the busiest link, one way, at 30 Hz with five move orders a second, clean, IPv4, over 20 s",
		"mode", "players", "units", "orders", "packets/s", "wire bytes/s", "of the target", "")
	for _, c := range []struct {
		mode           lockstep.Mode
		players, units int
		order          selection
	}{
		{lockstep.Strict, 4, 800, selections[0]},
		{lockstep.Strict, 4, 8000, selections[0]},
		{lockstep.Strict, 4, 800, selections[1]},
		{lockstep.Strict, 8, 1600, selections[0]},
		{lockstep.Rollback, 4, 800, selections[0]},
		{lockstep.Bucket, 4, 800, selections[0]},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, c.players, 1, clean, skirmish.Settings{Units: c.units}, lockstep.Config{Mode: c.mode, Ticks: rate.Ticks(24 * time.Second)})
			r.order = c.order
			packets, bytes := r.busiestLink(3*time.Second, 20*time.Second)
			met := verdict(bytes <= target)
			if c.mode != lockstep.Strict {
				met = "no target"
			}
			fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%.1f\t%.0f\t%.2fx\t%s\n", c.mode, c.players, c.units, c.order.name, packets, bytes, bytes/target, met)
		})
	}
	check(t, w.Flush())
}

// busiestLink plays the match, and returns the highest rates that any player sent to any other in a part of it.
func (r *rig) busiestLink(after, span time.Duration) (packets, bytes float64) {
	const ipUDP = 28
	var mu sync.Mutex
	counts, sizes, from := map[string]int{}, map[string]int{}, time.Now().Add(after)
	r.Net.Tap(func(p simnet.Packet) {
		mu.Lock()
		defer mu.Unlock()
		if at := time.Since(from); at >= 0 && at < span {
			link := fmt.Sprint(p.From.Addr(), p.To.Addr())
			counts[link]++
			sizes[link] += len(p.Data) + ipUDP
		}
	})
	r.playAll(func(int, lockstep.Status) {})
	mu.Lock()
	defer mu.Unlock()
	highest := func(m map[string]int) float64 {
		return float64(slices.Max(slices.Collect(maps.Values(m)))) / span.Seconds()
	}
	return highest(counts), highest(sizes)
}

// smoothness is how a match went for one player.
type smoothness struct {
	stalled, held, delay time.Duration

	tick  clock.Tick
	ranAt time.Time
}

// note adds up held, the time by which ticks came later than a tick after the one before. Unlike
// stalled time, it is not made up for by catching up.
func (s *smoothness) note(status lockstep.Status) {
	if status.Tick > s.tick {
		if s.tick > 0 {
			s.held += max(0, time.Since(s.ranAt)-rate.Duration(1))
		}
		s.tick, s.ranAt = status.Tick, time.Now()
	}
	s.stalled, s.delay = status.Stalled, max(s.delay, status.InputDelay)
}

// or returns the worse of each figure.
func (s smoothness) or(t smoothness) smoothness {
	return smoothness{stalled: max(s.stalled, t.stalled), held: max(s.held, t.held), delay: max(s.delay, t.delay)}
}

// percent returns d as a share of a match's length.
func percent(d time.Duration) float64 { return 100 * d.Seconds() / length.Seconds() }

func stalls(t *testing.T) {
	const longestDelay = 3 // ⌈25 ms ÷ 33 ms⌉ + 2 ticks
	w := table(fmt.Sprintf("Four players at 30 Hz, the worst peer in the worst of %d matches of %v", *seeds, *length),
		"mode", "link", "stalled", "picture held", "input delay, ticks", "target", "")
	for _, mode := range []lockstep.Mode{lockstep.Strict, lockstep.Bucket, lockstep.Rollback} {
		for p, target := range []float64{0.1, 0.5} {
			profile := []profile{wifi, bad}[p]
			worst := worstOf(t, mode, profile)
			delay := worst.delay.Seconds() * float64(rate)
			goal := fmt.Sprintf("%.1f%%, %d ticks\t%s", target, longestDelay, verdict(percent(worst.stalled) <= target && delay < longestDelay+0.01))
			if mode != lockstep.Strict {
				goal = "\tno target"
			}
			fmt.Fprintf(w, "%s\t%s\t%.3f%%\t%.3f%%\t%.1f\t%s\n", mode, profile.name, percent(worst.stalled), percent(worst.held), delay, goal)
		}
	}
	check(t, w.Flush())
}

func worstOf(t *testing.T, mode lockstep.Mode, p profile) (worst smoothness) {
	for seed := range uint64(*seeds) {
		synctest.Test(t, func(t *testing.T) {
			var players [4]smoothness
			r := newRig(t, len(players), seed, p, skirmish.Settings{}, lockstep.Config{Mode: mode, Ticks: rate.Ticks(*length)})
			r.playAll(func(i int, s lockstep.Status) { players[i].note(s) })
			for _, s := range players {
				worst = worst.or(s)
			}
		})
	}
	return worst
}
