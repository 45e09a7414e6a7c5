package app

import (
	"fmt"
	"maps"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/app/share/program"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wait"
)

const (
	// relistAfter is how long a list of running programs is shown before another is made.
	relistAfter = 2 * time.Second
	// startTime is how soon after its start a game that fails is taken not to have started.
	startTime = 20 * time.Second
)

// Programs are the other games on this computer.
type Programs struct {
	// Running is as ShareControls.ListRunning last found it. Listed is false until it has.
	Running []share.Running
	Listed  bool
	Err     error
	// Installed has the presets that ShareControls.Play can start, among those of the lobby's shares.
	Installed map[string]bool

	listing bool
}

// Presets returns the built-in games and those of the home folder. An error in
// the user's file comes with the built-in ones all the same.
func Presets(homeDir string) (share.Presets, error) {
	dir, err := home.Open(homeDir)
	if err != nil {
		return nil, err
	}
	return share.LoadPresets(dir.Presets())
}

// ListRunning brings View.Programs.Running up to date, unless it is fresh. The view changes again when it
// is stale, so whoever shows the list need only call this each time.
func (c ShareControls) ListRunning() {
	b := c.activities.board
	view, _ := b.View()
	if view.Programs.listing {
		return
	}
	b.update(func(v *View) { v.Programs.listing = true })
	b.background(func() {
		running, err := view.Presets.Running(program.System{})
		b.update(func(v *View) { v.Programs.Running, v.Programs.Listed, v.Programs.Err = running, true, err })
		wait.Sleep(b.ctx, relistAfter)
		b.update(func(v *View) { v.Programs.listing = false })
	})
}

// Locate remembers where the game of a preset is installed.
func (c ShareControls) Locate(preset, path string) error {
	view, _ := c.activities.board.View()
	game := view.Presets.ByID(text.Fold(preset))
	if game.ID == "" {
		return fmt.Errorf("there is no preset %q; `muster games` lists them", text.Title(preset))
	}
	defer c.profile.lookFor(game.ID)
	return c.profile.launcher().Choose(game, path)
}

func (p *Profile) launcher() share.Launcher { return share.Launcher{File: p.dir.GamePaths()} }

// lookFor notes whether the game of a preset is installed.
func (p *Profile) lookFor(preset string) {
	view, _ := p.board.View()
	found := p.launcher().Find(view.Presets.ByID(preset)) != ""
	p.board.update(func(v *View) {
		installed := map[string]bool{}
		maps.Copy(installed, v.Programs.Installed)
		installed[preset], v.Programs.Installed = found, installed
	})
}

// launch starts the game of an accepted share. The game may outlive the App.
func (p *Profile) launch(s share.Share) error {
	view, _ := p.board.View()
	game := view.Presets.ByID(s.Preset)
	cmd, err := p.launcher().Command(game, s)
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start %s: %w", game.Name, err)
	}
	p.board.inform("Starting %s.", game.Name)
	started := time.Now()
	go func() {
		if err := cmd.Wait(); err != nil && time.Since(started) < startTime {
			p.board.background(func() {
				p.board.problem(fmt.Errorf("%s ended at once (%w); it was started as: %v", game.Name, err, cmd))
			})
		}
	}()
	return nil
}
