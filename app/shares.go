package app

import (
	"context"
	"errors"
	"sync"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/share"
	"github.com/muster/muster/lobby"
)

// ErrSharingInPublic is why Options.Shares were not offered in a lobby that anyone can walk into.
var ErrSharingInPublic = errors.New("this lobby is public and has no password, so anyone could reach the shared game; " +
	"use a password, or say that you mean it with --share-publicly")

// A BadShareError is one of Options.Shares that names no game or port.
type BadShareError struct{ error }

// Presets returns the built-in games and those of the home folder. An error in
// the user's file comes with the built-in ones all the same.
func Presets(homeDir string) (share.Presets, error) {
	dir, err := home.Open(homeDir)
	if err != nil {
		return nil, err
	}
	return share.LoadPresets(dir.Presets())
}

// OpenToAll reports whether strangers can find the lobby and come in. A player
// is to be asked before sharing a game there.
func (r *Room) OpenToAll() bool { return openToAll(r.State) }

func openToAll(s lobby.State) bool { return s.Public && !s.Locked }

// shares are the games that cross a visit's mesh.
type shares struct {
	*share.Tunnel
	private   sync.Map                  // of share.ID: offered while the lobby was not open to all
	announced map[share.SharedPort]bool // by the visit's goroutine
}

// openShares offers the games that the options name.
func (v *visit) openShares(ctx context.Context, games []share.Game) (err error) {
	o := v.profile.options
	view, _ := v.board.View()
	v.shares.Tunnel, err = share.Open(v.lobby.Mesh(), share.Config{Network: o.Network, Presets: view.Presets, AcceptAll: o.AcceptShares})
	if err != nil {
		return err
	}
	for _, game := range games {
		if state, _ := v.lobby.State(); openToAll(state) && !o.SharePublicly {
			return ErrSharingInPublic
		}
		if err := v.share(ctx, game, o.SharePublicly); err != nil {
			return err
		}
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
		if s.Problem != "" && !v.showedProblem(s) {
			v.board.emit(Notice{Text: s.Problem, Problem: true}) // the window shows it beside the share
		}
	}
	v.shares.announced = usable
	return shown
}

func (v *visit) showedProblem(s share.Share) bool {
	for _, was := range v.room.Shares {
		if was.ID == s.ID {
			return was.Problem == s.Problem
		}
	}
	return false
}

// ShareControls are the player's commands for shared games. Outside a lobby they do nothing.
type ShareControls struct{ activities *activities }

// Share offers a game on this computer to the lobby, by its preset's ID or its
// ports. Where the room is OpenToAll, the caller has asked the player first.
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

// Unshare withdraws one of this player's shares, and closes its connections.
func (c ShareControls) Unshare(id share.ID) {
	if v := c.activities.current().visit.Load(); v != nil {
		v.shares.Unshare(id)
		v.shares.private.Delete(id)
	}
}

// Accept gives someone's shared game an address on this computer.
func (c ShareControls) Accept(id share.ID) {
	if v := c.activities.current().visit.Load(); v != nil {
		v.board.problem(v.shares.Accept(id))
	}
}

// Decline undoes Accept.
func (c ShareControls) Decline(id share.ID) {
	if v := c.activities.current().visit.Load(); v != nil {
		v.shares.Decline(id)
	}
}
