package authority

import (
	"testing"
	"time"
)

func TestASightGoesBackNoFurtherThanRewindAndNeverAhead(t *testing.T) {
	p := newPast(&schema{Config: Config{TickRate: 10, Rewind: 500 * time.Millisecond, Snap: 4}})
	for f := frame(1); f <= 20; f++ {
		entities := []Entity{{ID: 1, Pos: Vec{X: float32(f)}}, {ID: 2, Pos: Vec{X: float32(f / 18 * 100)}}}
		if f >= 19 {
			entities = append(entities, Entity{ID: 3})
		}
		p.add(f, entities)
	}
	for _, c := range []struct {
		at    float64
		id    ID
		x     float32
		there bool
	}{{17.25, 1, 17.25, true}, {-5, 1, 15, true}, {99, 1, 20, true}, {17.9, 2, 0, true}, {18.5, 3, 0, false}, {19, 3, 0, true}} {
		if pos, there := (Sight{p, c.at}).Pos(c.id); pos.X != c.x || there != c.there {
			t.Errorf("entity %d at frame %v: %v, %t", c.id, c.at, pos, there)
		}
	}
}
