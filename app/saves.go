package app

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

var errCannotSave = errors.New("only a match in the mode lockstep, bucket or rollback, with no dedicated server, can be saved")

// Saves is what a lobby shows of saved matches.
type Saves struct {
	Own      []game.Save // this player's, newest first
	Fetching bool        // the save that the host has picked is on its way here
	Progress float64     // of that
	Resuming *game.Save  // that save, once it is here
}

// SaveControls are the player's commands for saved matches. Outside a lobby they do nothing.
type SaveControls struct{ activities *activities }

// Stop ends the match for everyone, and saves it on each player's computer.
func (c SaveControls) Stop() {
	run := c.activities.current().match.Load()
	if run == nil {
		return
	}
	err := errCannotSave
	if e, ok := run.engine.(lockstepEngine); ok && !run.Dedicated {
		err = e.Stop()
	}
	if !errors.Is(err, match.ErrNotPlaying) {
		c.activities.board.problem(err)
	}
}

// Resume makes the next match go on from a save; RoomControls.SetSetup undoes it. It is for the host.
// A missing player's seat goes to the computer, unless newcomers gives it to a member.
func (c SaveControls) Resume(save game.Save, newcomers map[transport.Seat]transport.Key) {
	if v := c.activities.current().visit.Load(); v != nil {
		v.game.Resume(save, newcomers)
	}
}

// Discard deletes this player's copy of a save.
func (c SaveControls) Discard(save game.Save) {
	if v := c.activities.current().visit.Load(); v != nil {
		v.game.Discard(save)
	}
}

// showSaves is called by the goroutine that plays the matches.
func (v *visit) showSaves(s game.Status[match.Status]) {
	saves := Saves{Own: v.game.Saves(), Fetching: s.Loaded < 1, Progress: s.Loaded, Resuming: s.Resuming}
	if view, _ := v.board.View(); !reflect.DeepEqual(view.Saves, saves) {
		v.update(func(view *View) { view.Saves = saves })
	}
}

// sameAgain finds the save of the very match that the lobby is about to start: its settings and its players,
// every one of whom holds it.
func sameAgain(saves []game.Save, s lobby.State) (game.Save, bool) {
	for _, save := range saves {
		absent := func(p lobby.Member) bool { m, here := s.Member(p.Key); return !here || m.Spectator }
		if save.Err == nil && bytes.Equal(save.Settings.Data, s.Settings.Data) && save.Holders >= len(save.Players) &&
			len(save.Players) == countPlayers(s) && !slices.ContainsFunc(save.Players, absent) {
			return save, true
		}
	}
	return game.Save{}, false
}

// Played is how far a saved match had come.
func Played(save game.Save) time.Duration {
	setup, err := parseSetup(save.Settings)
	if err != nil {
		return 0
	}
	return clock.Rate(setup.TickHz).Duration(save.Tick)
}
