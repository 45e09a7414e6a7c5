package rules

import (
	"slices"
	"testing"

	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/transport"
)

func TestPredictionAgreesRoundAPillar(t *testing.T) {
	w := New([]transport.Seat{0})
	w.players[0].pos = authority.Vec{X: 100, Y: 165}
	own := []authority.Entity{{Pos: w.players[0].pos}}
	for range 100 {
		w.Advance(authority.Step{Controls: []authority.Control{{Data: []byte{Right}}}})
		Predict(own, []byte{Right}, nil)
	}
	if p := w.players[0].pos; own[0].Pos != p || p.X < 250 || p.Y > 130 {
		t.Errorf("at %v, and predicted at %v", p, own[0].Pos)
	}
}

func TestFiveKnockoutsWin(t *testing.T) {
	w := New([]transport.Seat{0, 1})
	var out authority.World
	for tick := 0; !out.Over; tick++ {
		if tick > 2*Goal*FullHealth*reloadTicks {
			t.Fatalf("the score is only %d", w.players[0].score)
		}
		w.players[0].pos, w.players[1].pos = authority.Vec{X: 100, Y: 50}, authority.Vec{X: 350, Y: 50}
		w.Advance(authority.Step{Controls: []authority.Control{{}, {Seat: 1}}, Commands: []authority.Command{{Data: []byte{0}}}})
		out = authority.World{}
		w.Describe(&out)
	}
	shooter := out.Entities[slices.IndexFunc(out.Entities, func(e authority.Entity) bool { return e.ID == AvatarID(0) })]
	if w.players[1].pos.X = 500; w.players[0].score != Goal || w.Interest(1, &shooter) != 0 {
		t.Errorf("the score is %d, or the shooter was in sight", w.players[0].score)
	}
}
