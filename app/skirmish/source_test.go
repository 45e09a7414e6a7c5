package skirmish

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/fixed"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A witness is a Source that remembers, for each tick, where each side had eyes.
type witness struct {
	Source
	eyes [][MaxPlayers][]fixed.Vec
}

func (w *witness) Advance(step authority.Step) {
	w.Source.Advance(step)
	var eyes [MaxPlayers][]fixed.Vec
	for i, s := range w.Game.sides {
		eyes[i] = append(eyes[i], s.base)
		for _, u := range w.Game.unitsOf(i) {
			eyes[i] = append(eyes[i], u.pos)
		}
	}
	for _, p := range w.Game.points {
		if p.owner != nobody {
			eyes[p.owner] = append(eyes[p.owner], p.pos)
		}
	}
	w.eyes = append(w.eyes, eyes)
}

// lately reports whether a side had eyes near a place in the last second.
func (w *witness) lately(side int, at authority.Vec) bool {
	const farthest = (sightCells + 2) * fogCell // from corner to corner of the cells
	return slices.ContainsFunc(w.eyes[max(len(w.eyes)-int(w.Game.rate), 0):], func(eyes [MaxPlayers][]fixed.Vec) bool {
		return slices.ContainsFunc(eyes[side], func(p fixed.Vec) bool { return p.Within(Pos(at).vec(), farthest) })
	})
}

// The player and the spectator here are modified clients: they decode all that they are sent, and
// put no fog over it. In snapshot mode that lifts the fog, which shows that the test can tell.
func TestAModifiedClientCannotLiftTheFog(t *testing.T) {
	for mode, leaks := range map[authority.Mode]bool{authority.State: false, authority.Snapshot: true} {
		t.Run(mode.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if shown, hidden := spy(t, mode); shown == 0 || (hidden > 0) != leaks {
					t.Errorf("decoded %d things that were in sight and %d that were not", shown, hidden)
				}
			})
		})
	}
}

func spy(t *testing.T, mode authority.Mode) (shown, hidden int) {
	group := meshtest.Linked(t, 3, meshtest.Options{Seed: 1, Star: true, Link: simnet.Link{Delay: 20 * time.Millisecond, Loss: 0.02}})
	settings, players := Settings{TickRate: 10, Fog: true, Computers: []Computer{{0, Hard}}}, []Player{{Seat: 1}}
	w := &witness{Source: Source{start(t, settings, players)}}
	c := authority.Config{
		Authority: group.Meshes[0].Key(), Dedicated: true, Mode: mode, Interest: w.Interest,
		Players: []authority.Player{{Seat: 1, Key: group.Meshes[1].Key()}},
	}
	if _, err := NewMirror(settings, players, &c); err != nil {
		t.Fatal(err)
	}
	var sessions []*authority.Session
	for _, mesh := range group.Meshes {
		s, err := authority.Start(t.Context(), mesh, w, c)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		sessions = append(sessions, s)
	}
	for ; w.Game.tick < 700; time.Sleep(100 * time.Millisecond) {
		for _, s := range sessions {
			status, err := s.Update()
			if err != nil {
				t.Fatal(err)
			}
			things := status.Events
			for _, e := range s.Entities(nil) {
				things = append(things, e.Entity)
			}
			for _, e := range things {
				if e.Kind == entityUnit && e.Owner == transport.NoSeat && e.Props[unitDestX] != 0 {
					t.Fatalf("was told where the enemy is going: %+v", e)
				}
				if e.Kind == entitySide || e.Kind == entityPoint || e.Owner == status.Seat && e.Owner >= 0 || len(w.eyes) == 0 {
					continue
				}
				if w.lately(0, e.Pos) && (status.Seat >= 0 || w.lately(1, e.Pos)) {
					shown++
				} else {
					hidden++
				}
			}
		}
	}
	return shown, hidden
}
