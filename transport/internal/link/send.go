package link

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/congestion"
	"github.com/muster/muster/transport/internal/fec"
	"github.com/muster/muster/transport/internal/wire"
)

// probeLull is longer than a slow game's tick, and thinLull than a full link holds a message.
const probeLull, thinLull = 150 * time.Millisecond, 2 * time.Second

// maxSpread bounds how long jitter may hold up a quick ack.
const maxSpread = 4 * time.Millisecond

// sender is the state for outgoing packets.
type sender struct {
	sealer   *wire.Cipher
	history  *arq.History[cargo]
	schedule []*outbox         // those that may have something to send, most pressing first
	recent   arq.Queue[*piece] // those that may be repeated, oldest first

	// What is known of the path.
	congestion congestion.Controller
	model      fec.Model
	sizer      sizer
	reached    bool            // a packet is known to have arrived by it
	acked      congestion.Sent // the packet acknowledged last

	// The packet being built.
	builder  wire.Builder
	loads    []load
	quick    bool
	transfer bool // it has data of a channel with a backlog
	rideRoom int
	parity   [MaxDatagram]byte

	expressFlight           int
	rush                    int
	pingAt                  time.Duration
	dataSentAt, dataHeardAt time.Duration

	messages freeList[message]
	pieces   freeList[piece]
}

func (l *Link) restartSender() {
	l.pingAt, l.reached = l.now, false
	l.congestion.Reset(l.now, &l.history.RTT, &l.memory.shared.uplink)
	l.stamper.troubleUntil = l.now + troubleTime
	l.sizer.reset(MaxDatagram - l.path.Overhead)
	l.forgetLoss()
}

func (l *Link) forgetLoss() { l.model, l.meters.lossOut = fec.Model{}, share{} }

func (l *Link) onAck(a *wire.Ack) {
	if sampled, err := l.history.OnAck(l.now, a); err != nil {
		l.violate(err.Error())
	} else if sampled {
		if a.Stamped {
			l.congestion.OnSample(l.now, l.acked, a.ArrivalNear(l.congestion.Arrival(l.acked)))
		}
		if l.history.RTT.Latest > l.congestion.Base()+slowAbove {
			l.stamper.troubleUntil = l.now + troubleTime
		}
	}
}

// probeDue is when the path's size is next tried. In silence a lost probe would prove nothing.
func (l *Link) probeDue() time.Duration {
	if l.history.Timeouts() > 0 || l.history.RTT.Samples == 0 {
		return arq.Never
	}
	// On a thin link a probe would hold up a game, and for nothing if its messages are small.
	turn := max(l.sizer.probeAt, l.memory.shared.probes.next(l))
	switch {
	case l.sizer.needed:
		return l.sizer.probeAt
	case l.congestion.Roomy(l.now):
		return turn
	case l.congestion.Thin(l.now):
		return max(turn, l.dataSentAt+thinLull)
	}
	return max(turn, l.dataSentAt+probeLull)
}

// Deadline is when AppendPacket must next be called, given that it has just returned nothing.
// It is zero once the link has ended.
func (l *Link) Deadline() time.Time {
	if l.err != nil {
		return time.Time{}
	}
	at := min(l.pingAt, l.acker.Deadline(), l.history.Deadline(), l.dataDue(), l.probeDue())
	if len(l.starved) > 0 {
		at = min(at, l.retryAt)
	}
	return l.start.Add(at)
}

// AppendPacket runs the link's timers and appends one datagram to dst, if one is due.
func (l *Link) AppendPacket(dst []byte, now time.Time) []byte {
	l.advance(now)
	if l.err == nil {
		if l.history.Expire(l.now) && l.sizer.trying != 0 {
			l.pingAt = l.now // if a small packet is answered, the silence was about size
		}
		l.feedStarved()
		l.checkClaim()
		l.expireOrphans()
	}
	h := wire.Header{Number: l.history.Next(), Long: l.history.NeedsLongHeader()}
	b := &l.builder
	b.Reset(l.sizer.size - h.Size() - wire.TagSize)
	l.loads, l.quick, l.transfer = l.loads[:0], false, false
	switch {
	case l.err != nil:
		return l.appendGoodbye(dst, h)
	case l.probeDue() <= l.now:
		l.sizer.probeAt, h.Quick, l.transfer = arq.Never, true, true
		l.memory.shared.probes = probeTurns{l, l.now}
		b.Ping(l.sizer.trying - h.Size() - wire.TagSize - 1)
		return l.seal(dst, h, cargo{probe: true}, true)
	}
	data, ping := l.dataDue() <= l.now, l.pingAt <= l.now
	if !data && !ping && l.acker.Deadline() > l.now {
		return dst
	}
	if data && l.congestion.WantsPing(l.now) {
		h.Quick = true
		b.Ping(0)
		return l.seal(dst, h, cargo{}, true)
	}
	var c cargo
	if l.acker.Worthwhile(l.model.Lossy()) {
		ack := l.acker.Ack(l.now)
		ack.Stamped = l.stamper.due(l.now) || ack.Sparing
		b.Ack(&ack)
		l.addReports()
		c.receipt = l.acker.Sent(l.now)
	}
	if c.express = l.pack(); len(l.loads) > 0 {
		h.Quick = l.noteData()
	} else if ping {
		h.Quick = l.sizer.trying != 0
		b.Ping(0)
	} else if b.Len() == 0 {
		return dst // what was due turned out not to be needed
	}
	return l.seal(dst, h, c, ping || len(l.loads) > 0)
}

// noteData records that the packet has data, and reports whether it needs a quick ack.
func (l *Link) noteData() (quick bool) {
	// With no traffic either way, nothing else would reveal this packet's loss or carry its ack.
	alone := l.now-max(l.dataSentAt, l.dataHeardAt) > arq.MaxAckDelay
	if l.now-l.dataSentAt > rushGap && l.rush < rushLimit || l.now-l.dataSentAt > 2*rushHold {
		l.rush = 0
	}
	if p := l.loads[len(l.loads)-1]; p.first && !p.shard && l.builder.Len() < rushSize {
		l.rush++
	}
	l.dataSentAt = l.now
	return l.quick || alone || l.congestion.Tight(l.now)
}

func (l *Link) appendGoodbye(dst []byte, h wire.Header) []byte {
	if l.goodbyes == 0 {
		return dst
	}
	l.goodbyes--
	l.builder.Goodbye(l.farewell.Code, l.farewell.Reason)
	return l.seal(dst, h, cargo{}, false)
}

func (l *Link) seal(dst []byte, h wire.Header, c cargo, eliciting bool) []byte {
	start := len(dst)
	dst = l.sealer.Seal(dst, h, l.builder.Finish())
	sent := l.history.Add(l.now, len(dst)-start, eliciting, h.Quick)
	l.meters.sent.add(l.now, sent.Size)
	if eliciting {
		l.pingAt = l.now + l.keepalive
		c.sent = l.congestion.OnSent(l.now, sent.Size, l.history.InFlight(), l.transfer)
	} else {
		c.sent = l.congestion.OnAckSent(l.now, sent.Size, l.history.InFlight())
	}
	if c.express {
		l.expressFlight += sent.Size
	}
	c.loads = append(sent.Cargo.loads[:0], l.loads...)
	sent.Cargo = c
	return dst
}
