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

// MatchControls are the player's commands in a match or a replay.
type MatchControls struct{ activities *activities }

// Frame returns the battlefield as it should look now, if there is one.
// It is cheap enough to call for every frame drawn.
func (c MatchControls) Frame() (Frame, bool) {
	f := c.activities.current().frame.Load()
	if f == nil {
		return Frame{}, false
	}
	return Frame{f.World, min(1, f.Alpha+time.Since(f.at).Seconds()*f.ticksPerSecond)}, true
}

// control acts on the running match, if there is one.
func (c MatchControls) control(act func(engine) error) {
	run := c.activities.current().match.Load()
	if run == nil {
		return
	}
	// A click that comes just as the match ends, or from someone watching, needs no message.
	if err := act(run.engine); !errors.Is(err, match.ErrNotPlaying) {
		c.activities.board.problem(err)
	}
}

// Order gives the match one of package skirmish's orders.
func (c MatchControls) Order(order []byte) {
	if len(order) > 0 {
		c.control(func(e engine) error { return e.Submit(order) })
	}
}

// SetPaused pauses or resumes the match, for everyone, or the replay.
func (c MatchControls) SetPaused(paused bool) {
	c.control(func(e engine) error { return e.SetPaused(paused) })
	c.activities.steer(func(w *controls) { w.paused = paused })
}

// Surrender gives up the match; the player stays and watches.
func (c MatchControls) Surrender() { c.control(engine.Surrender) }

// PlayOn stops trying to reconnect, and goes on without the others for good.
func (c MatchControls) PlayOn() { c.control(func(e engine) error { e.Fork(); return nil }) }

// BackToLobby leaves the result screen.
func (c MatchControls) BackToLobby() {
	c.activities.board.update(func(v *View) {
		if v.Stage == Finished {
			v.Stage, v.Match = InLobby, nil
		}
	})
}
