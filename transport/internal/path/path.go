package path

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/relay"
)

const (
	// maxPaths bounds a peer's paths: one through each other member, and as many addresses again.
	maxPaths = 64
	// probeLife is how long the answer to a probe counts.
	probeLife = 30 * time.Second
	// mostLag bounds how much a slow answer stretches a search.
	mostLag = 2 * time.Second
	// headers are IPv6's and UDP's, which count towards what an unproven address is sent.
	headers, mostCredit = 48, 1 << 16
	// nudgeEvery spaces the probes that are prompted by data.
	nudgeEvery = 100 * time.Millisecond
)

// A Path is an endpoint from which a peer has been heard.
type Path struct {
	finder   *Finder
	endpoint Endpoint
	kind     Kind
	// theirRelay is set if the address is one that the peer holds on a TURN server.
	// theirWeb is set if that is its web relay.
	theirRelay, theirWeb bool
	// heard is the last authentic packet, and answered the last probe that went and came back.
	heard, answered, probed time.Time
	// credit is how much more was received than sent. It limits what is sent until the path is proven.
	credit  int
	samples [4]time.Duration
	sampled int
}

// Finder returns the finder that the path belongs to.
func (p *Path) Finder() *Finder { return p.finder }

// Endpoint is where to send for this path.
func (p *Path) Endpoint() Endpoint { return p.endpoint }

// Kind returns the path's kind.
func (p *Path) Kind() Kind { return p.kind }

// Via returns the player who relays, or zero.
func (p *Path) Via() Key {
	if via := p.endpoint.via; via != nil {
		return via.key
	}
	return Key{}
}

// Overhead is the most that the path adds to a packet.
func (p *Path) Overhead() int {
	if p.direct() {
		return 0
	}
	return relay.Overhead
}

// RTT is the least of the recent samples, which jitter and a busy computer disturb least.
func (p *Path) RTT() time.Duration {
	return slices.Min(p.samples[:max(1, min(p.sampled, len(p.samples)))])
}

func (p *Path) cost() time.Duration { return p.kind.cost(p.RTT()) }

// proven reports whether the peer is known to receive by this path.
func (p *Path) proven() bool { return p.sampled > 0 }

// avoidsUDP reports whether both ends reach the path by the web.
func (p *Path) avoidsUDP() bool { return p.theirWeb && p.endpoint.web() }

func (p *Path) direct() bool { return !kinds[p.kind].relayed }

// doomed reports whether p depends on an allocation that its owner has given up.
func (p *Path) doomed() bool {
	a := p.endpoint.Allocation
	return a != nil && a.Retired() || p.theirRelay && !slices.Contains(p.finder.offers.theirs.Relays, p.endpoint.Addr)
}

// heardBy notes an authentic packet, and returns its path. Signals have none.
func (f *Finder) heardBy(now time.Time, a Arrival) *Path {
	t, e := f.table, a.From
	socket := t.sockets.byID[e.Socket]
	if !e.InBand() || e.Socket != 0 && socket == nil || e.Allocation != nil && e.Allocation.Closed() {
		return nil
	}
	p := f.pathTo(e)
	if p == nil {
		p = &Path{finder: f, endpoint: e, kind: f.kindOf(e)}
		if socket != nil {
			socket.users++
		}
		if len(f.paths) == maxPaths {
			spare := slices.DeleteFunc(slices.Clone(f.paths), func(p *Path) bool { return p == f.active })
			slices.MinFunc(spare, func(a, b *Path) int { return a.answered.Compare(b.answered) }).remove()
		}
		f.paths = append(f.paths, p)
	}
	// A source address can be forged, so only proof takes one away from another peer.
	if other := t.sources[e]; other == nil || !other.proven() {
		t.sources[e] = p
	}
	p.heard = now
	p.earn(a.Credit)
	return p
}

func (f *Finder) pathTo(e Endpoint) *Path {
	if i := slices.IndexFunc(f.paths, func(p *Path) bool { return p.endpoint == e }); i >= 0 {
		return f.paths[i]
	}
	return nil
}

func (f *Finder) kindOf(e Endpoint) Kind {
	switch {
	case e.via != nil:
		return PlayerRelay
	case e.web():
		return WebRelay
	case e.Allocation != nil, slices.Contains(f.offers.theirs.Relays, e.Addr):
		return ServerRelay
	case f.table.Local.nearby(e.Addr.Addr()):
		return LAN
	}
	return Direct
}

func (p *Path) remove() {
	f, t := p.finder, p.finder.table
	f.paths = slices.DeleteFunc(f.paths, func(other *Path) bool { return other == p })
	if t.sources[p.endpoint] == p {
		delete(t.sources, p.endpoint)
	}
	if f.active == p {
		f.active = nil
	}
	if f.nominated == p {
		f.nominated = nil
	}
	if f.standby.path == p {
		f.standby.path = nil
	}
	if s := t.sockets.byID[p.endpoint.Socket]; s != nil {
		t.sockets.release(s)
	}
}

// earn credits the path with a packet of that size.
func (p *Path) earn(size int) { p.credit = min(p.credit+size+headers, mostCredit) }

// send sends a packet, unless that would answer an unproven address with more than came from it.
func (p *Path) send(packet []byte) {
	if !p.proven() && p.endpoint.Addressed() {
		if p.credit < len(packet)+headers {
			return
		}
		p.credit -= len(packet) + headers
	}
	p.finder.table.Send(p.endpoint, packet)
}

// probe answers the peer's challenge, if echo is not zero, and sets one of its own if asked to.
func (p *Path) probe(now time.Time, echo uint64, challenge bool) {
	f, t := p.finder, p.finder.table
	probe := punch.Probe{Flags: f.flags(p.endpoint), Echo: echo, Seen: p.endpoint.Addr}
	if challenge {
		probe.Challenge, p.probed = t.challenge(p.endpoint, t.stamp(now)), now
	}
	p.send(f.seal(probe.Append(t.message[:0])))
}

// nudge probes the path, unless that has just been done.
func (p *Path) nudge(now time.Time) {
	if now.Sub(p.probed) >= nudgeEvery {
		p.probe(now, 0, true)
	}
}

// try probes an endpoint that may lead to the peer. It needs no path, and leaves no trace.
func (f *Finder) try(now time.Time, e Endpoint) {
	if p := f.pathTo(e); p != nil {
		p.probed = now
	}
	t := f.table
	probe := punch.Probe{Flags: f.flags(e), Challenge: t.challenge(e, t.stamp(now))}
	t.Send(e, f.seal(probe.Append(t.message[:0])))
}

func (f *Finder) flags(e Endpoint) (flags punch.ProbeFlags) {
	if f.leads && f.active != nil && f.active.endpoint == e {
		flags |= punch.Nominated
	}
	if e.Allocation != nil {
		flags |= punch.ViaServer
	}
	if e.web() {
		flags |= punch.ViaWeb
	}
	if f.timedOut {
		flags |= punch.TimedOut
	}
	if f.standby.overdue {
		flags |= punch.Overdue
	}
	if f.fallback.wanted() {
		flags |= punch.Lossy
	}
	return flags
}

// stamp is the table's age in microseconds. It wraps, and only differences matter.
func (t *Table) stamp(now time.Time) uint32 { return uint32(now.Sub(t.born).Microseconds()) }

// challenge holds when and where a probe was sent, so that a thousand can be out with nothing kept for them.
func (t *Table) challenge(to Endpoint, stamp uint32) uint64 {
	type sent struct {
		to    Endpoint
		stamp uint32
	}
	return uint64(stamp)<<32 | maphash.Comparable(t.salt, sent{to, stamp})>>32 | 1
}

func (f *Finder) receiveProbe(now time.Time, a Arrival, probe punch.Probe, counter uint32) {
	t, p := f.table, f.heardBy(now, a)
	if p == nil {
		return
	}
	f.heard = now
	if p.theirRelay = probe.Flags&punch.ViaServer != 0 && p.endpoint.via == nil; p.theirRelay && p.direct() {
		p.kind = ServerRelay
	}
	if p.theirWeb = p.theirRelay && probe.Flags&punch.ViaWeb != 0; p.theirWeb {
		p.kind = WebRelay
	}
	stamp := uint32(probe.Echo >> 32)
	rtt := time.Duration(t.stamp(now)-stamp) * time.Microsecond
	if probe.Echo == t.challenge(p.endpoint, stamp) && rtt < probeLife {
		p.samples[p.sampled%len(p.samples)] = rtt
		p.sampled++
		f.lag = min(rtt, mostLag)
		p.answered, t.sources[p.endpoint] = now, p
		if p.kind == Direct && p.endpoint.Socket == MainSocket {
			t.Local.sawUs(now, probe.Seen)
		}
	}
	if probe.Flags&punch.Nominated != 0 && !f.leads && counter > f.nominatedAt {
		f.nominated, f.nominatedAt = p, counter
	}
	if p != f.active {
		if f.standby.asked = now; probe.Flags&punch.Overdue == 0 {
			f.standby.asked = time.Time{}
		}
	}
	if probe.Flags&punch.Lossy != 0 {
		t.out.add(Action{Op: NeedWebRelay})
	}
	// Our packets do not arrive, though the peer's may.
	if active := f.active; probe.Flags&punch.TimedOut != 0 && active != nil && !f.suspect && now.Sub(active.answered) > active.RTT()+urgentSilence {
		f.distrust(now, false)
	}
	// Each probe is answered at most once, so two meshes cannot keep each other busy.
	if probe.Challenge != 0 {
		p.probe(now, probe.Challenge, !f.live(now, p) && (probe.Echo == 0 || now.Sub(p.probed) >= nudgeEvery))
	} else if !f.live(now, p) {
		p.nudge(now)
	}
}

// Received notes link data of that size. Until there is a link it cannot be known to be authentic: the peer has
// proven this path and we have not, as its last probe was lost or is late.
func (p *Path) Received(now time.Time, size int) {
	f := p.finder
	if p == f.active {
		f.standby.rhythm.note(now)
	}
	if f.linked {
		f.heard, p.heard = now, now
	}
	switch {
	case p == f.active:
		if f.timedOut {
			f.trust()
			f.alarm.At(now)
		} else if f.standby.overdue {
			f.alarm.At(now)
		}
	case !f.linked || !f.live(now, p):
		p.earn(size)
		p.nudge(now)
	case f.leads && f.active != nil && now.Sub(f.active.probed) > f.active.RTT()+nudgeEvery:
		f.active.probe(now, 0, true) // the peer missed the nomination
	}
}
