package home

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"
)

const (
	recentName = "recent.json"
	maxRecent  = 10 // as many as fit under the list of games
)

// A Recent is a game that this player has joined.
type Recent struct {
	Title  string    `json:"title"`
	Host   string    `json:"host"`
	ID     string    `json:"id"`
	Target string    `json:"target"` // joins it again; it may be an invite, so the file is private
	Joined time.Time `json:"joined"`
}

type recentFile struct {
	Version int      `json:"version"`
	Games   []Recent `json:"games"`
}

// Recent returns the recent games, newest first.
func (d Dir) Recent() ([]Recent, error) {
	path := d.join(recentName)
	var f recentFile
	err := readJSON(path, &f, &f.Version)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the recent games in %s (%w); delete the file to start a new list", path, err)
	}
	return f.Games, nil
}

// AddRecent puts a game first, in place of an earlier visit, and returns the list.
func (d Dir) AddRecent(r Recent) ([]Recent, error) {
	return d.editRecent(r, []Recent{r})
}

// RemoveRecent forgets a game, and returns the list.
func (d Dir) RemoveRecent(r Recent) ([]Recent, error) { return d.editRecent(r, nil) }

// editRecent leaves a file that it cannot read untouched.
func (d Dir) editRecent(remove Recent, front []Recent) ([]Recent, error) {
	games, err := d.Recent()
	if err != nil {
		return nil, err
	}
	games = append(front, slices.DeleteFunc(games, func(g Recent) bool {
		return g.Target == remove.Target || g.ID == remove.ID && g.Host == remove.Host
	})...)
	games = games[:min(len(games), maxRecent)]
	return games, writeJSON(d.join(recentName), recentFile{jsonVersion, games})
}
