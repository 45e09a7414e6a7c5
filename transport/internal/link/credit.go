package link

import (
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/wire"
)

// Credit is counted in the cost of all reliable messages since the channel opened. The receiver grants only
// what it has reserved memory for, so it never has to refuse a reliable message.
const (
	// firstWindow is enough for a game's steady traffic. It grows when the sender has a backlog.
	firstWindow = 80 << 10
	// maxWindow fills 300 Mbit/s at 100 ms.
	maxWindow = 4 << 20
	// creditStep is the most credit that waits to be granted, so that a large window is nearly all in use.
	creditStep = 128 << 10
	// creditLinger lets routine credit ride on a packet that leaves anyway.
	creditLinger = 100 * time.Millisecond
	// starvedRetry is how often a channel that found no memory asks again. Another link may have freed some.
	starvedRetry = 50 * time.Millisecond
	// While other links wait for memory, a peer that was granted some for a large message must send at a pace
	// that would finish it in claimTime, after claimGrace. A pool that is full then needs 3.4 Mbit/s in all.
	claimGrace, claimTime = 5 * time.Second, 2 * time.Minute
)

// credit is an inbox's side of flow control.
type credit struct {
	window    int64 // reserved from the standing pool
	extra     int64 // reserved from the oversize pool
	consumed  int64 // by the reader
	charged   int64 // by messages that have begun to arrive
	delivered int64 // to the reader's queue
	need      int64 // the limit that the sender's next message needs
	claimed   int64 // the limit that extra was reserved for
	starved   bool
}

func (in *inbox) openWindow() {
	if in.mode <= ReliableUnordered && in.link.memory.reserve(standing, firstWindow) {
		in.window, in.limit = firstWindow, firstWindow
	}
}

func (in *inbox) onWant(need, backlog int64) {
	if in.closed {
		return
	}
	in.need = need
	// What the reader leaves unread does not count, so a slow one does not grow its window. Under loss, a
	// message takes several round trips to be whole.
	window := min(4*min(backlog-in.delivered, maxWindow), maxWindow)
	if window > in.window && in.link.memory.reserveSpare(standing, window-in.window) {
		in.window = window
	}
	in.offer()
}

// consume returns a message's credit.
func (in *inbox) consume(n int64) {
	in.consumed += n
	if surplus := in.extra - max(0, in.limit-in.consumed-in.window); surplus > 0 {
		in.link.memory.release(oversize, surplus)
		in.extra -= surplus
	}
	in.offer()
}

// offer grants credit if the sender is waiting for it, or has used a good part of the window.
func (in *inbox) offer() {
	l := in.link
	limit, wanted := in.consumed+in.window+in.extra, in.need > in.limit
	if wanted && in.need > limit && in.consumed == in.charged {
		// The reader is idle and the next message still does not fit.
		if l.memory.reserveInTurn(l.now, in.need-limit) {
			in.extra += in.need - limit
			limit, in.claimed = in.need, in.need
			if !l.memory.modest(oversize, 0) {
				l.claim.since = 0 // it has waited its turn again
			}
		} else if !in.starved {
			in.starved = true
			l.starved = append(l.starved, in)
		}
	}
	linger := creditLinger
	switch {
	case wanted && limit >= in.need:
		linger = 0
	case limit-in.limit <= min(in.window/4, creditStep):
		return
	case limit-in.charged < in.window/2 || in.window > firstWindow:
		linger = 0
	case l.control.reliable.waiting.Len() > 0:
		linger = 0 // the last grant has found no ride, so the sender has used half of what it knows of
	}
	in.limit = limit
	l.tell(wire.Control{Verb: wire.Credit, Channel: in.id, Limit: limit}, linger)
}

func (l *Link) feedStarved() {
	if len(l.starved) == 0 || l.now < l.retryAt {
		return
	}
	l.retryAt = l.now + starvedRetry
	l.starved = slices.DeleteFunc(l.starved, func(in *inbox) bool {
		if !in.closed {
			in.offer()
		}
		in.starved = !in.closed && in.need > in.limit
		return !in.starved
	})
}

// A claim is the watch on a peer that holds memory which others wait for.
type claim struct {
	checkAt time.Duration
	since   time.Duration // zero while nobody waits
	bytes   uint64        // received by then
}

// checkClaim ends the link of a peer that keeps others' messages out with one that it does not send.
// Memory that waits only for this end's reader is not held against it.
func (l *Link) checkClaim() {
	c := &l.claim
	if l.now < c.checkAt {
		return
	}
	c.checkAt = l.now + starvedRetry
	var held int64
	if l.memory.used[oversize] > 0 && l.memory.contested(l.now) {
		for _, in := range l.inboxes {
			if in != nil && in.delivered < in.claimed {
				held += in.extra
			}
		}
	}
	switch part := float64(l.now-c.since-claimGrace) / float64(claimTime); {
	case held == 0:
		c.since = 0
	case c.since == 0:
		c.since, c.bytes = l.now, l.meters.received.bytes
	case part > 1 || float64(l.meters.received.bytes-c.bytes) < part*float64(held):
		l.violate("it sent a large message too slowly, while others waited for the memory")
	}
}

// askForCredit tells the peer of the first waiting message that its credit does not cover, once.
func (o *outbox) askForCredit() {
	backlog := o.spent + o.reliable.waitingCost
	if !o.bound || backlog <= o.limit || o.wanted > o.limit {
		return
	}
	o.wanted = o.spent
	for i := 0; o.wanted <= o.limit; i++ {
		o.wanted += cost((*o.reliable.waiting.At(i)).size)
	}
	o.link.tell(wire.Control{Verb: wire.Want, Channel: o.id, Limit: o.wanted, Backlog: backlog}, 0)
}

func (o *outbox) grant(limit int64) {
	o.limit = max(o.limit, limit)
	o.askForCredit()
	o.link.activate(o)
}
