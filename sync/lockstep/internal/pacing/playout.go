package pacing

import (
	"math"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
)

// A Playout is the clock by which turns are run: the member's own, or else a jitter buffer over turns as they
// arrive. The buffer grows by itself whenever a turn comes late, and what has not been needed for a second is
// played off over the next.
type Playout struct {
	Rate wire.Rate

	started   bool
	origin    time.Duration // when pos would have been 0 without any stall
	at        time.Duration
	pos       float64
	hurry     float64 // how much faster than real time
	slack     float64 // the least that pos has been short of the log's end, since slackFrom
	slackFrom time.Duration
}

// Start notes that the playout stands at pos now, which is negative before the first turn.
func (p *Playout) Start(now time.Duration, pos float64) {
	p.started, p.origin, p.at, p.pos = true, now-p.Rate.InTime(pos), now, max(pos, 0)
}

func (p *Playout) Started() bool                      { return p.started }
func (p *Playout) Pos() float64                       { return p.pos }
func (p *Playout) Set(now time.Duration, pos float64) { p.at, p.pos = now, pos }

// Advance moves on to now, over a log that has the given number of final turns.
func (p *Playout) Advance(now time.Duration, final wire.TurnNo) {
	elapsed := now - max(p.at, p.origin)
	if p.at = now; !p.started || now < p.origin {
		return
	}
	end := float64(final + 1)
	p.pos = min(p.pos+p.Rate.InTurns(elapsed)*(1+p.hurry), end-1e-6)
	if end-p.pos > p.Rate.InTurns(time.Second)+1 {
		p.pos = end - 1
	}
	if p.slack = min(p.slack, end-p.pos); now-p.slackFrom >= time.Second {
		p.hurry = min(max(p.slack-1, 0)/float64(p.Rate), 0.5)
		p.slack, p.slackFrom = math.Inf(1), now
	}
}

// Until returns how long it is until the playout reaches a whole turn.
func (p *Playout) Until() time.Duration { return until(p.Rate, p.pos, 1+p.hurry) }

// Stalled returns how much longer than they should the given turns have taken.
func (p *Playout) Stalled(now time.Duration, turns float64) time.Duration {
	if !p.started {
		return 0
	}
	return max(0, now-p.origin-p.Rate.InTime(turns))
}
