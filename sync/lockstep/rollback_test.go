package lockstep

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/clock"
)

// A diary is a tally that remembers every step that it is given.
type diary struct {
	*tally
	steps []Step
}

func (d *diary) Advance(s Step) {
	d.steps = append(d.steps, s)
	d.tally.Advance(s)
}

func TestAStepSaysWhetherItIsAGuessOrIsRunAgain(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 3, oneWay(80*time.Millisecond, 0.05), Config{Mode: mode, Ticks: 90})
		d := &diary{tally: s.actors[0].game}
		s.actors[0].runner.game = d
		s.agree()
		firsts, guesses, final := 0, 0, map[clock.Tick]bool{}
		for _, step := range d.steps {
			if final[step.Tick] || !step.Again && int(step.Tick) != firsts {
				t.Fatalf("after %d first runs: %+v", firsts, step)
			}
			if final[step.Tick] = !step.Guess; step.Guess {
				guesses++
			}
			if !step.Again {
				firsts++
			}
		}
		if firsts != 90 || guesses > 0 != (mode == Rollback) || len(d.steps)-firsts != s.actors[0].runner.rollbacks {
			t.Errorf("%d steps, %d for the first time and %d on a guess", len(d.steps), firsts, guesses)
		}
	})
}

func TestInputDelayAndPredictionWindowCanBeSet(t *testing.T) {
	s := started(t, 2, oneWay(60*time.Millisecond, 0), Config{Mode: Rollback, InputDelay: 70 * time.Millisecond, PredictionWindow: 200 * time.Millisecond})
	a := s.actors[0]
	if s.run(3 * time.Second); a.runner.rollbacks != 0 || a.look().InputDelay.Round(time.Millisecond) != 87*time.Millisecond {
		t.Errorf("%d rollbacks with a delay of %v", a.runner.rollbacks, a.look().InputDelay)
	}
	s.split(1)
	if s.run(time.Second); a.look().Tick-a.look().Confirmed != 7 {
		t.Errorf("%+v", a.look())
	}
}

func TestLocalPlayersShareASeat(t *testing.T) {
	for _, held := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			tb := newTable(t, 2, meshtest.Options{Link: fiftyMilliseconds(0)}, Config{Mode: Rollback, Held: held, LocalPlayers: 3, Ticks: 10})
			d, other := &diary{tally: newTally()}, tb.sit(1)
			s, err := Start(t.Context(), tb.Meshes[0], d, tb.cfg)
			must(t, err)
			defer s.Close()
			must(t, errors.Join(s.SubmitFor(2, []byte("a")), s.Submit([]byte("b")), s.SubmitFor(2, []byte("c"))))
			wantError(t, s.SubmitFor(1, make([]byte, MaxInput/3)), ErrTooLarge, "3 local players")
			if s.SubmitFor(3, nil) == nil {
				t.Error("a fourth of three players was taken")
			}
			for status := (Status{}); status.Phase != Over; {
				<-s.Ready()
				status, err = s.Update()
				must(t, err)
			}
			agree(t, other)
			want := map[bool]string{false: "b//ac", true: "b//c"}[held]
			if !slices.ContainsFunc(d.steps, func(s Step) bool {
				return len(s.Inputs) > 0 && fmt.Sprintf("%s/%s/%s", s.Inputs[0].For(0), s.Inputs[0].For(1), s.Inputs[0].For(2)) == want
			}) {
				t.Errorf("held %t: no step has %v in %v", held, want, d.steps)
			}
		})
	}
}

func FuzzLocalInput(f *testing.F) {
	f.Add([]byte{1, 2, 0, 'h', 'i', 0, 9, 0, 'x'})
	f.Fuzz(func(t *testing.T, data []byte) {
		in := Input{Data: data}
		if got := len(in.For(0)) + len(in.For(1)); got > max(len(data)-pieceHead, 0) {
			t.Errorf("%d bytes came out of %d", got, len(data))
		}
	})
}
