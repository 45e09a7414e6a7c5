package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A stopwatch is a game whose orders say when they were given. It notes how long its own player's took.
type stopwatch struct {
	seat  transport.Seat
	sum   uint64
	last  uint64 // the newest own order that was timed, as rollback runs one again
	waits []time.Duration
}

func (g *stopwatch) State(c *state.Codec) { c.Uint64("sum", &g.sum) }

func (g *stopwatch) Advance(step lockstep.Step) {
	for _, in := range step.Inputs {
		for order := range slices.Chunk(in.Data, 8) {
			given := binary.LittleEndian.Uint64(order)
			if g.sum = g.sum*31 + given; in.Seat == g.seat && given > g.last {
				g.last, g.waits = given, append(g.waits, time.Since(time.Unix(0, int64(given))))
			}
		}
	}
}

// A clicker is how a match went for a player who clicks at random moments.
type clicker struct {
	stopwatch
	smoothness
	shown []time.Duration // Status.InputDelay
}

// click plays one player's part, with Update called as soon as there is anything to do.
func (r *rig) click(i int, c *clicker, seed uint64) {
	c.seat = transport.Seat(i)
	session, err := lockstep.Start(r.t.Context(), r.Meshes[i], &c.stopwatch, r.config)
	check(r.t, err)
	random := rand.New(rand.NewPCG(seed, uint64(i)))
	r.playing.Go(func() {
		defer session.Close()
		for next, status := time.NewTimer(time.Second), (lockstep.Status{}); status.Phase != lockstep.Over; {
			select {
			case <-next.C:
				_ = session.Submit(binary.LittleEndian.AppendUint64(nil, uint64(time.Now().UnixNano()))) // refused only once the match is over
				c.shown = append(c.shown, status.InputDelay)
				next.Reset(time.Duration(random.ExpFloat64() * float64(time.Second/5)))
			case <-session.Ready():
				if status, err = session.Update(); err != nil {
					return
				}
				c.note(status)
			}
		}
	})
}

func median(d []time.Duration) float64 {
	slices.Sort(d)
	return d[len(d)/2].Seconds() * 1000
}

func clicks(t *testing.T) {
	w := table(fmt.Sprintf("From Submit to the Advance that applies it, at 30 Hz: the median of the clicks in %v, a leader's aside; stalled and held for the worst player", *length),
		"mode", "round trip", "loss", "players", "median ms", "InputDelay", "limit", "target", "stalled", "held", "")
	const ms = time.Millisecond
	for _, c := range []struct {
		mode   lockstep.Mode
		trip   time.Duration
		loss   float64
		target float64
	}{
		{lockstep.Strict, ms, 0, 27}, {lockstep.Strict, 20 * ms, 0, 37}, {lockstep.Strict, 50 * ms, 0, 52}, {lockstep.Strict, 100 * ms, 0, 77},
		{lockstep.Strict, 20 * ms, 0.02, 47}, {lockstep.Strict, 50 * ms, 0.02, 62}, {lockstep.Strict, 100 * ms, 0.02, 87},
		{lockstep.Bucket, 100 * ms, 0.02, 170},
	} {
		for _, players := range []int{2, 4, 8} {
			var waits, shown []time.Duration
			var worst smoothness
			synctest.Test(t, func(t *testing.T) {
				p := profile{link: simnet.Link{Delay: c.trip / 2, Loss: c.loss}}
				r, all := newRig(t, players, 1, p, skirmish.Settings{}, lockstep.Config{Mode: c.mode, Ticks: rate.Ticks(*length)}), make([]clicker, players)
				for i := range all {
					r.click(i, &all[i], 1)
				}
				r.playing.Wait()
				if c.mode == lockstep.Bucket {
					all = all[1:] // the leader waits less than anyone
				}
				for _, c := range all {
					waits, shown, worst = append(waits, c.waits...), append(shown, c.shown...), worst.or(c.smoothness)
				}
			})
			got := median(waits)
			fmt.Fprintf(w, "%s\t%v\t%.0f%%\t%d\t%.1f\t%.1f\t%.1f\t%.0f\t%.3f%%\t%.3f%%\t%s\n", c.mode, c.trip, 100*c.loss, players, got, median(shown),
				(c.trip+rate.Duration(1)).Seconds()*500, c.target, percent(worst.stalled), percent(worst.held),
				verdict(got <= c.target && (c.mode != lockstep.Strict || percent(max(worst.stalled, worst.held)) <= 0.1)))
		}
	}
	check(t, w.Flush())
}

func crashes(t *testing.T) {
	const target = 1500 * time.Millisecond
	w := table("A player crashes in rollback: the longest that another's game stands still", "round trip", "players", "frozen, ms", "awaited", "target", "")
	for _, trip := range []time.Duration{20 * time.Millisecond, 100 * time.Millisecond} {
		for _, players := range []int{2, 4, 8} {
			synctest.Test(t, func(t *testing.T) {
				p := profile{link: simnet.Link{Delay: trip / 2, Loss: 0.02}}
				r := newRig(t, players, 1, p, skirmish.Settings{}, lockstep.Config{Mode: lockstep.Rollback, Ticks: rate.Ticks(8 * time.Second)})
				var mu sync.Mutex
				var frozen time.Duration
				var awaited []transport.Seat
				for i := range players {
					var s smoothness
					r.play(i, seat{watch: func(status lockstep.Status) bool {
						mu.Lock()
						defer mu.Unlock()
						if i < players-1 && s.tick > 0 && status.Tick > s.tick {
							frozen = max(frozen, time.Since(s.ranAt))
						}
						if s.note(status); i == 0 && len(status.Waiting) > 0 {
							awaited = status.Waiting
						}
						return true
					}})
				}
				time.Sleep(3 * time.Second)
				r.Crash(players - 1)
				r.playing.Wait()
				named := slices.Equal(awaited, []transport.Seat{transport.Seat(players - 1)})
				fmt.Fprintf(w, "%v\t%d\t%d\t%v\t%d\t%s\n", trip, players, frozen.Milliseconds(), awaited, target.Milliseconds(), verdict(frozen <= target && named))
			})
		}
	}
	check(t, w.Flush())
}
