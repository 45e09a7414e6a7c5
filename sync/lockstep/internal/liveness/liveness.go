// Package liveness is a member's failure detector: who is late, who is to be suspected, whether the leader
// is failing, and whether this peer is itself cut off. It only gives opinions, and sends nothing.
package liveness

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

const (
	// silentAfter is many lost packets in a row: such a peer cannot be counted on for a vote.
	silentAfter = 1500 * time.Millisecond
	// graceFor follows this peer's own outage, when its links come back one by one and it would blame the last.
	graceFor = 2 * time.Second
	// blockedFor is how long a member's word stands that it is only waiting for someone else.
	blockedFor = 250 * time.Millisecond
	// leaderSilence without a new turn, beyond the round trip, makes a peer ask for another leader.
	leaderSilence = 400 * time.Millisecond
	// leaderTrial is how long a leader must be badly linked to lose the role.
	leaderTrial = 3 * time.Second
	// slowMemory is how long lateness is remembered, and slowShare how much of that time counts as slow.
	slowMemory, slowShare = 5 * time.Second, 0.03
)

// A Detector does no I/O and is not safe for concurrent use.
type Detector struct {
	roster  *roster.Roster
	members [wire.Slots]member
	late    wire.Seats // whose input is overdue now
	slow    [wire.Slots]float64
	busyAt  [wire.Slots]time.Duration

	cutOff       bool
	cutOffSince  time.Duration
	graceUntil   time.Duration // nobody is suspected
	excusedUntil time.Duration // nobody is even late

	unhappy    bool          // with the leader
	turnAt     time.Duration // when its last turn came
	wellLinked time.Duration // when it last was
}

// A member is what is known of one in this view.
type member struct {
	wire.Heartbeat // the last
	beatAt         time.Duration
	owing          bool // the match has needed its input, and got none, since owedSince
	owedSince      time.Duration
}

// New returns a Detector of the members of r's view.
func New(r *roster.Roster) *Detector { return &Detector{roster: r} }

// Begin starts on a view whose first turn is due at the given time.
func (d *Detector) Begin(firstTurn time.Duration) {
	clear(d.members[:])
	d.late, d.unhappy, d.turnAt, d.wellLinked = 0, false, firstTurn, firstTurn
}

// Excuse notes that this peer has been away itself until now, and forgets what it held against the others.
// Time asleep does not count as time cut off.
func (d *Detector) Excuse(now time.Duration, slept bool) {
	for seat := range d.members {
		d.members[seat].owing, d.slow[seat] = false, 0
	}
	d.graceUntil, d.excusedUntil, d.late, d.turnAt, d.wellLinked = now+graceFor, now+graceFor, 0, now, now
	if slept {
		d.cutOffSince = now
	}
}

// OnHeartbeat notes what a member says of itself.
func (d *Detector) OnHeartbeat(now time.Duration, seat transport.Seat, b *wire.Heartbeat) {
	d.members[seat].Heartbeat, d.members[seat].beatAt = *b, now
}

// OnInput notes that a member has supplied new input.
func (d *Detector) OnInput(seat transport.Seat) { d.members[seat].owing = false }

// OnTurn notes that the leader has sent a new turn.
func (d *Detector) OnTurn(now time.Duration) { d.turnAt = now }

// SetLate says whose input is overdue: as this peer finds if it makes the log, and otherwise as the leader says.
func (d *Detector) SetLate(now time.Duration, late wire.Seats) {
	if now < d.excusedUntil {
		return
	}
	d.late = late
	for seat := range late.All() {
		if m := &d.members[seat]; !m.owing && d.roster.MakesLog() {
			m.owing, m.owedSince = true, now
		}
	}
}

func (d *Detector) Late() wire.Seats { return d.late }

// saying returns the members whose last heartbeat, if it is younger than age, says something.
func (d *Detector) saying(now, age time.Duration, says func(*member) bool) (seats wire.Seats) {
	for seat := range d.roster.Others().All() {
		if m := &d.members[seat]; says(m) && now-m.beatAt < age {
			seats |= wire.Only(seat)
		}
	}
	return seats
}

// Awaited returns who is late, without those who only wait for them. When all of several are,
// the fault is more likely this peer's own, and it names nobody.
func (d *Detector) Awaited(now time.Duration) wire.Seats {
	late := d.late & d.roster.View().Members
	if rest := late &^ d.saying(now, blockedFor, func(m *member) bool { return m.Blocked }); rest != 0 && !d.roster.Led() {
		late = rest
	}
	if others := d.roster.Others(); d.InGrace(now) || others.Count() > 1 && late.Covers(others) {
		return 0
	}
	return late
}

// Tally counts the time that has elapsed against those who are late or busy. busy says whether this peer is.
func (d *Detector) Tally(now, elapsed time.Duration, busy bool) {
	computers := d.saying(now, silentAfter, func(m *member) bool { return m.Busy })
	if busy {
		computers |= d.roster.Self()
	}
	slow, share := d.Awaited(now)|computers, min(1, float64(elapsed)/float64(slowMemory))
	for seat := range d.roster.View().Members.All() {
		if d.slow[seat] *= 1 - share; slow.Has(seat) {
			d.slow[seat] += share
		}
		if computers.Has(seat) {
			d.busyAt[seat] = now
		}
	}
}

// Slow lists who has been late in the last few seconds, worst first.
func (d *Detector) Slow(now time.Duration) (slow []match.Slow) {
	for seat := range d.roster.View().Members.All() {
		s := match.Slow{Seat: seat, Cause: match.SlowLink, Share: d.slow[seat]}
		if busy := d.busyAt[seat]; busy > 0 && now-busy < slowMemory {
			s.Cause = match.SlowComputer
		}
		if s.Share >= slowShare {
			slow = append(slow, s)
		}
	}
	slices.SortStableFunc(slow, func(a, b match.Slow) int { return cmp.Compare(b.Share, a.Share) })
	return slow
}

// Overdue returns the members who have held back their input for too long, or owe some and have fallen silent.
func (d *Detector) Overdue(now time.Duration) (seats wire.Seats) {
	r := d.roster
	for seat := range r.Others().All() {
		m, limit := &d.members[seat], max(wire.DropAfter, r.DropTimeout)
		// One who says that it is waiting for someone else gets the time to see to that.
		if m.Blocked && now-m.beatAt < silentAfter && !r.Led() {
			limit *= 2
		}
		if m.owing && now-m.owedSince >= limit || (m.owing || r.Leads()) && r.Since(now, r.At(seat).Heard) >= r.DropTimeout {
			seats |= wire.Only(seat)
		}
	}
	return seats
}

// Responsive returns the members who can be counted on to answer, this peer among them.
func (d *Detector) Responsive(now time.Duration) wire.Seats {
	r := d.roster
	return r.Self() | r.Others()&r.Where(func(p *roster.Peer) bool { return now-p.Heard < silentAfter })
}

// SetCutOff says whether no majority can be reached.
func (d *Detector) SetCutOff(now time.Duration, cutOff bool) {
	if cutOff && !d.cutOff {
		d.cutOffSince = now
	} else if !cutOff && d.cutOff {
		d.graceUntil = now + graceFor
	}
	d.cutOff = cutOff
}

// Reconnected notes that this peer has a majority by another way than its links coming back.
func (d *Detector) Reconnected() { d.cutOff = false }

func (d *Detector) CutOff() bool               { return d.cutOff }
func (d *Detector) CutOffSince() time.Duration { return d.cutOffSince }

// InGrace reports whether this peer has only just come back itself, and so should suspect nobody.
func (d *Detector) InGrace(now time.Duration) bool { return now < d.graceUntil }

// Unhappy reports whether this peer wanted another leader, as of the last LeaderFailed.
func (d *Detector) Unhappy() bool { return d.unhappy }

// LeaderFailed reports whether a majority, with this peer in it, wants another leader.
func (d *Detector) LeaderFailed(now time.Duration) bool {
	r := d.roster
	if d.unhappy = false; r.MakesLog() {
		return false
	}
	link := r.At(r.View().Leader).Link
	if others := r.Others() &^ wire.Only(r.View().Leader); others == 0 || link.Cost() <= 2*r.Cost(others)+100*time.Millisecond {
		d.wellLinked = now
	}
	d.unhappy = now-d.turnAt > leaderSilence+2*r.Rate.Interval()+link.RTT || now-d.wellLinked > leaderTrial
	return d.unhappy && (r.Self() | d.saying(now, silentAfter, func(m *member) bool { return m.Unhappy })).Carries(r.Voters())
}
