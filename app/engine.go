package app

import (
	"encoding/json"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/app/skirmish/hosted"
	"github.com/muster/muster/game"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

// An engine runs one match in one of the modes. Only the match's goroutine may
// call Update, World and SetName, which touch the game.
type engine interface {
	match.Session[match.Status]
	World(seat transport.Seat) *skirmish.View // nil until there is one
	SetName(seat transport.Seat, name string)
	Submit(order []byte) error
	Surrender() error
	Fork()
}

func (v *visit) startEngine(m *game.Match, setup Setup) (engine, error) {
	r, err := newRecipe(m.Match, setup)
	if err != nil {
		return nil, err
	}
	patience, ticks := v.profile.options.Patience, clock.Tick(setup.Ticks)
	if setup.Mode.authoritative() {
		c := authority.Config{Authority: m.Host, Dedicated: m.Dedicated, Ticks: ticks, Patience: patience}
		if setup.Mode == State {
			c.Mode = authority.State
		}
		settings, players, err := r.parts()
		if err != nil {
			return nil, err
		}
		session, err := hosted.Start(v.lobby.Mesh().Key(), settings, players, c, m.Authority)
		return hostedEngine{session}, err
	}
	world, err := r.game()
	if err != nil {
		return nil, err
	}
	c := lockstep.Config{TickRate: setup.TickHz, Ticks: ticks, Patience: patience, Replay: v.profile.replayPath(m.Match)}
	if c.Mode, err = lockstep.ParseMode(string(setup.Mode)); err != nil {
		return nil, err
	}
	if c.Settings, err = json.Marshal(r); err != nil {
		return nil, err
	}
	session, err := m.Lockstep(world, c)
	return lockstepEngine{session, world}, err
}

// A hostedEngine runs the modes in which the host simulates for everyone.
type hostedEngine struct{ *hosted.Match }

// World needs no seat: a client is sent only its own view.
func (e hostedEngine) World(transport.Seat) *skirmish.View { return e.Match.World() }

// A lockstepEngine runs the modes in which every peer simulates.
type lockstepEngine struct {
	*lockstep.Session
	game *skirmish.Game
}

func (e lockstepEngine) World(seat transport.Seat) *skirmish.View { return e.game.View(seat) }

func (e lockstepEngine) SetName(seat transport.Seat, name string) { e.game.SetName(seat, name) }
