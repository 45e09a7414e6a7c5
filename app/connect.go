package app

import (
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/lobby"
)

// HostOptions describe a game to host. The zero value is an open internet game for eight.
type HostOptions struct {
	Title, ID, Password string
	LAN, Public         bool
	Seats               int
	Match               Setup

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
	a.begin(Connecting, Attempt{Hosting: true, Host: o, Step: "Opening the game"}, func(ctx context.Context, act *activity) {
		settings, err := o.Match.settings(o.Dedicated)
		if err != nil {
			act.fail(ctx, err)
			return
		}
		c := a.config()
		c.Password, c.LANOnly, c.Resume = o.Password, c.LANOnly || o.LAN, a.unfinished().Claim
		if o.Dedicated {
			c.Name = cmp.Or(c.Name, serverName)
		}
		l, err := lobby.Host(ctx, c, lobby.HostOptions{
			ID: o.ID, Title: o.Title, Seats: cmp.Or(o.Seats, skirmish.MaxPlayers),
			Public: o.Public, Dedicated: o.Dedicated, Settings: settings,
		})
		if err == nil {
			err = (&visit{activity: act, lobby: l}).run(ctx)
		}
		act.fail(ctx, err)
	})
}

// Join enters someone's lobby.
func (a *App) Join(o JoinOptions) {
	a.begin(Connecting, Attempt{Join: o, Step: "Looking for the game"}, func(ctx context.Context, act *activity) {
		c := a.config()
		c.Password, c.Resume = o.Password, a.unfinished().Claim
		l, err := lobby.Join(ctx, c, o.Target, lobby.JoinOptions{
			Spectate: o.Spectate, Timeout: o.Timeout, ReplyTimeout: o.Timeout, Progress: act.joinProgress(),
		})
		if err == nil {
			state, _ := l.State()
			a.remember(state)
			err = (&visit{activity: act, lobby: l, guest: true}).run(ctx)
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
			act.app.emit(Notice{Text: warning.Error(), Problem: true})
		}
		if p.ReplyCode != "" && p.ReplyCode != code {
			code = p.ReplyCode
			act.app.emit(Reply{code, "the host"})
		}
		act.update(func(v *View) { v.Attempt.Step, v.Attempt.ReplyCode, v.Attempt.Warning = p.Step, code, warning })
	}
}

// remember keeps the game's ID rather than its invite, as the ID still leads to
// a friend's game after they have hosted it anew.
func (a *App) remember(s lobby.State) {
	host, _ := s.Member(s.Host)
	r := home.Recent{Title: s.Title, Host: host.Name, ID: s.ID, Target: s.ID, Joined: time.Now()}
	if s.Server != "" {
		r.Target += "@" + s.Server
	} else if !s.LANOnly && s.Invite != "" {
		r.Target = s.Invite // with no server, nothing else reaches beyond the LAN
	}
	a.editRecent(a.dir.AddRecent, r)
}
