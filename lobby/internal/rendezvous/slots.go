package rendezvous

import (
	"context"
	"encoding/hex"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/transport"
)

// An address server gives an ID to one game, so a group has several IDs there. Each of its hosts takes the
// first that is free, with an entry that holds only a sealed card.

const (
	// groupSlots is two who open a group at once, and as many who have just crashed.
	groupSlots = 4
	// lastLook is the longest pause between looks at a group's slots.
	lastLook = 15 * time.Second
)

func (g Group) slot(i int) string {
	id := secretOf(g[:], "slot "+strconv.Itoa(i%groupSlots))
	return hex.EncodeToString(id[:])
}

// A slot is a host's place under its group.
type slot struct {
	group        Group
	card         string
	registration *directory.Registration
	cancel       context.CancelFunc

	mu        sync.Mutex
	authority directory.Authority
	game      directory.Game
}

func (e *env) takeSlot(u *uplink, a *Advert) *slot {
	ctx, cancel := context.WithCancel(u.ctx)
	s := &slot{group: a.Group, cancel: cancel, authority: throwaway(), game: directory.Game{App: a.App, ID: a.Group.slot(0)}}
	s.registration = u.Register(s.authority, s.sealing(a))
	e.workers.Go(func() {
		for i := 1; ctx.Err() == nil; {
			status, changed := s.registration.Status()
			pause := time.Hour
			if errors.Is(status.Err, directory.ErrTaken) {
				s.mu.Lock()
				s.game.ID, i, pause = s.group.slot(i), i+1, min(time.Duration(i)*serverWait/2, lastLook)
				s.registration.Update(s.authority, s.game)
				s.mu.Unlock()
			}
			wait.SleepOr(ctx, pause, changed)
		}
	})
	return s
}

func (s *slot) sealing(a *Advert) directory.Game {
	if card := a.card(a.Note, nil); string(card) != s.card {
		s.card, s.game.Data = string(card), s.group.hosts().seal(card)
	}
	return s.game
}

func (s *slot) update(a *Advert) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registration.Update(s.authority, s.sealing(a))
}

func (s *slot) remove() {
	s.cancel()
	remove(s.registration)
}

// watchSlot reports whoever holds one of a group's slots.
func (m *musterd) watchSlot(u *uplink, g Group, i int) Finder {
	return func(ctx context.Context, found func(Lead), miss func(error)) {
		var holder transport.Key
		var pace wait.Backoff
		for pause := time.Duration(0); wait.Sleep(ctx, pause); pause = pace.Next(headStart, lastLook) {
			answer, err := u.Lookup(ctx, m.App, g.slot(i))
			card, _ := g.hosts().open(answer.Entry.Data)
			lead, _, ok := parseCard(card)
			if !holder.IsZero() && holder != lead.Contact.Key {
				found(Lead{Contact: transport.Contact{Key: holder}, Gone: true})
			}
			switch fresh := holder != lead.Contact.Key; {
			case ok:
				if fresh {
					m.offers.take(answer.Services)
				}
				m.routeToHost(lead, u, answer.Entry.Lobby)
				found(lead)
			case err == nil || errors.Is(err, directory.ErrNotFound):
				miss(ErrAbsent)
			case ctx.Err() == nil:
				m.offers.fallBack(nil)
				miss(&Failure{Name: u.URL(), Err: err})
			}
			holder = lead.Contact.Key
		}
	}
}
