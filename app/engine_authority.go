package app

import (
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/app/skirmish/hosted"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

// A hostedEngine runs the modes in which the host simulates for everyone.
type hostedEngine struct{ *hosted.Match }

func (v *visit) startHosted(m lobby.Match, setup Setup, r recipe) (engine, error) {
	settings, players, err := r.parts()
	if err != nil {
		return nil, err
	}
	c := authority.Config{
		Match: m.ID.String(), Authority: m.Host, Dedicated: m.Dedicated, Join: v.joinsLate(m),
		Ticks: clock.Tick(setup.Ticks), Patience: v.app.options.Patience,
	}
	if setup.Mode == State {
		c.Mode = authority.State
	}
	for _, p := range m.Players {
		c.Players = append(c.Players, authority.Player{Seat: p.Seat, Key: p.Key, Name: p.Name})
	}
	match, err := hosted.Start(v.lobby.Mesh(), settings, players, c)
	return hostedEngine{match}, err
}

// World needs no seat: a client is sent only its own view.
func (e hostedEngine) World(transport.Seat) *skirmish.View { return e.Match.World() }
