package link

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/fec"
)

const (
	// smallMessage is the largest that is cheaper to repeat than to cut into shards.
	smallMessage = 127
	// repeatGap separates prompt copies, so that one short burst does not take them all.
	repeatGap = 3 * time.Millisecond
	// A message rides on a later packet once it is rideGap older than at its last copy, and spread times as
	// old. Its few copies then span as long an outage as they can.
	rideGap, spread = 7 * time.Millisecond, 1.25
	// burstGap separates prompt copies where losses come in bursts, and the next gap is a third longer. The two outlast
	// most bursts, and still beat a resend.
	burstGap = 21 * time.Millisecond
	// rideBytes bounds the riders in one packet.
	rideBytes = 500
	// overdueAfter is a round trip and this: about as long as an ack waits for a ride on a lossy path.
	overdueAfter = 14 * time.Millisecond
	// maxRecent bounds the pieces that wait to be repeated. The oldest is left to ordinary resending.
	maxRecent = 64
)

// copies is how often a piece is sent whole without being asked for.
type copies struct {
	plan      fec.Copies
	sent      int
	firstAt   time.Duration
	recent    bool // it is in the link's list
	insistent bool // it also rides while its ack is overdue
	chosen    bool // for the packet being built
}

// repeat plans copies of a piece that has just been put in a packet.
func (l *Link) repeat(p *piece, plan fec.Copies) {
	if plan.Total == 1 {
		return
	}
	policy := p.out.options.Redundancy
	p.copies = copies{
		sent: 1, plan: plan, firstAt: l.now, recent: p.recent,
		insistent: p.message.reliable && p.size <= smallMessage && !policy.Pinned && !policy.Capped,
	}
	if !p.recent {
		if l.recent.Len() == maxRecent {
			l.dropRecent()
		}
		p.recent = true
		p.holders++
		l.recent.Push(p)
	}
}

func (l *Link) dropRecent() {
	p := l.recent.Pop()
	p.recent = false
	l.release(p)
}

// wanted reports whether another copy could help.
func (p *piece) wanted() bool {
	o := p.out
	if !p.live() || p.sent >= p.plan.Total && !p.insistent || o.link.now-p.firstAt > unreliableLife/2 {
		return false
	}
	superseded := o.options.Mode == UnreliableNewest && p.message.seq+1 < o.unreliable.next
	return !superseded && p.size <= o.link.maxFragment()
}

// copyDue is when the next copy must leave, even in a packet of its own.
func (p *piece) copyDue() time.Duration {
	switch {
	case p.sent >= p.plan.Prompt:
		return arq.Never
	case p.plan.Spread:
		gap := max(repeatGap, min(p.out.link.history.RTT.Smoothed*3/7, burstGap))
		return p.lastAt + gap + gap/3*time.Duration(p.sent-1)
	}
	return p.lastAt + repeatGap
}

// repeatDue is when a copy next needs a packet of its own.
func (l *Link) repeatDue() time.Duration {
	for l.recent.Len() > 0 && !(*l.recent.At(0)).wanted() {
		l.dropRecent()
	}
	at := arq.Never
	for i := range l.recent.Len() {
		if p := *l.recent.At(i); p.copyDue() >= at || !p.wanted() {
			continue
		} else if p.copyDue() > l.now || p.affordable(0) {
			at = p.copyDue()
		} else {
			p.plan.Prompt = p.sent // the rest wait for a ride
		}
	}
	return at
}

// mayRide reports whether a packet that is leaving anyway should take a copy.
func (p *piece) mayRide() bool {
	l := p.out.link
	rtt, age := &l.history.RTT, l.now-p.firstAt
	if p.sent < p.plan.Prompt || l.history.Timeouts() > 3 {
		return false
	}
	// An overdue message takes every ride, as later ones are no use without it.
	return p.insistent && age > rtt.Smoothed+2*rtt.Jitter+overdueAfter ||
		p.sent < p.plan.Total && l.now-p.lastAt >= rideGap && float64(age) >= spread*float64(p.lastAt-p.firstAt)
}

// affordable reports whether the path has room for a copy, beside others of so many bytes.
func (p *piece) affordable(others int) bool {
	ticks := 1.0
	if p.resends > 0 {
		ticks = 2 // it is late already, and later messages wait for it
	}
	return p.out.options.Redundancy.Pinned || p.out.link.congestion.Affords(p.out.link.now, others, p.size, ticks)
}

// addCopies adds the copies that are due, of one outbox or of all if only is nil. The newest ride first.
func (l *Link) addCopies(only *outbox) {
	chosen := 0 // bytes
	for i := l.recent.Len() - 1; i >= 0; i-- {
		switch p := *l.recent.At(i); {
		case only != nil && p.out != only || l.now-p.lastAt < repeatGap/2 || !p.wanted():
		case p.copyDue() <= l.now+repeatGap/2:
			if p.chosen = p.affordable(chosen); p.chosen {
				chosen += p.size
			}
		case p.size < l.rideRoom && p.mayRide() && p.affordable(chosen):
			p.chosen, l.rideRoom, chosen = true, l.rideRoom-p.size-1, chosen+p.size
		}
	}
	// Oldest first, consecutive messages share one frame header.
	for i := range l.recent.Len() {
		p := *l.recent.At(i)
		if !p.chosen {
			continue
		}
		p.chosen = false
		if p.plan.Mixed && p.sent < p.plan.Total && p.mix() {
			p.sent++
		} else if d := p.frame(); l.builder.Fits(&d) {
			p.sent++
			l.load(p, &d, false)
		}
	}
}
