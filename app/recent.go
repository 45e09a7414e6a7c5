package app

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby"
)

const (
	// recentRefresh paces asking whether recent games are still open.
	recentRefresh = time.Minute
	// lobbyLife is longer than any evening. Only an ID at an address server can lead anywhere after it.
	lobbyLife = 12 * time.Hour
)

// watchRecent keeps View.Recent to the games that can be joined now, until ctx ends.
func (p *Profile) watchRecent(ctx context.Context, act *activity) {
	for pause := time.Duration(0); wait.Sleep(ctx, pause); pause = recentRefresh {
		games, _ := p.dir.Recent() // reported when the profile was opened
		open := make([]bool, len(games))
		var asking sync.WaitGroup
		for i, r := range games {
			if time.Since(r.Joined) < lobbyLife || strings.HasPrefix(r.Target, r.ID+"@") {
				asking.Go(func() { open[i] = lobby.IsOpen(ctx, p.config(), r.Target) })
			}
		}
		asking.Wait()
		stored, _ := p.dir.Recent() // one may have been forgotten meanwhile
		stored = slices.DeleteFunc(stored, func(r home.Recent) bool {
			i := slices.IndexFunc(games, func(asked home.Recent) bool { return asked.Target == r.Target })
			return i < 0 || !open[i]
		})
		act.update(func(v *View) { v.Recent = stored })
	}
}
