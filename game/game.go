// Package game takes a game from lobby to match and back, in any mode.
//
// A game calls [Host] or [Join] with a function that builds its world, and then [Game.Update] on every frame.
// The package keeps the player's identity, starts each match, tells the lobby when it is over, and after a
// crash takes the seat back. It knows nothing of any game's rules, input or drawing.
package game

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/match"
)

// Config describes this player. The lobby's App is required.
type Config struct {
	Lobby lobby.Config
	// Profile supplies the lobby's identity and Resume. With none, a player who crashes comes back as a stranger.
	Profile *Profile
}

func (c Config) lobby() lobby.Config {
	if c.Profile != nil {
		c.Lobby.Transport.Identity, c.Lobby.Resume = c.Profile.identity, c.Profile.resume().Claim
	}
	return c.Lobby
}

// A Starter builds the world for a match, and starts it with [Match.Lockstep] or [Match.Authority]. It is the same
// for a player at the start, one who comes back, a latecomer and a spectator. It is called inside [Game.Update].
type Starter[R match.Report] func(*Match) (match.Session[R], error)

// A Game is one stay in a lobby, with its matches. R is what the engine's Update reports. Update and Close
// belong to one goroutine; the other methods may be called from any, and never wait.
type Game[R match.Report] struct {
	*requests
	config Config
	start  Starter[R]
	stop   context.CancelFunc
	work   sync.WaitGroup

	status  Status[R]
	session match.Session[R] // nil unless a match runs
	halt    chan struct{}    // closed when it has stopped
	closed  chan struct{}    // nil unless its session is being closed
}

// Status is what [Game.Update] reports.
type Status[R match.Report] struct {
	Lobby lobby.State
	// Match is the one being played, or else the last. It is nil before the first.
	Match *Match
	// Playing is set from the start of a match until the Update that sets Ended.
	Playing bool
	// Report is the session's latest, and Fresh says that this Update brought it, so that its events are new.
	Report R
	Fresh  bool
	// Ended is set once for each match, when its session is closed. Err then says why it ended early, if it did.
	Ended bool
	Err   error
	// Problems are the requests that were refused and the files that could not be written since the last Update.
	// Their text is fit to show to the player.
	Problems []error
}

// Host opens a lobby, or returns to the one that this profile was hosting when it crashed.
func Host[R match.Report](ctx context.Context, c Config, o lobby.HostOptions, start Starter[R]) (*Game[R], error) {
	l, err := lobby.Host(ctx, c.lobby(), o)
	if err != nil {
		return nil, err
	}
	return enter(l, c, start), nil
}

// Join enters a lobby by any target of [lobby.Join], or returns to it after a crash.
func Join[R match.Report](ctx context.Context, c Config, target string, o lobby.JoinOptions, start Starter[R]) (*Game[R], error) {
	l, err := lobby.Join(ctx, c.lobby(), target, o)
	if err != nil {
		return nil, err
	}
	return enter(l, c, start), nil
}

// EnterGroup joins a group's lobby, or opens it if nobody is there: see [lobby.EnterGroup].
func EnterGroup[R match.Report](ctx context.Context, c Config, g lobby.Group, open lobby.HostOptions, join lobby.JoinOptions, start Starter[R]) (*Game[R], error) {
	l, err := lobby.EnterGroup(ctx, c.lobby(), g, open, join)
	if err != nil {
		return nil, err
	}
	return enter(l, c, start), nil
}

func enter[R match.Report](l *lobby.Lobby, c Config, start Starter[R]) *Game[R] {
	ctx, stop := context.WithCancel(context.Background())
	g := &Game[R]{requests: newRequests(l), config: c, start: start, stop: stop}
	g.work.Go(func() { g.serve(ctx) })
	g.work.Go(func() { g.watch(ctx) })
	return g
}

// watch wakes the game at each change in the lobby, and keeps the disk out of its frames.
func (g *Game[R]) watch(ctx context.Context) {
	for kept := g.config.lobby().Resume; ctx.Err() == nil; {
		state, changed := g.lobby.State()
		g.wake()
		if p := g.config.Profile; p != nil && !bytes.Equal(state.Resume, kept) {
			kept = state.Resume
			if err := p.keep(state.Title, kept); err != nil {
				g.report(fmt.Errorf("you may not get your seat back after a crash: %w", err))
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// Update starts a match that the lobby has begun, updates the one that runs, and ends one that is over. It never
// waits for the network. An error means that the lobby is over for this player; the Status is still valid.
func (g *Game[R]) Update() (Status[R], error) {
	s := &g.status
	s.Lobby, _ = g.lobby.State()
	s.Fresh, s.Ended = false, false
	if next := s.Lobby.Match; !s.Playing && s.Lobby.Err == nil && next != nil && (s.Match == nil || s.Match.ID != next.ID) {
		g.begin(*next)
	}
	if g.session != nil {
		g.play()
	}
	select {
	case <-g.closed:
		g.closed, s.Playing, s.Ended = nil, false, true
		g.wake() // the next match may have begun
	default:
	}
	s.Problems = g.takeProblems()
	return *s, s.Lobby.Err
}

func (g *Game[R]) begin(next lobby.Match) {
	g.status = Status[R]{Lobby: g.status.Lobby, Match: newMatch(next, g.lobby, g.config), Playing: true}
	session, err := g.start(g.status.Match)
	if err != nil {
		g.end(err)
		return
	}
	halt := make(chan struct{})
	g.session, g.halt = session, halt
	g.work.Go(func() {
		for {
			select {
			case <-session.Ready():
				g.wake()
			case <-halt:
				return
			}
		}
	})
}

func (g *Game[R]) play() {
	s := &g.status
	s.Match.notePlayers(s.Lobby)
	report, err := g.session.Update()
	s.Report, s.Fresh = report, true
	phase := report.Common().Phase
	if err == nil && phase == match.Loading {
		err = s.Match.checkHost(s.Lobby)
	}
	if err != nil || phase == match.Over {
		g.end(err)
	}
}

// end closes the session and tells the lobby, off the frame, since both wait for peers.
func (g *Game[R]) end(err error) {
	session, id, closed := g.session, g.status.Match.ID, make(chan struct{})
	if session != nil {
		close(g.halt)
	}
	g.session, g.closed, g.status.Err = nil, closed, err
	g.work.Go(func() {
		if session != nil {
			g.report(session.Close())
		}
		g.finish(id)
		close(closed)
		g.wake()
	})
}

// Close says goodbye to the match and the lobby, and gives the seat up. It leaves the profile open.
func (g *Game[R]) Close() (err error) {
	if g.session != nil {
		close(g.halt)
		err, g.session = g.session.Close(), nil
	}
	g.stop()
	g.work.Wait()
	err = errors.Join(err, g.lobby.Close())
	if p := g.config.Profile; p != nil {
		err = errors.Join(err, p.Abandon())
	}
	return err
}
