package health

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/muster/muster/transport"
)

// A report is one unreliable message on the channel "health/1", whose name
// carries the format's version. For each of the sender's links it has
//
//	seat (1) | path (1) | RTT in ms (2, big-endian) | jitter in ms (1) | loss in 200ths (1)
//
// Figures too large for their field are sent as its largest value.
const (
	channelName = "health/1"
	entrySize   = 6
	lossSteps   = 200
)

// An entry is one end's view of one link.
type entry struct {
	seat        transport.Seat
	path        transport.Path
	rtt, jitter time.Duration
	loss        float64
}

func entryOf(p transport.Peer) entry {
	if p.State != transport.Linked {
		return entry{seat: p.Seat}
	}
	return entry{p.Seat, p.Path, p.Health.RTT, p.Health.Jitter, p.Health.Loss}
}

func appendReport(dst []byte, entries []entry) []byte {
	for _, e := range entries {
		dst = append(dst, byte(e.seat), byte(e.path))
		dst = binary.BigEndian.AppendUint16(dst, uint16(min(e.rtt.Milliseconds(), math.MaxUint16)))
		dst = append(dst, byte(min(e.jitter.Milliseconds(), math.MaxUint8)), byte(math.Round(e.loss*lossSteps)))
	}
	return dst
}

func parseReport(data []byte) (entries []entry, ok bool) {
	if len(data)%entrySize != 0 || len(data) > entrySize*(transport.MaxMembers+1) {
		return nil, false
	}
	for ; len(data) > 0; data = data[entrySize:] {
		e := entry{
			seat:   transport.Seat(data[0]),
			path:   transport.Path(data[1]),
			rtt:    time.Duration(binary.BigEndian.Uint16(data[2:])) * time.Millisecond,
			jitter: time.Duration(data[4]) * time.Millisecond,
			loss:   float64(data[5]) / lossSteps,
		}
		if e.path > transport.PathServerRelay || e.loss > 1 {
			return nil, false
		}
		entries = append(entries, e)
	}
	return entries, true
}
