// Package mdns advertises and browses games as _muster._udp, by multicast DNS (RFC 6762) and DNS service
// discovery (RFC 6763). It does not know what a listing says, and it answers for no other name.
//
// A game's TXT record holds these strings:
//
//	txtvers=1
//	id=INSTANCE
//	title=TITLE         for people; cut to fit
//	l0=… l1=… and on    the listing in unpadded base64url, cut into pieces
//
// Instance and host names hold 64 random bits, so they are announced without probing for a conflict.
package mdns

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby/internal/lan"
)

const (
	port = 5353
	// hopLimit shows receivers that a packet has crossed no router (RFC 6762, section 11).
	hopLimit = 255
	// pollInterval is how often the interfaces are looked at for changes.
	pollInterval = 2 * time.Second
)

var groups = [...]netip.Addr{netip.MustParseAddr("224.0.0.251"), netip.MustParseAddr("ff02::fb")}

// A link is the multicast group in both families, on every interface.
type link struct {
	network    netio.Handle
	conns      [len(groups)]netio.UDPConn // nil for a family that the computer lacks
	interfaces []netio.Interface
	nextPoll   time.Time
}

func openLink(h netio.Handle) (*link, error) {
	l := &link{network: h}
	var errs [len(groups)]error
	for i, every := range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		if conn, err := netio.Of(h).ListenUDP(netip.AddrPortFrom(every, port), netio.UDPOptions{Shared: true}); err == nil {
			l.conns[i] = conn
		} else {
			errs[i] = err
		}
	}
	if len(l.sockets()) == 0 {
		return nil, fmt.Errorf("open the mDNS port, %d: %w", port, errors.Join(errs[:]...))
	}
	return l, nil
}

func (l *link) sockets() []netio.UDPConn {
	return slices.DeleteFunc(slices.Clone(l.conns[:]), func(c netio.UDPConn) bool { return c == nil })
}

// poll joins the group on any new interface, and reports whether the interfaces have changed.
func (l *link) poll(now time.Time) bool {
	if now.Before(l.nextPoll) {
		return false
	}
	first := l.nextPoll.IsZero()
	l.nextPoll = now.Add(pollInterval)
	all, _ := netio.Of(l.network).Interfaces() // failing that there are none, which Outcome reports
	found := lan.Usable(all, func(i netio.Interface) bool { return i.Multicast })
	if !first && reflect.DeepEqual(found, l.interfaces) {
		return false
	}
	l.interfaces = found
	for _, i := range found {
		for family, conn := range l.conns {
			if conn != nil {
				_ = conn.JoinGroup(groups[family], i.Index) // an interface may lack a family
			}
		}
	}
	return true
}

func (l *link) multicast(on netio.Interface, packet []byte, outcome *lan.Outcome) {
	for family, conn := range l.conns {
		group := groups[family]
		if conn != nil && slices.ContainsFunc(on.Addrs, func(p netip.Prefix) bool { return p.Addr().Is4() == group.Is4() }) {
			outcome.Add(on, conn.WriteWith(packet, netip.AddrPortFrom(group, port), netio.WriteOptions{TTL: hopLimit, Interface: on.Index}))
		}
	}
}

func (l *link) unicast(packet []byte, to netip.AddrPort) {
	conn := l.conns[0]
	if to.Addr().Is6() {
		conn = l.conns[1]
	}
	if conn != nil {
		_ = conn.WriteTo(packet, to) // the querier asks again
	}
}

// arrival returns the interface of a packet that comes from the local link.
func (l *link) arrival(p lan.Packet) (netio.Interface, bool) {
	near, onLink := netio.OnLink(l.interfaces, p.From.Addr())
	if !onLink && !p.To.IsMulticast() {
		return netio.Interface{}, false
	}
	if at := slices.IndexFunc(l.interfaces, func(i netio.Interface) bool { return i.Index == p.Interface }); at >= 0 {
		return l.interfaces[at], true
	}
	return near, onLink
}
