package skirmish

import (
	"slices"

	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/fixed"
	"github.com/muster/muster/transport"
)

// A Mirror is a client's side of a match under an authority. It predicts the player's units, and
// turns what the authority sends into the same View that a Game gives.
type Mirror struct {
	game    *Game // filled from entities, and never advanced
	partial bool  // the authority withholds what is in the fog
	own     []unit
}

// NewMirror returns a mirror, and sets the parts of c that describe Skirmish.
func NewMirror(s Settings, players []Player, c *authority.Config) (*Mirror, error) {
	g, err := New(s, players)
	if err != nil {
		return nil, err
	}
	m := &Mirror{game: g, partial: s.Fog && c.Mode == authority.State}
	c.Rules, c.TickRate, c.Kinds, c.Predict = Rules, s.Rate(), g.kinds(), m.predict
	c.Extent, c.Snap = float32(g.size.Float()), 8*UnitRadius
	c.Settings, err = s.MarshalBinary()
	return m, err
}

// SetName names a player who joined after the start.
func (m *Mirror) SetName(seat transport.Seat, name string) { m.game.SetName(seat, name) }

// predict walks units straight to where they were sent. Crowds and fights are left to the authority.
func (m *Mirror) predict(own []authority.Entity, _ []byte, commands []authority.Command) {
	g := m.game
	m.own = m.own[:0]
	for i := range own {
		m.own = append(m.own, unitOf(&own[i]))
	}
	for _, c := range commands {
		o, ok := orderOf(c)
		if i := find(g.units, o.target); o.verb == verbAttack && i < len(g.units) && g.units[i].id == o.target {
			o.verb, o.place = verbAttackMove, g.units[i].pos
		}
		if ok && o.verb <= verbStop && o.verb != verbAttack {
			g.send(pick(m.own, o.units), o)
		}
	}
	for i := range m.own {
		u := &m.own[i]
		if u.target == noTarget && (u.task == taskMove || u.task == taskAttackMove) {
			if u.pos = u.pos.Toward(u.dest, g.rate.stride(u.kind)); u.pos == u.dest {
				u.task = taskGuard
			}
		}
		own[i] = u.entity(own[i].Owner)
	}
}

// Hear notes the shots and deaths of one Update.
func (m *Mirror) Hear(status authority.Status) {
	g := m.game
	g.tick = int(status.Tick)
	for i := range status.Events {
		g.effects = append(g.effects, effectOf(&status.Events[i], g.tick))
	}
	g.fade()
}

// View returns what a seat sees, or nil until the authority has told enough. A unit's Prev is its
// place at this moment and its Pos a tick from now, so draw from an alpha of 0.
func (m *Mirror) View(seat transport.Seat, sightings []authority.Sighting) *View {
	g := m.game
	if !m.fill(sightings) {
		return nil
	}
	v := g.View(seat)
	for _, s := range sightings {
		if i := s.ID - entityID(entitySide, 0); s.Kind == entitySide && i < authority.ID(len(v.Sides)) {
			v.Sides[i].Units = int(s.Props[sideUnits])
		}
	}
	if m.partial && v.Me < 0 && !v.Over { // shade all but where the spectator is shown something
		g.vision.reset(g.size)
		for i := range g.units {
			g.vision.watch(g.units[i].pos, 1)
		}
		g.vision.spread()
		v.Fog = g.vision.show(0)
	}
	return v
}

// fill makes the game what the sightings say. They come from another computer, so whatever names a
// side that is not there is left out.
func (m *Mirror) fill(sightings []authority.Sighting) bool {
	g := m.game
	g.vision.forget()
	g.sides, g.points, g.units = g.sides[:0], g.points[:0], g.units[:0]
	side := func(prop float32) int8 {
		if int(prop) >= len(g.sides) {
			return nobody
		}
		return int8(prop)
	}
	for i := range sightings {
		e := &sightings[i].Entity
		switch point := int(e.ID - entityID(entityCapture, 0)); {
		case e.Kind == entityUnit:
			u := unitOf(e)
			step := sightings[i].Velocity
			u.prev, u.pos = u.pos, Pos{e.Pos.X + step.X/float32(g.rate), e.Pos.Y + step.Y/float32(g.rate)}.vec()
			u.facing = fixed.Angle(int(sightings[i].Heading / float32(fixed.Angle(1).Radians()))).Vec()
			g.units = append(g.units, u)
		case e.Kind == entitySide && e.ID == entityID(entitySide, len(g.sides)) && len(g.sides) < MaxPlayers:
			g.sides = append(g.sides, g.sideFrom(e))
		case e.Kind == entityPoint && e.ID == entityID(entityPoint, len(g.points)):
			p := newPoint(Pos(e.Pos).vec())
			p.owner = side(e.Props[pointOwner])
			g.points = append(g.points, p)
		case e.Kind == entityCapture && point >= 0 && point < len(g.points):
			p := &g.points[point]
			p.capturer, p.contested = side(e.Props[captureSide]), e.Props[captureContested] != 0
			p.progress = int32(e.Props[captureProgress] * float32(g.rate.captureWork()))
		case e.Kind == entityResult:
			g.over, g.winner = true, uint8(e.Props[resultWinner])
		}
	}
	g.units = slices.DeleteFunc(g.units, func(u unit) bool { return u.id.side() >= len(g.sides) })
	g.effects = slices.DeleteFunc(g.effects, func(e effect) bool { return int(e.side) >= len(g.sides) })
	return len(g.sides) >= 2
}
