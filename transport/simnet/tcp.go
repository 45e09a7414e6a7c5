package simnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/netio"
)

// backlog is how many connections may wait for Accept. Further ones are ignored, and try again.
const backlog = 4096

type listener struct {
	stack     *stack
	local     netip.AddrPort
	pending   []*stream
	closed    bool
	accepting waiter
}

func (s *stack) ListenTCP(wanted netip.AddrPort) (net.Listener, error) {
	s.inet.lock()
	defer s.inet.unlock()
	local, err := s.bind(wanted, func(a netip.AddrPort) bool {
		return slices.ContainsFunc(s.listeners[a.Port()], func(l *listener) bool { return overlap(a.Addr(), l.local.Addr()) })
	})
	if err != nil {
		return nil, fmt.Errorf("listen on TCP port %d: %w", wanted.Port(), err)
	}
	l := &listener{stack: s, local: local}
	l.accepting.init(s.inet)
	s.listeners[local.Port()] = append(s.listeners[local.Port()], l)
	return l, nil
}

func (l *listener) Accept() (net.Conn, error) {
	l.stack.inet.lock()
	defer l.stack.inet.unlock()
	_ = l.accepting.await(func() bool { return l.closed || len(l.pending) > 0 }) // It has no deadline.
	if l.closed {
		return nil, net.ErrClosed
	}
	c := l.pending[0]
	l.pending = l.pending[1:]
	return c, nil
}

func (l *listener) Addr() net.Addr {
	if !l.local.Addr().IsValid() {
		return &net.TCPAddr{IP: net.IPv6unspecified, Port: int(l.local.Port())}
	}
	return net.TCPAddrFromAddrPort(l.local)
}

func (l *listener) Close() error {
	l.stack.inet.lock()
	defer l.stack.inet.unlock()
	if l.closed {
		return net.ErrClosed
	}
	l.closed = true
	unbind(l.stack.listeners, l.local.Port(), l)
	for _, c := range l.pending {
		c.reset()
	}
	l.accepting.wake()
	return nil
}

func (s *stack) DialTCP(ctx context.Context, to netip.AddrPort) (netio.TCPConn, error) {
	return s.DialTCPFrom(ctx, netip.Addr{}, to)
}

func (s *stack) DialTCPFrom(ctx context.Context, from netip.Addr, to netip.AddrPort) (netio.TCPConn, error) {
	s.inet.lock()
	defer s.inet.unlock()
	c, err := s.dial(ctx, from, netip.AddrPortFrom(to.Addr().Unmap(), to.Port()))
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: err}
	}
	return c, nil
}

func (s *stack) dial(ctx context.Context, from netip.Addr, to netip.AddrPort) (*stream, error) {
	_, from, err := s.path(from, to.Addr(), 0)
	if err != nil {
		return nil, err
	}
	local, err := s.bind(netip.AddrPortFrom(from, 0), func(a netip.AddrPort) bool {
		return a == to || s.streams[[2]netip.AddrPort{a, to}] != nil
	})
	if err != nil {
		return nil, err
	}
	c := s.newStream(local, to)
	c.enqueue(segmentOpen, nil)
	defer context.AfterFunc(ctx, c.writing.lockAndWake)()
	_ = c.writing.await(func() bool { return c.established || c.err != nil || ctx.Err() != nil }) // It has no deadline yet.
	switch {
	case ctx.Err() != nil:
		c.reset()
		return nil, ctx.Err()
	case c.established:
		return c, nil
	case errors.Is(c.err, errReset):
		return nil, netio.ErrRefused
	default:
		return nil, c.err
	}
}

func (s *stack) inputTCP(p *packet) {
	c := s.streams[[2]netip.AddrPort{p.to, p.from}]
	if c == nil && p.segment.kind == segmentOpen {
		ls := s.listeners[p.to.Port()]
		if i := slices.IndexFunc(ls, func(l *listener) bool { return covers(l.local.Addr(), p.to.Addr()) }); i >= 0 {
			if len(ls[i].pending) >= backlog {
				return
			}
			c = s.newStream(p.to, p.from)
			ls[i].pending = append(ls[i].pending, c)
			ls[i].accepting.wake()
		}
	}
	if c != nil {
		c.input(p.segment, p.data)
	} else if p.segment.kind != segmentReset && p.segment.kind != segmentAck {
		s.sendSegment(p.to, p.from, segment{kind: segmentReset}, nil)
	}
}

// sendSegment ignores a missing route, which to TCP is one more lost packet.
func (s *stack) sendSegment(from, to netip.AddrPort, seg segment, data []byte) {
	_ = s.output(&packet{from: from, to: to, tcp: true, segment: seg, data: data}, netio.WriteOptions{})
}
