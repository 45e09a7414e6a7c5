package game

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/match"
)

const (
	saveSuffix = ".save"
	// runningSuffix marks what, with the engine's last snapshot, becomes a save if the program crashes.
	runningSuffix = ".running"
	// keptCrashes bounds the saves that nobody asked for.
	keptCrashes = 4
)

// An archive is a profile's folder of saved matches.
type archive struct {
	profile *Profile
	config  lobby.Config
}

// A storedSave is a Save with its file's bytes.
type storedSave struct {
	Save
	data []byte
}

func (a archive) path(id lobby.MatchID, suffix string) string {
	return filepath.Join(a.profile.dir, "saves", id.String()+suffix)
}

func (a archive) files(dir, suffix string) (paths []string) {
	dir = filepath.Join(a.profile.dir, dir)
	entries, _ := os.ReadDir(dir) // with no folder, there are none
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

// begin keeps what a save needs besides the engine's snapshot, in case the program crashes.
func (a archive) begin(m *Match) error {
	if m.session == nil {
		return nil
	}
	if err := atomicfile.Write(a.path(m.ID, runningSuffix), saveOf(m).encode()); err != nil {
		return fmt.Errorf("the match could not have been resumed after a crash: %w", err)
	}
	return nil
}

// end saves a match that was stopped, and drops the save of one that was played to its end. One that was left, or
// that failed, keeps the save that it went on from.
func (a archive) end(m *Match, result *match.Result) (saved bool, err error) {
	switch {
	case m.session == nil:
		return false, nil
	case result != nil && result.Stopped:
		err = a.store(saveOf(m), m.session.Checkpoint())
		return err == nil, err
	case result != nil && !result.Forked:
		err = a.remove(m.ID, saveSuffix)
	}
	return false, errors.Join(err, a.remove(m.ID, runningSuffix))
}

// store turns the record of a running match into a save.
func (a archive) store(f saveFile, checkpoint []byte) error {
	f.Running, f.checkpoint = 0, checkpoint
	if err := atomicfile.Write(a.path(f.ID, saveSuffix), f.encode()); err != nil {
		return fmt.Errorf("the match was not saved on this computer: %w", err)
	}
	return a.remove(f.ID, runningSuffix)
}

func (a archive) remove(id lobby.MatchID, suffix string) error {
	return os.RemoveAll(a.path(id, suffix))
}

// recover makes a save of each match that a crash cut short, and removes the snapshots that nothing can use any more.
func (a archive) recover() (err error) {
	unread := false
	for _, path := range a.files("saves", runningSuffix) {
		data, _ := os.ReadFile(path)
		f, unusable := decodeSave(data) // one from other rules becomes a save too, and is listed with that reason
		if unusable != nil {
			unread = true // the version that wrote it may still want its snapshot
			continue
		}
		err = errors.Join(err, a.salvage(f))
	}
	if err == nil && !unread && a.profile.resume().Claim == nil {
		for _, path := range a.files("matches", ".snapshot") {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// salvage joins the record of a match that was cut short to its last snapshot.
func (a archive) salvage(f saveFile) error {
	data, _ := os.ReadFile(a.path(f.ID, saveSuffix))
	earlier, noEarlier := decodeSave(data)
	f.Crashed = noEarlier != nil || earlier.Crashed // a save that was asked for must never make way for later crashes
	snapshot, err := lockstep.LastCheckpoint(a.profile.matches(), f.Running.String(), a.profile.identity.Key())
	switch {
	case err == nil, len(snapshot) > 0 && noEarlier != nil: // a damaged one is listed as such, unless there is a better
		return a.store(f, snapshot)
	case len(snapshot) == 0 && errors.As(err, new(*fs.PathError)) && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the match that was cut short cannot be read just now: %w", err)
	}
	return a.remove(f.ID, runningSuffix)
}

// list returns the saves, newest first. One that cannot be used is listed with the reason, and is never removed unasked.
func (a archive) list() (saves []storedSave) {
	for _, path := range a.files("saves", saveSuffix) {
		s := storedSave{Save: Save{Path: path}}
		if info, err := os.Stat(path); err == nil {
			s.Time = info.ModTime()
		}
		if s.data, s.Err = os.ReadFile(path); s.Err == nil {
			s.Err = s.describe(s.data, a.config)
		}
		saves = append(saves, s)
	}
	slices.SortFunc(saves, func(x, y storedSave) int { return cmp.Or(y.Time.Compare(x.Time), cmp.Compare(x.Path, y.Path)) })
	crashes := 0
	return slices.DeleteFunc(saves, func(s storedSave) bool {
		if s.Crashed && s.Err == nil {
			crashes++
			return crashes > keptCrashes && os.Remove(s.Path) == nil
		}
		return false
	})
}
