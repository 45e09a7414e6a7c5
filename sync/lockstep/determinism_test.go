package lockstep

import (
	"slices"
	"testing"

	"github.com/muster/muster/sync/state"
)

// forgetful keeps a count that its State does not walk.
type forgetful struct {
	*tally
	hidden int32
}

func (g *forgetful) Advance(s Step) {
	g.tally.Advance(s)
	if len(s.Inputs) > 0 {
		g.hidden++
		g.units[3].hp = g.hidden
	}
}

// nosy lets its state depend on whether a tick is run again.
type nosy struct{ *tally }

func (g nosy) Advance(s Step) {
	if s.Again {
		g.mix(1)
	}
}

// lossy saves a field that it does not load.
type lossy struct{ *tally }

func (g lossy) State(c *state.Codec) {
	if g.tally.State(c); c.Loading() {
		g.hash = 0
	}
}

func TestCheckDeterminismNamesTickAndField(t *testing.T) {
	steps := make([]Step, 10)
	steps[2].Inputs, steps[6].Inputs = []Input{{Seat: 1, Data: order(1, 6)}}, []Input{{Data: order(1, 6)}}
	check := func(newGame func() Game) error { return CheckDeterminism(newGame, slices.Values(steps)) }
	must(t, check(func() Game { return newTally() }))

	wantError(t, check(func() Game { return &forgetful{tally: newTally()} }), ErrDesync, "tick 6 runs differently", "units[3].hp is 1, and was 2")
	wantError(t, check(func() Game { return lossy{newTally()} }), ErrDesync, "before tick 2 changes", "does not load what it saves")

	wantError(t, check(func() Game { return nosy{newTally()} }), ErrDesync, "tick 0 runs differently")

	var global int32
	wantError(t, check(func() Game {
		g := newTally()
		g.glitch = func(g *tally) {
			if global++; g.ticks == 5 {
				g.units[9].hp = global
			}
		}
		return g
	}), ErrDesync, "tick 4", "units[9].hp")
	wantError(t, check(func() Game {
		global++
		return &tally{hash: uint64(global)}
	}), ErrDesync, "two new games differ")
}
