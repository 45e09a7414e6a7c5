package authority

import (
	"cmp"
	"math"
	"slices"
)

// A Sight is the world as a player saw it when they gave a [Command]: other players' entities are drawn a little
// in the past, and the command takes time to arrive. Testing a shot against it is lag compensation.
// It goes back no further than [Config.Rewind], and is valid only during Advance. The zero Sight sees nothing.
type Sight struct {
	past *past
	at   float64 // in frames
}

// Pos returns where an entity was drawn, and whether it existed then.
func (s Sight) Pos(id ID) (Vec, bool) {
	if s.past == nil {
		return Vec{}, false
	}
	p := s.past
	at := clamp(s.at, float64(max(p.newest-frame(len(p.frames))+1, 1)), float64(p.newest))
	from, existed := p.find(frame(at), id)
	to, lasted := p.find(min(frame(at)+1, p.newest), id)
	if step := to.sub(from); existed && lasted && step.length() <= float64(p.snap) {
		return from.add(step.scale(at - math.Floor(at))), true
	}
	return from, existed
}

// A past is where every entity was in each of the last few frames.
type past struct {
	snap   float32
	newest frame
	frames [][]place // each in the slot of its frame, in ascending order of ID
}

type place struct {
	id  ID
	pos Vec
}

// newPast returns nil if the game does not rewind.
func newPast(s *schema) *past {
	if s.Rewind == 0 {
		return nil
	}
	return &past{snap: s.Snap, frames: make([][]place, int(s.frames(s.Rewind))+1)}
}

// add notes the next frame, whose entities are in ascending order of ID.
func (p *past) add(f frame, entities []Entity) {
	slot := &p.frames[f%frame(len(p.frames))]
	p.newest, *slot = f, (*slot)[:0]
	for i := range entities {
		*slot = append(*slot, place{entities[i].ID, entities[i].Pos})
	}
}

func (p *past) find(f frame, id ID) (Vec, bool) {
	places := p.frames[f%frame(len(p.frames))]
	if i, found := slices.BinarySearchFunc(places, id, func(p place, id ID) int { return cmp.Compare(p.id, id) }); found {
		return places[i].pos, true
	}
	return Vec{}, false
}
