// Package match is the vocabulary that both engines, lockstep and authority, speak: who plays, what a
// match is doing, what happened in it and how it ended. Code that shows a match needs no other package,
// whatever the mode. It knows neither engine, nor the lobby.
package match

import (
	"fmt"

	"github.com/muster/muster/transport"
)

// A Session is one peer's part in a match, under either engine. Its methods are safe for concurrent use.
// S is [Status], or a type that embeds it.
type Session[S Report] interface {
	// Update runs what is due and reports on the match. Call it on every frame, or whenever Ready receives.
	//
	// It never waits for the network, and is the only call that touches the game. Each event is reported
	// once. A match ends either in phase [Over] with a [Result], or with an error. An error is final: every
	// later call returns it too. The report that comes with it is still valid, and the caller may keep any report.
	Update() (S, error)
	// Ready receives when Update has something to do.
	Ready() <-chan struct{}
	// SetPaused pauses the match for everyone, or resumes it, whoever paused it.
	// It returns [ErrNotPlaying] to a spectator, and once the match has ended.
	SetPaused(paused bool) error
	// Close says goodbye to the others. Call it before closing the mesh.
	Close() error
}

// A Report is what an engine's Update returns.
type Report interface {
	// Common returns the part that every engine reports.
	Common() Status
}

// A Player is one of those who start a match.
type Player struct {
	Seat transport.Seat // 0 to 31
	Key  transport.Key  // only the holder of this key can play, or come back to, the seat
	Name string         // for messages, reports and replays
}

func nameOf[T ~uint8](names []string, v T) string {
	if int(v) < len(names) {
		return names[v]
	}
	return fmt.Sprintf("unknown (%d)", uint8(v))
}
