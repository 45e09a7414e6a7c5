package app

import (
	"encoding/json"
	"fmt"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

const recipeVersion = 1

// A recipe builds a match's first state. Every peer derives the same one from
// the lobby, and a replay stores it, as JSON.
type recipe struct {
	Version  int            `json:"version"`
	Settings []byte         `json:"settings"` // skirmish.Settings in its own encoding
	Players  []recipePlayer `json:"players"`
}

type recipePlayer struct {
	Seat   transport.Seat `json:"seat"`
	Name   string         `json:"name"`
	Colour int            `json:"colour"`
	Team   int            `json:"team"`
}

func newRecipe(m lobby.Match, s Setup) (recipe, error) {
	settings, err := s.rules(m.ID).MarshalBinary()
	r := recipe{Version: recipeVersion, Settings: settings}
	for _, p := range m.Players {
		r.Players = append(r.Players, recipePlayer{p.Seat, p.Name, p.Colour, p.Team})
	}
	return r, err
}

func parseRecipe(data []byte) (r recipe, err error) {
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("its settings are not Skirmish's: %w", err)
	}
	if r.Version != recipeVersion {
		return r, fmt.Errorf("its settings have version %d, and this Muster reads %d; update Muster", r.Version, recipeVersion)
	}
	return r, nil
}

func (r recipe) parts() (settings skirmish.Settings, players []skirmish.Player, err error) {
	for _, p := range r.Players {
		players = append(players, skirmish.Player{Seat: p.Seat, Name: text.Name(p.Name), Color: p.Colour, Team: p.Team})
	}
	err = settings.UnmarshalBinary(r.Settings)
	return settings, players, err
}

func (r recipe) game() (*skirmish.Game, error) {
	settings, players, err := r.parts()
	if err != nil {
		return nil, err
	}
	return skirmish.New(settings, players)
}
