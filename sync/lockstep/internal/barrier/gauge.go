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
	// A round trip above slowTrip counts only if it has stayed within a tenth for steadyTime, or once patience has run out.
	slowTrip, steadyTime = 250 * time.Millisecond, time.Second
)

// A gauge measures the starter's clock. Joining can leave a queue on a thin uplink, which would skew the measure by half
// its length and then stall the first turns, so the gauge waits for it to drain.
type gauge struct {
	clock.Offset
	patience       time.Duration
	pings          int
	began, pinged  time.Duration
	level, levelAt time.Duration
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
	if g.pings++; g.pings == 1 {
		g.began = now
	}
	g.pinged = now
	return true
}

func (g *gauge) pong(now, sent, answered time.Duration) {
	rtt := now - sent
	if (rtt - g.level).Abs() > g.level/10 {
		g.level, g.levelAt = rtt, now
	}
	if rtt <= slowTrip || now-g.levelAt >= steadyTime || now-g.began >= g.patience {
		g.Add(sent, answered, answered, now)
	}
}
