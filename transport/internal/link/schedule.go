package link

import (
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/arq"
)

const (
	// expressWindow is what channels without a backlog may have in flight past the congestion gate. It holds
	// a game's inputs for a long round trip, so they never wait behind a transfer.
	expressWindow = 4 * MaxDatagram

	// After rushLimit small packets that each followed within rushGap, with no message heard between them, more
	// small messages wait up to rushHold to share a packet.
	rushLimit, rushGap, rushHold = 2, 200 * time.Microsecond, time.Millisecond
	rushSize                     = 300
)

// activate schedules an outbox ahead of others of its priority, so that a sparse channel passes a busy one.
func (l *Link) activate(o *outbox) {
	if o.active {
		return
	}
	i := 0
	for i < len(l.schedule) && l.schedule[i].options.Priority > o.options.Priority {
		i++
	}
	o.active, l.schedule = true, slices.Insert(l.schedule, i, o)
}

func (l *Link) deactivate(o *outbox) {
	if i := slices.Index(l.schedule, o); i >= 0 {
		o.active, l.schedule = false, slices.Delete(l.schedule, i, i+1)
	}
}

// yield moves the i-th outbox behind the others of its priority.
func (l *Link) yield(i int) {
	for s := l.schedule; i+1 < len(s) && s[i+1].options.Priority == s[i].options.Priority; i++ {
		s[i], s[i+1] = s[i+1], s[i]
	}
}

func (q *lane) bytes() int { return int(q.waitingCost) - messageOverhead*q.waiting.Len() }

func (o *outbox) waitingBytes() int { return o.reliable.bytes() + o.unreliable.bytes() }

// sparse reports whether the outbox has about a packet to send, at most.
func (o *outbox) sparse() bool {
	n := o.waitingBytes()
	if m := o.cutting; m != nil {
		n += m.size
	}
	for i := 0; i < o.pending.Len() && n <= MaxDatagram; i++ {
		n += (*o.pending.At(i)).size + 1
	}
	return n <= MaxDatagram
}

// transferring reports whether the outbox has more to send than a game's messages come to.
func (o *outbox) transferring() bool {
	m := o.cutting
	if q := &o.reliable.waiting; m == nil && q.Len() > 0 {
		m = *q.At(0)
	}
	return m != nil && m.size > bulkBacklog || o.waitingBytes() > 4*bulkBacklog
}

// due is when the outbox wants a packet, and Never if it has nothing that may be sent. On a full link messages wait
// here and not in the router, so that resends pass them and they share packets.
func (o *outbox) due() time.Duration {
	hold := o.link.congestion.HoldUntil()
	if hold > o.link.now && o.transferring() {
		hold = 0
	}
	for o.pending.Len() > 0 {
		if p := *o.pending.At(0); p.live() && (p.toSend > 0 || p.short() > 0) {
			if p.toSend > 0 {
				return 0
			}
			return hold
		}
		o.dequeue()
	}
	if o.cutting != nil {
		return 0
	}
	q := o.nextLane()
	switch l := o.link; {
	case q == nil:
		return arq.Never
	case l.rushing(q):
		return max(q.dueAt, l.dataSentAt+rushHold, hold)
	}
	return max(q.dueAt, hold)
}

func (l *Link) rushing(q *lane) bool {
	return l.rush >= rushLimit && q.bytes() < l.maxFragment()-smallMessage
}

func (l *Link) gate() time.Duration {
	return l.congestion.Gate(l.now, l.history.InFlight(), l.history.Timeouts())
}

// dataDue is when the next packet of data may leave. It drops idle outboxes from the schedule.
func (l *Link) dataDue() time.Duration {
	gate, express := l.gate(), l.expressFlight < expressWindow
	at := l.repeatDue()
	if !express {
		at = max(at, gate)
	}
	l.schedule = slices.DeleteFunc(l.schedule, func(o *outbox) bool {
		due := o.due()
		o.active = due != arq.Never || o.unreliable.waiting.Len() > 0
		if gate > max(due, l.now) && (!express || !o.sparse()) {
			if due <= l.now {
				l.congestion.Blocked(l.now)
			}
			due = gate
		}
		at = min(at, due)
		return !o.active
	})
	return at
}

// pack fills the packet from the schedule, and reports whether that took the express window.
func (l *Link) pack() (express bool) {
	express = l.gate() > l.now
	if express && l.expressFlight >= expressWindow {
		return false
	}
	l.rideRoom = rideBytes
	for i, o := range l.schedule {
		if (!express || o.sparse()) && !o.pack() {
			l.transfer = o.transferring()
			l.yield(i)
			break
		}
	}
	if len(l.loads) > 0 || l.repeatDue() <= l.now {
		l.addCopies(nil)
	}
	return express && len(l.loads) > 0
}
