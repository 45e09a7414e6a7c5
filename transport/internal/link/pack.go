package link

import (
	"github.com/muster/muster/transport/internal/fec"
	"github.com/muster/muster/transport/internal/wire"
)

const (
	// minFragment keeps a message from being cut up for the sake of a packet's last few bytes.
	minFragment = 128
	// A channel with more than this queued is moving bulk. A resend delays that little, and parity would slow it.
	bulkBacklog = 4 << 10
)

// maxFragment is the most data that is sure to fit an empty packet.
func (l *Link) maxFragment() int {
	return l.sizer.size - wire.MaxHeader - wire.TagSize - wire.MaxDataOverhead
}

// frame describes size bytes of m.
func (o *outbox) frame(m *message, seq wire.Seq, offset, size int) wire.Data {
	return wire.Data{
		Channel: o.id, Reliable: m.reliable, Seq: seq, Total: m.size, Offset: offset, Bytes: m.bytes[offset : offset+size],
		LongSeq: !m.reliable && (seq-o.confirmed >= seqWindow || o.unreliable.next-seq >= seqWindow),
	}
}

func (p *piece) frame() wire.Data { return p.out.frame(p.message, p.message.seq, p.offset, p.size) }

// load adds a frame of a piece to the packet.
func (l *Link) load(p *piece, d *wire.Data, first bool) {
	l.builder.Data(d)
	p.holders++
	p.flying++
	p.lastIn, p.lastAt = l.history.Next(), l.now
	l.loads = append(l.loads, load{p, p.serial, d.Shards > 0 || len(d.Bytes) < p.size, first})
	// No later packet will carry a large piece along, so its loss must be noticed quickly.
	l.quick = l.quick || p.size > smallMessage && !p.plan.Mixed && (first || d.Shards > 0 || p.shards > 0) && p.message.reliable && l.model.Lossy() && p.out.waitingBytes() <= bulkBacklog
}

// pack adds what the outbox has to send, and reports whether all of it fitted.
func (o *outbox) pack() bool {
	for rode := false; ; {
		if o.pending.Len() > 0 {
			if p := *o.pending.At(0); p.live() && !o.packPending(p) {
				return false
			}
			o.dequeue()
			continue
		}
		if o.cutting == nil {
			q := o.nextLane()
			if q == nil {
				return true
			}
			m := *q.waiting.At(0)
			if !rode && m.size <= smallMessage && o.options.Mode != UnreliableNewest {
				o.link.addCopies(o)
				rode = true
			}
			if o.fit(m, q.next, 0, m.size) < 0 {
				return false
			}
			o.begin(q)
			o.link.sizer.needed = o.link.sizer.needed || m.size > safeDatagram-fec.PacketCost
			if m.size <= bulkBacklog {
				o.link.congestion.OnMessage(o.link.now, m.size+fec.PacketCost)
			}
		}
		if !o.cutPiece() {
			return false
		}
	}
}

// cutPiece takes the next piece from the message that is being cut, and reports whether there was room.
func (o *outbox) cutPiece() bool {
	l, m := o.link, o.cutting
	rest := m.size - m.cut
	size := rest
	if rest > 0 {
		size = fec.ShardSize(rest, fec.ShardSize(rest, fec.MaxData*l.maxFragment())) // blocks of equal size
	}
	k, copies := o.protection(m, size, false)
	if k == 1 {
		if size = o.fit(m, m.seq, m.cut, rest); size < 0 {
			return false
		}
	}
	p := o.newPiece(m, m.cut, size)
	if m.cut += size; m.cut == m.size {
		o.cutting = nil
	}
	if k > 1 {
		p.recut(k, copies.Total)
		p.enqueue()
		return true
	}
	if size == m.size {
		m.whole = p
	}
	d := p.frame()
	l.repeat(p, copies)
	l.load(p, &d, true)
	return true
}

// adapts reports whether the path and the channel can afford redundancy that follows the loss.
func (o *outbox) adapts() bool { return o.link.model.Lossy() && o.hasRoom() }

func (o *outbox) hasRoom() bool {
	return !o.link.congestion.Filling(o.link.now) && o.waitingBytes() <= bulkBacklog
}

// protection plans size bytes of m as k shards, of which copies.Total are sent. If k is 1 they go plain.
func (o *outbox) protection(m *message, size int, resend bool) (k int, copies fec.Copies) {
	l, policy := o.link, o.options.Redundancy
	rtt, once := l.history.RTT.Smoothed, fec.Copies{Prompt: 1, Total: 1}
	bulk := !resend && (m.size > MaxUnreliable || l.now-m.queuedAt > rtt+o.options.Linger)
	if free := !policy.Pinned && !policy.Capped; resend && free && !l.model.Lossy() && m.size <= l.maxFragment() && o.hasRoom() && !l.congestion.Thin(l.now) {
		return 1, fec.Copies{Prompt: 2, Total: 2} // it may be the first loss of many, and is rare otherwise
	}
	if !policy.Pinned && (bulk || !o.adapts()) || size > fec.MaxData*l.maxFragment() {
		return 1, once
	}
	r := fec.Request{Size: size, MaxShard: l.maxFragment(), RTT: rtt, Resend: resend, Policy: policy, Headroom: l.congestion.Headroom(l.now)}
	tick := l.congestion.Tick()
	if !resend && !policy.Pinned && (r.Headroom-1)*float64(rtt+tick) < 2*float64(tick) {
		return 1, once // copies would be so rare that a resend comes about as soon
	}
	if m.reliable && size == m.size && size <= l.maxFragment() && o != l.control {
		if mixes, better := l.model.Mixes(r, l.congestion.Tick()); better {
			if mixes.Mixed = !resend; resend {
				mixes.Prompt, mixes.Total = max(mixes.Prompt, 2), max(mixes.Total, 3)
			}
			return 1, mixes
		}
	}
	switch {
	case size <= smallMessage:
		return 1, l.model.Copies(size, policy)
	case !policy.Pinned && (!l.congestion.Spare(l.now, l.history.InFlight()+min(size, MaxDatagram)) || !l.congestion.Affords(l.now, 0, 0, 1)):
		return 1, once
	}
	k, n := l.model.Shards(r)
	if k == n {
		return 1, once
	}
	return k, fec.Copies{Prompt: n, Total: n}
}

// fit is how many of size bytes should go in the packet, or -1 if they are better left for the next.
func (o *outbox) fit(m *message, seq wire.Seq, offset, size int) int {
	l := o.link
	d := o.frame(m, seq, offset, size)
	if l.builder.Fits(&d) {
		return size
	}
	if size == m.size && size <= l.maxFragment() || size <= minFragment {
		return -1
	}
	d.Bytes = d.Bytes[:min(size-1, MaxDatagram)]
	if room := l.builder.Room() - l.builder.Overhead(&d); room >= minFragment {
		return min(room, size-1)
	}
	return -1
}

// packPending adds a piece that has shards to send or was lost, and reports whether it may leave the queue.
func (o *outbox) packPending(p *piece) bool {
	l := o.link
	if p.shards > 0 && (fec.ShardSize(p.size, p.shards) > l.maxFragment() || p.next+p.toSend > fec.MaxIndex-4*fec.MaxData) {
		// The path has narrowed, or the shard numbers have run out.
		if p.toSend = 0; !p.message.reliable {
			return true
		}
		p.recut(0, 0)
	}
	short := p.short()
	switch {
	case short > 0 && !p.message.reliable, short <= 0 && p.toSend == 0:
		return true
	case short > 0 && p.shards > 0:
		p.resends++
		if policy := o.options.Redundancy; policy.Pinned || o.adapts() {
			short = l.model.TopUp(short, policy)
		}
		p.toSend += short
	case short > 0:
		k, copies := o.protection(p.message, p.size, true)
		if k == 1 {
			return o.resend(p, copies)
		}
		p.resends++
		p.recut(k, copies.Total)
	}
	if !p.packShard() || p.toSend > 0 {
		return false
	}
	if p.resends > 0 && o.adapts() {
		l.repeat(p, l.model.Encore(o.options.Redundancy))
	}
	return true
}

// packShard adds a block's next shard. No two share a packet, as they would share its fate.
func (p *piece) packShard() bool {
	l, d := p.out.link, p.frame()
	block := d.Bytes
	if p.next < p.shards {
		from, to := fec.Bounds(p.size, p.shards, p.next)
		d.Offset, d.Bytes = d.Offset+from, block[from:to]
	} else {
		d.Shards, d.Span, d.Index, d.Bytes = p.shards, p.size, p.next, l.parity[:fec.ShardSize(p.size, p.shards)]
	}
	if p.lastIn == l.history.Next() || !l.builder.Fits(&d) {
		return false
	}
	if d.Shards > 0 {
		fec.Encode(d.Bytes, block, p.shards, p.next)
	}
	l.load(p, &d, d.Shards == 0 && p.resends == 0)
	p.next++
	p.toSend--
	return true
}

// resend adds a lost plain piece to the packet, or as much of it as fits.
func (o *outbox) resend(p *piece, copies fec.Copies) bool {
	l, m := o.link, p.message
	size := o.fit(m, m.seq, p.offset, p.size)
	if size < 0 {
		return false
	}
	if size < p.size {
		o.newPiece(m, p.offset+size, p.size-size).enqueue()
		p.size = size
	}
	p.resends++
	l.quick = l.quick || o.waitingBytes() <= bulkBacklog
	d := p.frame()
	l.load(p, &d, false)
	l.repeat(p, copies)
	return true
}
