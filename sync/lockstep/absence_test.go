package lockstep

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func TestWhoeverWasAwayReturnsAndBlamesNobody(t *testing.T) {
	for _, c := range []struct {
		mode   Mode
		server bool
		who    int
		asleep bool
		span   time.Duration
	}{
		{Strict, false, 1, true, 5 * time.Second}, {Strict, false, 0, true, 10 * time.Minute}, {Strict, false, 2, false, 20 * time.Second},
		{Bucket, false, 0, true, 50 * time.Second}, {Bucket, false, 0, false, 12 * time.Second},
		{Rollback, false, 2, true, 40 * time.Second}, {Rollback, false, 1, false, 12 * time.Second},
		{Strict, true, 1, true, time.Minute}, {Bucket, true, 2, false, time.Minute}, {Strict, true, 0, true, 7 * time.Second},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			if testing.Short() && c.span > time.Minute {
				t.Skip("long")
			}
			synctest.Test(t, func(t *testing.T) {
				o := meshtest.Options{Seed: 1, Star: c.server, Link: fiftyMilliseconds(0), Kinds: []simnet.Kind{simnet.Public}} // with a STUN server
				tb := newTable(t, 3, o, Config{Mode: c.mode, TickRate: 5, Ticks: clock.Rate(5).Ticks(c.span + 40*time.Second)})
				all := tb.sitAll()
				time.Sleep(3 * time.Second)
				if c.asleep {
					tb.Hosts[c.who].Suspend()
				} else {
					tb.Hosts[c.who].Cut()
				}
				time.AfterFunc(c.span, tb.Hosts[c.who].Resume)
				// It takes the mesh a moment to find that the fault is its own.
				time.Sleep(3 * time.Second)
				for end := time.Now().Add(c.span + 15*time.Second); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
					s := all[c.who].now()
					others := func(seat transport.Seat) bool { return int(seat) != c.who }
					if slices.ContainsFunc(s.Waiting, others) || slices.ContainsFunc(s.Slow, func(s Slow) bool { return others(s.Seat) }) {
						t.Fatalf("%v before the end it says %+v", time.Until(end), s)
					}
				}
				r := agree(t, all...)
				for seat, u := range all[0].game.units[:3] {
					if r.Forked || u.departures > 0 && (seat != c.who || u.back <= u.left) {
						t.Errorf("%+v; seat %d: %+v", r, seat, u)
					}
				}
			})
		})
	}
}

func TestServerSeatsNobodyWhomTheLobbyListsAsASpectator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := newTable(t, 2, meshtest.Options{Star: true, Link: fiftyMilliseconds(0)}, Config{TickRate: 10, Ticks: 60})
		all := tb.sitAll()
		tb.Add()
		tb.Members[2].Spectator = true
		must(t, tb.Meshes[0].SetMembers(tb.Members))
		agree(t, append(all, tb.sit(2, func(c *Config, _ *tally) { c.Join = true }))...)
		if u := all[0].game.units[2]; u != (unit{}) {
			t.Errorf("the spectator played: %+v", u)
		}
	})
}
