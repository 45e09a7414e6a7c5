package skirmish

import (
	"sort"

	"github.com/muster/muster/sync/fixed"
)

// A UnitID names a unit for good: its side in the top bits, then its serial number there.
type UnitID uint32

const (
	serialBits = 24
	maxSerial  = 1<<serialBits - 1
)

func makeID(side int, serial uint32) UnitID { return UnitID(side)<<serialBits | UnitID(serial) }
func (id UnitID) side() int                 { return int(id >> serialBits) }
func (id UnitID) serial() uint32            { return uint32(id & maxSerial) }

type task uint8

const (
	taskGuard      task = iota // stay near dest, and fight whoever comes
	taskMove                   // go to dest, ignoring enemies
	taskAttackMove             // go to dest, fighting on the way
	taskAttack                 // pursue the target
)

// A target is an index into Game.units, or noTarget, or firstBase minus a side.
const (
	noTarget  = -1
	firstBase = -2
)

type unit struct {
	id        UnitID
	kind      Kind
	task      task
	health    int16
	reload    uint16 // ticks until it can strike
	stuck     uint16 // ticks for which a crowd has kept it from dest
	target    int32
	pos, dest fixed.Vec

	next   fixed.Vec // where it will stand when this tick ends
	prev   fixed.Vec // only shown
	facing fixed.Vec // only shown
}

// find returns the index of the first unit whose ID is at least id.
func find(units []unit, id UnitID) int {
	return sort.Search(len(units), func(i int) bool { return units[i].id >= id })
}

func (g *Game) unitsOf(side int) []unit {
	return g.units[find(g.units, makeID(side, 0)):find(g.units, makeID(side+1, 0))]
}

// act lets every unit look, strike and choose its next place.
func (g *Game) act() {
	// Looking round is the dearest thing a unit does, so they take turns, four times a second each.
	turns := uint32(g.rate.ticks(250))
	for side := range g.sides {
		foes, units := ^g.allies(side), g.unitsOf(side)
		for i := range units {
			u := &units[i]
			if (uint32(g.tick)+u.id.serial())%turns == 0 {
				g.look(u, foes)
			}
			g.walk(u, g.pursue(u))
		}
	}
}

func (g *Game) look(u *unit, foes sideSet) {
	switch {
	case u.task == taskMove:
		return
	case u.task == taskAttack && u.target >= 0 && g.sees(u.id.side(), g.units[u.target].pos):
		return
	case u.task == taskAttack:
		u.task, u.dest = taskGuard, u.pos
	case u.task == taskGuard && !u.pos.Within(u.dest, leash):
		u.task, u.target = taskMove, noTarget
		return
	}
	if u.target = g.grid.nearest(u.pos, alertRange, foes); u.target != noTarget {
		return
	}
	for i := range g.sides {
		if s := &g.sides[i]; foes.has(i) && s.health > 0 && u.pos.Within(s.base, alertRange+baseRadius) {
			u.target = int32(firstBase - i)
			return
		}
	}
	if u.task == taskGuard && !u.pos.Within(u.dest, pointRadius) {
		u.task = taskAttackMove
	}
}

// pursue strikes the target if it is in reach, and returns the step that the unit wants to take.
func (g *Game) pursue(u *unit) fixed.Vec {
	if u.reload > 0 {
		u.reload--
	}
	goal, reach := u.dest, specs[u.kind].reach
	switch {
	case u.target >= 0:
		goal = g.units[u.target].pos
	case u.target <= firstBase:
		goal, reach = g.sides[firstBase-u.target].base, reach+baseRadius
	case u.task == taskGuard || u.task == taskAttack:
		return fixed.Vec{}
	}
	u.facing = goal.Sub(u.pos)
	if u.target == noTarget || !u.pos.Within(goal, reach) {
		return u.pos.Toward(goal, g.rate.stride(u.kind)).Sub(u.pos)
	}
	if u.reload == 0 {
		g.strike(u, goal)
	}
	return fixed.Vec{}
}

func (g *Game) strike(u *unit, at fixed.Vec) {
	spec := &specs[u.kind]
	u.reload = uint16(g.rate.ticks(spec.reloadMS))
	g.effects = append(g.effects, effect{tick: g.tick, side: uint8(u.id.side()), kind: u.kind, from: u.pos, to: at})
	if u.target <= firstBase {
		s := &g.sides[firstBase-u.target]
		if s.health = max(s.health-int32(spec.damage), 0); g.endless && !s.surrendered {
			s.health = max(s.health, 1)
		}
		if s.health == 0 {
			g.vision.forget()
		}
		return
	}
	victim, damage := &g.units[u.target], spec.damage
	if victim.kind == spec.prey {
		damage *= 2
	}
	g.wound(victim, damage, u.id.side())
}

func (g *Game) wound(u *unit, damage int16, by int) {
	if u.health > 0 && u.health <= damage {
		g.sides[by].stats.Kills++
	}
	u.health = max(u.health-damage, 0)
}

// defendBases lets each base shoot the nearest enemy, so that an early rush does not pay.
func (g *Game) defendBases() {
	for i := range g.sides {
		s := &g.sides[i]
		if s.reload > 0 {
			s.reload--
		}
		if s.reload > 0 || s.health == 0 {
			continue
		}
		if target := g.grid.nearest(s.base, baseRange, ^g.allies(i)); target != noTarget {
			s.reload = uint16(g.rate.ticks(baseReloadMS))
			g.wound(&g.units[target], baseDamage, i)
			g.effects = append(g.effects, effect{tick: g.tick, side: uint8(i), kind: Archer, from: s.base, to: g.units[target].pos})
		}
	}
}

// walk sets the unit's next place: the step it wants, bent round whatever it touches.
func (g *Game) walk(u *unit, step fixed.Vec) {
	stride := g.rate.stride(u.kind)
	if push := g.pressure(u); push != (fixed.Vec{}) {
		if step.Dot(push) < 0 {
			// Slide along the obstacle instead of pressing into it, or crowds would pile up.
			along := fixed.Vec{X: -push.Y, Y: push.X}.WithLen(stride * 3 / 4)
			if step.Dot(along) < 0 {
				along = fixed.Vec{}.Sub(along)
			}
			step = along.Add(step.Scale(fixed.One / 4))
			u.stuck++
		}
		if !push.Within(fixed.Vec{}, stride) {
			push = push.WithLen(stride)
		}
		step = step.Add(push)
	}
	u.next = g.clamp(u.pos.Add(step))
	switch {
	case u.target != noTarget || u.task == taskGuard || u.task == taskAttack:
		u.stuck = 0
	case u.next == u.dest:
		u.task = taskGuard
	case int(u.stuck) > g.rate.ticks(500):
		// Someone else stands there. The longer it has tried, the farther off it settles.
		if u.next.Within(u.dest, fixed.Ratio(2*int(u.stuck), int(g.rate))) {
			u.task, u.dest = taskGuard, u.next
		}
	}
}

// pressure returns the push on a unit from all that overlaps it.
func (g *Game) pressure(u *unit) (push fixed.Vec) {
	const (
		// Units are pushed a little farther apart than they need be, so that a crowd comes to rest.
		touching = unitWidth * 15 / 16
		// More neighbours than this mean a pile, where counting them all would cost its size squared.
		enough = 8
	)
	x0, x1 := g.grid.column(u.pos.X-touching), g.grid.column(u.pos.X+touching)
	found := 0
	for y, last := g.grid.column(u.pos.Y-touching), g.grid.column(u.pos.Y+touching); y <= last; y++ {
		for _, e := range g.grid.row(y, x0, x1) {
			away := u.pos.Sub(e.pos)
			if square(away) >= int64(touching)*int64(touching) || &g.units[e.index] == u {
				continue
			}
			if away == (fixed.Vec{}) {
				away = fixed.Angle(u.id * 25033).Vec().Scale(unitWidth / 2)
			}
			// About half the overlap, without the cost of a square root. A unit is One wide.
			k := (int64(unitWidth) - square(away)>>16) * 7 / 16
			push.X += fixed.Num(int64(away.X) * k / int64(fixed.One))
			push.Y += fixed.Num(int64(away.Y) * k / int64(fixed.One))
			if found++; found >= enough {
				break
			}
		}
	}
	for i := range g.sides {
		const clearance = baseRadius + unitWidth/2
		if away := u.pos.Sub(g.sides[i].base); square(away) < int64(clearance)*int64(clearance) && g.sides[i].health > 0 {
			push = push.Add(away.WithLen(clearance - away.Len()))
		}
	}
	return push
}
