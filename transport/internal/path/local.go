package path

import (
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/punch"
)

const (
	// recheckEvery bounds how often silent peers make the mesh ask whether its own address has changed.
	recheckEvery = 250 * time.Millisecond
	// hearsayEvery bounds how often a peer's word changes the public address.
	hearsayEvery = 5 * time.Second
	// maxTargets bounds the addresses of one peer that are tried.
	maxTargets = 24
)

// A change is what is new about a mesh's own addresses.
type change uint8

const (
	newAddrs change = iota
	newPublic
	newRelays
)

// Local is what a mesh knows about its own place in the network.
type Local struct {
	config Config
	out    *output
	spread func(time.Time, change)

	interfaces []netio.Interface
	forwarded  netip.AddrPort // by the router, on request
	rechecked  time.Time

	stun      []netip.AddrPort
	resolving bool // the STUN servers' names are being looked up
	tracker   punch.Tracker
	due       time.Time // for the tracker
	lost      bool      // it has had no answer lately
	ruler     punch.Ruler
	// seen is the game port's address according to a peer, which stands in for a second STUN server, or a first.
	seen   netip.AddrPort
	seenAt time.Time

	offer punch.Offer // what follows from the above
}

// Offer is what the mesh tells any peer about itself.
func (l *Local) Offer() punch.Offer { return l.offer }

// Interfaces returns what SetInterfaces was given.
func (l *Local) Interfaces() []netio.Interface { return l.interfaces }

// Forwarded reports whether the router forwards the game's port.
func (l *Local) Forwarded() bool { return l.forwarded.IsValid() }

// HasSTUN reports whether a STUN server has answered.
func (l *Local) HasSTUN() bool { return l.tracker.View().Public.IsValid() }

// Settled reports whether waiting for the STUN servers is unlikely to teach more.
func (l *Local) Settled() bool { return !l.resolving && l.tracker.View().Settled }

// SetInterfaces takes the computer's interfaces.
func (l *Local) SetInterfaces(now time.Time, interfaces []netio.Interface) {
	l.interfaces = interfaces
	l.review(now)
}

// SetForwarded takes the public address that the router forwards to the game's port, or zero for none.
func (l *Local) SetForwarded(now time.Time, addr netip.AddrPort) {
	l.forwarded = addr
	l.review(now)
}

// SetRelays takes the mesh's addresses on relay servers, and reports whether they are new.
func (l *Local) SetRelays(now time.Time, addrs []netip.AddrPort) bool {
	changed := !slices.Equal(addrs, l.offer.Relays)
	if changed {
		l.offer.Relays = addrs
		l.spread(now, newRelays)
	}
	return changed
}

// ExpectSTUN says that SetSTUN is to follow.
func (l *Local) ExpectSTUN() { l.resolving = true }

// SetSTUN starts to ask these servers.
func (l *Local) SetSTUN(now time.Time, servers []netip.AddrPort) {
	l.resolving, l.stun = false, servers
	l.measureHops()
	l.tracker.SetServers(now, servers)
	l.review(now)
}

// measureHops goes before the first ordinary STUN request, so that its result is in when theirs is.
func (l *Local) measureHops() {
	if i := slices.IndexFunc(l.stun, func(a netip.AddrPort) bool { return a.Addr().Is4() }); i >= 0 {
		l.ruler.Start(func(request []byte, ttl int) { l.out.send(UDP(l.stun[i]), request, ttl) })
	}
}

func (l *Local) receive(now time.Time, from netip.AddrPort, packet []byte) bool {
	if !l.tracker.Handle(now, from, packet) {
		return l.ruler.Handle(packet)
	}
	l.review(now)
	return true
}

// recheck asks whether a peer's silence is due to a change at this end.
func (l *Local) recheck(now time.Time) {
	if now.Sub(l.rechecked) >= recheckEvery {
		l.rechecked = now
		l.out.add(Action{Op: Recheck})
		l.tracker.Refresh(now)
		l.review(now)
	}
}

// sawUs takes a peer's word for the address of the game's port.
func (l *Local) sawUs(now time.Time, addr netip.AddrPort) {
	// Behind a NAT that varies the port, each peer sees another; the first will do. A later word
	// counts only without STUN, and not so often that two peers who disagree keep every link searching.
	trusted := !l.HasSTUN() && now.Sub(l.seenAt) >= hearsayEvery
	if BehindNAT(addr) && addr.Addr() != l.seen.Addr() && (!l.seen.IsValid() || trusted) {
		l.seen, l.seenAt = addr, now
		l.review(now)
	}
}

// review works out the mesh's addresses from all that it has heard, and spreads any change.
func (l *Local) review(now time.Time) {
	l.due = l.out.track(now, &l.tracker, MainSocket)
	l.out.alarm.At(l.due)
	old, public, addrs := l.offer.Endpoint, l.classify(), l.candidates()
	moved, lost := public.Public != old.Public, l.tracker.View().Lost
	if moved || l.lost && !lost || !slices.Equal(addrs, l.offer.Addrs) {
		l.out.add(Action{Op: Returned})
	}
	if l.lost = lost; public == old && slices.Equal(addrs, l.offer.Addrs) {
		return
	}
	what, op := newAddrs, Changed
	if moved {
		what = newPublic
	}
	if moved && old.Public.IsValid() && public.Public.IsValid() {
		l.seen = netip.AddrPort{}
		op, public = Renumbered, l.classify()
		l.measureHops()
	}
	l.offer.Endpoint, l.offer.Addrs = public, addrs
	l.out.add(Action{Op: op})
	l.spread(now, what)
}

// classify says how the internet sees the game's port.
func (l *Local) classify() punch.Endpoint {
	view := l.tracker.View()
	e := view.Endpoint
	if !e.Public.IsValid() {
		e.Public = l.seen
	}
	switch {
	case !e.Public.IsValid():
		if view.Settled && slices.ContainsFunc(l.stun, BehindNAT) {
			e.Mapping = punch.Blocked
		}
	case netio.IsLocal(l.interfaces, e.Public.Addr()):
		e.Mapping = punch.None
	case e.Mapping != punch.Unknown:
	case view.Public.IsValid() && l.seen == view.Public:
		e.Mapping = punch.Stable
	case view.Public.IsValid() && l.seen.Addr() == view.Public.Addr() && view.Public.Port() != l.config.Port:
		e.Mapping = punch.Random // or Sequential, which a round's own measurement will show
	}
	return e
}
