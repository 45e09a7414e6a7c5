package share_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

var (
	doomSearch     = netip.MustParseAddrPort("255.255.255.255:2342")
	minecraftGroup = netip.MustParseAddrPort("224.0.2.60:4445")
)

func TestDatagramsKeepTheirBoundariesAndSources(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		game := m[0].udp(2342)
		id := m[0].share("udp:2342")
		sources := map[netip.AddrPort]bool{}
		for _, guest := range []member{m[1], m[1], m[2]} {
			client := guest.udp(0)
			for _, size := range []int{0, 1, 1200, 65507} {
				sent := strings.Repeat("x", size)
				client.say(sent, guest.local(id))
				got, source := game.hear()
				sources[source] = true
				game.say(got, source)
				back, from := client.hear()
				if got != sent || back != sent || from != guest.local(id) {
					t.Errorf("%d bytes arrived as %d, and came back as %d from %v", size, len(got), len(back), from)
				}
			}
		}
		equal(t, "sources", len(sources), 3)
	})
}

func TestFlowsAreBoundedAndExpire(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		id := m[0].share("udp:2342")
		open := func(count int) {
			for range count {
				m[1].udp(0).say("x", m[1].local(id))
			}
			settle()
		}
		open(70)
		equal(t, "at the guest", m[1].view(id).Traffic, share.Traffic{Sent: 64, Connections: 64, Dropped: 6})
		time.Sleep(10 * time.Second)
		open(1)
		equal(t, "an idle flow gave way", m[0].view(id).Traffic, share.Traffic{Received: 65, Connections: 64})
		time.Sleep(3 * time.Minute)
		equal(t, "flows left", m[0].view(id).Traffic.Connections+m[1].view(id).Traffic.Connections, 0)
	})
}

func TestSearchByBroadcastFindsEveryShareForThisComputerOnly(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
		games := []socket{m[0].udp(2342), m[1].udp(2342)}
		ids := []share.ID{m[0].share("chocolate-doom"), m[1].share("udp:2342")}
		udpOn(t, g.Sites[2].AddHost(), 0).say("a housemate's search", doomSearch)
		subnet, _ := netio.BroadcastAddr(netip.PrefixFrom(m[2].host.Addr(), 24))
		for _, to := range []netip.AddrPort{doomSearch, netip.AddrPortFrom(subnet, 2342)} {
			client := m[2].udp(0)
			client.say("anyone?", to)
			for i, game := range games {
				search, source := game.hear()
				game.say("me", source)
				answer, from := client.hear()
				equal(t, "search and answer", search+answer, "anyone?me")
				equal(t, "answered from", from, m[2].local(ids[i]))
			}
		}
		equal(t, "nothing came round again", games[0].silent() && games[1].silent(), true)
	})
}

// announce runs a Minecraft world that is open to the LAN.
func announce(t *testing.T, h *simnet.Host, motd string, port uint16) socket {
	s := udpOn(t, h, 0)
	go func() {
		for {
			s.say(fmt.Sprintf("[MOTD]%s[/MOTD][AD]%d[/AD]", motd, port), minecraftGroup)
			select {
			case <-time.After(1500 * time.Millisecond):
			case <-t.Context().Done():
				return
			}
		}
	}()
	return s
}

// lanList counts what a Minecraft client hears in 15 s, by sender and text.
func lanList(t *testing.T, h *simnet.Host) map[string]int {
	s, heard := udpOn(t, h, 4445), map[string]int{}
	defer s.Close()
	_ = s.JoinGroup(minecraftGroup.Addr(), 2)
	for start := time.Now(); time.Since(start) < 15*time.Second; {
		if text, from := s.hear(); from.IsValid() {
			heard[from.Addr().String()+" "+text]++
		}
	}
	return heard
}

func TestAnnouncedWorldIsListedWithTheLocalPortAndNeverLoops(t *testing.T) {
	for _, typed := range []string{"minecraft", "tcp:41000"} {
		play(t, 3, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
			announce(t, g.Sites[0].AddHost(), "A housemate's", 41000)
			announce(t, m[0].host, "Ada's", 41000)
			m[0].serve(41000, echo)
			id := m[0].share(typed)
			announce(t, m[0].host, "Not shared", 42000)
			m[1].Decline(id)
			m[1].serve(41000, echo)
			m[1].share("tcp:41000")
			equal(t, "accept", m[1].Accept(id), nil)
			for _, guest := range m[1:] {
				want := fmt.Sprintf("127.0.0.1 [MOTD]Ada's[/MOTD][AD]%d[/AD]", guest.local(id).Port())
				if heard := lanList(t, guest.host); len(heard) != 1 || heard[want] < 9 || heard[want] > 11 {
					t.Errorf("%s: heard %v, want %q ten times", typed, heard, want)
				}
			}
			equal(t, "heard on the guest's LAN", len(lanList(t, g.Sites[2].AddHost())), 0)
		})
	}
}

func TestFiveLobbiesShareTheSamePortOnOneLAN(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan := simnet.New(1).AddLAN(simnet.LANOptions{})
		var games, clients []socket
		for range 5 {
			var meshes []*transport.Mesh
			var seats []transport.Member
			var members []member
			for seat := range transport.Seat(2) {
				h := lan.AddHost()
				m := must(transport.Listen(t.Context(), transport.Config{Network: h.Network()}))
				t.Cleanup(func() { m.Close() })
				meshes, seats = append(meshes, m), append(seats, transport.Member{Key: m.Key(), Seat: seat})
				members = append(members, join(t, m, h, true))
			}
			equal(t, "introduce", meshtest.Introduce(meshes[1], meshes[0]), nil)
			for _, m := range meshes {
				equal(t, "seat", m.SetMembers(seats), nil)
			}
			games, clients = append(games, members[0].udp(2342)), append(clients, members[1].udp(0))
			members[0].share("chocolate-doom")
		}
		for i, client := range clients {
			client.say(fmt.Sprint(i), netip.MustParseAddrPort("192.168.1.255:2342"))
		}
		for i, game := range games {
			var tunnelled []string
			for search, from := game.hear(); from.IsValid(); search, from = game.hear() {
				if from.Addr().IsLoopback() {
					tunnelled = append(tunnelled, search)
				}
			}
			equal(t, "searches that came through the tunnel", strings.Join(tunnelled, ","), fmt.Sprint(i))
		}
	})
}
