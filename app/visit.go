package app

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/app/desktop"
	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

// serverName stands for a dedicated host, which is not on the roster.
const serverName = "Server"

// A visit is one stay in a lobby, from admission to goodbye. Its run goroutine
// owns the last group of fields; another goroutine plays the matches.
type visit struct {
	*activity
	profile *Profile
	game    *game.Game[match.Status]
	lobby   *lobby.Lobby // the game's
	guest   bool         // came by joining, even if the lobby has passed to them since
	shares  shares
	group   membership
	counter *counter
	played  atomic.Bool // a match has begun

	monitor *health.Monitor
	room    Room                             // as last shown
	opened  string                           // the ID of the lobby that this player hosted last
	invite  string                           // as last announced
	paths   map[transport.Key]transport.Path // likewise
}

// run returns why the lobby ended, once it is closed.
func (v *visit) run(ctx context.Context, shared []share.Game) (err error) {
	defer desktop.KeepPace()()
	v.lobby = v.game.Lobby()
	v.board.update(func(view *View) { view.Unfinished = "" })
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer func() {
		v.visit.Store(nil)
		v.profile.forgetIfRemoved(v.room.Group, err)
		cancel()
		helpers.Wait()
		if v.shares.Tunnel != nil {
			v.board.problem(v.shares.Close())
		}
		v.board.problem(v.game.Close())
	}()
	if v.monitor, err = health.NewMonitor(v.lobby.Mesh()); err != nil {
		return err
	}
	if v.counter, err = newCounter(v); err != nil {
		return err
	}
	if err := v.openShares(ctx, shared); err != nil {
		return err
	}
	v.visit.Store(v)
	state, _ := v.lobby.State()
	if v.guest || !state.IsHost() {
		v.board.emit(Joined{state})
	}
	if view, _ := v.board.View(); view.Settings.Port != 0 && view.Settings.Port != state.Port {
		v.board.problem(fmt.Errorf("UDP port %d is in use or not allowed, so port %d is used instead; "+
			"if a router or firewall expects %[1]d, close the program that holds it and start again", view.Settings.Port, state.Port))
	}
	v.show(state, false)
	helpers.Go(func() { v.playMatches(ctx) })
	helpers.Go(func() { v.counter.run(ctx) })
	helpers.Go(func() { v.autopilot(ctx) })
	return v.watch(ctx)
}

func (v *visit) watch(ctx context.Context) error {
	ticker := time.NewTicker(health.Interval)
	defer ticker.Stop()
	for sampled := false; ; {
		_, peersChanged := v.lobby.Mesh().Peers()
		_, sharesChanged := v.shares.Shares()
		state, stateChanged := v.lobby.State()
		if state.Err != nil {
			return state.Err
		}
		v.show(state, sampled)
		sampled = false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-stateChanged:
		case <-peersChanged:
		case <-sharesChanged:
		case <-ticker.C:
			v.monitor.Sample(time.Now(), meshMembers(state), v.match.Load().going())
			sampled = true
		}
	}
}

// show publishes the room, and announces what is new in it.
func (v *visit) show(state lobby.State, sampled bool) {
	was := v.room
	room := Room{State: state, Setup: was.Setup}
	if !bytes.Equal(state.Settings.Data, was.Settings.Data) {
		var err error
		room.Setup, err = parseSetup(state.Settings)
		v.board.problem(err)
	}
	room.Health = v.monitor.Health(meshMembers(state))
	room.Shares = v.showShares(state)
	v.showGroup(&room)
	v.room = room
	v.update(func(view *View) {
		if view.Settings.Server == "" {
			room.OfferedServer = state.Server
		}
		if view.Room = &room; view.Stage == Connecting {
			view.Stage = InLobby
		}
	})
	v.announce(was.State, state)
	v.announceLinks(sampled)
}

func (v *visit) announce(was, now lobby.State) {
	if now.IsHost() && now.Settled && now.Invite+now.Code != v.invite {
		v.invite = now.Invite + now.Code
		v.board.emit(Hosting{now})
	}
	if now.IsHost() {
		v.opened = now.ID
	} else if now.Group != nil && v.opened != "" && now.ID != v.opened { // another member opened the group too
		v.opened = ""
		v.board.emit(Joined{now})
	}
	if now.ReplyCode != "" && now.ReplyCode != was.ReplyCode {
		v.board.emit(Reply{now.ReplyCode, now.ReplyTo})
	}
	for _, k := range now.Knocks {
		if !slices.Contains(was.Knocks, k) {
			v.board.emit(Knock{k})
		}
	}
	if now.CutOff && !was.CutOff {
		v.board.emit(Notice{Text: "You are cut off: nobody else in the lobby can be heard. Trying to get back.", Problem: true})
	}
	for _, line := range now.Chat {
		if len(was.Chat) == 0 || line.Seq > was.Chat[len(was.Chat)-1].Seq {
			v.board.emit(Chat{line})
		}
	}
	// The window shows these in the lobby for as long as they last.
	for _, errs := range [][2]error{{was.ServerErr, now.ServerErr}, {was.Hint, now.Hint}} {
		if errs[0] == nil && errs[1] != nil {
			v.board.emit(Notice{Text: errs[1].Error(), Problem: true})
		}
	}
}

func (v *visit) announceLinks(sampled bool) {
	paths := map[transport.Key]transport.Path{}
	for _, p := range v.room.Health.Peers {
		if p.State != transport.Linked {
			continue
		}
		paths[p.Key] = p.Path
		if same := v.paths[p.Key] == p.Path; sampled || !same {
			v.board.emit(Link{p, same})
		}
	}
	v.paths = paths
}

func meshMembers(s lobby.State) []health.Member {
	var members []health.Member
	if s.Dedicated {
		members = append(members, health.Member{Key: s.Host, Seat: lobby.ServerSeat, Name: serverName, Hub: true})
	}
	for _, m := range s.Members {
		members = append(members, health.Member{Key: m.Key, Seat: m.Seat, Name: m.Name})
	}
	return members
}
