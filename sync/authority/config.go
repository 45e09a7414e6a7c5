package authority

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
)

// A Mode is how the world reaches the clients.
type Mode uint8

const (
	// Snapshot sends every client the whole world, as a difference from the last copy that it
	// acknowledged. When that does not fit the bandwidth, snapshots come less often.
	Snapshot Mode = iota
	// State sends each client only what it can see and has not got, the most important first.
	State
)

// String returns "snapshot" or "state".
func (m Mode) String() string {
	switch m {
	case Snapshot:
		return "snapshot"
	case State:
		return "state"
	}
	return fmt.Sprintf("Mode(%d)", uint8(m))
}

// Config describes a match. Authority and Kinds are required. A client whose Rules, Settings, Mode,
// Kinds, rates, Extent or Precision are not the authority's is refused with [ErrMismatch].
type Config struct {
	Match     string        // an ID, the same for all
	Authority transport.Key // the peer that simulates
	Dedicated bool          // the authority neither plays nor draws
	Players   []Player      // who starts; each can come back after a drop
	Join      bool          // play though not among Players, instead of watching

	Rules    string
	Settings []byte // only compared
	Mode     Mode
	Kinds    []Kind
	Ticks    clock.Tick // play exactly this many; 0 plays until World.Over

	TickRate  int // a second; 0 means 30
	SendRate  int // updates a second, rounded up to one every so many ticks; 0 means one every tick
	Bandwidth int // most bytes a second to a client, with headers but not a snapshot's parity; 0 means 120,000

	Extent    float32 // coordinates run from -Extent to Extent; 0 means 1,024
	Precision float32 // the step to which they are rounded; 0 means 1/32
	Snap      float32 // a longer jump is not smoothed; 0 means 128 times Precision

	// Interest says, in State mode, how much an entity or event matters to a seat, which for a
	// spectator is transport.NoSeat. At zero it is not sent at all; otherwise its share of a tight
	// bandwidth is in proportion. Nil gives everything 1. Players always get their own entities.
	// It is called only on the authority, inside Update, and must not change or keep e.
	Interest func(seat transport.Seat, e *Entity) float32

	// Predict does to a player's own Predicted entities what one tick of the Game would, as far as
	// it can tell. It must change nothing else, as it is called again for ticks that it has run.
	// own is in ascending order of ID, and must stay so. With nil, nothing is predicted.
	Predict func(own []Entity, control []byte, commands []Command)

	// Rewind is how far back [Command.Saw] can go, at most a second; 0 keeps no past. It has to cover a round trip and
	// about four updates. It is also how long after reaching cover a player can still be hit.
	Rewind time.Duration

	LoadTimeout time.Duration // how long the start waits for a player; 0 means 30 s
	// Patience is how long a client waits for a silent authority, and a dedicated one for vanished
	// players; 0 means 30 s, and a negative value for ever. It starts afresh when this computer
	// wakes, or its own network comes back.
	Patience time.Duration
}

const (
	maxTickRate  = 1000
	minBandwidth = 4000
	maxSteps     = 1 << 24 // of a property or coordinate: what a float32 holds exactly
)

// complete fills in the defaults and checks the rest.
func (c Config) complete() (Config, error) {
	c.TickRate, c.Bandwidth = cmp.Or(c.TickRate, 30), cmp.Or(c.Bandwidth, 120_000)
	c.SendRate = cmp.Or(c.SendRate, c.TickRate)
	c.Extent, c.Precision = cmp.Or(c.Extent, 1024), cmp.Or(c.Precision, 1.0/32)
	c.Snap = cmp.Or(c.Snap, 128*c.Precision)
	c.LoadTimeout, c.Patience = cmp.Or(c.LoadTimeout, 30*time.Second), cmp.Or(c.Patience, 30*time.Second)
	c.Players, c.Kinds = slices.Clone(c.Players), slices.Clone(c.Kinds)
	switch {
	case c.Authority.IsZero():
		return c, errors.New("authority: set Config.Authority to the key of the peer that simulates")
	case c.Mode > State:
		return c, fmt.Errorf("authority: there is no mode %d", c.Mode)
	case c.TickRate < 1 || c.TickRate > maxTickRate || c.SendRate < 1 || c.SendRate > c.TickRate:
		return c, fmt.Errorf("authority: TickRate must be from 1 to %d, and SendRate no higher", maxTickRate)
	case c.Bandwidth < minBandwidth:
		return c, fmt.Errorf("authority: Bandwidth must be at least %d bytes a second", minBandwidth)
	case c.Ticks < 0 || c.LoadTimeout < 0:
		return c, errors.New("authority: Ticks and LoadTimeout must not be negative")
	case c.Rewind < 0 || c.Rewind > time.Second:
		return c, fmt.Errorf("authority: a Rewind of %v is not between 0 and 1s", c.Rewind)
	case !(c.Precision > 0 && c.Snap > 0 && c.Extent >= c.Precision && 2*c.Extent/c.Precision <= maxSteps):
		return c, fmt.Errorf("authority: Extent, Precision and Snap must be positive, with at most %d steps across the world", maxSteps)
	case len(c.Kinds) == 0 || len(c.Kinds) > MaxKinds:
		return c, fmt.Errorf("authority: declare from 1 to %d Kinds", MaxKinds)
	case len(c.Players) > MaxPlayers:
		return c, fmt.Errorf("authority: %d players are over the limit of %d", len(c.Players), MaxPlayers)
	}
	var taken seatSet
	for _, p := range c.Players {
		if !validSeat(p.Seat) || taken.has(p.Seat) {
			return c, fmt.Errorf("authority: seat %d is given twice, or is not from 0 to %d", p.Seat, transport.MaxMembers-1)
		}
		taken = taken.with(p.Seat)
	}
	for i := range c.Kinds {
		if err := c.Kinds[i].complete(); err != nil {
			return c, fmt.Errorf("authority: Kinds[%d]: %w", i, err)
		}
	}
	return c, nil
}

func (k *Kind) complete() error {
	if len(k.Props) > MaxProps || !(k.Tolerance >= 0) {
		return fmt.Errorf("a kind has at most %d properties, and its Tolerance is not negative", MaxProps)
	}
	k.Props = slices.Clone(k.Props)
	for i := range k.Props {
		p := &k.Props[i]
		if p.Step = cmp.Or(p.Step, 1); !(p.Step > 0 && p.Max > p.Min && (p.Max-p.Min)/p.Step <= maxSteps) {
			return fmt.Errorf("its Props[%d] needs a Max above its Min, at most %d steps away", i, maxSteps)
		}
	}
	return nil
}

// fingerprint sums up all that both ends must agree on.
func (c *Config) fingerprint() uint64 {
	b := fmt.Appendf(nil, "%q %x %d %d %d %x %x", c.Rules, c.Settings, c.Mode, c.TickRate, c.SendRate, c.Extent, c.Precision)
	for _, k := range c.Kinds {
		b = fmt.Appendf(b, ";%t %x", k.Predicted, k.Tolerance)
		for _, p := range k.Props {
			b = fmt.Appendf(b, ",%x %x %x %t", p.Min, p.Max, p.Step, p.Private)
		}
	}
	return state.Sum(b)
}

// A seatSet has one bit for each seat.
type seatSet uint32

func validSeat(s transport.Seat) bool { return s >= 0 && s < transport.MaxMembers }

func (set seatSet) has(s transport.Seat) bool     { return validSeat(s) && set>>s&1 != 0 }
func (set seatSet) with(s transport.Seat) seatSet { return set | 1<<s }

func (set seatSet) seats() (seats []transport.Seat) {
	for s := transport.Seat(0); set>>s != 0; s++ {
		if set.has(s) {
			seats = append(seats, s)
		}
	}
	return seats
}
