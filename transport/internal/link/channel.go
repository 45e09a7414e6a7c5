package link

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/fec"
	"github.com/muster/muster/transport/internal/wire"
)

// A Mode is a channel's promise about delivery. Both ends should choose the same.
type Mode uint8

// The modes.
const (
	ReliableOrdered Mode = iota
	ReliableUnordered
	Unreliable
	UnreliableNewest // a message replaces older ones that are still waiting, at either end
)

// Options describe one end of a channel.
type Options struct {
	Mode     Mode
	Priority int           // higher goes first
	Linger   time.Duration // how long a message may wait for another's packet to ride on

	Redundancy fec.Policy
}

const (
	// maxChannelID leaves room for numbers whose closing the peer has yet to confirm.
	maxChannelID = 2 * MaxChannels
	// orphanLife is how long a closed channel's messages wait for the peer to open it.
	orphanLife = 30 * time.Second
	// maxControl bounds one control message.
	maxControl = MaxName + 32
	// maxControlBacklog is several messages for every channel number: only a peer that acknowledges nothing
	// while it keeps asking gets there.
	maxControlBacklog = 8 * maxChannelID
)

// A directory holds a link's channels. The two directions of a channel are separate: an inbox is numbered
// by this end, an outbox by the peer, and only the name joins them.
type directory struct {
	inboxes  []*inbox // by number; nil where free
	outboxes map[string]*outbox
	bound    map[int]*outbox // by the peer's number
	control  *outbox
	open     int
	orphans  []*outbox // closed here with messages left, and not open there
}

func (l *Link) openControl() {
	l.outboxes, l.bound = map[string]*outbox{}, map[int]*outbox{}
	l.control = &outbox{link: l, bound: true, limit: math.MaxInt64, options: Options{Priority: math.MaxInt}}
	l.inboxes = []*inbox{{link: l, limit: math.MaxInt64}}
}

// A Channel is this end of a named channel.
type Channel struct {
	link *Link
	in   *inbox // nil once closed
	out  *outbox

	granted bool // the last Receive gave the peer more credit
}

// Open opens this end of a channel. Messages wait at the sender until the other end is open too:
// reliable ones for good, unreliable ones for a second.
func (l *Link) Open(name string, o Options) (*Channel, error) {
	id := slices.Index(l.inboxes, nil)
	if id < 0 {
		id = len(l.inboxes)
	}
	switch out := l.outboxes[name]; {
	case name == "" || len(name) > MaxName:
		return nil, fmt.Errorf("a channel's name must have 1 to %d bytes, not %d", MaxName, len(name))
	case o.Mode > UnreliableNewest:
		return nil, fmt.Errorf("channel %q: there is no delivery mode %d", name, o.Mode)
	case out != nil && out.channel != nil:
		return nil, fmt.Errorf("channel %q is already open", name)
	case l.open >= MaxChannels || id > maxChannelID:
		return nil, fmt.Errorf("channel %q: the limit is %d open channels; close one first", name, MaxChannels)
	}
	c := &Channel{link: l, out: l.outbox(name)}
	c.in = &inbox{link: l, channel: c, id: id, mode: o.Mode, since: l.seen.Next()}
	if id == len(l.inboxes) {
		l.inboxes = append(l.inboxes, nil)
	}
	l.inboxes[id] = c.in
	l.open++
	l.deactivate(c.out) // its priority may change
	c.out.channel, c.out.options = c, o
	l.activate(c.out)
	c.in.openWindow()
	l.tell(wire.Control{Verb: wire.Open, Channel: id, Limit: c.in.limit, Name: []byte(name)}, 0)
	return c, nil
}

func (l *Link) outbox(name string) *outbox {
	o := l.outboxes[name]
	if o == nil {
		o = &outbox{link: l, name: name}
		l.outboxes[name] = o
	}
	return o
}

// Name is the name the channel was opened with.
func (c *Channel) Name() string { return c.out.name }

// Send queues a copy of data. A full reliable channel returns ErrFull, and later a Writable event.
// A full unreliable one drops its oldest message.
func (c *Channel) Send(now time.Time, data []byte) error {
	l, o := c.link, c.out
	reliable := o.options.Mode <= ReliableUnordered
	switch {
	case len(data) > MaxReliable:
		return fmt.Errorf("%w: the limit is 16 MiB", ErrTooLarge)
	case len(data) > MaxUnreliable && !reliable:
		return fmt.Errorf("%w: the limit on an unreliable channel is 64 KiB", ErrTooLarge)
	case l.err != nil:
		return l.err
	case c.in == nil:
		return ErrClosed
	case reliable && (o.refused || o.reliable.waitingCost >= sendQueue):
		o.refused = true
		return ErrFull
	}
	l.advance(now)
	o.enqueue(data, reliable, o.options.Linger)
	return nil
}

// Batched reports whether the last Send joined small messages that wait to share a packet. Then no packet is due,
// and the deadline stands.
func (c *Channel) Batched() bool {
	l, q := c.link, &c.out.reliable
	if c.out.options.Mode > ReliableUnordered {
		q = &c.out.unreliable
	}
	return q.waiting.Len() > 1 && l.rushing(q) && l.now < l.dataSentAt+rushHold && l.control.reliable.waiting.Len() == 0
}

// Join is Send for a reliable message that can join a batch, and reports whether it did. It needs no clock, whose
// reading is a good part of what such a message costs.
func (c *Channel) Join(data []byte) bool {
	l, o := c.link, c.out
	if o.options.Mode > ReliableUnordered || l.err != nil || c.in == nil || !c.Batched() ||
		o.reliable.bytes()+len(data) >= l.maxFragment()-smallMessage || o.spent+o.reliable.waitingCost+cost(len(data)) > o.limit ||
		o.reliable.waitingCost >= sendQueue/2 {
		return false
	}
	o.enqueue(data, true, o.options.Linger)
	return true
}

// Credited reports whether the last Receive may have left something to send. Otherwise no packet is due, and the deadline stands.
func (c *Channel) Credited() bool {
	return c.granted || len(c.link.starved) > 0 || c.link.err != nil
}

// Readable reports whether Receive has a message.
func (c *Channel) Readable() bool { return c.in != nil && c.in.ready.Len() > 0 }

// Receive takes the next message, reusing dst's memory. Reading is what gives the peer credit to send more.
func (c *Channel) Receive(dst []byte) ([]byte, bool) {
	if !c.Readable() {
		return dst[:0], false
	}
	limit := c.in.limit
	dst = c.in.read(dst)
	c.granted = c.in.limit != limit
	return dst, true
}

// Close discards what is unread and frees the name. Messages already sent are still delivered.
func (c *Channel) Close() {
	l, o := c.link, c.out
	if c.in == nil {
		return
	}
	c.in.close()
	l.tell(wire.Control{Verb: wire.Close, Channel: c.in.id}, 0)
	c.in, o.channel, o.closedAt = nil, nil, l.now
	l.open--
	switch {
	case o.bound: // it keeps the peer's numbering until the peer closes too
	case o.reliable.waiting.Len() == 0:
		l.forget(o)
	case !slices.Contains(l.orphans, o):
		l.orphans = append(l.orphans, o)
	}
}

func (l *Link) forget(o *outbox) {
	l.deactivate(o)
	if l.outboxes[o.name] == o {
		delete(l.outboxes, o.name)
	}
}

func (l *Link) expireOrphans() {
	l.orphans = slices.DeleteFunc(l.orphans, func(o *outbox) bool {
		if o.bound || o.channel != nil {
			return true
		}
		if l.now-o.closedAt < orphanLife {
			return false
		}
		l.meters.dropped += uint64(o.reliable.waiting.Len())
		l.forget(o)
		return true
	})
}

// Flushed reports whether the peer has acknowledged every reliable message. One for a channel that it has
// not opened counts for a few round trips only, in case the news of its opening is on the way.
func (l *Link) Flushed() bool {
	for _, o := range l.outboxes {
		n := o.reliable.waiting.Len()
		if o.unacked.Len() > 0 || n > 0 && (o.bound || l.now-(*o.reliable.waiting.At(n - 1)).queuedAt < 4*l.history.Timeout(false)) {
			return false
		}
	}
	return true
}

// tell queues a control message, which may wait for linger.
func (l *Link) tell(c wire.Control, linger time.Duration) {
	if l.control.reliable.waiting.Len() >= maxControlBacklog {
		l.violate("it does not acknowledge control messages")
	}
	if l.err == nil {
		var scratch [maxControl]byte
		l.control.enqueue(c.Append(scratch[:0]), true, linger)
	}
}

func (l *Link) onControl(message []byte) {
	c, err := wire.ParseControl(message)
	if err != nil || c.Channel > maxChannelID || len(c.Name) > MaxName {
		l.violate("malformed control message")
		return
	}
	in, out := l.inbox(c.Channel), l.bound[c.Channel]
	switch {
	case c.Verb == wire.Open && out == nil && !l.outbox(string(c.Name)).bound:
		out = l.outbox(string(c.Name))
		l.bound[c.Channel] = out
		out.bind(c.Channel, c.Limit)
	case c.Verb == wire.Close && out != nil:
		delete(l.bound, c.Channel)
		if out.unbind(); out.channel == nil {
			l.forget(out)
		}
		l.tell(wire.Control{Verb: wire.Closed, Channel: c.Channel}, creditLinger)
	case c.Verb == wire.Closed && in != nil && in.closed:
		l.inboxes[c.Channel] = nil
	case c.Verb == wire.Credit && out != nil:
		out.grant(c.Limit)
	case c.Verb == wire.Want && in != nil:
		in.onWant(c.Limit, c.Backlog)
	default:
		l.violate("control message for a channel in the wrong state")
	}
}

func (l *Link) inbox(id int) *inbox {
	if id >= len(l.inboxes) {
		return nil
	}
	return l.inboxes[id]
}
