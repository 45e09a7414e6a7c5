package game_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A tally counts the orders that it is given.
type tally struct{ orders int }

func (t *tally) Advance(step lockstep.Step) { t.orders += len(step.Inputs) }
func (t *tally) State(c *state.Codec)       { c.Int("orders", &t.orders) }

func Example() {
	network := simnet.New(1).AddSite(simnet.SiteOptions{}).AddHost().Network() // leave it out for the real one
	c := game.Config{Lobby: lobby.Config{App: "tally", Name: "Ada", Transport: transport.Config{Network: network}}}
	g, err := game.Host(context.Background(), c, lobby.HostOptions{}, func(m *game.Match) (match.Session[match.Status], error) {
		return m.Lockstep(&tally{}, lockstep.Config{Ticks: 3})
	})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()
	g.Start()
	for range g.Ready() {
		if s, err := g.Update(); err != nil || s.Ended {
			fmt.Println(s.Match.Players[0].Name, "played", s.Report.Tick, "ticks")
			break
		}
	}
	// Output: Ada played 3 ticks
}
