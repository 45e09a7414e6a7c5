package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/app/health"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

const (
	rate   clock.Rate = 30
	oneWay            = 25 * time.Millisecond
	// lobbyTime lets the links measure themselves before the match, as they do in a lobby.
	lobbyTime = 10 * time.Second
)

// A profile is what happens to a packet between any two players.
type profile struct {
	name string
	link simnet.Link
}

var (
	clean = profile{"clean", simnet.Link{Delay: oneWay}}
	wifi  = profile{"wifi", simnet.Link{Delay: oneWay, Jitter: 5 * time.Millisecond, Loss: 0.02}}
	bad   = profile{"bad", simnet.Link{Delay: oneWay, Loss: 0.1}}
)

// A rig is a match on a simulated internet, with health reports flowing as in the app.
type rig struct {
	*meshtest.Group
	t        *testing.T
	settings skirmish.Settings
	config   lockstep.Config
	players  []skirmish.Player
	order    selection
	playing  sync.WaitGroup
}

func newRig(t *testing.T, players int, seed uint64, p profile, s skirmish.Settings, c lockstep.Config) *rig {
	r := &rig{Group: meshtest.Linked(t, players, meshtest.Options{Seed: seed, Link: simnet.Link{Delay: p.link.Delay / 2}}), t: t, settings: s, config: c, order: selections[0]}
	r.config.Match, r.settings.Endless = "bench", true
	for i, m := range r.Members {
		r.Sites[i].SetLinks(p.link, simnet.Link{})
		r.config.Players = append(r.config.Players, lockstep.Player{Seat: m.Seat, Key: m.Key})
		r.players = append(r.players, skirmish.Player{Seat: m.Seat, Name: fmt.Sprint("P", i)})
		monitor, err := health.NewMonitor(r.Meshes[i])
		check(t, err)
		go report(t.Context(), monitor)
	}
	time.Sleep(lobbyTime)
	return r
}

func report(ctx context.Context, m *health.Monitor) {
	for ticker := time.NewTicker(health.Interval); ; {
		select {
		case now := <-ticker.C:
			m.Sample(now, nil, health.Match{})
		case <-ctx.Done():
			return
		}
	}
}

// A seat says how one player behaves.
type seat struct {
	dir string
	// meter, if set, wraps the game.
	meter *metered
	// watch sees every Status, and may end the player's part by returning false.
	watch func(lockstep.Status) bool
}

// play runs a player, who gives five move orders a second, until the match ends or its mesh closes.
func (r *rig) play(i int, s seat) {
	game, err := skirmish.New(r.settings, r.players)
	check(r.t, err)
	config := r.config
	config.Dir = s.dir
	var played lockstep.Game = game
	if s.meter != nil {
		s.meter.Game, played = game, s.meter
	}
	session, err := lockstep.Start(r.t.Context(), r.Meshes[i], played, config)
	check(r.t, err)
	first := int(ownUnit(game.View(transport.Seat(i))))
	r.playing.Go(func() {
		defer session.Close()
		random, orders := rand.New(rand.NewPCG(uint64(i), 1)), time.NewTicker(time.Second/5)
		for {
			select {
			case <-orders.C:
				_ = session.Submit(r.order.move(random, first)) // refused only once the match is over
				continue
			case <-session.Ready():
			}
			status, err := session.Update()
			if err != nil || s.watch != nil && !s.watch(status) || status.Phase == lockstep.Over {
				return
			}
		}
	})
}

func ownUnit(v *skirmish.View) skirmish.UnitID {
	for _, u := range v.Units {
		if u.Side == v.Me {
			return u.ID
		}
	}
	return 1
}

// playAll plays the whole match and checks that everyone ends with the same checksum.
func (r *rig) playAll(watch func(i int, s lockstep.Status)) {
	results := make([]*lockstep.Result, len(r.Meshes))
	for i := range r.Meshes {
		r.play(i, seat{watch: func(s lockstep.Status) bool {
			results[i] = s.Result
			watch(i, s)
			return true
		}})
	}
	r.playing.Wait()
	for i, result := range results {
		if result == nil || result.Checksum != results[0].Checksum || result.Forked {
			r.t.Fatalf("player %d ended with %+v, and player 0 with %+v", i, result, results[0])
		}
	}
}
