// Package consensus ends a view by one round of Paxos among its voters. A member that promises is frozen:
// it makes and takes no more input until the decision, so what it reported stays all that it has run.
// The package is told what change is wanted, and does not know why.
package consensus

import (
	"time"

	"github.com/muster/muster/sync/lockstep/internal/exchange"
	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	// stagger, for each lower seat, is how long a peer leaves it to that seat to propose.
	stagger = 60 * time.Millisecond
	// ballotLife outlasts the wait for a member who fails during the agreement.
	ballotLife = wire.DropAfter + 2*time.Second
)

// A Consensus is one member's part in ending the current view. It does no I/O and is not safe for concurrent use.
type Consensus struct {
	roster   *roster.Roster
	log      *history.Log
	exchange *exchange.Exchange
	admitted [wire.Slots]uint64 // the incarnation in which each seat was last in a view
	round
}

// A round is all that is forgotten when a view ends.
type round struct {
	last *wire.Decision // which began it

	promised   wire.Ballot
	promisedAt time.Duration
	acceptedIn wire.Ballot
	accepted   *wire.Decision
	highest    wire.Ballot // seen anywhere

	proposal    *proposal
	wanted      bool
	wantedSince time.Duration
	retryAt     time.Duration
}

// A Change is why a new view is wanted.
type Change struct {
	Drop, Admit wire.Seats
	Depose      bool // the leader
	Fork        bool // go on without a majority
}

type proposal struct {
	Change
	vote     wire.Vote
	began    time.Duration
	reported wire.Seats
	reports  [wire.Slots]*wire.Promise
	value    *wire.Decision // nil while the reports come in
	backers  wire.Seats
}

// New returns a Consensus that reports what log and e hold.
func New(r *roster.Roster, log *history.Log, e *exchange.Exchange) *Consensus {
	return &Consensus{roster: r, log: log, exchange: e}
}

// Begin starts on the view of d, which the roster has entered, and passes d on.
func (c *Consensus) Begin(d *wire.Decision) {
	c.round = round{last: d}
	for seat := range c.roster.Others().All() {
		c.admitted[seat] = d.View.Incarnations[seat]
	}
	c.roster.SendAll(c.roster.Others(), wire.ChannelControl, d)
}

// Resign forgets every vote. The peer must go on under a new incarnation.
func (c *Consensus) Resign() { c.round = round{} }

// Frozen reports whether this peer has promised, and awaits the decision.
func (c *Consensus) Frozen() bool { return c.promised != 0 }

// lastVote returns what a member left behind, or nil if it has not said goodbye.
func (c *Consensus) lastVote(seat transport.Seat) *wire.Promise {
	p, v := c.roster.At(seat), c.roster.View()
	if p == nil || p.Goodbye == nil || p.Goodbye.LastVote == nil || p.Said.Incarnation != v.Incarnations[seat] || p.Goodbye.LastVote.View > v.Number {
		return nil
	}
	if p.Goodbye.LastVote.View < v.Number {
		return &wire.Promise{} // it never knew of this view, so it did nothing in it
	}
	return p.Goodbye.LastVote
}

// Quorum reports whether seats may end the view. Those who said goodbye do not count. Those who
// restarted have forgotten how they voted, and can be left out only if everyone else takes part.
func (c *Consensus) Quorum(seats wire.Seats) bool {
	voters := c.roster.Voters()
	var restarted wire.Seats
	for seat := range (voters &^ seats).All() {
		if c.lastVote(seat) != nil {
			voters &^= wire.Only(seat)
		} else if c.roster.Restarted(seat) && c.roster.At(seat).Said.Role != wire.Member {
			restarted |= wire.Only(seat)
		}
	}
	return seats.Carries(voters) || seats.Covers(voters&^restarted)
}

// Advance takes this peer's proposal as far as the answers allow, and returns the decision once there is one.
// With none under way it proposes wanted, unless that is empty or one of reachable seems to be seeing to it.
// A peer that is cut off can only fork.
func (c *Consensus) Advance(now time.Duration, wanted Change, reachable wire.Seats, cutOff bool) *wire.Decision {
	if c.proposal == nil && c.turnToPropose(now, reachable, wanted != Change{} || c.Frozen() && !cutOff) {
		c.propose(now, wanted)
	}
	if c.proposal == nil {
		return nil
	}
	return c.pursue(now, cutOff)
}

func (c *Consensus) turnToPropose(now time.Duration, reachable wire.Seats, wanted bool) bool {
	r := c.roster
	if !wanted || !c.wanted {
		c.wanted, c.wantedSince = wanted, now
	}
	if !wanted || now < c.retryAt || !r.Star() && now-c.wantedSince < stagger*time.Duration(reachable.Rank(r.Seat())) {
		return false
	}
	other := c.promised.Seat()
	return !c.Frozen() || other == r.Seat() || !reachable.Has(other) || now-c.promisedAt >= ballotLife
}

func (c *Consensus) propose(now time.Duration, change Change) {
	r := c.roster
	for seat := range r.Others().All() {
		if vote := c.lastVote(seat); vote != nil {
			c.highest = max(c.highest, vote.Ballot)
		}
	}
	b := c.highest.Next(r.Seat())
	c.proposal = &proposal{Change: change, vote: wire.Vote{View: r.View().Number, Ballot: b}, began: now, reported: r.Self()}
	c.promise(now, b)
	c.proposal.reports[r.Seat()] = c.Report(c.log.Final())
	c.ask(r.Voters())
}

// ask sends the proposal's current request to those of seats who may vote on it.
func (c *Consensus) ask(seats wire.Seats) {
	p := c.proposal
	var m wire.Message = &wire.Prepare{Vote: p.vote, From: c.log.Final(), Fork: p.Fork}
	if p.value != nil {
		m = &wire.Accept{Vote: p.vote, Decision: *p.value}
	}
	c.roster.SendAll(seats&c.roster.Voters()&^p.Drop, wire.ChannelControl, m)
}

// OnPresence repeats what a member has missed: the last decision and, after a greeting, the current request.
func (c *Consensus) OnPresence(p *roster.Peer, greeting bool) {
	r := c.roster
	if r.Role() != wire.Member || !r.Others().Has(p.Seat) || p.Said.Incarnation != r.View().Incarnations[p.Seat] {
		return
	}
	if p.Said.View.Number < r.View().Number {
		r.Send(p, wire.ChannelControl, c.last)
	}
	if greeting && c.proposal != nil {
		c.ask(wire.Only(p.Seat))
	}
}

func (c *Consensus) promise(now time.Duration, b wire.Ballot) {
	c.promised, c.promisedAt, c.highest = b, now, max(c.highest, b)
	if c.proposal != nil && c.proposal.vote.Ballot < b {
		c.proposal = nil
	}
}

// Report returns all that this peer holds from the given turn on, and how it has voted.
func (c *Consensus) Report(from wire.TurnNo) *wire.Promise {
	r := c.roster
	return &wire.Promise{
		Vote: wire.Vote{View: r.View().Number, Ballot: c.promised}, Final: c.log.Final(), Log: c.log.Between(from, c.log.End()),
		Streams: c.exchange.Unlogged(), Cost: r.Cost(r.Others()), AcceptedIn: c.acceptedIn, Accepted: c.accepted,
	}
}

// Receive takes a prepare, promise, accept, accepted or refusal. Only a peer that is cut off takes part in a fork.
func (c *Consensus) Receive(now time.Duration, from *roster.Peer, m wire.Message, cutOff bool) {
	r, p := c.roster, c.proposal
	if !r.InView(from) {
		return
	}
	switch m := m.(type) {
	case *wire.Prepare:
		if c.admissible(from, m.Vote) && (!m.Fork || cutOff) {
			c.promise(now, m.Ballot)
			r.Send(from, wire.ChannelControl, c.Report(m.From))
		}
	case *wire.Accept:
		if c.admissible(from, m.Vote) && c.succeeds(&m.Decision) {
			c.promise(now, m.Ballot)
			c.acceptedIn, c.accepted = m.Ballot, &m.Decision
			r.Send(from, wire.ChannelControl, &wire.Accepted{Vote: m.Vote})
		}
	case *wire.Promise:
		if p != nil && m.Vote == p.vote && p.value == nil {
			p.reported, p.reports[from.Seat] = p.reported|wire.Only(from.Seat), m
		}
	case *wire.Accepted:
		if p != nil && m.Vote == p.vote && p.value != nil {
			p.backers |= wire.Only(from.Seat)
		}
	case *wire.Refusal:
		if p != nil && m.View == p.vote.View && m.Ballot > p.vote.Ballot {
			c.highest = max(c.highest, m.Ballot)
			c.withdraw(now)
		}
	}
}

// admissible reports whether p may ask for this peer's vote, and refuses a ballot that is too low.
func (c *Consensus) admissible(p *roster.Peer, v wire.Vote) bool {
	if c.roster.Star() || v.View != c.roster.View().Number || v.Ballot.Seat() != p.Seat || v.Ballot.Round() == 0 {
		return false
	}
	if v.Ballot < c.promised {
		c.roster.Send(p, wire.ChannelControl, &wire.Refusal{Vote: wire.Vote{View: v.View, Ballot: c.promised}})
	}
	return v.Ballot >= c.promised
}

// withdraw gives up the proposal, for a random while so that two proposers do not keep outbidding each other.
func (c *Consensus) withdraw(now time.Duration) {
	c.proposal, c.retryAt = nil, now+500*time.Millisecond+time.Duration(c.roster.Rand.Int64N(int64(time.Second)))
}

func (c *Consensus) pursue(now time.Duration, cutOff bool) *wire.Decision {
	r, p, gone := c.roster, c.proposal, c.roster.Gone()
	for seat := range (gone & r.Voters()).All() {
		if vote := c.lastVote(seat); vote != nil && vote.Ballot > p.vote.Ballot {
			c.proposal = nil // it had promised a higher ballot, and its last vote binds like a promise
			return nil
		}
	}
	if now-p.began > ballotLife || p.Fork && !cutOff {
		c.withdraw(now)
		return nil
	}
	if p.value == nil {
		if p.Drop |= gone; !c.heardEnough(now, p) {
			return nil
		}
		if p.value = c.choose(p); p.value == nil {
			c.withdraw(now)
			return nil
		}
		if p.Fork {
			return p.value
		}
		c.acceptedIn, c.accepted, p.backers = p.vote.Ballot, p.value, r.Self()
		c.ask(r.Voters())
	}
	if !c.Quorum(p.backers &^ gone) {
		return nil
	}
	return p.value
}

// heardEnough reports whether the reports suffice. Without a leader, a member who has not reported
// might run past the cut and so cannot stay; it gets as long to answer as it would to supply input.
func (c *Consensus) heardEnough(now time.Duration, p *proposal) bool {
	r := c.roster
	if !p.Fork && !c.Quorum(p.reported&^p.Drop) {
		return false
	}
	alive := r.Where(func(p *roster.Peer) bool { return r.Since(now, p.Heard) < r.DropTimeout })
	return r.Led() && !p.Fork || now-p.began >= wire.DropAfter || alive&r.Voters()&^p.reported&^p.Drop == 0
}
