package rendezvous

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// lookupInterval paces asking the server again, in case the host has changed.
	lookupInterval = 2 * time.Second
	// serviceRetry is the mean pause before asking again for relay credentials.
	serviceRetry = 10 * time.Second
)

// musterd is the address server. A search may ask two of them; a lobby has one.
type musterd struct {
	*env
	mu      sync.Mutex
	uplinks map[string]*uplink       // by URL
	homes   map[directory.Key]string // the URL at which a lobby was found, which may not be its host's name for it
	leads   map[transport.Key]func(data []byte)
	lobby   directory.Key // zero before Attend
	home    *uplink       // the lobby's
	inboxes map[transport.Key][]byte
	entry   *entry // nil unless hosting
	slot    *slot  // nil unless hosting a group
}

func newMusterd(e *env) *musterd {
	return &musterd{env: e, uplinks: map[string]*uplink{}, homes: map[directory.Key]string{}, leads: map[transport.Key]func([]byte){}}
}

// uplink is called with m.mu held.
func (m *musterd) uplink(url string) *uplink {
	if m.uplinks[url] == nil {
		if u := m.dialServer(url); u != nil {
			m.uplinks[url] = u
		}
	}
	return m.uplinks[url]
}

func (m *musterd) Attend(a Attendance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lobby == (directory.Key{}) {
		m.settleAt(a)
	}
	m.lobby, m.inboxes = a.Lobby, a.Inboxes
	switch {
	case a.Advert == nil && m.entry != nil:
		m.entry.stop() // a successor makes its own, which outranks this one
		m.entry = nil
	case a.Advert != nil && m.entry != nil:
		m.entry.update(a.Advert)
	case a.Advert != nil && m.home != nil:
		m.entry = m.register(m.home, a.Advert)
	}
	switch group := a.Advert.group(); {
	case m.slot != nil && m.slot.group == group:
		m.slot.update(a.Advert)
	case m.slot != nil:
		m.workers.Go(m.slot.remove)
		m.slot = nil
		m.changed.Notify() // for another Attend, in case there is a new group
	case group != Group{} && m.home != nil:
		m.slot = m.takeSlot(m.home, a.Advert)
	}
}

// settleAt keeps the lobby's server, however the game was found, and closes the others.
func (m *musterd) settleAt(a Attendance) {
	if m.home = m.uplinks[m.homes[a.Lobby]]; m.home == nil {
		m.home = m.uplink(a.Server)
	}
	for url, u := range m.uplinks {
		if u != m.home {
			u.cancel()
			delete(m.uplinks, url)
		}
	}
	if m.home != nil {
		m.workers.Go(m.renewServices)
	} else if m.Server == "" {
		m.offers.fallBack(nil)
	}
}

// renewServices keeps a member's relay credentials fresh. A host's come with its registration.
func (m *musterd) renewServices() {
	for pause := m.offers.freshFor(); wait.Sleep(m.ctx, pause); {
		pause = serviceRetry/2 + rand.N(serviceRetry)
		m.mu.Lock()
		lobby, hosting := m.lobby, m.entry != nil && m.entry.failure() == nil
		m.mu.Unlock()
		if hosting {
			continue
		}
		if found, err := m.home.Get(m.ctx, lobby); err != nil {
			m.offers.failed(err)
		} else {
			m.offers.take(found.Services)
			pause = max(pause, m.offers.freshFor())
		}
	}
}

func (m *musterd) Signal(s transport.Signal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var back directory.Address
	switch url, inbox, _ := strings.Cut(s.Route, " "); {
	case s.Route != "":
		if u := m.uplinks[url]; u != nil && back.UnmarshalText([]byte(inbox)) == nil {
			u.send(back, s.Data)
		}
	case m.home != nil && len(m.inboxes[s.To]) == len(back):
		m.home.send(directory.Address(m.inboxes[s.To]), s.Data)
	case m.leads[s.To] != nil:
		m.leads[s.To](s.Data)
	}
}

func (m *musterd) Report(s *Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.home == nil {
		return
	}
	inbox := m.home.Address()
	s.Inbox, s.Server, s.Signals = inbox[:], m.home.URL(), s.Signals || !m.home.failing.Load()
	if m.entry != nil {
		m.entry.report(s)
	}
}

func (m *musterd) Reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.home != nil {
		m.home.Reset()
	}
}

func (m *musterd) Close() {
	m.mu.Lock()
	e, s := m.entry, m.slot
	m.mu.Unlock()
	var removing sync.WaitGroup
	defer removing.Wait()
	if s != nil {
		removing.Go(s.remove)
	}
	if e != nil {
		e.remove()
	}
}

func (m *musterd) Find(q Query) (finders []Finder) {
	m.mu.Lock()
	defer m.mu.Unlock()
	lookUp := func(url, typed string) {
		for _, id := range slices.CompactFunc([]string{typed, q.Code}, func(a, b string) bool { return text.Fold(a) == text.Fold(b) }) {
			if id != "" && text.Check("", id, text.MaxID) == nil && m.uplink(url) != nil {
				finders = append(finders, m.poll(m.uplink(url), id, q.Lobby))
			}
		}
	}
	lookUp(m.Server, q.ID)
	for _, url := range slices.Compact([]string{q.Server, m.Server}) {
		for i := 0; q.Group != (Group{}) && m.uplink(url) != nil && i < groupSlots; i++ {
			finders = append(finders, m.watchSlot(m.uplink(url), q.Group, i))
		}
	}
	switch u := m.uplink(q.Server); {
	case u != nil && q.Group != Group{}:
	case u != nil && len(q.Members) > 0:
		m.homes[q.Lobby] = q.Server
		finders = append(finders, m.members(u, q))
	case u != nil && q.VenueID != "":
		lookUp(q.Server, q.VenueID)
	case u != nil:
		finders = append(finders, m.poll(u, "", q.Lobby))
	case m.Server == "":
		m.offers.fallBack(nil)
	case len(finders) == 0: // a game that names no server gets STUN from this player's own
		m.workers.Go(func() { m.offers.fallBack(m.services(m.ctx).STUN) })
	}
	return finders
}

func (m *musterd) members(u *uplink, q Query) Finder {
	return func(ctx context.Context, found func(Lead), _ func(error)) {
		m.workers.Go(func() {
			if entry, err := u.Get(ctx, q.Lobby); err == nil {
				m.offers.take(entry.Services)
			} else {
				m.offers.failed(err)
			}
		})
		wait.SleepOr(ctx, headStart, m.offers.made)
		for _, member := range q.Members {
			if len(member.Inbox) == len(directory.Address{}) {
				m.route(member.Contact.Key, q.Lobby, u, func(data []byte) { u.send(directory.Address(member.Inbox), data) })
				found(Lead{Lobby: q.Lobby, Contact: member.Contact, Signaled: true})
			}
			if !wait.Sleep(ctx, Stagger) {
				return
			}
		}
	}
}

// route notes how signals get to a lead.
func (m *musterd) route(to transport.Key, lobby directory.Key, u *uplink, send func([]byte)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.homes[lobby], m.leads[to] = u.URL(), send
}

func (m *musterd) routeToHost(lead Lead, u *uplink, entry directory.Key) {
	m.route(lead.Contact.Key, lead.Lobby, u, func(data []byte) {
		u.post(func(ctx context.Context) error { return u.SendToHost(ctx, entry, data) })
	})
}

// poll turns the entry with an ID, or else that of a lobby, into leads.
func (m *musterd) poll(u *uplink, id string, lobby directory.Key) Finder {
	ask := func(ctx context.Context) (directory.Found, error) {
		if id != "" {
			return u.Lookup(ctx, m.App, text.Fold(id))
		}
		return u.Get(ctx, lobby)
	}
	return func(ctx context.Context, found func(Lead), miss func(error)) {
		var offer sync.Once
		for try, pause := 0, time.Duration(0); wait.Sleep(ctx, pause); try++ {
			answer, err := ask(ctx)
			e, data := answer.Entry, new(room.Entry)
			lead := Lead{Lobby: e.Lobby, ID: id, Protocol: e.Protocol, App: m.App, Rules: e.Rules, Signaled: true}
			switch pause = lookupInterval; {
			case ctx.Err() != nil:
			case errors.Is(err, directory.ErrNotFound) && try == 0:
				pause = headStart // the game may be between two hosts
			case errors.Is(err, directory.ErrNotFound):
				miss(ErrAbsent)
			case err != nil:
				if m.offers.fallBack(nil); errors.Is(err, wait.ErrNoAnswer) {
					pause = 0
				}
				miss(&Failure{Name: u.URL(), Err: err})
			case proto.Unmarshal(e.Data, data) != nil || len(data.Host) != len(transport.Key{}):
				found(lead) // which may show that it is another version
				miss(&Failure{Name: u.URL(), Err: errors.New("the game's entry cannot be read")})
			default:
				offer.Do(func() { m.offers.take(answer.Services) })
				lead.Contact.Key = transport.Key(data.Host)
				m.routeToHost(lead, u, e.Lobby)
				found(lead)
			}
		}
	}
}
