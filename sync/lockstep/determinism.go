package lockstep

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/muster/muster/sync/state"
)

// CheckDeterminism is for a game's own tests. It runs the steps on one game, and runs each step again
// on a fresh game loaded from the state before it, and on one that was rolled back to that state.
// The error names the first tick and field at which they disagree, and wraps [ErrDesync].
//
// It finds state that State does not walk, and ticks that depend on map order, the time or global
// randomness. It cannot find what differs only between computers, such as floating point.
// The steps are numbered from 0, whatever their Tick says.
func CheckDeterminism(newGame func() Game, steps iter.Seq[Step]) error {
	straight, rolled := newGame(), newGame()
	before := state.Append(nil, straight)
	if err := sameState(straight, before, rolled, "two new games differ"); err != nil {
		return err
	}
	var next Step
	for step := range steps {
		step.Tick = next.Tick
		next.Tick++
		straight.Advance(step.clone())
		after := state.Append(nil, straight)

		// The wrong guess is that nobody did anything.
		rolled.Advance(Step{Tick: step.Tick, Guess: true})
		step.Guess, step.Again = !step.Guess, !step.Again // which must make no difference
		for _, again := range []struct {
			game Game
			how  string
		}{{newGame(), "loaded into a new game"}, {rolled, "after a rollback"}} {
			if err := state.Load(before, again.game); err != nil {
				return fmt.Errorf("%w: the state before tick %d cannot be loaded: %w", ErrDesync, step.Tick, err)
			}
			if err := sameState(straight, before, again.game, fmt.Sprintf("the state before tick %d changes when %s", step.Tick, again.how)); err != nil {
				return err
			}
			again.game.Advance(step.clone())
			if err := sameState(straight, after, again.game, fmt.Sprintf("tick %d runs differently %s", step.Tick, again.how)); err != nil {
				return err
			}
		}
		before = after
	}
	return nil
}

func sameState(scratch Game, want []byte, game Game, problem string) error {
	got := state.Append(nil, game)
	if bytes.Equal(got, want) {
		return nil
	}
	differences, err := state.Diff(scratch, want, got, 1)
	if err != nil || len(differences) == 0 {
		return fmt.Errorf("%w: %s, and State does not load what it saves", ErrDesync, problem)
	}
	d := differences[0]
	return fmt.Errorf("%w: %s: %s is %s, and was %s", ErrDesync, problem, d.Path, d.B, d.A)
}

// clone returns a copy that a game may scribble on.
func (s Step) clone() Step {
	s.Joined, s.Left, s.Surrendered = slices.Clone(s.Joined), slices.Clone(s.Left), slices.Clone(s.Surrendered)
	s.Inputs = slices.Clone(s.Inputs)
	for i := range s.Inputs {
		s.Inputs[i].Data = bytes.Clone(s.Inputs[i].Data)
	}
	return s
}
