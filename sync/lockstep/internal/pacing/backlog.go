package pacing

import (
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
)

const (
	// slowBacklog is how far a computer may fall behind before the others are made to wait for it.
	slowBacklog = time.Second
	// awayAfter without an Update means that the window is blocked, rather than the computer slow.
	awayAfter = 250 * time.Millisecond
)

// A Backlog lets a blocked window fall far behind, and work that off afterwards, at no cost to the
// others. Only a computer that falls behind while it is running the game holds the clock back.
type Backlog struct {
	Rate wire.Rate
	Lead wire.TurnNo // how far the clock may run past the final turns

	allowance wire.TurnNo
	updating  bool
	updated   time.Duration
	busy      bool
}

// Start tolerates the turns that a new member has yet to run.
func (b *Backlog) Start(turns wire.TurnNo) { b.allowance = turns + b.least() }

func (b *Backlog) least() wire.TurnNo { return b.Rate.Turns(slowBacklog) + b.Lead }

// SetUpdating notes that the game is being run from now on, or no longer.
func (b *Backlog) SetUpdating(now time.Duration, updating bool) {
	b.updating, b.updated = updating, now
}

// Busy reports whether the computer could not keep up, as of the last Allow.
func (b *Backlog) Busy() bool { return b.busy }

// Allow returns how far the clock may run past the game, which has due turns yet to run, of which final are no guess.
func (b *Backlog) Allow(now time.Duration, due, final wire.TurnNo) wire.TurnNo {
	least, most := b.least(), b.Rate.Turns(wire.MaxBacklog)
	away := !b.updating && now-b.updated > awayAfter
	if away || due+least < b.allowance {
		b.allowance = due + least
	}
	b.allowance = min(max(b.allowance, least), most)
	b.busy = !away && final > b.Rate.Turns(slowBacklog/2)+1 && due+least/2 >= b.allowance-b.Lead/2 || due >= most-b.Lead
	return b.allowance
}
