package link

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/wire"
)

// Health is a link's figures. Times, ratios and rates describe the present path; counts, the link's whole life.
type Health struct {
	RTT, MinRTT, Jitter time.Duration // zero until measured or guessed

	LossOut, LossIn float64 // the share of recent packets that were lost, before any repair
	LossAfterRepair float64 // the share of recent data sent that redundancy did not save

	// Lost packets of this end's whose data reached the peer anyway.
	RecoveredByFEC, RecoveredByResend uint64

	SendRate, ReceiveRate float64 // bytes of datagrams a second
	AvailableRate         float64 // what this end can send for good, as far as is known
	Datagram              int     // the largest packet that the path is thought to carry

	PacketsSent, PacketsReceived, BytesSent, BytesReceived uint64
	Dropped                                                uint64 // messages that a full queue discarded or that expired
}

// Health returns the figures as of the last call that gave the time.
func (l *Link) Health() Health {
	m, rtt := &l.meters, &l.history.RTT
	h := Health{
		LossOut: m.lossOut.ratio(l.now), LossIn: m.lossIn.ratio(l.now), LossAfterRepair: m.unrepaired.ratio(l.now),
		RecoveredByFEC: m.byFEC, RecoveredByResend: m.byResend,
		SendRate: m.sent.rate(l.now), ReceiveRate: m.received.rate(l.now),
		AvailableRate: l.congestion.Available(l.now), Datagram: l.sizer.size,
		PacketsSent: m.sent.packets, PacketsReceived: m.received.packets,
		BytesSent: m.sent.bytes, BytesReceived: m.received.bytes, Dropped: m.dropped,
	}
	if rtt.Samples > 0 || l.path.RTT > 0 {
		h.RTT, h.MinRTT, h.Jitter = rtt.Smoothed, rtt.Min, rtt.Jitter
	}
	return h
}

type meters struct {
	lossOut, lossIn, unrepaired share
	sent, received              flow
	byFEC, byResend, dropped    uint64

	// Incoming packets are judged once later ones have had reorderGrace to overtake them.
	judged, pending wire.PacketNumber
	pendingAt       time.Duration
	fresh           bool // nothing has arrived on this path yet
}

const reorderGrace = 200 * time.Millisecond

func (m *meters) restart(next wire.PacketNumber) {
	m.lossOut, m.lossIn, m.unrepaired = share{}, share{}, share{}
	m.judged, m.pending, m.fresh = next, next, true
}

func (m *meters) onReceive(now time.Duration, size int, seen *arq.Window[wire.PacketNumber]) {
	m.received.add(now, size)
	if m.fresh && seen.Next() > m.judged { // what the old path lost is not this one's fault
		m.judged, m.pending, m.fresh = seen.Next()-1, seen.Next()-1, false
	}
	if now-m.pendingAt < reorderGrace && seen.Next()-m.pending < arq.WindowSize/4 {
		return
	}
	for m.judged = max(m.judged, seen.Next()-arq.WindowSize); m.judged < m.pending; m.judged++ {
		m.lossIn.add(now, !seen.Has(m.judged))
	}
	m.pending, m.pendingAt = seen.Next(), now
}

// onPiece counts a piece about which nothing more will be learnt.
func (m *meters) onPiece(now time.Duration, p *piece) {
	arrived := p.message == nil
	m.unrepaired.add(now, !arrived || p.drops > 0 && p.resends > 0)
	switch {
	case !arrived:
	case p.resends > 0:
		m.byResend += uint64(p.drops)
	default:
		m.byFEC += uint64(p.drops)
	}
}

// shareSeconds is how far back a share looks.
const shareSeconds = 10

// A share is the part of recent trials that failed.
type share struct {
	seconds [shareSeconds + 1]struct{ second, all, failed int32 } // the present one is incomplete
}

func (s *share) add(now time.Duration, failed bool) {
	second := int32(now / time.Second)
	b := &s.seconds[int(second)%len(s.seconds)]
	if b.second != second {
		b.second, b.all, b.failed = second, 0, 0
	}
	if b.all++; failed {
		b.failed++
	}
}

func (s *share) ratio(now time.Duration) float64 {
	var all, failed int32
	for _, b := range s.seconds {
		if int32(now/time.Second)-b.second <= shareSeconds {
			all, failed = all+b.all, failed+b.failed
		}
	}
	return float64(failed) / float64(max(all, 1))
}

// A flow counts one direction's traffic.
type flow struct {
	packets, bytes    uint64
	second            time.Duration // the start of the present one
	current, previous int           // bytes in it and in the one before
}

func (f *flow) roll(now time.Duration) {
	if age := now - f.second; age >= time.Second {
		if f.previous = f.current; age >= 2*time.Second {
			f.previous = 0
		}
		f.current, f.second = 0, now.Truncate(time.Second)
	}
}

func (f *flow) add(now time.Duration, size int) {
	f.roll(now)
	f.packets++
	f.bytes += uint64(size)
	f.current += size
}

// rate is the bytes of the last second.
func (f *flow) rate(now time.Duration) float64 {
	f.roll(now)
	return float64(f.current) + float64(f.previous)*(1-(now-f.second).Seconds())
}
