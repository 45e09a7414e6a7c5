package rendezvous

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/medium"
	"github.com/muster/muster/transport"
)

const (
	// The pause between asks grows between these bounds.
	firstAsk, lastAsk = 500 * time.Millisecond, 2 * time.Minute
	// succession is how long a lobby whose host has crashed may have none.
	succession = 7 * time.Second
	// rivalWait lets the rightful host's card arrive before one whom the invite does not name is believed.
	rivalWait = 400 * time.Millisecond
	// maxHosts bounds those that one search keeps track of.
	maxHosts = 64
)

// A quest is one search through the mediums. It is guarded by public.mu.
type quest struct {
	Query
	inbox   secret        // random, so that no card from an earlier search fits this one
	target  func() secret // slow the first time
	outlets []*outlet
	heard   map[*outlet]chan frame // cards and news
	routes  map[transport.Key]address
	best    directory.Rank
	running int // finders
}

func (q *quest) secrets() []secret {
	if q.Group != (Group{}) {
		return []secret{q.inbox, q.Group.watchers()}
	}
	return []secret{q.inbox}
}

func (q *quest) deliver(to secret, f frame, by *outlet) {
	if f.kind == kindCard && to == q.inbox || f.kind == kindNews && to == q.Group.watchers() {
		select {
		case q.heard[by] <- f:
		default:
		}
	}
}

func (p *public) Find(query Query) (finders []Finder) {
	q := &quest{Query: query, inbox: randomSecret(), heard: map[*outlet]chan frame{}, routes: map[transport.Key]address{}}
	trackers := q.Trackers
	switch {
	case q.Group != Group{}:
		q.target, trackers = q.Group.hosts, slices.Concat(trackers, p.Trackers)
	case q.Lobby != directory.Key{}:
		q.target = func() secret { return lobbySecret(q.Lobby) }
	case q.Code != "":
		q.target, trackers = sync.OnceValue(func() secret { return codeSecret(q.Code) }), p.Trackers
	default:
		return nil
	}
	q.outlets = p.outletsFor(trackers)
	for _, o := range q.outlets {
		q.heard[o] = make(chan frame, maxHosts)
		finders = append(finders, func(ctx context.Context, found func(Lead), miss func(error)) {
			defer p.begin(q)()
			s := seeker{p: p, q: q, outlet: o, found: found, miss: miss, hosts: map[transport.Key]time.Time{}}
			s.run(ctx)
		})
	}
	if len(finders) > 0 && len(q.Members) > 0 {
		finders = append(finders, p.members(q))
	}
	return finders
}

// begin keeps a quest listening until its last finder calls end.
func (p *public) begin(q *quest) (end func()) {
	count := func(n int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.quests = slices.DeleteFunc(p.quests, func(other *quest) bool { return other == q })
		if q.running += n; q.running > 0 {
			p.quests = append(p.quests, q)
		}
		p.listen()
	}
	count(1)
	return func() { count(-1) }
}

// members leads to those of a lobby that this player was in. They listen if it was their host.
func (p *public) members(q *quest) Finder {
	return func(ctx context.Context, found func(Lead), _ func(error)) {
		for _, m := range q.Members {
			if !wait.Sleep(ctx, Stagger) {
				return
			}
			p.mu.Lock()
			q.routes[m.Contact.Key] = address{secret: inboxSecret(q.Lobby, m.Contact.Key)}
			p.mu.Unlock()
			found(Lead{Lobby: q.Lobby, Contact: m.Contact, Signaled: true})
		}
	}
}

// A seeker follows a quest through one medium.
type seeker struct {
	p      *public
	q      *quest
	outlet *outlet
	found  func(Lead)
	miss   func(error)
	hosts  map[transport.Key]time.Time // when each last answered
}

func (s *seeker) run(ctx context.Context) {
	var pace wait.Backoff
	var asking sync.WaitGroup
	defer asking.Wait()
	began, target, group := time.Now(), s.q.target(), s.q.Group != Group{}
	var asked time.Time
	var overdue <-chan time.Time
	outcomes, due, again := make(chan error, 1), time.After(0), false
	for {
		select {
		case <-due:
			asked, due, overdue, again = time.Now(), nil, nil, false
			ask := s.p.post.seal(kindAsk, s.q.inbox, address{secret: target}, nil)
			asking.Go(func() { outcomes <- s.outlet.send(ctx, target, ask) })
		case err := <-outcomes:
			pause, nobody := pace.Next(max(firstAsk, s.outlet.Delay()/6), lastAsk), errors.Is(err, medium.ErrNobody)
			switch {
			case ctx.Err() != nil:
			case nobody && (group || asked.Sub(began) >= s.q.absence()):
				s.miss(ErrAbsent)
			case err != nil && !nobody:
				s.miss(&Failure{s.outlet.name, err, true})
			}
			overdue = time.After(s.outlet.Delay())
			if again {
				pause = firstAsk
			} else if group && (nobody || err == nil && len(s.hosts) > 0) {
				pause = lastAsk // news will come sooner
			}
			due = time.After(pause)
		case <-overdue:
			s.expire(asked, time.Since(began) >= succession)
		case f := <-s.q.heard[s.outlet]:
			if f.kind == kindCard {
				if s.take(ctx, f) && group && due != nil && !again {
					due = time.After(lastAsk)
				}
			} else if again = true; due != nil {
				due = time.After(time.Until(asked.Add(firstAsk)))
			}
		case <-ctx.Done():
			return
		}
	}
}

// absence is how long nobody must have listened before a game counts as not there.
func (q *quest) absence() time.Duration {
	switch {
	case q.Code != "":
		return time.Second // more likely mistyped than between hosts
	case q.Published:
		return succession
	}
	return 0
}

// expire reports the hosts of a group that did not answer the last ask, and a search that nobody answers.
func (s *seeker) expire(asked time.Time, late bool) {
	for key, heard := range s.hosts {
		if s.q.Group != (Group{}) && heard.Before(asked) {
			delete(s.hosts, key)
			s.found(Lead{Contact: transport.Contact{Key: key}, Gone: true})
		}
	}
	if len(s.hosts) == 0 && (late || s.q.Group != Group{}) {
		s.miss(nil)
	}
}

// take makes a lead of a card, if it is sound.
func (s *seeker) take(ctx context.Context, f frame) bool {
	q := s.q
	lead, rank, ok := parseCard(f.body)
	key, invited := lead.Contact.Key, q.Lobby != directory.Key{} && q.Group == Group{}
	if !ok || invited && (lead.Lobby != q.Lobby || rank == nil) || len(s.hosts) >= maxHosts && s.hosts[key].IsZero() {
		return false
	}
	// Whoever holds an invite can answer here, and whoever was a member has some rank.
	outranked := func() bool {
		s.p.mu.Lock()
		defer s.p.mu.Unlock()
		if slices.Compare(rank, q.best) < 0 {
			return true
		}
		q.best, q.routes[key] = rank, f.from
		return false
	}
	if invited && key != q.Host.Key && s.hosts[key].IsZero() && !outranked() {
		s.hosts[key] = time.Now()
		for over := time.After(rivalWait); over != nil; {
			select {
			case rival := <-q.heard[s.outlet]:
				s.take(ctx, rival)
			case <-over:
				over = nil
			}
		}
	}
	if outranked() {
		return false
	}
	s.hosts[key], lead.ID = time.Now(), q.Code
	s.found(lead)
	return true
}
