package home

import (
	"errors"
	"fmt"
	"io/fs"
)

const preferencesName = "window.json"

// Preferences are what the window remembers of how it was used. Unlike Settings, nobody edits them by hand.
type Preferences struct {
	NoteSeen      int     `json:"note_seen"` // the last edition of the note on who sees what
	Taught        bool    `json:"taught"`    // "How to play" was finished or dismissed
	TrayExplained bool    `json:"tray_explained"`
	Muted         bool    `json:"muted"`
	Streaming     bool    `json:"streaming"` // addresses and codes stay off the screen
	LastHosted    Hosting `json:"last_hosted"`
}

// Hosting is the options with which a game was hosted. It has the password, so the file is private.
type Hosting struct {
	Title    string `json:"title"`
	ID       string `json:"id"`
	Password string `json:"password"`
	LAN      bool   `json:"lan"`
	Public   bool   `json:"public"`
	Seats    int    `json:"seats"`
	Share    string `json:"share"`
}

type preferencesFile struct {
	Version int `json:"version"`
	Preferences
}

// Preferences returns what SavePreferences last stored.
func (d Dir) Preferences() (Preferences, error) {
	path := d.join(preferencesName)
	var f preferencesFile
	if err := readJSON(path, &f, &f.Version); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Preferences{}, fmt.Errorf("cannot read the window's preferences in %s (%w); delete the file to start afresh", path, err)
	}
	return f.Preferences, nil
}

// SavePreferences leaves a file that it cannot read untouched.
func (d Dir) SavePreferences(p Preferences) error {
	if _, err := d.Preferences(); err != nil {
		return err
	}
	return writeJSON(d.join(preferencesName), preferencesFile{jsonVersion, p})
}
