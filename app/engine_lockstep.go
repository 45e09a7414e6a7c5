package app

import (
	"context"
	"encoding/json"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport"
)

// A lockstepEngine runs the modes in which every peer simulates.
type lockstepEngine struct {
	*lockstep.Session
	game *skirmish.Game
}

func (v *visit) startLockstep(ctx context.Context, m lobby.Match, setup Setup, r recipe) (engine, error) {
	game, err := r.game()
	if err != nil {
		return nil, err
	}
	c := lockstep.Config{
		Match: m.ID.String(), Rules: skirmish.Rules, TickRate: setup.TickHz, Ticks: clock.Tick(setup.Ticks),
		Patience: v.app.options.Patience, Dir: v.app.slot.Matches(), Replay: v.app.replayPath(m),
	}
	if c.Mode, err = lockstep.ParseMode(string(setup.Mode)); err != nil {
		return nil, err
	}
	if c.Settings, err = json.Marshal(r); err != nil {
		return nil, err
	}
	for _, p := range m.Players {
		c.Players = append(c.Players, lockstep.Player{Seat: p.Seat, Key: p.Key, Name: p.Name})
	}
	if m.Dedicated {
		c.Server, c.Join = m.Host, v.joinsLate(m)
	}
	session, err := lockstep.Start(ctx, v.lobby.Mesh(), game, c)
	return lockstepEngine{session, game}, err
}

func (e lockstepEngine) World(seat transport.Seat) *skirmish.View { return e.game.View(seat) }

func (e lockstepEngine) SetName(seat transport.Seat, name string) { e.game.SetName(seat, name) }
