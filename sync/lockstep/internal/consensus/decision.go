package consensus

import (
	"slices"

	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

// choose returns what to propose: whatever may have been decided already, or else a decision of its own.
func (c *Consensus) choose(p *proposal) *wire.Decision {
	var prior *wire.Promise
	for seat := range c.roster.View().Members.All() {
		if vote := c.lastVote(seat); vote != nil {
			p.reports[seat] = vote
		}
		if r := p.reports[seat]; r != nil && c.succeeds(r.Accepted) && (prior == nil || r.AcceptedIn > prior.AcceptedIn) {
			prior = r
		}
	}
	if prior != nil && !p.Fork {
		return prior.Accepted
	}
	return c.draft(p)
}

// draft makes a decision from a proposal's reports. It returns nil if they leave a gap in the log.
func (c *Consensus) draft(p *proposal) *wire.Decision {
	r, old := c.roster, c.roster.View()
	stay := old.Members &^ p.Drop
	if !r.Led() || p.Fork {
		stay &= p.reported
	}
	v := wire.View{Number: old.Number + 1, Branch: old.Branch, Members: stay | p.Admit, Fresh: p.Admit, Leader: c.pickLeader(p, stay)}
	if p.Fork {
		v.Branch = r.Rand.Uint64() | 1
	}
	from := c.exchange.KnownFinal(stay)
	for seat := range (stay | wire.Only(v.Leader)).All() {
		v.Incarnations[seat] = old.Incarnations[seat]
	}
	for seat := range p.Admit.All() {
		v.Incarnations[seat], from = r.At(seat).Said.Incarnation, min(from, r.At(seat).Said.Final)
	}

	// The longest log wins. A report that starts beyond this peer's log needs another to bridge the gap.
	log := c.log.Between(from, c.log.End())
	reports := slices.DeleteFunc(slices.Clone(p.reports[:]), func(r *wire.Promise) bool { return r == nil })
	for range reports {
		for _, r := range reports {
			log.Extend(r.Log)
		}
	}
	if slices.ContainsFunc(reports, func(r *wire.Promise) bool { return r.Log.End() > log.End() }) {
		return nil
	}
	if r.Led() {
		log.Turns = append(log.Turns, c.lastWords(p.Drop, log)...)
	} else {
		log.Turns = append(log.Turns, c.mergeStreams(reports, log.End(), stay)...)
	}
	return decide(v, log)
}

// decide closes log with the turn that seats the members of v.
func decide(v wire.View, log wire.Span) *wire.Decision {
	log.Turns = append(log.Turns, wire.Turn{Reseats: true, Roster: v.Members})
	v.Start = log.End()
	return &wire.Decision{View: v, Log: log}
}

// ForkAlone returns the decision by which a follower plays on from the end of its log, as the only member.
func (c *Consensus) ForkAlone() *wire.Decision {
	r := c.roster
	v := wire.View{Number: r.View().Number + 1, Branch: r.Rand.Uint64() | 1, Members: r.Self(), Leader: r.Seat()}
	v.Incarnations[r.Seat()] = r.Incarnation()
	return decide(v, wire.Span{From: c.log.Final()})
}

// pickLeader keeps the leader if it can, and otherwise takes the best linked of those who reported.
func (c *Consensus) pickLeader(p *proposal, stay wire.Seats) transport.Seat {
	old, best := c.roster.View().Leader, c.roster.Seat()
	if c.roster.Star() || stay.Has(old) && !p.Depose {
		return old
	}
	for seat := range (stay & p.reported &^ wire.Only(old)).All() {
		if p.reports[seat].Cost < p.reports[best].Cost {
			best = seat
		}
	}
	return best
}

// mergeStreams makes turns, from the given one on, of all the input that anyone reported. Each leaver is
// cut at the highest turn that anyone has of it, since that peer may have run it already.
func (c *Consensus) mergeStreams(reports []*wire.Promise, from wire.TurnNo, stay wire.Seats) (turns []wire.Turn) {
	var longest [wire.Slots]wire.Stream
	end, members := from, c.roster.View().Members
	for seat := range members.All() {
		for _, r := range reports {
			if s := r.Streams[seat]; s.Next > longest[seat].Next && s.Next <= from+c.roster.Rate.Turns(wire.MaxAhead) {
				longest[seat] = s
			}
		}
		longest[seat].Parts = wire.Since(longest[seat].Parts, from)
		end = max(end, longest[seat].Next)
	}
	for at := from; at < end; at++ {
		var t wire.Turn
		for seat := range members.All() {
			if s := &longest[seat]; !stay.Has(seat) && at >= s.Next {
				members &^= wire.Only(seat)
				t.Reseats, t.Roster = true, members
			} else if len(s.Parts) > 0 && s.Parts[0].At == at {
				p := s.Parts[0]
				p.Seat = seat
				t.Parts, s.Parts = append(t.Parts, p), s.Parts[1:]
			}
		}
		turns = append(turns, t)
	}
	return turns
}

// lastWords makes turns of the input that those who said goodbye had not yet seen applied.
func (c *Consensus) lastWords(leavers wire.Seats, log wire.Span) (turns []wire.Turn) {
	for seat := range leavers.All() {
		vote := c.lastVote(seat)
		if vote == nil {
			continue
		}
		parts := vote.Streams[seat].Parts
		for _, t := range slices.Concat(c.log.Between(0, c.log.End()).Turns, log.Turns) {
			for _, applied := range t.Of(seat).Parts {
				parts = wire.Since(parts, applied.At+1)
			}
		}
		for _, last := range parts[:min(len(parts), wire.MaxTickRate)] {
			last.Seat = seat
			turns = append(turns, wire.Turn{Parts: []wire.Part{last}})
		}
	}
	return turns
}

// succeeds reports whether d, which may be nil, is a decision that could end this view by a vote.
func (c *Consensus) succeeds(d *wire.Decision) bool {
	return d != nil && !c.roster.Star() && d.View.Number == c.roster.View().Number+1 && c.possible(&d.View)
}

// possible reports whether v could be a view of this match, which has no server.
func (c *Consensus) possible(v *wire.View) bool {
	return c.roster.Starters().Covers(v.Members) && v.Members.Has(v.Leader)
}

// Credible reports whether a decision for v is news, from someone in a position to know, and names only seats that exist.
func (c *Consensus) Credible(from *roster.Peer, v *wire.View) bool {
	old, follows := c.roster.View(), c.roster.Role() == wire.Follower
	switch {
	case c.roster.Star():
		return from.Seat == wire.ServerSeat && v.Leader == wire.ServerSeat && (v.Number > old.Number || follows)
	case from.Seat == transport.NoSeat || !c.possible(v):
		return false
	case follows:
		return v.Number >= old.Number && v.Branch == old.Branch
	}
	return v.Number > old.Number && (v.Branch == old.Branch || c.Frozen() && v.Number == old.Number+1)
}

// Applicants returns the players, but for barred, who have caught up and can be given their seats.
func (c *Consensus) Applicants(barred wire.Seats) (seats wire.Seats) {
	r, v := c.roster, c.roster.View()
	for _, p := range r.Peers() {
		if !p.Said.WantsSeat || !r.Hears(p) || p.Seat != transport.NoSeat && p.Said.Incarnation == c.admitted[p.Seat] ||
			p.Said.View.Branch != v.Branch || !p.Said.Links.Covers(r.Voters()) || (v.Members|seats).Count() >= wire.MaxPlayers {
			continue
		}
		if p.Seat == transport.NoSeat && r.IsServer() && p.MayPlay {
			r.AssignSeat(p)
		}
		seats |= wire.Only(p.Seat) &^ v.Members &^ barred
	}
	// One that a member cannot hear would only be dropped again.
	for seat := range (r.Voters() & r.Others()).All() {
		seats &= r.At(seat).Said.Links
	}
	return seats
}
