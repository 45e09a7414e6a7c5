package simnet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// maxDatagram is the most that UDP carries over IPv4.
	maxDatagram = 65507
	// socketBuffer is the bytes, headers included, that may wait to be read. Later datagrams are dropped
	// and counted in Counters.Overflows.
	socketBuffer = 2 << 20
)

var errTooLong = errors.New("message too long")

type membership struct {
	group netip.Addr
	index int
}

type udpSocket struct {
	stack          *stack
	local          netip.AddrPort
	shared, closed bool
	groups         []membership
	queue          []*packet
	head, queued   int
	reading        waiter
	writeBy        time.Time
	// serve, if set, takes datagrams in place of the queue: a server that needs no goroutine.
	serve func(*packet)
}

func (s *stack) ListenUDP(local netip.AddrPort, o netio.UDPOptions) (netio.UDPConn, error) {
	s.inet.lock()
	defer s.inet.unlock()
	u, err := s.listenUDP(local, o.Shared || s.host.isGroup(local.Addr()))
	if err != nil {
		return nil, fmt.Errorf("listen on UDP port %d: %w", local.Port(), err)
	}
	return u, nil
}

func (s *stack) listenUDP(wanted netip.AddrPort, shared bool) (*udpSocket, error) {
	local, err := s.bind(wanted, func(a netip.AddrPort) bool {
		return slices.ContainsFunc(s.udp[a.Port()], func(other *udpSocket) bool {
			return wanted.Port() == 0 || (overlap(a.Addr(), other.local.Addr()) && (!shared || !other.shared))
		})
	})
	if err != nil {
		return nil, err
	}
	u := &udpSocket{stack: s, local: local, shared: shared}
	u.reading.init(s.inet)
	s.udp[local.Port()] = append(s.udp[local.Port()], u)
	return u, nil
}

// inputUDP gives a unicast to the socket bound most exactly, or else latest, and anything else to all.
func (s *stack) inputUDP(on *port, p *packet) {
	to := p.to.Addr()
	group := on.isGroup(to)
	var best *udpSocket
	for _, u := range s.udp[p.to.Port()] {
		switch {
		case !covers(u.local.Addr(), to):
		case !group:
			if best == nil || best.local.Addr() != to {
				best = u
			}
		case !to.IsMulticast() || slices.Contains(u.groups, membership{to, on.index}):
			u.accept(p)
		}
	}
	if best != nil {
		best.accept(p)
	}
}

func (u *udpSocket) accept(p *packet) {
	switch {
	case u.serve != nil:
		u.serve(p)
	case u.queued+p.size() > socketBuffer:
		u.stack.host.counters.Overflows++
	default:
		u.queued += p.size()
		u.queue = append(u.queue, u.stack.inet.clone(p))
		u.reading.wake()
	}
}

func (u *udpSocket) ReadFrom(b []byte) (int, netip.AddrPort, error) {
	n, info, err := u.ReadPacket(b)
	return n, info.From, err
}

func (u *udpSocket) ReadPacket(b []byte) (int, netio.PacketInfo, error) {
	n := u.stack.inet
	n.lock()
	defer n.unlock()
	err := u.reading.await(func() bool { return u.closed || u.head < len(u.queue) })
	if u.closed {
		err = net.ErrClosed
	}
	if err != nil {
		return 0, netio.PacketInfo{}, err
	}
	p := u.queue[u.head]
	defer n.release(p)
	u.queued -= p.size()
	if u.head++; 2*u.head >= len(u.queue) {
		u.queue, u.head = slices.Delete(u.queue, 0, u.head), 0
	}
	return copy(b, p.data), netio.PacketInfo{From: p.from, To: p.to.Addr(), Interface: p.index}, nil
}

func (u *udpSocket) WriteTo(b []byte, to netip.AddrPort) error {
	return u.WriteWith(b, to, netio.WriteOptions{})
}

func (u *udpSocket) WriteWith(b []byte, to netip.AddrPort, o netio.WriteOptions) error {
	u.stack.inet.lock()
	defer u.stack.inet.unlock()
	if err := u.stall(to.Addr()); err != nil {
		return err
	}
	return u.write(b, to, o)
}

func (u *udpSocket) write(b []byte, to netip.AddrPort, o netio.WriteOptions) error {
	switch {
	case u.closed:
		return net.ErrClosed
	case len(b) > maxDatagram:
		return errTooLong
	}
	return u.stack.output(&packet{from: u.local, to: netip.AddrPortFrom(to.Addr().Unmap(), to.Port()), data: b}, o)
}

func (u *udpSocket) JoinGroup(group netip.Addr, index int) error {
	u.stack.inet.lock()
	defer u.stack.inet.unlock()
	if !group.IsMulticast() || u.stack.host.portAt(index) == nil {
		return fmt.Errorf("cannot join %v on interface %d", group, index)
	}
	if m := (membership{group.WithZone(""), index}); !slices.Contains(u.groups, m) {
		u.groups = append(u.groups, m)
	}
	return nil
}

func (u *udpSocket) SetReadDeadline(t time.Time) error { return u.reading.setDeadline(t) }
func (u *udpSocket) LocalAddr() netip.AddrPort         { return u.local }

func (u *udpSocket) Close() error {
	u.stack.inet.lock()
	defer u.stack.inet.unlock()
	if u.closed {
		return net.ErrClosed
	}
	u.closed, u.queue, u.head = true, nil, 0
	unbind(u.stack.udp, u.local.Port(), u)
	u.reading.wake()
	return nil
}

func unbind[T comparable](table map[uint16][]T, port uint16, socket T) {
	if table[port] = slices.DeleteFunc(table[port], func(s T) bool { return s == socket }); len(table[port]) == 0 {
		delete(table, port)
	}
}
