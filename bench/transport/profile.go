package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	ipUDP = 28   // bytes of IPv4 + UDP header counted for every packet
	mtu   = 1500 // larger packets are dropped
	msec  = time.Millisecond

	shortDelay = 10 * msec
)

// A profile describes each direction of a link. The directions are independent.
type profile struct {
	delay  time.Duration // one way
	jitter time.Duration // uniform in ±jitter per packet, so packets may be reordered
	loss   float64       // long-run fraction lost; independent unless burst or outage is set
	burst  float64       // Gilbert-Elliott stepped per packet: mean packets in a burst
	outage time.Duration // Gilbert-Elliott in time: mean length of an outage
	rate   float64       // bit/s, 0 for no cap
	queue  time.Duration // drop-tail queue in front of the cap

	spell, every time.Duration // if set, packets are lost only for the last spell of every so long
	shortUntil   time.Duration // until then the delay is shortDelay
}

var profiles = map[string]profile{
	"clean":  {delay: 25 * msec},
	"wifi":   {delay: 25 * msec, loss: .02, jitter: 5 * msec},
	"bad":    {delay: 25 * msec, loss: .10},
	"bursty": {delay: 25 * msec, loss: .05, burst: 4},
	"far":    {delay: 75 * msec, loss: .05},
	// A sender can shorten bursty's bursts by sending more packets. Not these.
	"outage": {delay: 25 * msec, loss: .05, outage: 30 * msec},
	"bulk0":  {delay: 25 * msec, rate: 20e6, queue: 50 * msec},
	"bulk5":  {delay: 25 * msec, rate: 20e6, queue: 50 * msec, loss: .05},
	"slow":   {delay: 25 * msec, rate: 1e6, queue: 200 * msec},
	"tight":  {delay: 25 * msec, rate: 400e3, queue: 200 * msec, loss: .05},
	// These have no targets. They show whether the tuning holds for links in general.
	"light":  {delay: 40 * msec, loss: .01},
	"near":   {delay: 5 * msec, loss: .05},
	"worse":  {delay: 25 * msec, loss: .20},
	"mobile": {delay: 50 * msec, loss: .04, jitter: 15 * msec, burst: 2},
}

const gameProfiles = "clean,wifi,bad,bursty,far,outage,light,near,worse,mobile"

func findProfile(name string) (profile, error) {
	p, ok := profiles[name]
	if !ok {
		return p, fmt.Errorf("no profile %q; there are %v", name, slices.Sorted(maps.Keys(profiles)))
	}
	return p, nil
}

func (p profile) String() string {
	s := fmt.Sprintf("%.0f ms, %.3g%% loss", ms(p.delay), 100*p.loss)
	switch {
	case p.burst > 0:
		s += fmt.Sprintf(" in runs of %.0f", p.burst)
	case p.outage > 0:
		s += fmt.Sprintf(" in %v blackouts", p.outage)
	case p.every > 0:
		s += fmt.Sprintf(" for %v in %v", p.spell, p.every)
	}
	if p.shortUntil > 0 {
		s += fmt.Sprintf(", %.0f ms until 3 s before", ms(shortDelay))
	}
	if p.rate > 0 {
		s += fmt.Sprintf(", %.0f kbit/s", p.rate/1e3)
	}
	return s
}

// counters cover one direction. Packets and Bytes count all that was offered,
// dropped or not, and Bytes includes ipUDP for each packet.
type counters struct{ Packets, Bytes, QueueDrops int }

// A channel decides the fate of packets in one direction.
type channel struct {
	profile
	counters
	rng       *rand.Rand
	bad       bool
	flipAt    time.Duration // when an outage next starts or ends
	busyUntil time.Duration
}

func newChannel(p profile, seed, direction uint64) *channel {
	// Outages start in the bad state with no time left, so they begin good.
	return &channel{profile: p, rng: rand.New(rand.NewPCG(seed, direction)), bad: p.outage > 0}
}

// fate says whether and when a UDP payload offered at time t arrives.
func (c *channel) fate(t time.Duration, payload int) (arrival time.Duration, ok bool) {
	size := payload + ipUDP
	c.Packets++
	c.Bytes += size
	if size > mtu {
		return 0, false
	}
	if c.rate > 0 {
		if c.busyUntil-t > c.queue {
			c.QueueDrops++
			return 0, false
		}
		c.busyUntil = max(c.busyUntil, t) + time.Duration(float64(size)*8e9/c.rate)
		t = c.busyUntil
	}
	if c.lose(t) {
		return 0, false
	}
	if c.jitter > 0 {
		t += time.Duration((2*c.rng.Float64() - 1) * float64(c.jitter))
	}
	if t < c.shortUntil {
		return t + shortDelay, true
	}
	return t + c.delay, true
}

func (c *channel) lose(t time.Duration) bool {
	goodPerBad := (1 - c.loss) / c.loss
	switch {
	case c.every > 0 && t%c.every < c.every-c.spell:
		return false
	case c.outage > 0:
		for c.flipAt <= t {
			c.bad = !c.bad
			mean := float64(c.outage)
			if !c.bad {
				mean *= goodPerBad
			}
			c.flipAt += time.Duration(c.rng.ExpFloat64() * mean)
		}
	case c.burst > 0 && c.bad:
		c.bad = c.rng.Float64() >= 1/c.burst
	case c.burst > 0:
		c.bad = c.rng.Float64() < 1/(c.burst*goodPerBad)
	default:
		return c.rng.Float64() < c.loss
	}
	return c.bad
}

// A timeline holds values in time order; equal times keep their order.
type timeline[T any] []timed[T]

type timed[T any] struct {
	at time.Duration
	v  T
}

// add reports whether the value went to the front.
func (q *timeline[T]) add(at time.Duration, v T) bool {
	i := len(*q)
	for i > 0 && (*q)[i-1].at > at {
		i--
	}
	*q = slices.Insert(*q, i, timed[T]{at, v})
	return i == 0
}

func (q *timeline[T]) pop() timed[T] {
	first := (*q)[0]
	*q = (*q)[1:]
	return first
}
