package authority

import (
	"errors"

	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

var errUnverified = errors.New("the match ended before all of it had arrived, so the last picture may be out of date")

// A reporter finds the news in each Status by comparing it with the one before.
type reporter struct {
	last  match.Status
	input bool // has been given since then
}

// report adds to s what has changed since the last call.
func (r *reporter) report(s *match.Status) {
	var events []match.Event
	add := func(kind match.EventKind, seat transport.Seat, err error) {
		events = append(events, match.Event{Kind: kind, Tick: s.Tick, Seat: seat, Err: err})
	}
	was := r.last
	if was.Phase == Loading && s.Phase != Loading {
		add(match.EventStarted, transport.NoSeat, nil)
	}
	switch {
	case s.Phase == was.Phase:
	case s.Phase == Paused:
		add(match.EventPaused, s.PausedBy, nil)
	case s.Phase == Running && was.Phase == Paused:
		add(match.EventResumed, was.PausedBy, nil)
	case s.Phase == Over && !s.Result.Verified:
		add(match.EventWarning, transport.NoSeat, errUnverified)
	}
	s.Events = append(events, s.Events...)
	s.Changed = r.input || s.Tick != was.Tick || s.Rollbacks != was.Rollbacks || s.Phase != was.Phase
	r.last, r.input = *s, false
}
