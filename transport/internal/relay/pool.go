package relay

import (
	"crypto/x509"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// MaxServers bounds the servers that are used, beside a web relay. One is enough, and a second covers its failure.
	MaxServers = 2
	// webAfter gives UDP and TCP their turns before the web relay is opened.
	webAfter = 2 * fallbackAfter
	// demandLife is how long a web relay is kept for a peer who can be reached nowhere else.
	demandLife = time.Minute
)

// A Server is a TURN server and the credentials for it, as package transport documents them.
type Server struct {
	Addr, TCPAddr, TLSAddr, WebURL string
	Username, Password             string
	RootCAs                        *x509.CertPool
}

// An Owner is what a Pool needs from its user.
type Owner struct {
	Network netio.Handle
	Bind    netip.Addr
	Log     *slog.Logger
	// Lock is held for every call to the pool but Wait, and by the pool whenever it calls the functions below.
	Lock sync.Locker
	// Send writes from the game's port, whose answers go to Handle.
	Send func(message []byte, to netip.AddrPort)
	// Receive takes a packet that a peer sent to one of the pool's addresses.
	Receive func(now time.Time, at *Allocation, from netip.AddrPort, packet []byte)
	// Wake says that Poll is due at once.
	Wake func()
}

// A Pool keeps an allocation on each of a few TURN servers. Its methods never wait: names are looked up, and
// its own connections opened, read and written, in the background and without the owner's lock.
type Pool struct {
	owner       Owner
	keepers     []*keeper     // the web relay's is last
	web         *keeper       // nil if there is none
	bare        time.Time     // since when no other has had an allocation
	demanded    time.Time     // when a peer with only a virtual address was last met
	allocations []*Allocation // wanted or not, until they are closed
	workers     sync.WaitGroup
}

// NewPool returns a pool with no servers.
func NewPool(o Owner) *Pool { return &Pool{owner: o} }

// SetServers replaces the servers. One that stays keeps its allocation, and takes the new credentials.
func (p *Pool) SetServers(now time.Time, servers []Server) {
	var kept []*keeper
	keep := func(s Server) *keeper {
		same := func(k *keeper) bool { return slices.Equal(attempts(k.server), attempts(s)) }
		if len(attempts(s)) == 0 || slices.ContainsFunc(kept, same) {
			return nil
		}
		k := &keeper{server: s, connect: p.allocate, log: p.owner.Log}
		if i := slices.IndexFunc(p.keepers, same); i >= 0 {
			k = p.keepers[i]
			k.renew(s)
		} else if s.WebURL == "" {
			p.bare = time.Time{}
		}
		kept = append(kept, k)
		return k
	}
	for _, s := range servers {
		if s.WebURL = ""; len(kept) < MaxServers {
			keep(s)
		}
	}
	p.web = nil
	if i := slices.IndexFunc(servers, func(s Server) bool { return s.WebURL != "" }); i >= 0 {
		s := servers[i]
		s.Addr, s.TCPAddr, s.TLSAddr = "", "", ""
		p.web = keep(s)
	}
	for _, k := range p.keepers {
		if !slices.Contains(kept, k) {
			k.abandon(now)
		}
	}
	p.keepers = kept
	p.owner.Wake()
}

// Poll does all that is due. It returns when to call it again, and the allocations that it has let go.
func (p *Pool) Poll(now time.Time) (next time.Time, closed []*Allocation) {
	next = now.Add(time.Minute)
	soonest := func(t time.Time) {
		if t.After(now) && t.Before(next) {
			next = t
		}
	}
	for _, a := range p.allocations {
		if a.Retired() && (a.err != nil || !a.retired.After(now)) {
			a.close()
		} else if soonest(a.retired); a.client != nil && !a.closed {
			soonest(a.client.Poll(now))
		}
	}
	for _, k := range p.keepers {
		if k == p.web && !p.needsWeb(now) {
			k.abandon(now)
			soonest(p.bare.Add(webAfter))
			continue
		}
		k.advance(now)
		soonest(k.next)
	}
	p.allocations = slices.DeleteFunc(p.allocations, func(a *Allocation) bool {
		if a.closed {
			closed = append(closed, a)
		}
		return a.closed
	})
	return next, closed
}

// needsWeb reports whether no better relay can be had, or some peer has only a virtual address.
func (p *Pool) needsWeb(now time.Time) bool {
	others, own := p.keepers[:len(p.keepers)-1], p.web.current
	if slices.ContainsFunc(others, func(k *keeper) bool { return k.current != nil }) {
		p.bare = time.Time{}
		return now.Sub(p.demanded) < demandLife || own != nil && now.Sub(own.used) < demandLife
	}
	if p.bare.IsZero() {
		p.bare = now
	}
	begun := own != nil || len(p.web.trying) > 0
	return len(others) == 0 || begun || now.Sub(p.bare) >= webAfter && !slices.ContainsFunc(others, (*keeper).answering)
}

// Demand opens the web relay, if there is one, and keeps it for a while.
func (p *Pool) Demand(now time.Time) {
	p.demanded = now
	p.owner.Wake()
}

// held yields the allocations that are in use.
func (p *Pool) held(yield func(*Allocation) bool) {
	for _, k := range p.keepers {
		if k.current != nil && !yield(k.current) {
			return
		}
	}
}

// Addrs are the addresses to offer to peers.
func (p *Pool) Addrs() (addrs []netip.AddrPort) {
	for a := range p.held {
		addrs = append(addrs[:min(len(addrs), MaxServers-1)], a.client.Relayed())
	}
	return addrs
}

// For returns an allocation that can send to a peer's relay address, or nil. web asks for the web relay's.
func (p *Pool) For(peer netip.AddrPort, web bool) *Allocation {
	for a := range p.held {
		if own := a.client.Relayed(); own.Addr().Is4() == peer.Addr().Is4() && Virtual(own) == Virtual(peer) && (!web || a.Web()) {
			return a
		}
	}
	return nil
}

// Permit lets in packets from a peer's relay addresses and its others, for as long as it is called now and then.
func (p *Pool) Permit(now time.Time, relays, others []netip.AddrPort) {
	public := func(a netip.AddrPort) bool { return a.Addr().Is4() && netio.IsPublic(a.Addr()) }
	if len(relays) == 1 && Virtual(relays[0]) {
		p.Demand(now)
	}
	for a := range p.held {
		for _, from := range slices.Concat(relays, others) {
			if own := a.client.Relayed(); from.IsValid() && Virtual(from) == Virtual(own) && (public(from) || !public(own)) {
				a.client.Permit(now, from.Addr())
			}
		}
		p.owner.Wake()
	}
}

// Handle reports whether a datagram that reached the game's port is from one of the servers.
func (p *Pool) Handle(now time.Time, from netip.AddrPort, message []byte) bool {
	return slices.ContainsFunc(p.allocations, func(a *Allocation) bool { return a.shared == from && a.handle(now, message) })
}

// Check makes sure that the connections to the servers have survived whatever silenced a peer.
func (p *Pool) Check(now time.Time) {
	for a := range p.held {
		a.client.Check(now)
		p.owner.Wake()
	}
}

// Move replaces the allocations, which the servers tie to the public address that has just changed.
func (p *Pool) Move(now time.Time) {
	for _, k := range p.keepers {
		k.abandon(now)
		p.owner.Wake()
	}
}

// A Status says how the pool has fared.
type Status struct {
	// Offered is set if there is a server to ask.
	Offered bool
	// Held is set if a server has granted an address, and Over is then how it is reached.
	Held bool
	Over Protocol
	// Err is otherwise why not, if an attempt has ended. It is a *Refusal if any server answered.
	Err error
}

// Status returns how the pool has fared.
func (p *Pool) Status() Status {
	for a := range p.held {
		return Status{Offered: true, Held: true, Over: a.over}
	}
	s := Status{Offered: len(p.keepers) > 0}
	for _, k := range p.keepers {
		if k.failure != nil && !errors.As(s.Err, new(*Refusal)) {
			s.Err = k.failure
		}
	}
	return s
}

// Close gives every allocation back.
func (p *Pool) Close() {
	for _, a := range p.allocations {
		a.close()
	}
	p.keepers, p.web = nil, nil
}

// Wait returns once a closed pool's connections are shut. Call it without the lock.
func (p *Pool) Wait() { p.workers.Wait() }
