package lockstep

import (
	"fmt"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/desync"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

// ending is how a match ends for one peer. A peer has its result once a majority holds the log up to the
// game's last turn, so that no later cut can change it. It then sends everyone the rest of the log,
// and after that nobody needs it, or a majority, any more.
type ending struct {
	progressAt time.Duration // when a turn was last confirmed
	reached    bool          // the game is over
	reachedAt  time.Duration
	stalled    time.Duration

	sealed   bool // the log is complete, and ends with sum
	sealedAt time.Duration
	sum      uint64

	result *Result
	err    error
	left   bool
}

// finish sets the result, once there is one.
func (n *node) finish() error {
	e, last := &n.ending, n.frames.Last()
	if e.result != nil || !n.frames.Valid() {
		if e.result == nil && e.sealed && n.now-e.sealedAt > wire.DropAfter {
			return fmt.Errorf("%w: it ended before this game had caught up; go back to the lobby", ErrAbandoned)
		}
		return nil
	}
	if last.World.Over && !e.reached {
		e.reached, e.reachedAt, e.stalled = true, n.now, n.playout.Stalled(n.now, float64(last.At))
	}
	if e.sealed && (e.reached || last.At >= n.log.Final()) && last.Sum != e.sum {
		if n.now-max(e.sealedAt, e.progressAt) > desync.MaxWait {
			return fmt.Errorf("%w: this game ended differently from the others'; check that it is the same version", ErrDesync)
		}
		return nil
	}
	if !e.reached || n.log.Stable() < last.At || n.frames.MustReload() {
		return nil
	}
	if others := n.counterparts() & n.roster.Where(n.roster.Present); n.auditor.Concluded(others, n.now-e.reachedAt, e.sealed) {
		n.frames.Vouch(last.At)
		n.frames.Settle(last.At)
		e.result = &Result{
			Ticks: last.World.Tick, Checksum: last.Checksum, Stalled: e.stalled, Stopped: last.World.Stopped,
			Forked: n.roster.View().Branch != 0, Verified: e.sealed || n.auditor.Agreed(others) == last.At,
		}
		n.seal(last.At, last.Sum)
	}
	return nil
}

// seal closes the log at end and passes the rest of it on.
func (n *node) seal(end wire.TurnNo, sum uint64) {
	if n.ending.sealed {
		return
	}
	n.ending.sealed, n.ending.sealedAt, n.ending.sum = true, n.now, sum
	n.log.Cut(end)
	n.detector.Reconnected()
	n.detector.SetLate(n.now, 0)
	for _, p := range n.roster.Peers() {
		n.conclude(p)
	}
}

func (n *node) conclude(p *roster.Peer) {
	r, from := n.roster, n.donor.Has(p)
	if r.InView(p) {
		from = n.exchange.KnownFinal(wire.Only(p.Seat))
	}
	if r.Role() == wire.Member && !r.IsClient() && r.Present(p) {
		r.Send(p, wire.ChannelControl, &wire.Conclusion{Branch: r.View().Branch, Sum: n.ending.sum, Log: n.log.Between(from, n.log.Final())})
	}
}

func (n *node) onConclusion(p *roster.Peer, m *wire.Conclusion) {
	trusted := n.roster.InView(p) || n.follower != nil && n.follower.Trusts(p)
	if trusted && m.Branch == n.roster.View().Branch && m.Log.From <= n.log.Final() && m.Log.End() >= n.log.Start() {
		n.begin(float64(n.log.Final()))
		n.log.Adopt(m.Log)
		n.seal(m.Log.End(), m.Sum)
	}
}

// fail ends the match for this peer, with err unless it has a result, and says goodbye.
// After that the node only notes who has heard it.
func (n *node) fail(err error) {
	if n.ending.left {
		return
	}
	if n.ending.result == nil {
		n.ending.err = err
	}
	n.frames.Settle(min(n.log.Stable(), n.auditor.SuspectFrom()))
	m := n.barrier.Goodbye()
	if n.roster.Role() == wire.Member {
		m.LastVote = n.consensus.Report(n.exchange.KnownFinal(n.roster.Others()))
	}
	n.announce()
	n.tellAll(&m)
	n.ending.left = true
}
