package pacing

import (
	"testing"
	"time"
)

func TestABlockedWindowMayFallBehindAndASlowComputerMayNot(t *testing.T) {
	blocked, slow := Backlog{Rate: 10, Lead: 3}, Backlog{Rate: 10, Lead: 3}
	slow.SetUpdating(0, true)
	if got := blocked.Allow(30*time.Second, 300, 300); got <= 300 || blocked.Busy() {
		t.Errorf("a blocked window may be %d behind; busy: %t", got, blocked.Busy())
	}
	if got := slow.Allow(30*time.Second, 12, 12); got != 13 || !slow.Busy() {
		t.Errorf("a slow computer may be %d behind; busy: %t", got, slow.Busy())
	}
	if got := blocked.Allow(2*time.Minute, 600, 600); got != 600 {
		t.Errorf("a window blocked for good may be %d behind", got)
	}
}

func TestThePlayoutWaitsForALateTurnAndCountsTheStall(t *testing.T) {
	p := Playout{Rate: 10}
	p.Start(0, 0)
	p.Advance(0, 4)
	p.Advance(time.Second, 4)
	if stalled := p.Stalled(time.Second, p.Pos()); int(p.Pos()) != 4 || stalled.Round(time.Millisecond) != 500*time.Millisecond {
		t.Errorf("at %.2f, stalled for %v", p.Pos(), stalled)
	}
}
