package skirmish

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
)

// What lobbies and replays know the game by. Rules changes with anything that changes a checksum.
const (
	App   = "muster-skirmish"
	Rules = "1"
)

// Limits of a match.
const (
	MaxPlayers  = 8
	MaxUnits    = 20000 // at the start
	MinTickRate = 5
	MaxTickRate = 240
	maxTeam     = 255

	defaultTickRate = 30
	defaultArmy     = 12
)

// Difficulty is how well a computer plays. Zero stands for a person.
type Difficulty uint8

// The difficulties differ in judgement and speed only: every side has the same economy.
const (
	Easy Difficulty = iota + 1
	Normal
	Hard
)

func (d Difficulty) String() string {
	if d > Hard {
		return fmt.Sprintf("Difficulty(%d)", uint8(d))
	}
	return [...]string{"Person", "Easy", "Normal", "Hard"}[d]
}

// A Computer is a player that is part of the simulation, and so needs no seat.
type Computer struct {
	Team       int        // 0 plays alone
	Difficulty Difficulty // 0 means Normal
}

// Settings are what the host chooses. The zero value is an ordinary match.
type Settings struct {
	Seed      uint64
	Units     int // total at the start; 0 gives each player twelve
	TickRate  int // 0 means 30; the game's speed is the same at any rate
	Computers []Computer
	Endless   bool // nobody wins, and bases cannot be razed
	Fog       bool // players see only what is near their team's units, bases and points
}

// Rate returns the ticks a second.
func (s Settings) Rate() int { return cmp.Or(s.TickRate, defaultTickRate) }

// Validate says which setting is out of range, if any.
func (s Settings) Validate() error {
	switch {
	case s.Units < 0 || s.Units > MaxUnits:
		return fmt.Errorf("cannot start with %d units: choose at most %d, or 0 for the usual army", s.Units, MaxUnits)
	case s.Rate() < MinTickRate || s.Rate() > MaxTickRate:
		return fmt.Errorf("cannot run at %d ticks a second: choose from %d to %d", s.TickRate, MinTickRate, MaxTickRate)
	case len(s.Computers) > MaxPlayers:
		return fmt.Errorf("%d computer players are too many: a match holds %d players", len(s.Computers), MaxPlayers)
	}
	for _, c := range s.Computers {
		if c.Difficulty > Hard {
			return fmt.Errorf("there is no difficulty %d: choose Easy, Normal or Hard", c.Difficulty)
		}
		if err := checkTeam(c.Team); err != nil {
			return err
		}
	}
	return nil
}

func checkTeam(team int) error {
	if team < 0 || team > maxTeam {
		return fmt.Errorf("there is no team %d: choose from 1 to %d, or 0 to play alone", team, maxTeam)
	}
	return nil
}

const (
	settingsVersion = 1
	settingsHeader  = 14

	flagEndless = 1 << 0
	flagFog     = 1 << 1
)

// MarshalBinary encodes the settings, little-endian:
//
//	version(1) flags(1) seed(8) units(2) tick rate(1) computers(1), then team(1) difficulty(1) for each
func (s Settings) MarshalBinary() ([]byte, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	b := []byte{settingsVersion, 0}
	if s.Endless {
		b[1] |= flagEndless
	}
	if s.Fog {
		b[1] |= flagFog
	}
	b = binary.LittleEndian.AppendUint64(b, s.Seed)
	b = binary.LittleEndian.AppendUint16(b, uint16(s.Units))
	b = append(b, byte(s.TickRate), byte(len(s.Computers)))
	for _, c := range s.Computers {
		b = append(b, byte(c.Team), byte(c.Difficulty))
	}
	return b, nil
}

// UnmarshalBinary decodes settings. No bytes mean the defaults. After an error s is unchanged.
func (s *Settings) UnmarshalBinary(b []byte) error {
	if len(b) == 0 {
		*s = Settings{}
		return nil
	}
	if b[0] != settingsVersion {
		return fmt.Errorf("the match settings are version %d and this copy reads version %d: use the same release as the host", b[0], settingsVersion)
	}
	if len(b) < settingsHeader || len(b) != settingsHeader+2*int(b[13]) || b[1]&^(flagEndless|flagFog) != 0 {
		return errors.New("the match settings are damaged: ask the host to set them again")
	}
	read := Settings{
		Endless:  b[1]&flagEndless != 0,
		Fog:      b[1]&flagFog != 0,
		Seed:     binary.LittleEndian.Uint64(b[2:]),
		Units:    int(binary.LittleEndian.Uint16(b[10:])),
		TickRate: int(b[12]),
	}
	for b = b[settingsHeader:]; len(b) > 0; b = b[2:] {
		read.Computers = append(read.Computers, Computer{int(b[0]), Difficulty(b[1])})
	}
	if err := read.Validate(); err != nil {
		return err
	}
	*s = read
	return nil
}
