package game

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/game/internal/content"
	"github.com/muster/muster/lobby"
)

// ErrNoContent is why a player cannot be ready yet, or the host cannot start.
var ErrNoContent = errors.New("the match's content has not arrived yet; try again once it has")

// A library is the blobs that this member holds for the others or fetches from them: maps and saves.
// It is safe for concurrent use.
type library struct {
	lobby    *lobby.Lobby
	exchange *content.Exchange
	archive  archive // with no profile, there are no saves

	mu     sync.Mutex
	listed []Save
	offers []lobby.Content
	added  content.Hash // by the game, which may be about to name it
}

// offer reads the saves again, and tells the lobby of the newest, and of the one that is wanted.
func (b *library) offer(ctx context.Context, wanted lobby.MatchID) error {
	if b.archive.profile == nil {
		return nil
	}
	stored := b.archive.list()
	b.mu.Lock()
	b.listed = nil
	for _, s := range stored {
		b.listed = append(b.listed, s.Save)
	}
	if i := slices.IndexFunc(stored, func(s storedSave) bool { return s.ID == wanted }); i > 0 {
		stored[0], stored[i] = stored[i], stored[0]
	}
	var offers []lobby.Content
	for _, s := range stored {
		if s.Err == nil && len(offers) < lobby.MaxOffers {
			offers = append(offers, lobby.Content{Hash: b.exchange.Hold(s.data), Size: len(s.data), Note: saveNote{id: s.ID, tick: s.Tick}.String()})
		}
	}
	b.offers = offers
	b.mu.Unlock()
	state, _ := b.lobby.State()
	told := slices.DeleteFunc(slices.Clone(state.Offers), func(o lobby.Offer) bool { return o.By != state.Self })
	if slices.EqualFunc(told, offers, func(o lobby.Offer, c lobby.Content) bool { return o.Content == c }) {
		return nil
	}
	return b.lobby.SetOffers(ctx, offers)
}

func (b *library) saves() []Save {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.listed)
}

// fetch returns a blob, or else the part of it that has arrived.
func (b *library) fetch(c lobby.Content) (data []byte, part float64) {
	if c.Size == 0 {
		return nil, 1
	}
	data, arrived := b.exchange.Fetch(c.Hash, c.Size)
	return data, float64(arrived) / float64(c.Size)
}

// loaded reports whether this member holds what the settings name.
func (b *library) loaded() bool {
	state, _ := b.lobby.State()
	_, part := b.fetch(state.Settings.Content)
	return part == 1
}

// keep lets go of every blob that is neither named here nor on offer.
func (b *library) keep(named ...lobby.Content) {
	b.mu.Lock()
	defer b.mu.Unlock()
	hashes := []content.Hash{b.added}
	for _, c := range slices.Concat(named, b.offers) {
		hashes = append(hashes, c.Hash)
	}
	b.exchange.Keep(hashes...)
}

// Hold makes data, such as a map, available to the other members, and returns its name for [lobby.Settings.Content].
// A guest that has a map already calls it too, and then fetches nothing. The data must not change afterwards.
// Of the blobs that the settings do not name, only the last to be held is kept: hold each one as it is needed.
func (g *Game[R]) Hold(data []byte) (lobby.Content, error) {
	if len(data) == 0 || len(data) > lobby.MaxContent {
		return lobby.Content{}, fmt.Errorf("the content is %d bytes long, and must be from 1 byte to %d MiB", len(data), lobby.MaxContent>>20)
	}
	b := g.library
	b.mu.Lock()
	defer b.mu.Unlock()
	b.added = b.exchange.Hold(data)
	g.wake() // it may be what a match is waiting for
	return lobby.Content{Hash: b.added, Size: len(data)}, nil
}

// SetReady says whether this player is ready to start, which they cannot be before they hold the match's content.
func (g *Game[R]) SetReady(ready bool) {
	g.Ask(func(ctx context.Context, l *lobby.Lobby) error {
		if ready && !g.library.loaded() {
			return ErrNoContent
		}
		return l.SetReady(ctx, ready)
	})
}

// Start begins a match, if everyone is ready and this player holds its content. It is for the host.
func (g *Game[R]) Start() {
	g.Ask(func(ctx context.Context, l *lobby.Lobby) error {
		if !g.library.loaded() {
			return ErrNoContent
		}
		return l.Start(ctx)
	})
}
