package home

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/app/internal/edited"
	"github.com/muster/muster/internal/atomicfile"
)

const (
	settingsName    = "settings.ini"
	settingsVersion = 1
	settingsHeader  = "# Muster's settings, one \"key = value\" a line.\nversion = 1\n"
	// maxSettingsSize is far above any real file, and keeps a wrong one out of memory.
	maxSettingsSize = 1 << 20
)

// Settings are the choices that last between runs.
type Settings struct {
	Name        string // empty until the player has chosen one
	Port        int    // 0: the usual port
	Server      string // address server; empty for none
	STUN        string // HOST:PORT list parted by commas; "none"; or empty for the public defaults
	TURN        string // turn:USER:PASSWORD@HOST:PORT, or empty
	Trackers    string // URLs parted by commas; None; or empty for the public default
	DHT         string // Yes, No, or empty until the player has been asked
	PortMapping bool
	Theme       string // "system", "light" or "dark"
}

// Clean returns the settings in the form that they are stored in, or names the
// first one that cannot be used.
func (s Settings) Clean() (Settings, error) {
	for _, f := range fields {
		if err := f.set(&s, strings.TrimSpace(f.get(s))); err != nil {
			return s, fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return s, nil
}

// LoadSettings reads the settings file in defaultsDir, if that is not empty, and
// the player's own over it. The settings are always usable: a line that cannot be
// read changes nothing, and the error names it.
func (d Dir) LoadSettings(defaultsDir string) (Settings, error) {
	s := Settings{PortMapping: true, Theme: "system"}
	var errDefaults error
	if defaultsDir != "" && defaultsDir != string(d) {
		errDefaults = s.load(filepath.Join(defaultsDir, settingsName))
	}
	err := s.load(d.join(settingsName))
	return s, errors.Join(errDefaults, err)
}

func (s *Settings) load(path string) error {
	data, err := readSettings(path)
	if err != nil {
		return err
	}
	const mostReported = 5 // a file that is not text at all would fill the screen
	var errs []error
	for i, text := range strings.Split(edited.Text(data), "\n") {
		if err := s.apply(parseLine(text)); err != nil && len(errs) < mostReported {
			errs = append(errs, fmt.Errorf("%s, line %d: %w; the line is ignored until you correct it", path, i+1, err))
		}
	}
	return errors.Join(errs...)
}

func (s *Settings) apply(l line) error {
	if l.broken {
		return errors.New(`expected "key = value"`)
	}
	if l.key == "version" {
		if v, err := strconv.Atoi(l.value); err != nil || v > settingsVersion {
			return fmt.Errorf("version %q is not one that this Muster knows (it writes %d)", l.value, settingsVersion)
		}
	}
	if i := slices.IndexFunc(fields, func(f field) bool { return f.matches(l.key) }); i >= 0 {
		changed := *s
		if err := fields[i].set(&changed, l.value); err != nil {
			return fmt.Errorf("%s: %w", fields[i].name, err)
		}
		*s = changed
	}
	return nil
}

// SaveSettings writes the settings that differ between old and s, both clean.
// Every other line of the file stays as it is, be it a comment, unknown or broken, and what
// the player never changed goes on following the defaults beside the program.
func (d Dir) SaveSettings(old, s Settings) error {
	path := d.join(settingsName)
	data, err := readSettings(path)
	if err != nil {
		return err
	}
	text := edited.Text(data)
	if text == "" {
		text = settingsHeader
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for _, f := range fields {
		if f.get(old) != f.get(s) {
			lines = f.write(lines, f.get(s))
		}
	}
	end := "\n"
	if bytes.Contains(data, []byte("\r")) {
		end = "\r\n"
	}
	if err := atomicfile.Write(path, []byte(strings.Join(lines, end)+end)); err != nil {
		return fmt.Errorf("the settings were not saved: %w", err)
	}
	return nil
}

// write changes the last line with this key, which is the one that counts.
func (f field) write(lines []string, value string) []string {
	for i, text := range slices.Backward(lines) {
		if l := parseLine(text); f.matches(l.key) {
			lines[i] = formatLine(f.name, value, l.comment)
			return lines
		}
	}
	return append(lines, formatLine(f.name, value, ""))
}

// readSettings takes a missing file for an empty one.
func readSettings(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxSettingsSize {
		return nil, fmt.Errorf("%s is over 1 MiB, too large for a settings file; move it away", path)
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the settings: %w", err)
	}
	return data, nil
}
