package relay

import (
	"net"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/netio"
)

// maxGrants is how many permissions and channels one allocation may hold: many for each member of a full lobby.
const maxGrants = 512

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// reserved addresses look public, but lead into the server's own network or to a host inside a tunnel.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("2001::/32"), // Teredo
		netip.MustParsePrefix("2002::/16"), // 6to4
	}
)

// Reachable reports whether a relay may send to a: never to loopback, private or link-local addresses,
// in whatever form they are written.
func Reachable(a netip.Addr) bool {
	a = a.Unmap()
	return netio.IsPublic(a) && (a.Is4() || globalIPv6.Contains(a)) &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(a) })
}

// permit decides every CreatePermission and ChannelBind.
func (r *Relay) permit(client net.Addr, peer net.IP) bool {
	a, _ := netip.AddrFromSlice(peer)
	s := r.socketOf(userOf(client))
	allowed := Reachable(a)
	if r.config.Virtual.IsValid() {
		allowed = netio.VirtualRange.Contains(a.Unmap())
	}
	if !allowed || s == nil || s.grants.Load() >= maxGrants {
		r.config.Counters.Forbidden.Add(1)
		return false
	}
	return true
}

// route says where a packet for a permitted peer is really sent, if at all. Two relayed players send to each
// other at the server's own address, which a 1:1 NAT may not loop back. Its other ports are out of bounds.
func (r *Relay) route(to netip.AddrPort) (netip.AddrPort, bool) {
	if !slices.Contains(r.config.Own, to.Addr()) {
		return to, true
	}
	if s := r.socketAt(to.Port()); s != nil && s.public == to {
		return s.inside, true
	}
	return to, r.config.Ports.contains(to.Port()) // another instance on this machine
}

// origin undoes route for the source of a packet.
func (r *Relay) origin(from netip.AddrPort) netip.AddrPort {
	if !netio.IsPublic(from.Addr()) {
		if s := r.socketAt(from.Port()); s != nil && s.inside == from {
			return s.public
		}
	}
	return from
}
