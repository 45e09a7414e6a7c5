package wire

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/internal/record"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
)

// A World is the part of a match's state that is the library's rather than the game's.
// Like the game's, it follows from the log alone. Its slice is never changed in place.
type World struct {
	Tick         clock.Tick
	Playing      Seats
	Surrendered  Seats
	Paused, Over bool
	Stopped      bool // it is over because a player said so
	PausedBy     transport.Seat
	// What the game has been told, which lags during a pause.
	toldPlaying, toldSurrendered Seats
	// Pending holds the held states, or the orders that wait for a tick, in order of seat.
	Pending []Part
}

func (w *World) walk(c *coder) {
	number(c, &w.Tick, clock.Tick(MaxTurn))
	for _, s := range []*Seats{&w.Playing, &w.Surrendered, &w.toldPlaying, &w.toldSurrendered} {
		number(c, s, PlayerSeats)
	}
	c.flags(&w.Paused, &w.Over, &w.Stopped)
	c.seat(&w.PausedBy)
	list(c, &w.Pending, MaxPlayers*MaxQueued, (*Part).walk)
}

// Apply takes in a turn and returns the events that it causes.
func (w *World) Apply(t Turn, held bool) []match.Event {
	var events []match.Event
	tell := func(k match.EventKind, seats Seats) {
		for seat := range seats.All() {
			events = append(events, match.Event{Kind: k, Tick: w.Tick, Seat: seat})
		}
	}
	if t.Reseats {
		tell(match.EventLeft, w.Playing&^t.Roster)
		tell(match.EventJoined, t.Roster&^w.Playing)
		w.Playing = t.Roster
		w.Pending = slices.DeleteFunc(slices.Clone(w.Pending), func(p Part) bool { return !w.Playing.Has(p.Seat) })
	}
	for _, p := range t.Parts {
		if !w.Playing.Has(p.Seat) {
			continue
		}
		switch {
		case p.Acts&ActPause != 0 && !w.Paused:
			w.Paused, w.PausedBy = true, p.Seat
			tell(match.EventPaused, Only(p.Seat))
		case p.Acts&ActResume != 0 && w.Paused:
			w.Paused, w.PausedBy = false, 0
			tell(match.EventResumed, Only(p.Seat))
		}
		if p.Acts&ActStop != 0 && !w.Stopped {
			w.Over, w.Stopped = true, true
			tell(match.EventStopped, Only(p.Seat))
		}
		if p.Acts&ActSurrender != 0 {
			tell(match.EventSurrendered, Only(p.Seat)&^w.Surrendered)
			w.Surrendered |= Only(p.Seat)
		}
		if !held || p.Acts&ActHold != 0 {
			w.queue(p, held)
		}
	}
	return events
}

// queue puts a part's data after its seat's other orders, or in place of its held state.
func (w *World) queue(p Part, replace bool) {
	from := 0
	for from < len(w.Pending) && w.Pending[from].Seat < p.Seat {
		from++
	}
	to := from
	for to < len(w.Pending) && w.Pending[to].Seat == p.Seat {
		to++
	}
	if !replace {
		// An honest peer stops sending orders once it sees a pause, long before this bound.
		if Weight(w.Pending[from:to]) > MaxQueued {
			return
		}
		from = to
	}
	var added []Part
	if len(p.Data) > 0 {
		added = []Part{{Seat: p.Seat, Data: p.Data}}
	}
	w.Pending = slices.Concat(w.Pending[:from], added, w.Pending[to:])
}

// Next returns the game's next tick, and counts it.
func (w *World) Next(held bool) *record.Step {
	s := &record.Step{
		Joined:      (w.Playing &^ w.toldPlaying).List(),
		Left:        (w.toldPlaying &^ w.Playing).List(),
		Surrendered: (w.Surrendered &^ w.toldSurrendered).List(),
	}
	w.Tick++
	w.toldPlaying, w.toldSurrendered = w.Playing, w.Surrendered
	var rest []Part
	for _, p := range w.Pending {
		last := len(s.Inputs) - 1
		switch {
		case last < 0 || s.Inputs[last].Seat != p.Seat:
			s.Inputs = append(s.Inputs, record.Input{Seat: p.Seat, Data: p.Data})
		case len(s.Inputs[last].Data)+len(p.Data) > MaxInput || len(rest) > 0 && rest[len(rest)-1].Seat == p.Seat:
			rest = append(rest, p)
		default:
			s.Inputs[last].Data = slices.Concat(s.Inputs[last].Data, p.Data)
		}
	}
	if !held {
		w.Pending = rest
	}
	return s
}

// A Frame is a match after some number of turns. Nothing in it changes, except that old frames lose their state.
type Frame struct {
	At       TurnNo
	World    World
	State    []byte // the game, encoded
	Checksum uint64 // of state
	Sum      uint64 // of state and world

	// How it came from the frame before. A frame that was loaded has none of this.
	Loaded bool
	Turn   Turn
	Step   *record.Step // of tick World.Tick-1; nil in a pause
	Events []match.Event
}

// FirstFrame returns the frame before the first turn, given the encoded game. from is the world of the match that
// this one goes on from, or else zero. The first step tells the game of any difference in its players.
func FirstFrame(game []byte, from World, players []match.Player) Frame {
	w := World{Tick: from.Tick, Surrendered: from.Surrendered, toldPlaying: from.toldPlaying, toldSurrendered: from.toldSurrendered}
	for _, p := range players {
		w.Playing |= Only(p.Seat)
	}
	if w.Tick == 0 && from.Playing == 0 {
		w.toldPlaying = w.Playing
	}
	for _, p := range from.Pending {
		if w.Playing.Has(p.Seat) {
			w.Pending = append(w.Pending, p)
		}
	}
	f := Frame{Loaded: true, World: w, State: game, Checksum: state.Sum(game)}
	f.Seal()
	return f
}

// Seal works out sum.
func (f *Frame) Seal() {
	c := coder{buf: make([]byte, 0, 64)}
	f.World.walk(&c)
	f.Sum = xxh3.HashSeed(c.buf, f.Checksum)
}

// walk visits a frame as a snapshot. One that does not match its own sum is refused.
func (f *Frame) walk(c *coder) {
	c.turnNo(&f.At)
	f.World.walk(c)
	c.bytes(&f.State, state.MaxSize)
	sum := f.Sum
	if c.hash(&sum); c.reading {
		f.Loaded, f.Checksum = true, state.Sum(f.State)
		f.Seal()
		c.require(f.Sum == sum)
	}
}
