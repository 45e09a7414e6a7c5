package home

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/transport"
)

// maxSlots lets one computer fill two whole lobbies.
const maxSlots = 64

// A Slot is one player's identity, with what that player needs to get back into
// an unfinished match. One process holds it at a time, so two copies of Muster
// are two players, and a restart is the same player.
type Slot struct {
	dir  string
	lock *flock.Flock
}

// LockSlot takes a free slot, preferring one with an unfinished match.
func (d Dir) LockSlot() (*Slot, error) {
	for _, needsMatch := range []bool{true, false} {
		for n := 1; n <= maxSlots; n++ {
			s := &Slot{dir: d.join("players", strconv.Itoa(n))}
			if _, err := os.Stat(s.resumePath()); needsMatch && err != nil {
				continue
			}
			if ok, err := s.tryLock(); err != nil {
				return nil, fmt.Errorf("cannot use the home folder (%w); name another with --home", err)
			} else if ok {
				return s, nil
			}
		}
	}
	return nil, fmt.Errorf("%d copies of Muster already use %s; close one, or name another folder with --home", maxSlots, d)
}

func (s *Slot) tryLock() (bool, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return false, err
	}
	s.lock = flock.New(filepath.Join(s.dir, "lock"))
	return s.lock.TryLock()
}

// Close frees the slot.
func (s *Slot) Close() error { return s.lock.Unlock() }

// ErrKeyNotSaved comes with a new key that is good until the program ends.
var ErrKeyNotSaved = errors.New("this player's new key was not saved, so a seat cannot be taken back after a crash; " +
	"check the disk's free space")

// Identity reads the slot's key, making one for a new slot. A key that cannot be
// read is never replaced, since seats and bans depend on it.
func (s *Slot) Identity() (id transport.Identity, err error) {
	path := filepath.Join(s.dir, "identity.key")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id = transport.NewIdentity()
		if data, err = id.MarshalText(); err == nil {
			err = atomicfile.Write(path, append(data, '\n'))
		}
		if err != nil {
			return id, fmt.Errorf("%w: %w", ErrKeyNotSaved, err)
		}
		return id, nil
	}
	if err != nil {
		return id, fmt.Errorf("cannot use this player's key: %w", err)
	}
	if id.UnmarshalText(bytes.TrimSpace(data)) != nil {
		return id, fmt.Errorf("the key %s is damaged or from a newer Muster; restore it, or delete it to start as a new player", path)
	}
	return id, nil
}

// Matches is the folder for this player's snapshots and desync reports.
func (s *Slot) Matches() string { return filepath.Join(s.dir, "matches") }

// A Resume leads back into a match after a crash.
type Resume struct {
	Title string `json:"title"`
	Claim []byte `json:"claim"` // the lobby's own secret record of the seat
}

type resumeFile struct {
	Version int `json:"version"`
	Resume
}

func (s *Slot) resumePath() string { return filepath.Join(s.dir, "resume.json") }

// Resume returns what SaveResume last stored.
func (s *Slot) Resume() (Resume, error) {
	var f resumeFile
	if err := readJSON(s.resumePath(), &f, &f.Version); err != nil {
		return Resume{}, err
	}
	return f.Resume, nil
}

// SaveResume marks the slot as having an unfinished match.
func (s *Slot) SaveResume(r Resume) error {
	return writeJSON(s.resumePath(), resumeFile{jsonVersion, r})
}

// ClearResume forgets the unfinished match.
func (s *Slot) ClearResume() error { return os.RemoveAll(s.resumePath()) }
