package pacing

import (
	"math"
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
)

// A Playout is the clock by which turns are run: the member's own, or else a jitter buffer over turns as they
// arrive. The buffer grows by as much as a turn comes late. What it has not needed for five seconds, and any
// more than a turn that it has not needed for one, is played off over the next second.
type Playout struct {
	Rate wire.Rate

	started bool
	origin  time.Duration // when pos would have been 0 without any stall
	at      time.Duration
	pos     float64
	final   wire.TurnNo
	hurry   float64 // how much faster than real time
	// slack is the least that pos was short of needing a turn, in this second and those before.
	slack     [5]float64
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
	elapsed, had := now-max(p.at, p.origin), float64(p.final+1)
	if p.at, p.final = now, final; !p.started || now < p.origin {
		return
	}
	p.pos = max(p.pos, min(p.pos+p.Rate.InTurns(elapsed)*(1+p.hurry), had-1e-6))
	p.pos = min(p.pos, float64(final+1)-1e-6)
	if float64(final)-p.pos > p.Rate.InTurns(time.Second) {
		p.pos = float64(final)
	}
	if p.slack[0] = min(p.slack[0], had-p.pos); now-p.slackFrom < time.Second {
		return
	}
	excess := min(max(slices.Min(p.slack[:])-p.Rate.InTurns(spare), p.slack[0]-1, 0), float64(p.Rate)/2)
	for i := len(p.slack) - 1; i > 0; i-- {
		p.slack[i] = max(p.slack[i-1]-excess, 0)
	}
	p.hurry, p.slack[0], p.slackFrom = excess/float64(p.Rate), math.Inf(1), now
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
