package lockstep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep/internal/pacing"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	// MaxPlayers is how many can play at once. Any other member of the mesh may watch.
	MaxPlayers = wire.MaxPlayers
	// MaxInput is how many bytes of one player's input a tick carries.
	MaxInput = wire.MaxInput
	// MaxLocalPlayers is how many can share one computer, and so one seat.
	MaxLocalPlayers = 4

	maxSettings = 1 << 20

	// strictLead is how far the clock runs on while input is missing. A shorter wait is made up afterwards.
	strictLead = 250 * time.Millisecond
	// rollbackDrop keeps what a crash freezes, which begins when the window is full, to about a second.
	rollbackDrop = 1250 * time.Millisecond
	// ledLead is how far the clock runs past the last of a leader's turns that is final.
	ledLead = 2 * time.Second
)

// A Mode says what a match does about input that is late.
type Mode uint8

const (
	// Strict waits for everyone's input before each tick.
	Strict Mode = iota
	// Bucket closes each tick on time. Late input moves to a later tick.
	Bucket
	// Rollback runs on a guess, and simulates again when the guess was wrong.
	Rollback
)

var modeNames = []string{Strict: "lockstep", Bucket: "bucket", Rollback: "rollback"}

// String returns "lockstep", "bucket" or "rollback".
func (m Mode) String() string {
	if int(m) < len(modeNames) {
		return modeNames[m]
	}
	return fmt.Sprintf("Mode(%d)", uint8(m))
}

// ParseMode undoes [Mode.String].
func ParseMode(name string) (Mode, error) {
	i := slices.Index(modeNames, name)
	if i < 0 {
		return 0, fmt.Errorf("unknown mode %q: use lockstep, bucket or rollback", name)
	}
	return Mode(i), nil
}

// Config describes a match. Match and Players are required. Everything down to Server must be the same
// for everyone, and is compared before the first tick.
type Config struct {
	// Match tells this match from others on the same mesh.
	Match string
	// Players lists who started the match, also for those who come later. Anyone else watches.
	Players []Player
	Mode    Mode
	// Rules names the version of the game's rules, in at most 64 bytes.
	Rules string
	// Settings are the game's own. A replay keeps them, so that the game can be built again.
	Settings []byte
	// TickRate is in ticks a second, at most 240. Zero means 30.
	TickRate int
	// Ticks ends the match after exactly that many, whatever the Game's Over method says. Zero leaves it to Over.
	Ticks clock.Tick
	// Held says that input is a state, such as the keys that are down, which stands until the next Submit.
	// Otherwise it is orders, and each is applied once.
	Held bool
	// LocalPlayers is the most who play at one computer; see [Session.SubmitFor]. Zero means one.
	LocalPlayers int
	// PredictionWindow is how far Rollback runs on guesses before it waits: from a tick to 2 seconds. Zero means half a second.
	PredictionWindow time.Duration
	// DropTimeout is how long the match waits for a player who has fallen silent: from half a second to a minute.
	// Zero means 5 seconds, or 1.25 in Rollback. One who is dropped gets the seat back on returning.
	DropTimeout time.Duration
	// From is a checkpoint to go on from: see [Session.Checkpoint] and [LastCheckpoint]. The game is loaded with its
	// state, and ticks, also in Ticks, still count from the start of the match that it was saved in. Players may have
	// other keys than then. The first Step has the seats that are missing in Left, and new ones in Joined.
	From []byte
	// Server, if set, is a peer without a seat that orders all input, in mode Strict or Bucket.
	// Players need a link only to it. It calls Start like everyone else.
	Server transport.Key

	// Join asks the Server for a seat in a running match, for someone who is not in Players.
	Join bool
	// InputDelay is how long before its tick this player's input is sealed in Rollback, at most a second. More means
	// fewer corrections for the others. Zero suits it to the links, within a tick on most; a negative value means none.
	InputDelay time.Duration
	// LoadTimeout is how long to wait for the others before the first tick. Zero means 30 seconds.
	LoadTimeout time.Duration
	// Patience is how long a player who is cut off tries to get back before playing on, forked.
	// Zero means 30 seconds, and a negative value for ever.
	Patience time.Duration
	// Dir is a folder for desync reports, and for the snapshots that speed up a rejoin after a crash.
	// If it is empty, neither is written.
	Dir string
	// Replay is a file to record the match in. A recording of the same match that was cut short is continued.
	Replay string
}

// plan says what c means to the protocol.
func (c Config) plan() roster.Plan {
	return roster.Plan{
		Rate: wire.Rate(c.TickRate), Players: c.Players, Server: c.Server, OnTime: c.Mode == Bucket, Predicts: c.Mode == Rollback,
		Join: c.Join, LoadTimeout: c.LoadTimeout, Patience: c.Patience, DropTimeout: c.DropTimeout,
	}
}

// lead returns how far a member's clock may run past the final turns.
func (c Config) lead(client bool) time.Duration {
	switch {
	case c.Mode == Rollback:
		return c.PredictionWindow
	case c.Mode == Bucket || client:
		return ledLead
	}
	return strictLead
}

func (c Config) delay() pacing.Delay {
	d := pacing.Delay{Rate: wire.Rate(c.TickRate), Lenient: c.Mode == Bucket}
	if c.Mode == Rollback {
		d.Fixed, d.Hidden = c.InputDelay, c.PredictionWindow*2/3 // the rest is kept for bad moments
	}
	return d
}

// setup sums up what must be the same for everyone.
func (c Config) setup(first wire.Frame) wire.Setup {
	options := fmt.Appendf(nil, "%d %d %d %t %d %d %d %x %d", c.Mode, c.TickRate, c.Ticks, c.Held, c.LocalPlayers, c.PredictionWindow, c.DropTimeout, c.Server[:], first.World.Playing)
	if c.Server.IsZero() {
		for _, p := range c.Players {
			options = append(options, p.Key[:]...)
		}
	}
	return wire.Setup{Version: wire.Version, Rules: c.Rules, Options: xxh3.Hash(options), Settings: xxh3.Hash(c.Settings), State: first.Sum}
}

// normalized checks c for the peer with the given key, and returns a copy with the defaults filled in.
func (c Config) normalized(self transport.Key) (Config, error) {
	c.TickRate = cmp.Or(c.TickRate, 30)
	c.LoadTimeout = cmp.Or(c.LoadTimeout, 30*time.Second)
	c.Patience = cmp.Or(c.Patience, 30*time.Second)
	c.LocalPlayers = cmp.Or(c.LocalPlayers, 1)
	c.PredictionWindow = cmp.Or(c.PredictionWindow, 500*time.Millisecond)
	if c.Mode == Rollback {
		c.DropTimeout = cmp.Or(c.DropTimeout, rollbackDrop)
	}
	c.DropTimeout = cmp.Or(c.DropTimeout, wire.DropAfter)
	c.Settings = slices.Clone(c.Settings)
	c.Players = slices.SortedFunc(slices.Values(c.Players), func(a, b Player) int { return cmp.Compare(a.Seat, b.Seat) })
	if err := cmp.Or(c.checkMatch(self), c.checkPlayers()); err != nil {
		return c, fmt.Errorf("lockstep: %w", err)
	}
	return c, nil
}

func (c Config) checkMatch(self transport.Key) error {
	switch {
	case c.Match == "":
		return errors.New("the Config needs a Match ID")
	case c.Mode > Rollback:
		return fmt.Errorf("mode %d does not exist", c.Mode)
	case c.TickRate < 1 || c.TickRate > wire.MaxTickRate:
		return fmt.Errorf("a tick rate of %d is not between 1 and %d", c.TickRate, wire.MaxTickRate)
	case c.Ticks < 0 || c.LoadTimeout < 0:
		return errors.New("neither Ticks nor LoadTimeout can be negative")
	case c.PredictionWindow < 0 || c.PredictionWindow > 2*time.Second:
		return fmt.Errorf("a PredictionWindow of %v is not between a tick and 2s", c.PredictionWindow)
	case c.DropTimeout < time.Second/2 || c.DropTimeout > time.Minute:
		return fmt.Errorf("a DropTimeout of %v is not between 500ms and 1m", c.DropTimeout)
	case c.LocalPlayers < 1 || c.LocalPlayers > MaxLocalPlayers:
		return fmt.Errorf("LocalPlayers is %d, and not between 1 and %d", c.LocalPlayers, MaxLocalPlayers)
	case c.InputDelay > time.Second:
		return fmt.Errorf("an InputDelay of %v is over the limit of 1s", c.InputDelay)
	case len(c.Rules) > wire.MaxRules:
		return fmt.Errorf("the name of the rules is over the limit of %d bytes", wire.MaxRules)
	case len(c.Settings) > maxSettings:
		return fmt.Errorf("the settings are over the limit of %d bytes", maxSettings)
	case !c.Server.IsZero() && c.Mode == Rollback:
		return errors.New("a server cannot run a rollback match: use lockstep or bucket")
	case c.Join && (c.Server.IsZero() || c.Server == self):
		return errors.New("only a client of a Server can Join a running match: without one, watch it")
	}
	return nil
}

func (c Config) checkPlayers() error {
	if len(c.Players) == 0 || len(c.Players) > MaxPlayers {
		return fmt.Errorf("a match takes 1 to %d players, not %d", MaxPlayers, len(c.Players))
	}
	for i, p := range c.Players {
		switch {
		case p.Seat < 0 || p.Seat >= wire.ServerSeat:
			return fmt.Errorf("seat %d is not between 0 and %d", p.Seat, wire.ServerSeat-1)
		case p.Key.IsZero() && c.Server.IsZero():
			return fmt.Errorf("seat %d has no key", p.Seat)
		case !p.Key.IsZero() && p.Key == c.Server:
			return fmt.Errorf("the server cannot take seat %d", p.Seat)
		case slices.ContainsFunc(c.Players[:i], func(q Player) bool { return q.Seat == p.Seat || q.Key == p.Key && !p.Key.IsZero() }):
			return fmt.Errorf("seat %d or its key is listed twice", p.Seat)
		}
	}
	return nil
}
