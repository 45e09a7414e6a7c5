package app

import (
	"cmp"
	"context"
	"sync/atomic"
)

// An activity is the one thing that the player is doing: browsing, visiting a
// lobby or watching a replay. Each starts once the one before it has let go of
// its sockets and files.
type activity struct {
	board  *board
	of     *activities
	cancel context.CancelFunc
	done   chan struct{}

	visit    atomic.Pointer[visit]    // while in a lobby
	match    atomic.Pointer[matchRun] // while its match runs
	playback atomic.Pointer[playback] // while watching
	frame    atomic.Pointer[timedFrame]
}

// activities runs one activity at a time.
type activities struct {
	board  *board
	latest atomic.Pointer[activity] // changed under the board's lock
}

// begin ends the present activity and shows the new stage at once.
func (a *activities) begin(stage Stage, attempt Attempt, run func(context.Context, *activity)) {
	ctx, cancel := context.WithCancel(a.board.ctx)
	act := &activity{board: a.board, of: a, cancel: cancel, done: make(chan struct{})}
	a.board.update(func(v *View) {
		if ctx.Err() != nil {
			return
		}
		previous := a.latest.Swap(act)
		if previous != nil {
			previous.cancel()
		}
		v.Stage, v.Attempt, v.Room, v.Match, v.Saves = stage, attempt, nil, nil, Saves{}
		a.board.work.Go(func() {
			defer close(act.done)
			defer cancel()
			if previous != nil {
				<-previous.done
			}
			if ctx.Err() == nil {
				run(ctx, act)
			}
		})
	})
}

// current returns an idle activity before the first has begun.
func (a *activities) current() *activity {
	return cmp.Or(a.latest.Load(), &activity{})
}

// update changes the view unless another activity has taken over.
func (act *activity) update(change func(*View)) {
	act.board.update(func(v *View) {
		if act.of.latest.Load() == act {
			change(v)
		}
	})
}

// fail shows why the activity ended, unless the player ended it.
func (act *activity) fail(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	act.update(func(v *View) {
		v.Stage, v.Room, v.Match = Failed, nil, nil
		v.Attempt.Err, v.Attempt.ReplyCode = err, ""
	})
	act.board.emit(Failure{err})
}
