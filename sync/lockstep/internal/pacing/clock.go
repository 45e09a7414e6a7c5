// Package pacing says when things happen in a lockstep match: when input is sealed, when a turn is run, and
// how far a slow computer may fall behind. It deals in numbers alone, and knows neither messages nor the log.
//
// Clocks count turns. Input for turn t is sealed when the [Clock] reaches t+1 less the input delay,
// and the turn is run when the [Playout] reaches t+1.
package pacing

import (
	"math"
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	// maxDelay bounds the input delay. Past it the match slows down instead.
	maxDelay = time.Second
	// The delay rises a turn at a time, quickly, and falls slowly, so that it does not flutter.
	delayRise, delayFall = 100 * time.Millisecond, 2 * time.Second
	// tolerance is the lead in turns that is left alone, since its estimate is no better.
	tolerance = 0.5
	// easing is the change of speed for each turn of lead, and maxEasing its limit, which players do not notice.
	easing, maxEasing = 0.04, 0.12
	// jumpAfter is how far from a leader's a clock may be before it is set and not steered.
	jumpAfter = 250 * time.Millisecond
)

// A Link leads to a peer that takes this player's input.
type Link struct {
	Seat        transport.Seat
	RTT, Jitter time.Duration
	Loss        float64
}

// A Clock is a member's own. It keeps level with those of its links.
type Clock struct {
	Rate   wire.Rate
	Led    bool          // there is one clock to keep to, the leader's
	Hidden time.Duration // how much of the delay guessing hides

	at      time.Duration
	pos     float64
	speed   float64
	steered float64 // how far pos has been moved from where an untouched clock would be
	peers   [wire.Slots]peerClock

	delay      wire.TurnNo
	delayMoved time.Duration
}

type peerClock struct {
	heard   time.Duration
	count   int
	offsets [3]float64 // its clock less our untouched one, at the last heartbeats
}

// Start sets the clock so that input for the given turn is the next to be sealed.
func (c *Clock) Start(now time.Duration, turn wire.TurnNo, links []Link) {
	c.delay, c.delayMoved, c.speed = c.neededDelay(links), now, 1
	c.Set(now, float64(turn-c.delay))
}

func (c *Clock) Set(now time.Duration, pos float64) { c.at, c.pos = now, pos }
func (c *Clock) Pos() float64                       { return c.pos }
func (c *Clock) Delay() time.Duration               { return c.Rate.InTime(float64(c.delay)) }

// Sealable returns how many turns' input is due to be sealed.
func (c *Clock) Sealable() wire.TurnNo { return wire.TurnNo(max(c.pos, 0)) + c.delay }

// ForgetPeers drops what was observed in another view.
func (c *Clock) ForgetPeers() { clear(c.peers[:]) }

// Observe notes that a seat's clock now stands at pos.
func (c *Clock) Observe(now time.Duration, seat transport.Seat, pos float64) {
	p := &c.peers[seat]
	p.offsets[p.count%len(p.offsets)] = pos - (c.pos - c.steered + c.Rate.InTurns(now-c.at))
	p.heard, p.count = now, p.count+1
}

// Advance moves the clock on to now, but not past limit.
func (c *Clock) Advance(now time.Duration, links []Link, limit wire.TurnNo) {
	c.adaptDelay(now, c.neededDelay(links))
	elapsed := c.Rate.InTurns(now - c.at)
	free := c.pos + elapsed
	c.at, c.pos = now, c.pos+elapsed*c.speed
	c.steer(now, links)
	c.pos = min(c.pos, float64(limit))
	c.steered += c.pos - free
}

// steer sets the clock's speed. Without a leader, those ahead ease off and the last one hurries.
func (c *Clock) steer(now time.Duration, links []Link) {
	c.speed = 1
	lead := math.Inf(-1) // over the slowest
	for _, l := range links {
		if p := &c.peers[l.Seat]; p.count > 0 && now-p.heard < time.Second {
			// A delayed heartbeat only ever makes its sender seem further back.
			lead = max(lead, c.steered-slices.Max(p.offsets[:min(p.count, len(p.offsets))]))
		}
	}
	switch {
	case math.IsInf(lead, -1):
	case c.Led && math.Abs(lead) > float64(c.Rate.Turns(jumpAfter)+1):
		c.pos -= lead
	case lead > tolerance:
		c.speed -= min(maxEasing, (lead-tolerance)*easing)
	case lead < -tolerance:
		c.speed += min(maxEasing, (-lead-tolerance)*easing)
	}
}

// neededDelay returns how early input must be sealed to cross every link in time,
// even if it is lost once, or twice on a link that loses packets.
func (c *Clock) neededDelay(links []Link) wire.TurnNo {
	need := 0.0
	for _, l := range links {
		spare := 1.0
		if l.Loss >= 0.01 {
			spare = 1.5
		}
		need = max(need, c.Rate.InTurns(l.RTT/2+2*l.Jitter)+spare)
	}
	return min(max(wire.TurnNo(math.Ceil(need-c.Rate.InTurns(c.Hidden))), 1), c.Rate.Turns(maxDelay))
}

func (c *Clock) adaptDelay(now time.Duration, need wire.TurnNo) {
	if waited := now - c.delayMoved; need > c.delay && waited >= delayRise {
		c.delay, c.delayMoved = c.delay+1, now
	} else if need < c.delay && waited >= delayFall {
		c.delay, c.delayMoved = c.delay-1, now
	}
}

// Until returns how long it is until the clock reaches a whole turn.
func (c *Clock) Until() time.Duration { return until(c.Rate, c.pos, c.speed) }

// until is a little late, so that rounding cannot leave a clock just short.
func until(rate wire.Rate, pos, speed float64) time.Duration {
	return rate.InTime((math.Floor(pos)+1-pos)/speed) + time.Microsecond
}
