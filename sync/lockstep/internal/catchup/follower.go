// Package catchup brings a spectator or a returning player level with a running match. Such a peer is a
// [Follower]: it gets a state and then the log from one member, its [Donor]. The package does not know
// how the log is made, nor how a seat is granted.
package catchup

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/exchange"
	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/transfer"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

const (
	// donorSilence makes a follower turn to another member.
	donorSilence = 2 * time.Second
	// askFor is how long a request for a seat stands. One that was granted unheard would never be granted again.
	askFor = 8 * time.Second
	// seatWait is how long a rejoiner that has caught up waits for its seat before that counts as trouble.
	seatWait = 3 * time.Second
	// forkStagger, for each lower seat, lets followers who are linked end up in one fork.
	forkStagger = 2 * time.Second
	// A follower that differs maxResyncs times within resyncSpan gives up. The donor may be the one
	// at fault, so it gets twice the chances of a member.
	maxResyncs, resyncSpan = 6, time.Minute
)

// A Follower lasts from when a peer finds itself outside the match until it has a seat.
// It does no I/O and is not safe for concurrent use.
type Follower struct {
	roster *roster.Roster
	log    *history.Log
	frames *history.Frames
	saved  []wire.Frame // snapshots that this peer has of its own

	donor    *roster.Peer
	request  uint64
	granted  bool
	heard    time.Duration
	acked    time.Duration
	shunned  *roster.Peer // the last donor that failed
	download *transfer.Download

	from, target wire.TurnNo // of the catching up
	transferred  bool
	aloneSince   time.Duration
	anyBranch    bool // it has given up on its own
	resyncs      []time.Duration

	asking    bool
	askedAt   time.Duration
	askedFrom wire.TurnNo
}

// NewFollower returns a Follower that has been without a majority since the given time.
func NewFollower(r *roster.Roster, log *history.Log, frames *history.Frames, saved []wire.Frame, aloneSince time.Duration) *Follower {
	return &Follower{roster: r, log: log, frames: frames, saved: saved, aloneSince: aloneSince}
}

// Excuse notes that this peer has been away itself until now. If it could play on alone, only sleep restarts its patience.
func (f *Follower) Excuse(now time.Duration, slept bool) {
	if slept || f.roster.Star() || !f.mayFork() {
		f.aloneSince = now
	}
}

// AcceptAnyBranch lets it follow a fork.
func (f *Follower) AcceptAnyBranch() { f.anyBranch = true }

// Donor returns the seat that feeds it, if any does.
func (f *Follower) Donor() wire.Seats {
	if !f.granted {
		return 0
	}
	return wire.Only(f.donor.Seat)
}

// Asking reports whether it has caught up and wants its seat, and how much of the log it had then.
func (f *Follower) Asking() (from wire.TurnNo, asking bool) { return f.askedFrom, f.asking }
func (f *Follower) StopAsking()                             { f.asking = false }

// Stranded reports whether it has no donor, or has waited too long for its seat.
func (f *Follower) Stranded(now time.Duration) bool {
	return !f.granted || f.asking && now-f.askedAt > seatWait
}

// CaughtUp reports whether the game is within a second of the donor's.
func (f *Follower) CaughtUp() bool {
	return f.granted && f.download == nil && f.target >= f.from && f.target-f.frames.Executed() <= f.roster.Rate.Turns(time.Second)+1
}

// Progress returns how much of the catching up is done. A transfer counts for half.
func (f *Follower) Progress() float64 {
	if f.download != nil {
		return f.download.Progress() / 2
	}
	run := min(1, max(0, float64(f.frames.Executed()-f.from)/float64(max(f.target-f.from, 1))))
	if f.transferred {
		return (1 + run) / 2
	}
	return run
}

// CanDonate reports whether p is a member that has the log to give.
func CanDonate(r *roster.Roster, p *roster.Peer) bool {
	return r.Present(p) && p.Seat != transport.NoSeat && p.Said.Role == wire.Member && (!r.Star() || p.Seat == wire.ServerSeat)
}

// Trusts reports whether p may tell it how the match ends.
func (f *Follower) Trusts(p *roster.Peer) bool {
	return CanDonate(f.roster, p) && (f.frames.Valid() || f.download != nil)
}

// merit ranks a donor. Zero rules it out.
func (f *Follower) merit(p *roster.Peer) int {
	if !CanDonate(f.roster, p) {
		return 0
	}
	merit := 1
	if branch := p.Said.View.Branch; branch == f.roster.View().Branch {
		merit += 4
	} else if f.mayFork() && (branch == 0 || !f.anyBranch) {
		return 0
	}
	if !p.Said.CutOff {
		merit += 2
	}
	return merit
}

// mayFork reports whether it has a seat and a game to play on with.
func (f *Follower) mayFork() bool { return f.roster.Plays() && f.frames.Valid() }

// Advance keeps a donor, and asks for the seat once it has caught up. With no donor to be had, it reports that
// it is time to fork, or why it gives up. started says whether this peer has seen the match run.
func (f *Follower) Advance(now time.Duration, started, forkChosen bool) (fork bool, err error) {
	r := f.roster
	if f.log.Final()-f.frames.Executed() > r.Rate.Turns(wire.MaxBacklog) && f.download == nil {
		// Update is not being called. The feed lapses, and starts afresh once this much has been run.
		f.aloneSince = now
		f.dropDonor()
		return false, nil
	}
	stuck := f.download != nil && f.download.Stuck(now)
	if f.donor != nil && (stuck || now-f.heard > donorSilence || f.merit(f.donor) == 0 || f.granted && f.donor.Said.View.Branch != r.View().Branch) {
		f.shunned = f.donor
		f.dropDonor()
	}
	if f.pickDonor(now); !f.granted {
		return f.waitAlone(now, started, forkChosen)
	}
	f.aloneSince = now
	if r.Follow(f.donor.Said.View); now-f.acked >= wire.MaxSilence {
		f.ack(now)
	}
	if f.asking && now-f.askedAt > askFor {
		f.asking = false
		r.Reincarnate()
	}
	if !f.asking && r.Plays() && f.CaughtUp() && !f.frames.Last().World.Over {
		f.asking, f.askedAt, f.askedFrom = true, now, f.log.Final()
	}
	return false, nil
}

// Relink notes that whatever was on its way from p is lost.
func (f *Follower) Relink(p *roster.Peer) {
	if f.donor == p {
		f.dropDonor()
	}
}

func (f *Follower) dropDonor() { f.donor, f.granted, f.download = nil, false, nil }

// pickDonor asks the best member for the log, unless the current donor is as good.
func (f *Follower) pickDonor(now time.Duration) {
	r, best, peers := f.roster, f.donor, f.roster.Peers()
	// Starting after the one that failed gives every member its turn.
	first := slices.Index(peers, f.shunned) + 1
	for i := range peers {
		if p := peers[(first+i)%len(peers)]; f.merit(p) > 0 && (best == nil || f.merit(p) > f.merit(best) && p != f.shunned && now-p.Heard < wire.DropAfter) {
			best = p
		}
	}
	if best == f.donor {
		return
	}
	f.dropDonor()
	f.donor, f.request, f.heard = best, r.Rand.Uint64(), now
	m := &wire.Follow{ID: f.request, Branch: r.View().Branch, Resume: f.frames.Valid(), Have: f.log.Final()}
	for _, s := range f.saved {
		m.Snapshots = append(m.Snapshots, wire.SnapshotID{At: s.At, Sum: s.Sum})
	}
	r.Send(best, wire.ChannelControl, m)
}

// waitAlone runs out the patience of a follower that has no donor.
func (f *Follower) waitAlone(now time.Duration, started, forkChosen bool) (fork bool, err error) {
	r, patience := f.roster, f.roster.Patience
	switch {
	case !started:
		if differ := r.Where(func(p *roster.Peer) bool {
			return p.Greeted && p.Said.Setup != r.Setup && (p.Said.Role == wire.Member || p.Said.Setup.Version != wire.Version)
		}); differ != 0 {
			return false, r.Mismatch(wire.Only(differ.Lowest()))
		}
		if r.Where(func(p *roster.Peer) bool { return r.Present(p) && p.Said.Role == wire.Loading }) != 0 {
			f.aloneSince = now
			return false, nil
		}
		patience = r.LoadTimeout
	case r.Star():
		patience = roster.ServerSilence
	case patience > 0 && !f.mayFork():
		patience = max(patience, r.LoadTimeout) // it cannot fork, so it gains nothing by giving up sooner
	}
	alone := now - f.aloneSince
	expired := r.Where(func(p *roster.Peer) bool { return !p.Left() }) == 0 || patience > 0 && alone >= patience
	switch {
	case r.Star() && expired:
		return false, r.ServerLost()
	case !r.Star() && f.mayFork():
		f.anyBranch = f.anyBranch || expired || forkChosen
		// A lower seat in the same plight forks first. A donor that has just been asked gets a moment to answer.
		lower := r.Links().Rank(r.Seat())
		overdue := expired && alone >= patience+time.Duration(lower+1)*forkStagger
		f.pickDonor(now)
		return overdue || f.donor == nil && (forkChosen || expired && lower == 0), nil
	case expired && f.frames.Executed() >= f.log.Final():
		return false, fmt.Errorf("%w: none of its players can be reached any more; go back to the lobby", match.ErrAbandoned)
	}
	return false, nil
}

// OnGrant reports whether m answers its request. If the feed starts from a snapshot of its own, it returns that, to jump to.
func (f *Follower) OnGrant(now time.Duration, p *roster.Peer, m *wire.Grant) (jump *wire.Frame, ok bool) {
	r := f.roster
	if p != f.donor || m.ID != f.request || f.granted || m.Branch != p.Said.View.Branch {
		return nil, false
	}
	saved := slices.IndexFunc(f.saved, func(s wire.Frame) bool { return s.At == m.From })
	if m.Source == wire.FromOwnSnapshot && saved < 0 || m.Source == wire.FromHistory && (!f.frames.Valid() || m.From > f.log.Final()) {
		r.Discard()
		return nil, false
	}
	was := r.View().Branch
	r.Follow(p.Said.View)
	f.granted, f.heard, f.transferred, f.from, f.target = true, now, m.Source == wire.FromTransfer, m.From, -1
	if m.Source == wire.FromHistory {
		f.from = f.frames.Executed()
		return nil, true
	}
	f.frames.Settle(min(f.log.Stable(), m.From))
	f.frames.SwitchBranch(was, m.Branch)
	f.frames.Invalidate()
	f.log.Restart(m.From)
	if f.asking = false; m.Source == wire.FromOwnSnapshot {
		return &f.saved[saved], true
	}
	f.download = transfer.Expect(now, r, p, m.ID)
	return nil, true
}

// OnChunk returns the donor's state, to jump to, once it is whole.
func (f *Follower) OnChunk(now time.Duration, p *roster.Peer, m *wire.Chunk) *wire.Frame {
	if f.download == nil {
		return nil
	}
	parcel, last := f.download.OnChunk(now, p, m)
	if parcel != nil && parcel.Frame.At == f.log.Start() {
		f.download = nil
		return &parcel.Frame
	}
	if parcel != nil {
		f.roster.Discard()
	}
	if last {
		f.dropDonor()
	}
	return nil
}

// OnFeed takes turns from the donor. Once there is a state to run them on, it returns how many the donor has.
func (f *Follower) OnFeed(now time.Duration, p *roster.Peer, m *wire.Feed) (target wire.TurnNo, running bool) {
	if p != f.donor || !f.granted || p.Said.View.Branch != f.roster.View().Branch {
		return 0, false
	}
	f.heard, f.target = now, max(f.target, m.Stable, f.from)
	if before := f.log.Final(); m.Turns.End() <= f.log.Start()+4*f.roster.Rate.Turns(wire.MaxBacklog)+exchange.BatchTurns {
		f.log.Extend(m.Turns)
		if f.log.Commit(f.log.End(), f.log.End()); f.log.Final() > before {
			f.ack(now)
		}
	}
	return f.target, f.download == nil
}

func (f *Follower) ack(now time.Duration) {
	f.acked = now
	f.roster.Send(f.donor, wire.ChannelTick, &wire.FeedAck{ID: f.request, Have: f.log.Final()})
}

// Resync throws away a state that differs from the donor's, and fails if that keeps happening.
func (f *Follower) Resync(now time.Duration) error {
	f.resyncs = append(slices.DeleteFunc(f.resyncs, func(t time.Duration) bool { return now-t > resyncSpan }), now)
	if len(f.resyncs) >= maxResyncs {
		return fmt.Errorf("%w: this game keeps drifting away from the players'; check that it is the same version", match.ErrDesync)
	}
	f.shunned, f.saved, f.asking = f.donor, nil, false
	f.frames.Invalidate()
	f.dropDonor()
	return nil
}
