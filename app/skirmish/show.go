package skirmish

import (
	"fmt"
	"math"
	"slices"

	"github.com/muster/muster/sync/fixed"
	"github.com/muster/muster/transport"
)

// An effect is a shot or a death, kept for a moment to be drawn.
type effect struct {
	tick     int
	death    bool
	side     uint8
	kind     Kind
	from, to fixed.Vec
}

// age runs from 0 to 1 over the time for which the effect is shown.
func (e effect) age(now int, r rate) float32 {
	if e.death {
		return float32(now-e.tick) / float32(r.ticks(500))
	}
	return float32(now-e.tick) / float32(r.ticks(250))
}

// fade forgets the effects that are over.
func (g *Game) fade() {
	g.effects = slices.DeleteFunc(g.effects, func(e effect) bool { return e.age(g.tick, g.rate) >= 1 })
}

// View returns what a seat sees now. A seat with no side watches, and sees everything.
func (g *Game) View(seat transport.Seat) *View {
	v := &View{
		Tick: g.tick, TickRate: int(g.rate), Size: float32(g.size.Float()), Me: g.sideOf(seat),
		Goal: int(g.goal), Over: g.over, Winner: int(g.winner),
		Sides: g.showSides(), Units: make([]Unit, 0, len(g.units)),
	}
	if g.fog && v.Me >= 0 && !g.over {
		v.Fog = g.sight().show(v.Me)
	}
	for i := range g.units {
		u := &g.units[i]
		shown := Unit{
			ID: u.id, Side: u.id.side(), Kind: u.kind, Prev: posOf(u.prev), Pos: posOf(u.pos), Dest: posOf(u.pos),
			Heading: float32(math.Atan2(u.facing.Y.Float(), u.facing.X.Float())),
			Health:  float32(u.health) / float32(specs[u.kind].health),
		}
		if shown.Side == v.Me {
			shown.Dest = posOf(u.dest)
		}
		if v.Fog.Sees(shown.Pos) {
			v.Units = append(v.Units, shown)
		}
	}
	for _, p := range g.points {
		v.Points = append(v.Points, Point{
			Pos: posOf(p.pos), Owner: int(p.owner), Capturer: int(p.capturer),
			Progress: float32(p.progress) / float32(g.rate.captureWork()), Contested: p.contested,
		})
	}
	for _, e := range g.effects {
		switch age := e.age(g.tick, g.rate); {
		case age >= 1 || !v.Fog.Sees(posOf(e.from)):
		case e.death:
			v.Deaths = append(v.Deaths, Death{posOf(e.from), int(e.side), age})
		default:
			v.Shots = append(v.Shots, Shot{posOf(e.from), posOf(e.to), int(e.side), e.kind, age})
		}
	}
	return v
}

func (v *vision) show(side int) *Fog {
	f := &Fog{Cell: float32(fogCell.Float()), Width: v.width, Visible: make([]bool, len(v.seen))}
	for i, sides := range v.seen {
		f.Visible[i] = sides.has(side)
	}
	return f
}

func (g *Game) showSides() []Side {
	taken := map[int]bool{}
	for _, s := range g.sides {
		if p, known := g.players[s.seat]; known {
			taken[p.Color] = true
		}
	}
	sides := make([]Side, len(g.sides))
	computers := 0
	for i, s := range g.sides {
		p, known := g.players[s.seat]
		if !known || p.Color < 0 {
			for p.Color = 0; taken[p.Color]; p.Color++ {
			}
			taken[p.Color] = true
		}
		if s.seat == noSeat {
			computers++
			p.Name = fmt.Sprintf("Computer %d (%s)", computers, s.computer)
		} else if p.Name == "" {
			p.Name = fmt.Sprintf("Player %d", s.seat+1)
		}
		sides[i] = Side{
			Seat: s.seat, Name: p.Name, Color: p.Color, Team: int(s.team), Computer: s.computer,
			Away: s.away, Won: g.over && s.team == g.winner && !s.away, Defeated: s.health == 0, Surrendered: s.surrendered,
			Base: posOf(s.base), Rally: posOf(s.rally), BaseHealth: float32(s.health) / baseHealth,
			Producing: s.producing, Progress: float32(s.work) / float32(g.rate.buildWork()),
			Units: len(g.unitsOf(i)), UnitCap: g.unitCap(), Points: g.held(1 << i), Score: int(s.score), Stats: s.stats,
		}
	}
	return sides
}
