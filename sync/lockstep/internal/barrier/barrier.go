// Package barrier holds the players before the first tick, until all are there, agree on the setup and have
// measured the starter's clock. The starter, who is the server or else the lowest seat, ends that with the
// first decision, which names a moment on its own clock.
package barrier

import (
	"cmp"
	"fmt"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

const (
	// startMargin, on top of the longest round trip, lets the order to start arrive before it is due.
	startMargin = 50 * time.Millisecond
	// blameWait is how long a peer that has seen a mismatch waits for the rest, to name everyone who differs.
	blameWait = 2 * time.Second
)

// A Barrier does no I/O and is not safe for concurrent use.
type Barrier struct {
	roster   *roster.Roster
	starter  transport.Seat
	gauge    gauge
	ready    bool
	waiting  wire.Seats
	mismatch time.Duration // when one was first seen, or 0
	goodbye  wire.Goodbye
}

// New returns the barrier of r's match.
func New(r *roster.Roster) *Barrier {
	if r.Star() {
		return &Barrier{roster: r, starter: wire.ServerSeat}
	}
	return &Barrier{roster: r, starter: r.Players[0].Seat}
}

func (b *Barrier) Ready() bool         { return b.ready }
func (b *Barrier) Waiting() wire.Seats { return b.waiting }

// Goodbye returns one that says why the match could not start, if it could not.
func (b *Barrier) Goodbye() wire.Goodbye { return b.goodbye }

// Until returns how long it is until the moment that the first decision names.
func (b *Barrier) Until(now time.Duration, d *wire.Decision) time.Duration {
	offset, _ := b.gauge.Estimate()
	return min(max(d.StartAt-offset-now, -wire.DropAfter), wire.DropAfter)
}

// OnPong takes the answer to a ping.
func (b *Barrier) OnPong(now time.Duration, p *roster.Peer, m *wire.Pong) {
	if p.Seat == b.starter {
		b.gauge.pong(now, m.Sent, m.Answered, b.roster.Since(now, 0) >= b.roster.LoadTimeout/2)
	}
}

// Advance returns the first decision, if this peer is the starter and all are ready, or why the match cannot start.
func (b *Barrier) Advance(now time.Duration) (*wire.Decision, error) {
	r := b.roster
	differ := r.Where(func(p *roster.Peer) bool { return p.Said.Setup.Version != 0 && p.Said.Setup != r.Setup })
	left := r.Where((*roster.Peer).Left) &^ differ
	absent := r.Where(func(p *roster.Peer) bool { return !r.Present(p) }) &^ differ &^ left
	unready := r.Where(func(p *roster.Peer) bool { return r.Present(p) && !p.Said.Ready && p.Said.Role == wire.Loading })
	if b.waiting = absent; absent == 0 {
		b.waiting = unready &^ wire.Only(b.starter)
	}
	if r.IsClient() && absent == 0 {
		b.waiting = r.At(wire.ServerSeat).Said.Waiting &^ r.Self()
	}
	switch {
	case differ != 0:
		if b.mismatch = cmp.Or(b.mismatch, now); absent == 0 || now-b.mismatch >= blameWait {
			return nil, b.refuse(0, differ)
		}
	case left != 0:
		return nil, b.calledOff(left)
	case r.Since(now, 0) >= r.LoadTimeout:
		b.waiting = cmp.Or(b.waiting, wire.Only(b.starter))
		return nil, b.refuse(b.waiting, 0)
	case r.Seat() != b.starter:
		if b.ready = absent == 0 && b.gauge.measured(); r.Present(r.At(b.starter)) && b.gauge.ping(now) {
			r.Send(r.At(b.starter), wire.ChannelTick, &wire.Ping{Sent: now})
		}
	case absent|unready == 0:
		return b.start(now), nil
	}
	return nil, nil
}

func (b *Barrier) start(now time.Duration) *wire.Decision {
	r := b.roster
	v := wire.View{Number: 1, Members: r.Starters(), Leader: r.Seat()}
	v.Incarnations[r.Seat()] = r.Incarnation()
	var rtt time.Duration
	for seat := range (v.Members &^ r.Self()).All() {
		v.Incarnations[seat], rtt = r.At(seat).Said.Incarnation, max(rtt, r.At(seat).Link.RTT)
	}
	return &wire.Decision{View: v, StartAt: now + rtt + startMargin}
}

// calledOff passes on the reason of someone who gave up, or else blames them for leaving.
func (b *Barrier) calledOff(left wire.Seats) error {
	r := b.roster
	for seat := range left.All() {
		if g := r.At(seat).Goodbye; g != nil && g.Late|g.Differ != 0 {
			return b.refuse(g.Late, g.Differ)
		}
	}
	if r.IsClient() {
		return fmt.Errorf("%w, the server: it stopped before the match began; join again once it is back", match.ErrAuthorityLost)
	}
	b.goodbye.Late = left
	return fmt.Errorf("%w: %s left while it was loading; go back to the lobby and start again", match.ErrLate, r.Names(left))
}

func (b *Barrier) refuse(late, differ wire.Seats) error {
	if b.goodbye.Late, b.goodbye.Differ = late, differ; differ != 0 {
		return b.roster.Mismatch(differ)
	}
	return fmt.Errorf("%w: it waited in vain for %s to load; go back to the lobby and start again", match.ErrLate, b.roster.Names(late))
}
