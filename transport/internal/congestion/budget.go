package congestion

import (
	"math"
	"time"
)

const (
	// nearby is the round trip below which a peer is taken to be on this side of the uplink.
	nearby = 3 * time.Millisecond
	// The time between messages is taken to be within these bounds.
	minTick, maxTick = 5 * time.Millisecond, 110 * time.Millisecond
	// messageQueue is what messages may queue on a thin path, beyond what their acks wait.
	messageQueue = 50 * time.Millisecond
	// longestBurst keeps a burst's rate a recent one.
	longestBurst = 300 * time.Millisecond
	// For foreignTime after a queue proved to be someone else's, no message is held back for one.
	foreignTime = 10 * time.Second
	// relapse is a queue that shows a rising ceiling to have risen too far.
	relapse = 20 * time.Millisecond
	// thinHeadroom is the least with which the capacity is of no concern.
	thinHeadroom = 8
	// crowdedTime is how long a link counts as full after it last was.
	crowdedTime = 2 * time.Second
)

// A budget is what a Controller knows of its path's capacity, and of how much of it the messages leave.
type budget struct {
	own    pipe
	uplink *Uplink
	wire   wireRate
	flush  flush

	total           int64 // bytes sent
	burst           int   // bytes sent since burstAt, with no pause in which the bottleneck would have emptied
	burstAt, sentAt time.Duration

	tick, messageAt         time.Duration // the usual time between messages, and the last
	holdUntil, crowdedUntil time.Duration
	foreignUntil            time.Duration
	cut                     cut
}

// A cut is the first ceiling that a standing queue led to. If sending less than that does not drain it, it is not ours.
type cut struct {
	from   Sent
	queue  time.Duration
	rate   float64
	shared bool
}

func (c *Controller) far() bool { return c.base >= nearby }

// capacity is the path's bytes a second, or infinity if nothing has shown a limit.
func (c *Controller) capacity(now time.Duration) float64 { return min(c.wire.rate(), c.own.limit(now)) }

// pipes yields the bottlenecks on the way, each with its capacity.
func (c *Controller) pipes(now time.Duration, each func(*pipe, float64)) {
	if rate := c.capacity(now); !math.IsInf(rate, 1) {
		each(&c.own, rate)
	}
	if rate := c.uplink.limit(now); c.far() && !math.IsInf(rate, 1) {
		each(&c.uplink.pipe, rate)
	}
}

// messageWindow keeps a thin path full of messages. Its acks wait for a ride, which a transfer's window does not expect.
func (c *Controller) messageWindow(now time.Duration) float64 {
	rate := c.capacity(now)
	if c.own.demand < rate/4 {
		return 0
	}
	return rate * (c.base + 2*c.tick + messageQueue).Seconds()
}

// Available is the bytes a second of packets that may be sent for good, without their IP and UDP headers.
func (c *Controller) Available(now time.Duration) float64 {
	rate := c.capacity(now)
	if c.far() {
		rate = min(rate, c.uplink.limit(now)/float64(max(len(c.uplink.links), 1)))
	}
	return min(c.rate(), fullUse*rate*(1-Headers/(Headers+max(c.largest, 1))))
}

// OnMessage records that a message of about one packet or less begins to leave. size includes what its packet adds.
func (c *Controller) OnMessage(now time.Duration, size int) {
	if gap := now - c.messageAt; gap > time.Millisecond {
		c.tick += (min(max(gap, minTick), maxTick) - c.tick) / 8
	}
	c.messageAt = now
	if c.own.want(now, size); c.far() {
		c.uplink.want(now, size)
	}
}

// Tick is the usual time between messages.
func (c *Controller) Tick() time.Duration { return c.tick }

// Headroom is how many times over the messages could be sent. It is infinite if nothing has shown a limit.
func (c *Controller) Headroom(now time.Duration) float64 {
	ratio := math.Inf(1)
	c.pipes(now, func(p *pipe, rate float64) { ratio = min(ratio, spareUse*rate/max(p.demand, 1)) })
	return ratio
}

// SpareBytes is what the messages leave of each tick.
func (c *Controller) SpareBytes(now time.Duration) float64 {
	return (c.Headroom(now) - 1) * max(c.own.demand, 1) * c.tick.Seconds()
}

// Roomy reports whether the path seems to carry far more than the messages.
func (c *Controller) Roomy(now time.Duration) bool {
	return c.rtt.Samples >= wireSamples && !c.queue.standing() && !c.Thin(now)
}

// Thin reports whether the messages take a good part of the path.
func (c *Controller) Thin(now time.Duration) bool { return c.Headroom(now) < thinHeadroom }

// Affords reports whether size bytes that are not needed may follow others. They may if all before them will have
// passed within ticks, and they take less time on the wire than they could save. While a policer drops packets, none may.
func (c *Controller) Affords(now time.Duration, before, size int, ticks float64) bool {
	ok := now >= max(c.restUntil, c.lullUntil)
	c.pipes(now, func(p *pipe, rate float64) {
		ok = ok && max(p.spareAt-now, 0).Seconds()+float64(before)/rate <= ticks*c.tick.Seconds() &&
			float64(before+size) <= rate*(c.base+c.tick).Seconds()/2
	})
	return ok
}

// Crowded reports whether what must be sent has lately filled the path, so that acks should not take packets of their own.
func (c *Controller) Crowded(now time.Duration) bool { return now < c.crowdedUntil }

// HoldUntil is when the next packet of messages may leave without queueing on the way.
func (c *Controller) HoldUntil() time.Duration { return c.holdUntil }

// account records any packet.
func (c *Controller) account(now time.Duration, size int, transfer bool) Sent {
	bytes := size + Headers
	age := now - c.burstAt
	if age > longestBurst || age > resolution && age.Seconds()*0.9*c.capacity(now) > float64(c.burst) {
		c.burst, c.burstAt = 0, now
	}
	c.burst += bytes
	if c.total += int64(bytes); c.far() {
		c.uplink.total += int64(bytes)
	}
	if !transfer {
		backlog := time.Duration(0)
		c.pipes(now, func(p *pipe, rate float64) {
			if p.fullAt-now > c.tick {
				c.crowdedUntil = now + crowdedTime
			}
			p.add(now, bytes, rate)
			backlog = max(backlog, p.fullAt-now)
		})
		if now < c.flush.until {
			if c.crowdedUntil = now + crowdedTime; now >= c.holdUntil {
				c.holdUntil = now + flushHold
			}
		} else if c.holdUntil = 0; now >= c.foreignUntil {
			c.holdUntil = now + min(backlog-c.tick/3, maxBacklog)
		}
	}
	alone := now-c.sentAt > c.tick/2 && c.burst == bytes
	c.sentAt = now
	return Sent{alone: alone, transfer: transfer, At: now, Size: size, total: c.total, shared: c.uplink.total, burst: c.burst, burstAt: c.burstAt}
}

// onWire is how much longer than the floor's packet p takes with no lasting queue, behind those that left just before it.
func (c *Controller) onWire(p Sent) time.Duration {
	takes := func(bytes int) time.Duration {
		return time.Duration(float64(max(bytes-c.floor.size-Headers, 0)) / c.wire.rate() * float64(time.Second))
	}
	own := takes(p.Size + Headers)
	if p.transfer {
		return own
	}
	return min(max(own, takes(p.burst)-(p.At-p.burstAt)), own+2*c.tick)
}

// measure learns the capacity from a packet that was late by so much, and reports whether the delay is the route's own.
func (c *Controller) measure(now time.Duration, m mark, late, queued time.Duration) (rerouted bool) {
	smallest := c.floor.size + Headers
	if late <= c.rtt.Step {
		late, queued = 0, 0
	}
	if c.queue.stepped && late < c.queue.level/2 && c.floor.isSmall(m.Sent) && c.hasLargePackets() {
		c.wire = wireRate{} // only large packets are late, so the wire has become slower
		c.queue.clear()
		c.floor.raise(late)
		late, queued = 0, 0
	}
	if !c.queue.standing() || c.busy(now) {
		c.wire.add(now, m.Size+Headers-smallest, late)
		if m.burst > m.Size+Headers && queued < roundTime/4 { // behind a long queue, some of the burst may have been dropped
			span := m.At - m.burstAt
			if rate := c.wire.add(now, m.burst-smallest, span+late); span >= roundTime && !c.queue.grown && rate > c.own.limit(now) {
				c.own.ceiling *= rate / c.own.limit(now)
			}
		}
	}
	v := c.queue.add(now, m, queued, c.busy(now) || c.Crowded(now))
	if v != pending && c.far() {
		c.uplink.report(now, c)
	}
	switch v {
	case pending:
		return false
	case empty:
		c.cut = cut{}
	case growing:
		c.onGrowth(now)
	case draining:
		// A burst of someone else's makes a queue grow too, and the ceiling then comes out low.
		rate, all := c.queue.rates()
		if c.cut.shared {
			rate = all
		}
		if p := c.bottleneck(c.cut.shared); p.ceiling > 0 {
			p.ceiling = max(p.ceiling, rate)
		}
	case longer:
		return true
	case standing:
		// A queue where one grew before needs no second proof.
		if p := c.bottleneck(c.far() && c.uplink.queued()); c.queue.low > relapse && !c.busy(now) && p.relapsed(now) {
			c.queue.stepped = false
			p.setCeiling(now, p.ceiling)
			p.drain(now, c.queue.low)
		}
	}
	return c.queue.grown && c.drainOwn(now)
}

func (c *Controller) bottleneck(shared bool) *pipe {
	if shared {
		return &c.uplink.pipe
	}
	return &c.own
}

func (c *Controller) onGrowth(now time.Duration) {
	rate, all := c.queue.rates()
	shared := c.far() && c.uplink.queued()
	if shared {
		rate = all
	}
	if rate == 0 {
		return
	}
	c.bottleneck(shared).setCeiling(now, rate)
	if c.cut.rate == 0 || c.cut.shared != shared {
		c.cut = cut{c.queue.lowest.Sent, c.queue.low, rate, shared}
	}
}

// drainOwn holds back while a queue that has grown stands, and reports whether that has proved useless.
func (c *Controller) drainOwn(now time.Duration) (foreign bool) {
	k, to, p := c.cut, c.queue.lowest, c.bottleneck(c.cut.shared)
	bytes := to.total - k.from.total
	if k.shared {
		bytes = to.shared - k.from.shared
	}
	idle := to.At - k.from.At - time.Duration(float64(bytes)/max(k.rate, 1)*float64(time.Second))
	if foreign = k.rate > 0 && idle > k.queue+roundTime+(to.At-k.from.At)/8 && c.queue.low > k.queue/2; foreign {
		*p = pipe{demand: p.demand, demandAt: p.demandAt}
		c.foreignUntil = now + foreignTime
	} else if !c.busy(now) {
		p.drain(now, c.queue.low)
	}
	return foreign
}
