package skirmish

import (
	"slices"

	"github.com/muster/muster/sync/fixed"
	"github.com/muster/muster/sync/state"
)

// unitLimit is more than a match can hold: two sides' share of MaxUnits for each of eight.
const unitLimit = MaxPlayers * (MaxUnits/2 + 1)

// State saves or loads the match. A state loads only into a Game made from the same settings.
func (g *Game) State(c *state.Codec) {
	c.Struct("settings", (*constants)(g))
	c.Int("tick", &g.tick)
	c.Struct("rand", &g.rand)
	c.Bool("over", &g.over)
	c.Uint8("winner", &g.winner)
	state.Slice(c, "sides", &g.sides, MaxPlayers, (*side).State)
	state.Slice(c, "points", &g.points, 2*MaxPlayers+1, (*point).State)
	state.Slice(c, "units", &g.units, unitLimit, (*unit).State)
	if c.Loading() {
		g.check(c)
		g.vision.forget()
		g.effects = slices.DeleteFunc(g.effects, func(e effect) bool { return e.tick > g.tick })
	}
}

// constants are saved so that peers with different settings differ before the first tick.
type constants Game

func (g *constants) State(c *state.Codec) {
	rate, endless, fog, size, army, goal := g.rate, g.endless, g.fog, g.size, g.army, g.goal
	state.Integer(c, "rate", &rate)
	c.Bool("endless", &endless)
	c.Bool("fog", &fog)
	state.Integer(c, "size", &size)
	c.Int("army", &army)
	c.Int32("goal", &goal)
	c.Check(rate == g.rate && endless == g.endless && fog == g.fog && size == g.size && army == g.army && goal == g.goal,
		"it is from a match with other settings")
}

func (s *side) State(c *state.Codec) {
	state.Integer(c, "seat", &s.seat)
	c.Uint8("team", &s.team)
	state.Integer(c, "computer", &s.computer)
	c.Bool("away", &s.away)
	c.Bool("surrendered", &s.surrendered)
	c.Struct("base", &s.base)
	c.Struct("rally", &s.rally)
	c.Int32("hp", &s.health)
	c.Uint16("reload", &s.reload)
	state.Integer(c, "producing", &s.producing)
	c.Int32("work", &s.work)
	c.Uint32("serial", &s.serial)
	c.Int32("score", &s.score)
	c.Int("built", &s.stats.Built)
	c.Int("kills", &s.stats.Kills)
	c.Int("losses", &s.stats.Losses)
	c.Int("captures", &s.stats.Captures)
	c.Int("orders", &s.stats.Orders)
	c.Check(s.team > 0 && s.computer <= Hard && s.producing <= Knight && s.serial <= maxSerial && s.health >= 0, "no such side can exist")
}

func (p *point) State(c *state.Codec) {
	c.Struct("pos", &p.pos)
	c.Int8("owner", &p.owner)
	c.Int8("capturer", &p.capturer)
	c.Int32("progress", &p.progress)
	c.Bool("contested", &p.contested)
}

func (u *unit) State(c *state.Codec) {
	state.Integer(c, "id", &u.id)
	state.Integer(c, "kind", &u.kind)
	state.Integer(c, "task", &u.task)
	c.Int16("hp", &u.health)
	c.Uint16("reload", &u.reload)
	c.Uint16("stuck", &u.stuck)
	c.Int32("target", &u.target)
	c.Struct("pos", &u.pos)
	c.Struct("dest", &u.dest)
	if c.Loading() {
		u.prev, u.facing = u.pos, u.dest.Sub(u.pos)
		c.Check(u.kind >= Soldier && u.kind <= Knight && u.task <= taskAttack, "no such unit can exist")
	}
}

// check refuses a loaded state whose parts do not fit together.
func (g *Game) check(c *state.Codec) {
	onMap := func(p fixed.Vec) bool { return p == g.clamp(p) }
	isSide := func(i int8) bool { return i >= nobody && int(i) < len(g.sides) }
	c.Check(g.tick >= 0 && len(g.sides) >= 2 && len(g.points) > 0, "the match is incomplete")
	for _, s := range g.sides {
		c.Check(onMap(s.base) && onMap(s.rally), "a base is off the map")
	}
	for _, p := range g.points {
		c.Check(onMap(p.pos) && isSide(p.owner) && isSide(p.capturer), "a point is off the map or held by no side")
	}
	for i := range g.units {
		u := &g.units[i]
		c.Check(u.id.side() < len(g.sides) && u.id.serial() <= g.sides[u.id.side()].serial, "a unit belongs to no side")
		c.Check(i == 0 || g.units[i-1].id < u.id, "the units are out of order")
		c.Check(onMap(u.pos) && onMap(u.dest), "a unit is off the map")
		c.Check(int(u.target) < len(g.units) && int(u.target) > firstBase-len(g.sides), "a unit's target does not exist")
	}
}
