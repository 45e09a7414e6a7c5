package authority

import (
	"time"

	"github.com/muster/muster/sync/match"
)

var _ match.Session[Status] = (*Session)(nil)

// These are package match's, so that a game needs to import only its engine.
type (
	Player = match.Player
	Phase  = match.Phase
	Result = match.Result
)

// The phases, which package match explains.
const (
	Loading      = match.Loading
	Running      = match.Running
	Paused       = match.Paused
	Reconnecting = match.Reconnecting
	Over         = match.Over
)

// The errors, which package match explains.
var (
	ErrAuthorityLost = match.ErrAuthorityLost
	ErrMismatch      = match.ErrMismatch
	ErrLate          = match.ErrLate
	ErrAbandoned     = match.ErrAbandoned
	ErrClosed        = match.ErrClosed
	ErrTooLarge      = match.ErrTooLarge
	ErrFull          = match.ErrFull
	ErrNotPlaying    = match.ErrNotPlaying
)

// Status is what [Session.Update] reports. Tick is how many ticks the authority is known to have run.
type Status struct {
	match.Status
	// Shown is the moment, in ticks, at which entities that are not predicted are drawn.
	Shown float64
	// Lead is how far this player runs ahead of the authority.
	Lead time.Duration
	// Buffer is how long an update is held before it is drawn.
	Buffer time.Duration
	// Events are the world's, whose time has come since the last Update.
	// Those of the match, such as a player leaving, are in Common().Events.
	Events []Entity
	Stats  Stats
}

// Stats count what has gone wrong so far at this peer.
type Stats struct {
	Corrections int // times that the authority moved something that this player had predicted
	Replayed    int // ticks predicted again
	Malformed   int // messages that made no sense
	Unsent      int // messages that the mesh would not take
	LostEvents  int // events that did not fit the bandwidth or the queue

	// On the authority:
	Repeated int // ticks for which a player's control came too late
	Rejected int // commands that named an entity of another owner
	Deferred int // times that a player's commands had to wait for room in the queue
}
