package lockstep

import (
	"fmt"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/barrier"
	"github.com/muster/muster/sync/lockstep/internal/catchup"
	"github.com/muster/muster/sync/lockstep/internal/consensus"
	"github.com/muster/muster/sync/lockstep/internal/desync"
	"github.com/muster/muster/sync/lockstep/internal/exchange"
	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/liveness"
	"github.com/muster/muster/sync/lockstep/internal/pacing"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/transfer"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

// A node is one peer's side of the protocol. It does none of the work itself: it hands each message to the part
// that it concerns, runs the parts in order, and carries what one of them finds to the others. It does no I/O
// and is not safe for concurrent use.
//
// Its driver reports links and messages, calls advance after those and at the deadline, and sends what is in
// the roster's outbox. Times are durations since the node was made.
type node struct {
	roster *roster.Roster
	log    *history.Log
	frames *history.Frames

	barrier   *barrier.Barrier
	exchange  *exchange.Exchange
	consensus *consensus.Consensus
	detector  *liveness.Detector
	auditor   *desync.Auditor
	uploads   *transfer.Uploads
	donor     *catchup.Donor
	follower  *catchup.Follower // nil unless that is its role
	clock     pacing.Clock
	delay     pacing.Delay
	playout   pacing.Playout
	backlog   pacing.Backlog

	now, advanced time.Duration
	saved         []wire.Frame // snapshots to catch up from, until it is a member
	announced     wire.Presence
	forkChosen    bool
	offline       bool          // and still waiting for its network
	emptySince    time.Duration // a server's: when it last had a player
	ending        ending
	events        []Event
}

// newNode takes a normalized Config, the frame before the first turn, and any that were saved before a crash.
func newNode(c Config, self transport.Key, seed uint64, recording bool, saved ...wire.Frame) *node {
	r, log := roster.New(c.plan(), c.setup(saved[0]), self, seed), new(history.Log)
	frames, uploads, ex := history.New(r.Rate, saved[0], recording), transfer.NewUploads(r), exchange.New(r, log)
	n := &node{
		roster: r, log: log, frames: frames, uploads: uploads, exchange: ex, saved: saved,
		barrier: barrier.New(r), consensus: consensus.New(r, log, ex), detector: liveness.New(r),
		auditor: desync.New(r, log, frames, uploads, fmt.Sprintf("%q, %s at %d Hz, rules %q", c.Match, c.Mode, c.TickRate, c.Rules)),
		donor:   catchup.NewDonor(r, log, frames, uploads),
		clock:   pacing.Clock{Rate: r.Rate, Led: r.Led()}, delay: c.delay(),
		playout: pacing.Playout{Rate: r.Rate}, backlog: pacing.Backlog{Rate: r.Rate, Lead: r.Rate.Turns(c.lead(r.IsClient())) + 1},
	}
	if r.Role() == wire.Follower {
		n.follower = catchup.NewFollower(r, log, frames, saved, 0)
	}
	return n
}

// linkUp reports a new link to a peer. Whatever was on its way over the last one is lost.
func (n *node) linkUp(key transport.Key, meshSeat transport.Seat) {
	p := n.roster.LinkUp(key, meshSeat)
	if p == nil || n.ending.left {
		return
	}
	if n.donor.Stop(p); n.follower != nil {
		n.follower.Relink(p)
	}
	n.announce()
	n.roster.Send(p, wire.ChannelControl, &n.announced)
}

// linkDown reports that a link has ended.
func (n *node) linkDown(key transport.Key, goodbye bool) {
	if p := n.roster.ByKey(key); p != nil {
		n.roster.LinkDown(p, goodbye)
		n.donor.Stop(p)
	}
}

// receive takes one message.
func (n *node) receive(now time.Duration, from transport.Key, c wire.Channel, data []byte) {
	r, p := n.roster, n.roster.ByKey(from)
	if n.now = now; p == nil {
		return
	}
	m, ok := wire.Unmarshal(c, data)
	if !ok {
		r.Discard()
		return
	}
	switch m := m.(type) {
	case *wire.GoodbyeAck:
		r.OnGoodbyeAck(p)
	case *wire.Goodbye:
		r.OnGoodbye(p, m)
		n.donor.Stop(p)
	case *wire.Presence:
		if !n.ending.left {
			n.onPresence(p, m)
		}
	default:
		if p.Greeted && p.Said.Setup == r.Setup && !n.ending.left {
			r.Hear(now, p)
			n.dispatch(p, m)
		}
	}
}

func (n *node) dispatch(p *roster.Peer, m wire.Message) {
	switch m := m.(type) {
	case *wire.Ping:
		n.roster.Send(p, wire.ChannelTick, &wire.Pong{Sent: m.Sent, Answered: n.now})
	case *wire.Pong:
		n.barrier.OnPong(n.now, p, m)
	case *wire.Follow:
		if !n.auditor.Suspect() {
			n.donor.OnFollow(n.now, p, m)
		}
	case *wire.FeedAck:
		n.donor.OnAck(n.now, p, m)
	case *wire.Chunk:
		n.onChunk(p, m)
	case *wire.ChunkAck:
		n.uploads.OnAck(p, m)
	case *wire.Check:
		if n.counterparts().Has(p.Seat) && (n.follower != nil || n.roster.InView(p)) {
			n.auditor.OnCheck(p.Seat, m)
		}
	case *wire.Evidence, *wire.Repair, *wire.Finding, *wire.Restored:
		n.auditor.Receive(n.now, p, m)
	default:
		if !n.ending.sealed {
			n.dispatchLog(p, m)
		}
	}
}

// dispatchLog takes the messages that can add to the log.
func (n *node) dispatchLog(p *roster.Peer, m wire.Message) {
	switch m := m.(type) {
	case *wire.Packet:
		n.onPacket(p, m)
	case *wire.Prepare, *wire.Promise, *wire.Accept, *wire.Accepted, *wire.Refusal:
		n.consensus.Receive(n.now, p, m, n.detector.CutOff())
	case *wire.Decision:
		if n.consensus.Credible(p, &m.View) {
			n.onDecision(m)
		}
	case *wire.Grant:
		n.onGrant(p, m)
	case *wire.Feed:
		n.onFeed(p, m)
	case *wire.Conclusion:
		n.onConclusion(p, m)
	}
}

// advance does everything that is due.
func (n *node) advance(now time.Duration) {
	elapsed := now - n.advanced
	if n.now, n.advanced = now, now; n.ending.left {
		return
	}
	if elapsed > time.Second {
		n.excuse(true)
		elapsed = 0
	}
	if err := n.advanceRole(elapsed); err != nil {
		n.fail(err)
		return
	}
	if n.ownClock() {
		n.playout.Set(now, n.clock.Pos())
	} else {
		n.playout.Advance(now, n.log.Final())
	}
	checks, err := n.audit()
	if err == nil {
		err = n.finish()
	}
	if err != nil {
		n.fail(err)
		return
	}
	if n.announce(); n.playing() {
		n.exchange.Send(now, exchange.Standing{
			Pos: n.clock.Pos(), Busy: n.backlog.Busy(), Blocked: n.blocked(), Unhappy: n.detector.Unhappy(),
			Over: n.frames.Last().World.Over, Late: n.detector.Late(),
		})
	}
	n.donor.Send(now, checks)
}

func (n *node) advanceRole(elapsed time.Duration) error {
	switch {
	case n.ending.sealed:
		return nil
	case n.roster.Role() == wire.Loading:
		d, err := n.barrier.Advance(n.now)
		if d != nil {
			n.install(d)
		}
		return err
	case n.follower != nil:
		n.announce() // before any request, as news of an incarnation cancels what the last one asked for
		fork, err := n.follower.Advance(n.now, n.playout.Started(), n.forkChosen)
		if fork {
			n.install(n.consensus.ForkAlone())
		}
		return err
	}
	n.play(elapsed)
	return n.reviewView()
}

// deadline returns when advance must be called next.
func (n *node) deadline() time.Duration {
	// idleWake is the longest that a node sleeps, so that its timeouts need no deadlines of their own.
	const idleWake = 50 * time.Millisecond
	wait := min(idleWake, n.roster.Rate.Interval())
	switch {
	case n.ending.left:
		return n.now + idleWake
	case n.roster.Role() == wire.Loading && !n.barrier.Ready():
		wait = min(wait, barrier.PingEvery)
	case n.playing():
		wait = min(wait, n.clock.Until(0), n.clock.Until(n.delay.Value()), n.exchange.Until(n.now))
	}
	if n.playout.Started() && !n.ownClock() && wire.TurnNo(n.playout.Pos()) < n.log.Final() {
		wait = min(wait, n.playout.Until())
	}
	return n.now + wait
}

// counterparts returns whose checks this peer compares with its own.
func (n *node) counterparts() wire.Seats {
	if n.follower != nil {
		return n.follower.Donor()
	}
	return n.roster.Others()
}

// audit compares this peer's game with the others', settles the frames that nobody disputes, and returns its new checks.
func (n *node) audit() ([]wire.Check, error) {
	// settleAfter is how long a turn waits for everyone's check before it counts as good without.
	const settleAfter = 3 * time.Second
	if !n.frames.Valid() {
		return nil, nil
	}
	checks := n.auditor.SendChecks()
	if n.auditor.Compare(n.now, n.counterparts()) {
		return nil, n.follower.Resync(n.now)
	}
	err := n.auditor.Advance(n.now)
	checked := max(n.auditor.Agreed(n.counterparts()), n.frames.Executed()-n.roster.Rate.Turns(settleAfter))
	if n.follower == nil || n.counterparts() != 0 {
		n.frames.Vouch(n.auditor.Vouched(n.counterparts()))
	}
	n.frames.Settle(min(checked, n.log.Stable(), n.auditor.SuspectFrom()))
	n.frames.Forget(n.log)
	return checks, err
}

// maxEvents is far more than happen between two Updates. Beyond it the oldest are dropped.
const maxEvents = 1024

func (n *node) emit(events ...Event) {
	for n.events = append(n.events, events...); len(n.events) > maxEvents; n.events = n.events[1:] {
		n.roster.Discard()
	}
}

// notify emits an event about this peer itself.
func (n *node) notify(k EventKind, err error) {
	n.emit(Event{Kind: k, Tick: n.frames.Last().World.Tick, Seat: transport.NoSeat, Err: err})
}
