package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

const (
	// maxCommands is more than a person can click while one command waits. Past it, commands are refused.
	maxCommands = 64
	// commandWait outlasts a change of host.
	commandWait = 20 * time.Second
)

var errBusy = errors.New("the lobby is not answering, so that was not sent; wait a moment and try again")

// A command is a request to the lobby. They are made in the player's order.
type command func(context.Context, *lobby.Lobby) error

// ask queues a command; outside a lobby it does nothing.
func (a *App) ask(c command) {
	v := a.current().visit.Load()
	if v == nil {
		return
	}
	select {
	case v.commands <- c:
	default:
		a.problem(errBusy)
	}
}

// askWith queues a method of the lobby that takes one argument.
func askWith[T any](a *App, method func(*lobby.Lobby, context.Context, T) error, argument T) {
	a.ask(func(ctx context.Context, l *lobby.Lobby) error { return method(l, ctx, argument) })
}

func (v *visit) obey(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case c := <-v.commands:
			asking, cancel := context.WithTimeout(ctx, commandWait)
			err := c(asking, v.lobby)
			cancel()
			if errors.Is(err, context.DeadlineExceeded) {
				err = errBusy
			}
			if ctx.Err() == nil {
				v.app.problem(err)
			}
		}
	}
}

// SetReady says whether this player is ready to start.
func (a *App) SetReady(ready bool) { askWith(a, (*lobby.Lobby).SetReady, ready) }

// Say sends a line of chat.
func (a *App) Say(line string) { askWith(a, (*lobby.Lobby).Say, line) }

// SetColour picks a colour that no one else has.
func (a *App) SetColour(colour int) { askWith(a, (*lobby.Lobby).SetColour, colour) }

// SetTeam picks a team; 0 is none.
func (a *App) SetTeam(team int) { askWith(a, (*lobby.Lobby).SetTeam, team) }

// SetSpectator gives up this player's seat, or takes one again.
func (a *App) SetSpectator(on bool) { askWith(a, (*lobby.Lobby).SetSpectator, on) }

// Kick removes and bars a member. It is for the host, as are the commands down to Start.
func (a *App) Kick(who transport.Key) { askWith(a, (*lobby.Lobby).Kick, who) }

// SetPassword changes the password; empty removes it.
func (a *App) SetPassword(password string) { askWith(a, (*lobby.Lobby).SetPassword, password) }

// SetPublic puts the game on the address server's list, or takes it off.
func (a *App) SetPublic(public bool) { askWith(a, (*lobby.Lobby).SetPublic, public) }

// RenewInvite makes a new invite; the old ones stop working.
func (a *App) RenewInvite() {
	a.ask(func(ctx context.Context, l *lobby.Lobby) error { return l.RenewInvite(ctx) })
}

// SetSetup changes the next match.
func (a *App) SetSetup(s Setup) {
	a.ask(func(ctx context.Context, l *lobby.Lobby) error {
		state, _ := l.State()
		settings, err := s.settings(state.Dedicated)
		if err != nil {
			return err
		}
		return l.SetSettings(ctx, settings)
	})
}

// Start begins the match, if everyone is ready.
func (a *App) Start() { a.ask(start) }

func start(ctx context.Context, l *lobby.Lobby) error {
	state, _ := l.State()
	setup, err := parseSetup(state.Settings)
	if err != nil {
		return err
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
func (a *App) PasteReply(code string) {
	v := a.current().visit.Load()
	if v == nil {
		return
	}
	a.background(func() {
		if lobby.IsReplyCode(code) {
			a.notify(Notice{Text: "Trying the reply code. Your friend should appear in a few seconds."})
		}
		if err := v.lobby.AcceptReply(a.ctx, code); v.visit.Load() == v && a.ctx.Err() == nil {
			a.problem(err)
		}
	})
}

// KeepServer makes Room.OfferedServer this player's address server.
func (a *App) KeepServer() {
	v, _ := a.View()
	if v.Room == nil || v.Room.OfferedServer == "" {
		return
	}
	v.Settings.Server = v.Room.OfferedServer
	a.problem(a.SaveSettings(v.Settings))
	a.update(func(v *View) {
		if v.Room != nil {
			room := *v.Room
			room.OfferedServer, v.Room = "", &room
		}
	})
}
