package app

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
)

// ErrSharingInPublic is why Options.Shares were not offered in a lobby that anyone can walk into.
var ErrSharingInPublic = errors.New("this lobby lets anyone in and has no password, so anyone could reach the shared game; " +
	"use a password, or say that you mean it with --share-publicly")

// A BadShareError is one of Options.Shares that names no game or port.
type BadShareError struct{ error }

// ShareUse says that a member has accepted one of this player's shares, connected to it, or stopped.
type ShareUse struct {
	Share               share.Share
	Name                string
	Accepted, Connected bool
}

func (ShareUse) event() {}

// OpenToAll reports whether strangers can find the lobby and come in. A player
// is to be asked before sharing a game there.
func (r *Room) OpenToAll() bool { return openToAll(r.State) }

// On a dedicated server the players link only to the server, whose operator chose to open it.
func openToAll(s lobby.State) bool { return (s.Public || s.Open && !s.Dedicated) && !s.Locked }

// shares are the games that cross a visit's mesh.
type shares struct {
	*share.Tunnel
	private sync.Map // of share.ID: offered while the lobby was not open to all

	// These belong to the visit's goroutine.
	announced map[share.SharedPort]bool
	launched  map[string]bool // by preset, for Options.Launch
}

// openShares offers the games that the options name, and the one that the lobby was opened for.
func (v *visit) openShares(ctx context.Context, games []share.Game) (err error) {
	o := v.profile.options
	view, _ := v.board.View()
	v.shares.launched = map[string]bool{}
	v.shares.Tunnel, err = share.Open(v.lobby.Mesh(), share.Config{
		Network: o.Network, Presets: view.Presets, AcceptAll: o.AcceptShares || o.Launch, FreePorts: o.FreePorts,
	})
	if err != nil {
		return err
	}
	state, _ := v.lobby.State()
	meant := o.SharePublicly || view.Attempt.Host.Open && !state.Public
	for _, game := range games {
		if openToAll(state) && !meant {
			return ErrSharingInPublic
		}
		if err := v.share(ctx, game, o.SharePublicly || openToAll(state)); err != nil {
			return err
		}
	}
	if purpose := view.Attempt.Host.Share; purpose != "" {
		game, err := view.Presets.Parse(purpose)
		if err != nil {
			return err
		}
		if openToAll(state) && !view.Attempt.Host.Public && !view.Attempt.Host.Open { // It is not the lobby that was asked for.
			return ErrSharingInPublic
		}
		return v.share(ctx, game, openToAll(state))
	}
	return nil
}

func (v *visit) share(ctx context.Context, game share.Game, publicly bool) error {
	id, err := v.shares.Share(ctx, game)
	if err == nil && !publicly {
		v.shares.private.Store(id, true)
	}
	return err
}

// showShares returns the shares to show, and announces what is new in them. It
// first withdraws those that were offered to friends, if strangers can now come in.
func (v *visit) showShares(state lobby.State) []share.Share {
	all, _ := v.shares.Shares()
	usable := map[share.SharedPort]bool{}
	var shown []share.Share
	for _, s := range all {
		if _, private := v.shares.private.Load(s.ID); private && openToAll(state) {
			v.shares.Unshare(s.ID)
			v.board.inform("%s is no longer shared, as anyone can now enter this lobby. Share it again if you mean to.", s.Name)
			continue
		}
		shown = append(shown, s)
		for _, p := range s.Ports {
			if p.Listening = false; !p.Local.IsValid() {
				continue
			}
			if usable[p] = true; !v.shares.announced[p] {
				v.board.emit(Sharing{s, p})
			}
		}
		v.announceShare(state, s)
	}
	v.shares.announced = usable
	v.relabel(state, shown)
	return shown
}

func (v *visit) announceShare(state lobby.State, s share.Share) {
	var was share.Share
	if i := slices.IndexFunc(v.room.Shares, func(other share.Share) bool { return other.ID == s.ID }); i >= 0 {
		was = v.room.Shares[i]
	} else if !s.Mine {
		v.profile.lookFor(s.Preset)
	}
	if s.Problem != "" && s.Problem != was.Problem {
		v.board.emit(Notice{Text: s.Problem, Problem: true}) // the window shows it beside the share
	}
	for _, u := range s.Users {
		if m, _ := state.Member(u.Key); !slices.Contains(was.Users, u) {
			v.board.emit(ShareUse{s, m.Name, true, u.Connected})
		}
	}
	for _, u := range was.Users {
		if m, known := v.room.Member(u.Key); known && !slices.ContainsFunc(s.Users, func(now share.User) bool { return now.Key == u.Key }) {
			v.board.emit(ShareUse{Share: s, Name: m.Name})
		}
	}
	if v.profile.options.Launch && s.Accepted && s.Running() && !v.shares.launched[s.Preset] {
		v.shares.launched[s.Preset] = true // once, so that a sharer cannot start it over and over
		v.board.problem(v.profile.launch(s))
	}
}

// relabel makes a host's lobby listed as what it plays. Where strangers come in, they do not get to name it.
func (v *visit) relabel(state lobby.State, shown []share.Share) {
	var names []string
	for _, s := range shown {
		if (s.Mine || !openToAll(state)) && !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	setup, err := parseSetup(state.Settings)
	if !state.IsHost() || state.Match != nil || err != nil {
		return
	}
	label := strings.Join(names, ", ")
	if label == "" {
		label = setup.label()
	}
	if label = text.Clean(label, maxLabel); label != state.Settings.Label {
		v.game.Ask(func(ctx context.Context, l *lobby.Lobby) error {
			state, _ := l.State()
			state.Settings.Label = label
			_ = l.SetSettings(ctx, state.Settings) // A match has begun, or the lobby has a new host.
			return nil
		})
	}
}

// maxLabel is what a listing shows of one.
const maxLabel = 48

// ShareControls are the player's commands for shared games. Outside a lobby, all but ListRunning and Locate do nothing.
type ShareControls struct {
	activities *activities
	profile    *Profile
}

func (c ShareControls) inLobby(command func(*visit)) {
	if v := c.activities.current().visit.Load(); v != nil {
		command(v)
	}
}

// Share offers a game on this computer to the lobby, as share.Presets.Parse reads it.
// Where the room is OpenToAll, the caller has asked the player first.
func (c ShareControls) Share(text string) {
	view, _ := c.activities.board.View()
	v := c.activities.current().visit.Load()
	if v == nil || view.Room == nil {
		return
	}
	v.board.background(func() {
		game, err := view.Presets.Parse(text)
		if err == nil {
			err = v.share(v.board.ctx, game, view.Room.OpenToAll())
		}
		v.board.problem(err)
	})
}

// Rename changes what one of this player's shares is called.
func (c ShareControls) Rename(id share.ID, name string) {
	c.inLobby(func(v *visit) { v.shares.Rename(id, name) })
}

// Unshare withdraws one of this player's shares, and closes its connections.
func (c ShareControls) Unshare(id share.ID) {
	c.inLobby(func(v *visit) {
		v.shares.Unshare(id)
		v.shares.private.Delete(id)
	})
}

// Accept gives someone's shared game an address on this computer.
func (c ShareControls) Accept(id share.ID) {
	c.inLobby(func(v *visit) { v.board.problem(v.shares.Accept(id)) })
}

// Decline undoes Accept.
func (c ShareControls) Decline(id share.ID) { c.inLobby(func(v *visit) { v.shares.Decline(id) }) }

// FreePorts moves an accepted share off the game's own port numbers.
func (c ShareControls) FreePorts(id share.ID) {
	c.inLobby(func(v *visit) { v.board.problem(v.shares.FreePorts(id)) })
}

// Play accepts a share, and starts the game pointed at it.
func (c ShareControls) Play(id share.ID) {
	c.inLobby(func(v *visit) {
		v.board.background(func() {
			err := v.shares.Accept(id)
			all, _ := v.shares.Shares()
			if i := slices.IndexFunc(all, func(s share.Share) bool { return s.ID == id }); err == nil && i >= 0 {
				err = c.profile.launch(all[i])
			}
			v.board.problem(err)
		})
	})
}
