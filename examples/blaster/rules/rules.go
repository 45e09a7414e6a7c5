// Package rules is the simulation of Blaster. Only the authority runs all of it, so it is free to
// use floats, maps and unseeded randomness.
package rules

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/transport"
)

// Sizes are in pixels, and speeds in pixels a tick.
const (
	Version       = "2"
	TickRate      = 60
	Width, Height = 800, 560
	Radius        = 14
	PillarRadius  = 36
	Sight         = 300
	FullHealth    = 3
	Goal          = 5
	// Rewind makes up for about 250 ms of round trip.
	Rewind = 400 * time.Millisecond

	speed       = 3
	headroom    = 50 // for the scores and a name
	reloadTicks = 20
	boltTicks   = 6  // for which a shot is seen
	shieldTicks = 30 // after a spawn; longer than Rewind, so nobody is hit where they fell
)

// The kinds of entity, and one of event.
const (
	Avatar = iota
	Score
	Bolt
	Spark
)

// Kinds declares them. The one property of an avatar is its health, and of a score its points.
// A bolt strikes at once, and its two are where it ends.
var Kinds = []authority.Kind{
	Avatar: {Predicted: true, Props: []authority.Prop{{Max: FullHealth}}},
	Score:  {Props: []authority.Prop{{Max: Goal}}},
	Bolt:   {Props: []authority.Prop{{Min: -Sight, Max: Width + Sight}, {Min: -Sight, Max: Height + Sight}}},
	Spark:  {},
}

// Pillars stop avatars and bolts.
var Pillars = []authority.Vec{{X: 200, Y: 170}, {X: 600, Y: 170}, {X: 400, Y: 280}, {X: 200, Y: 390}, {X: 600, Y: 390}}

// A control is one byte of these bits. A command fires, and is one byte of direction in 256ths of a turn.
const (
	Left = 1 << iota
	Right
	Up
	Down
)

func distance(a, b authority.Vec) float32 {
	return float32(math.Hypot(float64(a.X-b.X), float64(a.Y-b.Y)))
}

func toward(angle float64, length float32) authority.Vec {
	return authority.Vec{X: float32(math.Cos(angle)) * length, Y: float32(math.Sin(angle)) * length}
}

// walk is shared by the authority and the prediction, which is why they agree.
func walk(p *authority.Vec, control []byte) {
	if len(control) != 1 {
		return
	}
	held := func(bit byte) float64 { return float64(control[0] & bit / bit) }
	if dx, dy := held(Right)-held(Left), held(Down)-held(Up); dx != 0 || dy != 0 {
		step := toward(math.Atan2(dy, dx), speed)
		p.X, p.Y = min(max(p.X+step.X, Radius), Width-Radius), min(max(p.Y+step.Y, headroom), Height-Radius)
	}
	for _, pillar := range Pillars {
		if distance(*p, pillar) < PillarRadius+Radius {
			out := toward(math.Atan2(float64(p.Y-pillar.Y), float64(p.X-pillar.X)), PillarRadius+Radius)
			p.X, p.Y = pillar.X+out.X, pillar.Y+out.Y
		}
	}
}

// Predict moves the player's own avatar. Shots and hits wait for the authority.
func Predict(own []authority.Entity, control []byte, _ []authority.Command) {
	for i := range own {
		walk(&own[i].Pos, control)
	}
}

// AvatarID names a seat's avatar.
func AvatarID(seat transport.Seat) authority.ID { return authority.ID(seat) }

// A World is the match.
type World struct {
	players map[transport.Seat]*player
	bolts   []bolt
	sparks  []authority.Entity
	lastID  authority.ID
}

type player struct {
	pos                           authority.Vec
	health, score, reload, shield int
	away                          bool
}

type bolt struct {
	authority.Entity
	ticksLeft int
}

// New returns a world with these players in it.
func New(seats []transport.Seat) *World {
	w := &World{players: map[transport.Seat]*player{}, lastID: 2 * transport.MaxMembers}
	w.Advance(authority.Step{Joined: seats})
	return w
}

// Config describes Blaster to the library.
func (w *World) Config() authority.Config {
	return authority.Config{
		Mode: authority.State, Kinds: Kinds, Predict: Predict, Interest: w.Interest,
		TickRate: TickRate, SendRate: 30, Precision: 0.25, Rewind: Rewind,
	}
}

func (p *player) spawn() {
	p.pos, p.health = authority.Vec{X: 40 + rand.Float32()*(Width-80), Y: 60 + float32(rand.IntN(2))*(Height-120)}, FullHealth
	p.shield = shieldTicks
}

// Advance runs one tick.
func (w *World) Advance(s authority.Step) {
	for _, seat := range s.Left {
		w.players[seat].away = true
	}
	for _, seat := range s.Joined {
		if w.players[seat] == nil {
			w.players[seat] = new(player)
		}
		w.players[seat].away = false
		w.players[seat].spawn()
	}
	for _, c := range s.Controls {
		p := w.players[c.Seat]
		walk(&p.pos, c.Data)
		p.reload, p.shield = max(p.reload-1, 0), max(p.shield-1, 0)
	}
	for i := range w.bolts {
		w.bolts[i].ticksLeft--
	}
	w.bolts, w.sparks = slices.DeleteFunc(w.bolts, func(b bolt) bool { return b.ticksLeft == 0 }), w.sparks[:0]
	for _, c := range s.Commands {
		if p := w.players[c.Seat]; p.reload == 0 && len(c.Data) == 1 {
			w.lastID, p.reload = w.lastID+1, reloadTicks
			end := w.fire(c)
			e := authority.Entity{ID: w.lastID, Kind: Bolt, Owner: c.Seat, Pos: p.pos, Props: [authority.MaxProps]float32{end.X, end.Y}}
			w.bolts = append(w.bolts, bolt{e, boltTicks})
			w.sparks = append(w.sparks, authority.Entity{Kind: Spark, Owner: transport.NoSeat, Pos: end})
		}
	}
}

// fire follows a shot until it strikes something or is out of sight, and returns where that is.
func (w *World) fire(c authority.Command) authority.Vec {
	const stride = 4
	at, step := w.players[c.Seat].pos, toward(float64(c.Data[0])*math.Pi/128, stride)
	for range Sight / stride {
		at.X, at.Y = at.X+step.X, at.Y+step.Y
		if w.hit(c, at) || slices.ContainsFunc(Pillars, func(p authority.Vec) bool { return distance(p, at) < PillarRadius }) {
			break
		}
	}
	return at
}

// hit reports whether the shooter saw someone at a place, and does the damage.
func (w *World) hit(c authority.Command, at authority.Vec) bool {
	for seat, p := range w.players {
		pos, seen := c.Saw.Pos(AvatarID(seat))
		if !seen {
			pos = p.pos
		}
		if seat != c.Seat && !p.away && p.shield == 0 && distance(pos, at) < Radius+4 {
			if p.health--; p.health == 0 {
				w.players[c.Seat].score++
				p.spawn()
			}
			return true
		}
	}
	return false
}

// Describe lists what exists.
func (w *World) Describe(out *authority.World) {
	type props = [authority.MaxProps]float32
	for seat, p := range w.players {
		id := AvatarID(seat)
		out.Entities = append(out.Entities, authority.Entity{ID: transport.MaxMembers + id, Kind: Score, Owner: seat, Props: props{float32(p.score)}})
		if !p.away {
			out.Entities = append(out.Entities, authority.Entity{ID: id, Kind: Avatar, Owner: seat, Pos: p.pos, Props: props{float32(p.health)}})
		}
		out.Over = out.Over || p.score >= Goal
	}
	for _, b := range w.bolts {
		out.Entities = append(out.Entities, b.Entity)
	}
	out.Events = append(out.Events, w.sparks...)
}

// Interest keeps from a player whatever is out of sight. Spectators see everything.
func (w *World) Interest(seat transport.Seat, e *authority.Entity) float32 {
	if p := w.players[seat]; seat == transport.NoSeat || e.Kind == Score || p != nil && distance(p.pos, e.Pos) <= Sight {
		return 1
	}
	return 0
}
