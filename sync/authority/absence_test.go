package authority

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/transport"
)

func TestWhoeverWasAwayReturnsAndBlamesNobody(t *testing.T) {
	for i, c := range []struct {
		who    int
		asleep bool
		span   time.Duration
	}{
		{1, true, 5 * time.Second}, {1, true, 40 * time.Second}, {2, true, 10 * time.Minute}, {1, false, 2 * time.Minute},
		{0, true, 8 * time.Second}, {0, true, 22 * time.Second}, {0, false, 22 * time.Second},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			atTable(t, 3, Config{Mode: Mode(i % 2), TickRate: 5}, func(t *testing.T, tb *table) {
				tb.await(Running)
				session := tb.sessions[c.who]
				if c.asleep {
					tb.Hosts[c.who].Suspend()
					tb.sessions[c.who] = nil
				} else {
					tb.Hosts[c.who].Cut()
				}
				tb.wait(c.span)
				tb.Hosts[c.who].Resume()
				tb.sessions[c.who] = session
				tb.wait(15 * time.Second)
				for i, s := range tb.statuses {
					if tb.must(tb.errs[i]); s.Phase != Running || len(s.Playing) != 3 || s.Seat != transport.Seat(i) {
						t.Errorf("peer %d: %+v", i, s)
					}
				}
				for _, e := range tb.changes[0] {
					if int(e.Seat) != c.who || c.who == 0 {
						t.Errorf("the authority saw %+v", e)
					}
				}
			})
		})
	}
}

func TestASpectatorWhoAsksForASeatOnlyWatches(t *testing.T) {
	atTable(t, 2, Config{}, func(t *testing.T, tb *table) {
		tb.await(Running)
		tb.Add()
		tb.Members[2].Spectator, tb.config.Join = true, true
		tb.must(tb.Meshes[0].SetMembers(tb.Members))
		tb.start(2)
		tb.await(Running)
		if tb.wait(time.Second); !tb.statuses[2].Spectating || len(tb.statuses[0].Playing) != 2 {
			t.Errorf("%+v", tb.statuses[2])
		}
	})
}
