package exchange

import (
	"testing"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/rostertest"
)

func TestLinksGainTheirRepeatsOneByOne(t *testing.T) {
	r := rostertest.Linked(roster.Plan{}, 8, 8)[3]
	e, before := New(r, new(history.Log)), 0
	for now := time.Duration(0); now < 4*time.Second; now += 100 * time.Millisecond {
		all := 0
		for seat := range r.Others().All() {
			r.At(seat).Link.Loss = 0.02
			all += e.Repeats(now, r.At(seat))
		}
		if all < before || all > before+1 {
			t.Fatalf("at %v the repeats go from %d to %d", now, before, all)
		}
		before = all
	}
	if before != 2*7 {
		t.Errorf("seven links end with %d repeats", before)
	}
}
