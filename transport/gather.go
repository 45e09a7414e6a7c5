package transport

import (
	"context"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/netio/portmap"
	"github.com/muster/muster/transport/internal/nat"
	"github.com/muster/muster/transport/internal/punch"
)

const (
	// gatherTime is the longest that anyone waits for servers and the router.
	gatherTime = 2 * time.Second
	// surveyEvery is how often interfaces are listed again, and names that did not resolve are retried.
	surveyEvery = 5 * time.Second
	// recheckEvery bounds how often silent peers make the mesh ask whether its own address has changed.
	recheckEvery = 250 * time.Millisecond
)

// self is what a mesh knows about its own place in the network.
type self struct {
	interfaces []netio.Interface
	gateway    netip.Addr
	surveyed   time.Time
	rechecked  time.Time

	servers   Servers
	asked     time.Time          // when the STUN servers were set
	resolving context.CancelFunc // set while their names are being looked up
	stun      []netip.AddrPort
	due       time.Time // for the tracker
	ruler     punch.Ruler
	// seen is the game port's address according to a peer, which stands in for a second STUN server, or a first.
	seen      netip.AddrPort
	seenAt    time.Time
	forwarded netip.AddrPort // by the router, on request
	mapping   bool           // the router has yet to answer

	// What follows from the above.
	endpoint punch.Endpoint
	addrs    []netip.AddrPort // those that need no punch
	relays   []netip.AddrPort
	contact  Contact
	settled  bool
	changed  beacon // for contact
	settles  beacon
}

func (m *Mesh) startGathering(now time.Time) {
	m.main.tracker, m.main.heard = &punch.Tracker{Compare: true}, m.review
	m.survey(now)
	m.self.asked = now
	if c := m.config; !c.NoPortMap && !c.LANOnly && !c.Bind.IsLoopback() && !c.Bind.Is6() {
		m.self.mapping = true
		m.workers.Go(func() { portmap.Keep(m.life, c.Network, uint16(m.Port()), m.static.Secret[:], m.forwardedAs) })
	}
	m.setServers(now, m.config.Servers)
}

// forwardedAs takes the public address that the router forwards to the game's port, or zero for none.
func (m *Mesh) forwardedAs(addr netip.AddrPort) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closing {
		m.self.mapping, m.self.forwarded = false, addr
		m.review(time.Now())
	}
}

// SetServers replaces the servers of [Config.Servers]. Relay credentials tend to arrive late, and to expire.
func (m *Mesh) SetServers(s Servers) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closing {
		m.setServers(time.Now(), s)
	}
}

func (m *Mesh) setServers(now time.Time, s Servers) {
	if m.config.LANOnly {
		s = Servers{}
	}
	old := m.self.servers
	m.self.servers = Servers{slices.Clone(s.STUN), slices.Clone(s.TURN)}
	if !slices.Equal(old.STUN, s.STUN) {
		m.self.asked = now
		m.resolve()
	}
	m.relays.SetServers(now, relayServers(s.TURN))
	m.review(now)
}

// resolve looks up the STUN servers in the background, and then starts asking them.
func (m *Mesh) resolve() {
	s, names := &m.self, m.self.servers.STUN
	if s.resolving != nil {
		s.resolving()
	}
	ctx, cancel := context.WithCancel(m.life)
	s.resolving = cancel
	m.workers.Go(func() {
		defer cancel()
		addrs := nat.Resolve(ctx, m.config.Network, names)
		m.mu.Lock()
		defer m.mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		now := time.Now()
		s.resolving, s.stun = nil, addrs
		m.measureHops()
		m.main.tracker.SetServers(now, addrs)
		m.review(now)
	})
}

// measureHops goes before the first ordinary STUN request, so that its result is in when theirs is.
func (m *Mesh) measureHops() {
	if i := slices.IndexFunc(m.self.stun, func(a netip.AddrPort) bool { return a.Addr().Is4() }); i >= 0 {
		m.self.ruler.Start(func(request []byte, ttl int) { m.main.write(request, m.self.stun[i], ttl) })
	}
}

// gather does the timed part of keeping self current.
func (m *Mesh) gather(now time.Time) {
	s := &m.self
	stale := m.due(now, s.due)
	if m.due(now, s.surveyed.Add(surveyEvery)) {
		stale = true
		m.survey(now)
		if len(s.stun) == 0 && len(s.servers.STUN) > 0 && s.resolving == nil {
			m.resolve()
		}
	}
	if stale || !s.settled && m.due(now, s.asked.Add(gatherTime)) {
		m.review(now)
	}
}

func (m *Mesh) survey(now time.Time) {
	m.self.surveyed = now
	m.wakeAt(now.Add(surveyEvery))
	if interfaces, err := m.network.Interfaces(); err == nil && !reflect.DeepEqual(interfaces, m.self.interfaces) {
		m.self.interfaces = interfaces
		m.self.gateway, _ = m.network.Gateway() // zero if there is none
	}
}

// recheck asks whether a peer's silence is due to a change at this end.
func (m *Mesh) recheck(now time.Time) {
	if now.Sub(m.self.rechecked) >= recheckEvery {
		m.self.rechecked = now
		m.survey(now)
		m.main.tracker.Refresh(now)
		m.relays.Check(now)
		m.review(now)
	}
}

// sawUs takes a peer's word for the address of the game's port.
func (m *Mesh) sawUs(now time.Time, addr netip.AddrPort) {
	s := &m.self
	// Behind a NAT that varies the port, each peer sees another; the first will do. A later word
	// counts only without STUN, and not so often that two peers who disagree keep every link searching.
	trusted := !m.main.tracker.View().Public.IsValid() && now.Sub(s.seenAt) >= surveyEvery
	if behindNAT(addr) && addr.Addr() != s.seen.Addr() && (!s.seen.IsValid() || trusted) {
		s.seen, s.seenAt = addr, now
		m.review(now)
	}
}

// review works out the mesh's addresses from all that it has heard, and spreads any change.
func (m *Mesh) review(now time.Time) {
	s := &m.self
	s.due = m.main.track(now)
	m.wakeAt(s.due)
	view := m.main.tracker.View()
	endpoint, addrs := m.classify(view), m.directAddrs()

	settled := s.resolving == nil && view.Settled && !s.mapping || m.due(now, s.asked.Add(gatherTime))
	if settled != s.settled {
		s.settled = settled
		s.settles.fire()
	}
	if endpoint == s.endpoint && slices.Equal(addrs, s.addrs) && !s.contact.Key.IsZero() {
		return
	}
	moved := endpoint.Public != s.endpoint.Public
	if moved && s.endpoint.Public.IsValid() && endpoint.Public.IsValid() {
		s.seen = netip.AddrPort{}
		endpoint = m.classify(view)
		m.measureHops()
		m.relays.Move(now)
	}
	s.endpoint, s.addrs = endpoint, addrs
	s.contact = Contact{Key: m.Key(), Addrs: addrs, Hint: Hint(endpoint.Mapping)}
	if endpoint.Public.IsValid() && !slices.Contains(addrs, endpoint.Public) {
		s.contact.Addrs = slices.Insert(slices.Clone(addrs), 0, endpoint.Public)
	}
	if s.forwarded.IsValid() {
		s.contact.Hint |= hintForwarded
	}
	s.changed.fire()
	m.log.Debug("own addresses", "addrs", s.contact.Addrs, "mapping", endpoint.Mapping)
	for _, a := range m.attempts {
		m.wakeAt(now)
		a.stale = a.stale || moved
	}
	for _, p := range m.all {
		p.ownAddressChanged(now, moved)
	}
}

// classify says how the internet sees the game's port.
func (m *Mesh) classify(view punch.View) punch.Endpoint {
	s := &m.self
	e := view.Endpoint
	if !e.Public.IsValid() {
		e.Public = s.seen
	}
	switch {
	case !e.Public.IsValid():
		if view.Settled && slices.ContainsFunc(s.stun, behindNAT) {
			e.Mapping = punch.Blocked
		}
	case netio.IsLocal(s.interfaces, e.Public.Addr()):
		e.Mapping = punch.None
	case e.Mapping != punch.Unknown:
	case view.Public.IsValid() && s.seen == view.Public:
		e.Mapping = punch.Stable
	case view.Public.IsValid() && s.seen.Addr() == view.Public.Addr() && int(view.Public.Port()) != m.Port():
		e.Mapping = punch.Random // or Sequential, which a round's own measurement will show
	}
	return e
}

// directAddrs lists the addresses that a peer can try without a punch, the most promising first.
func (m *Mesh) directAddrs() []netip.AddrPort {
	// Computers collect IPv6 addresses, and any one of them works as well as the rest.
	const most6 = 2
	var forwarded, v4, v6 []netip.AddrPort
	if m.self.forwarded.IsValid() {
		forwarded = append(forwarded, m.self.forwarded)
	}
	bind, port := m.config.Bind, uint16(m.Port())
	if bind.IsValid() && !bind.IsUnspecified() {
		return append(forwarded, netip.AddrPortFrom(bind, port))
	}
	for _, i := range m.self.interfaces {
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

// worthTrying reports whether a packet to a could reach another player.
func (m *Mesh) worthTrying(a netip.AddrPort) bool {
	ip := a.Addr()
	return a.IsValid() && a.Port() != 0 && !ip.IsUnspecified() && !ip.IsMulticast() &&
		ip != netip.AddrFrom4([4]byte{255, 255, 255, 255}) &&
		(!m.config.LANOnly || m.nearby(ip)) &&
		(int(a.Port()) != m.Port() || !m.listensOn(ip))
}

func (m *Mesh) listensOn(ip netip.Addr) bool {
	if bind := m.config.Bind; bind.IsValid() && !bind.IsUnspecified() {
		return ip == bind
	}
	return netio.IsLocal(m.self.interfaces, ip)
}

// Contact returns how to reach this mesh, as far as is known now.
func (m *Mesh) Contact() Contact {
	c, _ := m.WatchContact()
	return c
}

// WatchContact is [Mesh.Contact], with a channel that is closed when the contact changes.
func (m *Mesh) WatchContact() (c Contact, changed <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c = m.self.contact
	c.Addrs = slices.Clone(c.Addrs)
	return c, m.self.changed.wait()
}

// Gather returns the contact once the STUN servers and the router have answered, or have had two seconds.
// Their silence is no error: the contact then holds local addresses only.
func (m *Mesh) Gather(ctx context.Context) (Contact, error) {
	for {
		m.mu.Lock()
		settled, settles := m.self.settled, m.self.settles.wait()
		m.mu.Unlock()
		if settled {
			return m.Contact(), nil
		}
		select {
		case <-settles:
		case <-ctx.Done():
			return m.Contact(), ctx.Err()
		case <-m.life.Done():
			return m.Contact(), ErrClosed
		}
	}
}
