package skirmish

import "github.com/muster/muster/sync/fixed"

const nobody = -1

type point struct {
	pos             fixed.Vec
	owner, capturer int8 // a side, or nobody
	progress        int32
	contested       bool
}

func newPoint(at fixed.Vec) point { return point{pos: at, owner: nobody, capturer: nobody} }

// captureWork is the progress that takes a point; one unit makes two a tick.
func (r rate) captureWork() int32 { return int32(2 * r.ticks(captureMS)) }

// buildWork is the work in one unit; a base with half an army and no points does a hundred a tick.
func (r rate) buildWork() int32 { return int32(100 * r.ticks(buildMS)) }

// capture moves each point toward the one team that stands on it.
func (g *Game) capture() {
	for i := range g.points {
		p := &g.points[i]
		if p.owner != nobody && g.sides[p.owner].health == 0 {
			p.owner = nobody
		}
		var count [MaxPlayers]int32
		var present sideSet
		most := 0
		for e := range g.grid.within(p.pos, pointRadius) {
			present |= 1 << e.side
			if count[e.side]++; count[e.side] > count[most] {
				most = int(e.side)
			}
		}
		team := g.allies(most)
		if p.contested = present&^team != 0; p.contested {
			continue
		}
		effort := 1 + min(max(count[most], 1), 4)
		if present == 0 || p.owner != nobody && team.has(int(p.owner)) || p.capturer != nobody && !team.has(int(p.capturer)) {
			if p.progress -= effort; p.progress <= 0 {
				p.progress, p.capturer = 0, nobody
			}
			continue
		}
		p.capturer = int8(most)
		if p.progress += effort; p.progress >= g.rate.captureWork() {
			p.owner, p.capturer, p.progress = p.capturer, nobody, 0
			g.sides[most].stats.Captures++
		}
	}
}

// held counts the points of a set of sides.
func (g *Game) held(by sideSet) (n int) {
	for _, p := range g.points {
		if p.owner != nobody && by.has(int(p.owner)) {
			n++
		}
	}
	return n
}

func (g *Game) score() {
	for i := range g.sides {
		g.sides[i].score += int32(g.held(g.allies(i)))
	}
}

func (g *Game) unitCap() int { return max(armyCap, g.army) }

// produce lets each base work on its next unit. A small army is reinforced up to three times
// as fast as a full one, so one lost battle does not end the match; a huge one, in batches.
func (g *Game) produce() {
	for i := range g.sides {
		s := &g.sides[i]
		room := g.unitCap() - len(g.unitsOf(i))
		if s.health == 0 || room <= 0 || s.serial >= maxSerial-MaxUnits {
			continue
		}
		if s.work += int32(50 + 100*room/g.unitCap() + pointBonus*g.held(1<<i)); s.work < g.rate.buildWork() {
			continue
		}
		s.work = min(s.work-g.rate.buildWork(), g.rate.buildWork()-1)
		batch := min(room, max(1, g.army/20))
		for range batch {
			spread := g.rand.Angle().Vec().Scale(g.rand.Num().Sqrt().Mul(crowdRadius(batch)))
			u := g.recruit(i, g.clamp(s.base.Toward(s.rally, baseRadius+crowdRadius(batch)).Add(spread)))
			u.task, u.dest = taskAttackMove, g.clamp(s.rally.Add(spread.Scale(3*fixed.One)))
			g.born = append(g.born, u)
			s.stats.Built++
		}
	}
}

// recruit returns a side's next unit, which is not yet in the world.
func (g *Game) recruit(i int, at fixed.Vec) unit {
	s := &g.sides[i]
	kind := s.producing
	if kind == Mixed {
		kind = Soldier + Kind(s.serial%3)
	}
	s.serial++
	return unit{id: makeID(i, s.serial), kind: kind, health: specs[kind].health, target: noTarget, pos: at, prev: at, dest: at}
}

// heal mends bases, and units that rest on their own ground. It runs once a second.
func (g *Game) heal() {
	rest := func(at fixed.Vec, radius fixed.Num, team sideSet) {
		for e := range g.grid.within(at, radius) {
			if u := &g.units[e.index]; team.has(int(e.side)) && u.health > 0 && u.target == noTarget {
				u.health = min(u.health+healRate, specs[u.kind].health)
			}
		}
	}
	for i := range g.sides {
		if s := &g.sides[i]; s.health > 0 {
			s.health = min(s.health+baseRepair, baseHealth)
			rest(s.base, baseRange, g.allies(i))
		}
	}
	for _, p := range g.points {
		if p.owner != nobody && !p.contested {
			rest(p.pos, pointRadius, g.allies(int(p.owner)))
		}
	}
}
