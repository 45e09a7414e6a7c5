package skirmish

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/muster/muster/sync/fixed"
	"github.com/muster/muster/transport"
)

// A Player is a person in the match. Name and Color are only shown, and are in no checksum.
type Player struct {
	Seat  transport.Seat
	Name  string
	Color int // an index into the window's palette
	Team  int // 0 plays alone
}

// New sets up a match. Every peer must give the same settings and players, in any order.
// If all are on one team they get a computer opponent, or with no room for one, each plays alone.
func New(s Settings, players []Player) (*Game, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	if n := len(players) + len(s.Computers); n == 0 || n > MaxPlayers {
		return nil, fmt.Errorf("cannot start with %d players, computers included: Skirmish takes 1 to %d", n, MaxPlayers)
	}
	g := &Game{rate: rate(s.Rate()), endless: s.Endless, fog: s.Fog, rand: fixed.NewRand(s.Seed), players: map[transport.Seat]Player{}}
	for _, p := range slices.SortedFunc(slices.Values(players), func(a, b Player) int { return cmp.Compare(a.Seat, b.Seat) }) {
		if _, taken := g.players[p.Seat]; taken || p.Seat < 0 {
			return nil, fmt.Errorf("seat %d is not valid or has two players: give each player a seat of their own", p.Seat)
		}
		if err := checkTeam(p.Team); err != nil {
			return nil, err
		}
		g.players[p.Seat] = p
		g.sides = append(g.sides, side{seat: p.Seat, team: uint8(p.Team)})
	}
	for _, c := range s.Computers {
		g.sides = append(g.sides, side{seat: noSeat, team: uint8(c.Team), computer: cmp.Or(c.Difficulty, Normal)})
	}
	g.formTeams()
	total := cmp.Or(s.Units, defaultArmy*len(g.sides))
	g.army = total / len(g.sides)
	g.drawMap(total)
	for i := range g.sides {
		n := g.army
		if i < total%len(g.sides) {
			n++
		}
		g.deploy(i, n)
	}
	return g, nil
}

func (g *Game) formTeams() {
	g.numberTeams()
	if bits.OnesCount8(uint8(g.allies(0))) < len(g.sides) {
		return
	}
	if len(g.sides) < MaxPlayers {
		g.sides = append(g.sides, side{seat: noSeat, computer: Normal})
	} else {
		for i := range g.sides {
			g.sides[i].team = 0
		}
	}
	g.numberTeams()
}

// numberTeams gives each side that plays alone a team number of its own.
func (g *Game) numberTeams() {
	for i := range g.sides {
		for team := uint8(1); g.sides[i].team == 0; team++ {
			if !slices.ContainsFunc(g.sides, func(s side) bool { return s.team == team }) {
				g.sides[i].team = team
			}
		}
	}
}

func (g *Game) centre() fixed.Vec { return fixed.Vec{X: g.size / 2, Y: g.size / 2} }

// onRing returns the place at an angle and a percentage of the bases' distance from the centre.
func (g *Game) onRing(a fixed.Angle, percent int) fixed.Vec {
	return g.centre().Add(a.Vec().Scale(g.size.Mul(fixed.Ratio(41*percent, 100*100))))
}

// drawMap cuts the map like a cake, into one equal slice for each side, with allies side by side.
// A slice has a base, a point near it and a point on its border; the centre has one more.
func (g *Game) drawMap(units int) {
	n := len(g.sides)
	const roomPerUnit = 12
	g.size = fixed.Int(max(110+10*n, (fixed.Ratio(units*roomPerUnit, 100).Sqrt() * 10).Floor()))
	order := make([]int, n)
	largestTeam := 0
	for i := range order {
		order[i] = i
		largestTeam = max(largestTeam, bits.OnesCount8(uint8(g.allies(i))))
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(g.sides[a].team, g.sides[b].team) })
	// A team that holds its own slices and the centre wins in five minutes.
	g.goal = int32(300 * (2*largestTeam + 1))

	slice := 1 << 16 / n
	start, twist := g.rand.Angle(), fixed.Angle(g.rand.IntN(slice/4)-slice/8)
	near, border := 50+g.rand.IntN(10), 68+g.rand.IntN(10)
	g.points = []point{newPoint(g.centre())}
	for place, i := range order {
		a := start + fixed.Angle(place<<16/n)
		g.found(i, a)
		g.points = append(g.points, newPoint(g.onRing(a+twist, near)), newPoint(g.onRing(a+fixed.Angle(slice/2), border)))
	}
}

func (g *Game) found(i int, at fixed.Angle) {
	s := &g.sides[i]
	s.base, s.health = g.onRing(at, 100), baseHealth
	s.rally = s.base.Toward(g.centre(), 3*baseRadius)
}

// deploy adds a side's first units, in a sunflower spiral in front of its base.
func (g *Game) deploy(i, n int) {
	const goldenAngle = 25033
	s := &g.sides[i]
	middle := s.base.Toward(g.centre(), baseRadius+2*unitWidth+crowdRadius(n))
	facing := g.centre().Sub(s.base).Angle()
	for k := range n {
		at := middle.Add((facing + fixed.Angle(k*goldenAngle)).Vec().Scale(crowdRadius(k + 1)))
		u := g.recruit(i, g.clamp(at))
		u.facing = facing.Vec()
		g.units = append(g.units, u)
	}
	g.vision.forget()
}

// crowdRadius returns the radius of a circle in which n units stand at ease.
func crowdRadius(n int) fixed.Num { return fixed.Int(n).Sqrt() * 7 / 10 }

// settle founds a side for a latecomer, as far from the other bases as the ring allows.
func (g *Game) settle(seat transport.Seat) {
	var best fixed.Angle
	var widest fixed.Num
	for a := 0; a < 1<<16; a += 1 << 10 {
		gap := fixed.Max
		for _, s := range g.sides {
			gap = min(gap, s.base.Dist(g.onRing(fixed.Angle(a), 100)))
		}
		if gap > widest {
			best, widest = fixed.Angle(a), gap
		}
	}
	g.sides = append(g.sides, side{seat: seat})
	g.numberTeams()
	g.found(len(g.sides)-1, best)
	g.deploy(len(g.sides)-1, g.army)
}

// clamp returns the nearest place on the map where a unit can stand.
func (g *Game) clamp(p fixed.Vec) fixed.Vec {
	const margin = unitWidth / 2
	return fixed.Vec{X: min(max(p.X, margin), g.size-margin), Y: min(max(p.Y, margin), g.size-margin)}
}
