package netio

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// LimitedBroadcast is 255.255.255.255, which reaches a whole LAN whatever its subnets.
var LimitedBroadcast = netip.AddrFrom4([4]byte{255, 255, 255, 255})

// carrierRange is the space that RFC 6598 sets aside for carrier-grade NAT.
var carrierRange = netip.MustParsePrefix("100.64.0.0/10")

// VirtualRange is reserved, so nothing routes it. An address server with no UDP takes relay addresses from it.
var VirtualRange = netip.MustParsePrefix("240.0.0.0/4")

// dsLiteRange is what a router has on its outside when its provider does the NAT (RFC 7335).
var dsLiteRange = netip.MustParsePrefix("192.0.0.0/29")

// AnyPort is the address that binds port on every interface, in both families.
func AnyPort(port uint16) netip.AddrPort { return netip.AddrPortFrom(netip.Addr{}, port) }

// IsPublic reports whether a could be reached from the internet: it is not private, carrier-grade NAT,
// loopback, link-local, multicast or virtual.
func IsPublic(a netip.Addr) bool {
	a = a.Unmap()
	return a.IsGlobalUnicast() && !a.IsPrivate() && !carrierRange.Contains(a) && !dsLiteRange.Contains(a) && !VirtualRange.Contains(a)
}

// BroadcastAddr returns the directed broadcast address of an IPv4 subnet. IPv6, /31 and /32 have none.
func BroadcastAddr(p netip.Prefix) (netip.Addr, bool) {
	if !p.Addr().Is4() || p.Bits() < 0 || p.Bits() > 30 {
		return netip.Addr{}, false
	}
	a := p.Addr().As4()
	for bit := p.Bits(); bit < 32; bit++ {
		a[bit/8] |= 0x80 >> (bit % 8)
	}
	return netip.AddrFrom4(a), true
}

// Broadcasts returns LimitedBroadcast, and then each subnet's own broadcast address.
func Broadcasts(interfaces []Interface) []netip.Addr {
	all := []netip.Addr{LimitedBroadcast}
	for _, i := range interfaces {
		for _, p := range i.Addrs {
			if a, ok := BroadcastAddr(p); ok && i.Broadcast && !slices.Contains(all, a) {
				all = append(all, a)
			}
		}
	}
	return all
}

// IsLocal reports whether a is one of this computer's own addresses.
func IsLocal(interfaces []Interface, a netip.Addr) bool {
	a = a.Unmap().WithZone("")
	return a.IsLoopback() || slices.ContainsFunc(interfaces, func(i Interface) bool {
		return slices.ContainsFunc(i.Addrs, func(p netip.Prefix) bool { return p.Addr() == a })
	})
}

// OnLink returns the interface whose subnet holds a, or that a's zone names.
func OnLink(interfaces []Interface, a netip.Addr) (Interface, bool) {
	for _, i := range interfaces {
		if a.Zone() == i.Name || slices.ContainsFunc(i.Addrs, func(p netip.Prefix) bool { return p.Contains(a.Unmap()) }) {
			return i, true
		}
	}
	return Interface{}, false
}

// Resolve turns "host:port", whose host is a name or a literal, into at least one address, IPv4 first.
func Resolve(ctx context.Context, h Handle, hostPort string) ([]netip.AddrPort, error) {
	host, digits, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, fmt.Errorf("%q is not of the form host:port", hostPort)
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 {
		return nil, fmt.Errorf("the port in %q is not a number from 1 to 65535", hostPort)
	}
	if literal, err := netip.ParseAddr(host); err == nil {
		if h.network == nil && IsPublic(literal) {
			nat64.discover(ctx) // so that the first packet is not lost
			literal = nat64.original(literal)
		}
		return []netip.AddrPort{netip.AddrPortFrom(literal.Unmap(), uint16(port))}, nil
	}
	addrs, err := Of(h).LookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	found := make([]netip.AddrPort, len(addrs))
	for i, a := range addrs {
		found[i] = netip.AddrPortFrom(a, uint16(port))
	}
	slices.SortStableFunc(found, func(a, b netip.AddrPort) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	return found, nil
}

// AddrPort converts a *net.UDPAddr or *net.TCPAddr. Anything else gives the zero value.
func AddrPort(a net.Addr) netip.AddrPort {
	if a, ok := a.(interface{ AddrPort() netip.AddrPort }); ok {
		return unmap(a.AddrPort())
	}
	return netip.AddrPort{}
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
