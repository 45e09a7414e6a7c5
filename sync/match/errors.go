package match

import "errors"

// The errors of [Session.Update] wrap one of these, and say who is concerned and what to do.
var (
	// ErrMismatch means that releases, rules, settings or initial state differ between peers.
	ErrMismatch = errors.New("the games differ")
	// ErrLate means that a peer did not load in time, or left while the others loaded.
	ErrLate = errors.New("the match could not start")
	// ErrDesync means that the games drifted apart beyond repair.
	ErrDesync = errors.New("out of sync")
	// ErrAuthorityLost means that the peer that runs the match for the others left, restarted or stayed silent.
	ErrAuthorityLost = errors.New("the match has lost its authority")
	// ErrAbandoned means that nobody is left to watch, rejoin or serve.
	ErrAbandoned = errors.New("the match was abandoned")
	// ErrClosed means that the Session or its mesh was closed, or its context ended.
	ErrClosed = errors.New("the match was closed")
)

// The errors of giving input.
var (
	// ErrTooLarge means that an input is over its limit. From an authority's Update, it means that the world is.
	ErrTooLarge = errors.New("too large")
	// ErrFull means that earlier orders are still waiting.
	ErrFull = errors.New("too many orders are waiting; try again in a moment")
	// ErrNotPlaying means that this peer has no seat to play from at the moment, or that the match has ended.
	ErrNotPlaying = errors.New("not playing in this match")
)
