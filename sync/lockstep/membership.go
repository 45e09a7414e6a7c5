package lockstep

import (
	"fmt"
	"slices"

	"github.com/muster/muster/sync/internal/absence"
	"github.com/muster/muster/sync/lockstep/internal/catchup"
	"github.com/muster/muster/sync/lockstep/internal/consensus"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

// This file moves a peer from one view or role to the next.

// announce tells everyone if this peer's presence has changed.
func (n *node) announce() {
	r := n.roster
	now := wire.Presence{Setup: r.Setup, Incarnation: r.Incarnation(), Role: r.Role(), View: *r.View()}
	switch r.Role() {
	case wire.Loading:
		if now.Ready = n.barrier.Ready(); r.IsServer() {
			now.Waiting = n.barrier.Waiting()
		}
	case wire.Member:
		now.CutOff, now.WantsFork = n.detector.CutOff(), n.wantsFork()
		now.Links = r.Where(func(p *roster.Peer) bool { return p.Said.WantsSeat && r.Hears(p) })
	case wire.Follower:
		if from, asking := n.follower.Asking(); asking {
			now.WantsSeat, now.Final, now.Links = true, from, r.Links()
		}
	}
	if now != n.announced {
		n.announced = now
		n.tellAll(&n.announced)
	}
}

func (n *node) tellAll(m wire.Message) {
	for _, p := range n.roster.Peers() {
		n.roster.Send(p, wire.ChannelControl, m)
	}
}

func (n *node) onPresence(p *roster.Peer, m *wire.Presence) {
	r := n.roster
	reborn, greeting := r.OnPresence(n.now, p, m)
	if reborn {
		n.auditor.Forget(wire.Only(p.Seat))
		n.uploads.Cancel(p)
	}
	if greeting {
		// A new session on an old link has missed the presence that opened it, and what was sent
		// to a peer before it had ours was ignored.
		r.Send(p, wire.ChannelControl, &n.announced)
		n.exchange.Relink(wire.Only(p.Seat))
	}
	if greeting && n.ending.sealed {
		n.conclude(p)
	}
	if m.Setup != r.Setup || n.ending.sealed || p.Seat == transport.NoSeat {
		return
	}
	n.consensus.OnPresence(p, greeting)
	superseded := r.Role() != wire.Follower && !r.IsServer() && m.View.Number > 0 && m.View.Supersedes(r.View())
	// Someone who finds the match running must be told so even if it has forked.
	tooLate := r.Role() == wire.Loading && m.Role == wire.Member
	if (superseded || tooLate) && m.View.SeatOf(r.Incarnation()) == transport.NoSeat {
		n.follow(*r.View())
	}
}

// reviewView decides whether the view should end, and sees to that.
func (n *node) reviewView() error {
	r, d := n.roster, n.detector
	if r.IsClient() {
		return n.watchServer()
	}
	suspects := r.Gone() | d.Overdue(n.now) | n.auditor.Expelled()&r.Others()
	reachable := d.Responsive(n.now) &^ suspects
	if d.SetCutOff(n.now, !n.consensus.Quorum(reachable)); r.IsServer() && n.abandoned() {
		return fmt.Errorf("%w: all its players have left", ErrAbandoned)
	}
	var wanted consensus.Change
	switch {
	case !d.CutOff():
		if n.forkChosen = false; d.InGrace(n.now) {
			suspects = r.Gone()
		}
		wanted = consensus.Change{Drop: suspects, Admit: n.consensus.Applicants(n.auditor.Expelled()), Depose: d.LeaderFailed(n.now)}
	case !n.wantsFork() && reachable&r.Where(func(p *roster.Peer) bool { return p.Said.WantsFork }) == 0:
	// Once this peer or one that it is linked to has had enough, they fork together, or join a fork that is there already.
	case reachable == r.Self() && slices.ContainsFunc(r.Peers(), n.hasForkedAway):
		n.follow(*r.View())
		n.follower.AcceptAnyBranch()
		return nil
	default:
		wanted = consensus.Change{Drop: r.Others() &^ reachable, Fork: true}
	}
	if decision := n.consensus.Advance(n.now, wanted, reachable, d.CutOff()); decision != nil {
		n.onDecision(decision)
	}
	return nil
}

func (n *node) wantsFork() bool {
	patience := n.roster.Patience
	return n.detector.CutOff() && (n.forkChosen || patience > 0 && n.now-n.detector.CutOffSince() >= patience)
}

// chooseFork stops waiting for a majority. It does nothing while there is one.
func (n *node) chooseFork() {
	n.forkChosen = n.phase() == Reconnecting
	n.offline = n.offline && !n.couldPlayAlone()
}

func (n *node) couldPlayAlone() bool {
	return n.roster.IsServer() || n.roster.Plays() && !n.roster.Star() && n.frames.Valid()
}

// noteAbsence takes what the mesh knows of this peer's own outages. One that could play alone waits for its
// network until its patience runs out, and any other for much longer.
func (n *node) noteAbsence(a absence.Report) {
	tired := n.roster.Patience > 0 && a.Offline >= n.roster.Patience
	switch {
	case a.Offline == 0:
		n.offline = a.Ongoing
	case tired && n.couldPlayAlone():
		n.offline = false
	case tired && a.Offline > absence.LongestWait:
		n.fail(fmt.Errorf("%w: %w", ErrAbandoned, absence.ErrOffline))
	}
	if n.offline || a.Away && !a.Ongoing {
		n.excuse(a.Slept)
	}
}

// excuse keeps the silence until now from being held against the others.
func (n *node) excuse(slept bool) {
	n.roster.Excuse(n.now)
	if n.detector.Excuse(n.now, slept); n.follower != nil {
		n.follower.Excuse(n.now, slept)
	}
}

func (n *node) hasForkedAway(p *roster.Peer) bool {
	return catchup.CanDonate(n.roster, p) && p.Said.View.Branch != 0 && n.roster.View().Branch == 0
}

func (n *node) watchServer() error {
	r, d := n.roster, n.detector
	d.SetCutOff(n.now, !d.Responsive(n.now).Has(wire.ServerSeat))
	if r.Gone() != 0 || r.Since(n.now, r.At(wire.ServerSeat).Heard) >= roster.ServerSilence {
		return r.ServerLost()
	}
	return nil
}

// abandoned reports whether a server's players have all said goodbye, or have not come back in time.
func (n *node) abandoned() bool {
	r := n.roster
	if r.View().Members != 0 {
		n.emptySince = n.now
		return false
	}
	return r.Where(func(p *roster.Peer) bool { return !p.Left() }) == 0 || r.Patience >= 0 && r.Since(n.now, n.emptySince) >= r.Patience
}

// onDecision takes a decision, a peer's or its own.
func (n *node) onDecision(d *wire.Decision) {
	r, v := n.roster, &d.View
	asking := false
	if n.follower != nil {
		_, asking = n.follower.Asking()
	}
	switch seat := v.SeatOf(r.Incarnation()); {
	case seat == transport.NoSeat:
		if r.Role() == wire.Member && v.Branch == r.View().Branch {
			r.SendAll(r.Others(), wire.ChannelControl, d)
			n.follow(*v)
		}
	case seat != r.Seat() && (r.Seat() != transport.NoSeat || seat == wire.ServerSeat):
		r.Discard()
	case d.Log.From > n.log.Final() || n.follower != nil && !asking || r.Role() == wire.Loading && v.Number > 1 && d.Log.From > 0:
		n.follow(*r.View()) // it cannot get from its log to this one
	default:
		n.install(d)
	}
}

// install begins the view that d describes.
func (n *node) install(d *wire.Decision) {
	r := n.roster
	newcomer, forks := r.Role() != wire.Member, d.View.Branch != r.View().Branch
	r.Enter(d.View)
	n.follower, n.saved = nil, nil
	n.exchange.Begin(n.now, d, newcomer)
	n.detector.Begin(n.now)
	n.clock.ForgetPeers()
	if forks {
		n.notify(EventForked, nil)
		n.donor.StopFeeds() // a follower must choose whether to come along
	}
	if forks || newcomer {
		n.forkChosen = false
		n.detector.Reconnected()
	}
	for seat := range r.Others().All() {
		if n.donor.StopFeed(r.At(seat)); newcomer || d.View.Fresh.Has(seat) {
			r.Hear(n.now, r.At(seat))
			n.auditor.Forget(wire.Only(seat))
		}
	}
	if newcomer {
		n.takeSeat(d)
	}
	n.consensus.Begin(d)
	n.announce()
}

// takeSeat starts the clocks of a new member.
func (n *node) takeSeat(d *wire.Decision) {
	n.delay.Reset(n.now, n.links())
	if n.clock.Set(n.now, float64(d.View.Start)-n.roster.Rate.InTurns(n.delay.Value())); d.View.Number == 1 {
		wait := n.barrier.Until(n.now, d)
		n.clock.Set(n.now, -n.roster.Rate.InTurns(wait))
		n.detector.Begin(n.now + max(wait, 0))
	}
	n.backlog.Start(d.View.Start - n.frames.Executed())
	n.frames.Begin()
	n.begin(n.clock.Pos())
}

// begin starts the playout at pos, unless it is running, and tells the player.
func (n *node) begin(pos float64) {
	if !n.playout.Started() {
		n.playout.Start(n.now, pos)
		n.backlog.SetUpdating(n.now, false)
		n.notify(EventStarted, nil)
	}
}

// follow gives up this peer's membership, and whatever it ran that a majority may not have, to follow v.
func (n *node) follow(v wire.View) {
	r := n.roster
	if n.follower == nil {
		alone := n.now
		if n.detector.CutOff() && n.couldPlayAlone() {
			// The majority has just been heard of, so however long it took there is time to ask it for the log.
			alone = max(n.detector.CutOffSince(), n.now-max(r.Patience, 0)/2)
		}
		n.follower = catchup.NewFollower(r, n.log, n.frames, n.saved, alone)
	}
	r.Follow(v)
	r.Reincarnate()
	n.follower.StopAsking()
	n.consensus.Resign()
	n.detector.SetLate(n.now, 0)
	if n.log.Cut(n.log.Stable()); n.auditor.Suspect() {
		n.frames.Invalidate()
	}
	n.auditor.Resign()
	n.frames.Rewind(n.log.Stable())
	n.ending.reached = false
	n.donor.StopFeeds()
}

func (n *node) onGrant(p *roster.Peer, m *wire.Grant) {
	if n.follower == nil {
		return
	}
	was := n.roster.View().Branch
	if snapshot, ok := n.follower.OnGrant(n.now, p, m); ok {
		if n.auditor.Forget(wire.Only(p.Seat)); m.Branch != was && m.Branch != 0 {
			n.notify(EventForked, nil)
		}
		n.jump(snapshot)
	}
}

func (n *node) onFeed(p *roster.Peer, m *wire.Feed) {
	if n.follower == nil {
		return
	}
	if target, running := n.follower.OnFeed(n.now, p, m); running {
		n.begin(float64(target))
	}
}

func (n *node) onChunk(p *roster.Peer, m *wire.Chunk) {
	if n.follower != nil {
		n.jump(n.follower.OnChunk(n.now, p, m))
	} else if restored := n.auditor.OnChunk(n.now, p, m); restored != nil {
		n.jump(restored)
		n.donor.StopFeeds()
		n.notify(EventRestored, nil)
	}
}

// jump goes on from f, unless it is nil: a frame that is known to be good, but does not follow from this peer's own.
func (n *node) jump(f *wire.Frame) {
	if f != nil {
		n.frames.Jump(*f)
		n.auditor.Jumped(f.At)
		n.playout.Set(n.now, max(n.playout.Pos(), float64(min(f.At, n.log.Final()))))
		n.ending.reached = false
	}
}
