package transport

import (
	"errors"
	"maps"
	"net/netip"
	"os"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/schedule"
)

const (
	// writeTime is how long the system may hold up a datagram, and so all that waits behind it.
	writeTime = 10 * time.Millisecond
	// An address to which a write hung is sent nothing for a pause that grows between these bounds.
	leastStall, mostStall = 50 * time.Millisecond, 2 * time.Second
)

// A batch is work for the sockets, in order.
type batch struct {
	writes []write
	bytes  []byte
}

// A write is the next size bytes of a batch, in datagrams of segment bytes. One of no bytes closes its socket.
type write struct {
	conn               netio.UDPConn
	to                 netip.AddrPort
	ttl, size, segment int
}

// A writer does batches. A write can hang for good on macOS, and for seconds on Windows to a neighbour who has
// gone, so it drops a packet that the system does not take.
type writer struct {
	conn     netio.UDPConn // the last that was given a deadline
	deadline time.Time
	stalled  map[netip.Addr]schedule.Retry
}

func (r *writer) write(b batch) (failed uint64) {
	for _, w := range b.writes {
		if w.size == 0 {
			w.conn.Close()
		} else if !r.send(w, b.bytes[:w.size]) {
			failed++
		}
		b.bytes = b.bytes[w.size:]
	}
	return failed
}

func (r *writer) send(w write, data []byte) bool {
	stall, stalled := r.stalled[w.to.Addr()]
	if stalled && time.Now().Before(stall.Next) {
		return false
	}
	err := r.try(w, data)
	if errors.Is(err, os.ErrDeadlineExceeded) && !stalled {
		err = r.try(w, data) // on a busy computer the deadline can pass before the write begins
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		now := time.Now()
		maps.DeleteFunc(r.stalled, func(_ netip.Addr, s schedule.Retry) bool { return now.Sub(s.Next) > time.Minute })
		stall.Ready(now, leastStall, mostStall)
		r.stalled[w.to.Addr()] = stall
	} else if stalled {
		delete(r.stalled, w.to.Addr())
	}
	return err == nil
}

func (r *writer) try(w write, data []byte) error {
	if w.conn != r.conn || time.Until(r.deadline) < writeTime/2 {
		r.conn, r.deadline = w.conn, time.Now().Add(writeTime)
		_ = w.conn.SetWriteDeadline(r.deadline) // fails only if it is closed
	}
	if w.ttl != 0 {
		return w.conn.WriteWith(data, w.to, netio.WriteOptions{TTL: w.ttl})
	}
	return netio.WriteSegments(w.conn, data, w.segment, w.to)
}
