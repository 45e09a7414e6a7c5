package screen

import (
	"errors"
	"slices"
	"testing"

	"github.com/muster/muster/app"
	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

type saveStub struct{ *stub }

func (s saveStub) Stop()                  { s.note("Stop") }
func (s saveStub) Discard(save game.Save) { s.note("Discard", save.ID) }
func (s saveStub) Resume(save game.Save, newcomers map[transport.Seat]transport.Key) {
	s.note("Resume", save.ID, newcomers[7])
}

// withSave is a lobby of three, of whom two were in a saved match with someone who is not here.
func withSave(self int, resuming bool) *stub {
	s := inLobby(3, self, shortName)
	save := game.Save{ID: 9, Tick: 5400, Settings: lobby.Settings{Data: []byte(`{"version":1,"mode":"lockstep","tick_hz":30}`)}, Holders: 2, Crashed: true, Time: someDay, Players: slices.Clone(s.view.Room.Members)}
	save.Players[2] = lobby.Member{Key: keyOf(7), Seat: 7, Name: "Gus", Colour: 5}
	s.view.Saves.Own = []game.Save{save, {ID: 3, Time: someDay, Err: errors.New("the save is damaged")}}
	if resuming {
		s.view.Saves.Resuming = &save
	}
	return s
}

func TestTheHostResumesASaveAndGivesAnEmptySeatToANewcomer(t *testing.T) {
	s := withSave(0, false)
	save := s.view.Saves.Own[0]
	u := open(t, s, "")
	u.sees("A match was cut short: Ada")
	u.press("Resume it")
	s.got(t, "Resume", save.ID, transport.Key{})
	u.press("Saved matches…")
	u.sees("damaged")
	u.press("delete save 1", "Delete")
	s.got(t, "Discard", lobby.MatchID(3))

	s.view.Saves.Resuming = &save
	u.look()
	u.sees("Gus is not here", "watching: "+shortName(2))
	u.choose("seat 7", 1)
	s.got(t, "Resume", save.ID, keyOf(2))
}

func TestAGuestCannotGetReadyWhileTheSaveIsOnItsWay(t *testing.T) {
	s := withSave(2, false)
	s.view.Room.Members[2].Ready, s.view.Saves.Fetching = false, true
	u := open(t, s, "")
	if u.sees("Fetching the saved match"); !u.top().Control("ready").Disabled() {
		t.Error("the button works")
	}
}

func TestSavingAsksFirstAsItStopsTheMatchForEveryone(t *testing.T) {
	s := inMatch(shortName, match.Running).with(func(v *app.View) { v.Match.Savable = true })
	u := open(t, s, "")
	u.press("menu", "Save and stop")
	s.gotNo(t, "Stop")
	u.press("Save and stop")
	s.got(t, "Stop")
}
