package simnet

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	defaultTTL = 64
	// Ephemeral ports are Linux's.
	firstEphemeral, ephemerals = 32768, 28232
	// dnsTimeout is a stub resolver's patience with a server that is silent.
	dnsTimeout = 5 * time.Second
)

var errNotLocal = errors.New("cannot assign requested address")

// A stack is a host's sockets from one boot to the next crash. It implements netio.Network.
type stack struct {
	host      *Host
	inet      *Internet
	udp       map[uint16][]*udpSocket
	listeners map[uint16][]*listener
	streams   map[[2]netip.AddrPort]*stream // by local and remote address
}

func newStack(h *Host) *stack {
	return &stack{
		host: h, inet: h.inet, udp: map[uint16][]*udpSocket{}, listeners: map[uint16][]*listener{},
		streams: map[[2]netip.AddrPort]*stream{},
	}
}

// covers reports whether a socket bound to bound takes what is sent to a.
func covers(bound, a netip.Addr) bool {
	return !bound.IsValid() || bound == a || (bound.IsUnspecified() && a.IsValid() && bound.Is4() == a.Is4())
}

func overlap(a, b netip.Addr) bool { return covers(a, b) || covers(b, a) }

// bind checks local, and chooses its port if that is 0. taken reports a clash on a port.
func (s *stack) bind(local netip.AddrPort, taken func(netip.AddrPort) bool) (netip.AddrPort, error) {
	a := local.Addr().Unmap().WithZone("")
	if a.IsValid() && !a.IsUnspecified() && !s.host.isGroup(a) && s.host.owner(a) == nil {
		return local, errNotLocal
	}
	first, count, offset := int(local.Port()), 1, 0
	if first == 0 {
		first, count, offset = firstEphemeral, ephemerals, s.host.rng.IntN(ephemerals)
	}
	for i := range count {
		if try := netip.AddrPortFrom(a, uint16(first+(offset+i)%count)); !taken(try) {
			return try, nil
		}
	}
	return local, netio.ErrAddrInUse
}

// path chooses the interface and source address for sending from a socket bound to from.
func (s *stack) path(from, to netip.Addr, index int) (*port, netip.Addr, error) {
	via := s.host.egress(from, to, index)
	if via == nil || !to.IsValid() || to.IsUnspecified() || (from.IsValid() && from.Is4() != to.Is4()) {
		return nil, from, netio.ErrNoRoute
	}
	if !from.IsValid() || from.IsUnspecified() || s.host.isGroup(from) {
		if from = via.source(to); via.has(to) {
			from = to
		}
	}
	if s.host.owner(from) == nil || (from.IsLoopback() && s.host.owner(to) == nil && via.lan != nil) {
		return nil, from, netio.ErrNoRoute
	}
	return via, from, nil
}

// output sends a copy of p.
func (s *stack) output(p *packet, o netio.WriteOptions) error {
	h, n := s.host, s.inet
	via, from, err := s.path(p.from.Addr(), p.to.Addr(), o.Interface)
	if err != nil {
		return err
	}
	to := p.to.Addr().WithZone("")
	group := via.isGroup(to)
	if group && h.noMulticast {
		return netio.ErrNoRoute
	}
	if h.stack != s {
		return nil
	}
	p = n.clone(p)
	p.sender, p.ttl = h, cmp.Or(o.TTL, defaultTTL)
	p.from, p.to = netip.AddrPortFrom(from, p.from.Port()), netip.AddrPortFrom(to, p.to.Port())
	if n.tap != nil && !p.tcp {
		n.tap(p.public(nil))
	}
	if via.lan == nil || via.has(to) {
		s.loop(via, p)
		return nil
	}
	if group {
		s.loop(via, n.clone(p))
	}
	if h.counters.sent(p); h.cut {
		n.release(p)
		return nil
	}
	via.lan.transmit(via, p)
	return nil
}

// loop delivers to the same host. TCP goes by way of the timeline, so that it never re-enters itself.
func (s *stack) loop(via *port, p *packet) {
	if p.tcp {
		s.inet.events.push(s.inet.now, event{func(p *packet) { s.input(via, p) }, p})
		return
	}
	s.input(via, p)
}

func (s *stack) input(on *port, p *packet) {
	n := s.inet
	defer n.release(p)
	if p.from.Addr().Is6() && p.from.Addr().IsLinkLocalUnicast() {
		p.from = netip.AddrPortFrom(p.from.Addr().WithZone(on.name), p.from.Port())
	}
	p.index = on.index
	if p.tcp {
		s.inputTCP(p)
	} else if n.filter == nil || n.filter(p.public(s.host)) {
		s.inputUDP(on, p)
	}
}

func (s *stack) Interfaces() ([]netio.Interface, error) {
	s.inet.lock()
	defer time.Sleep(s.host.listing)
	defer s.inet.unlock()
	var all []netio.Interface
	for _, p := range append([]*port{s.host.loopback}, s.host.ports...) {
		cable := p.lan != nil
		all = append(all, netio.Interface{
			Index: p.index, Name: p.name, Loopback: !cable, Broadcast: cable, Multicast: cable, Addrs: slices.Clone(p.addrs),
		})
		for _, everywhere := range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
			if a, i := p.source(everywhere), &all[len(all)-1]; p == s.host.route && a.IsValid() {
				i.Sources = append(i.Sources, a)
			}
		}
	}
	return all, nil
}

func (s *stack) ServesTCP(at netip.AddrPort) bool {
	s.inet.lock()
	defer s.inet.unlock()
	return slices.ContainsFunc(s.listeners[at.Port()], func(l *listener) bool { return overlap(l.local.Addr(), at.Addr()) })
}

func (s *stack) ServesUDP(at netip.AddrPort) bool {
	s.inet.lock()
	defer s.inet.unlock()
	return slices.ContainsFunc(s.udp[at.Port()], func(u *udpSocket) bool { return overlap(u.local.Addr(), at.Addr()) })
}

func (s *stack) Gateway() (netip.Addr, error) {
	s.inet.lock()
	defer s.inet.unlock()
	if route := s.host.route; route != nil && route.lan != s.inet.backbone {
		return route.lan.gateway(), nil
	}
	return netip.Addr{}, netio.ErrNoRoute
}

// LookupHost takes a round trip to the backbone, and times out where that is cut off.
func (s *stack) LookupHost(ctx context.Context, name string) ([]netip.Addr, error) {
	if canonicalName(name) == "localhost" {
		return []netip.Addr{loopback4.Addr(), loopback6.Addr()}, nil
	}
	addrs, wait := s.lookup(name)
	select {
	case <-time.After(wait):
	case <-ctx.Done():
		return nil, &net.DNSError{Name: name, Err: ctx.Err().Error(), UnwrapErr: ctx.Err(), IsTimeout: true}
	}
	switch {
	case wait == dnsTimeout:
		return nil, &net.DNSError{Name: name, Err: "i/o timeout", IsTimeout: true}
	case len(addrs) == 0:
		return nil, &net.DNSError{Name: name, Err: "no such host", IsNotFound: true}
	}
	return addrs, nil
}

func (s *stack) lookup(name string) (addrs []netip.Addr, wait time.Duration) {
	s.inet.lock()
	defer s.inet.unlock()
	h := s.host
	if h.route == nil {
		return nil, 0
	}
	if h.cut || h.stack != s || !h.route.hasGateway() {
		return nil, dnsTimeout
	}
	for site := h.route.lan.site; site != nil; site = site.behind {
		if wait += site.up.link.Delay + site.down.link.Delay; site.cut {
			return nil, dnsTimeout
		}
	}
	return slices.Clone(s.inet.names[canonicalName(name)]), wait
}

// A waiter lets a socket's callers sleep until its state changes or their deadline comes. It rests on
// sync.Cond, on which a goroutine is durably blocked in the sense of synctest.
type waiter struct {
	inet     *Internet
	changed  sync.Cond
	deadline time.Time
	timer    *time.Timer
}

func (w *waiter) init(n *Internet) { w.inet, w.changed.L = n, (*heldLock)(n) }

// heldLock lets a sync.Cond release and retake the simulation as everything else does.
type heldLock Internet

func (l *heldLock) Lock()   { (*Internet)(l).lock() }
func (l *heldLock) Unlock() { (*Internet)(l).unlock() }

func (w *waiter) wake() { w.changed.Broadcast() }

func (w *waiter) lockAndWake() {
	w.inet.lock()
	defer w.inet.unlock()
	w.wake()
}

// await sleeps until ready returns true or the deadline passes.
func (w *waiter) await(ready func() bool) error {
	for w.deadline.IsZero() || w.inet.now.Before(w.deadline) {
		if ready() {
			return nil
		}
		w.changed.Wait()
	}
	return os.ErrDeadlineExceeded
}

func (w *waiter) setDeadline(t time.Time) error {
	w.inet.lock()
	defer w.inet.unlock()
	w.deadline = t
	switch {
	case t.IsZero() && w.timer != nil:
		w.timer.Stop()
	case w.timer != nil:
		w.timer.Reset(t.Sub(w.inet.now))
	case !t.IsZero():
		w.timer = time.AfterFunc(t.Sub(w.inet.now), w.lockAndWake)
	}
	return nil
}
