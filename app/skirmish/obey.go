package skirmish

import "github.com/muster/muster/sync/fixed"

// obey carries out a side's orders, up to the first that is malformed.
func (g *Game) obey(side int, input []byte) {
	for o, rest, ok := parseOrder(input); ok; o, rest, ok = parseOrder(rest) {
		g.carryOut(side, o)
	}
}

func (g *Game) carryOut(side int, o order) {
	if side < 0 || g.sides[side].health == 0 {
		return
	}
	s := &g.sides[side]
	s.stats.Orders++
	switch o.verb {
	case verbRally:
		s.rally = g.clamp(o.place)
	case verbProduce:
		s.producing = o.kind
	case verbSurrender:
		s.surrendered, s.health = true, 0
		g.vision.forget()
	case verbAttack:
		g.attack(side, o)
	default:
		g.send(pick(g.unitsOf(side), o.units), o)
	}
}

// pick returns those of a side's units that ids name. Nobody else's are within its reach.
func pick(own []unit, ids []UnitID) (group []*unit) {
	for _, id := range ids {
		if own = own[find(own, id):]; len(own) > 0 && own[0].id == id {
			group = append(group, &own[0])
		}
	}
	return group
}

func (g *Game) attack(side int, o order) {
	i := find(g.units, o.target)
	if i == len(g.units) || g.units[i].id != o.target || g.allies(side).has(o.target.side()) || !g.sees(side, g.units[i].pos) {
		return
	}
	for _, u := range pick(g.unitsOf(side), o.units) {
		u.task, u.target, u.dest = taskAttack, int32(i), g.units[i].pos
	}
}

// send gives a group an order to move or stop. The group keeps its shape, drawn together if it
// was scattered, so that each unit has a place of its own to go to.
func (g *Game) send(group []*unit, o order) {
	if len(group) == 0 {
		return
	}
	var x, y, spread int64
	for _, u := range group {
		x, y = x+int64(u.pos.X), y+int64(u.pos.Y)
	}
	n := int64(len(group))
	middle := fixed.Vec{X: fixed.Num(x / n), Y: fixed.Num(y / n)}
	for _, u := range group {
		spread += int64(u.pos.Dist(middle))
	}
	radius := crowdRadius(len(group))
	// The mean distance from the middle of a full circle is two thirds of its radius.
	squeeze := min((radius * 2 / 3).Div(fixed.Num(spread/n)), fixed.One)
	for _, u := range group {
		offset := fixed.Vec{}.Toward(u.pos.Sub(middle).Scale(squeeze), radius*5/4)
		u.target, u.stuck, u.dest = noTarget, 0, g.clamp(o.place.Add(offset))
		switch o.verb {
		case verbMove:
			u.task = taskMove
		case verbAttackMove:
			u.task = taskAttackMove
		default:
			u.task, u.dest = taskGuard, u.pos
		}
	}
}
