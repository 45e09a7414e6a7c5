package app

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
)

// A Mode is a way to keep the players' worlds in step.
type Mode string

// The modes.
const (
	Lockstep Mode = "lockstep"
	Bucket   Mode = "bucket"
	Rollback Mode = "rollback"
	Snapshot Mode = "snapshot"
	State    Mode = "state"
)

// Modes lists them in the order that the window offers them.
var Modes = []Mode{Lockstep, Bucket, Rollback, Snapshot, State}

// authoritative reports whether one peer simulates for all.
func (m Mode) authoritative() bool { return m == Snapshot || m == State }

// A Setup is what the host chooses for the next match. The zero value is a default match.
type Setup struct {
	Mode      Mode                `json:"mode"`
	TickHz    int                 `json:"tick_hz"`
	Units     int                 `json:"units"` // in all, at the start
	Ticks     int                 `json:"ticks"` // play exactly this many, whoever is winning
	Seed      uint64              `json:"seed"`  // 0: another for each match
	Computers []skirmish.Computer `json:"computers"`

	// StartAt starts a match whenever this many players are ready, also under a
	// successor to the host. Zero waits for Start.
	StartAt int `json:"start_at,omitempty"`
}

// Validate names the first choice that cannot be played.
func (s Setup) Validate(dedicated bool) error {
	switch {
	case s.Mode != "" && !slices.Contains(Modes, s.Mode):
		return fmt.Errorf("there is no mode %q; use lockstep, bucket, rollback, snapshot or state", s.Mode)
	case s.Mode == Rollback && dedicated:
		return fmt.Errorf("a dedicated server cannot run %s; use lockstep, bucket, snapshot or state", s.Mode)
	case s.Ticks < 0:
		return fmt.Errorf("a match cannot last %d ticks; use 0 to play until someone wins", s.Ticks)
	}
	return s.rules(0).Validate()
}

func (s Setup) rules(match lobby.MatchID) skirmish.Settings {
	return skirmish.Settings{
		Seed: cmp.Or(s.Seed, uint64(match)), Units: s.Units, TickRate: s.TickHz,
		Computers: s.Computers, Endless: s.Ticks > 0, Fog: s.Mode == State,
	}
}

// setupVersion is the version of the JSON in a lobby's settings.
const setupVersion = 1

type versionedSetup struct {
	Version int `json:"version"`
	Setup
}

func (s Setup) settings(dedicated bool) (lobby.Settings, error) {
	if s.Mode == "" && dedicated {
		s.Mode = State
	}
	s.Mode = cmp.Or(s.Mode, Lockstep)
	if err := s.Validate(dedicated); err != nil {
		return lobby.Settings{}, err
	}
	s.TickHz = s.rules(0).Rate()
	data, err := json.Marshal(versionedSetup{setupVersion, s})
	return lobby.Settings{
		Label: s.label(), Data: data,
		JoinRunning: dedicated || s.Mode.authoritative(),
	}, err
}

func (s Setup) label() string { return "Skirmish, " + strings.ToLower(string(s.Mode)) }

func parseSetup(settings lobby.Settings) (Setup, error) {
	var v versionedSetup
	err := json.Unmarshal(settings.Data, &v)
	if err == nil && (v.Version != setupVersion || v.Mode == "") {
		err = fmt.Errorf("they have version %d, and this Muster reads %d", v.Version, setupVersion)
	}
	if err == nil {
		err = v.Validate(false)
	}
	if err != nil {
		return Setup{}, fmt.Errorf("cannot read the host's match settings (%w); you both need the same version of Muster", err)
	}
	return v.Setup, nil
}
