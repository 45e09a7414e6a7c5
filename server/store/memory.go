package store

import (
	"container/list"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/directory"
)

// Memory is the store of a single instance.
type Memory struct {
	limits Limits
	secret string
	hub    hub

	mu      sync.Mutex
	slots   map[directory.Key]*slot
	names   map[string]*slot
	inboxes map[directory.Address]*slot
	owners  map[string]int
	// leases holds every slot, the next to expire first.
	leases list.List
}

// A slot outlives its game, so that a removal is not undone by a lesser claim.
type slot struct {
	Record
	live    bool
	passed  bool // the record has changed hands
	expires time.Time
	lease   *list.Element
}

// NewMemory returns an empty store.
func NewMemory(l Limits, secret string) *Memory {
	return &Memory{
		limits: l, secret: secret, slots: map[directory.Key]*slot{}, names: map[string]*slot{},
		inboxes: map[directory.Address]*slot{}, owners: map[string]int{},
	}
}

// lock also forgets what has expired.
func (m *Memory) lock() {
	m.mu.Lock()
	for now := time.Now(); m.leases.Len() > 0; {
		s := m.leases.Front().Value.(*slot)
		if s.expires.After(now) {
			break
		}
		m.vacate(s)
		m.leases.Remove(s.lease)
		delete(m.slots, s.Entry.Lobby)
	}
}

func (m *Memory) vacate(s *slot) {
	if !s.live {
		return
	}
	delete(m.names, name(s.Entry.App, s.Entry.ID))
	if m.inboxes[s.Inbox] == s {
		delete(m.inboxes, s.Inbox)
	}
	if m.owners[s.Owner]--; m.owners[s.Owner] == 0 {
		delete(m.owners, s.Owner)
	}
	s.live, s.Record = false, Record{Entry: directory.Entry{Lobby: s.Entry.Lobby}, Order: s.Order, Line: s.Line}
}

func (m *Memory) renew(s *slot) {
	s.expires = time.Now().Add(m.limits.Lease)
	m.leases.MoveToBack(s.lease)
}

// Put implements Store.
func (m *Memory) Put(_ context.Context, r Record) (int64, error) {
	m.lock()
	defer m.mu.Unlock()
	id := name(r.Entry.App, r.Entry.ID)
	s, holder := m.slots[r.Entry.Lobby], m.names[id]
	live := s != nil && s.live
	heir := s != nil && s.Line != r.Line && strings.HasPrefix(r.Line, s.Line)
	switch {
	case s != nil && (s.Order > r.Order || s.passed && !strings.HasPrefix(r.Line, s.Line)):
		return 0, directory.ErrOutranked
	case heir && live && r.Unseats != s.Order:
		return 0, directory.ErrHeld
	case holder != nil && holder != s && holder.Since <= r.Since:
		return 0, directory.ErrTaken
	case !live && len(m.names) >= m.limits.Games:
		return 0, ErrFull
	case (!live || s.Owner != r.Owner) && m.owners[r.Owner] >= m.limits.GamesPerOwner:
		return 0, ErrOwnerFull
	}
	if holder != nil {
		if holder == s {
			r.Since = min(r.Since, s.Since)
		}
		m.vacate(holder)
	}
	if s == nil {
		s = &slot{}
		s.lease = m.leases.PushBack(s)
		m.slots[r.Entry.Lobby] = s
	}
	m.vacate(s)
	r.Unseats = ""
	s.Record, s.live, s.passed = r, true, s.passed || heir
	m.names[id], m.inboxes[r.Inbox] = s, s
	m.owners[r.Owner]++
	m.renew(s)
	return r.Since, nil
}

// Remove implements Store.
func (m *Memory) Remove(_ context.Context, lobby directory.Key, line, order string) error {
	m.lock()
	defer m.mu.Unlock()
	s := m.slots[lobby]
	if s == nil {
		return nil
	}
	if s.Order > order || s.Line != line {
		return directory.ErrOutranked
	}
	m.vacate(s)
	s.Order = order
	m.renew(s)
	return nil
}

// Abandon implements Store.
func (m *Memory) Abandon(_ context.Context, inbox directory.Address) error {
	m.lock()
	defer m.mu.Unlock()
	if s := m.inboxes[inbox]; s != nil && m.hub.find(inbox) == nil {
		m.vacate(s)
	}
	return nil
}

// Get implements Store.
func (m *Memory) Get(_ context.Context, lobby directory.Key) (Record, error) {
	m.lock()
	defer m.mu.Unlock()
	return m.slots[lobby].record()
}

// Find implements Store.
func (m *Memory) Find(_ context.Context, app, id string) (Record, error) {
	m.lock()
	defer m.mu.Unlock()
	return m.names[name(app, id)].record()
}

func (s *slot) record() (Record, error) {
	if s == nil || !s.live {
		return Record{}, directory.ErrNotFound
	}
	return s.Record, nil
}

// Public implements Store.
func (m *Memory) Public(context.Context) ([]Record, error) {
	m.lock()
	defer m.mu.Unlock()
	var public []Record
	for _, s := range m.names {
		if s.Entry.Public {
			public = append(public, s.Record)
		}
	}
	return public, nil
}

// Count implements Store.
func (m *Memory) Count(context.Context) (int, error) {
	m.lock()
	defer m.mu.Unlock()
	return len(m.names), nil
}

// Subscribe implements Store.
func (m *Memory) Subscribe(_ context.Context, inbox directory.Address, l Listener) error {
	m.hub.add(inbox, l)
	return nil
}

// Unsubscribe implements Store.
func (m *Memory) Unsubscribe(_ context.Context, inbox directory.Address, l Listener) {
	m.hub.remove(inbox, l)
}

// Publish implements Store.
func (m *Memory) Publish(_ context.Context, inbox directory.Address, payload []byte) error {
	l := m.hub.find(inbox)
	if l == nil {
		return directory.ErrNobody
	}
	l.Deliver(payload)
	return nil
}

// Secret implements Store.
func (m *Memory) Secret() string { return m.secret }

// Close implements Store.
func (m *Memory) Close() { m.hub.loseAll() }
