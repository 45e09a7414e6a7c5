package server

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/directory"
)

const (
	defaultPage = 50
	// maxSearch is the most bytes in a search, which bounds the work that one request causes.
	maxSearch = 256
	// cachePerGame is how long a copy of the public list is used, for each game in it. Fetching and sorting
	// then take a fixed small share of the time however long the list is, and a short list is never stale.
	cachePerGame = 200 * time.Microsecond
	// alwaysFresh is the length up to which the list is fetched for each request.
	alwaysFresh = 100
)

type listed struct {
	entry directory.Entry
	since int64
	// These are in lower case. Text is all that a search looks at.
	title, game, text string
}

var orders = map[directory.Sort]func(a, b *listed) int{
	directory.SortPlayers: func(a, b *listed) int { return cmp.Compare(b.entry.Players, a.entry.Players) },
	directory.SortTitle:   func(a, b *listed) int { return cmp.Compare(a.title, b.title) },
	directory.SortNewest:  func(a, b *listed) int { return cmp.Compare(b.since, a.since) },
}

// A publicList is this instance's copy of the listed games.
type publicList struct {
	// turn is a lock that can be given up on.
	turn    chan struct{}
	games   []*listed
	sorted  map[directory.Sort][]*listed
	expires time.Time
}

// publicGames returns the list in an order. The caller must not change it.
func (s *Server) publicGames(ctx context.Context, order directory.Sort) ([]*listed, error) {
	l := &s.list
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if len(l.games) <= alwaysFresh || time.Now().After(l.expires) {
		records, err := s.store.Public(ctx)
		if err != nil {
			return nil, err
		}
		l.games, l.sorted = make([]*listed, len(records)), map[directory.Sort][]*listed{}
		for i, r := range records {
			e := r.Entry
			e.Data = nil
			text := strings.ToLower(strings.Join([]string{e.Title, e.Game.Game, e.Host, e.Label, e.ID}, " "))
			l.games[i] = &listed{entry: e, since: r.Since, title: strings.ToLower(e.Title), game: strings.ToLower(e.Game.Game), text: text}
		}
		l.expires = time.Now().Add(time.Duration(len(records)) * cachePerGame)
	}
	if l.sorted[order] == nil {
		compare := orders[order]
		l.sorted[order] = slices.SortedFunc(slices.Values(l.games), func(a, b *listed) int {
			// Ties go by key, so that pages neither overlap nor leave gaps.
			return cmp.Or(compare(a, b), bytes.Compare(a.entry.Lobby[:], b.entry.Lobby[:]))
		})
	}
	return l.sorted[order], nil
}

func (s *Server) listGames(c *call) error {
	q, err := parseQuery(c.URL.Query())
	if err != nil {
		return err
	}
	games, err := s.publicGames(c.ctx, q.Sort)
	if err != nil {
		return err
	}
	words, game := strings.Fields(strings.ToLower(q.Search)), strings.ToLower(q.Game)
	keys, _ := url.ParseQuery(q.Keys) // parseQuery has checked them
	page := directory.Page{Games: []directory.Entry{}}
	for _, g := range games {
		missing := func(word string) bool { return !strings.Contains(g.text, word) }
		if q.App != "" && q.App != g.entry.App || slices.ContainsFunc(words, missing) || !strings.Contains(g.game, game) ||
			q.FreeSeat && g.entry.Players >= g.entry.MaxPlayers || q.NoPassword && g.entry.Locked || !directory.HasKeys(g.entry.Keys, keys) {
			continue
		}
		if page.Total++; page.Total > q.Offset && len(page.Games) < q.Limit {
			page.Games = append(page.Games, g.entry)
		}
	}
	return reply(c, page)
}

func parseQuery(v url.Values) (directory.Query, error) {
	q := directory.Query{App: v.Get("app"), Search: v.Get("search"), Game: v.Get("game"), Sort: cmp.Or(directory.Sort(v.Get("sort")), directory.SortPlayers)}
	var err error
	if q.Offset, err = strconv.Atoi(cmp.Or(v.Get("offset"), "0")); err != nil || q.Offset < 0 {
		return q, invalid("offset must be a whole number")
	}
	if q.Limit, err = strconv.Atoi(cmp.Or(v.Get("limit"), strconv.Itoa(defaultPage))); err != nil || q.Limit < 1 || q.Limit > directory.MaxPage {
		return q, invalid(fmt.Sprintf("limit must be from 1 to %d", directory.MaxPage))
	}
	for name, filter := range map[string]*bool{"free_seat": &q.FreeSeat, "no_password": &q.NoPassword} {
		if *filter, err = strconv.ParseBool(cmp.Or(v.Get(name), "false")); err != nil {
			return q, invalid(name + " must be true or false")
		}
	}
	if q.Keys, err = directory.CleanKeys(v.Get("keys")); err != nil {
		return q, invalid(err.Error())
	}
	if orders[q.Sort] == nil {
		return q, invalid("sort must be players, title or newest")
	}
	if len(q.Search) > maxSearch {
		return q, invalid(fmt.Sprintf("search is over the limit of %d bytes", maxSearch))
	}
	return q, nil
}
