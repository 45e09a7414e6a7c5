package relay

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/turn/v5"
	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/reflector"
)

const (
	// bindAttempts nearly always finds a port while a tenth of the range is free.
	bindAttempts = 64
	// packetOverhead is charged for IP and UDP headers, so that tiny packets are not free.
	packetOverhead = 28
)

var errUDPOnly = errors.New("only UDP is relayed")

func userOf(client net.Addr) string {
	return netio.AddrPort(client).Addr().WithZone("").String() + " " + client.Network() + client.String()
}

func addressOf(user string) netip.Addr {
	text, _, _ := strings.Cut(user, " ")
	a, _ := netip.ParseAddr(text)
	return a
}

// datagrams is a UDP socket, or a virtual one.
type datagrams interface {
	ReadFrom(b []byte) (int, netip.AddrPort, error)
	WriteTo(b []byte, to netip.AddrPort) error
	LocalAddr() netip.AddrPort
	Close() error
}

// A socket is the peers' side of one allocation.
type socket struct {
	conn  datagrams
	relay *Relay
	user  string
	// public is where peers reach it, and inside where this machine does.
	public, inside netip.AddrPort
	bandwidth      *rate.Limiter
	grants         atomic.Int32
	closed         sync.Once
}

func newBandwidth(bytesPerSecond int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(bytesPerSecond), max(bytesPerSecond, 2*maxPacket))
}

// An allocator makes sockets for pion.
type allocator struct{ *Relay }

func (allocator) Validate() error { return nil }

func (allocator) AllocateListener(turn.AllocateListenerConfig) (net.Listener, net.Addr, error) {
	return nil, nil, errUDPOnly
}

func (allocator) AllocateConn(turn.AllocateConnConfig) (net.Conn, error) { return nil, errUDPOnly }

func (a allocator) AllocatePacketConn(c turn.AllocateListenerConfig) (net.PacketConn, net.Addr, error) {
	r := a.Relay
	family := slices.IndexFunc(r.config.IPs, func(ip reflector.IP) bool { return ip.Public.Is4() == (c.Network == "udp4") })
	if family < 0 {
		return nil, nil, errors.New("the relay has no address of that family")
	}
	client, ip := addressOf(c.UserID), r.config.IPs[family]
	if !r.allocations.Take(client) {
		return nil, nil, errors.New("the limit of allocations is reached")
	}
	r.binding.Lock()
	defer r.binding.Unlock()
	conn, err := r.bind(ip.Local, uint16(c.RequestedPort))
	if err != nil {
		r.allocations.Release(client)
		return nil, nil, err
	}
	inside := ip.Local
	if inside == netip.IPv4Unspecified() {
		inside = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	} else if inside == netip.IPv6Unspecified() {
		inside = netip.IPv6Loopback()
	}
	port := conn.LocalAddr().Port()
	s := &socket{
		conn: conn, relay: r, user: c.UserID, bandwidth: newBandwidth(r.config.BandwidthEach),
		public: netip.AddrPortFrom(ip.Public, port), inside: netip.AddrPortFrom(inside, port),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.users[s.user], r.ports[port] = s, s
	return s, net.UDPAddrFromAddrPort(s.public), nil
}

// bind takes the wanted port, or with none a random one, which keeps others from guessing it.
func (r *Relay) bind(local netip.Addr, wanted uint16) (conn datagrams, err error) {
	ports := r.config.Ports
	for range bindAttempts {
		port := wanted
		if wanted == 0 {
			port = ports.First + uint16(rand.IntN(int(ports.Last-ports.First)+1))
		}
		switch {
		case !ports.contains(port) || r.socketAt(port) != nil:
			err = netio.ErrAddrInUse
		case r.config.Virtual.IsValid():
			conn, err = newVirtualConn(r, netip.AddrPortFrom(local, port)), nil
		default:
			conn, err = netio.Of(r.config.Network).ListenUDP(netip.AddrPortFrom(local, port), netio.UDPOptions{})
		}
		if wanted != 0 || !errors.Is(err, netio.ErrAddrInUse) {
			break
		}
	}
	return conn, err
}

func (r *Relay) socketOf(user string) *socket {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.users[user]
}

func (r *Relay) socketAt(port uint16) *socket {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.ports[port]
}

// admit charges a packet to the allocation and to the whole relay.
func (s *socket) admit(size int) bool {
	now, counters := time.Now(), s.relay.config.Counters
	if !s.bandwidth.AllowN(now, size+packetOverhead) || !s.relay.bandwidth.AllowN(now, size+packetOverhead) {
		counters.Limited.Add(1)
		return false
	}
	counters.Packets.Add(1)
	counters.Bytes.Add(uint64(size))
	return true
}

func (s *socket) ReadFrom(b []byte) (int, net.Addr, error) {
	for {
		n, from, err := s.conn.ReadFrom(b)
		if err != nil {
			return 0, nil, err
		}
		if s.admit(n) {
			return n, net.UDPAddrFromAddrPort(s.relay.origin(from)), nil
		}
	}
}

func (s *socket) WriteTo(b []byte, peer net.Addr) (int, error) {
	to, ok := s.relay.route(netio.AddrPort(peer))
	if !ok {
		s.relay.config.Counters.Forbidden.Add(1)
	} else if s.admit(len(b)) {
		return len(b), s.conn.WriteTo(b, to)
	}
	return len(b), nil
}

func (s *socket) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(s.public) }

// Pion sets no deadlines on this side.
func (*socket) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*socket) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*socket) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

func (s *socket) Close() error {
	s.closed.Do(func() {
		r := s.relay
		r.allocations.Release(addressOf(s.user))
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.ports, s.public.Port())
		if r.users[s.user] == s {
			delete(r.users, s.user)
		}
	})
	return s.conn.Close()
}
