package path

import (
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/punch"
)

// candidates lists the addresses that a peer can try without a punch, the most promising first.
func (l *Local) candidates() []netip.AddrPort {
	// Computers collect IPv6 addresses, and any one of them works as well as the rest.
	const most6 = 2
	var forwarded, v4, v6 []netip.AddrPort
	if l.forwarded.IsValid() {
		forwarded = append(forwarded, l.forwarded)
	}
	bind, port := l.config.Bind, l.config.Port
	if bind.IsValid() && !bind.IsUnspecified() {
		return append(forwarded, netip.AddrPortFrom(bind, port))
	}
	for _, i := range l.interfaces {
		for _, prefix := range i.Addrs {
			switch a := prefix.Addr(); {
			case a.IsLoopback(), bind.IsValid() && bind.Is4() != a.Is4():
			case a.Is4():
				v4 = append(v4, netip.AddrPortFrom(a, port))
			case a.IsPrivate():
				v6 = append(v6, netip.AddrPortFrom(a, port))
			case !a.IsLinkLocalUnicast():
				v6 = slices.Insert(v6, 0, netip.AddrPortFrom(a, port))
			}
		}
	}
	v6 = v6[:min(len(v6), most6)]
	v4 = v4[:min(len(v4), punch.MaxAddrs-len(v6)-len(forwarded))]
	if len(v4)+len(v6) == 0 {
		v4 = append(v4, netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port))
	}
	return slices.Concat(forwarded, v4, v6)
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
