package history

import (
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/state"
)

const (
	// snapshotEvery bounds how much a rejoiner has to run.
	snapshotEvery = 5 * time.Second
	// statesKept covers the time from a bad tick to its verdict, and a rewind.
	statesKept = 5 * time.Second
	// DisputeLife is the longest that a state is kept for a check. It outlasts a blocked window, whose evidence comes late.
	DisputeLife = wire.MaxBacklog + 10*time.Second
	// logKept serves followers and stragglers.
	logKept = 30 * time.Second
	// maxUnwritten bounds the frames that wait for the disk: minutes of play.
	maxUnwritten = 1 << 14
)

// Frames are those that the game has confirmed. One is settled once it is stable and nobody disputes it.
// Only then is it recorded, or given to others.
type Frames struct {
	rate       wire.Rate
	frames     []wire.Frame // consecutive, and never empty
	stateBytes int          // in the frames from stateFrom on
	stateFrom  wire.TurnNo
	settled    wire.TurnNo
	snapshot   wire.Frame // the newest settled one
	vouched    wire.TurnNo
	checkpoint wire.Frame // the newest that is settled and vouched for
	trunk      wire.Frame // the last snapshot before this peer began to follow a fork

	valid      bool
	generation int
	reload     bool

	recording bool
	unwritten []wire.Frame
}

// New returns frames that start at first, and are not valid yet. If recording, settled ones are queued for the disk.
func New(rate wire.Rate, first wire.Frame, recording bool) *Frames {
	return &Frames{rate: rate, frames: []wire.Frame{first}, snapshot: first, checkpoint: first, trunk: first, recording: recording}
}

func (h *Frames) First() wire.TurnNo    { return h.frames[0].At }
func (h *Frames) Last() *wire.Frame     { return &h.frames[len(h.frames)-1] }
func (h *Frames) Executed() wire.TurnNo { return h.Last().At }
func (h *Frames) Settled() wire.TurnNo  { return h.settled }
func (h *Frames) Snapshot() *wire.Frame { return &h.snapshot }

// Valid reports whether the frames are the match's own, and join up with the log.
func (h *Frames) Valid() bool { return h.valid }
func (h *Frames) Invalidate() { h.valid = false }

// Begin declares the first frame to be the match's, unless there are valid frames already.
func (h *Frames) Begin() {
	if !h.valid {
		h.valid = true
		h.write(h.frames[0])
	}
}

// Generation grows whenever what the game has run becomes void.
func (h *Frames) Generation() int { return h.generation }

// MustReload reports whether the game has yet to load the last frame.
func (h *Frames) MustReload() bool { return h.reload }

// TakeReload returns the frame that the game must load, or nil.
func (h *Frames) TakeReload() (f *wire.Frame) {
	if h.reload {
		f, h.reload = new(*h.Last()), false
	}
	return f
}

// At returns the frame after the given number of turns, or nil.
func (h *Frames) At(at wire.TurnNo) *wire.Frame {
	if at < h.First() || at > h.Executed() {
		return nil
	}
	return &h.frames[at-h.First()]
}

// NewestState returns the newest frame up to the given turn that still has its state.
func (h *Frames) NewestState(upTo wire.TurnNo) wire.Frame {
	if f := h.At(min(upTo, h.Executed())); f != nil && f.At >= h.stateFrom {
		return *f
	}
	return h.snapshot
}

func (h *Frames) isSnapshot(f *wire.Frame) bool { return f.At%h.rate.Turns(snapshotEvery) == 0 }

// Append takes the next frame. States from checked on are kept longer, as one may be needed to name a field.
func (h *Frames) Append(f wire.Frame, checked wire.TurnNo) {
	h.frames = append(h.frames, f)
	h.stateBytes += len(f.State)
	needed := max(min(f.At-h.rate.Turns(statesKept), checked), f.At-h.rate.Turns(DisputeLife))
	for h.stateFrom < f.At && (h.stateFrom < needed || h.stateBytes > state.MaxSize) {
		old := h.At(h.stateFrom)
		h.stateBytes -= len(old.State)
		h.stateFrom++
		if old.At <= h.settled || !h.isSnapshot(old) {
			old.State = nil
		}
	}
}

// reloadFrom makes the last of frames the one that the game goes on from.
func (h *Frames) reloadFrom(frames []wire.Frame) {
	h.frames, h.reload = frames, true
	h.stateFrom, h.stateBytes = h.Executed(), len(h.Last().State)
	h.vouched = min(h.vouched, h.Executed())
	h.generation++
	for i := range frames[:len(frames)-1] {
		if frames[i].At <= h.settled {
			frames[i].State = nil
		}
	}
}

// Rewind goes back to a stable frame, and drops any guesses.
func (h *Frames) Rewind(stable wire.TurnNo) {
	if h.valid {
		f := h.NewestState(max(stable, h.settled))
		h.reloadFrom(append(slices.DeleteFunc(h.frames, func(old wire.Frame) bool { return old.At >= f.At }), f))
	}
}

func loaded(f wire.Frame) wire.Frame {
	f.Loaded, f.Turn, f.Step, f.Events = true, wire.Turn{}, nil, nil
	return f
}

// Jump goes on from a frame that is known to be good, but does not follow from these.
func (h *Frames) Jump(f wire.Frame) {
	f = loaded(f)
	h.reloadFrom([]wire.Frame{f})
	h.settled, h.vouched, h.snapshot, h.checkpoint, h.valid = f.At, f.At, f, f, true
	h.write(f)
}

// SwitchBranch keeps a fork's turns out of the recording of a follower who returns to the match itself.
func (h *Frames) SwitchBranch(from, to uint64) {
	if from == 0 && to != 0 {
		h.trunk = h.snapshot
	} else if from != 0 && to == 0 {
		h.write(loaded(h.trunk))
	}
}

// Vouch notes that the frames up to the given turn are not this peer's alone. Only such a state is saved.
func (h *Frames) Vouch(upTo wire.TurnNo) { h.vouched = max(h.vouched, upTo) }

// Checkpoint returns the newest frame that is settled and vouched for.
func (h *Frames) Checkpoint() wire.Frame { return h.checkpoint }

// Settle marks the frames up to the given turn as settled, if they are valid.
func (h *Frames) Settle(upTo wire.TurnNo) {
	for h.valid && h.settled < min(upTo, h.Executed()) {
		h.settled++
		f := h.At(h.settled)
		settled := *f
		if !h.isSnapshot(f) || f.State == nil {
			settled.State = nil
		} else {
			h.snapshot = *f
		}
		if f.At > h.vouched {
			settled.State = nil
		} else if f.State != nil {
			h.checkpoint = *f
		}
		if f.At < h.stateFrom {
			f.State = nil
		}
		h.write(settled)
	}
}

// Forget drops the frames, and the turns of log, that nobody can need any more.
func (h *Frames) Forget(log *Log) {
	keep := min(h.snapshot.At, h.Executed()-h.rate.Turns(logKept), h.stateFrom)
	if drop := keep - h.First(); drop > 0 {
		clear(h.frames[:drop])
		h.frames = h.frames[drop:]
	}
	log.span.Forget(keep)
}

// write queues a frame for the disk. If the disk cannot keep up, the match does without it.
func (h *Frames) write(f wire.Frame) {
	if h.recording = h.recording && len(h.unwritten) < maxUnwritten; h.recording {
		h.unwritten = append(h.unwritten, f)
	}
}

// HasUnwritten reports whether frames wait for the disk.
func (h *Frames) HasUnwritten() bool { return len(h.unwritten) > 0 }

// TakeUnwritten returns them, and whether the recording still has every one.
func (h *Frames) TakeUnwritten() (frames []wire.Frame, whole bool) {
	frames, h.unwritten = h.unwritten, nil
	return frames, h.recording
}
