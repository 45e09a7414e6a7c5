package skirmish

import (
	"math"
	"strings"

	"github.com/muster/muster/sync/fixed"
	"github.com/muster/muster/transport"
)

// A Pos is a place on the map, in world units.
type Pos struct{ X, Y float32 }

func posOf(v fixed.Vec) Pos { return Pos{float32(v.X.Float()), float32(v.Y.Float())} }

func (p Pos) vec() fixed.Vec {
	num := func(x float32) fixed.Num {
		if !(x > 0) { // also catches NaN
			return 0
		}
		return fixed.Num(min(x, 1000) * float32(fixed.One))
	}
	return fixed.Vec{X: num(p.X), Y: num(p.Y)}
}

func (p Pos) dist(q Pos) float32 { return float32(math.Hypot(float64(p.X-q.X), float64(p.Y-q.Y))) }

// A View is what one seat sees at one tick. Nothing changes it once it is made.
type View struct {
	Tick     int
	TickRate int
	Size     float32 // the map runs from 0 to Size both ways
	Me       int     // an index into Sides, or -1 when watching
	Sides    []Side
	Units    []Unit // in ascending order of ID
	Points   []Point
	Shots    []Shot
	Deaths   []Death
	Fog      *Fog // nil when everything is visible
	Goal     int  // the score that wins
	Over     bool
	Winner   int // the winning team; 0 for a draw, or while the match runs
}

// A Side is a player or a computer, with its base.
type Side struct {
	Seat        transport.Seat // -1 for a computer
	Name        string
	Color       int
	Team        int        // never 0; sides with the same team are allies
	Computer    Difficulty // 0 for a person
	Away        bool       // a computer minds the army
	Won         bool       // the match is over, its team won, and its player is there to see it
	Defeated    bool
	Surrendered bool
	Base, Rally Pos
	BaseHealth  float32 // 0 to 1
	Producing   Kind
	Progress    float32 // 0 to 1, toward the next unit
	Units       int
	UnitCap     int
	Points      int
	Score       int // of the whole team
	Stats       Stats
}

// Commander says who leads the side now: its Name, or the computer in place of a player who has left.
func (s Side) Commander() string {
	if s.Away && !s.Defeated {
		return "Computer (for " + s.Name + ")"
	}
	return s.Name
}

// A Unit is one fighter.
type Unit struct {
	ID        UnitID
	Side      int
	Kind      Kind
	Prev, Pos Pos     // a tick ago, and now
	Dest      Pos     // where it was sent; Pos for other sides' units
	Heading   float32 // radians
	Health    float32 // 0 to 1
}

// At returns where to draw the unit, a fraction alpha of the way through a tick.
func (u Unit) At(alpha float64) Pos {
	a := float32(alpha)
	return Pos{u.Prev.X + (u.Pos.X-u.Prev.X)*a, u.Prev.Y + (u.Pos.Y-u.Prev.Y)*a}
}

// A Point is a place to capture.
type Point struct {
	Pos             Pos
	Owner, Capturer int     // a side, or -1
	Progress        float32 // 0 to 1, of the capture
	Contested       bool
}

// A Shot is a recent blow or arrow.
type Shot struct {
	From, To Pos
	Side     int
	Kind     Kind
	Age      float32 // 0 to 1, over a quarter of a second
}

// A Death is where a unit lately fell.
type Death struct {
	Pos  Pos
	Side int
	Age  float32 // 0 to 1, over half a second
}

// Fog says which square cells of the map are in sight.
type Fog struct {
	Cell    float32
	Width   int
	Visible []bool // Width rows of Width cells
}

// Sees reports whether a place is in sight. With no fog, all are.
func (f *Fog) Sees(p Pos) bool {
	if f == nil {
		return true
	}
	x, y := int(p.X/f.Cell), int(p.Y/f.Cell)
	return x >= 0 && y >= 0 && x < f.Width && y < f.Width && f.Visible[y*f.Width+x]
}

// Select returns the viewer's units in the box with corners a and b.
func (v *View) Select(a, b Pos) (ids []UnitID) {
	inside := func(x, a, b float32) bool { return x >= min(a, b)-UnitRadius && x <= max(a, b)+UnitRadius }
	for _, u := range v.Units {
		if u.Side == v.Me && inside(u.Pos.X, a.X, b.X) && inside(u.Pos.Y, a.Y, b.Y) {
			ids = append(ids, u.ID)
		}
	}
	return ids
}

// UnitAt returns the nearest unit whose edge is within slack of p.
func (v *View) UnitAt(p Pos, slack float32) (found Unit, ok bool) {
	best := UnitRadius + slack
	for _, u := range v.Units {
		if d := u.Pos.dist(p); d <= best {
			found, ok, best = u, true, d
		}
	}
	return found, ok
}

// Command returns the order that a right click means: to attack the enemy there, or else to fight
// a way there. With nothing selected it moves the rally point.
func (v *View) Command(ids []UnitID, at Pos) []byte {
	if v.Me < 0 {
		return nil
	}
	if len(ids) == 0 {
		return Rally(at)
	}
	if u, ok := v.UnitAt(at, UnitRadius); ok && v.Sides[u.Side].Team != v.Sides[v.Me].Team {
		return Attack(ids, u.ID)
	}
	return AttackMove(ids, at)
}

// Outcome says who won, or is empty while the match runs.
func (v *View) Outcome() string {
	if !v.Over {
		return ""
	}
	var names []string
	for _, s := range v.Sides {
		if s.Team == v.Winner && (!s.Away || !s.Defeated) {
			names = append(names, s.Commander())
		}
	}
	switch last := len(names) - 1; last {
	case -1:
		return "Draw"
	case 0:
		return names[0] + " wins"
	default:
		return strings.Join(names[:last], ", ") + " and " + names[last] + " win"
	}
}
