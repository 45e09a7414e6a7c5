package transport

import (
	"time"

	"github.com/muster/muster/transport/internal/link"
)

// Health describes the path that carries a link. Its delays and fractions restart when the path changes,
// and its counts when the link does. Fractions cover about the last 10 seconds.
type Health struct {
	// RTT leaves out the time for which the peer held each acknowledgement. Jitter is the mean difference
	// between one round trip and the next.
	RTT, Jitter time.Duration
	// Loss is the fraction of the peer's packets that did not arrive here, and LossOut the fraction of this
	// end's that did not arrive there, before any repair.
	Loss, LossOut float64
	// LossAfterRepair is the fraction of the data sent that redundancy did not save. It was sent again, a
	// round trip late, or on an unreliable channel it was lost.
	LossAfterRepair float64
	// RecoveredByFEC and RecoveredByResend count this end's lost packets whose data arrived all the same.
	RecoveredByFEC, RecoveredByResend uint64

	// SendRate and ReceiveRate are the bytes of the last second, without IP and UDP headers.
	SendRate, ReceiveRate float64
	// AvailableRate is the bytes a second that this end may send now, all channels and overhead together.
	// It follows the path's measured capacity, or this link's share of a full uplink. Where no limit has
	// shown, as behind a shaper that was never exceeded, it is an estimate of at least twice what is sent.
	AvailableRate float64
	// Datagram is the largest packet that the path is thought to carry.
	Datagram int

	BytesSent, BytesReceived     uint64
	PacketsSent, PacketsReceived uint64
	// Dropped counts messages that made way in a full queue, or were too old to send.
	Dropped uint64
}

func healthOf(l *link.Link) Health {
	h := l.Health()
	return Health{
		RTT: h.RTT, Jitter: h.Jitter, Loss: h.LossIn, LossOut: h.LossOut, LossAfterRepair: h.LossAfterRepair,
		RecoveredByFEC: h.RecoveredByFEC, RecoveredByResend: h.RecoveredByResend,
		SendRate: h.SendRate, ReceiveRate: h.ReceiveRate, AvailableRate: h.AvailableRate, Datagram: h.Datagram,
		BytesSent: h.BytesSent, BytesReceived: h.BytesReceived,
		PacketsSent: h.PacketsSent, PacketsReceived: h.PacketsReceived, Dropped: h.Dropped,
	}
}
