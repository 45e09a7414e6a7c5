package lockstep

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/muster/muster/transport"
)

const (
	// dropAfter is how long a player may supply none of the input that the match needs.
	dropAfter = 5 * time.Second
	// silentAfter is many lost packets in a row: such a peer cannot be counted on for a vote.
	silentAfter = 1500 * time.Millisecond
	// calmFor follows this peer's own outage, when its links come back one by one and it would blame the last.
	calmFor = 2 * time.Second
	// deciderSilence without a new bucket, beyond the round trip, makes a peer ask for another decider.
	deciderSilence = 400 * time.Millisecond
	// deciderTrial is how long a decider must be badly linked to lose the role.
	deciderTrial = 3 * time.Second
	// serverSilence ends a match on a dedicated server. It is the time in which a link gives up.
	serverSilence = 10 * time.Second
	// slowMemory is how long lateness is remembered in Status.Slow.
	slowMemory = 5 * time.Second
)

// watch is a member's opinion of its fellows.
type watch struct {
	cutOff      bool // no majority can be reached
	cutOffSince time.Duration
	calmUntil   time.Duration
	forkChosen  bool

	late     seatSet // whose input is overdue now
	expelled seatSet // out of sync too often
	slow     [seatSlots]float64
	busyAt   [seatSlots]time.Duration

	unhappy    bool          // with the decider
	bucketAt   time.Duration // when the last one came
	wellLinked time.Duration // when the decider last was
	emptySince time.Duration // a server's: when it last had a player
}

// overslept handles a jump of the clock, as when a laptop wakes: the silence was not the others' fault.
func (n *node) overslept(elapsed time.Duration) {
	n.watch.calmUntil = n.now + calmFor
	n.watch.cutOffSince += elapsed
	n.outside.aloneSince += elapsed
}

// watchFellows decides whether the epoch should end.
func (n *node) watchFellows(elapsed time.Duration) {
	w := &n.watch
	n.noteLateness(elapsed)
	if n.isClient() {
		n.watchServer()
		return
	}
	gone := n.gone()
	suspects := gone | n.overdue() | w.expelled&n.fellows()
	reachable := only(n.seat)
	for seat := range (n.fellows() &^ suspects).all() {
		if n.now-n.bySeat[seat].heard < silentAfter {
			reachable |= only(seat)
		}
	}
	switch cutOff := !n.quorum(reachable); {
	case cutOff && !w.cutOff:
		w.cutOff, w.cutOffSince = true, n.now
	case !cutOff && w.cutOff:
		w.cutOff, w.forkChosen, w.calmUntil = false, false, n.now+calmFor
	}
	if n.now < w.calmUntil && !w.cutOff {
		suspects = gone
	}
	if n.isServer() && n.abandoned() {
		return
	}
	if n.epoch.proposal != nil {
		n.pursue()
		return
	}
	if w.cutOff {
		n.considerFork(reachable)
		return
	}
	wanted := change{drop: suspects, admit: n.applicants(), depose: n.deciderFailed()}
	n.consider(wanted, reachable, wanted != change{} || n.frozen())
}

// gone returns the fellows who will certainly supply nothing more.
func (n *node) gone() seatSet {
	var seats seatSet
	for seat := range n.fellows().all() {
		p := n.bySeat[seat]
		// One who forked together with this peer may not know yet.
		forked := p.said.view.branch != n.view.branch && p.said.view.epoch >= n.view.epoch
		if p.farewell != nil || p.hungUp || n.outlived(seat) || forked {
			seats |= only(seat)
		}
	}
	return seats
}

// overdue returns the fellows who have held back their input for too long.
func (n *node) overdue() seatSet {
	var seats seatSet
	for seat := range n.fellows().all() {
		p := n.bySeat[seat]
		if n.ordered() && !n.decides() {
			continue
		}
		limit := dropAfter
		// One who says that it is waiting for someone else gets the time to see to that.
		if p.flow.blocked && n.now-p.flow.beatAt < silentAfter && !n.ordered() {
			limit *= 2
		}
		if p.flow.owing && n.now-p.flow.owedSince >= limit || n.ordered() && n.now-p.heard >= dropAfter {
			seats |= only(seat)
		}
	}
	return seats
}

// noteLateness keeps track of whose input the match lacks.
func (n *node) noteLateness(elapsed time.Duration) {
	w := &n.watch
	if !n.ordered() || n.decides() {
		w.late = 0
		if needed := turnNo(n.pace.pos) - 1; n.cfg.Mode == Bucket {
			w.late = n.lacking(n.log.end() - 1)
		} else if n.cfg.Mode == Strict && needed >= n.final || n.pace.blocked {
			w.late = n.lacking(n.final)
		}
		if w.late &^= only(n.seat); n.frozen() {
			w.late = 0
		}
		for seat := range w.late.all() {
			if f := &n.bySeat[seat].flow; !f.owing {
				f.owing, f.owedSince = true, n.now
			}
		}
	}
	slow := n.culprits()
	for seat := range n.view.members.all() {
		if p := n.bySeat[seat]; seat == n.seat && n.pace.busy || p != nil && p.flow.busy && n.now-p.flow.beatAt < silentAfter {
			slow |= only(seat)
			w.busyAt[seat] = n.now
		}
	}
	share := math.Min(1, float64(elapsed)/float64(slowMemory))
	for seat := range n.view.members.all() {
		if w.slow[seat] *= 1 - share; slow.has(seat) {
			w.slow[seat] += share
		}
	}
}

// culprits returns who is late, without those who only wait for them.
func (n *node) culprits() seatSet {
	late := n.watch.late & n.view.members
	if n.ordered() {
		return late
	}
	var waiting seatSet
	for seat := range late.all() {
		if f := &n.bySeat[seat].flow; f.blocked && n.now-f.beatAt < awayAfter {
			waiting |= only(seat)
		}
	}
	if late == waiting {
		return late
	}
	return late &^ waiting
}

// deciderFailed reports whether a majority wants another decider.
func (n *node) deciderFailed() bool {
	w := &n.watch
	if w.unhappy = false; !n.ordered() || n.decides() {
		return false
	}
	link := n.bySeat[n.view.decider].quality
	if others := n.fellows() &^ only(n.view.decider); others == 0 || link.cost() <= 2*n.cost(others)+100*time.Millisecond {
		w.wellLinked = n.now
	}
	w.unhappy = n.now-w.bucketAt > deciderSilence+2*n.interval()+link.rtt || n.now-w.wellLinked > deciderTrial
	if !w.unhappy {
		return false
	}
	unhappy := only(n.seat)
	for seat := range n.fellows().all() {
		if f := &n.bySeat[seat].flow; f.unhappy && n.now-f.beatAt < silentAfter {
			unhappy |= only(seat)
		}
	}
	return unhappy.carries(n.voters())
}

// cost rates a link as a round trip. One packet in ten lost is as bad as another 150 ms.
func (q quality) cost() time.Duration {
	return q.rtt + 2*q.jitter + time.Duration(q.loss*float64(1500*time.Millisecond))
}

// cost returns the median cost of the links to the given fellows.
func (n *node) cost(seats seatSet) time.Duration {
	costs := make([]time.Duration, 0, MaxPlayers)
	for seat := range seats.all() {
		costs = append(costs, n.bySeat[seat].quality.cost())
	}
	if len(costs) == 0 {
		return 0
	}
	slices.Sort(costs)
	return costs[(len(costs)-1)/2]
}

// applicants returns the players who have caught up and can be given their seats.
func (n *node) applicants() seatSet {
	var seats seatSet
	for _, p := range n.peers {
		if !p.said.wantsSeat || !n.hears(p) || p.said.life == p.admitted || p.said.view.branch != n.view.branch ||
			!p.said.links.covers(n.voters()) || (n.view.members|seats).count() >= MaxPlayers {
			continue
		}
		if p.seat == transport.NoSeat && n.isServer() {
			n.assignSeat(p)
		}
		seats |= only(p.seat) &^ n.view.members &^ n.watch.expelled
	}
	// One that a member cannot hear would only be dropped again.
	for seat := range (n.voters() & n.fellows()).all() {
		seats &= n.bySeat[seat].said.links
	}
	return seats
}

// assignSeat gives a newcomer its seat on the mesh or, if that has been another's in this match, an unused one.
func (n *node) assignSeat(p *peer) {
	seat := p.meshSeat
	if !playerSeats.has(seat) || n.bySeat[seat] != nil {
		seat = transport.Seat(slices.Index(n.bySeat[:serverSeat], nil))
	}
	if seat != transport.NoSeat {
		p.seat, n.bySeat[seat] = seat, p
	}
}

func (n *node) wantsFork() bool {
	return n.watch.forkChosen || n.cfg.Patience > 0 && n.now-n.watch.cutOffSince >= n.cfg.Patience
}

// considerFork goes on without a majority, once this peer or one that it is linked to has had enough.
// They fork together, or join a fork that is there already.
func (n *node) considerFork(reachable seatSet) {
	wanted := n.wantsFork()
	for seat := range (reachable &^ only(n.seat)).all() {
		wanted = wanted || n.bySeat[seat].said.wantsFork
	}
	if wanted && reachable == only(n.seat) && slices.ContainsFunc(n.peers, n.hasForkedAway) {
		n.stepOutside()
		n.outside.anyBranch = true
		return
	}
	n.consider(change{drop: n.fellows() &^ reachable, fork: true}, reachable, wanted)
}

func (n *node) hasForkedAway(p *peer) bool {
	return n.canDonate(p) && p.said.view.branch != 0 && p.said.view.branch != n.view.branch && n.view.branch == 0
}

func (n *node) watchServer() {
	server := n.bySeat[serverSeat]
	silence := n.now - server.heard
	n.watch.cutOff = silence >= silentAfter
	if n.gone() != 0 || silence >= serverSilence && n.now >= n.watch.calmUntil {
		n.loseServer()
	}
}

func (n *node) loseServer() {
	why := "it has stopped answering. Check your connection and join again"
	if server := n.bySeat[serverSeat]; server.farewell != nil || server.hungUp || server.said.role == loading {
		why = "it was stopped during the match. Join again once it is back"
	}
	n.fail(fmt.Errorf("%w, the server: %s", ErrServerLost, why))
}

// abandoned ends a server's match once its players have all said goodbye, or have not come back in time.
func (n *node) abandoned() bool {
	if n.view.members != 0 {
		n.watch.emptySince = n.now
		return false
	}
	expected := slices.ContainsFunc(n.peers, func(p *peer) bool {
		return p.seat != transport.NoSeat && p.farewell == nil && !p.hungUp
	})
	if expected && (n.cfg.Patience < 0 || n.now-n.watch.emptySince < n.cfg.Patience) {
		return false
	}
	n.fail(fmt.Errorf("%w: all its players have left", ErrAbandoned))
	return true
}
