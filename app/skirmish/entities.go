package skirmish

import (
	"math"

	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/fixed"
	"github.com/muster/muster/transport"
)

// The kinds of entity and event that Skirmish is made of under an authority.
const (
	entityUnit = iota
	entitySide
	entityPoint
	entityCapture // apart from its point, because fog hides it
	entityResult
	eventShot
	eventDeath
)

// entityID numbers what is not a unit, above every UnitID.
func entityID(kind, index int) authority.ID {
	return authority.ID(makeID(MaxPlayers, uint32(kind<<8|index)))
}

// The properties of each kind, in the order of Game.kinds.
const (
	unitKind = iota
	unitHealth
	unitTask
	unitBusy
	unitDestX
	unitDestY
)

const (
	sideTeam = iota
	sideComputer
	sideAway
	sideSurrendered
	sideHealth
	sideUnits
	sideScore
	sideBuilt
	sideKills
	sideLosses
	sideCaptures
	sideOrders
	sideProducing
	sideProgress
	sideRallyX
	sideRallyY
)

const pointOwner = 0

const (
	captureSide = iota
	captureProgress
	captureContested
)

const resultWinner = 0

const (
	effectSide = iota
	shotKind
	shotX
	shotY
)

func (g *Game) kinds() []authority.Kind {
	type props = []authority.Prop
	private := func(p authority.Prop) authority.Prop {
		p.Private = true
		return p
	}
	var (
		flag     = authority.Prop{Max: 1}
		small    = authority.Prop{Max: 3}
		count    = authority.Prop{Max: 1<<22 - 1}
		fraction = authority.Prop{Max: 1, Step: 1.0 / 63}
		team     = authority.Prop{Max: maxTeam}
		side     = authority.Prop{Min: nobody, Max: MaxPlayers - 1}
		place    = authority.Prop{Max: float32(g.size.Float()), Step: 1.0 / 16}
	)
	return []authority.Kind{
		entityUnit: {
			Predicted: true, Tolerance: UnitRadius / 4,
			Props: props{small, {Max: math.MaxInt8}, private(small), private(flag), private(place), private(place)},
		},
		entitySide: {Props: props{
			team, small, flag, flag, {Max: baseHealth}, count, count, count, count, count, count, count,
			private(small), private(fraction), private(place), private(place),
		}},
		entityPoint:   {Props: props{side}},
		entityCapture: {Props: props{side, fraction, flag}},
		entityResult:  {Props: props{team}},
		eventShot:     {Props: props{side, small, place, place}},
		eventDeath:    {Props: props{side}},
	}
}

type values = [authority.MaxProps]float32

func bit(b bool) float32 {
	if b {
		return 1
	}
	return 0
}

func newEntity(kind, index int, at fixed.Vec, props values) authority.Entity {
	return authority.Entity{ID: entityID(kind, index), Kind: kind, Owner: transport.NoSeat, Pos: authority.Vec(posOf(at)), Props: props}
}

func (u *unit) entity(owner transport.Seat) authority.Entity {
	dest := posOf(u.dest)
	return authority.Entity{
		ID: authority.ID(u.id), Kind: entityUnit, Owner: owner, Pos: authority.Vec(posOf(u.pos)),
		Props: values{
			unitKind: float32(u.kind), unitHealth: float32(u.health),
			unitTask: float32(u.task), unitBusy: bit(u.target != noTarget), unitDestX: dest.X, unitDestY: dest.Y,
		},
	}
}

// unitOf is the reverse of unit.entity. A busy unit gets some target, as a client is not told which.
func unitOf(e *authority.Entity) unit {
	u := unit{
		id: UnitID(e.ID), kind: max(Kind(e.Props[unitKind]), Soldier), health: int16(e.Props[unitHealth]), task: task(e.Props[unitTask]),
		target: noTarget, pos: Pos(e.Pos).vec(), dest: Pos{e.Props[unitDestX], e.Props[unitDestY]}.vec(),
	}
	if e.Props[unitBusy] != 0 {
		u.target = 0
	}
	return u
}

func (g *Game) sideEntity(i int) authority.Entity {
	s := &g.sides[i]
	rally := posOf(s.rally)
	e := newEntity(entitySide, i, s.base, values{
		sideTeam: float32(s.team), sideComputer: float32(s.computer), sideAway: bit(s.away), sideSurrendered: bit(s.surrendered),
		sideHealth: float32(s.health), sideUnits: float32(len(g.unitsOf(i))), sideScore: float32(s.score),
		sideBuilt: float32(s.stats.Built), sideKills: float32(s.stats.Kills), sideLosses: float32(s.stats.Losses),
		sideCaptures: float32(s.stats.Captures), sideOrders: float32(s.stats.Orders), sideProducing: float32(s.producing),
		sideProgress: float32(s.work) / float32(g.rate.buildWork()), sideRallyX: rally.X, sideRallyY: rally.Y,
	})
	e.Owner = s.seat
	return e
}

func (g *Game) sideFrom(e *authority.Entity) side {
	p := &e.Props
	return side{
		seat: e.Owner, team: uint8(p[sideTeam]), computer: Difficulty(p[sideComputer]),
		away: p[sideAway] != 0, surrendered: p[sideSurrendered] != 0,
		base: Pos(e.Pos).vec(), rally: Pos{p[sideRallyX], p[sideRallyY]}.vec(), health: int32(p[sideHealth]),
		producing: Kind(p[sideProducing]), work: int32(p[sideProgress] * float32(g.rate.buildWork())), score: int32(p[sideScore]),
		stats: Stats{int(p[sideBuilt]), int(p[sideKills]), int(p[sideLosses]), int(p[sideCaptures]), int(p[sideOrders])},
	}
}

func (e effect) event() authority.Entity {
	if e.death {
		return newEntity(eventDeath, 0, e.from, values{effectSide: float32(e.side)})
	}
	to := posOf(e.to)
	return newEntity(eventShot, 0, e.from, values{effectSide: float32(e.side), shotKind: float32(e.kind), shotX: to.X, shotY: to.Y})
}

func effectOf(e *authority.Entity, tick int) effect {
	return effect{
		tick: tick, death: e.Kind == eventDeath, side: uint8(int8(e.Props[effectSide])), kind: Kind(e.Props[shotKind]),
		from: Pos(e.Pos).vec(), to: Pos{e.Props[shotX], e.Props[shotY]}.vec(),
	}
}

// Commands turns orders into commands, in which the authority can see whose units are named.
func Commands(orders []byte) (commands []authority.Command) {
	for o, rest, ok := parseOrder(orders); ok; o, rest, ok = parseOrder(rest) {
		c := authority.Command{Data: o.appendHead(nil)}
		for _, id := range o.units {
			c.Entities = append(c.Entities, authority.ID(id))
		}
		commands = append(commands, c)
	}
	return commands
}

func orderOf(c authority.Command) (order, bool) {
	o, _, ok := parseHead(c.Data)
	for _, id := range c.Entities {
		o.units = append(o.units, UnitID(id))
	}
	return o, ok
}
