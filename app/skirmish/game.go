// Package skirmish is the rules of the demo game, a small real-time strategy game for two to eight.
//
// Each side has a base that builds units. Held points add to a team's score and speed up its
// building; a team wins by reaching the goal or by razing every enemy base. The simulation is
// deterministic and changes only through orders, joins and leaves. The package does not draw and
// does not know the lobby: it hands out immutable Views.
package skirmish

import (
	"slices"

	"github.com/muster/muster/sync/fixed"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport"
)

// A Game is one match. It is a [lockstep.Game] whose input is orders, and is not safe for
// concurrent use.
type Game struct {
	// Fixed by New.
	rate         rate
	endless, fog bool
	size         fixed.Num
	army         int // units that a side starts with
	goal         int32

	// The saved state.
	tick   int
	rand   fixed.Rand
	sides  []side
	points []point
	units  []unit // in ascending order of ID
	over   bool
	winner uint8

	// Shown, but neither saved nor read by the rules.
	players map[transport.Seat]Player
	effects []effect

	// Worked out from the state.
	grid   grid
	vision vision
	born   []unit
	spare  []unit
	remap  []int32
}

const noSeat transport.Seat = -1

type side struct {
	seat              transport.Seat
	team              uint8
	computer          Difficulty
	away, surrendered bool
	base, rally       fixed.Vec
	health            int32 // of the base; the side is defeated at 0
	reload            uint16
	producing         Kind
	work              int32 // toward the next unit
	serial            uint32
	score             int32 // of the whole team
	stats             Stats
}

// Stats are a side's figures for the result screen.
type Stats struct{ Built, Kills, Losses, Captures, Orders int }

// A sideSet has one bit for each side.
type sideSet uint8

func (s sideSet) has(side int) bool { return s>>side&1 != 0 }

// allies returns the sides of a side's team, itself included.
func (g *Game) allies(of int) (set sideSet) {
	for i := range g.sides {
		if g.sides[i].team == g.sides[of].team {
			set |= 1 << i
		}
	}
	return set
}

// sideOf returns the side that a seat plays, or -1.
func (g *Game) sideOf(seat transport.Seat) int {
	return slices.IndexFunc(g.sides, func(s side) bool { return s.seat == seat && seat != noSeat })
}

// Over reports whether the match is decided. From then on Advance changes nothing, so peers that
// stop at different ticks still have one checksum.
func (g *Game) Over() bool { return g.over }

// SetName names a player who joined after the start.
func (g *Game) SetName(seat transport.Seat, name string) {
	p, known := g.players[seat]
	if !known {
		p = Player{Seat: seat, Color: -1}
	}
	p.Name = name
	g.players[seat] = p
}

// Advance runs one tick. A computer minds the army of a player who has left, until they return.
func (g *Game) Advance(step lockstep.Step) {
	if g.over {
		return
	}
	g.reseat(step.Joined, step.Left)
	for _, seat := range step.Surrendered {
		g.obey(g.sideOf(seat), Surrender())
	}
	for _, in := range step.Inputs {
		g.obey(g.sideOf(in.Seat), in.Data)
	}
	g.simulate()
}

func (g *Game) reseat(joined, left []transport.Seat) {
	for _, seat := range left {
		if i := g.sideOf(seat); i >= 0 {
			g.sides[i].away = true
		}
	}
	for _, seat := range joined {
		g.join(seat)
	}
}

// join gives a seat its own side back, or else a computer's, or else a new one if there is room.
func (g *Game) join(seat transport.Seat) {
	i := g.sideOf(seat)
	if i < 0 {
		i = slices.IndexFunc(g.sides, func(s side) bool { return s.seat == noSeat && s.health > 0 })
	}
	switch {
	case i >= 0:
		s := &g.sides[i]
		s.seat, s.computer, s.away = seat, 0, false
	case len(g.sides) < MaxPlayers:
		g.settle(seat)
	}
}

func (g *Game) simulate() {
	g.think()
	g.tick++
	g.grid.fill(g.size, g.units)
	g.act()
	g.defendBases()
	g.capture()
	g.produce()
	if g.tick%int(g.rate) == 0 {
		g.score()
		g.heal()
	}
	g.commit()
	g.judge()
	g.fade()
}

// commit ends a tick: units take their new places, the dead go and the newborn come. Until now
// everyone has seen the old places and even the dying have struck, so no side gains by going first.
func (g *Game) commit() {
	g.vision.forget()
	changed := len(g.born) > 0
	for i := range g.units {
		u := &g.units[i]
		u.prev, u.pos = u.pos, u.next
		if g.sides[u.id.side()].health == 0 {
			u.health = 0
		}
		changed = changed || u.health <= 0
	}
	if !changed {
		return
	}
	kept, born := g.spare[:0], g.born
	g.remap = g.remap[:0]
	for i := range g.units {
		u := &g.units[i]
		for ; len(born) > 0 && born[0].id < u.id; born = born[1:] {
			kept = append(kept, born[0])
		}
		if u.health > 0 {
			g.remap = append(g.remap, int32(len(kept)))
			kept = append(kept, *u)
			continue
		}
		g.remap = append(g.remap, noTarget)
		g.sides[u.id.side()].stats.Losses++
		g.effects = append(g.effects, effect{tick: g.tick, death: true, side: uint8(u.id.side()), from: u.pos, to: u.pos})
	}
	g.units, g.spare, g.born = append(kept, born...), g.units, g.born[:0]
	for i := range g.units {
		if u := &g.units[i]; u.target >= 0 {
			u.target = g.remap[u.target]
		}
	}
}

// deserted reports whether a person has lost and none is still playing, so that only computers
// would be left to finish the match.
func (g *Game) deserted() (lost bool) {
	for _, s := range g.sides {
		if s.seat != noSeat && s.health > 0 && !s.away {
			return false
		}
		lost = lost || s.seat != noSeat && s.health == 0
	}
	return lost
}

// judge ends the match when one team is left, one leads at the goal, or the people are all out.
func (g *Game) judge() {
	if g.endless {
		return
	}
	var leader *side
	var rivals, tied bool
	for i := range g.sides {
		s := &g.sides[i]
		switch {
		case s.health == 0:
		case leader == nil:
			leader = s
		case s.team != leader.team:
			rivals = true
			if s.score >= leader.score {
				leader, tied = s, s.score == leader.score
			}
		}
	}
	switch {
	case leader == nil:
		g.over = true
	case !rivals || (leader.score >= g.goal || g.deserted()) && !tied:
		g.over, g.winner = true, leader.team
	case leader.score >= g.goal+g.goal/10 || g.deserted(): // a tie gets a little extra time, not for ever
		g.over = true
	}
}
