// Package wire is what the peers of a lockstep match exchange and store: turns, views, frames and the
// messages that carry them, each with its encoding. It keeps no state, and does not know who sends what, or when.
// docs/protocol/lockstep.md has the layouts.
package wire

import (
	"time"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/state"
)

// Version opens a presence, the first message on every link.
const Version = 2

// The limits of the protocol. A message that is past one does not parse.
const (
	MaxPlayers  = 16
	MaxInput    = 4096
	MaxTickRate = 240
	MaxRules    = 64
	// MaxQueued bounds the orders that wait for a turn: two seconds of full turns, or thousands of ordinary orders.
	MaxQueued = 64 * MaxInput
	// MaxTurn is centuries of play, and far from overflow.
	MaxTurn TurnNo = 1 << 42
	// maxTurns bounds the turns in one message: several minutes at the highest rate.
	maxTurns = 1 << 16
	// maxParts bounds the inputs in one turn or packet.
	maxParts = 1 << 12
	// MaxDifferences fields, of MaxDifferenceText characters each, are enough to find the cause of a desync.
	MaxDifferences, MaxDifferenceText = 20, 200
	// ChunkSize is the most of a state that one message carries.
	ChunkSize = 32 << 10
	// MaxParcel holds two states and the input that waits in a world.
	MaxParcel = 2*state.MaxSize + 2*MaxPlayers*MaxQueued
)

// The times that every peer relies on the others to keep.
const (
	// MaxSilence is the longest gap between packets, so that silence means trouble at any tick rate.
	MaxSilence = 100 * time.Millisecond
	// DropAfter is how long a player may supply none of the input that the match needs.
	DropAfter = 5 * time.Second
	// MaxAhead bounds the input that is held for turns to come.
	MaxAhead = 10 * time.Second
	// MaxBacklog is how long the match goes on without a call to Update.
	MaxBacklog = time.Minute
)

// A Rate is a number of turns a second.
type Rate clock.Rate

// Turns returns how many whole turns pass in d, and at least one.
func (r Rate) Turns(d time.Duration) TurnNo { return max(1, TurnNo(clock.Rate(r).Ticks(d))) }

func (r Rate) Interval() time.Duration         { return clock.Rate(r).Duration(1) }
func (r Rate) InTurns(d time.Duration) float64 { return d.Seconds() * float64(r) }

// RepeatSpan is how long after a packet its last repeat leaves, on a link that loses some. Losses come in runs,
// so the later the safer, but the input delay has to cover it.
func (r Rate) RepeatSpan() time.Duration { return min(r.Interval()/2, 16*time.Millisecond) }

func (r Rate) InTime(turns float64) time.Duration {
	return time.Duration(turns / float64(r) * float64(time.Second))
}
