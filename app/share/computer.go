package share

import (
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/app/share/program"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport"
)

var (
	loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	// loopbacks are what "localhost" and, on Debian, the computer's own name resolve to.
	loopbacks = []netip.Addr{loopback, netip.IPv6Loopback(), netip.AddrFrom4([4]byte{127, 0, 1, 1})}
)

// A computer is the one that the tunnel runs on: its addresses, and what listens at them. It is safe for concurrent use.
type computer struct {
	netio.Network
	programs program.Table
	known    atomic.Pointer[[]netio.Interface]

	probe        sync.Once
	wideLoopback bool // all of 127.0.0.0/8 is local, as it is not on macOS
}

// survey relearns the addresses, which can take Windows some milliseconds.
func (c *computer) survey() {
	if interfaces, err := c.Interfaces(); err == nil {
		c.known.Store(&interfaces)
	}
}

func (c *computer) interfaces() []netio.Interface {
	if known := c.known.Load(); known != nil {
		return *known
	}
	return nil
}

func (c *computer) owns(a netip.Addr) bool { return netio.IsLocal(c.interfaces(), a) }

func (c *computer) serves(p Port, at netip.Addr) bool {
	if p.Protocol == TCP {
		return c.ServesTCP(netip.AddrPortFrom(at, p.Number))
	}
	return c.ServesUDP(netip.AddrPortFrom(at, p.Number))
}

// locate returns an address of this computer at which some program has the port open.
func (c *computer) locate(p Port) (netip.Addr, bool) {
	candidates := slices.Clone(loopbacks)
	for _, i := range c.interfaces() {
		for _, a := range i.Addrs {
			if !i.Loopback && (a.Addr().Is4() || !a.Addr().IsLinkLocalUnicast()) {
				candidates = append(candidates, a.Addr())
			}
		}
	}
	if i := slices.IndexFunc(candidates, func(a netip.Addr) bool { return c.serves(p, a) }); i >= 0 {
		return candidates[i], true
	}
	return loopback, false
}

// locateAnywhere is locate that also finds the rest of 127.0.0.0/8, and multicast groups. It may be slow.
func (c *computer) locateAnywhere(p Port) (netip.Addr, bool) {
	if at, ok := c.locate(p); ok || !c.serves(p, netip.IPv4Unspecified()) {
		return at, ok
	}
	sockets, _ := c.programs.Sockets(0)
	for _, s := range sockets {
		if a := s.Addr.Addr(); portOf(s.UDP, s.Addr.Port()) == p && (a.IsLoopback() || a.IsMulticast() && int(s.PID) != os.Getpid()) {
			return a, true
		}
	}
	return loopback, false
}

// memberAddress returns the loopback address that stands for a member. It follows from the key, so it is the
// same on every visit, and a ban in the game holds. attempt counts the clashes with other members.
func memberAddress(key transport.Key, attempt int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, 1 + key[0]%254, key[1], byte(1 + (int(key[2])+attempt)%254)})
}

// source returns the address to reach a game from: the member's own wherever the system allows it.
func (c *computer) source(member, game netip.Addr) netip.Addr {
	c.probe.Do(func() {
		conn, err := c.ListenUDP(netip.AddrPortFrom(member, 0), netio.UDPOptions{})
		if c.wideLoopback = err == nil; err == nil {
			conn.Close()
		}
	})
	if game.IsMulticast() {
		game = loopback
	}
	// Only Linux sends from loopback to the computer's other addresses.
	if game.Is4() && c.wideLoopback && (game.IsLoopback() || runtime.GOOS == "linux") {
		return member
	}
	return game
}

// send sends a datagram that stays on this computer, even if it is a multicast.
func (c *computer) send(conn netio.UDPConn, data []byte, to netip.AddrPort) error {
	if !to.Addr().IsMulticast() {
		return conn.WriteTo(data, to)
	}
	lo, ok := netio.OnLink(c.interfaces(), loopback)
	if !ok {
		return netio.ErrNoRoute
	}
	if err := conn.JoinGroup(to.Addr(), lo.Index); err != nil {
		return err
	}
	return conn.WriteWith(data, to, netio.WriteOptions{Interface: lo.Index})
}

// overhear opens a socket for what is sent to a broadcast address or multicast group, beside any game's own.
func (c *computer) overhear(to netip.AddrPort) (netio.UDPConn, error) {
	conn, err := c.ListenUDP(to, netio.UDPOptions{Shared: true})
	for _, i := range c.interfaces() {
		if err == nil && i.Multicast && to.Addr().IsMulticast() {
			_ = conn.JoinGroup(to.Addr(), i.Index) // The game sends on one of them; any other may fail.
		}
	}
	return conn, err
}

func portOf(udp bool, number uint16) Port {
	if udp {
		return Port{UDP, number}
	}
	return Port{TCP, number}
}
