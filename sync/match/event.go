package match

import (
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

// An Event is something to tell the player.
type Event struct {
	Kind EventKind
	// Tick is the same for everyone in events that name a Seat.
	Tick clock.Tick
	// Seat is who left, joined, paused, resumed or surrendered, and otherwise [transport.NoSeat].
	Seat   transport.Seat
	Desync *Desync // for EventDesync
	Err    error   // for EventWarning
}

// An EventKind says what an [Event] is about.
type EventKind uint8

const (
	// EventStarted comes once, when this peer begins to run the match.
	EventStarted EventKind = iota
	// EventLeft means that a player said goodbye or was dropped.
	EventLeft
	// EventJoined means that a player is back, or new.
	EventJoined
	// EventPaused means that a player paused the match.
	EventPaused
	// EventResumed means that a player ended the pause.
	EventResumed
	// EventSurrendered means that a player gave up.
	EventSurrendered
	// EventForked means that this peer goes on without a majority, for good.
	EventForked
	// EventDesync means that the games were found to differ.
	EventDesync
	// EventRestored means that this peer's game was replaced by the majority's.
	EventRestored
	// EventWarning means that something failed that the match can do without, such as its recording.
	EventWarning
	// EventStopped means that a player ended the match for all, to go on with it another time.
	EventStopped
)

func (k EventKind) String() string {
	return nameOf([]string{"started", "left", "joined", "paused", "resumed", "surrendered", "forked", "desync", "restored", "warning", "stopped"}, k)
}

// A Desync says where the games first differed.
type Desync struct {
	Tick clock.Tick
	// Seats lists who differs from the majority, or everyone if there is none.
	// If Inputs is set, it lists who sent different input to different peers.
	Seats []transport.Seat
	// Inputs says that the peers did not run the same input, so the game itself is not at fault.
	Inputs bool
	// Field is the first that differs, such as "units[17].hp". It is empty if the states could not be compared.
	Field string
	// Report is the path of a text file with the details, if the engine was given a folder.
	Report string
}
