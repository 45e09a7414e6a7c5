package app

import (
	"context"
	"slices"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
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

func (v *visit) startEngine(ctx context.Context, m lobby.Match, setup Setup) (engine, error) {
	r, err := newRecipe(m, setup)
	if err != nil {
		return nil, err
	}
	if setup.Mode.authoritative() {
		return v.startHosted(m, setup, r)
	}
	return v.startLockstep(ctx, m, setup, r)
}

// joinsLate reports whether this player wants a seat in a match that began without them.
func (v *visit) joinsLate(m lobby.Match) bool {
	state, _ := v.lobby.State()
	me, member := state.Member(state.Self)
	return member && !me.Spectator && !slices.ContainsFunc(m.Players, func(p lobby.Member) bool { return p.Key == me.Key })
}
