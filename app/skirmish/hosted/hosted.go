// Package hosted plays Skirmish under an authority, behind the same calls, orders and Views as a
// lockstep session, so that the app drives all five modes alike.
package hosted

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport"
)

// A Match is one peer's part in a match. Update, World and SetName belong to one goroutine; the
// other methods may be called from any.
type Match struct {
	*authority.Session
	mirror *skirmish.Mirror
	game   *skirmish.Game // on a dedicated authority, which has no mirror image to show

	status      authority.Status
	sightings   []authority.Sighting
	started     bool
	surrendered map[transport.Seat]bool
	pending     []lockstep.Event
	orders      atomic.Int64
}

// Start takes part in a match: as its authority, a player or a spectator. Of c it needs Match,
// Authority, Dedicated, Mode, Players and Join, and it heeds Ticks and the limits and timeouts.
func Start(mesh *transport.Mesh, s skirmish.Settings, players []skirmish.Player, c authority.Config) (*Match, error) {
	mirror, err := skirmish.NewMirror(s, players, &c)
	if err != nil {
		return nil, err
	}
	m := &Match{mirror: mirror, status: authority.Status{Seat: transport.NoSeat}}
	var source skirmish.Source
	if c.Authority == mesh.Key() {
		if source.Game, err = skirmish.New(s, players); err != nil {
			return nil, err
		}
		if c.Interest = source.Interest; c.Dedicated {
			m.game = source.Game
		}
	}
	if m.Session, err = authority.Start(context.Background(), mesh, source, c); err != nil {
		return nil, err
	}
	return m, nil
}

var phases = [...]lockstep.Phase{
	authority.Loading: lockstep.Loading, authority.Running: lockstep.Running, authority.Paused: lockstep.Paused,
	authority.Over: lockstep.Over, authority.Reconnecting: lockstep.Reconnecting,
}

// Update is [authority.Session.Update] in lockstep's terms. InputDelay is how far the player runs
// ahead, and Rollbacks grows whenever the player's own units were predicted anew.
func (m *Match) Update() (lockstep.Status, error) {
	orders := int(m.orders.Load())
	s, err := m.Session.Update()
	m.mirror.Hear(s)
	out := lockstep.Status{
		Phase: phases[s.Phase], Tick: s.Tick, Confirmed: s.Tick, Seat: s.Seat, Waiting: s.Waiting, Playing: s.Playing,
		InputDelay: s.Lead, Stalled: s.Stalled, PausedBy: s.PausedBy, Spectating: s.Seat == transport.NoSeat && s.Phase != authority.Loading,
		Rollbacks: s.Stats.Replayed + orders, Events: m.events(s),
	}
	if m.status = s; s.Result != nil {
		out.Result = &lockstep.Result{Ticks: s.Result.Ticks, Stalled: s.Stalled}
		if s.Result.Verified {
			out.Result.Checksum = s.Result.Checksum
		}
	}
	return out, err
}

func (m *Match) events(s authority.Status) []lockstep.Event {
	events := m.pending
	m.pending = nil
	add := func(kind lockstep.EventKind, seat transport.Seat) {
		events = append(events, lockstep.Event{Kind: kind, Tick: s.Tick, Seat: seat})
	}
	if !m.started && s.Phase != authority.Loading {
		m.started = true
		add(lockstep.EventStarted, transport.NoSeat)
	}
	switch was := m.status; {
	case s.Phase == was.Phase:
	case s.Phase == authority.Paused:
		add(lockstep.EventPaused, s.PausedBy)
	case s.Phase == authority.Running && was.Phase == authority.Paused:
		add(lockstep.EventResumed, s.PausedBy)
	case s.Phase == authority.Over && !s.Result.Verified:
		events = append(events, lockstep.Event{Kind: lockstep.EventWarning, Tick: s.Tick, Seat: transport.NoSeat,
			Err: errors.New("the match ended before all of it had arrived, so the last picture may be out of date")})
	}
	for _, c := range s.Changes {
		e := lockstep.Event{Kind: lockstep.EventLeft, Tick: c.Tick, Seat: c.Seat}
		if c.Joined {
			e.Kind = lockstep.EventJoined
		}
		events = append(events, e)
	}
	return events
}

// World returns what this peer sees now, or nil if it has not yet been told.
func (m *Match) World() *skirmish.View {
	var v *skirmish.View
	if m.game != nil {
		v = m.game.View(transport.NoSeat)
	} else {
		m.sightings = m.Entities(m.sightings[:0])
		v = m.mirror.View(m.status.Seat, m.sightings)
	}
	if v != nil {
		m.noteSurrenders(v)
	}
	return v
}

// noteSurrenders queues an event for each that has happened since the first View.
func (m *Match) noteSurrenders(v *skirmish.View) {
	first := m.surrendered == nil
	if first {
		m.surrendered = map[transport.Seat]bool{}
	}
	for _, s := range v.Sides {
		if s.Surrendered && !m.surrendered[s.Seat] && !first {
			m.pending = append(m.pending, lockstep.Event{Kind: lockstep.EventSurrendered, Tick: m.status.Tick, Seat: s.Seat})
		}
		m.surrendered[s.Seat] = s.Surrendered
	}
}

// Submit sends orders.
func (m *Match) Submit(orders []byte) error {
	defer m.orders.Add(1)
	for _, c := range skirmish.Commands(orders) {
		if err := m.Command(c.Entities, c.Data); err != nil {
			return err
		}
	}
	return nil
}

// Surrender gives up the match. The player stays and watches.
func (m *Match) Surrender() error { return m.Submit(skirmish.Surrender()) }

// Fork does nothing: a client has no world of its own to play on in.
func (m *Match) Fork() {}

// SetName names a player who joined after the start.
func (m *Match) SetName(seat transport.Seat, name string) {
	if m.mirror.SetName(seat, name); m.game != nil {
		m.game.SetName(seat, name)
	}
}
