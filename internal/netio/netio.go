// Package netio is the one seam between Muster and the operating system's network: sockets, interfaces,
// names and routes. No other package opens a socket or resolves a name, so whatever is given a simulated
// network cannot touch a real one. It knows nothing of the protocols that run on it.
//
// Addresses that it returns are never IPv4-mapped, and a link-local IPv6 address has its interface's name
// as its zone. IPv4 addresses work on a network that has only IPv6 and a NAT64.
package netio

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"
)

// Failures that callers act on, the same on every system. Test for them with errors.Is.
var (
	ErrAddrInUse = errors.New("the address is already in use")
	ErrNoRoute   = errors.New("no route to host")
	ErrRefused   = errors.New("connection refused")
)

// A Handle names a network. It has no methods, so public packages can pass it around without promising
// this package's interfaces to anyone. The zero Handle is the operating system's network.
type Handle struct{ network Network }

// Wrap returns the handle for n.
func Wrap(n Network) Handle { return Handle{n} }

// Of returns the network that h names.
func Of(h Handle) Network {
	if h.network == nil {
		return system{}
	}
	return h.network
}

// A Network is one computer's view of the network. It is safe for concurrent use.
type Network interface {
	// ListenUDP opens a socket. The zero netip.Addr binds every address of both families (IPv4 alone
	// where there is no IPv6); 0.0.0.0 and :: bind every address of one family. Port 0 is any free port.
	// A broadcast or multicast address binds, shared, only what is sent to it; on a system that cannot
	// do that, every IPv4 address.
	ListenUDP(local netip.AddrPort, o UDPOptions) (UDPConn, error)
	// ListenTCP binds as ListenUDP does. Every accepted connection is a TCPConn, and its addresses
	// are *net.TCPAddr.
	ListenTCP(local netip.AddrPort) (net.Listener, error)
	// DialTCP connects, with Nagle's algorithm off.
	DialTCP(ctx context.Context, to netip.AddrPort) (TCPConn, error)
	// DialTCPFrom is DialTCP from one of this computer's addresses.
	DialTCPFrom(ctx context.Context, from netip.Addr, to netip.AddrPort) (TCPConn, error)
	// ServesTCP and ServesUDP report whether some program has a port open at one of this computer's
	// addresses. They send it nothing, unless the port is one that only an administrator may bind.
	ServesTCP(at netip.AddrPort) bool
	ServesUDP(at netip.AddrPort) bool
	// Interfaces lists the interfaces that are up, loopback included.
	Interfaces() ([]Interface, error)
	// LookupHost resolves a name, or fails with a *net.DNSError. Resolve also takes literal addresses.
	LookupHost(ctx context.Context, name string) ([]netip.Addr, error)
	// Gateway returns the IPv4 default gateway, or ErrNoRoute.
	Gateway() (netip.Addr, error)
}

// UDPOptions are the choices that must be made before a socket is bound.
type UDPOptions struct {
	// Shared lets other sockets that also ask for it bind the same port, as mDNS needs. Each gets its own
	// copy of a broadcast or multicast; a unicast reaches only one of them.
	Shared bool
}

// A UDPConn is a datagram socket, safe for concurrent use. Reads never fail because of an ICMP error that
// an earlier write provoked: they fail with net.ErrClosed, os.ErrDeadlineExceeded, or a lasting fault.
// A datagram longer than the buffer is cut short. Writes do not wait for the receiver, and keep no
// reference to their argument.
//
// For broadcast or multicast, bind one family (0.0.0.0 or ::), as not every system does them on a
// dual-stack socket. Both loop back to the sender's own computer.
type UDPConn interface {
	// ReadFrom waits for a datagram. It does not allocate.
	ReadFrom(b []byte) (n int, from netip.AddrPort, err error)
	// ReadPacket is ReadFrom with the details that discovery needs. It may allocate.
	ReadPacket(b []byte) (n int, info PacketInfo, err error)
	// WriteTo sends a datagram. It does not allocate. An error concerns that datagram alone.
	WriteTo(b []byte, to netip.AddrPort) error
	// WriteWith is WriteTo with options for this one datagram.
	WriteWith(b []byte, to netip.AddrPort, o WriteOptions) error
	// JoinGroup subscribes to a multicast group on the interface with the given index.
	// Joining again is not an error.
	JoinGroup(group netip.Addr, index int) error
	// SetReadDeadline limits present and future reads. The zero time removes the limit.
	SetReadDeadline(time.Time) error
	// SetWriteDeadline is the same for writes, which the system may hold up.
	SetWriteDeadline(time.Time) error
	// LocalAddr is the address as it was given to ListenUDP, with the port filled in.
	LocalAddr() netip.AddrPort
	Close() error
}

// PacketInfo says how a datagram arrived.
type PacketInfo struct {
	From netip.AddrPort
	// To is the address it was sent to, or zero where the system does not say (Windows).
	To netip.Addr
	// Interface is the index of the interface it arrived on. Where the system does not say, it is the
	// one whose subnet holds From, or else 0.
	Interface int
}

// WriteOptions apply to one datagram.
type WriteOptions struct {
	// TTL is the hop limit: the datagram passes TTL-1 routers. Zero is the system's default, which
	// is 1 for multicast.
	TTL int
	// Interface is the index of the interface by which a broadcast or multicast leaves. Zero leaves
	// the choice to the routing table.
	Interface int
}

// A TCPConn is a stream whose sending half can be closed on its own.
type TCPConn interface {
	net.Conn
	CloseWrite() error
	// SetLinger(0) makes Close reset the connection.
	SetLinger(seconds int) error
}

// An Interface is a network interface that is up.
type Interface struct {
	Index                          int
	Name                           string
	Loopback, Broadcast, Multicast bool
	// Addrs are its own addresses, each with the length of its subnet, as in 192.168.1.2/24.
	Addrs []netip.Prefix
	// Sources are those of them that the system sends to the internet from. A computer has at most one in each family.
	Sources []netip.Addr
}
