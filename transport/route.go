package transport

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/punch"
)

const (
	// maxRoutes bounds a peer's routes: one through each other member, and as many addresses again.
	maxRoutes = 2 * MaxMembers
	// routeLife is how long a route that is not in use is remembered after it was last heard.
	routeLife = 30 * time.Second
	// headers are IPv6's and UDP's, which count towards what an unproven address is sent.
	headers, mostCredit = 48, 1 << 16
	// nudgeEvery spaces the probes that are prompted by data.
	nudgeEvery = 100 * time.Millisecond
)

// A route is a way by which a peer has been heard.
type route struct {
	peer *peer
	way  way
	path Path
	// theirRelay is set if the address is one that the peer holds on a TURN server.
	theirRelay bool
	// heard is the last authentic packet, and answered the last probe that went and came back.
	heard, answered, probed time.Time
	// credit is how much more was received than sent. It limits what is sent until the route is proven.
	credit  int
	samples [4]time.Duration
	sampled int
}

// proven reports whether the peer is known to receive by this route.
func (r *route) proven() bool { return r.sampled > 0 }

func (r *route) direct() bool { return r.path == PathLAN || r.path == PathDirect }

// doomed reports whether r depends on an allocation that its owner has given up.
func (r *route) doomed() bool {
	if a := r.way.allocation; a != nil && a.Retired() {
		return true
	}
	return r.theirRelay && !slices.Contains(r.peer.theirs.Relays, r.way.addr)
}

// rtt is the least of the recent samples, which jitter and a busy computer disturb least.
func (r *route) rtt() time.Duration {
	return slices.Min(r.samples[:max(1, min(r.sampled, len(r.samples)))])
}

// heardBy notes an authentic packet, and returns its route. Signals have none.
func (p *peer) heardBy(now time.Time, from arrival) *route {
	w := from.way
	if !w.addressed() && w.via == nil || w.socket != nil && w.socket.users == 0 || w.allocation != nil && w.allocation.Closed() {
		return nil
	}
	r := p.routeBy(w)
	if r == nil {
		if len(p.routes) == maxRoutes {
			spare := slices.DeleteFunc(slices.Clone(p.routes), func(r *route) bool { return r == p.active })
			slices.MinFunc(spare, func(a, b *route) int { return a.answered.Compare(b.answered) }).remove()
		}
		r = &route{peer: p, way: w, path: p.pathOf(w)}
		p.routes = append(p.routes, r)
		if w.socket != nil {
			w.socket.users++
		}
	}
	// A source address can be forged, so only proof takes one away from another peer.
	if other := p.m.sources[w]; other == nil || !other.proven() {
		p.m.sources[w] = r
	}
	r.heard = now
	r.earn(from.credit)
	return r
}

func (p *peer) routeBy(w way) *route {
	if i := slices.IndexFunc(p.routes, func(r *route) bool { return r.way == w }); i >= 0 {
		return p.routes[i]
	}
	return nil
}

func (p *peer) pathOf(w way) Path {
	switch {
	case w.via != nil:
		return PathPlayerRelay
	case w.allocation != nil, slices.Contains(p.theirs.Relays, w.addr):
		return PathServerRelay
	case p.m.nearby(w.addr.Addr()):
		return PathLAN
	}
	return PathDirect
}

func (r *route) remove() {
	p := r.peer
	p.routes = slices.DeleteFunc(p.routes, func(other *route) bool { return other == r })
	if p.m.sources[r.way] == r {
		delete(p.m.sources, r.way)
	}
	if p.active == r {
		p.active = nil
	}
	if p.preferred == r {
		p.preferred = nil
	}
	if r.way.socket != nil {
		r.way.socket.release()
	}
}

// earn credits the route with a packet of that size.
func (r *route) earn(size int) { r.credit = min(r.credit+size+headers, mostCredit) }

// send sends a packet, unless that would answer an unproven address with more than came from it.
func (r *route) send(packet []byte) {
	if !r.proven() && r.way.addressed() {
		if r.credit < len(packet)+headers {
			return
		}
		r.credit -= len(packet) + headers
	}
	r.peer.m.send(r.way, packet)
}

// probe answers the peer's challenge, if echo is not zero, and sets one of its own if asked to.
func (r *route) probe(now time.Time, echo uint64, challenge bool) {
	p := r.peer
	probe := punch.Probe{Flags: p.flags(r.way), Echo: echo}
	if r.way.addressed() {
		probe.Seen = r.way.addr
	}
	if challenge {
		probe.Challenge, r.probed = p.m.challenge(r.way, p.m.stamp(now)), now
	}
	r.send(p.seal(probe.Append(p.m.message[:0])))
}

// nudge probes the route, unless that has just been done.
func (r *route) nudge(now time.Time) {
	if now.Sub(r.probed) >= nudgeEvery {
		r.probe(now, 0, true)
	}
}

// try probes a way that the peer offered, or that may lead to it. It needs no route, and leaves no trace.
func (p *peer) try(now time.Time, w way) {
	if r := p.routeBy(w); r != nil {
		r.probed = now
	}
	probe := punch.Probe{Flags: p.flags(w), Challenge: p.m.challenge(w, p.m.stamp(now))}
	p.m.send(w, p.seal(probe.Append(p.m.message[:0])))
}

func (p *peer) flags(w way) (flags punch.ProbeFlags) {
	if p.leads() && p.active != nil && p.active.way == w {
		flags |= punch.Chosen
	}
	if w.allocation != nil {
		flags |= punch.ViaServer
	}
	if p.deaf {
		flags |= punch.Deaf
	}
	return flags
}

// stamp is the mesh's age in microseconds. It wraps, and only differences matter.
func (m *Mesh) stamp(now time.Time) uint32 { return uint32(now.Sub(m.born).Microseconds()) }

// challenge holds when and where a probe was sent, so that a thousand can be out with nothing kept for them.
func (m *Mesh) challenge(w way, stamp uint32) uint64 {
	type sent struct {
		way   way
		stamp uint32
	}
	return uint64(stamp)<<32 | maphash.Comparable(m.salt, sent{w, stamp})>>32 | 1
}

func (p *peer) takeProbe(now time.Time, from arrival, probe punch.Probe, counter uint32) {
	m := p.m
	r := p.heardBy(now, from)
	if r == nil {
		return
	}
	p.heard = now
	if r.theirRelay = probe.Flags&punch.ViaServer != 0 && r.way.via == nil; r.theirRelay {
		r.path = PathServerRelay
	}
	stamp := uint32(probe.Echo >> 32)
	rtt := time.Duration(m.stamp(now)-stamp) * time.Microsecond
	if probe.Echo == m.challenge(r.way, stamp) && rtt < routeLife {
		r.samples[r.sampled%len(r.samples)] = rtt
		r.sampled++
		r.answered, m.sources[r.way] = now, r
		if r.path == PathDirect && r.way.socket == m.main {
			m.sawUs(now, probe.Seen)
		}
	}
	if probe.Flags&punch.Chosen != 0 && !p.leads() && counter > p.preferredAt {
		p.preferred, p.preferredAt = r, counter
	}
	if probe.Flags&punch.Deaf != 0 {
		p.peerIsDeaf(now)
	}
	// Each probe is answered at most once, so two meshes cannot keep each other busy.
	if probe.Challenge != 0 {
		r.probe(now, probe.Challenge, !p.live(now, r) && (probe.Echo == 0 || now.Sub(r.probed) >= nudgeEvery))
	} else if !p.live(now, r) {
		r.nudge(now)
	}
}
