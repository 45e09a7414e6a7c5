package share

import (
	"net/netip"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// maxDatagram is the most that UDP carries. With its header it fits an unreliable message.
	maxDatagram = 65507
	// flowIdle is the least that RFC 4787 lets a NAT keep a mapping, so every game copes with it.
	flowIdle = 2 * time.Minute
	// flowYields is the idle time after which a flow gives way to a new one at the limit. A game's
	// server browser may use a new socket for every search.
	flowYields = 5 * time.Second
)

// A flow joins one socket of the guest's game to one socket on the sharer's computer, which is what makes
// each player a source of its own.
type flow struct {
	t      *Tunnel
	peer   *peer
	share  *share
	key    flowKey
	source source
	conn   netio.UDPConn // at the guest, the share's listener
	active time.Time
}

// A source is the shared port, and the game's socket on this computer.
type source struct {
	port uint16
	game netip.AddrPort
}

func (t *Tunnel) roomForFlow(p *peer) bool {
	if t.flows < maxFlows && len(p.flows) < maxPeerFlows {
		return true
	}
	var idlest *flow
	for _, f := range p.flows {
		if idlest == nil || f.active.Before(idlest.active) {
			idlest = f
		}
	}
	if idlest == nil || time.Since(idlest.active) < flowYields {
		return false
	}
	idlest.close()
	return true
}

func (f *flow) open() *flow {
	f.peer.flows[f.key] = f
	if f.key.guest {
		f.share.sources[f.source] = f
	}
	f.t.flows++
	f.share.traffic.Connections++
	return f
}

func (f *flow) close() {
	delete(f.peer.flows, f.key)
	if f.key.guest {
		delete(f.share.sources, f.source)
	} else {
		f.conn.Close()
	}
	f.t.flows--
	f.share.traffic.Connections--
}

func (f *flow) send(data []byte) {
	f.active = time.Now()
	out := frame{kind: kindDatagram, fromGuest: f.key.guest, id: f.key.id, share: f.share.id.Number, port: f.source.port, data: data}
	if f.t.trySend(datagramChannel, f.peer, out) {
		f.share.traffic.Sent += uint64(len(data))
	} else {
		f.share.traffic.Dropped++
	}
}

// eachDatagram calls take, with t.mu held, for what arrives on conn until it is closed.
func (t *Tunnel) eachDatagram(conn netio.UDPConn, take func(data []byte, from netip.AddrPort)) {
	t.workers.Go(func() {
		netio.EachDatagram(conn, maxDatagram, func(data []byte, from netip.AddrPort) {
			t.mu.Lock()
			defer t.mu.Unlock()
			take(data, from)
		})
	})
}

// forwardDatagrams carries what this computer's programs send to in. The answers leave by out, so a game
// that searched by broadcast learns the loopback address. At the sharer a search arrives as a unicast, and
// so goes no further.
func (t *Tunnel) forwardDatagrams(s *share, port uint16, in, out netio.UDPConn) {
	s.sockets = append(s.sockets, in)
	t.eachDatagram(in, func(data []byte, from netip.AddrPort) {
		if s.local == nil || !netio.IsLocal(t.interfaces, from.Addr()) {
			return
		}
		f := s.sources[source{port, from}]
		if f == nil && t.roomForFlow(s.peer) {
			f = (&flow{t: t, peer: s.peer, share: s, key: s.peer.freshKey(), source: source{port, from}, conn: out}).open()
		}
		if f == nil {
			s.traffic.Dropped++
			return
		}
		f.send(data)
	})
}

func (t *Tunnel) takeDatagram(p *peer, in frame) {
	f := p.flows[flowKey{in.id, !in.fromGuest}]
	if f == nil && in.fromGuest {
		f = t.serveFlow(p, in)
	}
	if f == nil {
		return
	}
	f.active = time.Now()
	f.share.traffic.Received += uint64(len(in.data))
	// Windows will not send from loopback to its other addresses. A socket that broadcasts hears loopback too.
	if game := f.source.game; f.conn.WriteTo(in.data, game) != nil && f.conn.WriteTo(in.data, netip.AddrPortFrom(loopback, game.Port())) != nil {
		f.share.traffic.Dropped++
	}
}

func (t *Tunnel) serveFlow(p *peer, first frame) *flow {
	s := t.shared(first.share, Port{UDP, first.port})
	if s == nil {
		return nil
	}
	var conn netio.UDPConn
	if t.roomForFlow(p) {
		conn, _ = t.network.ListenUDP(netip.AddrPortFrom(loopback, 0), netio.UDPOptions{})
	}
	if conn == nil {
		s.traffic.Dropped++
		return nil
	}
	game := netip.AddrPortFrom(loopback, first.port)
	f := (&flow{t: t, peer: p, share: s, key: flowKey{id: first.id}, source: source{first.port, game}, conn: conn}).open()
	t.eachDatagram(conn, func(data []byte, from netip.AddrPort) {
		if from == game && p.flows[f.key] == f {
			f.send(data)
		}
	})
	return f
}
