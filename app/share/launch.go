package share

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/internal/atomicfile"
)

const pathsVersion = 1

// A Launch is how a game's client is started so that it joins a server. The zero Launch knows no way.
type Launch struct {
	// Client holds the names that its executable may have.
	Client []string
	// Args may hold {host}, {port} and {address}, which is both with a colon between.
	Args []string
}

func (l Launch) args(server netip.AddrPort) []string {
	fill := strings.NewReplacer("{host}", server.Addr().String(), "{port}", strconv.Itoa(int(server.Port())), "{address}", server.String())
	args := make([]string, len(l.Args))
	for i, arg := range l.Args {
		args[i] = fill.Replace(arg)
	}
	return args
}

// A Launcher starts games, and remembers where the player said that they are. It is safe for concurrent use.
type Launcher struct {
	file string

	mu    sync.Mutex
	paths map[string]string // by preset
	err   error             // of reading the file, which is then not written
}

type pathsFile struct {
	Version int               `json:"version"`
	Paths   map[string]string `json:"paths"`
}

// NewLauncher keeps the player's choices in file, which may be missing.
func NewLauncher(file string) *Launcher {
	var saved pathsFile
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if saved.Version > pathsVersion {
		saved.Paths, err = nil, errors.New("a newer Muster wrote it")
	}
	return &Launcher{file: file, paths: saved.Paths, err: err}
}

// Find returns a game's executable: the one that the player chose, or else one on the system's search path. It is
// empty if the game is not installed, or its preset has no Launch.
func (l *Launcher) Find(g Game) string {
	if len(g.Launch.Args) == 0 {
		return ""
	}
	l.mu.Lock()
	names := []string{l.paths[g.ID]}
	l.mu.Unlock()
	for _, name := range g.Launch.Client {
		names = append(names, name, filepath.Join("/usr/games", name)) // Debian's, which is not on every search path
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// Choose remembers where a game's executable is.
func (l *Launcher) Choose(g Game, path string) error {
	if len(g.Launch.Args) == 0 {
		return fmt.Errorf("the preset for %s does not say how to start it: give it a launch line in games.toml", g.Name)
	}
	path, err := filepath.Abs(strings.Trim(path, `" `)) // Windows' "Copy as path" adds the quotes.
	if err == nil {
		path, err = exec.LookPath(path)
	}
	if err != nil {
		return fmt.Errorf("that is not a program that can be started: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return fmt.Errorf("cannot read %s: %w; move it away, and choose again", l.file, l.err)
	}
	paths := map[string]string{}
	maps.Copy(paths, l.paths)
	paths[g.ID] = path
	data, err := json.MarshalIndent(pathsFile{pathsVersion, paths}, "", "\t")
	if err == nil {
		err = atomicfile.Write(l.file, data)
	}
	if err == nil {
		l.paths = paths
	}
	return err
}

// Command returns what starts a game pointed at an accepted share. g must be one of this member's own presets.
// All that it takes from the share is the address that this computer opened.
func (l *Launcher) Command(g Game, s Share) (*exec.Cmd, error) {
	path := l.Find(g)
	switch {
	case len(g.Launch.Args) == 0:
		return nil, fmt.Errorf("no preset says how to start %s: start it yourself, and give it the address", s.Name)
	case path == "":
		return nil, fmt.Errorf("%s was not found on this computer: say where it is with `muster games --locate %s=FILE`", g.Name, g.ID)
	case !s.Accepted || len(s.Ports) == 0 || !s.Ports[0].Local.IsValid():
		return nil, fmt.Errorf("%s has no address on this computer yet", s.Name)
	}
	cmd := exec.Command(path, g.Launch.args(s.Ports[0].Local)...)
	cmd.Dir = filepath.Dir(path) // Games look for their data there.
	detach(cmd)
	return cmd, nil
}
