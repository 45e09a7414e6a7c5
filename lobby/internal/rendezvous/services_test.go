package rendezvous

import (
	"crypto/rand"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func newSet(t *testing.T, computer *simnet.Host, c Config) *Set {
	mesh, err := transport.Listen(t.Context(), transport.Config{App: "test", Network: computer.Network(), NoPortMap: true})
	if err != nil {
		t.Fatal(err)
	}
	c.App, c.Network, c.Logger = "test", computer.Network(), slog.New(slog.DiscardHandler)
	s := New(c, mesh)
	t.Cleanup(func() { mesh.Close(); s.Close() })
	return s
}

// hosting is the attendance of the host of a new lobby.
func hosting(s *Set, v Venue) Attendance {
	authority, key := throwaway(), s.env.mesh.Key()
	lobby := authority.Lobby()
	return Attendance{Lobby: lobby, Venue: v, Advert: &Advert{Authority: authority, Listing: &room.Listing{
		App: "test", Id: rand.Text(), Lobby: lobby[:], Host: key[:], TransportVersion: transport.ProtocolVersion,
	}}}
}

func TestRelayCredentialsAreRenewedBeforeTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := simnet.New(1)
		venue := Venue{Server: servertest.Start(t, net.AddServer().Network()).URL}
		host, guest := newSet(t, net.AddServer(), Config{NoDiscovery: true}), newSet(t, net.AddServer(), Config{})
		a := hosting(host, venue)
		host.Attend(a)
		time.Sleep(time.Second)
		guest.Attend(Attendance{Lobby: a.Lobby, Venue: venue})
		time.Sleep(time.Second)
		relay := func(s *Set) directory.Relay {
			s.env.offers.mu.Lock()
			defer s.env.offers.mu.Unlock()
			return *s.env.offers.current.Relay
		}
		first := []directory.Relay{relay(host), relay(guest)}
		time.Sleep(time.Duration(first[0].TTL) * time.Second * 2 / 3)
		for i, s := range []*Set{host, guest} {
			if relay(s).Username == first[i].Username {
				t.Errorf("member %d still has %s", i, first[i].Username)
			}
		}
	})
}
