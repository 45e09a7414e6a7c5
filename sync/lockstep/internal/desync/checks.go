// Package desync finds out when games have drifted apart, who differs and in which field, and restores them.
//
// Peers trade checks, each of which sums up a window of turns. When two differ, every member shows that window
// turn by turn, and each reaches the same verdict from the same evidence. A peer that has diverged fetches the
// majority's state, tells everyone how its own differed, and goes on from there. The package never touches the game.
package desync

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/transfer"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	// checkEvery is the length of a window. Every turn is summed, but the sums travel a window at a time.
	checkEvery = 500 * time.Millisecond
	// maxChecks from one peer wait for this peer's game, which may be MaxBacklog behind.
	maxChecks = 512
)

// An Auditor compares this peer's game with those of its counterparts: a member's others, or a follower's donor.
// It does no I/O and is not safe for concurrent use.
type Auditor struct {
	roster  *roster.Roster
	log     *history.Log
	frames  *history.Frames
	uploads *transfer.Uploads
	title   string // of the match, for reports

	checked  wire.TurnNo // the end of the last window that was sent
	peers    [wire.Slots]counterpart
	disputes []*dispute
	strikes  [wire.Slots][]wire.TurnNo
	expelled wire.Seats
	diverged bool // this peer was found to differ, and is not restored yet
	repair   *repair
	compare  []Comparison
	reports  []Report
}

type counterpart struct {
	waiting    []wire.Check
	agreed     wire.TurnNo // the end of the last window that matched
	disputed   bool        // its checks are not compared until one of the two is restored
	diverged   bool        // it was found to differ, at divergedAt
	divergedAt time.Duration
}

// New returns an Auditor of the given frames.
func New(r *roster.Roster, log *history.Log, frames *history.Frames, u *transfer.Uploads, title string) *Auditor {
	return &Auditor{roster: r, log: log, frames: frames, uploads: u, title: title}
}

// Forget drops what is known of the given seats' games, which have been replaced.
func (a *Auditor) Forget(seats wire.Seats) {
	for seat := range seats.All() {
		a.peers[seat] = counterpart{}
	}
}

// Resign drops every dispute, as this peer is no longer a member. If it is Suspect, the caller discards its game.
func (a *Auditor) Resign() {
	clear(a.peers[:])
	a.disputes, a.repair, a.diverged = nil, nil, false
}

// Jumped notes that this peer's frames now go on from the given turn.
func (a *Auditor) Jumped(at wire.TurnNo) { a.checked = at }

// Expelled returns who has been out of sync too often.
func (a *Auditor) Expelled() wire.Seats { return a.expelled }

// Agreed returns how many turns the checks of all of seats have borne out.
func (a *Auditor) Agreed(seats wire.Seats) wire.TurnNo {
	agreed := a.frames.Executed()
	for seat := range seats.All() {
		agreed = min(agreed, a.peers[seat].agreed)
	}
	return agreed
}

// Vouched returns how many turns the checks of any of seats have borne out, or all if there is nobody to ask.
func (a *Auditor) Vouched(seats wire.Seats) wire.TurnNo {
	vouched := a.Agreed(seats)
	for seat := range seats.All() {
		vouched = max(vouched, a.Agreed(wire.Only(seat)))
	}
	return vouched
}

// SuspectFrom returns the turn from which this peer's own frames may be wrong, or MaxTurn.
func (a *Auditor) SuspectFrom() wire.TurnNo {
	from := wire.MaxTurn
	for _, d := range a.disputes {
		if d.judged == 0 || a.diverged {
			from = min(from, d.window)
		}
	}
	return from
}

// Suspect reports whether this peer's game is, or may be, the wrong one.
func (a *Auditor) Suspect() bool { return a.diverged || a.SuspectFrom() < wire.MaxTurn }

// Concluded reports whether everyone among seats who is going to has agreed with the game's last turn,
// which was run so long ago. With a result from someone else, sealed, their last checks are not waited for.
func (a *Auditor) Concluded(seats wire.Seats, waited time.Duration, sealed bool) bool {
	// lastCheckWait is how long a result waits for a last check, which a blocked window holds up.
	const lastCheckWait = 2 * time.Second
	if a.diverged || slices.ContainsFunc(a.disputes, func(d *dispute) bool { return len(d.verdicts) > 0 }) {
		return false
	}
	if a.Suspect() {
		return waited > MaxWait
	}
	for seat := range seats.All() {
		if a.peers[seat].diverged && waited < transfer.ChunkWait {
			return false // one who is being restored needs somebody to stay
		}
	}
	return sealed || waited >= lastCheckWait || a.Agreed(seats) == a.frames.Executed()
}

// windowOf returns the start of the window that ends at end.
func (a *Auditor) windowOf(end wire.TurnNo) wire.TurnNo {
	size := a.roster.Rate.Turns(checkEvery)
	return (end - 1) / size * size
}

// checkable returns how many turns have been run and can no longer be taken back.
func (a *Auditor) checkable() wire.TurnNo { return min(a.frames.Executed(), a.log.Stable()) }

// endOf returns the end of the window that starts at start. The last one ends with the game.
func (a *Auditor) endOf(start wire.TurnNo) wire.TurnNo {
	end := start + a.roster.Rate.Turns(checkEvery)
	if last := a.frames.Last(); last.World.Over {
		return min(end, last.At)
	}
	return end
}

// ownCheck sums up the window that ends at end, if this peer ran all of it.
func (a *Auditor) ownCheck(end wire.TurnNo) (wire.Check, bool) {
	start := a.windowOf(end)
	if a.frames.At(start) == nil || end <= 0 {
		return wire.Check{}, false
	}
	var inputs, states []byte
	for at := start + 1; at <= end; at++ {
		f := a.frames.At(at)
		inputs, states = binary.LittleEndian.AppendUint64(inputs, f.Turn.Sum()), binary.LittleEndian.AppendUint64(states, f.Sum)
	}
	return wire.Check{End: end, Inputs: xxh3.Hash(inputs) >> 32, State: xxh3.Hash(states) >> 32}, true
}

// OnCheck queues a counterpart's check until this peer has run as far.
func (a *Auditor) OnCheck(seat transport.Seat, m *wire.Check) {
	p := &a.peers[seat]
	if p.waiting = append(p.waiting, *m); len(p.waiting) > maxChecks {
		p.waiting = p.waiting[1:]
		a.roster.Discard()
	}
}

// SendChecks sends a member's checks of the windows that have ended to the others, and returns them.
func (a *Auditor) SendChecks() (checks []wire.Check) {
	for {
		end := a.endOf(a.windowOf(a.checked + 1))
		if end <= a.checked || end > a.checkable() {
			return checks
		}
		a.checked = end
		if c, ok := a.ownCheck(end); ok && a.roster.Role() == wire.Member && !a.diverged {
			a.roster.SendAll(a.roster.Others(), wire.ChannelSums, &c)
			checks = append(checks, c)
		}
	}
}

// Compare holds the checks of seats against this peer's own. A member opens a dispute over one that differs.
// A follower has nobody to dispute with, and is told that it has drifted.
func (a *Auditor) Compare(now time.Duration, seats wire.Seats) (drifted bool) {
	for seat := range seats.All() {
		p := &a.peers[seat]
		for len(p.waiting) > 0 && p.waiting[0].End <= a.checkable() {
			theirs := p.waiting[0]
			p.waiting = p.waiting[1:]
			switch ours, ok := a.ownCheck(theirs.End); {
			case p.disputed || p.diverged || a.diverged:
			case !ok || ours == theirs:
				p.agreed = theirs.End
			case a.roster.Role() == wire.Follower:
				return true
			default:
				p.disputed = true
				a.dispute(now, a.windowOf(theirs.End))
			}
		}
	}
	return false
}
