package lockstep

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/internal/record"
	"github.com/muster/muster/sync/lockstep/internal/desync"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/state"
)

// maxBatch bounds the turns handed to a runner at once.
const maxBatch = 512

// work is what a node wants of its runner. It shares nothing that the node will change,
// so the node can go on while the game runs.
type work struct {
	generation int
	load       *wire.Frame
	turns      []wire.Turn // those after the last confirmed frame
	firm       int         // how many of them are final; the rest are guesses
	compare    []desync.Comparison
}

// An outcome is what came of some work.
type outcome struct {
	generation int
	frames     []wire.Frame // newly confirmed
	compared   []desync.Comparison
	err        error
}

// A runner turns the log into calls to a Game. It is the only thing that touches one.
type runner struct {
	game  Game
	held  bool
	ticks clock.Tick

	confirmed wire.Frame
	ahead     []wire.Frame // run on guesses; the game is in the state of the last
	rollbacks int
	furthest  clock.Tick // the most ticks that the game has ever run
}

func newRunner(game Game, cfg Config) (*runner, error) {
	first, err := firstFrame(game, cfg)
	return &runner{game: game, held: cfg.Held, ticks: cfg.Ticks, confirmed: first}, cmp.Or(err, checkSize(&first))
}

// current returns the frame that the game is in.
func (r *runner) current() *wire.Frame {
	if len(r.ahead) > 0 {
		return &r.ahead[len(r.ahead)-1]
	}
	return &r.confirmed
}

// run does the work, or as much as it can before tired reports true. A correction is always
// run to where the game was, so that it never seems to go backwards.
func (r *runner) run(w work, tired func() bool) outcome {
	o := outcome{generation: w.generation, compared: w.compare}
	for i, c := range w.compare {
		// If the other state does not even load, the report does without the fields.
		o.compared[i].Differences, _ = state.Diff(r.game, c.Ours, c.Other, wire.MaxDifferences)
	}
	stale := w.load != nil
	if stale {
		r.confirmed, r.ahead = *w.load, nil
	}
	reached, right := len(r.ahead), 0
	for right < min(reached, len(w.turns)) && r.ahead[right].Turn.Sum() == w.turns[right].Sum() {
		right++
	}
	if right < min(reached, len(w.turns)) {
		r.rollbacks += reached - right
		r.ahead, stale = r.ahead[:right], true
	}
	if stale {
		if err := state.Load(r.current().State, r.game); err != nil {
			o.err = fmt.Errorf("%w: the game cannot load the match's state: %w", ErrDesync, err)
			return o
		}
	}
	for i := len(r.ahead); i < len(w.turns) && !r.current().World.Over && (i <= reached || !tired()); i++ {
		r.ahead = append(r.ahead, r.next(r.current(), w.turns[i], i >= w.firm))
	}
	o.err = checkSize(r.current())
	if firm := min(w.firm, len(r.ahead)); firm > 0 {
		o.frames, r.confirmed = r.ahead[:firm:firm], r.ahead[firm-1]
		r.ahead = slices.Clone(r.ahead[firm:])
	}
	return o
}

// checkSize refuses a state that could no longer be loaded.
func checkSize(f *wire.Frame) error {
	if len(f.State) > state.MaxSize {
		return fmt.Errorf("lockstep: the game's state takes %d bytes, and the limit is %d", len(f.State), state.MaxSize)
	}
	return nil
}

// next runs one turn on the game, which must be in the state of before.
func (r *runner) next(before *wire.Frame, t wire.Turn, guess bool) wire.Frame {
	f := wire.Frame{At: before.At + 1, World: before.World, State: before.State, Checksum: before.Checksum, Turn: t}
	f.Events = f.World.Apply(t, r.held)
	if !f.World.Paused && !f.World.Stopped {
		f.Step = f.World.Next(r.held)
		step := stepOf(before.World.Tick, f.Step)
		step.Guess, step.Again, r.furthest = guess, step.Tick < r.furthest, max(r.furthest, f.World.Tick)
		r.game.Advance(step)
		f.State = state.Append(make([]byte, 0, len(before.State)+len(before.State)/16), r.game)
		f.Checksum = state.Sum(f.State)
		ender, ends := r.game.(interface{ Over() bool })
		f.World.Over = f.World.Tick == r.ticks || r.ticks == 0 && ends && ender.Over()
	}
	f.Seal()
	return f
}

// stepOf returns a copy of s that a game may scribble on without harming the log.
func stepOf(tick clock.Tick, s *record.Step) Step {
	step := Step{Tick: tick, Joined: slices.Clone(s.Joined), Left: slices.Clone(s.Left), Surrendered: slices.Clone(s.Surrendered)}
	for _, in := range s.Inputs {
		step.Inputs = append(step.Inputs, Input{in.Seat, bytes.Clone(in.Data)})
	}
	return step
}
