package lockstep

import (
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
)

// A Game is a deterministic simulation: equal states given equal steps stay equal, on any computer.
//
// A Game that also has a method Over() bool ends the match at the first tick after which it returns true.
type Game interface {
	// Advance runs one tick.
	Advance(Step)
	// State walks everything that Advance reads or writes. The one walk saves, loads, checksums and diffs.
	State(*state.Codec)
}

// A Step is everything that happens to a Game in one tick. Its slices are in ascending order of seat,
// and are valid only during Advance.
type Step struct {
	Tick clock.Tick
	// Inputs holds the input of each player who has any in this tick.
	Inputs []Input
	// Joined, Left and Surrendered take effect before Inputs. Those who start the match are not in Joined.
	Joined, Left, Surrendered []transport.Seat
	// Guess says that some input has not come yet, so the tick is run again if that turns out otherwise. Without it
	// the tick is final. Again says that this computer has run the tick before. They are for sounds and the like,
	// and differ between computers, so the game's state must not depend on them.
	Guess, Again bool
}

// An Input is what one player does in one tick: their held state, or the orders submitted for that tick,
// concatenated. The library vouches for Seat; Data is whatever that player sent, so check it.
type Input struct {
	Seat transport.Seat
	Data []byte
}
