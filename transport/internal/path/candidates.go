package path

import (
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/punch"
)

// candidates lists the addresses that a peer can try without a punch, the most promising first.
func (l *Local) candidates() []netip.AddrPort {
	var addrs []netip.AddrPort
	if l.forwarded.IsValid() {
		addrs = append(addrs, l.forwarded)
	}
	bind, port := l.config.Bind, l.config.Port
	if bind.IsValid() && !bind.IsUnspecified() {
		return append(addrs, netip.AddrPortFrom(bind, port))
	}
	var ranked [ranks][]netip.AddrPort
	for _, i := range l.interfaces {
		for _, prefix := range i.Addrs {
			if a := prefix.Addr(); !bind.IsValid() || bind.Is4() == a.Is4() {
				r := rank(i, prefix)
				ranked[r] = append(ranked[r], netip.AddrPortFrom(a, port))
			}
		}
	}
	own := slices.Concat(ranked[:useless]...)
	if len(own) == 0 {
		own = append(own, netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port))
	}
	// An invite must stay short, so the unlikely ones only fill it up.
	const few = 4
	likely := len(slices.Concat(ranked[:unlikely]...))
	return append(addrs, own[:min(len(own), max(likely, few), punch.MaxAddrs-len(addrs))]...)
}

// How likely a peer is to reach an address.
const (
	routed = iota
	likely4
	likely6
	unlikely
	useless
	ranks
)

func rank(i netio.Interface, p netip.Prefix) int {
	a := p.Addr()
	// The system sends from one IPv6 address of each scope, and older ones are about to lapse.
	sameScope := func(b netip.Addr) bool { return b.Is6() && b.IsGlobalUnicast() && b.IsPrivate() == a.IsPrivate() }
	first := slices.IndexFunc(i.Addrs, func(p netip.Prefix) bool { return sameScope(p.Addr()) })
	switch {
	case slices.Contains(i.Sources, a):
		return routed
	case a.IsLoopback(), a.Is6() && (first < 0 || i.Addrs[first] != p || slices.ContainsFunc(i.Sources, sameScope)):
		return useless
	case a == p.Masked().Addr().Next(), a.IsLinkLocalUnicast():
		return unlikely // this computer is that network's router, as it is for containers and virtual machines
	case a.Is4():
		return likely4
	}
	return likely6
}

// Targets returns those of a peer's addresses that are worth a packet, once each.
func (l *Local) Targets(addrs []netip.AddrPort) (targets []netip.AddrPort) {
	for _, a := range addrs {
		a = netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
		if l.worthTrying(a) && !slices.Contains(targets, a) && len(targets) < maxTargets {
			targets = append(targets, a)
		}
	}
	return targets
}

// worthTrying reports whether a packet to a could reach another player.
func (l *Local) worthTrying(a netip.AddrPort) bool {
	ip := a.Addr()
	return a.IsValid() && a.Port() != 0 && !ip.IsUnspecified() && !ip.IsMulticast() && ip != netio.LimitedBroadcast &&
		l.InScope(ip) && (a.Port() != l.config.Port || !l.listensOn(ip))
}

func (l *Local) listensOn(ip netip.Addr) bool {
	if bind := l.config.Bind; bind.IsValid() && !bind.IsUnspecified() {
		return ip == bind
	}
	return netio.IsLocal(l.interfaces, ip)
}

// InScope reports whether the mesh may exchange packets with a.
func (l *Local) InScope(a netip.Addr) bool { return !l.config.LANOnly || l.nearby(a) }

// nearby reports whether a is on this computer, or on a network that it reaches without the internet.
func (l *Local) nearby(a netip.Addr) bool {
	if a.IsLoopback() || a.IsPrivate() || a.IsLinkLocalUnicast() {
		return true
	}
	_, onLink := netio.OnLink(l.interfaces, a)
	return onLink
}
