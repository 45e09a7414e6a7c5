// Package home keeps what a player stores between runs: settings, recent games,
// and the folders for replays and reports. The keys beside them are package game's.
// It knows nothing of lobbies or matches.
package home

import (
	"fmt"
	"os"
	"path/filepath"
)

// A Dir is a home folder that exists.
type Dir string

// Open makes the folder if it is missing. An empty path means Muster's folder
// in the user's configuration folder.
func Open(path string) (Dir, error) {
	if path == "" {
		config, err := os.UserConfigDir()
		if err != nil {
			return "", fmt.Errorf("there is no configuration folder (%w); name one with --home", err)
		}
		path = filepath.Join(config, "muster")
	}
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the home folder (%w); name another with --home", err)
	}
	return Dir(path), nil
}

// Replays is the folder that matches are recorded in.
func (d Dir) Replays() string { return d.join("replays") }

// Reports is the folder for health reports.
func (d Dir) Reports() string { return d.join("reports") }

// Presets is the file in which a user describes more games to share.
func (d Dir) Presets() string { return d.join("games.toml") }

// GamePaths is the file that says where the player's other games are installed.
func (d Dir) GamePaths() string { return d.join("game-paths.json") }

func (d Dir) join(names ...string) string {
	return filepath.Join(string(d), filepath.Join(names...))
}
