package app

import (
	"context"
	"sync/atomic"
)

// An activity is the one thing that the player is doing: browsing, visiting a
// lobby or watching a replay. Each starts once the one before it has let go of
// its sockets and files.
type activity struct {
	app    *App
	cancel context.CancelFunc
	done   chan struct{}

	visit    atomic.Pointer[visit]    // while in a lobby
	match    atomic.Pointer[matchRun] // while its match runs
	playback atomic.Pointer[playback] // while watching
	frame    atomic.Pointer[timedFrame]
}

// begin ends the present activity and shows the new stage at once.
func (a *App) begin(stage Stage, attempt Attempt, run func(context.Context, *activity)) {
	ctx, cancel := context.WithCancel(a.ctx)
	act := &activity{app: a, cancel: cancel, done: make(chan struct{})}
	a.update(func(v *View) {
		if ctx.Err() != nil {
			return
		}
		previous := a.activity
		if a.activity = act; previous != nil {
			previous.cancel()
		}
		v.Stage, v.Attempt, v.Room, v.Match = stage, attempt, nil, nil
		a.work.Go(func() {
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
func (a *App) current() *activity {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.activity == nil {
		return &activity{app: a}
	}
	return a.activity
}

// update changes the view unless another activity has taken over.
func (act *activity) update(change func(*View)) {
	act.app.update(func(v *View) {
		if act.app.activity == act {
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
	act.app.emit(Failure{err})
}

// Leave cancels connecting, leaves a lobby or a replay, or clears a failure.
func (a *App) Leave() { a.begin(Home, Attempt{}, a.browse) }
