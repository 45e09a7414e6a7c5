package path

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
)

// A Role is a peer's place in the mesh.
type Role struct {
	Seat int // negative for none
	// Member says that signals can find the peer. One that is Leaving is not asked to relay.
	Member, Leaving bool
}

// Quality is what the link has measured on the active path.
type Quality struct {
	RTT, Jitter time.Duration
	// Loss is the fraction lost in the worse direction, and Rate the bytes a second in both.
	Loss, Rate float64
}

func (q Quality) delay() time.Duration { return q.RTT + 2*q.Jitter }

// A Finder keeps a path to one peer, for the life of one session.
type Finder struct {
	Role Role

	table   *Table
	key     Key
	leads   bool
	since   time.Time
	heard   time.Time
	lag     time.Duration // the latest probe's round trip, by any path; no answer is expected sooner
	alarm   schedule.Alarm
	session *handshake.Session
	// response is repeated until the initiator shows that it has arrived.
	response []byte
	forwards *rate.Limiter

	paths []*Path
	choice
	offers   offers
	search   search
	sweeps   sweeps
	standby  standby
	fallback fallback
}

// Leads reports whether this mesh has the last word on which handshake stands, and which path is used.
func (t *Table) Leads(peer Key) bool { return bytes.Compare(t.config.Key[:], peer[:]) < 0 }

// Add returns the finder for a session that is being made. Accept or Connect must follow.
func (t *Table) Add(now time.Time, key Key, role Role) *Finder {
	f := &Finder{
		Role: role, table: t, key: key, leads: t.Leads(key), since: now, alarm: t.Alarm(),
		forwards: rate.NewLimiter(relayRate, relayBurst), sweeps: sweeps{limit: rate.NewLimiter(10, 20)},
	}
	f.search = search{table: t, offers: &f.offers, alarm: &f.alarm, leads: f.leads, began: now}
	t.finders = append(t.finders, f)
	return f
}

// Accept starts the responder's side. It opens the NAT, so that the offer which it gives to respond can say so,
// and sends the response to each arrival. oneWay says that the response can only be punched through.
func (f *Finder) Accept(now time.Time, theirs punch.Offer, arrivals []Arrival, oneWay bool,
	respond func(punch.Offer) (*handshake.Session, []byte, error),
) (err error) {
	f.search.answering = oneWay
	f.takeOffer(now, arrivals[0].From, theirs)
	f.punch(now)
	if f.session, f.response, err = respond(f.currentOffer(now)); err != nil {
		return err
	}
	f.table.sessions[f.session.ID] = f
	for _, a := range arrivals {
		f.Respond(now, a)
	}
	return nil
}

// An Admission is what an initiator has when it is let in.
type Admission struct {
	Session *handshake.Session
	Offer   punch.Offer
	Arrival Arrival
	// Dialled and Mailbox are where the initiation was sent.
	Dialled []netip.AddrPort
	Mailbox Endpoint
	// Hold, which may be nil, now belongs to the finder. ByReplyCode says that it was its code that was answered.
	Hold        *Hold
	ByReplyCode bool
}

// Connect starts the initiator's side.
func (f *Finder) Connect(now time.Time, a Admission) {
	f.session, f.table.sessions[a.Session.ID] = a.Session, f
	f.offers.ours.Serial, f.offers.mailbox, f.sweeps.dialled = 1, a.Mailbox, a.Dialled
	if a.ByReplyCode {
		f.search.inherit(now, a.Hold.round)
	} else {
		defer a.Hold.Close() // after the path has taken hold of its socket
	}
	if !a.Arrival.From.InBand() && a.Mailbox != (Endpoint{}) {
		a.Arrival.From = a.Mailbox
	}
	f.takeOffer(now, a.Arrival.From, a.Offer)
	f.offers.changed = true
	if p := f.heardBy(now, a.Arrival); p != nil {
		p.probe(now, 0, true)
	}
}

// Unconfirmed reports whether the initiator, if it has that key, may still lack the response.
func (f *Finder) Unconfirmed(key Key) bool { return f.key == key && f.response != nil }

// Respond sends the response back the way that an initiation came, and starts to prove that path.
func (f *Finder) Respond(now time.Time, to Arrival) {
	if p := f.heardBy(now, to); p != nil {
		p.send(f.response)
		p.probe(now, 0, true)
	} else if to.From.Mailbox != nil {
		f.table.Send(to.From, f.response)
	} else if f.Role.Member && !f.search.answering {
		f.table.Send(f.table.Mailbox(f.key), f.response)
	}
}

// Advance does all that is due, and reports whether the link has a new active path.
func (f *Finder) Advance(now time.Time, q Quality) (moved bool) {
	f.alarm.Clear()
	f.watch(now, q)
	f.judge(now, q)
	moved = f.choose(now)
	f.guard(now, q)
	f.punch(now)
	f.sweep(now)
	f.sendOffer(now)
	return moved
}

// Deadline is when to call Advance.
func (f *Finder) Deadline() time.Time { return f.alarm.Due }

// Session returns the session's keys.
func (f *Finder) Session() *handshake.Session { return f.session }

// Active returns the path that carries the link, or nil.
func (f *Finder) Active() *Path { return f.active }

// Searching reports whether the active path has failed, and no other has been found.
func (f *Finder) Searching() bool { return f.failed }

// Heard is when the last probe or link data came.
func (f *Finder) Heard() time.Time { return f.heard }

// Remote returns the peer's game port as the internet sees it, and the other addresses that it offered.
func (f *Finder) Remote() (punch.Endpoint, []netip.AddrPort) {
	return f.offers.public, f.offers.theirs.Addrs
}

// Addrs lists where the peer could be sent an initiation, should the session end.
func (f *Finder) Addrs() []netip.AddrPort {
	addrs := []netip.AddrPort{f.offers.public.Public}
	for _, p := range f.paths {
		if p.proven() && p.direct() && p.endpoint.Socket == MainSocket {
			addrs = append(addrs, p.endpoint.Addr)
		}
	}
	return f.table.Local.Targets(slices.Concat(addrs, f.offers.theirs.Addrs, f.sweeps.dialled))
}

// Close frees all that the finder holds, and drops the paths that led through its peer.
func (f *Finder) Close(now time.Time) {
	t := f.table
	if f.session != nil {
		delete(t.sessions, f.session.ID)
	}
	for len(f.paths) > 0 {
		f.paths[0].remove()
	}
	f.search.round.close()
	t.finders = slices.DeleteFunc(t.finders, func(other *Finder) bool { return other == f })
	t.dropPaths(now, func(e Endpoint) bool { return e.via == f })
}

// seal returns a control packet, which is good until the next.
func (f *Finder) seal(message []byte) []byte { return f.session.Seal(f.table.packet[:0], message) }

// punch takes the search as far as it can go now.
func (f *Finder) punch(now time.Time) {
	s := &f.search
	if s.answering && (f.response != nil || f.session == nil) {
		s.answer(now, f.since, f.response)
		return
	}
	direct := false
	for _, p := range f.paths {
		if p.direct() && f.live(now, p) {
			if direct = true; !p.answered.Before(s.began) {
				s.succeed()
			}
		}
	}
	if s.advance(now, f.lag, direct, f.linked, func(e Endpoint) { f.try(now, e) }) {
		f.sweeps.restart()
	}
}
