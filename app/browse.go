package app

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby"
)

const (
	// publicRefresh keeps the public list alive at a cost that a small server can bear.
	publicRefresh = 15 * time.Second
	// serverWait is how long a player waits for a page of that list.
	serverWait = 5 * time.Second
)

// A Finder lists the games on the LAN and at the address server.
type Finder struct {
	board    *board
	profile  *Profile
	browsing atomic.Bool
	searches atomic.Int64 // started so far; only the latest may report
}

func (f *Finder) browse(ctx context.Context, act *activity) {
	if !f.browsing.Load() {
		return
	}
	f.board.background(func() { f.refreshPublic(ctx) })
	f.board.background(func() { f.profile.watchGroups(ctx, act.update) })
	f.board.background(func() { f.profile.watchRecent(ctx, act) })
	for games, err := range lobby.Browse(ctx, f.profile.config()) {
		act.update(func(v *View) { v.Games, v.GamesErr = games, err })
	}
}

func (f *Finder) refreshPublic(ctx context.Context) {
	for ctx.Err() == nil {
		v, _ := f.board.View()
		f.Search(v.Public.Query)
		wait.Sleep(ctx, publicRefresh)
	}
}

// Search fetches a page of the address server's list into View.Public.
func (f *Finder) Search(q lobby.Query) {
	c := f.profile.config()
	hasList := c.Server != "" && !c.LANOnly
	search := f.searches.Add(1)
	f.board.update(func(v *View) {
		if v.Public.Query, v.Public.Loading = q, hasList; !hasList {
			v.Public = PublicList{Query: q}
		}
	})
	if !hasList {
		return
	}
	f.board.background(func() {
		ctx, cancel := context.WithTimeout(f.board.ctx, serverWait)
		defer cancel()
		page, err := lobby.Search(ctx, c, q)
		f.board.update(func(v *View) {
			if search == f.searches.Load() {
				v.Public = PublicList{Query: q, Games: page.Games, More: page.More, Err: err}
			}
		})
	})
}

// List listens to the LAN for the given time, and returns its games together
// with the public ones. An error comes with whatever was found all the same.
func (f *Finder) List(ctx context.Context, listen time.Duration) (games []lobby.Listing, hint, err error) {
	c := f.profile.config()
	var public []lobby.Listing
	searched := make(chan struct{})
	go func() {
		defer close(searched)
		if c.Server != "" && !c.LANOnly {
			public, err = allPublic(ctx, c)
		}
	}()
	games, hint = f.ListLAN(ctx, listen)
	<-searched
	return lobby.Merge(games, public), hint, err
}

// ListLAN listens for the given time. The hint says why games may be missing.
func (f *Finder) ListLAN(ctx context.Context, listen time.Duration) (games []lobby.Listing, hint error) {
	ctx, cancel := context.WithTimeout(ctx, listen)
	defer cancel()
	for found, problem := range lobby.Browse(ctx, f.profile.config()) {
		games, hint = found, problem
	}
	return games, hint
}

func allPublic(ctx context.Context, c lobby.Config) (games []lobby.Listing, err error) {
	const mostPages = 20 // a thousand games; a longer list is for searching
	for n := range mostPages {
		asking, cancel := context.WithTimeout(ctx, serverWait)
		page, err := lobby.Search(asking, c, lobby.Query{Page: n})
		cancel()
		if games = append(games, page.Games...); err != nil || !page.More {
			return games, err
		}
	}
	return games, nil
}
