package congestion

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
)

const (
	// baseLife is how long the least delays are trusted before they are measured again.
	baseLife = 5 * time.Second
	// drift is more than two clocks part in that time.
	drift = time.Millisecond
	// lullTime is how long redundancy pauses to show whether a rise in delay is its doing.
	lullTime = 400 * time.Millisecond
	// pingEvery is how often a thin path is worth a ping to find its floor.
	pingEvery = 2 * time.Second
)

// A floor is the least transit: how long a packet took to reach the peer, plus whatever the two clocks differ by.
// Unlike a round trip that leaves out the queue on the way back, which no restraint at this end would drain.
type floor struct {
	transit time.Duration
	size    int // of the smallest packet that set it; if a larger one was faster, that was jitter

	// The least since it was last renewed: of all packets, of the same less their time on the wire, and of small ones
	// that left alone.
	raw, net, small time.Duration
	triedAt         time.Duration // when a small packet last reached the floor, or a ping left
}

func newFloor(now time.Duration) floor {
	return floor{transit: arq.Never, size: packet, raw: arq.Never, net: arq.Never, small: arq.Never, triedAt: now}
}

// add takes a sample. It returns how much later than the floor the packet was, and how much of that is left after
// its time on the wire.
func (f *floor) add(p Sent, transit, onWire time.Duration) (late, queued time.Duration) {
	if transit < f.transit {
		f.transit, f.size = transit, min(f.size, p.Size)
	}
	late = transit - f.transit
	if f.raw, f.net = min(f.raw, transit), min(f.net, transit-onWire); f.isSmall(p) {
		if f.small = min(f.small, transit); late < drift {
			f.triedAt = max(f.triedAt, p.At)
		}
	}
	return late, late - onWire
}

func (f *floor) isSmall(p Sent) bool { return p.alone && p.Size < f.size+leastBytes }

func (c *Controller) hasLargePackets() bool { return c.largest > float64(2*c.floor.size+Headers) }

// rise is how far every recent sample was above the floor. Small packets say so without trusting the wire's rate.
func (f *floor) rise() time.Duration {
	if f.small < arq.Never {
		return max(min(f.small, f.raw)-f.transit, 0)
	}
	return max(f.net-f.transit, 0)
}

func (f *floor) raise(by time.Duration) {
	f.transit, f.raw, f.net, f.small = f.transit+by, arq.Never, arq.Never, arq.Never
}

// WantsPing reports whether a small packet should leave ahead of the one that is due, and assumes that it then does.
// Where all packets are large, nothing else tells their time on a thin wire from the route's own delay.
func (c *Controller) WantsPing(now time.Duration) bool {
	every := pingEvery
	switch {
	case now < c.lullUntil, c.queue.stepped && c.hasLargePackets():
		every = lullTime / 3
	case !c.Thin(now):
		return false
	}
	if now-c.floor.triedAt < every || now-c.sentAt <= c.tick/2 || c.busy(now) {
		return false
	}
	c.floor.triedAt = now
	return true
}

// rebase takes a delay as that of the path with no queue.
func (c *Controller) rebase(now, rtt, by time.Duration) {
	c.base, c.nextBase, c.baseAt, c.floorSince, c.cut = rtt, rtt, now, arq.Never, cut{}
	c.floor.raise(by)
	c.queue.clear()
}

// trackBase keeps the least recent delays. A sender that fills the path never sees an empty queue, so before it
// believes in a rise it drains its own: a transfer shrinks its window, and messages go without redundancy.
func (c *Controller) trackBase(now, rtt time.Duration) {
	c.base, c.nextBase = min(c.base, rtt), min(c.nextBase, rtt)
	if now-c.baseAt < baseLife {
		return
	}
	rise, drainedAt := c.floor.rise(), max(c.drainUntil, c.lullUntil)
	switch drained := drainedAt > c.baseAt; {
	case !drained && c.busy(now) && rise > c.target()/4:
		c.drainUntil = now + c.roundTrip() + c.target()
	case !drained && !c.Crowded(now) && rise > drift+c.queue.jitter/4 && c.Thin(now):
		c.lullUntil = now + lullTime
	case !drained || now > drainedAt+2*c.roundTrip():
		if c.Crowded(now) || c.queue.grown && !c.busy(now) {
			rise = min(rise, drift)
		}
		c.base, c.nextBase, c.baseAt = c.nextBase, arq.Never, now
		c.floor.raise(rise)
	}
}

const (
	// longestRoute is a round trip that even a satellite stays under.
	longestRoute = 800 * time.Millisecond
	// During a flush messages leave every flushHold. It lasts until the delay has not fallen for flushPatience.
	flushHold, flushPatience = 150 * time.Millisecond, 500 * time.Millisecond
)

// A flush drains a queue that was full before the link began, and so is part of its floor. If none is there, the next waits twice as long.
type flush struct {
	until, nextAt, pause time.Duration
	low                  time.Duration // transit
}

func (f *flush) add(now, transit, base time.Duration) {
	switch {
	case now < f.until && transit < f.low-relapse:
		f.until, f.low = max(f.until, now+flushPatience), transit
	case now >= max(f.until, f.nextAt) && base > longestRoute:
		f.pause = max(2*f.pause, baseLife)
		f.until, f.nextAt, f.low = now+base+flushPatience, now+base+f.pause, transit
	}
}
