package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const groupsName = "groups.json"

// A Group is one that a player belongs to.
type Group struct {
	ID   string `json:"id"`
	Name string `json:"name"` // for whoever reads the file
	Data []byte `json:"data"` // the lobby's own record, which holds the group's secrets
	// Shares are what this player offered there last time.
	Shares []string `json:"shares,omitempty"`
}

type groupsFile struct {
	Version int     `json:"version"`
	Groups  []Group `json:"groups"`
}

// Groups returns those of the player whose key is in the given folder, the last entered first.
func Groups(player string) ([]Group, error) {
	path := filepath.Join(player, groupsName)
	var f groupsFile
	if err := readJSON(path, &f, &f.Version); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read your groups in %s (%w); restore the file, or delete it and ask for new invites", path, err)
	}
	return f.Groups, nil
}

// EditGroups changes that list. It leaves a file that it cannot read untouched.
func EditGroups(player string, edit func([]Group) []Group) error {
	groups, err := Groups(player)
	if err != nil {
		return err
	}
	if err := writeJSON(filepath.Join(player, groupsName), groupsFile{jsonVersion, edit(groups)}); err != nil {
		return fmt.Errorf("your groups were not saved: %w", err)
	}
	return nil
}

// Players returns the folders of all who have played from this home.
func (d Dir) Players() (folders []string) {
	entries, _ := os.ReadDir(d.join("players")) // there is none before the first game
	for _, e := range entries {
		if e.IsDir() {
			folders = append(folders, filepath.Join(d.join("players"), e.Name()))
		}
	}
	return folders
}
