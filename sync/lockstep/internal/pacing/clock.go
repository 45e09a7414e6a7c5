// Package pacing says when things happen in a lockstep match: when input is sealed, when a turn is run, and
// how far a slow computer may fall behind. It deals in numbers alone, and knows neither messages nor the log.
//
// Clocks count turns, and fractions of one. Input for turn t is sealed when the [Clock] is short of t+1 by the
// [Delay], and the turn is run when the [Playout] reaches t+1.
package pacing

import (
	"math"
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	// tolerance, beyond a link's jitter, is the lead that is left alone, since its estimate is no better.
	tolerance = 2 * time.Millisecond
	// A clock runs fast or slow enough to close a gap in easeOver, but by no more than maxEasing, which players do not notice.
	easeOver, maxEasing = 800 * time.Millisecond, 0.12
	// jumpAfter is how far from a leader's a clock may be before it is set and not steered.
	jumpAfter = 250 * time.Millisecond
)

// A Link leads to a peer that takes this player's input.
type Link struct {
	Seat        transport.Seat
	RTT, Jitter time.Duration
	Loss        float64
	Repeats     int // of each packet, within [wire.Rate.RepeatSpan]
}

// A Clock is a member's own. It keeps level with those of its links, to within a few milliseconds.
type Clock struct {
	Rate wire.Rate
	Led  bool // there is one clock to keep to, the leader's

	at      time.Duration
	pos     float64
	easing  float64 // its speed, less one
	steered float64 // how far pos has been moved from where an untouched clock would be
	peers   [wire.Slots]peerClock
}

type peerClock struct {
	heard   time.Duration
	count   int
	offsets [3]float64 // its clock less our untouched one, at the last heartbeats
}

// Set puts the clock at pos, running at normal speed.
func (c *Clock) Set(now time.Duration, pos float64) { c.at, c.pos, c.easing = now, pos, 0 }

// Pos returns where the clock stood at the last Advance, and At where it has come to by now.
func (c *Clock) Pos() float64                 { return c.pos }
func (c *Clock) At(now time.Duration) float64 { return c.pos + c.Rate.InTurns(now-c.at)*(1+c.easing) }

// Reached returns how many whole turns the clock will have reached in the given time.
func (c *Clock) Reached(in time.Duration) wire.TurnNo {
	return wire.TurnNo(math.Floor(c.pos + c.Rate.InTurns(in)))
}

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
	free, pos := c.pos+c.Rate.InTurns(now-c.at), c.At(now)
	c.at, c.pos, c.steered = now, pos, c.steered+pos-free
	c.steer(now, links)
	c.pos = min(c.pos, float64(limit))
	c.steered += c.pos - pos
}

// steer sets the clock's speed. Without a leader, those ahead ease off and the last one hurries.
func (c *Clock) steer(now time.Duration, links []Link) {
	c.easing = 0
	lead := math.Inf(-1) // over the slowest, as far as it is certain
	for _, l := range links {
		if p := &c.peers[l.Seat]; p.count > 0 && now-p.heard < time.Second {
			// A delayed heartbeat only ever makes its sender seem further back.
			over, doubt := c.steered-slices.Max(p.offsets[:min(p.count, len(p.offsets))]), c.Rate.InTurns(tolerance+l.Jitter)
			lead = max(lead, over-min(max(over, -doubt), doubt))
		}
	}
	switch {
	case math.IsInf(lead, -1):
	case c.Led && math.Abs(lead) > float64(c.Rate.Turns(jumpAfter)+1):
		c.pos -= lead
	default:
		c.easing = min(max(-lead/c.Rate.InTurns(easeOver), -maxEasing), maxEasing)
	}
}

// Until returns how long it is until the clock is short of a whole turn by the given time.
func (c *Clock) Until(short time.Duration) time.Duration {
	return until(c.Rate, c.pos+c.Rate.InTurns(short), 1+c.easing)
}

// until is a little late, so that rounding cannot leave a clock just short.
func until(rate wire.Rate, pos, speed float64) time.Duration {
	return rate.InTime((math.Floor(pos)+1-pos)/speed) + time.Microsecond
}
