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

	"github.com/muster/muster/game/internal/content"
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
	config  Config
	start   Starter[R]
	library *library
	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	work    sync.WaitGroup

	status   Status[R]
	named    lobby.Content // by the settings, at the last Update
	better   lobby.Content // the copy of that save which this host last asked for instead
	resuming *Save         // that content, once it has arrived, if it is a save
	download download      // of a match that has begun without this player
	round    *round[R]     // nil between matches
	ending   bool          // its session is no longer updated
}

// Status is what [Game.Update] reports.
type Status[R match.Report] struct {
	Lobby lobby.State
	// Loaded goes from 0 to 1 while the content that the settings name is fetched. It is 1 if they name none.
	Loaded float64
	// Resuming is the save that the next match will go on from, with the host's choice of newcomers, or nil.
	Resuming *Save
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
	// Saved says that the last match was stopped, and is now among [Game.Saves].
	Saved bool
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
	return enter(ctx, l, c, start)
}

// Join enters a lobby by any target of [lobby.Join], or returns to it after a crash.
func Join[R match.Report](ctx context.Context, c Config, target string, o lobby.JoinOptions, start Starter[R]) (*Game[R], error) {
	l, err := lobby.Join(ctx, c.lobby(), target, o)
	if err != nil {
		return nil, err
	}
	return enter(ctx, l, c, start)
}

// EnterGroup joins a group's lobby, or opens it if nobody is there: see [lobby.EnterGroup].
func EnterGroup[R match.Report](ctx context.Context, c Config, g lobby.Group, open lobby.HostOptions, join lobby.JoinOptions, start Starter[R]) (*Game[R], error) {
	l, err := lobby.EnterGroup(ctx, c.lobby(), g, open, join)
	if err != nil {
		return nil, err
	}
	return enter(ctx, l, c, start)
}

func enter[R match.Report](ctx context.Context, l *lobby.Lobby, c Config, start Starter[R]) (*Game[R], error) {
	g := &Game[R]{requests: newRequests(l), config: c, start: start}
	exchange, err := content.Open(l.Mesh(), g.wake)
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	g.library = &library{lobby: l, exchange: exchange, archive: archive{c.Profile, c.Lobby}}
	if c.Profile != nil {
		g.report(g.library.archive.recover())
		g.report(g.library.offer(ctx, 0)) // before the player can be ready, so that the host knows of every save by then
	}
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.work.Go(func() { g.serve(g.ctx) })
	g.work.Go(func() { g.watch(g.ctx) })
	return g, nil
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
	if !s.Playing && s.Lobby.Err == nil {
		g.prepare()
	}
	if g.round != nil && !g.ending {
		g.play()
	}
	if g.ending {
		select {
		case <-g.round.done:
			s.Playing, s.Ended, s.Saved = false, true, g.round.saved
			g.report(g.round.err)
			g.round, g.ending = nil, false
			g.wake() // the next match may have begun
		default:
		}
	}
	s.Problems = g.takeProblems()
	return *s, s.Lobby.Err
}

// prepare fetches what the next match needs, and begins it if the lobby has.
func (g *Game[R]) prepare() {
	s := &g.status
	named, next := s.Lobby.Settings.Content, s.Lobby.Match
	begun := next != nil && (s.Match == nil || s.Match.agreed.ID != next.ID)
	if begun {
		named = next.Settings.Content
	}
	if named != g.named {
		g.named, g.better, g.resuming = named, lobby.Content{}, nil
		g.library.keep(named, s.Lobby.Settings.Content)
	}
	var data []byte
	if data, s.Loaded = g.library.fetch(named); begun && s.Loaded == 1 {
		g.begin(*next, data)
		return
	}
	if !begun || s.Lobby.CutOff {
		g.download.stop()
	} else if g.download.hopeless(s.Loaded, g.wake) {
		g.begin(*next, nil)
		return
	}
	if next == nil && s.Lobby.IsHost() {
		g.keepNewest()
	}
	s.Resuming = nil
	if note, isSave := parseNote(named); isSave && s.Loaded == 1 {
		if g.resuming == nil {
			g.resuming = new(Save)
			g.resuming.Err = g.resuming.describe(data, g.config.Lobby)
		}
		shown := *g.resuming
		shown.Players, s.Resuming = note.seat(shown.Players, s.Lobby.Members), &shown
	}
}

func (g *Game[R]) begin(next lobby.Match, data []byte) {
	g.download.stop()
	m, err := newMatch(next, data, g.lobby, g.config)
	g.status = Status[R]{Lobby: g.status.Lobby, Loaded: 1, Match: m, Playing: true}
	if settings := g.status.Lobby.Settings; m.checkpoint != nil && g.status.Lobby.IsHost() && settings.Content == next.Settings.Content {
		settings.Content, _ = g.Hold(m.Content) // the match after this one is a new one, on the same map if there is any
		g.SetSettings(settings)
	}
	r := &round[R]{over: make(chan *match.Result, 1), done: make(chan struct{})}
	if g.round = r; err == nil {
		r.session, err = g.start(m)
	}
	if err != nil {
		r.session, m.session = nil, nil
		g.end(nil, err)
	}
	g.work.Go(func() {
		r.run(m, g.library.archive, g.wake)
		if m.session != nil {
			g.offerAgain() // first, so that the host picks the next match from the saves as they are now
		}
		g.finish(g.ctx, m.agreed.ID)
		close(r.done)
		g.wake()
	})
}

// offerAgain leaves to the queue what the host does not take at once.
func (g *Game[R]) offerAgain() {
	ctx, cancel := context.WithTimeout(g.ctx, finishWait)
	defer cancel()
	if ctx.Err() == nil && g.library.offer(ctx, 0) != nil {
		g.Ask(func(ctx context.Context, _ *lobby.Lobby) error { return g.library.offer(ctx, 0) })
	}
}

func (g *Game[R]) play() {
	s := &g.status
	s.Match.notePlayers(s.Lobby)
	report, err := g.round.session.Update()
	s.Report, s.Fresh = report, true
	now := report.Common()
	if err == nil && now.Phase == match.Loading {
		err = s.Match.checkHost(s.Lobby)
	}
	if err != nil || now.Phase == match.Over {
		g.end(now.Result, err)
	}
}

func (g *Game[R]) end(result *match.Result, err error) {
	g.ending, g.status.Err = true, err
	g.round.over <- result
}

// Close says goodbye to the match and the lobby, and gives the seat up. It leaves the profile open.
func (g *Game[R]) Close() (err error) {
	if g.round != nil && !g.ending {
		g.end(nil, match.ErrClosed)
	}
	g.download.stop()
	g.stop()
	g.work.Wait()
	if g.round != nil {
		err = g.round.err
	}
	err = errors.Join(err, g.library.exchange.Close(), g.lobby.Close())
	if p := g.config.Profile; p != nil {
		err = errors.Join(err, p.Abandon())
	}
	return err
}
