package rules

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A gallery is a world whose target, in seat 0, never falls. It counts the hits.
type gallery struct {
	*World
	hits int
}

func (g *gallery) Advance(s authority.Step) {
	g.World.Advance(s)
	target := g.players[0]
	g.hits, target.health = g.hits+FullHealth-target.health, FullHealth
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// hitsInAHundred has a guest, 150 ms of round trip from the host with 2% loss, shoot at where it sees the host run to and fro.
func hitsInAHundred(t *testing.T, rewind time.Duration) (hits int) {
	synctest.Test(t, func(t *testing.T) {
		internet := simnet.New(1)
		config := func(name string) lobby.Config {
			network := internet.AddHost(simnet.Public, simnet.Link{Delay: 37500 * time.Microsecond, Loss: 0.01}).Network()
			return lobby.Config{App: "blaster", Name: name, Transport: transport.Config{Network: network}}
		}
		host := must(lobby.Host(t.Context(), config("Ada"), lobby.HostOptions{}))
		defer host.Close()
		room, changed := host.State()
		for ; room.Invite == ""; room, changed = host.State() {
			<-changed
		}
		guest := must(lobby.Join(t.Context(), config("Bob"), room.Invite, lobby.JoinOptions{}))
		defer guest.Close()

		g := &gallery{World: New([]transport.Seat{0, 1})}
		g.players[0].pos, g.players[1].pos = authority.Vec{X: 400, Y: 70}, authority.Vec{X: 400, Y: 215}
		c := g.Config()
		c.Authority, c.Rewind = host.Mesh().Key(), rewind
		c.Players = []authority.Player{{Seat: 0, Key: host.Mesh().Key()}, {Seat: 1, Key: guest.Mesh().Key()}}
		target, shooter := must(authority.Start(t.Context(), host.Mesh(), g, c)), must(authority.Start(t.Context(), guest.Mesh(), nil, c))
		defer target.Close()
		defer shooter.Close()

		random, shots, fireAt := rand.New(rand.NewPCG(1, 1)), 0, 180
		_ = target.SetControl([]byte{Right})
		for frame := 0; shots < 100 || frame < fireAt; frame++ {
			time.Sleep(time.Second / 60)
			if x := g.players[0].pos.X; x > 550 {
				_ = target.SetControl([]byte{Left})
			} else if x < 250 {
				_ = target.SetControl([]byte{Right})
			}
			must(target.Update())
			must(shooter.Update())
			if frame == fireAt && shots < 100 {
				seen := shooter.Entities(nil) // the avatars come first, by seat
				angle := math.Atan2(float64(seen[0].Pos.Y-seen[1].Pos.Y), float64(seen[0].Pos.X-seen[1].Pos.X))
				if err := shooter.Command(nil, []byte{byte(int(math.Round(angle * 128 / math.Pi)))}); err != nil {
					t.Fatal(err)
				}
				shots, fireAt = shots+1, frame+reloadTicks+5+random.IntN(10)
			}
		}
		hits = g.hits
	})
	return hits
}

func TestAShotAtAMovingTargetAsDrawnHits(t *testing.T) {
	with, without := hitsInAHundred(t, Rewind), hitsInAHundred(t, 0)
	if t.Logf("%d hits in 100, and %d without lag compensation", with, without); with < 95 || without > 50 {
		t.Error("want at least 95, and most to miss without")
	}
}
