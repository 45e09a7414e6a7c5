package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/app/skirmish/hosted"
	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport"
)

// A seat is one player of Skirmish, in any mode.
type seat struct {
	session interface {
		Update() (lockstep.Status, error)
		Ready() <-chan struct{}
		Submit([]byte) error
		Close() error
	}
	world func() *skirmish.View
	view  *skirmish.View
	bot   *skirmish.Bot
}

// The host, seat 0, plays with seat 3. The prober's orders are timed, and its ally watches them.
const (
	players        = 4
	prober, friend = 1, 2
)

func sit(t *testing.T, group *meshtest.Group, i int, mode string, units int) *seat {
	settings := skirmish.Settings{Units: units, Endless: true, Fog: mode == "state"}
	a, l := authority.Config{Authority: group.Meshes[0].Key()}, lockstep.Config{Match: "modes"}
	var people []skirmish.Player
	for k, m := range group.Members {
		people = append(people, skirmish.Player{Seat: m.Seat, Team: [players]int{1, 2, 2, 1}[k]})
		a.Players = append(a.Players, authority.Player{Seat: m.Seat, Key: m.Key})
		l.Players = append(l.Players, lockstep.Player{Seat: m.Seat, Key: m.Key})
	}
	s := &seat{bot: skirmish.NewBot(skirmish.Normal)}
	var err error
	if l.Mode, err = lockstep.ParseMode(mode); err == nil {
		game, err := skirmish.New(settings, people)
		must(t, err)
		s.world = func() *skirmish.View { return game.View(transport.Seat(i)) }
		s.session, err = lockstep.Start(t.Context(), group.Meshes[i], game, l)
		must(t, err)
		return s
	}
	if mode == "state" {
		a.Mode = authority.State
	}
	m, err := hosted.Start(group.Meshes[i].Key(), settings, people, a, func(g authority.Game, c authority.Config) (*authority.Session, error) {
		return authority.Start(context.Background(), group.Meshes[i], g, c)
	})
	must(t, err)
	s.session, s.world = m, m.World
	return s
}

// A match is four bots at play, but for one unit that the prober walks up and down behind its base.
type match struct {
	t     *testing.T
	seats [players]*seat
	probe skirmish.UnitID
}

// step waits until some session has work, and lets it do it.
func (m *match) step() {
	var i int
	select {
	case <-m.seats[0].session.Ready():
	case <-m.seats[1].session.Ready():
		i = 1
	case <-m.seats[2].session.Ready():
		i = 2
	case <-m.seats[3].session.Ready():
		i = 3
	}
	s := m.seats[i]
	status, err := s.session.Update()
	must(m.t, err)
	// The app draws anew on just these occasions.
	if !status.Changed {
		return
	}
	if s.view = s.world(); s.view == nil || status.Phase != lockstep.Running {
		return
	}
	rest := *s.view
	rest.Units = slices.DeleteFunc(slices.Clone(rest.Units), func(u skirmish.Unit) bool { return u.ID == m.probe })
	if orders := s.bot.Orders(&rest); orders != nil {
		must(m.t, s.session.Submit(orders))
	}
}

func (m *match) run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		m.step()
	}
}

// send orders the probe to one of two places, and returns how long two screens took to show it set off.
func (m *match) send(place int) (own, other time.Duration) {
	v := m.seats[prober].view
	base, middle, out := v.Sides[v.Me].Base, v.Size/2, 1.1+0.05*float32(place)
	to := skirmish.Pos{X: middle + (base.X-middle)*out, Y: middle + (base.Y-middle)*out}
	must(m.t, m.seats[prober].session.Submit(skirmish.Move([]skirmish.UnitID{m.probe}, to)))
	began, took := time.Now(), [2]time.Duration{-1, -1}
	for slices.Contains(took[:], -1) {
		if m.step(); time.Since(began) > 5*time.Second {
			m.t.Fatal("the probe did not move")
		}
		for k, i := range []int{prober, friend} {
			moving := func(u skirmish.Unit) bool { return u.ID == m.probe && u.Pos != u.Prev }
			if took[k] < 0 && slices.ContainsFunc(m.seats[i].view.Units, moving) {
				took[k] = time.Since(began)
			}
		}
	}
	return took[0], took[1]
}

func compare(t *testing.T, mode string, units int, roundTrip time.Duration, loss float64) (row string) {
	synctest.Test(t, func(t *testing.T) {
		group, m := linked(t, players, roundTrip, loss), &match{t: t}
		time.Sleep(warmUp)
		for i := range players {
			m.seats[i] = sit(t, group, i, mode, units)
			defer m.seats[i].session.Close()
		}
		m.run(2 * time.Second)
		v := m.seats[prober].view
		m.probe = v.Select(skirmish.Pos{}, skirmish.Pos{X: v.Size, Y: v.Size})[0]
		m.send(1)
		m.run(2 * warmUp)

		host, guest, began := group.Sites[0].Counters(), group.Sites[prober].Counters(), time.Now()
		random := rand.New(rand.NewPCG(1, 1))
		var owns, others []time.Duration
		for place := 0; time.Since(began) < 2**length; place ^= 1 {
			time.Sleep(time.Duration(random.Int64N(int64(time.Second / tickRate)))) // a click comes at any point of a tick
			own, other := m.send(place)
			owns, others = append(owns, own), append(others, other)
			m.run(1500 * time.Millisecond)
		}
		perSecond := func(bytes int) float64 { return float64(bytes) / 1000 / time.Since(began).Seconds() }
		now := group.Sites[prober].Counters()
		row = fmt.Sprintf("%s\t%d\t%d\t%d\t%.1f\t%.1f\t%.1f", mode, units, percentile(owns, 50).Milliseconds(), percentile(others, 50).Milliseconds(),
			perSecond(now.SentBytes-guest.SentBytes), perSecond(now.ReceivedBytes-guest.ReceivedBytes), perSecond(group.Sites[0].Counters().SentBytes-host.SentBytes))
	})
	return row
}

func modes(t *testing.T) {
	const roundTrip, loss = 100 * time.Millisecond, 0.02
	rows := []string{"mode\tunits at the start\town screen, ms\tanother's, ms\tguest up, kB/s\tguest down\thost up"}
	for _, units := range []int{200, 2000} {
		for _, mode := range []string{"lockstep", "bucket", "rollback", "snapshot", "state"} {
			rows = append(rows, compare(t, mode, units, roundTrip, loss))
		}
	}
	report(t, fmt.Sprintf("Skirmish, four players at %d Hz, %v round trip, %.0f%% loss: median time from a guest's order to movement, and traffic",
		tickRate, roundTrip, 100*loss), rows)
}
