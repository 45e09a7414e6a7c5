package lockstep

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
)

// checkpointMagic opens a checkpoint, and carries its version. A frame follows.
const checkpointMagic = "muster snapshot 1\n"

func encodeCheckpoint(f *wire.Frame) []byte { return wire.Encode([]byte(checkpointMagic), f) }

func decodeCheckpoint(data []byte) (f wire.Frame, err error) {
	body, current := bytes.CutPrefix(data, []byte(checkpointMagic))
	switch {
	case !current && bytes.HasPrefix(data, []byte("muster snapshot ")):
		return f, errors.New("the saved state is in a format that this version cannot read; update the game")
	case !current:
		return f, errors.New("this is not the saved state of a match")
	case !wire.Decode(body, &f):
		return f, errors.New("the saved state is damaged: it is cut short, or does not match its checksum")
	}
	return f, nil
}

// CheckpointTick returns how many ticks the game in a checkpoint has run, or what is wrong with it.
func CheckpointTick(checkpoint []byte) (clock.Tick, error) {
	f, err := decodeCheckpoint(checkpoint)
	return f.World.Tick, err
}

// LastCheckpoint returns the checkpoint that the player with the given key last wrote in [Config.Dir], during a
// match that it did not finish. If there is none, the error is [io/fs.ErrNotExist].
func LastCheckpoint(dir, match string, key transport.Key) ([]byte, error) {
	data, err := os.ReadFile(newDisk(Config{Dir: dir, Match: match}, key).snapshotPath())
	if err == nil {
		_, err = decodeCheckpoint(data)
	}
	return data, err
}

// Checkpoint returns the newest state that this peer's game has been found to share with another's, for
// [Config.From]. After [Session.Stop] it is the same for everyone. It also works after an error, and after Close.
func (s *Session) Checkpoint() []byte {
	s.mu.Lock()
	f := s.node.frames.Checkpoint()
	s.mu.Unlock()
	return encodeCheckpoint(&f)
}

// firstFrame returns the frame before the first turn, and puts the game in its state.
func firstFrame(game Game, c Config) (wire.Frame, error) {
	if c.From == nil {
		return wire.FirstFrame(state.Append(nil, game), wire.World{}, c.Players), nil
	}
	f, err := decodeCheckpoint(c.From)
	if err != nil {
		return f, err
	}
	if f.World.Over && !f.World.Stopped || c.Ticks > 0 && f.World.Tick >= c.Ticks {
		return f, fmt.Errorf("the saved match is over already, at tick %d", f.World.Tick)
	}
	if err := state.Load(f.State, game); err != nil {
		return f, fmt.Errorf("the saved state does not fit this game's rules and settings: %w", err)
	}
	if c.Held {
		f.World.Pending = nil // nobody is still holding those keys down
	}
	return wire.FirstFrame(state.Append(nil, game), f.World, c.Players), nil
}
