package room

import (
	"cmp"
	"time"
)

const (
	// turn is how long each member ahead in the line of succession gets to take over.
	turn = 2 * time.Second
	// hearsay is how long a member who cannot hear the host waits on the word of others who can, and how
	// long a dedicated game's client waits for its server.
	hearsay = 30 * time.Second
)

// An election is one member's choice of whom to follow as the host.
type election struct {
	host   Key
	lost   time.Time // since when it has not been heard; zero while it is
	vacant time.Time // since when no one else hears a host either
}

// An outcome is what an election leaves for its member to do.
type outcome int

const (
	carryOn outcome = iota
	takeOver
	giveUp
)

func (e *election) follow(r *replica, host Key) {
	switch host {
	case e.host:
	case r.self:
		// The others have yet to notice that this host crashed. Its authority went with it, so it waits
		// for their choice.
		*e = election{lost: r.now}
	default:
		*e, r.peer(host).asked = election{host: host}, 0
	}
}

// watch notices the loss of the host, and then follows a successor or says to become one.
func (e *election) watch(r *replica, noGrant bool) outcome {
	host := r.peers[e.host]
	// A host on a new link has yet to say where it stands. Until then, nothing has changed.
	if r.hears(host) && (host.follows(host.key) || host.stance == nil && e.lost.IsZero()) {
		if !e.lost.IsZero() {
			*e, host.asked = election{host: e.host}, 0
		}
		return carryOn
	}
	if e.lost = cmp.Or(e.lost, r.now); e.lost.Before(r.absence.ended) {
		e.lost, e.vacant = r.absence.ended, time.Time{}
	}
	if r.absence.cutOff && (host == nil || !host.left()) {
		return carryOn
	}
	if r.room.Dedicated {
		if host == nil || host.left() || r.elapsed(e.lost, hearsay) {
			return giveUp
		}
		return carryOn
	}

	var successor *peer
	ahead, othersHear := 0, false
	for key, p := range r.peers {
		switch m := r.room.Member(key); {
		case !r.hears(p), (m == nil || m.Away) && (key != Key(r.room.Host) || !p.follows(key)):
			// To go over to another side of a partition would desert those whom only this side knows, unless
			// this side's host has yielded to it.
		case p.follows(key):
			if successor == nil || senior(r.standingOf(p), r.standingOf(successor)) {
				successor = p
			}
		case len(p.stance.GetHost()) > 0 && p.linked && !p.follows(r.self):
			othersHear = true
		case place(m, p.stance.GetNoGrant()) < place(r.room.Known(r.self), noGrant):
			ahead++
		}
	}
	switch {
	case successor != nil:
		*e, successor.asked = election{host: successor.key}, 0
	case othersHear && !r.elapsed(e.lost, hearsay):
		e.vacant = time.Time{}
	default:
		wait := time.Duration(ahead) * turn
		if host != nil && !host.left() && e.lost.Equal(r.absence.ended) {
			wait += patience // the link to the host may be the last to come back
		}
		if e.vacant = cmp.Or(e.vacant, r.now); r.elapsed(e.vacant, wait) {
			return takeOver
		}
	}
	return carryOn
}

// place orders the line of succession. Only a member with a grant can keep the lobby's key and invites alive.
func place(m *Member, noGrant bool) int32 {
	if noGrant {
		return m.Seat + MaxMembers
	}
	return m.Seat
}
