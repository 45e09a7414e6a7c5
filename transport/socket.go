package transport

import (
	"net/netip"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/path"
)

const (
	// readSize holds any packet of ours, and shows one that is too long as such.
	readSize = 1500
	// bulkPacket is the size from which packets go to a socket together. Smaller ones leave one by one, so
	// that nothing on the way treats a message's shards as a unit.
	bulkPacket = 1100
	// maxQueued bounds the bytes that wait for the goroutine that is writing.
	maxQueued = 4 << 20
)

// sockets are the game's port and those of hard punches. They are opened, written and closed without the
// mesh's lock, which guards the rest.
type sockets struct {
	config  *Config
	lock    sync.Locker
	workers *sync.WaitGroup
	receive func(now time.Time, from path.Endpoint, packet []byte)

	main    netio.UDPConn
	fresh   map[path.SocketID]netio.UDPConn
	opening []path.SocketID
	closed  bool

	simulator       simulator
	queued, spare   batch
	writing         bool
	writer          writer // belongs to the goroutine that is writing
	failed, dropped uint64
}

// open opens a socket in the background. Those that are asked for together are reported together.
func (s *sockets) open(id path.SocketID, opened func(time.Time, path.SocketID, uint16) bool) {
	if s.opening = append(s.opening, id); len(s.opening) > 1 {
		return
	}
	s.workers.Go(func() {
		s.lock.Lock()
		ids := s.opening
		s.opening = nil
		s.lock.Unlock()
		conns := make([]netio.UDPConn, len(ids))
		for i := range conns {
			conns[i], _ = s.config.listen(0) // nil if the system has no more
		}
		s.lock.Lock()
		defer s.lock.Unlock()
		for i, conn := range conns {
			if conn == nil {
				opened(time.Now(), ids[i], 0)
			} else if s.fresh[ids[i]] = conn; s.closed || !opened(time.Now(), ids[i], conn.LocalAddr().Port()) {
				s.close(ids[i])
			} else {
				s.read(ids[i], conn)
			}
		}
	})
}

func (s *sockets) read(id path.SocketID, conn netio.UDPConn) {
	s.workers.Go(func() {
		netio.EachDatagram(conn, readSize, func(packet []byte, from netip.AddrPort) {
			s.lock.Lock()
			defer s.lock.Unlock()
			if !s.closed && s.conn(id) != nil {
				s.receive(time.Now(), path.Endpoint{Socket: id, Addr: from}, packet)
			}
		})
	})
}

func (s *sockets) conn(id path.SocketID) netio.UDPConn {
	if id == path.MainSocket {
		return s.main
	}
	return s.fresh[id]
}

// close sends the socket's delayed packets early, as its goodbyes are among them.
func (s *sockets) close(id path.SocketID) {
	if conn := s.conn(id); conn != nil {
		delete(s.fresh, id)
		s.simulator.release(func(p heldPacket) bool { return p.conn == conn }, s.queue)
		s.queued.writes = append(s.queued.writes, write{conn: conn})
	}
}

func (s *sockets) closeAll() {
	for id := range s.fresh {
		s.close(id)
	}
	s.close(path.MainSocket)
	s.closed = true
}

// write queues one datagram. A zero ttl is the system's default.
func (s *sockets) write(to path.Endpoint, packet []byte, ttl int) {
	switch w := (write{s.conn(to.Socket), to.Addr, ttl, len(packet), len(packet)}); {
	case w.conn == nil || s.closed:
	case s.config.Simulate == Simulation{}:
		s.queue(w, packet)
	case !s.simulator.hold(time.Now(), s.config.Simulate, w, packet):
		s.dropped++
	}
}

func (s *sockets) queue(w write, packet []byte) {
	b := &s.queued
	if len(b.bytes) > maxQueued {
		s.dropped++
		return
	}
	b.bytes = append(b.bytes, packet...)
	if n := len(b.writes); n > 0 {
		last := &b.writes[n-1]
		if last.segment >= max(bulkPacket, w.size) && last.size%last.segment == 0 && last.size < netio.MaxSegments*last.segment &&
			last.conn == w.conn && last.to == w.to && last.ttl+w.ttl == 0 {
			last.size += w.size
			return
		}
	}
	b.writes = append(b.writes, w)
}

// deadline is when advance has a delayed packet to send.
func (s *sockets) deadline() time.Time { return s.simulator.next() }

func (s *sockets) advance(now time.Time) {
	s.simulator.release(func(p heldPacket) bool { return !p.at.After(now) }, s.queue)
}

// flush lets go of the lock, and writes what is queued, unless another goroutine is writing: that one will.
func (s *sockets) flush(mu *sync.Mutex) {
	// A caller has work of its own, and is not kept writing for others for long.
	const mostTurns = 4
	for turn := 0; !s.writing && len(s.queued.writes) > 0; turn++ {
		if turn == mostTurns {
			go func() {
				mu.Lock()
				s.flush(mu)
			}()
			break
		}
		b := s.queued
		s.queued, s.writing = s.spare, true
		mu.Unlock()
		failed := s.writer.write(b)
		mu.Lock()
		s.spare, s.writing, s.failed = batch{b.writes[:0], b.bytes[:0]}, false, s.failed+failed
	}
	mu.Unlock()
}
