package match

import (
	"time"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

// A Phase is what a match is doing, as one peer sees it.
type Phase uint8

const (
	// Loading lasts until everyone is ready for the first tick.
	Loading Phase = iota
	// Running is normal play, including short waits for input.
	Running
	// Paused means that a player has paused the match for all.
	Paused
	// Reconnecting means that this peer is cut off from the majority, or from the authority.
	Reconnecting
	// CatchingUp means that this peer is running through ticks that it missed.
	CatchingUp
	// Over means that the match has a [Result].
	Over
)

func (p Phase) String() string {
	return nameOf([]string{"loading", "running", "paused", "reconnecting", "catching up", "over"}, p)
}

// Status is the state of a match after an Update. The caller may keep it.
type Status struct {
	Phase Phase
	// Tick is how many ticks the Game has run, and Confirmed how many of those rest on no guess.
	Tick, Confirmed clock.Tick
	// Changed says that there is something new to draw since the last Update, other than time passing.
	Changed bool
	// Alpha, from 0 to 1, is how far to draw things between their previous place and their current one.
	// Under an authority, which draws things in their place by itself, it is 0.
	Alpha float64
	// Seat is this peer's own, or [transport.NoSeat].
	Seat transport.Seat
	// Playing lists who is in the match now.
	Playing []transport.Seat
	// Waiting lists who has not loaded yet, or whose input the match is waiting for now.
	Waiting []transport.Seat
	// Slow lists who has been late in the last few seconds, worst first.
	Slow []Slow
	// InputDelay is how long this player waits, on average, from giving input to the tick that applies it.
	// Under an authority that is the authority's tick; prediction shows it sooner.
	InputDelay time.Duration
	// Stalled is the time since the start less the time that the ticks and pauses should have taken.
	Stalled time.Duration
	// Progress goes from 0 to 1 while CatchingUp.
	Progress float64
	// PausedBy is set in phase Paused.
	PausedBy transport.Seat
	// Forked says that this peer went on without a majority.
	Forked     bool
	Spectating bool
	// Rollbacks counts the ticks that were simulated, or predicted, again.
	Rollbacks int
	// Discarded counts messages that were malformed or did not fit in a queue.
	Discarded int
	// Events lists what happened since the last Update.
	Events []Event
	// Result is set in phase Over.
	Result *Result
}

// Common returns s. It lets an engine's own status, which embeds one, be a [Report].
func (s Status) Common() Status { return s }

// Slow names a player who has been late.
type Slow struct {
	Seat  transport.Seat
	Cause Cause
	Share float64 // of the last few seconds, from 0 to 1
}

// A Cause is why a player is late.
type Cause uint8

const (
	// SlowLink means that their input takes too long to arrive.
	SlowLink Cause = iota
	// SlowComputer means that they cannot run the ticks as fast as they come.
	SlowComputer
)

// String returns "link" or "computer".
func (c Cause) String() string { return nameOf([]string{"link", "computer"}, c) }

// A Result is how a match ended. Ticks and Checksum are the same for all who did not fork.
type Result struct {
	Ticks    clock.Tick
	Checksum uint64 // of the last state, or of the authority's last world
	Stalled  time.Duration
	Forked   bool
	// Stopped says that a player ended the match before the game did.
	Stopped bool
	// Verified says that this peer's last state was found equal to the others', or to all that it may see of the authority's.
	Verified bool
	Replay   string // the finished recording, or empty if there is none
}
