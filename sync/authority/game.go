// Package authority runs a match in which one peer simulates and the others are shown the result.
// The game need not be deterministic, and players can be kept from seeing parts of it.
//
// The authority runs a [Game] and describes its world as entities. Clients send input and receive
// the entities, in one of two ways: see [Snapshot] and [State]. What a player owns is predicted, so
// that it responds at once, and everything else is drawn a little in the past, smoothly. The
// authority may be a player or a dedicated server, and clients need a link to it alone.
//
// Every peer calls [Start], and then on each frame gives its input, calls [Session.Update] and
// draws [Session.Entities]. The package does not know the lobby: it is handed a live mesh.
package authority

import (
	"math"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

// Limits. Input past them is refused with [ErrTooLarge]; a world past them ends the match.
const (
	MaxPlayers  = 16
	MaxKinds    = 256
	MaxProps    = 16      // of one kind
	MaxEntities = 1 << 17 // in the world
	MaxControl  = 128     // bytes
	MaxCommand  = 4096    // bytes
	MaxSubjects = 10240   // entities that one command names
)

// A Game is the simulation. Only the authority has one, and calls it only inside [Session.Update].
type Game interface {
	// Advance runs one tick.
	Advance(Step)
	// Describe appends all that exists now to w, which is empty.
	Describe(w *World)
}

// A Step is the input to one tick. Its slices are valid only during Advance.
type Step struct {
	Tick clock.Tick // from 0
	// Joined are players who are new or back; those who start the match are not among them.
	// If the mesh gives an absent player's seat to a newcomer, the newcomer takes over that seat here too.
	Joined, Left []transport.Seat
	Controls     []Control // one for each player who is there, by ascending seat
	Commands     []Command
}

// A Control is what a player is holding, such as a direction. If it is late, the last one stands in.
type Control struct {
	Seat transport.Seat
	Data []byte // empty until the player first sets it
}

// A Command is an order that takes effect exactly once.
type Command struct {
	Seat transport.Seat
	// Entities are those that it is for, in ascending order. The authority strikes out any that the
	// seat does not own, and drops the command if that leaves none.
	Entities []ID
	Data     []byte
	// Saw is what the player was looking at, on an authority with [Config.Rewind].
	Saw Sight
}

// A World is a Game's description of itself.
type World struct {
	// Entities may be in any order, but ascending order of ID is quickest.
	Entities []Entity
	// Events are what happened in the last tick and leaves no trace, such as a spark. They are sent
	// once and may be lost. Their ID is not sent.
	Events []Entity
	// Over ends the match, unless Config.Ticks is set.
	Over bool
}

// An ID names an entity for as long as it exists. Close numbers cost fewer bits.
type ID uint32

// An Entity is one thing in the world.
type Entity struct {
	ID    ID
	Kind  int            // an index into Config.Kinds
	Owner transport.Seat // transport.NoSeat if no player's; note that the zero value is seat 0
	Pos   Vec
	Props [MaxProps]float32 // as its kind declares them; the latest values always arrive in the end
}

// A Vec is a place or a velocity, in the game's own units. A height can be a property.
type Vec struct{ X, Y float32 }

func (v Vec) add(w Vec) Vec       { return Vec{v.X + w.X, v.Y + w.Y} }
func (v Vec) sub(w Vec) Vec       { return Vec{v.X - w.X, v.Y - w.Y} }
func (v Vec) scale(k float64) Vec { return Vec{v.X * float32(k), v.Y * float32(k)} }
func (v Vec) length() float64     { return math.Sqrt(float64(v.X*v.X + v.Y*v.Y)) }

// A Sighting is an entity as a player should see it now.
type Sighting struct {
	Entity
	Velocity  Vec     // a second, over the next tick
	Heading   float32 // of its latest motion, in radians from the X axis toward the Y axis
	Predicted bool    // it is the player's own, and is shown ahead of the authority
}

// A Kind declares one type of entity or event.
type Kind struct {
	Props []Prop
	// Predicted entities are moved by Config.Predict on their owner's computer.
	Predicted bool
	// Tolerance is how far, in State mode, an entity may stray from the straight line on which
	// clients move it before they are told. Zero keeps it within Config.Precision. At rest it is exact.
	Tolerance float32
}

// A Prop declares a number. It is clamped to its range, rounded to a step, and sent in as few bits
// as that leaves: a Prop{Max: 1} takes one.
type Prop struct {
	Min, Max float32
	Step     float32 // 0 means 1
	Private  bool    // only the entity's owner is told; others see Min
}
