package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/state"
)

// A selection picks 21 of an army of 200 units whose IDs start at first.
type selection struct {
	name  string
	limit int // the target for a move order, in bytes
	pick  func(r *rand.Rand, first int) []skirmish.UnitID
}

var selections = []selection{
	{"21 consecutive", 16, func(r *rand.Rand, first int) (ids []skirmish.UnitID) {
		for i, from := 0, first+r.IntN(180); i < 21; i++ {
			ids = append(ids, skirmish.UnitID(from+i))
		}
		return ids
	}},
	{"any 21 of 200", 36, func(r *rand.Rand, first int) (ids []skirmish.UnitID) {
		for _, i := range r.Perm(200)[:21] {
			ids = append(ids, skirmish.UnitID(first+i))
		}
		return ids
	}},
}

func (s selection) move(r *rand.Rand, first int) []byte {
	return skirmish.Move(s.pick(r, first), skirmish.Pos{X: 130 * r.Float32(), Y: 130 * r.Float32()})
}

func orders(t *testing.T) {
	w := table("Move order, largest of 10,000 random ones", "units", "bytes", "of The Maestros' 110", "target", "")
	r := rand.New(rand.NewPCG(1, 1))
	for _, s := range selections {
		largest := 0
		for range 10_000 {
			largest = max(largest, len(s.move(r, 1+r.IntN(skirmish.MaxUnits))))
		}
		fmt.Fprintf(w, "%s\t%d\t%.2fx\t%d\t%s\n", s.name, largest, float64(largest)/110, s.limit, verdict(largest <= s.limit))
	}
	check(t, w.Flush())
}

// battle is a match between two computers that keep the given number of units fighting.
func battle(units int) skirmish.Settings {
	hard := skirmish.Computer{Difficulty: skirmish.Hard}
	return skirmish.Settings{Seed: 1, Units: units, Endless: true, Computers: []skirmish.Computer{hard, hard}}
}

func ticks(t *testing.T) {
	w := table("Skirmish tick with its checksum, on one core: the mean over 20 s of battle, median of 5 runs",
		"units at the start", "at the end", "ms", "ratio", "target", "")
	small, left := tickCost(t, 2000)
	fmt.Fprintf(w, "2000\t%d\t%.2f\t\t2 ms\t%s\n", left, small, verdict(small <= 2))
	large, left := tickCost(t, 20000)
	fmt.Fprintf(w, "20000\t%d\t%.2f\t%.1fx\t12x\t%s\n", left, large, large/small, verdict(large <= 12*small))
	check(t, w.Flush())
}

func tickCost(t *testing.T, units int) (ms float64, left int) {
	const march, fight = 8 * 30, 20 * 30
	game, err := skirmish.New(battle(units), nil)
	check(t, err)
	for range march {
		game.Advance(lockstep.Step{})
	}
	start := state.Append(nil, game)
	var runs []time.Duration
	for range 5 {
		check(t, state.Load(start, game))
		began := time.Now()
		for range fight {
			game.Advance(lockstep.Step{})
			// As a Session does it, which keeps every tick's state for a while.
			state.Sum(state.Append(make([]byte, 0, len(start)*17/16), game))
		}
		runs = append(runs, time.Since(began))
	}
	slices.Sort(runs)
	return runs[2].Seconds() * 1000 / fight, len(game.View(-1).Units)
}
