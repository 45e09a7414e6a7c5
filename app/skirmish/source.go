package skirmish

import (
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/transport"
)

// A Source runs a Game on the authority. It is an [authority.Game].
type Source struct{ Game *Game }

// Advance runs one tick.
func (s Source) Advance(step authority.Step) {
	g := s.Game
	if g.over {
		return
	}
	g.reseat(step.Joined, step.Left)
	for _, c := range step.Commands {
		if o, ok := orderOf(c); ok {
			g.carryOut(g.sideOf(c.Seat), o)
		}
	}
	g.simulate()
}

// Describe lists the match as entities.
func (s Source) Describe(w *authority.World) {
	g := s.Game
	for i := range g.units {
		u := &g.units[i]
		w.Entities = append(w.Entities, u.entity(g.sides[u.id.side()].seat))
	}
	for i := range g.sides {
		w.Entities = append(w.Entities, g.sideEntity(i))
	}
	for i, p := range g.points {
		w.Entities = append(w.Entities, newEntity(entityPoint, i, p.pos, values{pointOwner: float32(p.owner)}))
	}
	for i, p := range g.points {
		w.Entities = append(w.Entities, newEntity(entityCapture, i, p.pos, values{
			captureSide: float32(p.capturer), captureProgress: float32(p.progress) / float32(g.rate.captureWork()), captureContested: bit(p.contested),
		}))
	}
	if w.Over = g.over; g.over {
		w.Entities = append(w.Entities, newEntity(entityResult, 0, g.centre(), values{resultWinner: float32(g.winner)}))
	}
	for _, e := range g.effects {
		if e.tick == g.tick {
			w.Events = append(w.Events, e.event())
		}
	}
}

// Interest is the fog of war, for [authority.Config].
func (s Source) Interest(seat transport.Seat, e *authority.Entity) float32 {
	const scoreboard = 32 // so that a battle of thousands does not hold it up
	switch {
	case e.Kind == entitySide || e.Kind == entityPoint || e.Kind == entityResult:
		return scoreboard
	case !s.shows(seat, Pos(e.Pos)), e.Kind == eventShot && !s.shows(seat, Pos{e.Props[shotX], e.Props[shotY]}):
		return 0
	case e.Kind == entityCapture:
		return scoreboard
	}
	return 1
}

// shows reports whether a seat may see a place. Any player could run a second copy to watch, so a
// spectator sees only what every side still in the match can.
func (s Source) shows(seat transport.Seat, p Pos) bool {
	g := s.Game
	if !g.fog || g.over {
		return true
	}
	if side := g.sideOf(seat); side >= 0 {
		return g.sees(side, p.vec())
	}
	for i := range g.sides {
		if g.sides[i].health > 0 && !g.sees(i, p.vec()) {
			return false
		}
	}
	return true
}
