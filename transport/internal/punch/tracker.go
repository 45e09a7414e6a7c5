package punch

import (
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/nat"
)

const (
	// refreshEvery keeps a mapping that lasts ten seconds, with time for a few resends.
	refreshEvery = 7 * time.Second
	// A request is sent this many times, with a wait that starts at firstWait and doubles.
	tries, firstWait = 4, 100 * time.Millisecond
	// secondOpinion is how long a dead server is waited for, once another has answered.
	secondOpinion = 400 * time.Millisecond
)

// A Tracker keeps one socket's public address known and its mapping alive, by STUN. It asks every server
// once, and then refreshes with the first that answered.
type Tracker struct {
	// Compare also asks a server's second address, so that one server can show whether the mapping varies.
	Compare bool
	servers []*server
	primary *server
	patient time.Time // until when View is not settled for want of a second answer
}

type server struct {
	addr, mapped netip.AddrPort
	id           nat.TransactionID
	request      []byte
	sent         int
	next         time.Time // zero when there is nothing to do
	tried        bool      // has answered, or had all its tries
	lost         bool      // did not answer its last request
}

// A View is what a Tracker knows.
type View struct {
	// Settled is set once waiting is unlikely to teach more.
	Settled bool
	// Endpoint has a Mapping only if two destinations have answered.
	Endpoint
	// Server is the one that saw Endpoint.Public.
	Server netip.AddrPort
	// Lost is set while that server no longer answers.
	Lost bool
}

// SetServers starts to ask the IPv4 addresses among addrs. Where IPv6 works, it needs no help.
func (t *Tracker) SetServers(now time.Time, addrs []netip.AddrPort) {
	t.servers, t.primary = nil, nil
	for _, a := range addrs {
		t.add(now, a)
	}
}

func (t *Tracker) add(now time.Time, a netip.AddrPort) {
	if a.Addr().Is4() && !slices.ContainsFunc(t.servers, func(s *server) bool { return s.addr == a }) {
		t.servers = append(t.servers, &server{addr: a, next: now})
	}
}

// Refresh asks again now, as the address may have changed.
func (t *Tracker) Refresh(now time.Time) {
	if s := t.primary; s != nil && s.sent == 0 {
		s.next = now
	}
}

// Poll calls send with each request that is due, and returns when to call it again.
func (t *Tracker) Poll(now time.Time, send func(request []byte, to netip.AddrPort)) (next time.Time) {
	if s := t.primary; s != nil && s.sent == tries && !s.next.After(now) {
		t.askOthers(now)
	}
	if t.patient.After(now) {
		next = t.patient
	} else {
		t.patient = time.Time{}
	}
	for _, s := range t.servers {
		switch {
		case s.next.IsZero() || s.next.After(now):
		case s.sent < tries:
			if s.sent == 0 {
				s.id, s.request = nat.NewRequest(0)
			}
			send(s.request, s.addr)
			s.next = now.Add(firstWait << s.sent)
			s.sent++
		case t.primary == nil || t.primary == s:
			s.sent, s.tried, s.lost, s.next = 0, true, true, now.Add(refreshEvery/2)
		default:
			s.sent, s.tried, s.next = 0, true, time.Time{}
		}
		if !s.next.IsZero() && (next.IsZero() || s.next.Before(next)) {
			next = s.next
		}
	}
	return next
}

func (t *Tracker) askOthers(now time.Time) {
	for _, s := range t.servers {
		if s != t.primary {
			s.mapped, s.sent, s.next = netip.AddrPort{}, 0, now
		}
	}
}

// Handle reports whether packet answers one of the tracker's requests.
func (t *Tracker) Handle(now time.Time, from netip.AddrPort, packet []byte) bool {
	i := slices.IndexFunc(t.servers, func(s *server) bool { return s.addr == from })
	if i < 0 {
		return false
	}
	s := t.servers[i]
	response, ok := nat.ParseResponse(packet)
	if !ok || response.ID != s.id {
		return false
	}
	if s.sent == 0 || !response.Mapped.Addr().Is4() {
		return true
	}
	first, moved := t.primary == nil, s == t.primary && s.mapped != response.Mapped
	if !first && t.primary.lost && s != t.primary {
		t.primary.mapped = netip.AddrPort{} // it may be of an earlier network
		t.primary = s
	} else if first {
		t.primary = s
	}
	s.mapped, s.sent, s.tried, s.lost, s.next = response.Mapped, 0, true, false, time.Time{}
	if s == t.primary {
		s.next = now.Add(refreshEvery)
	}
	if moved {
		t.askOthers(now)
	}
	if first {
		t.patient = now.Add(secondOpinion)
		// A public server may not send us into a private network.
		if other := response.Other.Addr(); t.Compare && other.IsGlobalUnicast() && (!other.IsPrivate() || from.Addr().IsPrivate()) {
			t.add(now, response.Other)
		}
	}
	return true
}

// View returns what is known now.
func (t *Tracker) View() View {
	v := View{Settled: !slices.ContainsFunc(t.servers, func(s *server) bool { return !s.tried })}
	p := t.primary
	if p == nil {
		return v
	}
	v.Public, v.Server, v.Lost = p.mapped, p.addr, p.lost
	for _, s := range t.servers {
		// The same answer from another port of one server leaves open what another address would see.
		if s.mapped.IsValid() && (s.mapped != p.mapped || s.addr.Addr() != p.addr.Addr()) && !v.Mapping.Hard() {
			v.Endpoint = Classify(p.mapped, s.mapped)
		}
	}
	v.Settled = v.Settled || v.Mapping != Unknown || t.patient.IsZero()
	return v
}
