package skirmish

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func TestBotsPlayToOneResultInEveryLockstepMode(t *testing.T) {
	for _, mode := range []lockstep.Mode{lockstep.Strict, lockstep.Bucket, lockstep.Rollback} {
		t.Run(mode.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const n = 3
				group := meshtest.Linked(t, n, meshtest.Options{Seed: 1, Link: simnet.Link{Delay: 40 * time.Millisecond, Loss: 0.03}})
				c := lockstep.Config{Match: "m", Mode: mode, TickRate: 10, Ticks: 400}
				for _, m := range group.Members {
					c.Players = append(c.Players, lockstep.Player{Seat: m.Seat, Key: m.Key})
				}
				results := make(chan uint64)
				for _, mesh := range group.Meshes {
					g := start(t, Settings{TickRate: c.TickRate, Computers: []Computer{{}}}, people(n))
					go func() { results <- playBot(t, mesh, g, c) }()
				}
				if a, b, c := <-results, <-results, <-results; a != b || b != c {
					t.Errorf("checksums %x, %x and %x", a, b, c)
				}
			})
		})
	}
}

func playBot(t *testing.T, mesh *transport.Mesh, g *Game, c lockstep.Config) (checksum uint64) {
	s, err := lockstep.Start(t.Context(), mesh, g, c)
	if err != nil {
		t.Error(err)
		return 0
	}
	defer s.Close()
	for bot := NewBot(Hard); ; <-s.Ready() {
		status, err := s.Update()
		if err != nil {
			t.Error(err)
			return 0
		}
		v := g.View(mesh.Seat())
		if status.Phase == lockstep.Over {
			if v.Sides[v.Me].Stats.Captures == 0 {
				t.Errorf("seat %d's orders took no point", v.Me)
			}
			return status.Result.Checksum
		}
		if orders := bot.Orders(v); orders != nil {
			_ = s.Submit(orders) // refused while loading; the bot thinks again
		}
	}
}
