package lockstep

import "github.com/muster/muster/sync/match"

var _ match.Session[Status] = (*Session)(nil)

// These are package match's, so that a game needs to import only its engine.
type (
	Player    = match.Player
	Status    = match.Status
	Phase     = match.Phase
	Slow      = match.Slow
	EventKind = match.EventKind
	Cause     = match.Cause
	Event     = match.Event
	Desync    = match.Desync
	Result    = match.Result
)

// The phases, causes and kinds of event, which package match explains.
const (
	Loading          = match.Loading
	Running          = match.Running
	Paused           = match.Paused
	Reconnecting     = match.Reconnecting
	CatchingUp       = match.CatchingUp
	Over             = match.Over
	SlowLink         = match.SlowLink
	SlowComputer     = match.SlowComputer
	EventStarted     = match.EventStarted
	EventLeft        = match.EventLeft
	EventJoined      = match.EventJoined
	EventPaused      = match.EventPaused
	EventResumed     = match.EventResumed
	EventSurrendered = match.EventSurrendered
	EventForked      = match.EventForked
	EventDesync      = match.EventDesync
	EventRestored    = match.EventRestored
	EventStopped     = match.EventStopped
	EventWarning     = match.EventWarning
)

// The errors, which package match explains.
var (
	ErrMismatch   = match.ErrMismatch
	ErrLate       = match.ErrLate
	ErrDesync     = match.ErrDesync
	ErrServerLost = match.ErrAuthorityLost
	ErrAbandoned  = match.ErrAbandoned
	ErrClosed     = match.ErrClosed
	ErrTooLarge   = match.ErrTooLarge
	ErrFull       = match.ErrFull
	ErrNotPlaying = match.ErrNotPlaying
)
