// Package hosted plays Skirmish under an authority, behind the same calls, orders and Views as a
// lockstep session, so that the app drives all five modes alike.
package hosted

import (
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

// A Match is one peer's part in a match. Update, World and SetName belong to one goroutine; the
// other methods may be called from any.
type Match struct {
	*authority.Session
	mirror *skirmish.Mirror
	game   *skirmish.Game // on a dedicated authority, which has no mirror image to show

	status      match.Status
	sightings   []authority.Sighting
	surrendered map[transport.Seat]bool
	pending     []match.Event
}

// A Starter is [authority.Start] on some mesh.
type Starter func(authority.Game, authority.Config) (*authority.Session, error)

// Start takes part in a match: as its authority, a player or a spectator. Of c it needs Match,
// Authority, Dedicated, Mode, Players and Join, and it heeds Ticks and the limits and timeouts.
func Start(self transport.Key, s skirmish.Settings, players []skirmish.Player, c authority.Config, start Starter) (*Match, error) {
	mirror, err := skirmish.NewMirror(s, players, &c)
	if err != nil {
		return nil, err
	}
	m := &Match{mirror: mirror, status: match.Status{Seat: transport.NoSeat}}
	var source skirmish.Source
	if c.Authority == self {
		if source.Game, err = skirmish.New(s, players); err != nil {
			return nil, err
		}
		if c.Interest = source.Interest; c.Dedicated {
			m.game = source.Game
		}
	}
	if m.Session, err = start(source, c); err != nil {
		return nil, err
	}
	return m, nil
}

// Update is [authority.Session.Update], with the world's events kept for the next View and surrenders
// added to those of the match. A checksum that this peer could not verify is left out of the result.
func (m *Match) Update() (match.Status, error) {
	s, err := m.Session.Update()
	m.mirror.Hear(s)
	m.status = s.Common()
	m.status.Events, m.pending = append(m.pending, m.status.Events...), nil
	if r := s.Result; r != nil && !r.Verified {
		m.status.Result = &match.Result{Ticks: r.Ticks, Stalled: r.Stalled}
	}
	return m.status, err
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
			m.pending = append(m.pending, match.Event{Kind: match.EventSurrendered, Tick: m.status.Tick, Seat: s.Seat})
		}
		m.surrendered[s.Seat] = s.Surrendered
	}
}

// Submit sends orders.
func (m *Match) Submit(orders []byte) error {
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
