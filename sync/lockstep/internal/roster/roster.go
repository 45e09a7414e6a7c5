// Package roster knows who is in a lockstep match: this peer's standing, what each other peer has said
// of itself, and so who votes, leads and is sent what. It also queues the messages to them.
// It decides nothing, and knows nothing of the log or the game.
package roster

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

// A Roster is one peer's knowledge of the others. It does no I/O and is not safe for concurrent use.
type Roster struct {
	Plan
	Setup wire.Setup
	Rand  *rand.Rand

	seat        transport.Seat
	role        wire.Role
	incarnation uint64
	view        wire.View

	peers  []*Peer // in order of appearance, so that runs repeat
	byKey  map[transport.Key]*Peer
	bySeat [wire.Slots]*Peer

	excused   time.Duration
	out       []wire.Envelope
	discarded int
}

// New returns the roster of the peer with the given key, before any link is up.
func New(plan Plan, setup wire.Setup, self transport.Key, seed uint64) *Roster {
	r := &Roster{Plan: plan, Setup: setup, Rand: rand.New(rand.NewPCG(seed, 0)), seat: transport.NoSeat, byKey: map[transport.Key]*Peer{}}
	r.Reincarnate()
	seats := plan.Players
	if r.Star() {
		seats = append(slices.Clone(seats), match.Player{Seat: wire.ServerSeat, Key: plan.Server})
	}
	for _, p := range seats {
		if p.Key == self {
			r.seat = p.Seat
		} else if !r.Star() || plan.Server == self || p.Seat == wire.ServerSeat {
			r.bySeat[p.Seat] = r.add(p.Key, p.Seat)
		}
	}
	if r.seat == transport.NoSeat {
		r.role = wire.Follower
	}
	return r
}

// Seat is NoSeat for a spectator, and ServerSeat for the server.
func (r *Roster) Seat() transport.Seat { return r.seat }

// Incarnation is new whenever this peer forgets its votes, by restarting or by leaving the membership.
func (r *Roster) Incarnation() uint64 { return r.incarnation }

func (r *Roster) Reincarnate()                  { r.incarnation = r.Rand.Uint64() }
func (r *Roster) Role() wire.Role               { return r.role }
func (r *Roster) View() *wire.View              { return &r.view }
func (r *Roster) Self() wire.Seats              { return wire.Only(r.seat) }
func (r *Roster) Peers() []*Peer                { return r.peers }
func (r *Roster) At(seat transport.Seat) *Peer  { return r.bySeat[seat] }
func (r *Roster) ByKey(key transport.Key) *Peer { return r.byKey[key] }

// Enter makes this peer a member of v, in the seat that v gives it.
func (r *Roster) Enter(v wire.View) { r.role, r.view, r.seat = wire.Member, v, v.SeatOf(r.incarnation) }

// Follow makes this peer a follower of v.
func (r *Roster) Follow(v wire.View) { r.role, r.view = wire.Follower, v }

// Excuse notes that this peer has been away itself until now, so that no silence before that counts against another.
func (r *Roster) Excuse(now time.Duration) { r.excused = now }

// Since returns for how long this peer has been there since the given time.
func (r *Roster) Since(now, then time.Duration) time.Duration { return now - max(then, r.excused) }

func (r *Roster) IsServer() bool { return r.seat == wire.ServerSeat }
func (r *Roster) IsClient() bool { return r.Star() && !r.IsServer() }

// Plays reports whether this peer has a seat or wants one.
func (r *Roster) Plays() bool { return wire.PlayerSeats.Has(r.seat) || r.Join }

// Leads reports whether this peer makes the log for the others.
func (r *Roster) Leads() bool { return r.Led() && r.view.Leader == r.seat }

// MakesLog reports whether this peer is sent everyone's input, and makes turns of it.
func (r *Roster) MakesLog() bool { return !r.Led() || r.Leads() }

// Voters returns whose majority settles the log and ends a view.
func (r *Roster) Voters() wire.Seats {
	if r.Star() {
		return wire.Only(wire.ServerSeat)
	}
	return r.view.Members
}

// Others returns whom a member exchanges packets with.
func (r *Roster) Others() wire.Seats {
	if r.IsClient() {
		return wire.Only(wire.ServerSeat)
	}
	return r.view.Members &^ r.Self()
}

// InputTakers returns who is sent this player's input, and whose clocks it keeps to.
func (r *Roster) InputTakers() wire.Seats {
	if r.Led() {
		return r.Others() & wire.Only(r.view.Leader)
	}
	return r.Others()
}

// InView reports whether p is one of a member's Others, and still the same incarnation that the view names.
func (r *Roster) InView(p *Peer) bool {
	return r.role == wire.Member && r.Others().Has(p.Seat) && p.Said.Incarnation == r.view.Incarnations[p.Seat] && p.Said.View.Branch == r.view.Branch
}

// Restarted reports whether a member has since restarted or become a follower. An incarnation that has not
// been heard of yet is not over: news of a joiner can arrive before its own presence.
func (r *Roster) Restarted(seat transport.Seat) bool {
	p := r.bySeat[seat]
	return p != nil && slices.Contains(p.ended[:], r.view.Incarnations[seat])
}

// Gone returns the Others who will certainly supply nothing more.
func (r *Roster) Gone() wire.Seats {
	return r.Others() & r.Where(func(p *Peer) bool {
		// One who forked together with this peer may not know yet.
		forked := p.Said.View.Branch != r.view.Branch && p.Said.View.Number >= r.view.Number
		return p.Left() || forked || p.Seat != transport.NoSeat && r.Restarted(p.Seat)
	})
}

// Cost returns the median cost of the links to the given seats.
func (r *Roster) Cost(seats wire.Seats) time.Duration {
	costs := make([]time.Duration, 0, wire.MaxPlayers)
	for seat := range seats.All() {
		costs = append(costs, r.bySeat[seat].Link.Cost())
	}
	if len(costs) == 0 {
		return 0
	}
	slices.Sort(costs)
	return costs[(len(costs)-1)/2]
}

// Send queues m for p, if p is linked.
func (r *Roster) Send(p *Peer, c wire.Channel, m wire.Message) {
	if p != nil && p.linked {
		r.out = append(r.out, wire.Envelope{To: p.Key, Channel: c, Data: wire.Marshal(c, m)})
	}
}

// SendAll queues m for the given seats, this peer's own aside.
func (r *Roster) SendAll(seats wire.Seats, c wire.Channel, m wire.Message) {
	for seat := range seats.All() {
		r.Send(r.bySeat[seat], c, m)
	}
}

// TakeOutbox returns the queued messages, and forgets them.
func (r *Roster) TakeOutbox() (out []wire.Envelope) {
	out, r.out = r.out, nil
	return out
}

// Discard counts a message that was malformed or found no room.
func (r *Roster) Discard()       { r.discarded++ }
func (r *Roster) Discarded() int { return r.discarded }
