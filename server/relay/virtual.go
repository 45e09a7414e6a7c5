package relay

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"

	"github.com/muster/muster/internal/netio"
)

// A relay with no UDP gives out virtual addresses, which only its own clients and those of its fellow
// instances can send to. Each instance draws one IP address. Between instances, a packet is:
//
//	to port:2 | from address:4 | from port:2 | payload

const (
	envelopeSize = 8
	// virtualDepth is how many packets wait for a client that is slow to read, as in a socket's buffer.
	virtualDepth = 256
)

// NewVirtualIP draws an address from netio.VirtualRange.
func NewVirtualIP() netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, 0xF0<<24+rand.Uint32N(15<<24))))
}

type datagram struct {
	from netip.AddrPort
	data []byte
}

// A virtualConn stands in for an allocation's UDP socket.
type virtualConn struct {
	relay   *Relay
	addr    netip.AddrPort
	arrived chan datagram
	closed  chan struct{}
	closing sync.Once
}

func newVirtualConn(r *Relay, addr netip.AddrPort) *virtualConn {
	return &virtualConn{relay: r, addr: addr, arrived: make(chan datagram, virtualDepth), closed: make(chan struct{})}
}

func (c *virtualConn) ReadFrom(b []byte) (int, netip.AddrPort, error) {
	select {
	case d := <-c.arrived:
		return copy(b, d.data), d.from, nil
	case <-c.closed:
		return 0, netip.AddrPort{}, net.ErrClosed
	}
}

func (c *virtualConn) WriteTo(b []byte, to netip.AddrPort) error {
	envelope := binary.BigEndian.AppendUint16(make([]byte, 0, envelopeSize+len(b)), to.Port())
	envelope = binary.BigEndian.AppendUint16(append(envelope, c.addr.Addr().AsSlice()...), c.addr.Port())
	if envelope = append(envelope, b...); to.Addr() == c.addr.Addr() {
		c.relay.Deliver(envelope)
	} else {
		c.relay.config.Forward(to.Addr(), envelope)
	}
	return nil
}

func (c *virtualConn) LocalAddr() netip.AddrPort { return c.addr }

func (c *virtualConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

// Deliver takes what another instance gave to its Forward. It does not wait.
func (r *Relay) Deliver(envelope []byte) {
	if len(envelope) < envelopeSize {
		return
	}
	from := netip.AddrPortFrom(netip.AddrFrom4([4]byte(envelope[2:])), binary.BigEndian.Uint16(envelope[6:]))
	s := r.socketAt(binary.BigEndian.Uint16(envelope))
	if s == nil || !netio.VirtualRange.Contains(from.Addr()) {
		return
	}
	if c, ok := s.conn.(*virtualConn); ok {
		select {
		case c.arrived <- datagram{from, bytes.Clone(envelope[envelopeSize:])}:
		default:
			r.config.Counters.Limited.Add(1)
		}
	}
}
