package path

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/relay"
	"github.com/muster/muster/transport/internal/schedule"
)

const (
	// sweepEvery paces the probes of other paths while a link is relayed. Outside a match they slow down to
	// idleSweepEvery, before which no path is forgotten.
	sweepEvery, idleSweepEvery = 2 * time.Second, 25 * time.Second
	// The same for the look for a player who is faster than the direct path.
	shortcutEvery, idleShortcutEvery = 4 * time.Second, 2 * time.Minute
	// sweptRelays is how many known relayed paths one sweep probes, and how many other players. Silence is
	// often congestion, and a probe of every candidate of every peer would feed it.
	sweptRelays = 2
)

// sweeps paces the probing of a peer's candidates: the endpoints that may lead to it.
type sweeps struct {
	retry    schedule.Retry
	count    int
	held     bool          // other relays were left out, as the peer was introduced
	limit    *rate.Limiter // a peer's offers prompt sweeps, and must not turn them into a flood
	shortcut schedule.Retry
	dialled  []netip.AddrPort
}

func (s *sweeps) restart() { s.retry, s.count = schedule.Retry{}, 0 }

// sweep probes the candidates, for as long as a better path is wanted.
func (f *Finder) sweep(now time.Time) {
	s, lost := &f.sweeps, f.active == nil || f.suspect
	// The first sweeps always run their course, as a LAN address may answer later than a public one.
	const leastSweeps = 3
	if !lost && !f.fallback.wanted() && f.active.direct() && (f.active.kind == LAN || s.count >= leastSweeps) {
		f.seekShortcut(now)
		return
	}
	introduced := f.introduced(now)
	if s.held && !introduced {
		s.retry = schedule.Retry{}
	}
	s.held = introduced
	least, most := 50*time.Millisecond, sweepEvery
	switch {
	case introduced && lost:
		least, most = 200*time.Millisecond, 400*time.Millisecond
	case !lost:
		if least = 200 * time.Millisecond; !f.table.urgent {
			most = idleSweepEvery
		}
	case now.Sub(f.heard) > liveTime && now.Sub(f.since) > liveTime:
		most = time.Second
	case len(f.table.finders) > 2 && !slices.ContainsFunc(f.table.finders, func(other *Finder) bool { return !other.failed }):
		least, most = 100*time.Millisecond, 600*time.Millisecond // the fault is at this end, and may be a full queue
	case f.linked:
		least, most = 100*time.Millisecond, 250*time.Millisecond
	default:
		most = 250 * time.Millisecond
	}
	ready := s.retry.Ready(now, max(least, f.lag), max(most, f.lag))
	if f.alarm.At(s.retry.Next); !ready {
		return
	}
	if !s.limit.AllowN(now, 1) {
		f.table.Counts.RateLimited++
		return
	}
	s.count++
	candidates := f.directCandidates()
	switch {
	case introduced && lost && s.count > 1:
		candidates = append(candidates, f.offers.introducer)
	case introduced:
	case lost || !f.active.direct() || f.fallback.wanted():
		f.permit()
		candidates = append(candidates, f.relayedCandidates()...)
	}
	for i, e := range candidates {
		if slices.Contains(candidates[:i], e) {
			continue
		}
		if !introduced || e.via != nil {
			f.table.Send(e, f.response)
		}
		f.try(now, e)
	}
}

// introduced reports whether a player has just carried the handshake. That player can carry the link too, so other relays
// wait for the plain punch to fail: a newcomer who tried them all for every member would fill a thin uplink.
func (f *Finder) introduced(now time.Time) bool {
	via := f.offers.introducer.via
	return via != nil && via.canRelay() && !via.suspect && !f.suspect && f.alarm.Before(now, f.since.Add(openWait+plainTime+3*f.lag))
}

// directCandidates lists the direct paths that have worked, and the addresses that the peer offered.
func (f *Finder) directCandidates() (candidates []Endpoint) {
	for _, p := range f.paths {
		// An address that answered a dial may be one that the peer does not know, as a forwarded port is.
		dialled := !f.linked && p.endpoint.Socket == MainSocket && slices.Contains(f.sweeps.dialled, p.endpoint.Addr)
		if p.proven() && p.direct() || dialled {
			candidates = append(candidates, p.endpoint)
		}
	}
	local, addrs := f.table.Local, slices.Clone(f.offers.theirs.Addrs)
	if f.search.mayFire {
		addrs = append(addrs, f.offers.public.Public)
	}
	for _, a := range local.Targets(addrs) {
		// Our own loopback is no place to look for a peer, unless we have nothing else ourselves.
		if own := local.offer.Addrs; !a.Addr().IsLoopback() || own[len(own)-1].Addr().IsLoopback() {
			candidates = append(candidates, UDP(a))
		}
	}
	return candidates
}

// relayedCandidates lists the relays to probe in this sweep: the best that are known, the servers, and a few
// players in turn.
func (f *Finder) relayedCandidates() (candidates []Endpoint) {
	t := f.table
	known := slices.DeleteFunc(slices.Clone(f.paths), func(p *Path) bool {
		return !p.proven() || p.direct() || p.doomed() || p == f.active || p.endpoint.via != nil && p.endpoint.via.failed
	})
	slices.SortFunc(known, func(a, b *Path) int { return cmp.Compare(a.cost(), b.cost()) })
	for _, p := range known[:min(len(known), sweptRelays)] {
		candidates = append(candidates, p.endpoint)
	}
	if f.active != nil {
		candidates = append(candidates, f.active.endpoint)
	}
	for _, a := range t.Local.Targets(f.offers.theirs.Relays) {
		if t.Local.offer.Endpoint.Mapping != punch.Blocked && !relay.Virtual(a) {
			candidates = append(candidates, UDP(a))
		}
		// One relay is enough, unless a network blocks UDP. Then only the ends of two can meet.
		if own := t.config.AllocationFor(a, f.fallback.wanted() && !f.failed); own != nil && (own.Stream() || !f.linked && f.sweeps.count > 2 || f.failed) {
			candidates = append(candidates, Endpoint{Allocation: own, Addr: a})
		}
	}
	return append(candidates, t.Intermediaries(f.key, f.sweeps.count-1, sweptRelays)...)
}

// seekShortcut lets the leader try the players who are near enough to beat the direct path.
func (f *Finder) seekShortcut(now time.Time) {
	// Below this, no relay can win by the margin that beats asks for.
	const worthIt = 25 * time.Millisecond
	if !f.leads || f.active.kind == LAN || f.active.RTT() < worthIt || f.alarm.Before(now, f.sweeps.shortcut.Next) {
		return
	}
	next, most, tried := &f.sweeps.shortcut, idleShortcutEvery, false
	if f.table.urgent {
		most = shortcutEvery
	}
	next.Ready(now, shortcutEvery, most)
	for _, e := range f.table.Intermediaries(f.key, 0, maxPaths) {
		// A relay that was measured and lost is left until its path is forgotten.
		p, cost := f.pathTo(e), PlayerRelay.cost(e.via.active.RTT())
		measured := p != nil && p.proven()
		if measured {
			cost = p.cost()
		}
		if cost < f.active.cost()*7/8 {
			f.try(now, e)
			if tried = true; measured && p.sampled < enoughSamples {
				next.Next = now.Add(time.Second)
			}
		}
	}
	if tried {
		f.active.probe(now, 0, true)
	}
	f.alarm.At(next.Next)
}
