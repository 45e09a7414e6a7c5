package game

import (
	"bytes"
	"encoding/json"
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

const (
	// maxProfiles lets one computer fill two whole lobbies.
	maxProfiles   = 64
	resumeVersion = 1
)

// ErrKeyNotSaved comes with a [Profile] whose new key is good until the program ends.
var ErrKeyNotSaved = errors.New("this player's new key was not saved, so a seat cannot be taken back after a crash; " +
	"check the disk's free space")

// A Profile is one player's identity on disk, with what leads back into an unfinished match. One process
// holds it at a time, so two copies of a game are two players, and a restart is the same player.
type Profile struct {
	dir      string
	lock     *flock.Flock
	identity transport.Identity
}

// OpenProfile takes a free profile in the folder home, preferring one with an unfinished match, and makes
// one if all are in use. Its files are readable by their owner only.
func OpenProfile(home string) (*Profile, error) {
	for _, needsMatch := range []bool{true, false} {
		for n := 1; n <= maxProfiles; n++ {
			p := &Profile{dir: filepath.Join(home, "players", strconv.Itoa(n))}
			if _, err := os.Stat(p.resumePath()); needsMatch && err != nil {
				continue
			}
			if ok, err := p.tryLock(); err != nil {
				return nil, fmt.Errorf("cannot use the home folder (%w); name another", err)
			} else if !ok {
				continue
			}
			err := p.loadIdentity()
			if err != nil && !errors.Is(err, ErrKeyNotSaved) {
				return nil, errors.Join(err, p.Close())
			}
			return p, err
		}
	}
	return nil, fmt.Errorf("%d copies of the game already use %s; close one, or name another home folder", maxProfiles, home)
}

func (p *Profile) tryLock() (bool, error) {
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return false, err
	}
	p.lock = flock.New(filepath.Join(p.dir, "lock"))
	return p.lock.TryLock()
}

// loadIdentity makes a key for a new profile. One that cannot be read is never replaced, since seats and
// bans depend on it.
func (p *Profile) loadIdentity() error {
	path := filepath.Join(p.dir, "identity.key")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		p.identity = transport.NewIdentity()
		if data, err = p.identity.MarshalText(); err == nil {
			err = atomicfile.Write(path, append(data, '\n'))
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrKeyNotSaved, err)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot use this player's key: %w", err)
	}
	if p.identity.UnmarshalText(bytes.TrimSpace(data)) != nil {
		return fmt.Errorf("the key %s is damaged or from a newer version; restore it, or delete it to start as a new player", path)
	}
	return nil
}

// Close frees the profile for another process.
func (p *Profile) Close() error { return p.lock.Unlock() }

// Identity is the player's key.
func (p *Profile) Identity() transport.Identity { return p.identity }

// Dir is the profile's folder, where a game may keep whatever else belongs to this identity.
func (p *Profile) Dir() string { return p.dir }

// Unfinished is the title of the game that a crash cut this player off from, or empty.
// Hosting or joining it again returns to it, as does joining an empty target.
func (p *Profile) Unfinished() string { return p.resume().Title }

// Abandon forgets the unfinished game.
func (p *Profile) Abandon() error { return os.RemoveAll(p.resumePath()) }

// A resume leads back into a game after a crash.
type resume struct {
	Version int    `json:"version"`
	Title   string `json:"title"`
	Claim   []byte `json:"claim"` // the lobby's own secret record of the seat
}

func (p *Profile) matches() string { return filepath.Join(p.dir, "matches") }

func (p *Profile) resumePath() string { return filepath.Join(p.dir, "resume.json") }

// resume takes a record that cannot be read for none: the player joins anew.
func (p *Profile) resume() (r resume) {
	data, err := os.ReadFile(p.resumePath())
	if err != nil || json.Unmarshal(data, &r) != nil || r.Version != resumeVersion {
		return resume{}
	}
	return r
}

// keep stores a claim, or with none, forgets the last.
func (p *Profile) keep(title string, claim []byte) error {
	if claim == nil {
		return p.Abandon()
	}
	data, err := json.MarshalIndent(resume{resumeVersion, title, claim}, "", "\t")
	if err != nil {
		return err
	}
	return atomicfile.Write(p.resumePath(), append(data, '\n'))
}
