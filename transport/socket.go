package transport

import (
	"net/netip"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/link"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/relay"
)

// readSize holds any packet of ours, and shows one that is too long as such.
const readSize = 1500

// A socket is the game's port, or one opened for a hard punch. It closes with its last user.
type socket struct {
	m     *Mesh
	conn  netio.UDPConn
	users int
	// tracker, if set, follows the socket's public address. heard is called with each of its answers.
	tracker *punch.Tracker
	heard   func(now time.Time)
}

func (m *Mesh) openSocket(port uint16) (*socket, error) {
	conn, err := m.network.ListenUDP(netip.AddrPortFrom(m.config.Bind, port), netio.UDPOptions{})
	if err != nil {
		return nil, err
	}
	s := &socket{m: m, conn: conn, users: 1}
	m.sockets[s] = struct{}{}
	m.workers.Go(s.read)
	return s, nil
}

func (s *socket) release() {
	if s.users--; s.users == 0 {
		s.close()
	}
}

func (s *socket) close() {
	s.users = 0
	delete(s.m.sockets, s)
	s.flushHeld()
	s.conn.Close()
}

func (s *socket) read() {
	netio.EachDatagram(s.conn, readSize, func(packet []byte, from netip.AddrPort) {
		s.m.mu.Lock()
		defer s.m.mu.Unlock()
		if s.users > 0 {
			s.receive(time.Now(), from, packet)
		}
	})
}

func (s *socket) receive(now time.Time, from netip.AddrPort, packet []byte) {
	m := s.m
	switch {
	case m.config.LANOnly && !m.nearby(from.Addr()):
		m.stats.Unauthentic++
	case len(packet) > 0 && packet[0] >= handshake.TypeInitiation:
		m.receive(now, way{socket: s, addr: from}, packet)
	case s.tracker != nil && s.tracker.Handle(now, from, packet):
		m.hear(now)
		s.heard(now)
	case s == m.main && m.relays.Handle(now, from, packet), m.self.ruler.Handle(packet):
	default:
		m.stats.Malformed++
	}
}

// write sends one datagram. A zero ttl is the system's default.
func (s *socket) write(packet []byte, to netip.AddrPort, ttl int) {
	if s.m.config.Simulate != (Simulation{}) {
		s.m.worsen(heldPacket{socket: s, data: packet, to: to, ttl: ttl})
	} else {
		s.writeNow(packet, to, ttl)
	}
}

func (s *socket) writeNow(packet []byte, to netip.AddrPort, ttl int) {
	var err error
	if ttl == 0 {
		err = s.conn.WriteTo(packet, to)
	} else {
		err = s.conn.WriteWith(packet, to, netio.WriteOptions{TTL: ttl})
	}
	if err != nil {
		s.m.stats.SendErrors++
	}
}

// track sends the STUN requests that are due, and returns when the next will be.
func (s *socket) track(now time.Time) time.Time {
	return s.tracker.Poll(now, func(request []byte, to netip.AddrPort) { s.write(request, to, 0) })
}

// A way is one means of getting a packet to a peer, and of telling where one came from. It is one of:
// an address, and a socket or an allocation; a player who relays, and the peer's tag; or a carrier of signals.
type way struct {
	socket     *socket
	allocation *relay.Allocation
	addr       netip.AddrPort
	via        *peer
	far        relay.Tag
	carrier    *carrier
}

// addressed reports whether packets by w name a source address, which may be forged.
func (w way) addressed() bool { return w.addr.IsValid() }

func (m *Mesh) send(w way, packet []byte) {
	switch {
	case len(packet) == 0:
	case w.socket != nil:
		w.socket.write(packet, w.addr, 0)
	case w.allocation != nil:
		if !w.allocation.Send(time.Now(), w.addr, packet) {
			m.stats.Overflow++
		}
	case w.carrier != nil:
		w.carrier.post(packet)
	case w.via != nil && w.via.canRelay():
		m.frame = relay.AppendFrame(m.frame[:0], relay.TypeForward, w.far, packet)
		m.send(w.via.active.way, m.frame)
	}
}

// receive takes one of Muster's own packets.
func (m *Mesh) receive(now time.Time, w way, packet []byte) {
	if len(packet) == 0 || len(packet) > link.MaxDatagram {
		m.stats.Malformed++
		return
	}
	if link.IsPacket(packet) {
		if r := m.sources[w]; r != nil {
			r.peer.receiveData(now, r, packet)
		} else {
			m.stats.Unauthentic++
		}
		return
	}
	var err error
	switch kind := packet[0]; {
	case kind == handshake.TypeControl:
		err = m.receiveControl(now, w, packet)
	case kind == handshake.TypeResponse:
		err = m.receiveResponse(now, w, packet)
	case kind == handshake.TypeNotice:
		err = m.receiveNotice(now, w, packet)
	case kind == handshake.TypeInitiation && !w.addressed():
		_, err = m.receiveInitiation(now, arrival{way: w}, nil, packet)
	case !w.addressed():
		err = handshake.ErrMalformed
	case kind == handshake.TypeKnock:
		err = m.receiveKnock(now, w, packet)
	case kind == handshake.TypeQuery:
		err = m.receiveQuery(now, w, packet)
	case kind == handshake.TypeAnswer:
		err = m.receiveAnswer(now, w, packet)
	case kind == relay.TypeForward, kind == relay.TypeForwarded:
		err = m.receiveFrame(now, w, packet)
	default:
		err = handshake.ErrMalformed
	}
	if err != nil {
		m.count(err)
	}
}

// receiveFrame passes a packet on to another peer, or takes one that was passed on. Frames are not
// authenticated, as what they hold is; they count only on a proven route of a linked peer.
func (m *Mesh) receiveFrame(now time.Time, w way, frame []byte) error {
	tag, packet, ok := relay.ParseFrame(frame)
	if !ok {
		return handshake.ErrMalformed
	}
	r := m.sources[w]
	if r == nil || !r.proven() {
		return handshake.ErrUnauthentic
	}
	if frame[0] == relay.TypeForwarded {
		m.receive(now, way{via: r.peer, far: tag}, packet)
		return nil
	}
	if m.config.NoRelay {
		return nil
	}
	for _, to := range m.all {
		if to.key.tag() == tag && to != r.peer && to.canRelay() {
			if !r.peer.forwards.AllowN(now, len(frame)) {
				m.stats.Overflow++
				return nil
			}
			m.stats.Relayed++
			m.frame = relay.AppendFrame(m.frame[:0], relay.TypeForwarded, r.peer.key.tag(), packet)
			m.send(to.active.way, m.frame)
			break
		}
	}
	return nil
}
