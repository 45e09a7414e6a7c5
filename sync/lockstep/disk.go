package lockstep

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/sync/internal/record"
	"github.com/muster/muster/sync/lockstep/internal/desync"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	snapshotSuffix = ".snapshot"
	// staleSnapshot is the age at which what a crash left behind is removed. Until then the match can be resumed.
	staleSnapshot = 30 * 24 * time.Hour
)

// A disk keeps a match's files. No failure of it ends the match.
type disk struct {
	cfg  Config
	name string // tells this match and player from others in Dir
	wake chan struct{}

	// These belong to the goroutine that writes.
	replay                     *record.Writer
	replayLost, snapshotWarned bool

	// These are guarded by the Session's mu.
	closed   bool
	finished string
}

func newDisk(cfg Config, self transport.Key) *disk {
	name := fmt.Sprintf("%016x", xxh3.HashString(cfg.Match+string(self[:])))
	return &disk{cfg: cfg, name: name, wake: make(chan struct{}, 1)}
}

// wanted reports whether there is anything to keep.
func (d *disk) wanted() bool { return d.cfg.Dir != "" || d.cfg.Replay != "" }

func (d *disk) snapshotPath() string { return filepath.Join(d.cfg.Dir, d.name+snapshotSuffix) }

// loadSnapshots returns what this player saved before a crash. One that is missing or damaged is fetched from a peer instead.
func (d *disk) loadSnapshots() []wire.Frame {
	if d.cfg.Dir == "" {
		return nil
	}
	data, _ := os.ReadFile(d.snapshotPath())
	f, err := decodeCheckpoint(data)
	if err != nil {
		return nil
	}
	return []wire.Frame{f}
}

// write records settled frames, and returns what the player should be warned of.
func (d *disk) write(frames []wire.Frame) (warnings []error) {
	var snapshot *wire.Frame
	for i, f := range frames {
		if f.State != nil && f.At > 0 {
			snapshot = &frames[i]
		}
		if d.cfg.Replay == "" || d.replayLost {
			continue
		}
		if err := d.record(f); err != nil {
			d.replayLost = true
			warnings = append(warnings, recordingLost(err))
		}
	}
	if snapshot == nil || d.cfg.Dir == "" {
		return warnings
	}
	if err := d.save(d.snapshotPath(), encodeCheckpoint(snapshot)); err != nil && !d.snapshotWarned {
		d.snapshotWarned = true
		warnings = append(warnings, fmt.Errorf("snapshots cannot be saved, so a rejoin would fetch one from another player: %w", err))
	}
	return warnings
}

func recordingLost(err error) error {
	return fmt.Errorf("the rest of the match is not recorded; check the disk's free space: %w", err)
}

func (d *disk) save(path string, data []byte) error {
	if err := os.MkdirAll(d.cfg.Dir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, data)
}

func (d *disk) record(f wire.Frame) (err error) {
	if d.replay == nil {
		if d.replay, err = record.Create(d.cfg.Replay, d.header()); err != nil {
			return err
		}
	}
	if f.Loaded {
		return d.replay.Jump(f.World.Tick, f.State)
	}
	if f.Step == nil {
		return nil
	}
	step := *f.Step
	step.Checksum = uint32(f.Checksum)
	return d.replay.Step(step, f.State)
}

func (d *disk) header() record.Header {
	c := d.cfg
	h := record.Header{Match: c.Match, Rules: c.Rules, Settings: c.Settings, Mode: uint8(c.Mode), TickRate: c.TickRate, Started: time.Now()}
	for _, p := range c.Players {
		h.Players = append(h.Players, record.Player{Seat: p.Seat, Name: p.Name})
	}
	return h
}

// finish closes the replay, with the result if there is one, and returns its path if it is whole.
func (d *disk) finish(result *Result) (path string, err error) {
	if result != nil {
		d.removeSnapshots()
	}
	if d.replay == nil {
		return "", nil
	}
	var end *record.End
	if result != nil {
		end = &record.End{Ticks: result.Ticks, Checksum: result.Checksum, Forked: result.Forked}
	}
	switch err := d.replay.Close(end); {
	case d.replayLost:
		return "", nil
	case err != nil:
		return "", recordingLost(err)
	case end == nil:
		return "", nil
	}
	return d.cfg.Replay, nil
}

// removeSnapshots tidies up as far as it can: a snapshot that stays behind does no harm.
func (d *disk) removeSnapshots() {
	if d.cfg.Dir == "" {
		return
	}
	_ = os.Remove(d.snapshotPath())
	entries, _ := os.ReadDir(d.cfg.Dir)
	for _, e := range entries {
		stem, isSnapshot := strings.CutSuffix(e.Name(), snapshotSuffix)
		if info, err := e.Info(); isSnapshot && len(stem) == len(d.name) && err == nil && time.Since(info.ModTime()) > staleSnapshot {
			_ = os.Remove(filepath.Join(d.cfg.Dir, e.Name()))
		}
	}
}

// saveReport writes a desync report and returns the events that tell of it.
func (d *disk) saveReport(r desync.Report) []Event {
	events := []Event{{Kind: EventDesync, Tick: r.Desync.Tick, Seat: transport.NoSeat, Desync: &r.Desync}}
	if d.cfg.Dir == "" {
		return events
	}
	path := filepath.Join(d.cfg.Dir, fmt.Sprintf("desync-%s-%d.txt", d.name, r.Desync.Tick))
	if err := d.save(path, []byte(r.Text)); err != nil {
		err = fmt.Errorf("the desync report could not be written: %w", err)
		return append(events, Event{Kind: EventWarning, Tick: r.Desync.Tick, Seat: transport.NoSeat, Err: err})
	}
	r.Desync.Report = path
	return events
}
