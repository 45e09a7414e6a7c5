package transport

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/relay"
)

const (
	// sweepEvery paces the probes of other routes while a link is relayed.
	sweepEvery = 2 * time.Second
	// shortcutEvery paces the look for a player who is a faster way than the direct path.
	shortcutEvery = 4 * time.Second
	// sweptRelays is how many known relayed routes one sweep probes, and how many other players. Silence is
	// often congestion, and a probe of every way to every peer would feed it.
	sweptRelays = 2
)

// sweep probes the ways that may lead to the peer, for as long as a better one is wanted.
func (p *peer) sweep(now time.Time) {
	lost := p.active == nil || !p.doubt.IsZero()
	// The first sweeps always run their course, as a LAN address may answer later than a public one.
	const leastSweeps = 3
	if !lost && p.active.direct() && (p.active.path == PathLAN || p.swept >= leastSweeps) {
		p.seekShortcut(now)
		return
	}
	least, most := 50*time.Millisecond, sweepEvery
	switch {
	case !lost:
		least = 200 * time.Millisecond
	case now.Sub(p.heard) > liveTime && now.Sub(p.since) > liveTime:
		most = time.Second
	case p.link != nil:
		least, most = 100*time.Millisecond, 250*time.Millisecond
	default:
		most = 250 * time.Millisecond
	}
	if p.sweeps.ready(now, least, most) && p.m.allow(now, p.sweepRate) {
		p.swept++
		ways := p.directWays()
		if lost || !p.active.direct() {
			p.permit(now)
			ways = append(ways, p.relayedWays()...)
		}
		for i, w := range ways {
			if slices.Contains(ways[:i], w) {
				continue
			}
			if p.response != nil {
				p.m.send(w, p.response)
			}
			p.try(now, w)
		}
	}
	p.wakeAt(p.sweeps.next)
}

// directWays lists the direct routes that have worked, and the addresses that the peer offered.
func (p *peer) directWays() (ways []way) {
	m := p.m
	for _, r := range p.routes {
		if r.proven() && r.direct() {
			ways = append(ways, r.way)
		}
	}
	addrs := slices.Clone(p.theirs.Addrs)
	// An address that the peer has answered at may be one that it does not know, as a forwarded port is.
	for _, r := range p.routes {
		if p.link == nil && r.way.socket == m.main && slices.Contains(p.dialled, r.way.addr) {
			ways = append(ways, r.way)
		}
	}
	if p.search.mayFire {
		addrs = append(addrs, p.public.Public)
	}
	for _, a := range m.targets(addrs) {
		// Our own loopback is no place to look for a peer, unless we have nothing else ourselves.
		if !a.Addr().IsLoopback() || m.self.addrs[len(m.self.addrs)-1].Addr().IsLoopback() {
			ways = append(ways, way{socket: m.main, addr: a})
		}
	}
	return ways
}

// relayedWays lists the relays to probe in this sweep: the best that are known, the servers, and a few
// players in turn.
func (p *peer) relayedWays() (ways []way) {
	m := p.m
	known := slices.DeleteFunc(slices.Clone(p.routes), func(r *route) bool {
		return !r.proven() || r.direct() || r.doomed() || r == p.active || r.way.via != nil && r.way.via.gaveUp
	})
	slices.SortFunc(known, func(a, b *route) int { return cmp.Compare(a.cost(), b.cost()) })
	for _, r := range known[:min(len(known), sweptRelays)] {
		ways = append(ways, r.way)
	}
	if p.active != nil {
		ways = append(ways, p.active.way)
	}
	for _, a := range m.targets(p.theirs.Relays) {
		if m.self.endpoint.Mapping != punch.Blocked && !relay.Virtual(a) {
			ways = append(ways, way{socket: m.main, addr: a})
		}
		// One relay is enough, unless a network blocks UDP. Then only the ends of two can meet.
		if own := m.relays.For(a); own != nil && (own.Stream() || p.link == nil && p.swept > 2 || p.gaveUp) {
			ways = append(ways, way{allocation: own, addr: a})
		}
	}
	return append(ways, p.goBetweens(p.swept-1, sweptRelays)...)
}

// seekShortcut lets the leader try the players who are near enough to beat the direct path.
func (p *peer) seekShortcut(now time.Time) {
	// Below this, no relay can win by the margin that beats asks for.
	const worthIt = 25 * time.Millisecond
	if !p.leads() || p.active.path == PathLAN || p.active.rtt() < worthIt || !p.after(now, p.shortcut) {
		return
	}
	wait, tried := shortcutEvery, false
	for _, w := range p.goBetweens(0, MaxMembers) {
		// A relay that was measured and lost is left until its route is forgotten.
		r := p.routeBy(w)
		best := route{path: PathPlayerRelay, samples: [4]time.Duration{w.via.active.rtt()}}
		if r != nil && r.proven() {
			best = *r
		}
		if best.cost() < p.active.cost()*7/8 {
			p.try(now, w)
			tried = true
			if r != nil && r.proven() && r.sampled < enoughSamples {
				wait = time.Second
			}
		}
	}
	if tried {
		p.active.probe(now, 0, true)
	}
	p.shortcut = now.Add(wait)
	p.wakeAt(p.shortcut)
}

// addresses lists where the peer could be knocked at, should the session end.
func (p *peer) addresses() []netip.AddrPort {
	var addrs []netip.AddrPort
	for _, r := range p.routes {
		if r.proven() && r.direct() && r.way.socket == p.m.main {
			addrs = append(addrs, r.way.addr)
		}
	}
	return p.m.targets(slices.Concat([]netip.AddrPort{p.public.Public}, addrs, p.theirs.Addrs, p.dialled))
}
