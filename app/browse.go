package app

import (
	"context"
	"time"

	"github.com/muster/muster/lobby"
)

const (
	// publicRefresh keeps the public list alive at a cost that a small server can bear.
	publicRefresh = 15 * time.Second
	// serverWait is how long a player waits for a page of that list.
	serverWait = 5 * time.Second
)

// Browse keeps the lists of games fresh from now on, whenever the player is at
// Home, and runs the doctor once.
func (a *App) Browse() {
	var atHome bool
	a.update(func(v *View) { a.browsing, atHome = true, v.Stage == Home })
	if atHome {
		a.Leave()
	}
	a.RunDoctor()
}

func (a *App) browse(ctx context.Context, act *activity) {
	var browsing bool
	act.update(func(*View) { browsing = a.browsing })
	if !browsing {
		return
	}
	a.background(func() { a.refreshPublic(ctx) })
	for games, err := range lobby.Browse(ctx, a.config()) {
		act.update(func(v *View) { v.Games, v.GamesErr = games, err })
	}
}

func (a *App) refreshPublic(ctx context.Context) {
	for ctx.Err() == nil {
		v, _ := a.View()
		a.SearchPublic(v.Public.Query)
		select {
		case <-ctx.Done():
		case <-time.After(publicRefresh):
		}
	}
}

// SearchPublic fetches a page of the address server's list into View.Public.
func (a *App) SearchPublic(q lobby.Query) {
	c := a.config()
	hasList := c.Server != "" && !c.LANOnly
	var search int
	a.update(func(v *View) {
		a.searches++
		search = a.searches
		if v.Public.Query, v.Public.Loading = q, hasList; !hasList {
			v.Public = PublicList{Query: q}
		}
	})
	if !hasList {
		return
	}
	a.background(func() {
		ctx, cancel := context.WithTimeout(a.ctx, serverWait)
		defer cancel()
		page, err := lobby.Search(ctx, c, q)
		a.update(func(v *View) {
			if search == a.searches {
				v.Public = PublicList{Query: q, Games: page.Games, More: page.More, Err: err}
			}
		})
	})
}

// List listens to the LAN for the given time, and returns its games together
// with the public ones. An error comes with whatever was found all the same.
func (a *App) List(ctx context.Context, wait time.Duration) (games []lobby.Listing, hint, err error) {
	c := a.config()
	var public []lobby.Listing
	searched := make(chan struct{})
	go func() {
		defer close(searched)
		if c.Server != "" && !c.LANOnly {
			public, err = allPublic(ctx, c)
		}
	}()
	games, hint = a.ListLAN(ctx, wait)
	<-searched
	return lobby.Merge(games, public), hint, err
}

// ListLAN listens for the given time. The hint says why games may be missing.
func (a *App) ListLAN(ctx context.Context, wait time.Duration) (games []lobby.Listing, hint error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for found, problem := range lobby.Browse(ctx, a.config()) {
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
