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
// each player a source of its own. It spans all of a share's ports.
type flow struct {
	t      *Tunnel
	peer   *peer
	share  *share
	key    flowKey
	active time.Time
	end    flowEnd
}

// A flowEnd is the part of a flow that faces the game on this computer.
type flowEnd interface {
	// deliver hands the game a datagram that names one of the sharer's ports, and reports whether it could.
	deliver(port uint16, data []byte) bool
	close()
}

// newFlow returns nil at the limit.
func (t *Tunnel) newFlow(p *peer, s *share, key flowKey) *flow {
	if t.flows >= maxFlows || len(p.flows) >= maxPeerFlows {
		var idlest *flow
		for _, f := range p.flows {
			if idlest == nil || f.active.Before(idlest.active) {
				idlest = f
			}
		}
		if idlest == nil || time.Since(idlest.active) < flowYields {
			s.traffic.Dropped++
			return nil
		}
		idlest.close()
	}
	p.flows[key] = &flow{t: t, peer: p, share: s, key: key}
	t.flows++
	s.traffic.Connections++
	return p.flows[key]
}

func (f *flow) close() {
	delete(f.peer.flows, f.key)
	f.end.close()
	f.t.flows--
	f.share.traffic.Connections--
}

func (f *flow) send(port uint16, data []byte) {
	f.active = time.Now()
	out := frame{kind: kindDatagram, fromGuest: f.key.guest, id: f.key.id, share: f.share.id.Number, port: port, data: data}
	if f.peer.present && f.t.trySend(datagramChannel, f.peer, out) {
		f.share.traffic.Sent += uint64(len(data))
	} else {
		f.share.traffic.Dropped++
	}
}

func (t *Tunnel) takeDatagram(p *peer, in frame) {
	key := flowKey{in.id, !in.fromGuest}
	f := p.flows[key]
	if h := t.hostedAs(in.share); f == nil && in.fromGuest && h != nil {
		if _, shared := h.target(Port{UDP, in.port}); !shared {
			return
		}
		if f = t.newFlow(p, &h.share, key); f != nil {
			f.end = &serverEnd{flow: f, hosted: h, conns: map[netip.Addr]netio.UDPConn{}, answered: map[uint16]answerer{}}
		}
	}
	if f == nil {
		return
	}
	if f.active = time.Now(); f.end.deliver(in.port, in.data) {
		f.share.traffic.Received += uint64(len(in.data))
	} else {
		f.share.traffic.Dropped++
	}
}

// eachDatagram calls take for what this computer's programs send to conn, until it is closed.
func (t *Tunnel) eachDatagram(conn netio.UDPConn, take func(data []byte, from netip.AddrPort)) {
	t.workers.Go(func() {
		netio.EachDatagram(conn, maxDatagram, func(data []byte, from netip.AddrPort) {
			if t.computer.owns(from.Addr()) {
				take(data, from)
			}
		})
	})
}

// A source names a socket of the guest's game. Its address is left out: the same socket has one when it
// searches the LAN, and another when it sends to loopback.
type source struct {
	port uint16
	is6  bool
}

// A clientEnd is a flow's end at the guest.
type clientEnd struct {
	t      *Tunnel
	remote *remote
	source source
	game   netip.AddrPort
	via    netip.Addr // the loopback address that the game last sent to
}

// forwardDatagrams carries what this computer's programs send to in. The answers come from via, so a game
// that searched learns a loopback address. At the sharer a search arrives as a unicast, and so goes no further.
func (t *Tunnel) forwardDatagrams(r *remote, port uint16, d *door, in netio.UDPConn, via netip.Addr) {
	d.sockets = append(d.sockets, in)
	t.eachDatagram(in, func(data []byte, from netip.AddrPort) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if r.doors[Port{UDP, port}] != d || r.announcer != nil && from == r.announcer.LocalAddr() {
			return
		}
		src := source{from.Port(), from.Addr().Is6()}
		f := r.sources[src]
		if f == nil {
			if f = t.newFlow(r.peer, &r.share, r.peer.freshKey()); f == nil {
				return
			}
			f.end, r.sources[src] = &clientEnd{t: t, remote: r, source: src}, f
		}
		end := f.end.(*clientEnd)
		end.game, end.via, d.active = from, via, time.Now()
		f.send(port, data)
	})
}

func (e *clientEnd) deliver(number uint16, data []byte) bool {
	port := Port{UDP, number}
	if e.remote.doors[port] == nil && (number == 0 || e.t.openDoor(e.remote, port, false) != nil) {
		return false
	}
	d := e.remote.doors[port]
	conn := d.udp[e.via]
	d.active = time.Now()
	// Windows will not send from loopback to its other addresses. A socket that broadcasts hears loopback too.
	return conn != nil && (conn.WriteTo(data, e.game) == nil || conn.WriteTo(data, netip.AddrPortFrom(e.via, e.game.Port())) == nil)
}

func (e *clientEnd) close() { delete(e.remote.sources, e.source) }

// A serverEnd is a flow's end at the sharer.
type serverEnd struct {
	*flow
	hosted *hosted
	conns  map[netip.Addr]netio.UDPConn // by address: one, unless the game's ports are in both families
	// answered are the ports that are not shared but have sent to this flow. As behind a NAT, the guest may answer those.
	answered map[uint16]answerer
}

type answerer struct {
	from netip.AddrPort
	conn netio.UDPConn
}

func (e *serverEnd) deliver(port uint16, data []byte) bool {
	c := e.t.computer
	to, shared := e.hosted.target(Port{UDP, port})
	if !shared {
		a, ok := e.answered[port]
		return ok && a.conn.WriteTo(data, a.from) == nil
	}
	from := c.source(e.peer.address, to.Addr())
	if e.conns[from] == nil {
		conn, err := c.ListenUDP(netip.AddrPortFrom(from, 0), netio.UDPOptions{})
		if err != nil {
			return false
		}
		e.conns[from] = conn
		e.t.eachDatagram(conn, func(data []byte, from netip.AddrPort) { e.answer(conn, data, from) })
	}
	return c.send(e.conns[from], data, to) == nil
}

// answer passes on what the game sends. From a program that is followed, it must come from that program.
func (e *serverEnd) answer(conn netio.UDPConn, data []byte, from netip.AddrPort) {
	t, port := e.t, Port{UDP, from.Port()}
	t.mu.Lock()
	defer t.mu.Unlock()
	_, shared := e.hosted.target(port)
	if !shared && e.answered[port.Number].from != from {
		t.mu.Unlock()
		games := t.isGames(e.hosted, port.Number, conn.LocalAddr())
		t.mu.Lock()
		if _, shared = e.hosted.target(port); !shared && games && len(e.answered) < MaxPorts && t.mayLeadTo(port) == nil {
			e.answered[port.Number] = answerer{from, conn}
		}
	}
	if (shared || e.answered[port.Number].from == from) && e.peer.flows[e.key] == e.flow {
		e.send(port.Number, data)
	}
}

// isGames reports whether a UDP port that is not shared, and has sent to player, may be taken for the game's.
func (t *Tunnel) isGames(h *hosted, port uint16, player netip.AddrPort) bool {
	program, picked := h.locator.(*followed)
	if !picked {
		return true
	}
	t.look(h) // It may have opened the port to everyone just now.
	h.looking.Lock()
	defer h.looking.Unlock()
	return program.Talks(port, player)
}

// forgetClosed drops the ports that have closed since they answered, before another program can take one.
func (e *serverEnd) forgetClosed() {
	for number, a := range e.answered {
		if !e.t.computer.serves(Port{UDP, number}, a.from.Addr()) {
			delete(e.answered, number)
		}
	}
}

func (e *serverEnd) close() {
	for _, conn := range e.conns {
		conn.Close()
	}
}
