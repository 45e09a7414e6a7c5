package app

import (
	"errors"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/match"
)

// A Frame is the battlefield to draw: each unit stands Alpha of the way from its
// previous position to its present one.
type Frame struct {
	World *skirmish.View
	Alpha float64
}

// A timedFrame lets the window draw at its own rate, between the match's ticks.
type timedFrame struct {
	Frame
	at             time.Time
	ticksPerSecond float64 // 0 while time stands still
}

// Frame returns the battlefield as it should look now, if there is one.
// It is cheap enough to call for every frame drawn.
func (a *App) Frame() (Frame, bool) {
	f := a.current().frame.Load()
	if f == nil {
		return Frame{}, false
	}
	return Frame{f.World, min(1, f.Alpha+time.Since(f.at).Seconds()*f.ticksPerSecond)}, true
}

// control acts on the running match, if there is one.
func (a *App) control(act func(engine) error) {
	run := a.current().match.Load()
	if run == nil {
		return
	}
	// A click that comes just as the match ends, or from someone watching, needs no message.
	if err := act(run.engine); !errors.Is(err, match.ErrNotPlaying) {
		a.problem(err)
	}
}

// Order gives the match one of package skirmish's orders.
func (a *App) Order(order []byte) {
	if len(order) > 0 {
		a.control(func(e engine) error { return e.Submit(order) })
	}
}

// SetPaused pauses or resumes the match, for everyone, or the replay.
func (a *App) SetPaused(paused bool) {
	a.control(func(e engine) error { return e.SetPaused(paused) })
	a.steer(func(w *wishes) { w.paused = paused })
}

// Surrender gives up the match; the player stays and watches.
func (a *App) Surrender() { a.control(engine.Surrender) }

// PlayOn stops trying to reconnect, and goes on without the others for good.
func (a *App) PlayOn() { a.control(func(e engine) error { e.Fork(); return nil }) }

// BackToLobby leaves the result screen.
func (a *App) BackToLobby() {
	a.update(func(v *View) {
		if v.Stage == Finished {
			v.Stage, v.Match = InLobby, nil
		}
	})
}
