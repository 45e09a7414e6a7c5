// Package rostertest seats rosters in one view and carries their messages, for tests of the parts above.
package rostertest

import (
	"slices"

	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

// Key returns the key of the i-th peer.
func Key(i int) transport.Key { return transport.Key{byte(i + 1)} }

// Linked returns peers who have all greeted each other, at 10 turns a second. The first players are in view 1.
func Linked(plan roster.Plan, players, peers int) (all []*roster.Roster) {
	plan.Rate, plan.DropTimeout = 10, wire.DropAfter
	for i := range players {
		plan.Players = append(plan.Players, match.Player{Seat: transport.Seat(i), Key: Key(i)})
	}
	v := wire.View{Number: 1, Members: plan.Starters()}
	for i := range peers {
		all = append(all, roster.New(plan, wire.Setup{Version: wire.Version}, Key(i), uint64(i)))
		v.Incarnations[i] = all[i].Incarnation()
	}
	for i, r := range all {
		if i < players {
			r.Enter(v)
		}
		for j, other := range slices.Concat(all[:i], []*roster.Roster{nil}, all[i+1:]) {
			if role := wire.Member; other != nil {
				if j >= players {
					role = wire.Follower
				}
				r.OnPresence(0, r.LinkUp(Key(j), transport.Seat(j)), &wire.Presence{Setup: r.Setup, Incarnation: other.Incarnation(), Role: role, View: v})
			}
		}
	}
	return all
}

// Deliver empties every outbox once, and hands each message to take.
func Deliver(all []*roster.Roster, take func(to int, from *roster.Peer, m wire.Message)) {
	for from, r := range all {
		for _, e := range r.TakeOutbox() {
			m, _ := wire.Unmarshal(e.Channel, e.Data)
			to := int(e.To[0]) - 1
			take(to, all[to].ByKey(Key(from)), m)
		}
	}
}
