package link

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/wire"
)

const (
	// sendQueue bounds the messages of a channel that have not begun to leave. One more of any size is
	// accepted while the queue is under it.
	sendQueue = 256 << 10
	// unreliableLife is how long an unreliable message is worth sending.
	unreliableLife = time.Second
	// crowdedLife takes its place on a full path, for a message that a newer one waits behind.
	crowdedLife = 60 * time.Millisecond
)

// An outbox is the sending half of a channel.
type outbox struct {
	link     *Link
	name     string
	channel  *Channel // nil while this end is not open
	options  Options
	closedAt time.Duration
	active   bool // it is in the link's schedule
	refused  bool // Send returned ErrFull, so a Writable event is owed

	reliable, unreliable lane

	// The rest lasts as long as the peer keeps its end open.
	bound                bool
	id                   int
	epoch                int // tells pieces sent to an earlier end of the peer's apart
	limit, spent, wanted int64
	cutting              *message            // begun, with bytes left to send
	unacked              arq.Queue[*message] // reliable and begun, in order
	confirmed            wire.Seq            // an unreliable number that the peer has seen
	pending              arq.Queue[*piece]   // to be sent again
}

// A lane holds the messages of one kind that have not begun to leave.
type lane struct {
	waiting     arq.Queue[*message]
	waitingCost int64
	dueAt       time.Duration // when the most pressing of them must leave
	next        wire.Seq
}

type message struct {
	*buffer  // nil once nothing more will be sent
	size     int
	reliable bool
	queuedAt time.Duration
	seq      wire.Seq
	cut      int    // bytes that are in pieces
	open     int    // pieces whose fate is open
	whole    *piece // the first, if it was all of the message; it may since have been recycled
}

func (o *outbox) enqueue(data []byte, reliable bool, linger time.Duration) {
	l, q := o.link, &o.reliable
	m := l.messages.get()
	*m = message{buffer: l.bufferOf(data), size: len(data), reliable: reliable, queuedAt: l.now}
	due := l.now + min(linger, arq.Never)
	if !reliable {
		q, due = &o.unreliable, min(due, l.now+unreliableLife/2)
	}
	if q.waiting.Len() == 0 || due < q.dueAt {
		q.dueAt = due
	}
	for !reliable && q.waiting.Len() > 0 && (q.waitingCost >= sendQueue || o.options.Mode == UnreliableNewest) {
		o.dropOldest()
	}
	q.waiting.Push(m)
	if q.waitingCost += cost(m.size); q.bytes() >= MaxDatagram {
		q.dueAt = min(q.dueAt, l.now) // a full packet has nothing to wait for
	}
	o.askForCredit()
	l.activate(o)
}

func (q *lane) pop() *message {
	m := q.waiting.Pop()
	q.waitingCost -= cost(m.size)
	return m
}

func (o *outbox) dropOldest() {
	o.link.meters.dropped++
	o.retire(o.unreliable.pop())
}

func (o *outbox) bind(id int, limit int64) {
	o.bound, o.id = true, id
	o.grant(limit)
}

// unbind gives up on the messages that were begun. Those that were not wait for the peer to open again.
func (o *outbox) unbind() {
	o.bound = false
	o.epoch++
	o.limit, o.spent, o.wanted, o.confirmed, o.reliable.next, o.unreliable.next = 0, 0, 0, 0, 0, 0
	if m := o.cutting; m != nil && !m.reliable {
		if m.cut = m.size; m.open == 0 {
			o.retire(m)
		}
	}
	o.cutting, o.unacked = nil, arq.Queue[*message]{}
	for o.pending.Len() > 0 {
		o.dequeue()
	}
}

// nextLane returns the lane whose first message may begin, if any.
func (o *outbox) nextLane() *lane {
	u, r := &o.unreliable, &o.reliable
	for u.waiting.Len() > 0 && o.link.now-(*u.waiting.At(0)).queuedAt > unreliableLife {
		o.dropOldest()
	}
	for o.bound && u.waiting.Len() > 1 && o.link.now-(*u.waiting.At(0)).queuedAt > crowdedLife+o.options.Linger && o.link.congestion.Crowded(o.link.now) {
		o.dropOldest()
	}
	switch {
	case !o.bound:
		return nil
	case r.waiting.Len() > 0 && o.spent+cost((*r.waiting.At(0)).size) <= o.limit && o.unacked.Len() < seqWindow:
		return r
	case u.waiting.Len() > 0:
		return u
	}
	return nil
}

// begin numbers a lane's first message and makes it the one being cut.
func (o *outbox) begin(q *lane) {
	m := q.pop()
	o.cutting, m.seq = m, q.next
	q.next++
	if !m.reliable {
		return
	}
	o.spent += cost(m.size)
	o.unacked.Push(m)
	if o.refused && q.waitingCost <= sendQueue/2 {
		if o.refused = false; o.channel != nil {
			o.link.events.Push(Event{Kind: Writable, Channel: o.channel})
		}
	}
}

// retire ends a message whose fate is known.
func (o *outbox) retire(m *message) {
	l := o.link
	l.free(m.buffer)
	m.buffer = nil
	if m.reliable {
		for o.unacked.Len() > 0 && (*o.unacked.At(0)).buffer == nil {
			l.messages.put(o.unacked.Pop())
		}
		if o.reliable.waiting.Len() > 0 {
			l.activate(o)
		}
		return
	}
	l.messages.put(m)
}
