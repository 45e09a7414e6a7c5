package simnet

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
)

var (
	loopback4 = netip.MustParsePrefix("127.0.0.1/8")
	loopback6 = netip.MustParsePrefix("::1/128")
)

// A Host is one computer. It starts with loopback and one other interface, which has the default route.
type Host struct {
	inet     *Internet
	rng      *rand.Rand
	stack    *stack
	loopback *port
	ports    []*port // without loopback
	route    *port   // the default route, or nil
	plugged  int
	counters Counters
	listing  time.Duration
	stalled  netip.Addr
	wakes    chan struct{} // set while it is suspended

	router, cut, noMulticast bool
}

// A port is an interface: one end of a host's cable.
type port struct {
	host   *Host
	lan    *LAN // nil for loopback
	index  int
	name   string
	addrs  []netip.Prefix
	arrive func(*packet)
}

func (n *Internet) newHost() *Host {
	h := &Host{inet: n, rng: n.fork()}
	h.stack = newStack(h)
	h.loopback = &port{host: h, index: 1, name: "lo", addrs: []netip.Prefix{loopback4, loopback6}}
	return h
}

// Network returns the transport.Network that runs a program on this host.
func (h *Host) Network() netio.Handle {
	h.inet.lock()
	defer h.inet.unlock()
	return netio.Wrap(h.stack)
}

// Addrs returns the host's addresses, interface by interface, without loopback and link-local ones.
func (h *Host) Addrs() []netip.Addr {
	h.inet.lock()
	defer h.inet.unlock()
	var addrs []netip.Addr
	for _, p := range h.ports {
		for _, a := range p.addrs {
			if !a.Addr().IsLinkLocalUnicast() || a.Addr().Is4() {
				addrs = append(addrs, a.Addr())
			}
		}
	}
	return addrs
}

// Addr returns the first of Addrs, which is IPv4, or 127.0.0.1 if there are none.
func (h *Host) Addr() netip.Addr { return append(h.Addrs(), loopback4.Addr())[0] }

// Site returns the site that the default route leads to, or nil.
func (h *Host) Site() *Site {
	h.inet.lock()
	defer h.inet.unlock()
	if h.route == nil {
		return nil
	}
	return h.route.lan.site
}

// Attach adds an interface on l, and returns its IPv4 address. It takes the default route if there is
// none and l has a gateway.
func (h *Host) Attach(l *LAN) netip.Addr {
	h.inet.lock()
	defer h.inet.unlock()
	a := l.lease()
	h.plug(l, l.prefixes(a)...)
	return a
}

// AttachAs is Attach with a chosen address.
func (h *Host) AttachAs(l *LAN, a netip.Addr) {
	h.inet.lock()
	defer h.inet.unlock()
	if !l.options.Subnet.Contains(a) || l.find(a) != nil {
		panic(fmt.Sprintf("simnet: %v is taken, or outside %v", a, l.options.Subnet))
	}
	h.plug(l, l.prefixes(a)...)
}

func (h *Host) plug(l *LAN, addrs ...netip.Prefix) {
	p := &port{host: h, lan: l, index: h.plugged + 2, name: fmt.Sprint("eth", h.plugged), addrs: addrs}
	p.arrive = p.receive
	h.plugged++
	h.ports, l.ports = append(h.ports, p), append(l.ports, p)
	if h.route == nil && p.hasGateway() {
		h.route = p
	}
}

// Detach removes the host's interface on l. Detach and Attach move a laptop to another network.
func (h *Host) Detach(l *LAN) {
	h.inet.lock()
	defer h.inet.unlock()
	gone := h.portOn(l)
	is := func(p *port) bool { return p == gone }
	h.ports, l.ports, gone.addrs = slices.DeleteFunc(h.ports, is), slices.DeleteFunc(l.ports, is), nil
	if h.route == gone {
		h.route = nil
		if i := slices.IndexFunc(h.ports, (*port).hasGateway); i >= 0 {
			h.route = h.ports[i]
		}
	}
}

// RouteVia moves the default route to the interface on l. A LAN with no gateway acts as a dead VPN.
func (h *Host) RouteVia(l *LAN) {
	h.inet.lock()
	defer h.inet.unlock()
	h.route = h.portOn(l)
}

func (h *Host) portOn(l *LAN) *port {
	i := slices.IndexFunc(h.ports, func(p *port) bool { return p.lan == l })
	if i < 0 {
		panic("simnet: the host is not attached to that LAN")
	}
	return h.ports[i]
}

// Cut silently drops the traffic of every interface but loopback, until Restore.
func (h *Host) Cut() { h.inet.set(&h.cut, true) }

// Restore undoes Cut.
func (h *Host) Restore() { h.inet.set(&h.cut, false) }

// DenyMulticast makes sending a multicast or broadcast fail with "no route to host", as on macOS
// without the local-network permission.
func (h *Host) DenyMulticast() { h.inet.set(&h.noMulticast, true) }

// Crash reboots the host. What runs on handles taken earlier falls silent for good, without so much as a
// goodbye, though it must still be closed. Network then returns a handle on which every port is free.
func (h *Host) Crash() {
	h.inet.lock()
	defer h.inet.unlock()
	h.stack = newStack(h)
}

// Counters returns the traffic on every interface but loopback.
func (h *Host) Counters() Counters {
	h.inet.lock()
	defer h.inet.unlock()
	return h.counters
}

func (p *port) hasGateway() bool { return p.lan.site != nil || p.lan == p.host.inet.backbone }

func (p *port) has(a netip.Addr) bool {
	return slices.ContainsFunc(p.addrs, func(own netip.Prefix) bool { return own.Addr() == a })
}

func (p *port) onLink(a netip.Addr) bool {
	return slices.ContainsFunc(p.addrs, func(own netip.Prefix) bool { return own.Contains(a) })
}

func (p *port) isGroup(a netip.Addr) bool {
	return a.IsMulticast() || a == netio.LimitedBroadcast || (a.Is4() && p.onLink(a) && p.broadcasts(a))
}

func (p *port) broadcasts(a netip.Addr) bool {
	directed, _ := netio.BroadcastAddr(p.addrs[0])
	return a == directed
}

// source returns the interface's address for talking to a.
func (p *port) source(a netip.Addr) netip.Addr {
	linkLocal := a.Is6() && (a.IsLinkLocalUnicast() || a.IsLinkLocalMulticast())
	for _, own := range p.addrs {
		if own := own.Addr(); own.Is4() == a.Is4() && (own.Is4() || own.IsLinkLocalUnicast() == linkLocal) {
			return own
		}
	}
	return netip.Addr{}
}

func (h *Host) isGroup(a netip.Addr) bool {
	return h.loopback.isGroup(a) || slices.ContainsFunc(h.ports, func(p *port) bool { return p.isGroup(a) })
}

// owner returns the interface that has the address a.
func (h *Host) owner(a netip.Addr) *port {
	if a.IsLoopback() {
		return h.loopback
	}
	for _, p := range h.ports {
		if p.has(a) {
			return p
		}
	}
	return nil
}

func (h *Host) portAt(index int) *port {
	if index == h.loopback.index {
		return h.loopback
	}
	for _, p := range h.ports {
		if p.index == index {
			return p
		}
	}
	return nil
}

// egress is the routing table. As on Linux, a broadcast or multicast from a bound address leaves by that
// address's interface.
func (h *Host) egress(from, to netip.Addr, index int) *port {
	if index != 0 {
		return h.portAt(index)
	}
	if own := h.owner(to); own != nil {
		return own
	}
	if own := h.owner(from); own != nil && own.isGroup(to) {
		return own
	}
	for _, p := range h.ports {
		if p.onLink(to) || to.Zone() == p.name {
			return p
		}
	}
	return h.route
}

// receive takes a packet off the cable.
func (p *port) receive(pkt *packet) {
	if n := p.host.inet; len(n.detours) > 0 {
		if extra := n.detours[[2]*Host{pkt.sender, p.host}]; extra > 0 {
			n.events.push(n.now.Add(extra), event{p.take, pkt})
			return
		}
	}
	p.take(pkt)
}

func (p *port) take(pkt *packet) {
	h, n := p.host, p.host.inet
	if h.cut || p.addrs == nil || (len(n.blocked) > 0 && n.blocked[[2]*Host{pkt.sender, h}]) {
		n.release(pkt)
		return
	}
	h.counters.received(pkt)
	h.stack.input(p, pkt)
}
