package app

import (
	"context"
	"fmt"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

// RoomControls are the player's commands in a lobby. Outside one they do nothing.
type RoomControls struct{ activities *activities }

func (c RoomControls) ask(request game.Request) {
	if v := c.activities.current().visit.Load(); v != nil {
		v.game.Ask(request)
	}
}

// askWith queues a method of the lobby that takes one argument.
func askWith[T any](c RoomControls, method func(*lobby.Lobby, context.Context, T) error, argument T) {
	c.ask(func(ctx context.Context, l *lobby.Lobby) error { return method(l, ctx, argument) })
}

// SetReady says whether this player is ready to start.
func (c RoomControls) SetReady(ready bool) {
	if v := c.activities.current().visit.Load(); v != nil {
		v.game.SetReady(ready)
	}
}

// Say sends a line of chat.
func (c RoomControls) Say(line string) { askWith(c, (*lobby.Lobby).Say, line) }

// SetColour picks a colour that no one else has.
func (c RoomControls) SetColour(colour int) { askWith(c, (*lobby.Lobby).SetColour, colour) }

// SetTeam picks a team; 0 is none.
func (c RoomControls) SetTeam(team int) { askWith(c, (*lobby.Lobby).SetTeam, team) }

// SetSpectator gives up this player's seat, or takes one again.
func (c RoomControls) SetSpectator(on bool) { askWith(c, (*lobby.Lobby).SetSpectator, on) }

// Kick removes and bars a member. It is for the host, as are the commands down to Start.
func (c RoomControls) Kick(who transport.Key) { askWith(c, (*lobby.Lobby).Kick, who) }

// Admit lets in whoever knocks with the ticket, one of Room.Knocks.
func (c RoomControls) Admit(ticket string) { askWith(c, (*lobby.Lobby).Admit, ticket) }

// Decline turns them away.
func (c RoomControls) Decline(ticket string) { askWith(c, (*lobby.Lobby).Decline, ticket) }

// HandOver makes another member the host.
func (c RoomControls) HandOver(to transport.Key) { askWith(c, (*lobby.Lobby).HandOver, to) }

// SetPassword changes the password; empty removes it.
func (c RoomControls) SetPassword(password string) { askWith(c, (*lobby.Lobby).SetPassword, password) }

// SetPublic puts the game on the address server's list, or takes it off.
func (c RoomControls) SetPublic(public bool) { askWith(c, (*lobby.Lobby).SetPublic, public) }

// RenewInvite makes a new invite; the old ones stop working.
func (c RoomControls) RenewInvite() {
	c.ask(func(ctx context.Context, l *lobby.Lobby) error { return l.RenewInvite(ctx) })
}

// SetSetup changes the next match.
func (c RoomControls) SetSetup(s Setup) {
	c.ask(func(ctx context.Context, l *lobby.Lobby) error {
		state, _ := l.State()
		settings, err := s.settings(state.Dedicated)
		if err != nil {
			return err
		}
		return l.SetSettings(ctx, settings)
	})
}

// Start begins the match, if everyone is ready.
func (c RoomControls) Start() {
	if v := c.activities.current().visit.Load(); v != nil {
		v.game.Ask(v.start)
	}
}

func (v *visit) start(ctx context.Context, l *lobby.Lobby) error {
	state, _ := l.State()
	setup, err := parseSetup(state.Settings)
	if err != nil {
		return err
	}
	switch view, _ := v.board.View(); {
	case state.Match != nil, state.Settings.Content == lobby.Content{}:
	case view.Saves.Resuming == nil:
		return game.ErrNoContent
	case view.Saves.Resuming.Err != nil:
		return view.Saves.Resuming.Err
	}
	sides := len(setup.Computers)
	for _, m := range state.Members {
		if !m.Spectator {
			sides++
		}
	}
	if sides > skirmish.MaxPlayers {
		return fmt.Errorf("there are %d players, and Skirmish takes %d; remove a computer player, or have someone watch",
			sides, skirmish.MaxPlayers)
	}
	return l.Start(ctx)
}

// PasteReply takes the code of someone who could not reach this player. Linking
// can take half a minute, so it holds no other command up.
func (c RoomControls) PasteReply(code string) {
	v := c.activities.current().visit.Load()
	if v == nil {
		return
	}
	v.board.background(func() {
		if lobby.IsReplyCode(code) {
			v.board.notify(Notice{Text: "Trying the reply code. Your friend should appear in a few seconds."})
		}
		if err := v.lobby.AcceptReply(v.board.ctx, code); v.visit.Load() == v && v.board.ctx.Err() == nil {
			v.board.problem(err)
		}
	})
}
