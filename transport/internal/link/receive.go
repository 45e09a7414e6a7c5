package link

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/wire"
)

// ackRoom is the bytes a tick that a path must have to spare for acks to take packets of their own.
const ackRoom = 250

// A stamper decides which acks say when their packet arrived. A game on a sound path should not pay for that.
type stamper struct {
	bytes        int // received since the last stamp
	asked        bool
	troubleUntil time.Duration
}

const (
	// troubleTime is how long every ack is stamped after a new path, a loss or a slow round trip.
	troubleTime = 3 * time.Second
	// slowAbove is how much longer than the least a slow round trip is.
	slowAbove = 5 * time.Millisecond
)

func (s *stamper) onPacket(now time.Duration, size int, gap, asked bool) {
	s.asked = s.asked || asked
	if s.bytes += size; gap {
		s.troubleUntil = now + troubleTime
	}
}

func (s *stamper) due(now time.Duration) bool {
	if !s.asked && s.bytes < MaxDatagram/2 && now >= s.troubleUntil {
		return false
	}
	s.bytes, s.asked = 0, false
	return true
}

// receiver is the state for incoming packets.
type receiver struct {
	opener     *wire.Cipher
	plain      [MaxDatagram]byte
	parser     wire.Parser
	seen       arq.Window[wire.PacketNumber]
	acker      arq.Acker
	ackFrom    wire.PacketNumber // the acks in earlier packets are out of date
	heardAt    time.Duration
	stamper    stamper
	reports    []report
	mixesUntil time.Duration // the peer is expected to send mixes in packets of their own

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
	l.heardAt = l.now
	next := l.seen.Next()
	l.stamper.onPacket(l.now, len(packet), h.Number > next, arq.IsQuickPing(h, len(packet)))
	l.seen.Add(h.Number)
	l.meters.onReceive(l.now, len(packet), &l.seen)
	if eliciting, kept := l.onFrames(h.Number, frames); kept {
		l.acker.Spread = min(l.history.RTT.Jitter, maxSpread)
		if h.Number > next && !h.Quick && l.now < l.mixesUntil {
			l.acker.Spread = maxSpread // the mix that follows may make a resend needless
		}
		thin := l.congestion.Crowded(l.now) || l.congestion.SpareBytes(l.now) < ackRoom
		if l.acker.Sparing = 0; l.now-l.dataSentAt < 2*l.congestion.Tick() && thin {
			l.acker.Sparing = l.congestion.Tick()
		}
		l.acker.Add(l.now, h, len(packet), eliciting, l.model.Lossy() && !thin)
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
		eliciting = eliciting || p.Kind != wire.KindAck && p.Kind != wire.KindRebuilt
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
			if gap := l.now - l.dataHeardAt; gap > maxSpread {
				l.history.PeerTick += (min(gap, probeLull) - l.history.PeerTick) / 8
			}
			if l.dataHeardAt = l.now; p.Data.Channel != wire.ControlChannel {
				l.rush = 0
			}
		case wire.KindMix:
			if in := l.inbox(p.Mix.Channel); in != nil && in.channel != nil && n >= in.since {
				in.onMix(&p.Mix)
				if l.dataHeardAt < l.now && p.Done() {
					l.mixesUntil = l.now + time.Second
				}
			}
		case wire.KindRebuilt:
			// In a packet that was overtaken, the number may be an earlier channel's.
			if o := l.bound[p.Rebuilt.Channel]; o != nil && n == l.seen.Next()-1 {
				o.onRebuilt(&p.Rebuilt)
			}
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
