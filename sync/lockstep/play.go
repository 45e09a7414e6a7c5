package lockstep

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/exchange"
	"github.com/muster/muster/sync/lockstep/internal/pacing"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

// This file is a member's tick: the clock moves, input is sealed, packets make turns, and the game runs them.

// playing reports whether this peer is a member of a match whose log is still growing.
func (n *node) playing() bool { return n.roster.Role() == wire.Member && !n.ending.sealed }

// ownClock reports whether turns are run by the clock that seals the input, and not from a jitter buffer.
func (n *node) ownClock() bool { return n.playing() && !n.roster.Led() }

// blocked reports whether the clock stands still for want of turns.
func (n *node) blocked() bool { return n.clock.Pos() >= float64(n.log.Final()+n.backlog.Lead) }

// due returns how many turns should have been run by now.
func (n *node) due() wire.TurnNo {
	due := wire.TurnNo(max(n.playout.Pos(), 0))
	if n.roster.Predicts && n.ownClock() {
		return min(due, n.exchange.Head())
	}
	return min(due, n.log.Final())
}

func (n *node) links() []pacing.Link {
	links := make([]pacing.Link, 0, wire.MaxPlayers)
	for seat := range n.roster.InputTakers().All() {
		q := n.roster.At(seat).Link
		links = append(links, pacing.Link{Seat: seat, RTT: q.RTT, Jitter: q.Jitter, Loss: q.Loss, Repeats: n.exchange.Repeats(n.now, n.roster.At(seat))})
	}
	return links
}

func (n *node) play(elapsed time.Duration) {
	r, last := n.roster, n.frames.Last()
	limit := n.log.Final() + n.backlog.Lead
	if !last.World.Over {
		allowed := n.backlog.Allow(n.now, n.due()-last.At, min(n.due(), n.log.Final())-last.At)
		if r.OnTime || r.IsServer() {
			allowed = r.Rate.Turns(wire.MaxBacklog) // nobody waits for its game
		}
		limit = min(limit, last.At+allowed)
	}
	links := n.links()
	n.delay.Adapt(n.now, links)
	n.clock.Advance(n.now, links, limit)
	if !n.consensus.Frozen() {
		n.exchange.Seal(n.clock.Reached(n.delay.Value()), last.World.Paused)
		n.exchange.Grow(n.clock.Pos())
	}
	if r.MakesLog() {
		n.detector.SetLate(n.now, n.late()&^r.Self())
	}
	n.detector.Tally(n.now, elapsed, n.backlog.Busy())
}

// late returns whose input the log is short of.
func (n *node) late() wire.Seats {
	switch r := n.roster; {
	case n.consensus.Frozen():
	case r.OnTime:
		return n.exchange.Lacking(n.log.End() - 1)
	case n.blocked(), !r.Predicts && wire.TurnNo(n.clock.Pos()) > n.log.Final():
		return n.exchange.Lacking(n.log.Final())
	}
	return 0
}

func (n *node) onPacket(p *roster.Peer, m *wire.Packet) {
	r := n.roster
	head, ok := n.exchange.OnHeader(n.now, p, m)
	if b := m.Heartbeat; ok && b != nil {
		n.detector.OnHeartbeat(n.now, p.Seat, b)
		if b.Tight {
			n.delay.OnSlack(n.now, p.Seat, time.Duration(b.Slack)*time.Millisecond)
		}
		n.clock.Observe(n.now, p.Seat, float64(head)+float64(b.Pos)/wire.PosUnits+r.Rate.InTurns(p.Link.RTT/2))
	}
	// A peer that has reported what it holds takes nothing more until the decision.
	if !ok || n.consensus.Frozen() {
		return
	}
	if n.exchange.OnInput(p.Seat, head, m, n.clock.At(n.now)) {
		n.detector.OnInput(p.Seat)
	}
	if m.Log == nil || !r.Led() {
		return
	}
	if p.Seat == r.View().Leader {
		n.detector.SetLate(n.now, m.Log.Late)
	}
	if n.exchange.OnLog(p.Seat, m.Log, n.frames.Executed()+2*r.Rate.Turns(wire.MaxBacklog)) {
		n.detector.OnTurn(n.now)
	}
}

// input returns the queue of this player's input.
func (n *node) input() (*exchange.Queue, error) {
	if !n.roster.Plays() || n.ending.left || n.ending.result != nil {
		return nil, ErrNotPlaying
	}
	return &n.exchange.Queue, nil
}

func (n *node) submit(data []byte, held bool) error {
	q, err := n.input()
	switch {
	case len(data) > MaxInput:
		return fmt.Errorf("the input is %w: %d bytes, and the limit is %d", ErrTooLarge, len(data), MaxInput)
	case err != nil:
	case held:
		q.Hold(data)
	case !q.Order(data):
		return ErrFull
	}
	return err
}

func (n *node) perform(a wire.Action) error {
	q, err := n.input()
	if err == nil {
		q.Act(a)
	}
	return err
}

// hasWork reports whether a runner that has reached the given frame has anything to do.
// One whose guesses have ended the game can only wait for them to be confirmed.
func (n *node) hasWork(reached *wire.Frame) bool {
	advances, confirms := n.due() > reached.At && !reached.World.Over, min(n.due(), n.log.Final()) > n.frames.Executed()
	return n.frames.MustReload() || n.auditor.HasComparisons() || n.canRun() && (advances || confirms)
}

// canRun reports whether the log goes on from the last confirmed frame.
func (n *node) canRun() bool {
	return n.frames.Valid() && !n.frames.Last().World.Over && n.frames.Executed() <= n.log.Final()
}

func (n *node) takeWork() work {
	n.backlog.SetUpdating(n.now, true)
	w := work{generation: n.frames.Generation(), compare: n.auditor.TakeComparisons(), load: n.frames.TakeReload()}
	if !n.canRun() {
		return w
	}
	upTo := min(n.due(), n.frames.Executed()+maxBatch)
	w.turns = slices.Clone(n.log.Between(n.frames.Executed(), min(upTo, n.log.Final())).Turns)
	w.firm = len(w.turns)
	for t := n.log.Final(); t < upTo; t++ {
		w.turns = append(w.turns, n.exchange.Guess(t))
	}
	return w
}

func (n *node) finishWork(o outcome) {
	if n.backlog.SetUpdating(n.now, false); o.err != nil {
		n.fail(o.err)
		return
	}
	for _, c := range o.compared {
		n.auditor.Publish(c)
	}
	if o.generation != n.frames.Generation() || !n.frames.Valid() {
		return
	}
	for _, f := range o.frames {
		n.emit(f.Events...)
		n.frames.Append(f, n.auditor.Agreed(n.counterparts()))
		n.ending.progressAt = n.now
	}
}
