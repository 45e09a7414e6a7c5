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

// A Launcher starts games. It keeps where the player said that they are in File, which may be missing.
type Launcher struct{ File string }

type pathsFile struct {
	Version int               `json:"version"`
	Paths   map[string]string `json:"paths"`
}

func (l Launcher) read() (map[string]string, error) {
	saved := pathsFile{Paths: map[string]string{}}
	data, err := os.ReadFile(l.File)
	if errors.Is(err, fs.ErrNotExist) {
		return saved.Paths, nil
	} else if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if saved.Version > pathsVersion {
		return nil, errors.New("a newer Muster wrote it")
	}
	return saved.Paths, err
}

// Find returns a game's executable: the one that the player chose, or else one on the system's search path. It is
// empty if the game is not installed, or its preset has no Launch.
func (l Launcher) Find(g Game) string {
	if len(g.Launch.Args) == 0 {
		return ""
	}
	chosen, _ := l.read() // Choose reports a file that cannot be read.
	names := []string{chosen[g.ID]}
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
func (l Launcher) Choose(g Game, path string) error {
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
	chosen, err := l.read()
	if err != nil {
		return fmt.Errorf("cannot read %s: %w; move it away, and choose again", l.File, err)
	}
	paths := map[string]string{}
	maps.Copy(paths, chosen)
	paths[g.ID] = path
	data, err := json.MarshalIndent(pathsFile{pathsVersion, paths}, "", "\t")
	if err != nil {
		return err
	}
	return atomicfile.Write(l.File, data)
}

// Command returns what starts a game pointed at an accepted share. g must be one of this member's own presets.
// All that it takes from the share is the address that this computer opened.
func (l Launcher) Command(g Game, s Share) (*exec.Cmd, error) {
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
