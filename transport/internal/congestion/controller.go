// Package congestion decides how fast a link may send. It steers by the delay on the way out. A transfer has a
// window, which grows while that delay stays near the path's least, and shrinks to keep the queue a few
// milliseconds long. Loss counts only if it rises and falls with the rate. Messages that leave as they come have a
// budget: the path's capacity is measured, and what they leave of it goes to redundancy.
//
// The package does no I/O and is not safe for concurrent use. Times are durations on a clock that all links of one
// Uplink share.
package congestion

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
)

const (
	packet = 1200

	firstWindow, minWindow = 14 * packet, 2 * packet
	// The first window follows the path's rate within these bounds, once there is a guess at that.
	minFirst, maxFirst = 4 * packet, 40 * packet
	// gaugeNoise is what busy computers add to a single round trip.
	gaugeNoise = 750 * time.Microsecond
	// maxWindow stays within what one ack can describe.
	maxWindow = 1000 * packet

	// While starting, the window triples each round trip up to fastWindow, and then doubles.
	fastWindow = 80 * packet
	// Later it grows by calmGrowth more for each round trip that has passed with no queue.
	calmGrowth, maxGain = 0.08, 1.5
	// fairStep is the same for every sender, so those that share a queue come to equal rates.
	fairStep = packet / 16
	// pacingGain lets the window, not the pacer, be the limit.
	pacingGain = 1.25
	// A burst is what may leave at once after a pause: a snapshot with its parity, or a late timer's worth.
	minBurst, burstTime = 10 * packet, 2 * time.Millisecond

	// queueTarget is the delay that a busy sender adds, on top of one packet's time and the path's jitter.
	queueTarget = 5 * time.Millisecond
	// largestMemory is the packets in which a large one is mostly forgotten.
	largestMemory = 256
	// idleTime without a full window makes the window doubtful, and the next transfer starts afresh.
	idleTime = 5 * time.Second

	// Redundancy rests for this long after it made a policer drop packets, and for longer if that recurs.
	minRest, maxRest = 500 * time.Millisecond, 8 * time.Second
)

// A Controller governs one path. Call Reset before anything else.
type Controller struct {
	rtt      *arq.RTT
	window   float64
	starting bool
	first    float64 // the window that a transfer starts with
	largest  float64 // of the packets sent lately

	tokens    float64 // bytes that the pacer allows; negative is debt
	tokensAt  time.Duration
	blockedAt time.Duration // when data last had to wait
	usedAt    time.Duration // when the window was last half full
	peak      float64       // the most in flight since then
	neededAt  time.Duration // when it was last a third full; waiting for the pacer alone is no reason to grow

	base, nextBase        time.Duration // the round trip with no queue
	floor                 floor
	transit               time.Duration // the latest
	baseAt                time.Duration
	drainUntil, lullUntil time.Duration
	drainedAt             time.Duration // when the queue was last within the target
	floorSince            time.Duration

	// The least sample of a short spell is its standing delay, free of jitter.
	spell struct {
		start, rtt, queue time.Duration
		load, samples     int
	}
	calmSince       time.Duration
	restUntil, rest time.Duration

	loss  lossWatch
	queue queueWatch
	budget
}

// Reset starts on a new path, whose round trip is measured by rtt and which leaves by uplink.
func (c *Controller) Reset(now time.Duration, rtt *arq.RTT, uplink *Uplink) {
	*c = Controller{
		rtt: rtt, window: firstWindow, first: firstWindow, starting: true, tokens: firstWindow, tokensAt: now, blockedAt: -arq.Never, usedAt: now,
		base: arq.Never, nextBase: arq.Never, baseAt: now, floorSince: arq.Never, drainUntil: now,
		floor: newFloor(now),
		queue: queueWatch{start: now, usual: 1}, budget: budget{uplink: uplink, tick: maxTick / 3, messageAt: now},
	}
}

// roundTrip is never so short that timers could not keep up with it.
func (c *Controller) roundTrip() time.Duration {
	return max(c.rtt.Smoothed, c.rtt.Step, 50*time.Microsecond)
}

// Base is the recent round trip with no queue.
func (c *Controller) Base() time.Duration { return c.base }

// rate is the bytes a second that the window allows.
func (c *Controller) rate() float64 { return c.window / c.roundTrip().Seconds() }

// pace is the pacer's rate. While the window triples it must run further ahead, or it would be the limit.
func (c *Controller) pace() float64 {
	if c.starting && c.window < fastWindow {
		return 2 * pacingGain * c.rate()
	}
	return pacingGain * c.rate()
}

// Tight reports whether the window is in use, and so small that a delayed ack would idle the path.
func (c *Controller) Tight(now time.Duration) bool { return c.busy(now) && c.window < 32*packet }

func (c *Controller) busy(now time.Duration) bool { return now-c.blockedAt < c.roundTrip() }

// Filling reports whether this end has filled a queue, so that loss says nothing about the path.
func (c *Controller) Filling(now time.Duration) bool {
	return now < c.restUntil || c.queue.grown && c.queue.level > roundTime/2
}

// Spare reports whether there is room for redundancy beside inFlight bytes. If a transfer keeps the window
// full, the room is taken from that.
func (c *Controller) Spare(now time.Duration, inFlight int) bool {
	return float64(inFlight) <= c.window || c.busy(now)
}

// Gate is when the next packet may leave, or Never if that takes an ack. While timeouts go unanswered,
// little is risked.
func (c *Controller) Gate(now time.Duration, inFlight, timeouts int) time.Duration {
	window := c.window
	switch {
	case timeouts > 2:
		window = minWindow
	case timeouts > 0:
		window = min(window, max(c.first, window/4))
	case now < c.drainUntil:
		window *= c.base.Seconds() / (2 * max(c.roundTrip(), c.base).Seconds())
	}
	messages := c.messageWindow(now)
	if timeouts <= 2 {
		window = max(window, messages)
	}
	if float64(inFlight) >= max(window, packet) {
		return arq.Never
	}
	if c.tokens >= 0 || messages > c.window {
		return 0
	}
	return c.tokensAt + time.Duration(-c.tokens/c.pace()*float64(time.Second))
}

// Blocked records that data is waiting for the gate.
func (c *Controller) Blocked(now time.Duration) { c.blockedAt = now }

// OnAckSent records a packet that does not count as in flight.
func (c *Controller) OnAckSent(now time.Duration, size, inFlight int) Sent {
	p := c.account(now, size, false)
	p.load = inFlight
	return p
}

// OnSent records a packet that counts as in flight. One that is part of a transfer is outside the budget.
func (c *Controller) OnSent(now time.Duration, size, inFlight int, transfer bool) Sent {
	if now-c.usedAt > idleTime {
		c.window, c.starting, c.usedAt, c.peak = max(c.first, min(c.window, 2*c.peak)), true, now, 0
	}
	if c.peak = max(c.peak, float64(inFlight)); 2*float64(inFlight) > c.window {
		c.usedAt, c.peak = now, 0
	}
	if 3*float64(inFlight) > c.window {
		c.neededAt = now
	}
	c.largest = max(c.largest*(1-1.0/largestMemory), float64(size))
	rate := c.pace()
	burst := max(min(minBurst, c.window), rate*max(burstTime, c.rtt.Step).Seconds())
	if c.busy(now) {
		burst = max(2*packet, rate*max(burstTime, c.rtt.Step).Seconds())
	}
	c.tokens = max(min(c.tokens+rate*(now-c.tokensAt).Seconds(), max(burst, c.tokens))-float64(size), -burst)
	c.tokensAt = now
	p := c.account(now, size, transfer)
	if p.load = inFlight; c.busy(now) && now >= c.drainUntil+c.roundTrip() {
		p.load = max(inFlight, int(c.window))
	}
	return p
}

// A Sent is what the controller needs to know of a packet when it has arrived.
type Sent struct {
	At   time.Duration
	Size int

	load          int   // on the path
	total, shared int64 // bytes up to this packet, of the link and of its uplink
	burst         int
	burstAt       time.Duration
	transfer      bool
	alone         bool // none left for half a tick before it
}

// allowance is how far a packet's round trip may exceed the base with no queue at all: by its own time on
// the wire, and by the path's jitter or the clock's step. Jitter that the link's own packets could cause on the wire is left out.
func (c *Controller) allowance(size int) time.Duration {
	each := float64(min(c.base, c.roundTrip())) / c.window
	return time.Duration(each*float64(size)) + max(2*c.rtt.Jitter-time.Duration(2*each*c.largest), c.rtt.Step)
}

// target is the queueing delay to aim for.
func (c *Controller) target() time.Duration {
	return min(queueTarget, max(c.base/4, 2*time.Millisecond))
}

// OnAcked records a packet in flight that arrived.
func (c *Controller) OnAcked(now time.Duration, p Sent) {
	c.judgeLoss(now, p.At, false)
	c.queue.all++
	c.queue.got++
	if c.starting && !c.loss.testing && c.busy(now) && c.rtt.Latest-c.base < c.allowance(p.Size)+c.target() {
		// Growth shows in the delay a round trip late, so the overshoot is kept in proportion to the queue's size.
		growth := 1.0
		if c.window < fastWindow {
			growth = 2
		}
		c.grow(now, c.window+growth*float64(p.Size))
	}
}

// OnLost records a packet that later ones overtook, the last of run in a row. It reports whether that counts.
func (c *Controller) OnLost(now, sentAt time.Duration, run int) bool {
	if run == longestRun+1 {
		c.loss.lost = max(c.loss.lost-longestRun, 0)
	}
	if run > longestRun {
		return false
	}
	c.judgeLoss(now, sentAt, true)
	c.queue.all++
	return true
}

// OnFound records that a packet which counted as lost has arrived.
func (c *Controller) OnFound(sentAt time.Duration) {
	if c.queue.got = min(c.queue.got+1, c.queue.all); sentAt >= c.loss.start {
		c.loss.lost = max(c.loss.lost-1, 0)
	}
}

func (c *Controller) grow(now time.Duration, window float64) {
	if now-c.neededAt < c.roundTrip() {
		c.resize(max(c.window, window))
	}
}

func (c *Controller) resize(window float64) { c.window = min(max(window, minWindow), maxWindow) }

// Arrival is when a packet would have reached the peer, on the peer's clock, had it taken as long as the last.
func (c *Controller) Arrival(p Sent) time.Duration { return p.At + c.transit }

// OnSample takes the packet that the latest round trip was measured with, and when it arrived on the peer's clock.
func (c *Controller) OnSample(now time.Duration, p Sent, arrival time.Duration) {
	rtt, s := max(c.rtt.Latest, c.rtt.Step), &c.spell
	c.transit = arrival - p.At
	late, queued := c.floor.add(p, c.transit, c.onWire(p))
	c.trackBase(now, rtt)
	c.flush.add(now, c.transit, c.base)
	if c.measure(now, mark{p, arrival}, late, queued) {
		c.rebase(now, rtt, c.queue.low)
	}
	if c.Thin(now) {
		c.expect(now, c.capacity(now))
	}
	queue := c.transit - c.floor.transit - c.allowance(p.Size)
	if c.queue.stepped {
		queue = min(queue, 0) // until it grows, it may be the route
	}
	if s.samples == 0 || queue <= s.queue {
		s.rtt, s.queue, s.load = rtt, queue, p.load
	}
	s.samples++
	if age := now - s.start; s.samples >= 3 && age >= c.base/4 || s.samples >= 2 && age >= c.roundTrip() {
		c.steer(now, s.rtt, s.queue, float64(s.load))
		s.start, s.samples = now, 0
	}
}

// Gauge takes the round trip of a full packet sent as a probe. How much longer that is than a small packet's
// hints at the path's rate, so that a transfer can start with half of what the path holds.
func (c *Controller) Gauge(now, rtt time.Duration) {
	c.expect(now, packet/max(rtt-c.base-gaugeNoise, 1).Seconds())
}

// expect sizes the first window for a path of so many bytes a second.
func (c *Controller) expect(now time.Duration, rate float64) {
	if !c.starting || c.busy(now) {
		return
	}
	first := min(max(rate*(c.base+c.target()).Seconds()/2, minFirst), maxFirst)
	if c.window <= c.first {
		c.window = first
	}
	c.first = first
}

// steer applies Little's law: if load made the round trip rtt, the load for another is in proportion.
func (c *Controller) steer(now, rtt, queue time.Duration, load float64) {
	target := c.target()
	if queue <= target {
		c.drainedAt = now
	}
	gain := float64(rtt-queue+target) / float64(rtt)
	// A small window needs no hurry, and there each packet too many is a long wait.
	if queue > target/2 || c.window < firstWindow/2 || !c.busy(now) || now < c.drainUntil+2*rtt {
		c.calmSince = now
	} else if calm := float64(now-c.calmSince) / float64(c.roundTrip()); calm > 1 {
		gain = max(gain, min(1+calm*calmGrowth, c.loss.gainLimit(now)))
	}
	switch goal := load * min(gain, maxGain); {
	case 2*load < c.window: // too little is being sent to learn from, or to be the cause
	case !c.busy(now) && !c.queue.grown:
		c.resize(max(c.window, 2*load))
	case queue > 3*target:
		c.starting = false
		c.resize(min(c.window, goal))
	case queue > target:
		c.starting = c.starting && c.window > firstWindow && now-c.drainedAt < rtt // one high spell may be jitter
		c.resize(min(c.window, (c.window+goal)/2+fairStep))
	case c.loss.testing:
	case c.busy(now):
		c.grow(now, (c.window+goal)/2+fairStep)
	default:
		c.resize(max(c.window, 2*load))
	}

	// A delay that the least window does not drain is not ours: the route changed, or others keep a queue.
	if c.window > minWindow || queue <= target || !c.busy(now) {
		c.floorSince = arq.Never
	} else if c.floorSince = min(c.floorSince, now); now-c.floorSince > 3*rtt {
		c.rebase(now, rtt, c.transit-c.floor.transit)
	}
}

func (c *Controller) startRest(now time.Duration) {
	switch {
	case now-c.restUntil > maxRest || c.rest == 0:
		c.rest = minRest
	case now >= c.restUntil:
		c.rest = min(2*c.rest, maxRest)
	}
	c.restUntil = now + c.rest
}
