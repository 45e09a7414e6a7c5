package link

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/wire"
)

// receiver is the state for incoming packets.
type receiver struct {
	opener  *wire.Cipher
	plain   [MaxDatagram]byte
	parser  wire.Parser
	seen    arq.Window[wire.PacketNumber]
	acker   arq.Acker
	ackFrom wire.PacketNumber // the acks in earlier packets are out of date
	heardAt time.Duration

	// A packet that thousands of messages have overtaken is refused, because its short sequence numbers
	// could be taken for new ones. progress counts messages since mark, and oldest is the mark before.
	progress     int64
	mark, oldest wire.PacketNumber

	assemblies freeList[assembly]
	starved    []*inbox
	retryAt    time.Duration
	claim      claim
}

// Receive takes one datagram, and returns nil if it was authentic and fresh. ErrForged and ErrReplayed
// change neither the link nor the datagram. Any other error is Err.
func (l *Link) Receive(now time.Time, packet []byte) error {
	h, ok := wire.ParseHeader(packet, l.seen.Next())
	if !ok || len(packet) > MaxDatagram {
		return ErrForged
	}
	frames, ok := l.opener.Open(l.plain[:0], h, packet)
	switch {
	case !ok:
		return ErrForged
	case l.err != nil:
		return l.err
	case h.Number < l.oldest || l.seen.Forgot(h.Number) || l.seen.Has(h.Number):
		return ErrReplayed
	}
	l.advance(now)
	l.heardAt, l.rush = l.now, 0
	l.seen.Add(h.Number)
	l.meters.onReceive(l.now, len(packet), &l.seen)
	if eliciting, kept := l.onFrames(h.Number, frames); kept {
		l.acker.Add(l.now, h, len(packet), eliciting, l.model.Lossy())
	}
	if l.progress >= seqWindow/2 {
		if l.oldest, l.mark = l.mark, l.seen.Next()-1; l.progress > seqWindow {
			l.oldest = l.mark
		}
		l.progress = 0
	}
	return l.err
}

// onFrames reports whether the packet needs an ack, and whether it may have one.
func (l *Link) onFrames(n wire.PacketNumber, frames []byte) (eliciting, kept bool) {
	p := &l.parser
	kept = true
	for p.Reset(frames); l.err == nil && p.Next(); {
		eliciting = eliciting || p.Kind != wire.KindAck
		switch p.Kind {
		case wire.KindAck:
			if n >= l.ackFrom {
				l.ackFrom = n + 1
				l.onAck(&p.Ack)
			}
		case wire.KindData:
			if in := l.inbox(p.Data.Channel); in != nil && !in.closed && n >= in.since {
				kept = in.onData(&p.Data) && kept
			}
			l.dataHeardAt = l.now
		case wire.KindGoodbye:
			l.end(&Goodbye{p.Code, string(p.Reason[:min(len(p.Reason), maxReason)])})
		case wire.KindPing:
		}
	}
	if err := p.Err(); err != nil {
		l.violate(err.Error())
	}
	return eliciting, kept
}
