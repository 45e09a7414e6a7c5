// Package exchange grows the log within one view: it seals this player's input, trades packets with the
// other members, and makes turns of what they hold. It knows neither how a view ends nor how fast the clock goes.
package exchange

import (
	"time"

	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

const (
	// maxInFlight is how much input may be unacknowledged before further orders wait.
	// It keeps a burst from burying a slow uplink, whose owner would then look dead.
	maxInFlight = 2 * wire.MaxInput
	// headStart is how long a newly admitted player counts as idle, so that nobody waits while the news reaches it.
	headStart = 500 * time.Millisecond
)

// An Exchange is one member's side of that. It does no I/O and is not safe for concurrent use.
type Exchange struct {
	Queue  Queue
	roster *roster.Roster
	log    *history.Log

	streams [wire.Slots]wire.Stream // each member's input that is not in the log yet
	sent    []wire.Part             // own parts that another may still need or, under a leader, that are not final yet
	flows   [wire.Slots]flow
	due     wire.Seats    // who has news waiting
	began   time.Duration // when this peer took its seat
}

// New returns an Exchange that appends to log, once it has a view to Begin.
func New(r *roster.Roster, log *history.Log) *Exchange { return &Exchange{roster: r, log: log} }

// Begin adopts the decision's turns, and starts afresh in its view, which the roster has entered.
// What a newcomer holds down is said again, as the others do not know it.
func (e *Exchange) Begin(now time.Duration, d *wire.Decision, newcomer bool) {
	r, final := e.roster, e.log.Final()
	if e.log.Adopt(d.Log); r.Led() && !newcomer {
		e.strike(final)
		e.Queue.putBack(e.sent)
	}
	if newcomer {
		e.began = now
	}
	if newcomer && len(e.Queue.held) > 0 {
		e.Queue.Act(wire.ActHold)
	}
	e.sent, e.due = nil, r.Others()
	for seat := range e.streams {
		e.streams[seat] = wire.Stream{Next: d.View.Start}
	}
	for seat := range d.View.Fresh.All() {
		e.streams[seat].Next += r.Rate.Turns(headStart)
	}
	for seat := range r.Others().All() {
		e.flows[seat] = flow{
			inputs: Outflow{Acked: e.Head()}, turns: Outflow{Acked: d.View.Start},
			ackedAt: now + r.At(seat).Link.RTT + r.Rate.Interval(), final: d.Log.From, slack: wire.MaxSlack,
		}
	}
}

// Head returns how many turns this peer has made input for.
func (e *Exchange) Head() wire.TurnNo { return e.streams[e.roster.Seat()].Next }

// Seal makes this player's input for the turns before upTo.
func (e *Exchange) Seal(upTo wire.TurnNo, paused bool) {
	own := &e.streams[e.roster.Seat()]
	if upTo <= own.Next {
		return
	}
	// The newest turn takes what is waiting: a leader may have closed the others already.
	if p := e.Queue.take(wire.Weight(e.sent) < maxInFlight, paused); p.Acts != 0 || len(p.Data) > 0 {
		p.Seat, p.At = e.roster.Seat(), upTo-1
		own.Parts, e.sent = append(own.Parts, p), append(e.sent, p)
	}
	own.Next = upTo
	e.due |= e.roster.InputTakers()
}

// Grow adds the turns that are complete, and works out which are final and which stable.
// A leader closes none before its clock, pos, has passed it.
func (e *Exchange) Grow(pos float64) {
	r, log := e.roster, e.log
	for (!r.Led() || r.Leads() && float64(log.End()+1) <= pos) && (r.OnTime || e.Lacking(log.End()) == 0) {
		var t wire.Turn
		for seat := range r.View().Members.All() {
			t.Parts = e.streams[seat].Take(t.Parts, log.End())
		}
		if log.Append(t); r.Led() {
			e.due = r.Others()
		}
	}
	if r.Led() {
		e.commitHeld()
		return
	}
	log.Commit(e.reachedByMajority(log.End(), func(f *flow) wire.TurnNo { return f.final }), log.End())
	needed := log.Final()
	for seat := range r.Others().All() {
		needed = min(needed, e.flows[seat].inputs.Acked)
	}
	e.sent = wire.Since(e.sent, needed)
}

// commitHeld makes a leader's turns final once a majority holds them.
func (e *Exchange) commitHeld() {
	r, before := e.roster, e.log.Final()
	final := e.reachedByMajority(e.log.End(), func(f *flow) wire.TurnNo { return f.turns.Acked })
	if !r.Leads() {
		final = max(final, e.flows[r.View().Leader].final)
		e.streams[r.Seat()].Parts = nil
	}
	e.log.Commit(final, final)
	e.strike(before)
}

// strike forgets the own parts that the final turns from the given one on have applied.
func (e *Exchange) strike(from wire.TurnNo) {
	for _, t := range e.log.Between(from, e.log.Final()).Turns {
		for _, p := range t.Parts {
			if p.Seat == e.roster.Seat() {
				e.sent = wire.Since(e.sent, p.At+1)
			}
		}
	}
}

// Lacking returns the members whose input for turn t has not come.
func (e *Exchange) Lacking(t wire.TurnNo) (seats wire.Seats) {
	for seat := range e.roster.View().Members.All() {
		if e.streams[seat].Next <= t {
			seats |= wire.Only(seat)
		}
	}
	return seats
}

// reachedByMajority returns the highest count that a majority of the voters has reached.
func (e *Exchange) reachedByMajority(own wire.TurnNo, theirs func(*flow) wire.TurnNo) wire.TurnNo {
	var counts [wire.Slots]wire.TurnNo
	voters := e.roster.Voters()
	for seat := range voters.All() {
		if counts[seat] = own; seat != e.roster.Seat() {
			counts[seat] = theirs(&e.flows[seat])
		}
	}
	best := e.log.Stable()
	for candidate := range voters.All() {
		if counts[candidate] <= best {
			continue
		}
		var reached wire.Seats
		for seat := range voters.All() {
			if counts[seat] >= counts[candidate] {
				reached |= wire.Only(seat)
			}
		}
		if reached.Carries(voters) {
			best = counts[candidate]
		}
	}
	return best
}

// Guess returns turn t as far as it is known. The guess for missing input is that nothing changed.
func (e *Exchange) Guess(t wire.TurnNo) (guess wire.Turn) {
	for seat := range e.roster.View().Members.All() {
		if parts := wire.Since(e.streams[seat].Parts, t); len(parts) > 0 && parts[0].At == t {
			guess.Parts = append(guess.Parts, parts[0])
		}
	}
	return guess
}

// KnownFinal returns how much of the log all of seats are known to have.
func (e *Exchange) KnownFinal(seats wire.Seats) wire.TurnNo {
	final := e.log.Final()
	for seat := range (seats & e.roster.Others()).All() {
		final = min(final, e.flows[seat].final)
	}
	return final
}

// Unlogged returns the input that a view change must not lose: under a leader this player's own, and otherwise everyone's.
func (e *Exchange) Unlogged() (streams [wire.Slots]wire.Stream) {
	if !e.roster.Led() {
		return e.streams
	}
	streams[e.roster.Seat()] = wire.Stream{Next: e.Head(), Parts: e.sent}
	return streams
}
