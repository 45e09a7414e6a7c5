package rules_test

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/examples/coins/rules"
	"github.com/muster/muster/game"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport/simnet"
)

func TestPlayersOnABadLinkEndWithOneWorld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		internet := simnet.New(1)
		stun := internet.AddSTUN(simnet.STUNOptions{})
		var games [3]*game.Game[match.Status]
		var sessions [3]*lockstep.Session
		for i := range games {
			c := game.Config{Lobby: lobby.Config{App: "coins", DefaultSTUN: []string{stun}}}
			c.Lobby.Transport.Network = internet.AddHost(simnet.FullCone, simnet.Link{Delay: 30 * time.Millisecond, Loss: 0.05}).Network()
			start := func(m *game.Match) (_ match.Session[match.Status], err error) {
				sessions[i], err = m.Lockstep(rules.New(uint64(m.ID), 5, m.Seats()), lockstep.Config{Mode: lockstep.Rollback, Held: true, Ticks: 300})
				return sessions[i], err
			}
			var err error
			if i == 0 {
				games[i], err = game.Host(t.Context(), c, lobby.HostOptions{}, start)
			} else {
				host, _ := games[0].Lobby().State()
				games[i], err = game.Join(t.Context(), c, host.Invite, lobby.JoinOptions{}, start)
			}
			if err != nil {
				t.Fatal(err)
			}
			defer games[i].Close()
			games[i].SetReady(true)
			time.Sleep(5 * time.Second) // simulated, as is all time here
		}
		games[0].Start()

		results := map[uint64]int{}
		for frame := range 60 * 30 {
			time.Sleep(time.Second / 60)
			for i, g := range games {
				if s, _ := g.Update(); s.Ended && s.Err == nil {
					results[s.Report.Result.Checksum]++
				} else if s.Fresh {
					_ = sessions[i].Submit([]byte{byte(frame / 20 * (i + 1))})
				}
			}
		}
		if players := slices.Collect(maps.Values(results)); !slices.Equal(players, []int{3}) {
			t.Errorf("players by checksum: %v", results)
		}
	})
}
