package arq

import (
	"time"

	"github.com/muster/muster/transport/internal/wire"
)

const (
	// MaxAckDelay is how long an ack may wait for a packet to ride on. It outlasts a tick at 20 Hz, so a
	// steady game sends no packets for acks alone.
	MaxAckDelay = 55 * time.Millisecond
	// maxSparingDelay outlasts a tick at 10 Hz.
	maxSparingDelay = 110 * time.Millisecond
	// QuickAckDelay lets packets that were sent together share an ack.
	QuickAckDelay = time.Millisecond

	// A sender of more than a few datagrams is probably waiting for its window to open.
	quickAckBytes, instantAckBytes = 2 << 10, 16 << 10
	// ackCopies is how many packets carry an ack that has not changed, when packets are being lost.
	ackCopies = 3
)

// An Acker decides what to acknowledge, and when.
type Acker struct {
	// Spread is how far apart the path delivers packets that were sent together. A quick ack waits that much longer.
	Spread time.Duration
	// Sparing, unless zero, is the time between this end's packets on a full path. Every ack but that of a gap then waits for one.
	Sparing time.Duration

	arrived   Window[wire.PacketNumber]
	largestAt time.Duration
	long      bool              // the largest packet had a long header, so its ack must be long too
	floor     wire.PacketNumber // the peer knows the fate of every packet before this
	version   int64             // counts arrivals
	// late holds the packets that came out of order, until an ack of them is confirmed. The first batch takes
	// no more, or on a path that always reorders its confirmation would never come.
	late [2]batch

	waiting bool // an ack is owed by due
	due     time.Duration
	bytes   int  // received since the last ack
	copies  int  // how often the present state was sent
	echo    bool // the ack that is owed should be sent twice
	bits    [wire.MaxAckBytes]byte
}

// A batch is some packets that acks must reach back to. The zero value holds none.
type batch struct {
	oldest  wire.PacketNumber
	version int64 // of its last arrival
}

// A Receipt names one ack that was sent, for Confirm. The zero value names none.
type Receipt struct {
	next    wire.PacketNumber
	version int64
}

// Add records a packet. Only an eliciting one, which has more than an ack, makes an ack due.
// On a lossy path a quick ack is sent twice, because losing it costs a needless resend.
func (a *Acker) Add(now time.Duration, h wire.Header, size int, eliciting, lossy bool) {
	next := a.arrived.Next()
	a.arrived.Add(h.Number)
	a.version++
	a.copies = 0
	if h.Number >= next {
		a.largestAt, a.long = now, h.Long
	} else {
		b := &a.late[min(a.late[0].version, 1)]
		if b.version == 0 || h.Number < b.oldest {
			b.oldest = h.Number
		}
		b.version = a.version
	}
	if !eliciting {
		return
	}
	a.bytes += size
	a.echo = a.echo || h.Quick && lossy && a.Sparing == 0
	delay := MaxAckDelay
	switch {
	case a.bytes >= instantAckBytes:
		delay = 0
	case a.Sparing > 0 && h.Number <= next && !IsQuickPing(h, size):
		delay = sparingDelay(a.Sparing)
	case h.Quick || h.Number > next || a.bytes >= quickAckBytes:
		delay = QuickAckDelay + a.Spread
	}
	if !a.waiting || now+delay < a.due {
		a.waiting, a.due = true, now+delay
	}
}

// sparingDelay is the longest that an end which sends a packet a tick holds an ack for one.
func sparingDelay(tick time.Duration) time.Duration { return min(tick+tick/4, maxSparingDelay) }

// IsQuickPing reports whether a packet asks for a quick ack and carries nothing. Its sender is timing the path.
func IsQuickPing(h wire.Header, size int) bool { return h.Quick && size <= h.Size()+1+wire.TagSize }

// Deadline is when an ack must leave, even in a packet of its own.
func (a *Acker) Deadline() time.Duration {
	if !a.waiting {
		return Never
	}
	return a.due
}

// Worthwhile reports whether a packet that is leaving anyway should carry an ack.
func (a *Acker) Worthwhile(lossy bool) bool {
	return a.version > 0 && (a.copies == 0 || a.waiting || lossy && a.copies < ackCopies)
}

// Ack describes what has arrived. It is valid until the next call.
func (a *Acker) Ack(now time.Duration) wire.Ack {
	largest := a.arrived.Next() - 1
	ack := wire.Ack{Largest: largest, Long: a.long, Delay: now - a.largestAt, Arrival: a.largestAt, Sparing: a.Sparing > 0}
	oldest := a.floor
	for _, b := range a.late {
		if b.version != 0 {
			oldest = min(oldest, b.oldest)
		}
	}
	span := int(min(max(largest-oldest, 1), 8*wire.MaxAckBytes))
	if span <= wire.AckAllSpan && a.hasAll(largest-wire.AckAllSpan, largest) {
		return ack
	}
	ack.Bits = a.bits[:(span+7)/8]
	clear(ack.Bits)
	for i := range 8 * len(ack.Bits) {
		if a.arrived.Has(largest - 1 - wire.PacketNumber(i)) {
			ack.Bits[i/8] |= 1 << (i % 8)
		}
	}
	return ack
}

func (a *Acker) hasAll(from, to wire.PacketNumber) bool {
	for n := max(from, 0); n < to; n++ {
		if !a.arrived.Has(n) {
			return false
		}
	}
	return true
}

// Sent records that the latest Ack left.
func (a *Acker) Sent(now time.Duration) Receipt {
	a.waiting, a.due = a.echo, now+QuickAckDelay
	a.echo, a.bytes = false, 0
	a.copies++
	return Receipt{a.arrived.Next(), a.version}
}

// Confirm records that an ack reached the peer, so later ones need not repeat it.
func (a *Acker) Confirm(r Receipt) {
	a.floor = max(a.floor, r.next)
	for a.late[0].version != 0 && r.version >= a.late[0].version {
		a.late = [2]batch{a.late[1]}
	}
}
