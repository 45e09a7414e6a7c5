package link

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/congestion"
	"github.com/muster/muster/transport/internal/wire"
)

// A piece is a run of one message's bytes that is acknowledged and repaired as a whole. It is sent plain,
// perhaps several times, or as a block of shards.
type piece struct {
	out          *outbox
	epoch        int
	message      *message // nil once the piece's fate is known
	offset, size int

	holders int  // packets and queues that point to it
	queued  bool // it is in its outbox's pending queue
	resends int
	drops   int               // packets that were the first with its bytes, and did not arrive
	lastIn  wire.PacketNumber // the latest packet with it
	lastAt  time.Duration

	cut
	copies
}

// A cut is the way a piece is being sent. Packets from an earlier cut no longer count towards it.
type cut struct {
	serial       int
	shards       int // zero if it is plain
	next, toSend int // the next shard's index, and how many are still to leave
	got, flying  int // packets acknowledged, and those neither acknowledged nor presumed lost
}

// cargo is what a sent packet carried.
type cargo struct {
	receipt arq.Receipt
	loads   []load
	sent    congestion.Sent
	express bool // it passed the congestion gate
	counted bool // as lost, by congestion control; silence says nothing of the rate
	probe   bool // of the path's size
}

type load struct {
	*piece
	serial int
	shard  bool
	first  bool // the first time these bytes were sent
}

func (o *outbox) newPiece(m *message, offset, size int) *piece {
	p := o.link.pieces.get()
	*p = piece{out: o, epoch: o.epoch, message: m, offset: offset, size: size, lastIn: -1}
	m.open++
	return p
}

// live reports whether the peer may still need the piece.
func (p *piece) live() bool { return p.message != nil && p.epoch == p.out.epoch }

// short is how many more packets must be sent for the piece to arrive.
func (p *piece) short() int { return max(p.shards, 1) - p.got - p.flying - p.toSend }

func (p *piece) recut(shards, toSend int) {
	p.cut = cut{serial: p.serial + 1, shards: shards, toSend: toSend}
}

// conclude records a piece's fate, and its message's if it was the last.
func (p *piece) conclude(arrived bool) {
	o, m, current := p.out, p.message, p.epoch == p.out.epoch
	p.message = nil
	m.open--
	if arrived && current && !m.reliable {
		o.confirmed = max(o.confirmed, m.seq)
	}
	if m.open == 0 && m.cut == m.size && (current || !m.reliable) {
		o.retire(m)
	}
}

// release drops one hold on a piece. Without any, nothing more can be learnt of it.
func (l *Link) release(p *piece) {
	if p.holders--; p.holders > 0 {
		return
	}
	l.meters.onPiece(l.now, p)
	if p.message != nil {
		p.conclude(false)
	}
	l.pieces.put(p)
}

func (p *piece) enqueue() {
	if !p.queued {
		p.queued = true
		p.holders++
		p.out.pending.Push(p)
		p.out.link.activate(p.out)
	}
}

func (o *outbox) dequeue() {
	p := o.pending.Pop()
	p.queued = false
	o.link.release(p)
}

// outcomes is a Link as the observer of its sent packets.
type outcomes Link

func (o *outcomes) Acked(sent *arq.Packet[cargo]) {
	l, c := (*Link)(o), &sent.Cargo
	l.acker.Confirm(c.receipt)
	l.acked = c.sent
	if l.history.OnPath(sent) {
		if l.sizer.onAcked(sent.Size); c.probe {
			l.onProbe(sent.Size, true)
			l.congestion.Gauge(l.now, l.now-sent.SentAt-l.parser.Ack.Delay)
		}
	}
	if sent.InFlight {
		l.landed(sent)
		l.congestion.OnAcked(l.now, l.acked)
	} else if c.counted {
		l.congestion.OnFound(sent.SentAt)
	}
	for _, p := range c.loads {
		current := p.serial == p.piece.serial
		if current {
			if p.got++; sent.InFlight {
				p.flying--
			}
		}
		if p.message != nil && (!p.shard || current && p.got >= p.shards) {
			p.conclude(true)
		}
	}
}

func (o *outcomes) Lost(sent *arq.Packet[cargo]) {
	l := (*Link)(o)
	l.landed(sent)
	if sent.Cargo.probe {
		l.onProbe(sent.Size, false)
		return
	}
	l.sizer.onLost(sent.SentAt, l.history.RTT.Smoothed/2, sent.Size)
	if l.history.Run() == 1 && l.history.Overtaken(sent) && l.reached && !l.congestion.Filling(l.now) {
		l.model.Alarm(l.now, int64(sent.Number))
	}
	sent.Cargo.counted = l.history.Overtaken(sent) && l.congestion.OnLost(l.now, sent.SentAt, l.history.Run())
	for _, p := range sent.Cargo.loads {
		if p.serial != p.piece.serial {
			continue
		}
		if p.flying--; p.live() && p.message.reliable && p.short() > 0 {
			p.enqueue()
		}
	}
}

func (l *Link) landed(sent *arq.Packet[cargo]) {
	if sent.Cargo.express {
		l.expressFlight -= sent.Size
	}
}

func (l *Link) onProbe(size int, arrived bool) {
	if l.sizer.onProbe(l.now, size, arrived) {
		l.forgetLoss() // the packets were too large, which says nothing of smaller ones
	}
}

func (o *outcomes) Settled(sent *arq.Packet[cargo], fate arq.Fate) {
	l := (*Link)(o)
	// The first packets may have come before the peer was ready for them.
	l.reached = l.reached || fate == arq.Arrived && l.history.OnPath(sent)
	if fate != arq.Unknown && l.reached && !sent.Cargo.probe {
		l.meters.lossOut.add(l.now, fate == arq.Dropped)
		if !l.congestion.Filling(l.now) {
			l.model.Add(l.now, fate == arq.Dropped)
		}
	}
	uncounted := fate == arq.Dropped
	for _, p := range sent.Cargo.loads {
		if uncounted && p.first {
			p.drops++
			uncounted = false
		}
		l.release(p.piece)
	}
	clear(sent.Cargo.loads)
}
