package netio

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// On a network with only IPv6, the system's sockets reach IPv4 addresses through its NAT64, as a phone's do.
// What IPv4 has no route to is sent to the same address inside the NAT64's prefix (RFC 6052), and what comes
// from the prefix is reported as IPv4, so nothing above this package knows.

const (
	// prefixLife is how long a prefix, or the lack of one, is believed before DNS is asked again.
	prefixLife = 10 * time.Second
	// routeLife is the same for the routes, which cost little to look at.
	routeLife = 250 * time.Millisecond
	// prefixWait gives up on a network without DNS long before the resolver would.
	prefixWait = 2 * time.Second
)

// wellKnown are the only addresses of ipv4only.arpa, so any IPv6 address that it has shows the prefix (RFC 7050).
var wellKnown = []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 0, 170}), netip.AddrFrom4([4]byte{192, 0, 0, 171})}

var nat64 translator

type translator struct {
	prefix  atomic.Pointer[netip.Prefix] // nil while there is none
	asking  sync.Mutex
	checked time.Time
}

// embedded says which bytes of an address hold the IPv4 one, after a prefix of that many bits. Byte 8 is reserved.
var embedded = map[int][4]int{
	32: {4, 5, 6, 7}, 40: {5, 6, 7, 9}, 48: {6, 7, 9, 10}, 56: {7, 9, 10, 11}, 64: {9, 10, 11, 12}, 96: {12, 13, 14, 15},
}

func embed(prefix netip.Prefix, a netip.Addr) netip.Addr {
	six := prefix.Addr().As16()
	for i, at := range embedded[prefix.Bits()] {
		six[at] = a.As4()[i]
	}
	return netip.AddrFrom16(six)
}

func extract(prefix netip.Prefix, a netip.Addr) netip.Addr {
	six, at := a.As16(), embedded[prefix.Bits()]
	return netip.AddrFrom4([4]byte{six[at[0]], six[at[1]], six[at[2]], six[at[3]]})
}

// findPrefix reads the addresses of ipv4only.arpa.
func findPrefix(addrs []netip.Addr) *netip.Prefix {
	for _, a := range addrs {
		for bits := range embedded {
			prefix, _ := a.Prefix(bits)
			if a.Is6() && !a.Is4In6() && slices.ContainsFunc(wellKnown, func(four netip.Addr) bool { return embed(prefix, four) == a }) {
				return &prefix
			}
		}
	}
	return nil
}

// anySix stands for the IPv6 internet when the routes are asked.
var anySix = netip.AddrFrom16([16]byte{0x20, 15: 1})

// sourceFor returns the address that the system would send to a from, or zero if it would not. It sends nothing.
func sourceFor(a netip.Addr) netip.Addr {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(a, 9)))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	return AddrPort(conn.LocalAddr()).Addr()
}

// discover brings the prefix up to date. It asks DNS only where IPv6 leads out and IPv4 does not.
func (t *translator) discover(ctx context.Context) {
	t.asking.Lock()
	defer t.asking.Unlock()
	t.ask(ctx)
}

func (t *translator) ask(ctx context.Context) {
	if time.Since(t.checked) < prefixLife {
		return
	}
	if sourceFor(wellKnown[0]).IsValid() || !sourceFor(anySix).IsValid() {
		t.prefix.Store(nil)
		t.checked = time.Now().Add(routeLife - prefixLife)
		return
	}
	lookup, cancel := context.WithTimeout(ctx, prefixWait)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupNetIP(lookup, "ip6", "ipv4only.arpa.")
	if failure, ok := errors.AsType[*net.DNSError](err); err == nil || ok && failure.IsNotFound {
		t.prefix.Store(findPrefix(addrs))
	}
	if ctx.Err() == nil {
		t.checked = time.Now()
	}
}

// detour returns where to try again after a failure to reach to, if anywhere.
func (t *translator) detour(to netip.AddrPort, failure error) (netip.AddrPort, bool) {
	if !errors.Is(failure, ErrNoRoute) || !to.Addr().Is4() || !IsPublic(to.Addr()) {
		return to, false
	}
	if t.asking.TryLock() {
		if time.Since(t.checked) < prefixLife {
			t.asking.Unlock()
		} else {
			go func() {
				defer t.asking.Unlock()
				t.ask(context.Background())
			}()
		}
	}
	prefix := t.prefix.Load()
	if prefix == nil {
		return to, false
	}
	return netip.AddrPortFrom(embed(*prefix, to.Addr()), to.Port()), true
}

// original undoes the translation of an address, and the mapping of IPv4 into IPv6.
func (t *translator) original(a netip.Addr) netip.Addr {
	if prefix := t.prefix.Load(); prefix != nil && prefix.Contains(a) && IsPublic(extract(*prefix, a)) {
		return extract(*prefix, a)
	}
	return a.Unmap()
}

// ByNAT64 reports whether h has been found to reach IPv4 only through a NAT64.
func ByNAT64(h Handle) bool { return h.network == nil && nat64.prefix.Load() != nil }
