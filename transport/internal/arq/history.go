package arq

import (
	"errors"
	"time"

	"github.com/muster/muster/transport/internal/wire"
)

const (
	// maxHistory bounds the packets remembered. Past it the oldest is given up on.
	maxHistory = 8192
	// timerSlack allows for timers that fire late at either end.
	timerSlack = 2 * time.Millisecond
	// maxTimeout keeps resends coming often enough to notice the end of an outage.
	maxTimeout = time.Second
	// patience is the least time a packet's fate is awaited when nothing is heard.
	patience = 3 * time.Second
)

// ErrFalseAck reports an ack for a packet that was never sent.
var ErrFalseAck = errors.New("acknowledged a packet that was never sent")

// A Fate is what finally became of a packet.
type Fate uint8

// The fates.
const (
	Unknown Fate = iota // no ack spoke of it in time
	Arrived
	Dropped // acks of later packets left it out
)

// A Packet is the record of one sent packet with its cargo.
type Packet[C any] struct {
	Number wire.PacketNumber
	SentAt time.Duration
	Size   int
	Quick  bool
	// InFlight is set by the sender on a packet that elicits an ack, and cleared once it is acknowledged
	// or presumed lost.
	InFlight bool
	Acked    bool
	Cargo    C // holds an older packet's at first, so that its memory can be reused
}

// An Observer hears what becomes of packets. It must not add to the History meanwhile.
type Observer[C any] interface {
	// Acked comes at most once, perhaps after Lost. InFlight still has its old value.
	Acked(*Packet[C])
	// Lost is an early presumption, made so that repair can start.
	Lost(*Packet[C])
	// Settled comes last, once for each packet, in the order of sending.
	Settled(*Packet[C], Fate)
}

// A History numbers sent packets and works out which are lost.
type History[C any] struct {
	RTT RTT
	// PeerTick is the usual time between the peer's messages, which its acks wait for while it is sparing.
	PeerTick time.Duration

	observer Observer[C]
	packets  Queue[Packet[C]]
	first    wire.PacketNumber // of packets.At(0)
	flying   wire.PacketNumber // no packet before this is in flight
	quick    wire.PacketNumber // no quick packet before this is in flight
	pathFrom wire.PacketNumber // the first packet on the present path

	largest     wire.PacketNumber // acknowledged, or -1
	largestSent time.Duration
	reordering  time.Duration // how far packets have lately been overtaken
	inFlight    int
	run         int           // presumed lost since the last that arrived, in the order of sending
	timeouts    int           // since the last ack
	timedOutAt  time.Duration // when timeouts last grew
	sparing     bool          // the peer sends no quick acks
}

// NewHistory returns an empty History.
func NewHistory[C any](o Observer[C]) *History[C] {
	h := &History[C]{observer: o, largest: -1}
	h.RTT.Reset(0)
	return h
}

// Next is the number of the next packet.
func (h *History[C]) Next() wire.PacketNumber { return h.first + wire.PacketNumber(h.packets.Len()) }

// NeedsLongHeader reports whether the peer could mistake the next packet's short number.
func (h *History[C]) NeedsLongHeader() bool { return h.Next()-h.largest >= wire.ShortReach }

// InFlight is the number of bytes neither acknowledged nor presumed lost.
func (h *History[C]) InFlight() int { return h.inFlight }

// Timeouts counts the timeouts since the last ack.
func (h *History[C]) Timeouts() int { return h.timeouts }

// Run counts the packets in a row that are presumed lost, up to the one that the Observer is hearing of.
func (h *History[C]) Run() int { return h.run }

// Overtaken reports whether a later packet than p has been acknowledged.
func (h *History[C]) Overtaken(p *Packet[C]) bool { return p.Number < h.largest }

// OnPath reports whether p was sent since the last Restart.
func (h *History[C]) OnPath(p *Packet[C]) bool { return p.Number >= h.pathFrom }

func (h *History[C]) at(n wire.PacketNumber) *Packet[C] { return h.packets.At(int(n - h.first)) }

// Add records the next packet, and returns the record for its cargo to be filled in.
func (h *History[C]) Add(now time.Duration, size int, eliciting, quick bool) *Packet[C] {
	n := h.Next()
	p := h.packets.Extend()
	*p = Packet[C]{Number: n, SentAt: now, Size: size, Quick: quick, InFlight: eliciting, Cargo: p.Cargo}
	if eliciting {
		h.inFlight += size
	}
	return p
}

// OnAck applies an ack, which must be newer than every ack before it. It reports whether RTT has a new sample.
func (h *History[C]) OnAck(now time.Duration, a *wire.Ack) (sampled bool, err error) {
	a.Resolve(max(h.largest, 0))
	if a.Largest >= h.Next() {
		return false, ErrFalseAck
	}
	overtaker := h.largestSent
	h.sparing = a.Sparing
	if a.Largest > h.largest {
		h.largest, h.timeouts = a.Largest, 0
		if a.Largest >= h.first {
			sampled = h.sample(now, h.at(a.Largest), a.Delay)
		}
	}
	for n := max(h.first, a.Largest-a.Span()); n <= a.Largest; n++ {
		if p := h.at(n); !p.Acked && a.Has(n) {
			h.reordering = max(h.reordering, min(overtaker-p.SentAt+timerSlack, h.RTT.Smoothed))
			p.Acked = true
			h.observer.Acked(p)
			h.land(p)
		}
	}
	return sampled, nil
}

func (h *History[C]) sample(now time.Duration, p *Packet[C], delay time.Duration) bool {
	h.largestSent = p.SentAt
	h.reordering -= h.reordering / 256
	if !h.OnPath(p) || delay >= wire.UnknownDelay {
		return false
	}
	h.RTT.Add(max(now-p.SentAt-delay, time.Microsecond))
	return true
}

func (h *History[C]) land(p *Packet[C]) {
	if p.InFlight {
		p.InFlight = false
		h.inFlight -= p.Size
	}
}

// loseThrough presumes every packet in flight up to n lost.
func (h *History[C]) loseThrough(n wire.PacketNumber) {
	for h.flying = max(h.flying, h.first); h.flying <= n; h.flying++ {
		if p := h.at(h.flying); p.InFlight {
			h.land(p)
			h.run++
			h.observer.Lost(p)
		} else if p.Acked {
			h.run = 0
		}
	}
}

// Restart begins a new path. What was in flight on the old one is presumed lost.
func (h *History[C]) Restart(guess time.Duration) {
	h.loseThrough(h.Next() - 1)
	h.pathFrom, h.timeouts, h.reordering = h.Next(), 0, 0
	h.RTT.Reset(guess)
}

// lossDelay is how long a packet that a later one overtook may take before it counts as lost.
func (h *History[C]) lossDelay() time.Duration {
	return max(h.RTT.Smoothed, h.RTT.Latest) + max(timerSlack, h.RTT.Step, 2*h.RTT.Jitter, h.reordering)
}

// Timeout is how long the ack of a packet is awaited. After the second timeout in a row it grows by half.
// Samples come from packets that nothing overtook, so on a path that reorders their deviation is too little.
func (h *History[C]) Timeout(quick bool) time.Duration {
	t := max(h.RTT.Smoothed, h.RTT.Latest) + max(4*h.RTT.Deviation+max(timerSlack, 2*h.RTT.Step), h.reordering) + QuickAckDelay
	if h.sparing {
		t += sparingDelay(h.PeerTick + h.PeerTick/4)
	} else if !quick {
		t += MaxAckDelay
	}
	limit := max(maxTimeout, 2*t)
	for i := 2; i < h.timeouts && t < limit; i++ {
		t += t / 2
	}
	return min(t, limit)
}

// nextLoss finds the packet that will be presumed lost first, and when.
func (h *History[C]) nextLoss() (n wire.PacketNumber, at time.Duration) {
	if h.inFlight == 0 {
		h.flying, h.quick, h.run = h.Next(), h.Next(), 0
		return 0, Never
	}
	for h.flying = max(h.flying, h.first); !h.at(h.flying).InFlight; h.flying++ {
		if h.at(h.flying).Acked {
			h.run = 0
		}
	}
	oldest := h.at(h.flying)
	if oldest.Number < h.largest {
		return oldest.Number, oldest.SentAt + h.lossDelay()
	}
	n, at = oldest.Number, oldest.SentAt+h.Timeout(false)
	for h.quick = max(h.quick, h.flying); h.quick < h.Next(); h.quick++ {
		if p := h.at(h.quick); p.InFlight && p.Quick {
			if t := p.SentAt + h.Timeout(true); t < at {
				return p.Number, t
			}
			break
		}
	}
	return n, at
}

// Deadline is when Expire next has a loss to report.
func (h *History[C]) Deadline() time.Duration {
	_, at := h.nextLoss()
	return at
}

// Expire reports the losses and fates that are due, and whether the peer's silence caused any.
func (h *History[C]) Expire(now time.Duration) (timedOut bool) {
	for n, at := h.nextLoss(); at <= now; n, at = h.nextLoss() {
		// Packets that left before the last timeout belong to the same silence, and do not lengthen the next.
		if n > h.largest && (h.timeouts == 0 || h.at(n).SentAt >= h.timedOutAt) {
			h.timeouts++
			h.timedOutAt, timedOut = now, true
		}
		h.loseThrough(n)
	}
	for h.packets.Len() > 0 {
		p, fate := h.packets.At(0), Unknown
		switch age := now - p.SentAt; {
		case p.Acked:
			fate = Arrived
		case p.Number < h.largest && h.largestSent-p.SentAt > h.lossDelay():
			fate = Dropped
		case h.packets.Len() < maxHistory && (age < patience || age < 4*h.Timeout(false)):
			return timedOut
		}
		h.settleOldest(fate)
	}
	return timedOut
}

func (h *History[C]) settleOldest(fate Fate) {
	h.loseThrough(h.first)
	h.observer.Settled(h.packets.At(0), fate)
	h.packets.Skip()
	h.first++
}
