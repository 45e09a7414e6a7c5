package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/lobby"
)

// autopilot keeps a computer player ready, and starts matches for a host who asked for that.
func (v *visit) autopilot(ctx context.Context) {
	var resumed lobby.MatchID // the save that it has last asked for
	for ctx.Err() == nil {
		state, changed := v.lobby.State()
		view, shown := v.board.View()
		resuming := state.Settings.Content != lobby.Content{}
		var arrived <-chan struct{}
		var err error
		switch me, seated := state.Member(state.Self); {
		case state.Match != nil, v.profile.options.OneMatch && v.played.Load():
		case resuming && view.Saves.Resuming == nil:
			arrived = shown
		case v.profile.options.Autopilot && seated && !me.Spectator && !me.Ready:
			err = v.lobby.SetReady(ctx, true)
		case state.IsHost() && dueToStart(state):
			save, again := sameAgain(v.game.Saves(), state)
			if !again || resuming || v.profile.options.Fresh {
				err = v.start(ctx, v.lobby)
			} else if save.ID != resumed {
				resumed = save.ID
				v.game.Resume(save, nil)
				v.board.emit(Notice{Text: fmt.Sprintf("These players left this match unfinished, so it goes on from tick %d.", save.Tick)})
			}
		}
		// The roster may change between looking and asking; the next change tries again.
		if ctx.Err() == nil && !errors.Is(err, lobby.ErrNotReady) && !errors.Is(err, lobby.ErrRunning) {
			v.board.problem(err)
		}
		if state.Match != nil {
			resumed = 0
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-arrived:
		}
	}
}

func dueToStart(s lobby.State) bool {
	setup, _ := parseSetup(s.Settings) // show reports settings that cannot be read
	return setup.StartAt > 0 && allReady(s) >= setup.StartAt
}

// allReady counts the players, unless one is not ready.
func allReady(s lobby.State) (players int) {
	for _, m := range s.Members {
		switch {
		case m.Spectator:
		case !m.Ready:
			return 0
		default:
			players++
		}
	}
	return players
}
