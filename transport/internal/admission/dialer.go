package admission

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
)

// A Dialer is the initiator's side of every handshake. It is not safe for concurrent use.
type Dialer struct {
	self     Self
	paths    *path.Table
	limits   *limiter
	serial   handshake.Serial
	attempts []*Attempt
	offered  time.Time // when its offer last changed
	returned time.Time // when this mesh last came back to the network
}

// NewDialer returns a dialer that shares the gate's limits.
func NewDialer(g *Gate) *Dialer {
	return &Dialer{self: g.self, paths: g.paths, limits: g.limits, serial: handshake.Serial{Instance: rand.Uint32()}}
}

// Greeting is what this mesh says of itself in a handshake, with the data.
func (d *Dialer) Greeting(data []byte) handshake.Greeting {
	return handshake.Greeting{Serial: d.serial, App: d.self.App, Rules: d.self.Rules, Data: data}
}

// Start begins an attempt. It goes on until it is stopped, whatever the answers.
func (d *Dialer) Start(now time.Time, to Target, o Options) *Attempt {
	a := &Attempt{dialer: d, options: o, started: now, alarm: d.paths.Alarm(), cookies: map[netip.AddrPort]handshake.Cookie{}}
	a.absence = absence{since: now, returning: now.Sub(d.returned) < crossingTime}
	d.attempts = append(d.attempts, a)
	a.Retarget(now, to, false)
	return a
}

// Advance does what is due. It follows each Advance of the path table, whose deadline covers the dialer's.
func (d *Dialer) Advance(now time.Time) {
	for _, a := range d.attempts {
		a.advance(now)
	}
}

// Dialling reports whether admission is being asked of that player.
func (d *Dialer) Dialling(key path.Key) bool {
	return slices.ContainsFunc(d.attempts, func(a *Attempt) bool { return !a.options.Member && a.to.Key == key })
}

// OfferChanged takes the news that what this mesh has told of its addresses is no good.
func (d *Dialer) OfferChanged(now time.Time) {
	d.offered = now
	for _, a := range d.attempts {
		a.stale, a.signals = true, schedule.Retry{}
		a.alarm.At(now)
	}
}

// Returned starts every attempt afresh, as this mesh is back on the network or somewhere new.
func (d *Dialer) Returned(now time.Time) {
	d.returned = now
	for _, a := range d.attempts {
		a.absence, a.knocks = absence{since: now, returning: true}, schedule.Retry{}
	}
	d.OfferChanged(now)
}

// Introduce tries a peer that has a new path as a way to other members.
func (d *Dialer) Introduce(now time.Time, via *path.Finder) {
	for _, a := range d.attempts {
		if a.options.Member && (!a.forwarded || now.Sub(a.started) >= signalDelay) {
			a.knock(now, via.Toward(a.to.Key))
		}
	}
}

// pending finds the initiation that an answer refers to.
func (d *Dialer) pending(matches func(*initiation) bool) (*Attempt, *initiation) {
	for _, a := range d.attempts {
		for _, i := range []*initiation{a.current, a.replyCode} {
			if i != nil && matches(i) {
				return a, i
			}
		}
	}
	return nil, nil
}

// A Result is the answer to an attempt. The zero Result is no news.
type Result struct {
	Attempt *Attempt
	// Version is the other side's protocol. If that is ours, Reply is what it said.
	Version int
	Reply   handshake.Reply

	initiation *initiation
	admission  path.Admission
}

// receiveNotice takes the answer to an initiation that was not read.
func (d *Dialer) receiveNotice(now time.Time, from path.Endpoint, packet []byte) (Result, error) {
	n, err := handshake.ParseNotice(packet)
	switch a, _ := d.pending(func(i *initiation) bool { return i.Mac == n.Echo }); {
	case err != nil || a == nil:
	case n.Kind == handshake.NoticeWrongKey:
		a.wrongKey = true
	case n.Kind == handshake.NoticeVersion && n.Version != handshake.Version && !a.options.Member:
		return Result{Attempt: a, Version: int(n.Version), Reply: handshake.Reply{Verdict: handshake.Mismatched}}, nil
	case n.Kind == handshake.NoticeCookie && slices.Contains(a.targets(), from.Addr):
		_, had := a.cookies[from.Addr]
		if a.cookies[from.Addr] = n.Cookie; !had {
			a.knock(now, from)
		}
	}
	return Result{}, err
}

// Receive takes a response or a notice.
func (d *Dialer) Receive(now time.Time, from path.Endpoint, packet []byte) (Result, error) {
	if packet[0] == handshake.TypeNotice {
		return d.receiveNotice(now, from, packet)
	}
	id, ok := handshake.SessionOf(packet)
	a, i := d.pending(func(i *initiation) bool { return i.ID == id })
	switch {
	case !ok:
		return Result{}, handshake.ErrMalformed
	case d.paths.Session(id) != nil:
		return Result{}, nil // responses are repeated until one is confirmed
	case a == nil:
		return Result{}, handshake.ErrUnauthentic
	case a.answered && !d.limits.allow(now, d.limits.relayed):
		return Result{}, nil
	}
	a.answered = true
	session, reply, err := i.Finish(packet)
	var offer punch.Offer
	if err == nil && reply.Verdict == handshake.Admitted && len(reply.Offer) > 0 {
		offer, err = punch.ParseOffer(reply.Offer)
	}
	if err != nil {
		return Result{}, err
	}
	return Result{a, handshake.Version, reply, i, path.Admission{
		Session: session, Offer: offer, Arrival: path.Arrival{From: from, Credit: len(packet)},
		Dialled: a.targets(), Mailbox: a.mailbox, ByReplyCode: i == a.replyCode,
	}}, nil
}

// Admission stops the attempt, and returns what starts the session that it was admitted to.
func (r Result) Admission() path.Admission {
	r.admission.Hold, r.Attempt.hold = r.Attempt.hold, nil
	r.Attempt.Stop()
	return r.admission
}
