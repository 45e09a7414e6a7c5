package congestion

import (
	"math"
	"time"
)

const (
	// Headers is what IPv4 and UDP add to a packet. Capacities count it, as a bottleneck does.
	Headers = 28

	// resolution is the least delay that two busy computers can tell from none.
	resolution = 500 * time.Microsecond
	// leastBytes is a difference in size that says more than an ack's changing size does.
	leastBytes = 12
	// A wireRate forgets in two periods of this long and this many samples.
	wirePeriod, wireSamples = time.Second, 16

	// Redundancy stops at spareUse of a capacity, which leaves room for resends. From fullUse on, messages share packets.
	spareUse, fullUse = 0.8, 0.95
	// maxBacklog bounds the debt that a burst leaves.
	maxBacklog = 300 * time.Millisecond
	// A ceiling has doubled after its patience, which is short at first and grows each time that the queue comes back.
	minPatience, maxPatience = 3 * time.Second, 24 * time.Second
)

// A wireRate finds a path's capacity without filling it, from how much longer many bytes take than few. Noise only
// adds delay, so each sample is a lower bound, and the best recent one is close to the truth.
type wireRate struct {
	best, before bound
	since        time.Duration
	samples      int
	seen         int
}

// A bound that is not resolved says only that the path is too fast to measure.
type bound struct {
	rate     float64
	resolved bool
}

// add takes the time that some bytes needed, and returns the rate that this proves.
func (w *wireRate) add(now time.Duration, bytes int, took time.Duration) float64 {
	if bytes < leastBytes {
		return 0
	}
	if w.samples >= wireSamples && now-w.since >= wirePeriod {
		w.best, w.before, w.since, w.samples = bound{}, w.best, now, 0
	}
	w.samples++
	w.seen++
	b := bound{float64(bytes) / max(took, resolution).Seconds(), took > resolution}
	if b.rate > w.best.rate {
		w.best = b
	}
	return b.rate
}

func (w *wireRate) rate() float64 {
	b := w.best
	if w.before.rate > b.rate {
		b = w.before
	}
	if !b.resolved || w.seen < roundSamples {
		return math.Inf(1)
	}
	return b.rate
}

// A pipe is a bottleneck as this end models it. It accounts for messages that leave as they come. Transfers are left
// out, as their windows make way.
type pipe struct {
	// The rate at which a queue last grew. Shapers that allow bursts show their rate in no other way.
	ceiling             float64
	ceilingAt, patience time.Duration

	spareAt, fullAt  time.Duration // when all that was sent will have passed, at spareUse and at fullUse
	demand           float64       // bytes a second of messages, before any repair
	sent             float64       // bytes a second, lately
	sentAt, demandAt time.Duration
}

// limit is the ceiling, which rises ever faster so that a passing dip is soon forgotten.
func (p *pipe) limit(now time.Duration) float64 {
	if p.ceiling == 0 || now-p.ceilingAt > 5*p.patience {
		return math.Inf(1)
	}
	age := float64(now-p.ceilingAt) / float64(p.patience)
	return p.ceiling * (1 + age*age)
}

// relapsed reports whether more is being sent than a recent ceiling allowed when it was set.
func (p *pipe) relapsed(now time.Duration) bool {
	return p.ceiling > 0 && now-p.ceilingAt < 2*maxPatience && p.limit(now)*fullUse > p.ceiling && p.sent > 0.9*p.ceiling
}

func (p *pipe) setCeiling(now time.Duration, rate float64) {
	switch age := now - p.ceilingAt; {
	case p.ceiling == 0 || age > 2*maxPatience:
		p.patience = minPatience
	case age > p.patience/8:
		p.patience = min(2*p.patience, maxPatience)
	}
	const least = 1000 // bytes a second; a lower figure comes from an outage
	p.ceiling, p.ceilingAt = max(rate, least), now
}

func (p *pipe) add(now time.Duration, bytes int, capacity float64) {
	p.sent, p.sentAt = p.sent/(1+4*max(now-p.sentAt, 0).Seconds())+4*float64(bytes), now
	takes := float64(bytes) / capacity * float64(time.Second)
	p.spareAt = min(max(p.spareAt, now)+time.Duration(takes/spareUse), now+maxBacklog)
	p.fullAt = min(max(p.fullAt, now)+time.Duration(takes/fullUse), now+maxBacklog)
}

// drain holds back for a queue that was measured.
func (p *pipe) drain(now, queue time.Duration) {
	p.spareAt, p.fullAt = max(p.spareAt, now+min(2*queue, maxBacklog)), max(p.fullAt, now+min(queue, maxBacklog/2))
}

func (p *pipe) want(now time.Duration, bytes int) {
	p.demand = p.demand/(1+max(now-p.demandAt, 0).Seconds()) + float64(bytes)
	p.demandAt = now
}
