package netio

import (
	"context"
	"net"
	"net/netip"
	"time"
)

// dialStagger is the head start that each of a name's addresses has on the next (RFC 8305).
const dialStagger = 250 * time.Millisecond

// Dial connects by TCP to "host:port", racing the host's addresses.
func Dial(ctx context.Context, h Handle, hostPort string) (TCPConn, error) {
	addrs, err := resolveFamily(ctx, h, hostPort)
	if err != nil {
		return nil, err
	}
	type attempt struct {
		conn TCPConn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts := make(chan attempt)
	var winner TCPConn
	for running := 0; running > 0 || len(addrs) > 0; {
		var next <-chan time.Time
		if len(addrs) > 0 {
			go func(to netip.AddrPort) {
				conn, err := Of(h).DialTCP(ctx, to)
				attempts <- attempt{conn, err}
			}(addrs[0])
			running, addrs, next = running+1, addrs[1:], time.After(dialStagger)
		}
		select {
		case <-next:
		case a := <-attempts:
			running--
			switch {
			case a.err == nil && winner == nil:
				winner, addrs = a.conn, nil
				cancel()
			case a.err == nil:
				a.conn.Close()
			case err == nil:
				err = a.err
			}
		}
	}
	if winner == nil {
		return nil, err
	}
	return winner, nil
}

// PacketConn presents c as a net.PacketConn with *net.UDPAddr addresses, for libraries that want one.
func PacketConn(c UDPConn) net.PacketConn { return packetConn{c} }

type packetConn struct{ UDPConn }

func (c packetConn) ReadFrom(b []byte) (int, net.Addr, error) {
	n, from, err := c.UDPConn.ReadFrom(b)
	if err != nil {
		return 0, nil, err
	}
	return n, net.UDPAddrFromAddrPort(from), nil
}

func (c packetConn) WriteTo(b []byte, to net.Addr) (int, error) {
	if err := c.UDPConn.WriteTo(b, AddrPort(to)); err != nil {
		return 0, err
	}
	return len(b), nil
}

func (c packetConn) LocalAddr() net.Addr {
	local := c.UDPConn.LocalAddr()
	if !local.Addr().IsValid() {
		local = netip.AddrPortFrom(netip.IPv6Unspecified(), local.Port())
	}
	return net.UDPAddrFromAddrPort(local)
}

func (c packetConn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// SetWriteDeadline has nothing to limit, as writes do not wait.
func (c packetConn) SetWriteDeadline(time.Time) error { return nil }
