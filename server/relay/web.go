package relay

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
)

// Connect returns a stream that speaks TURN as TCP does, for a client that has come by way of HTTP. The
// stream ends at once if the client is past its limit.
func (r *Relay) Connect(client netip.Addr) (net.Conn, error) {
	near, far := net.Pipe()
	// Pion tells clients apart by both ends' addresses, and this package by the far one. Behind a proxy
	// there is no port to go by.
	n := r.web.count.Add(1)
	conn := webConn{
		Conn:   far,
		local:  &net.TCPAddr{IP: binary.BigEndian.AppendUint64(make([]byte, 8), n)},
		remote: &net.TCPAddr{IP: client.AsSlice(), Zone: strconv.FormatUint(n, 10)},
	}
	select {
	case r.web.conns <- conn:
		return near, nil
	case <-r.web.closed:
		return nil, errors.New("the relay is closed")
	}
}

type webConn struct {
	net.Conn
	local, remote net.Addr
}

func (c webConn) LocalAddr() net.Addr  { return c.local }
func (c webConn) RemoteAddr() net.Addr { return c.remote }

// A webListener accepts what Connect makes.
type webListener struct {
	conns   chan net.Conn
	count   atomic.Uint64
	closed  chan struct{}
	closing sync.Once
}

func (l *webListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *webListener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (*webListener) Addr() net.Addr { return &net.TCPAddr{} }
