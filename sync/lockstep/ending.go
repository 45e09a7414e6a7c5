package lockstep

import (
	"fmt"
	"slices"
	"time"
)

// lastCheckWait is how long a result waits for a fellow's last check, which a blocked window holds up.
const lastCheckWait = 2 * time.Second

// ending is how a match ends for one peer. A peer has its result once a majority holds the log up to the
// game's last turn, so that no later cut can change it. It then sends everyone the rest of the log,
// and after that nobody needs it, or a majority, any more.
type ending struct {
	reached   bool // the game is over
	reachedAt time.Duration
	stalled   time.Duration

	sealed   bool // the log is complete, and ends with sum
	sealedAt time.Duration
	sum      uint64

	result *Result
	left   bool
}

func (n *node) finish() {
	e, last := &n.ending, n.history.last()
	if e.result != nil || !n.history.resumable {
		if e.result == nil && e.sealed && n.now-e.sealedAt > dropAfter {
			n.fail(fmt.Errorf("%w: it ended before this game had caught up; go back to the lobby", ErrAbandoned))
		}
		return
	}
	if last.world.over && !e.reached {
		e.reached, e.reachedAt, e.stalled = true, n.now, n.stalled(float64(last.at))
	}
	if e.sealed && (e.reached || last.at >= n.final) && last.sum != e.sum {
		if n.now-max(e.sealedAt, n.pace.advanced) > 2*findingWait {
			n.fail(fmt.Errorf("%w: this game ended differently from the others'; check that it is the same version", ErrDesync))
		}
		return
	}
	if !e.reached || n.stable < last.at || n.history.reload || !n.undisputed(last.at) {
		return
	}
	n.settleUpTo(last.at, true)
	e.result = &Result{Ticks: last.world.tick, Checksum: last.checksum, Stalled: e.stalled, Forked: n.view.branch != 0, Verified: e.sealed || n.confirmedBy(last.at)}
	n.seal(last.at, last.sum)
}

// confirmedBy reports whether everyone who is still there has sent the same checksum for the last turn.
func (n *node) confirmedBy(end turnNo) bool {
	for seat := range n.auditors().all() {
		if p := n.bySeat[seat]; p.audit.agreed < end && n.present(p) {
			return false
		}
	}
	return true
}

// undisputed reports whether everyone who is going to has agreed with the last turn.
func (n *node) undisputed(end turnNo) bool {
	a := &n.audit
	if a.odd || slices.ContainsFunc(a.disputes, func(d *dispute) bool { return len(d.verdicts) > 0 }) {
		return false
	}
	waited := n.now - n.ending.reachedAt
	if a.tainted() {
		return waited > 2*findingWait
	}
	for seat := range n.auditors().all() {
		// One who is being restored needs somebody to stay.
		if p := n.bySeat[seat]; p.audit.odd && n.present(p) && waited < chunkWait {
			return false
		}
	}
	return n.ending.sealed || waited >= lastCheckWait || n.confirmedBy(end)
}

// seal closes the log at end and passes the rest of it on.
func (n *node) seal(end turnNo, sum uint64) {
	e := &n.ending
	if e.sealed {
		return
	}
	e.sealed, e.sealedAt, e.sum = true, n.now, sum
	n.log, n.final, n.stable = n.log.between(n.log.from, end), end, end
	n.epoch.proposal, n.watch.cutOff, n.watch.late = nil, false, 0
	for _, p := range n.peers {
		n.conclude(p)
	}
}

func (n *node) conclude(p *peer) {
	if n.role != member || n.isClient() || !n.present(p) {
		return
	}
	from := n.log.from
	if n.isFellow(p) {
		from = p.flow.final
	} else if p.feed != nil {
		from = p.feed.acked
	}
	n.post(p, laneControl, &conclusion{n.view.branch, n.ending.sum, n.log.between(from, n.final)})
}

func (n *node) onConclusion(p *peer, m *conclusion) {
	trusted := n.isFellow(p) || n.role == outsider && n.canDonate(p) && (n.history.resumable || n.outside.arrival != nil)
	if n.ending.sealed || !trusted || m.branch != n.view.branch || m.log.from > n.final || m.log.end() < n.log.from {
		return
	}
	n.log = n.log.between(n.log.from, n.final)
	n.log.extend(m.log)
	n.begin(float64(n.final))
	n.seal(m.log.end(), m.sum)
}

// fail ends the match for this peer.
func (n *node) fail(err error) {
	if !n.ending.left && n.ending.result == nil {
		n.err = err
	}
	n.leave()
}

// leave says goodbye. After it the node only notes who has heard that.
func (n *node) leave() {
	if n.ending.left {
		return
	}
	n.settleUpTo(min(n.stable, n.audit.doubtedFrom()), n.history.resumable)
	m := &farewell{late: n.barrier.late, differ: n.barrier.differ}
	if n.role == member {
		m.will = n.report(n.knownFinal(n.fellows()))
	}
	n.announce()
	for _, p := range n.peers {
		n.post(p, laneControl, m)
	}
	n.ending.left = true
}

func (n *node) onFarewell(p *peer, m *farewell) {
	n.post(p, laneControl, &farewellAck{})
	if p.greeted {
		p.farewell, p.feed, p.shipment = m, nil, nil
	}
}

// parted reports whether everyone who is still there has heard this peer's goodbye, and so all before it.
func (n *node) parted() bool {
	return n.ending.left && !slices.ContainsFunc(n.peers, func(p *peer) bool {
		return p.linked && p.greeted && p.farewell == nil && !p.sawFarewell
	})
}
