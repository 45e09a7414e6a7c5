package hosted

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport/simnet"
)

// startAll starts a match on every mesh of a new group, with seat 0 as its authority.
func startAll(t *testing.T, n int, s skirmish.Settings, c authority.Config) (matches []*Match) {
	group := meshtest.Linked(t, n, meshtest.Options{Seed: 1, Star: c.Dedicated, Link: simnet.Link{Delay: 40 * time.Millisecond, Loss: 0.025}})
	c.Authority = group.Meshes[0].Key()
	var players []skirmish.Player
	for _, m := range group.Members {
		if !c.Dedicated || m.Key != c.Authority {
			c.Players = append(c.Players, authority.Player{Seat: m.Seat, Key: m.Key})
			players = append(players, skirmish.Player{Seat: m.Seat, Name: fmt.Sprint("P", m.Seat)})
		}
	}
	for _, mesh := range group.Meshes {
		m, err := Start(mesh.Key(), s, players, c, func(g authority.Game, c authority.Config) (*authority.Session, error) {
			return authority.Start(context.Background(), mesh, g, c)
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { m.Close() })
		matches = append(matches, m)
	}
	return matches
}

func update(t *testing.T, matches []*Match) (statuses []match.Status) {
	time.Sleep(25 * time.Millisecond)
	for _, m := range matches {
		s, err := m.Update()
		if err != nil {
			t.Fatal(err)
		}
		statuses = append(statuses, s)
	}
	return statuses
}

func TestBotsPlayToOneResult(t *testing.T) {
	for _, c := range []authority.Config{{Mode: authority.Snapshot}, {Mode: authority.State, Dedicated: true}} {
		t.Run(c.Mode.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				matches := startAll(t, 3, skirmish.Settings{TickRate: 10, Fog: c.Mode == authority.State}, c)
				bots := []*skirmish.Bot{skirmish.NewBot(skirmish.Easy), skirmish.NewBot(skirmish.Easy), skirmish.NewBot(skirmish.Hard)}
				var statuses []match.Status
				var shots, surrenders int
				for over := 0; over < len(matches); {
					statuses, over = update(t, matches), 0
					for i, m := range matches {
						v := m.World()
						if statuses[i].Phase == match.Over {
							over++
						} else if statuses[i].Tick > 450 && i < 2 {
							_ = m.Surrender() // refused for the server, which has no side
						} else if v != nil {
							shots += len(v.Shots)
							_ = m.Submit(bots[i].Orders(v)) // refused while loading
						}
						for _, e := range statuses[i].Events {
							if e.Kind == match.EventSurrendered {
								surrenders++
							}
						}
					}
				}
				for i, m := range matches {
					v := m.World()
					if v == nil {
						t.Fatalf("peer %d sees nothing: %+v", i, m.status)
					}
					if r := statuses[i].Result; *r != *statuses[0].Result || r.Checksum == 0 || v.Outcome() != "P2 wins" || v.Sides[len(v.Sides)-1].Stats.Captures == 0 {
						t.Errorf("peer %d: %+v, %q, %+v", i, r, v.Outcome(), v.Sides)
					}
				}
				if shots == 0 || surrenders == 0 {
					t.Errorf("saw %d shots and %d surrenders", shots, surrenders)
				}
			})
		})
	}
}

func TestUnitsAnswerAnOrderInTheSameFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		matches := startAll(t, 2, skirmish.Settings{}, authority.Config{Mode: authority.State})
		for update(t, matches)[1].Tick < 30 {
		}
		guest := matches[1]
		v := guest.World()
		if err := guest.Submit(skirmish.Move(v.Select(skirmish.Pos{}, skirmish.Pos{X: v.Size, Y: v.Size}), v.Points[0].Pos)); err != nil {
			t.Fatal(err)
		}
		if _, err := guest.Update(); err != nil {
			t.Fatal(err)
		}
		for _, u := range guest.World().Units {
			if moving := u.Prev != u.Pos; moving != (u.Side == v.Me) {
				t.Errorf("unit %x of side %d: moving = %v", u.ID, u.Side, moving)
			}
		}
	})
}
