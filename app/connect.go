package app

import (
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
)

// HostOptions describe a game to host. The zero value is an unlisted internet game for eight.
type HostOptions struct {
	Title, ID, Password string
	LAN, Public         bool
	Open                bool // admit whoever reaches the port, as a dedicated server that shares nothing always does
	Seats               int
	Match               Setup
	// Share is the game that the lobby is for, as for ShareControls.Share. Empty is Skirmish.
	Share string

	Dedicated bool // take no seat
}

// JoinOptions describe a game to join.
type JoinOptions struct {
	Target   string // an invite, a game ID, ID@SERVER, an address or a listing's Target
	Title    string // to show while connecting, if it is known
	Password string
	Spectate bool
	Timeout  time.Duration // 0: 15 s, or ten minutes once there is a reply code
}

// Host opens a lobby.
func (a *App) Host(o HostOptions) {
	a.activities.begin(Connecting, Attempt{Hosting: true, Host: o, Step: "Opening the game"}, func(ctx context.Context, act *activity) {
		settings, err := o.Match.settings(o.Dedicated)
		if err != nil {
			act.fail(ctx, err)
			return
		}
		c := a.Profile.config()
		c.Password, c.LANOnly = o.Password, c.LANOnly || o.LAN
		if o.Dedicated {
			c.Name = cmp.Or(c.Name, serverName)
		}
		v := &visit{activity: act, profile: a.Profile}
		v.game, err = game.Host(ctx, game.Config{Lobby: c, Profile: a.Profile.self}, lobby.HostOptions{
			ID: o.ID, Title: o.Title, Seats: cmp.Or(o.Seats, skirmish.MaxPlayers),
			Public: o.Public, Open: o.Open || o.Dedicated && len(a.startShares) == 0, Dedicated: o.Dedicated, Settings: settings,
		}, v.startMatch)
		if err == nil {
			err = v.run(ctx, a.startShares)
		}
		act.fail(ctx, err)
	})
}

// Join enters someone's lobby.
func (a *App) Join(o JoinOptions) {
	a.activities.begin(Connecting, Attempt{Join: o, Step: "Looking for the game"}, func(ctx context.Context, act *activity) {
		c := a.Profile.config()
		c.Password = o.Password
		v := &visit{activity: act, profile: a.Profile, guest: true}
		var err error
		v.game, err = game.Join(ctx, game.Config{Lobby: c, Profile: a.Profile.self}, o.Target, lobby.JoinOptions{
			Spectate: o.Spectate, Timeout: o.Timeout, ReplyTimeout: o.Timeout, Progress: act.joinProgress(),
		}, v.startMatch)
		if err == nil {
			state, _ := v.game.Lobby().State()
			a.Profile.remember(state)
			err = v.run(ctx, a.startShares)
		}
		act.fail(ctx, err)
	})
}

func (act *activity) joinProgress() func(lobby.Progress) {
	var code string
	var warning error
	return func(p lobby.Progress) {
		if p.Warning != nil && warning == nil {
			warning = p.Warning
			act.board.emit(Notice{Text: warning.Error(), Problem: true})
		}
		if p.ReplyCode != "" && p.ReplyCode != code {
			code = p.ReplyCode
			act.board.emit(Reply{code, "the host"})
		}
		if p.Knocking {
			act.board.emit(Notice{Text: "You have knocked. Waiting for the host to let you in."})
		}
		act.update(func(v *View) {
			v.Attempt.Step, v.Attempt.Knocking, v.Attempt.ReplyCode, v.Attempt.Warning = p.Step, p.Knocking, code, warning
		})
	}
}

// Rejoin goes back to the match that View.Unfinished names. So does hosting or
// joining the same game again: the lobby package recognises it.
func (a *App) Rejoin() { a.Join(JoinOptions{Title: a.Profile.self.Unfinished()}) }
