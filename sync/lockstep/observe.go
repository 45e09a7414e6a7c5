package lockstep

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/transport"
)

const (
	// slowShare is how much of the time a player must be late to be listed as slow.
	slowShare = 0.03
	// seatWait is how long a rejoiner that has caught up waits for its seat before that counts as trouble.
	seatWait = 3 * time.Second
)

func (n *node) phase() Phase {
	o := &n.outside
	switch {
	case n.ending.result != nil:
		return Over
	case n.ending.sealed:
	case n.role == loading, !n.pace.started && !o.granted:
		return Loading
	case n.role == member && n.watch.cutOff:
		return Reconnecting
	case n.role == member:
	case !o.granted, o.asking && n.now-o.askedAt > seatWait:
		return Reconnecting
	case n.plays() || !n.caughtUp():
		return CatchingUp
	}
	if n.history.last().world.paused {
		return Paused
	}
	return Running
}

// status describes the match, whose game is in the state of the given frame. It leaves out the events.
func (n *node) status(current *frame) Status {
	confirmed := &n.history.last().world
	s := Status{
		Phase: n.phase(), Tick: current.world.tick, Confirmed: min(confirmed.tick, current.world.tick), Alpha: 1,
		Seat: transport.NoSeat, Playing: confirmed.playing.list(), PausedBy: transport.NoSeat,
		Stalled: n.stalled(min(n.pace.play, float64(n.due()+1))), Forked: n.view.branch != 0, Spectating: !n.plays(),
		Discarded: n.discarded, Result: n.ending.result,
	}
	if playerSeats.has(n.seat) {
		s.Seat = n.seat
	}
	if !current.world.paused && !current.world.over {
		s.Alpha = min(max(n.pace.play-float64(current.at), 0), 1)
	}
	switch s.Phase {
	case Loading:
		s.Waiting = n.barrier.waiting.list()
	case Paused:
		s.PausedBy = confirmed.pausedBy
	case CatchingUp:
		s.Progress = n.progress()
	case Over:
		s.Stalled = s.Result.Stalled
	}
	if n.role != member || n.ending.sealed {
		return s
	}
	if n.cfg.Mode != Bucket {
		s.Waiting = n.culprits().list()
	}
	s.InputDelay, s.Slow = n.inTime(float64(n.pace.delay)), n.slowPlayers()
	if n.ordered() {
		s.InputDelay += n.inTime(max(n.pace.pos-n.pace.play, 0))
	}
	return s
}

func (n *node) slowPlayers() []Slow {
	var slow []Slow
	for seat := range n.view.members.all() {
		if share := n.watch.slow[seat]; share >= slowShare {
			cause := SlowLink
			if busy := n.watch.busyAt[seat]; busy > 0 && n.now-busy < slowMemory {
				cause = SlowComputer
			}
			slow = append(slow, Slow{Seat: seat, Cause: cause, Share: share})
		}
	}
	slices.SortStableFunc(slow, func(a, b Slow) int { return cmp.Compare(b.Share, a.Share) })
	return slow
}

// chooseFork stops waiting for a majority. It does nothing while there is one.
func (n *node) chooseFork() {
	n.watch.forkChosen = n.phase() == Reconnecting
}
