package transport_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func TestRemovedMemberHearsWhyAndStaysOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 3, meshtest.Options{Link: wan})
		g.Meshes[0].Disconnect(g.Members[2].Key, "kicked")
		for _, m := range g.Meshes[:2] {
			must(t, m.SetMembers(g.Members[:2]))
		}
		time.Sleep(time.Minute)
		peers, _ := g.Meshes[2].Peers()
		for i, reason := range []string{"kicked", ""} {
			if goodbye, ok := errors.AsType[*transport.GoodbyeError](peers[i].Err); !ok || goodbye.Reason != reason {
				t.Errorf("the link to seat %d ended with %v", i, peers[i].Err)
			}
			if left, _ := g.Meshes[i].Peers(); len(left) != 1 || left[0].State != transport.Linked {
				t.Errorf("seat %d lists %v", i, left)
			}
		}
	})
}

func TestSpokesOfAStarNeverMeet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 3, meshtest.Options{Star: true, Config: func(i int, c *transport.Config) { c.NoRelay = i == 0 }})
		for _, m := range g.Meshes {
			must(t, m.SetMembers(g.Members)) // even if they try
		}
		p := await(t, g.Meshes[1], g.Members[2].Key, time.Minute, inState(transport.Down))
		if _, ok := errors.AsType[*transport.UnreachableError](p.Err); !ok || g.Meshes[0].Stats().Relayed != 0 {
			t.Errorf("error %v, and the hub relayed %d packets", p.Err, g.Meshes[0].Stats().Relayed)
		}
	})
}

func TestMembersLinkAgainAfterALongOutage(t *testing.T) {
	for _, kind := range []simnet.Kind{simnet.Public, simnet.PortRestricted} {
		synctest.Test(t, func(t *testing.T) {
			g := meshtest.Linked(t, 3, meshtest.Options{Link: wan, Kinds: slices.Repeat([]simnet.Kind{kind}, 3)})
			time.Sleep(time.Second)
			g.Sites[0].Cut()
			g.Sites[1].Cut()
			time.Sleep(5 * time.Minute)
			g.Sites[0].Restore()
			g.Sites[1].Restore()
			time.Sleep(5 * time.Second)
			for _, m := range g.Meshes {
				peers, _ := m.Peers()
				for _, p := range peers {
					if p.State != transport.Linked || p.Epoch != 2 {
						t.Errorf("%s: seat %d sees seat %d as %v in epoch %d", kind, m.Seat(), p.Seat, p.State, p.Epoch)
					}
				}
			}
		})
	}
}

func TestFullRosterLinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, transport.MaxMembers, meshtest.Options{Link: wan})
		peers, _ := g.Meshes[0].Peers()
		for i, p := range peers {
			if p.Seat != transport.Seat(i+1) || p.Epoch != 1 {
				t.Errorf("entry %d is seat %d in epoch %d", i, p.Seat, p.Epoch)
			}
		}
	})
}
