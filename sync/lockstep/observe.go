package lockstep

import (
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

func (n *node) phase() Phase {
	switch f := n.follower; {
	case n.ending.result != nil:
		return Over
	case n.ending.sealed:
	case !n.playout.Started() && (f == nil || f.Donor() == 0):
		return Loading
	case n.offline, f == nil && n.detector.CutOff(), f != nil && f.Stranded(n.now):
		return Reconnecting
	case f != nil && (n.roster.Plays() || !f.CaughtUp()):
		return CatchingUp
	}
	if n.frames.Last().World.Paused {
		return Paused
	}
	return Running
}

// waiting returns whom the match is held up by.
func (n *node) waiting() wire.Seats {
	switch {
	case n.roster.Role() == wire.Loading && !n.offline:
		return n.barrier.Waiting()
	case n.playing() && !n.roster.OnTime:
		return n.detector.Awaited(n.now)
	}
	return 0
}

// status describes the match, whose game is in the state of the given frame. It leaves out the events.
func (n *node) status(current *wire.Frame) Status {
	r, confirmed, play := n.roster, &n.frames.Last().World, n.playout.Pos()
	s := Status{
		Phase: n.phase(), Tick: current.World.Tick, Confirmed: min(confirmed.Tick, current.World.Tick), Alpha: 1,
		Seat: transport.NoSeat, Playing: confirmed.Playing.List(), PausedBy: transport.NoSeat,
		Stalled: n.playout.Stalled(n.now, min(play, float64(n.due()+1))), Forked: r.View().Branch != 0, Spectating: !r.Plays(),
		Waiting: n.waiting().List(), Discarded: r.Discarded(), Result: n.ending.result,
	}
	if wire.PlayerSeats.Has(r.Seat()) {
		s.Seat = r.Seat()
	}
	if !current.World.Paused && !current.World.Over {
		s.Alpha = min(max(play-float64(current.At), 0), 1)
	}
	switch s.Phase {
	case Paused:
		s.PausedBy = confirmed.PausedBy
	case CatchingUp:
		s.Progress = n.follower.Progress()
	case Over:
		s.Stalled = s.Result.Stalled
	}
	if n.playing() {
		// Input waits half a turn to be sealed, on average, and under a leader its turn is run behind the clock.
		s.InputDelay, s.Slow = n.delay.Value()+r.Rate.InTime(0.5+max(n.clock.Pos()-play, 0)), n.detector.Slow(n.now)
	}
	return s
}
