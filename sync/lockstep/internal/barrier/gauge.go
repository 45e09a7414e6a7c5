package barrier

import (
	"time"

	"github.com/muster/muster/sync/clock"
)

const (
	// clockSamples round trips leave four once the slower half is discarded.
	clockSamples = 8
	// PingEvery is how often Advance is to be called.
	PingEvery = 15 * time.Millisecond
	// slowPingEvery spaces the pings after twice as many as are needed, since those have met a queue or heavy loss.
	slowPingEvery = 100 * time.Millisecond
	// A round trip above slowTrip counts only once the least of each spell has stopped moving.
	slowTrip, spell = 250 * time.Millisecond, 600 * time.Millisecond
	// steadySpells outlast the moment at which a queue stops growing and starts to drain.
	steadySpells = 2
)

// A gauge measures the starter's clock. Joining can leave a queue on a thin uplink, which would skew the measure by half
// its length and then stall the first turns, so the gauge waits for it to drain.
type gauge struct {
	clock.Offset
	pings         int
	pinged        time.Duration
	spellAt       time.Duration
	least, before time.Duration // in this spell and the last
	steady        int           // spells in a row whose least was near the one before
}

func (g *gauge) measured() bool { return g.Samples() >= clockSamples }

// ping reports whether one is to be sent now.
func (g *gauge) ping(now time.Duration) bool {
	every := PingEvery
	if g.pings >= 2*clockSamples {
		every = slowPingEvery
	}
	if g.measured() || now-g.pinged < every {
		return false
	}
	g.pings, g.pinged = g.pings+1, now
	return true
}

// pong takes an answer. In a hurry, any will do.
func (g *gauge) pong(now, sent, answered time.Duration, hurry bool) {
	rtt := now - sent
	if g.least == 0 || now-g.spellAt >= spell {
		if g.steady++; g.before == 0 || (g.least-g.before).Abs() > slowTrip/4+g.least/20 {
			g.steady = 0
		}
		g.spellAt, g.before, g.least = now, g.least, rtt
	}
	if g.least = min(g.least, rtt); rtt <= slowTrip || g.steady >= steadySpells || hurry {
		g.Add(sent, answered, answered, now)
	}
}
