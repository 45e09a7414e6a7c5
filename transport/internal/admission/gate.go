// Package admission runs handshakes, and bounds what strangers can make a mesh spend on them.
//
// A [Gate] answers initiations and a [Dialer] makes them; a [History] settles which of one peer's handshakes
// stands. Packets and the time go in, and what they send comes out among the actions of a [path.Table]. They own
// no socket, goroutine, clock or lock, and do not decide who is let in.
package admission

import (
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/punch"
)

const (
	// remembered is how many initiations are recognised when they come again.
	remembered = 1024
	// maxArrivals bounds the endpoints that one response is sent to.
	maxArrivals = 4
)

// Self is who a mesh is, and what it runs.
type Self struct {
	Static     handshake.Static
	App, Rules string
}

// A Gate is the responder's side of every handshake. It is not safe for concurrent use.
type Gate struct {
	// Info is told to anyone who queries the mesh.
	Info []byte

	self   Self
	paths  *path.Table
	limits *limiter
	known  map[handshake.Mac]*Request
	order  []handshake.Mac // of known, oldest first
}

// NewGate returns a gate that has seen nobody.
func NewGate(self Self, paths *path.Table) *Gate {
	return &Gate{self: self, paths: paths, limits: newLimiter(), known: map[handshake.Mac]*Request{}}
}

// RateLimited counts what the limits have dropped.
func (g *Gate) RateLimited() uint64 { return g.limits.dropped }

// Remembered counts the initiations that the gate would recognise.
func (g *Gate) Remembered() int { return len(g.known) }

// A Request is an authentic initiation.
type Request struct {
	handshake.Request
	Peer path.Key

	gate      *Gate
	id        handshake.SessionID
	mac       handshake.Mac
	responder *handshake.Responder // nil once answered
	offer     punch.Offer
	arrivals  []path.Arrival
	verdict   []byte // a response that started no session
}

// Receive takes a knock from an address, or an initiation from anywhere else. It returns the request, if it got
// far enough to know, and whether that is new. The owner must answer a new one or [Gate.Remember] it, or else
// its next copy is new again.
func (g *Gate) Receive(now time.Time, from path.Endpoint, packet []byte) (r *Request, fresh bool, err error) {
	arrival, cookie := path.Arrival{From: from}, handshake.Cookie{}
	if from.Addressed() {
		arrival.Credit = len(packet)
		if cookie, packet, err = handshake.ParseKnock(packet); err != nil {
			return nil, false, err
		}
	}
	mac, err := handshake.Screen(g.self.Static.Public, packet)
	if err != nil {
		g.turnAway(now, from, mac, err)
		return nil, false, err
	}
	if r := g.known[mac]; r != nil {
		// A reply code may be pasted again after its first try came to nothing.
		if retry := from == (path.Endpoint{}) && r.Answered() && g.paths.Session(r.id) == nil; !retry {
			return r, false, r.repeat(now, arrival)
		}
	}
	if ok, needsCookie := g.limits.affords(now, from, cookie); !ok {
		if needsCookie {
			g.paths.Send(from, handshake.Notice{Kind: handshake.NoticeCookie, Echo: mac, Cookie: g.limits.cookie(now, from.Addr)}.Append(nil))
		}
		return nil, false, nil
	}
	responder, err := handshake.Read(g.self.Static, packet)
	if err != nil {
		return nil, false, err
	}
	offer, err := punch.ParseOffer(responder.Request.Offer)
	if err != nil || responder.Peer == g.self.Static.Public {
		return nil, false, handshake.ErrMalformed
	}
	r = &Request{responder.Request, responder.Peer, g, responder.ID, mac, responder, offer, []path.Arrival{arrival}, nil}
	if g.paths.Session(r.id) != nil {
		return r, false, r.repeat(now, arrival) // a flood has pushed it out of known
	}
	return r, true, nil
}

// Remember makes later copies of the request's initiation cost no key exchange, and share its answer.
func (g *Gate) Remember(r *Request) {
	if g.known[r.mac] == nil {
		g.order = append(g.order, r.mac)
	}
	if g.known[r.mac] = r; len(g.order) > remembered {
		delete(g.known, g.order[0])
		g.order = g.order[1:]
	}
}

// turnAway answers an initiation that cannot be read, if its sender could use the reason.
func (g *Gate) turnAway(now time.Time, to path.Endpoint, mac handshake.Mac, err error) {
	notice := handshake.Notice{Kind: handshake.NoticeWrongKey, Version: handshake.Version, Echo: mac}
	if _, ok := errors.AsType[handshake.VersionError](err); ok {
		notice.Kind = handshake.NoticeVersion
	} else if !errors.Is(err, handshake.ErrWrongKey) {
		return
	}
	g.answer(now, to, notice.Append(nil))
}

func (g *Gate) answer(now time.Time, to path.Endpoint, packet []byte) {
	if g.limits.allow(now, g.limits.answers) {
		g.paths.Send(to, packet)
	}
}

// ReceiveQuery tells a stranger who listens here.
func (g *Gate) ReceiveQuery(now time.Time, from path.Endpoint, packet []byte) error {
	nonce, err := handshake.ParseQuery(packet)
	if err == nil {
		g.answer(now, from, handshake.Answer{Nonce: nonce, Key: g.self.Static.Public, App: g.self.App, Rules: g.self.Rules, Info: g.Info}.Append(nil))
	}
	return err
}

// repeat handles another copy of the request's initiation: its sender has not had the answer.
func (r *Request) repeat(now time.Time, a path.Arrival) error {
	g := r.gate
	switch f := g.paths.Session(r.id); {
	case f != nil && f.Unconfirmed(r.Peer):
		if g.limits.allow(now, g.limits.answers) {
			f.Respond(now, a)
		}
	case f == nil && !r.Answered():
		if len(r.arrivals) < maxArrivals && !slices.Contains(r.arrivals, a) {
			r.arrivals = append(r.arrivals, a)
		}
	case r.verdict != nil:
		g.answer(now, a.From, r.verdict)
	default:
		return handshake.ErrReplayed
	}
	return nil
}

// Answered reports whether Admit or Reply has been called. One of them may be, once.
func (r *Request) Answered() bool { return r.responder == nil }

// Clashes reports whether a session has the ID that this one would.
func (r *Request) Clashes() bool { return r.gate.paths.Session(r.id) != nil }

// Admit starts the session, on a finder that has just been added.
func (r *Request) Admit(now time.Time, f *path.Finder, welcome handshake.Greeting) error {
	responder, arrivals := r.responder, r.arrivals
	r.responder, r.arrivals = nil, nil
	return f.Accept(now, r.offer, arrivals, r.Purpose.OneWay(), func(o punch.Offer) (*handshake.Session, []byte, error) {
		welcome.Offer = o.Append(nil)
		return responder.Respond(handshake.Reply{Greeting: welcome})
	})
}

// Reply sends a response that starts no session.
func (r *Request) Reply(reply handshake.Reply) {
	_, r.verdict, _ = r.responder.Respond(reply) // fails only for a key that Receive has turned away
	for _, a := range r.arrivals {
		r.gate.paths.Send(a.From, r.verdict)
	}
	r.responder, r.arrivals = nil, nil
}
