package link

import (
	"slices"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/wire"
)

const (
	// seqWindow is how far past its oldest unacknowledged message a channel may send. It is an eighth of
	// what a short sequence number spans.
	seqWindow = 4096
	// unreadLimit bounds the unreliable messages that wait for a reader. The oldest make way.
	unreadLimit = 1 << 20
	// maxPartials bounds a channel's unreliable messages that are still arriving. The oldest makes way.
	maxPartials = 16
)

// An inbox is the receiving half of a channel.
type inbox struct {
	link    *Link
	channel *Channel // nil for the control channel
	id      int
	mode    Mode
	since   wire.PacketNumber // earlier packets meant an earlier channel with this number
	closed  bool
	limit   int64
	credit
	unmixing

	ready      arq.Queue[delivery]
	unreadCost int64 // of the unreliable messages in ready

	base  wire.Seq        // the oldest reliable message that is not complete
	slots arq.Queue[slot] // from base on

	finished  *arq.Window[wire.Seq] // unreliable messages that were complete
	partials  []*assembly           // oldest first
	abandoned wire.Seq              // unreliable messages before this are no longer assembled
	newest    wire.Seq              // one more than the largest unreliable number seen
}

type delivery struct {
	*buffer
	reliable bool
}

type slot struct {
	parts    *assembly // while it is arriving
	held     *buffer   // while it waits for earlier ones
	complete bool
}

// onData takes one frame. It reports false if it had to discard something that the sender must not think arrived.
func (in *inbox) onData(d *wire.Data) bool {
	switch {
	case in.channel == nil && (!d.Reliable || d.Total > maxControl):
		in.link.violate("malformed control message")
	case d.Reliable && d.Total > MaxReliable, !d.Reliable && d.Total > MaxUnreliable:
		in.link.violate("fragment of a message over the size limit")
	case d.Reliable:
		defer in.unmix()
		return in.onReliable(d)
	default:
		return in.onUnreliable(d)
	}
	return false
}

func isWhole(d *wire.Data) bool { return d.Shards == 0 && len(d.Bytes) == d.Total }

func (in *inbox) onReliable(d *wire.Data) bool {
	l := in.link
	seq := d.Resolve(in.base)
	if seq < in.base {
		return true
	}
	if seq >= in.base+seqWindow {
		l.violate("message beyond the channel's window")
		return false
	}
	i := int(seq - in.base)
	for in.slots.Len() <= i {
		in.slots.Push(slot{})
		l.progress++
	}
	s := in.slots.At(i)
	if s.complete {
		return true
	}
	if s.parts == nil {
		if in.charged += cost(d.Total); in.charged > in.limit {
			l.violate("message beyond the channel's credit")
			return false
		}
		if isWhole(d) {
			in.complete(s, seq, l.bufferOf(d.Bytes))
			return true
		}
		s.parts = l.newAssembly(seq, d.Total)
	}
	kept := l.assemble(s.parts, d)
	if s.parts.done() {
		in.complete(s, seq, l.dismantle(s.parts))
	}
	return kept
}

func (in *inbox) complete(s *slot, seq wire.Seq, b *buffer) {
	if in.unmixer != nil {
		in.unmixer.Learn(int64(in.base), int64(seq), b.bytes)
	}
	if *s = (slot{complete: true}); in.mode == ReliableOrdered {
		s.held = b
	} else {
		in.deliver(delivery{b, true})
	}
	for in.slots.Len() > 0 && in.slots.At(0).complete {
		in.base++
		if held := in.slots.Pop().held; held != nil {
			in.deliver(delivery{held, true})
		}
	}
}

func (in *inbox) deliver(d delivery) {
	if in.channel == nil {
		in.link.onControl(d.bytes)
		in.link.free(d.buffer)
		return
	}
	if d.reliable {
		in.delivered += cost(len(d.bytes))
	}
	if in.ready.Push(d); in.ready.Len() == 1 {
		in.link.events.Push(Event{Kind: Readable, Channel: in.channel})
	}
}

func (in *inbox) onUnreliable(d *wire.Data) bool {
	l := in.link
	if in.finished == nil {
		in.finished = new(arq.Window[wire.Seq])
	}
	seq := d.Resolve(in.newest)
	if in.finished.Has(seq) {
		return true
	}
	if in.finished.Forgot(seq) {
		return false
	}
	if seq >= in.newest {
		l.progress += int64(seq + 1 - in.newest)
		in.newest = seq + 1
	}
	i := slices.IndexFunc(in.partials, func(a *assembly) bool { return a.seq >= seq })
	if i < 0 || in.partials[i].seq != seq {
		if !isWhole(d) && seq < in.abandoned || !in.makeRoom(cost(d.Total)) {
			return false
		}
		if isWhole(d) {
			in.finish(seq, l.bufferOf(d.Bytes))
			return true
		}
		if i = slices.IndexFunc(in.partials, func(a *assembly) bool { return a.seq > seq }); i < 0 {
			i = len(in.partials)
		}
		in.partials = slices.Insert(in.partials, i, l.newAssembly(seq, d.Total))
	}
	a := in.partials[i]
	kept := l.assemble(a, d)
	if a.done() {
		in.partials = slices.Delete(in.partials, i, i+1)
		in.finish(seq, l.dismantle(a))
	} else if len(in.partials) > maxPartials {
		in.abandonOldest()
	}
	return kept
}

// makeRoom reserves memory for an unreliable message, at the expense of this channel's older ones.
func (in *inbox) makeRoom(n int64) bool {
	for !in.link.memory.reserve(loose, n) {
		if len(in.partials) > 0 {
			in.abandonOldest()
		} else if !in.dropUnread() {
			in.link.meters.dropped++
			return false
		}
	}
	return true
}

func (in *inbox) abandonOldest() {
	a := in.partials[0]
	in.partials = slices.Delete(in.partials, 0, 1)
	in.abandoned = max(in.abandoned, a.seq+1)
	in.link.discard(in.link.dismantle(a))
}

// dropUnread discards the oldest waiting message if it is unreliable.
func (in *inbox) dropUnread() bool {
	if in.ready.Len() == 0 || in.ready.At(0).reliable {
		return false
	}
	b := in.ready.Pop().buffer
	in.unreadCost -= cost(len(b.bytes))
	in.link.meters.dropped++
	in.link.discard(b)
	return true
}

func (in *inbox) finish(seq wire.Seq, b *buffer) {
	stale := seq < in.finished.Next()
	in.finished.Add(seq)
	limit := unreadLimit - cost(len(b.bytes))
	if in.mode == UnreliableNewest {
		if stale {
			in.link.discard(b)
			return
		}
		limit = 0
	}
	for dropped := true; dropped && in.unreadCost > limit; {
		dropped = in.dropUnread()
	}
	in.unreadCost += cost(len(b.bytes))
	in.deliver(delivery{b, false})
}

func (in *inbox) read(dst []byte) []byte {
	d := in.ready.Pop()
	n := cost(len(d.bytes))
	if d.reliable {
		in.consume(n)
	} else {
		in.unreadCost -= n
		in.link.memory.release(loose, n)
	}
	if len(d.bytes) > max(maxPooled, cap(dst)) {
		return d.bytes // too large to recycle, so the reader may as well have it
	}
	dst = append(dst[:0], d.bytes...)
	in.link.free(d.buffer)
	return dst
}

// close frees all memory. The inbox keeps its number until the peer confirms.
func (in *inbox) close() {
	l := in.link
	for len(in.partials) > 0 {
		in.abandonOldest()
	}
	for in.slots.Len() > 0 {
		if a := in.slots.Pop().parts; a != nil {
			l.free(l.dismantle(a))
		}
	}
	in.dropUnmixer()
	l.memory.release(standing, in.window)
	l.memory.release(oversize, in.extra)
	l.memory.release(loose, in.unreadCost)
	*in = inbox{link: l, id: in.id, closed: true}
}
