package share_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/internal/netio"
)

func TestEachMemberHasOneAddressOfTheirOwn(t *testing.T) {
	play(t, 4, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
		callers, game := make(chan netip.Addr, 1), m[0].udp(8303)
		m[0].serve(8303, func(conn netio.TCPConn) { callers <- netio.AddrPort(conn.RemoteAddr()).Addr() })
		id := m[0].share("8303")
		members := map[netip.Addr]int{}
		for range 2 {
			for i, guest := range m[1:] {
				guest.dial(id)
				guest.udp(0).say("x", guest.local(id))
				_, from := game.hear()
				equal(t, "by TCP and by UDP", <-callers, from.Addr())
				members[from.Addr()] = i
			}
			g.Sites[1].Cut()
			time.Sleep(4 * time.Minute)
			g.Sites[1].Restore()
			g.Settle()
			settle()
		}
		_, trusted := members[netip.MustParseAddr("127.0.0.1")]
		if len(members) != 3 || trusted {
			t.Errorf("three members came from %v", members)
		}
	})
}

func TestAnswersFromAnotherPortArriveAndCanBeAnswered(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
		door, second, own, client := m[0].udp(7000), m[0].udp(7001), m[0].udp(26001), m[1].udp(0)
		id := m[0].share("udp:7000-7001")
		client.say("anyone?", netip.MustParseAddrPort("255.255.255.255:7000"))
		_, player := door.hear()
		client.say("hello", m[1].view(id).Ports[1].Local)
		_, again := second.hear()
		equal(t, "the player's address at the second port", again, player)

		own.say("welcome", player)
		said, from := client.hear()
		equal(t, "answer", fmt.Sprint(said, " ", from), "welcome 127.0.0.1:26001")
		client.say("move", from)
		said, again = own.hear()
		equal(t, "move", fmt.Sprint(said, again), fmt.Sprint("move", player))
		m[1].udp(0).say("another socket", from)
		equal(t, "the port is closed to a socket that it did not answer", own.silent(), true)

		own.Close()
		settle()
		private := m[0].udp(26001)
		client.say("move", from)
		equal(t, "and to the program that has it next", private.silent(), true)
	})
}

func TestEitherEndMayUseAnyOfItsAddresses(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		for i, bound := range []string{m[0].host.Addr().String(), "127.0.1.1", "[::1]"} {
			at := fmt.Sprint(bound, ":", 7000+i)
			id := m[0].share(fmt.Sprint(7000 + i))
			m[0].serveAt(netip.MustParseAddrPort(at), echo)
			game := m[0].udpAt(at)
			settle()
			for _, name := range []string{"127.0.0.1", "127.0.1.1", "[::1]"} {
				local := netip.MustParseAddrPort(fmt.Sprint(name, ":", m[1].local(id).Port()))
				conn := must(m[1].net.DialTCP(t.Context(), local))
				equal(t, at+" by TCP from "+name, echoes(conn), true)
				conn.Close()
				client := m[1].udpAt(name + ":0")
				client.say("x", local)
				game.say(game.hear())
				_, from := client.hear()
				equal(t, at+" by UDP", from, local)
			}
		}
	})
}

func TestMulticastSearchIsAnsweredWithAnAddressThatWorks(t *testing.T) {
	search, answers := netip.MustParseAddrPort("225.1.1.1:4555"), netip.MustParseAddrPort("225.1.1.1:4556")
	for _, typed := range []string{"freeciv", "tcp:5556, udp:4555-4556"} {
		play(t, 3, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
			server := m[0].udp(4555)
			m[1].serve(5556, echo)
			id := m[0].share(typed)
			udpOn(t, g.Sites[1].AddHost(), 0).say("a housemate's", search)
			list := socket{must(m[1].net.ListenUDP(answers, netio.UDPOptions{}))}
			defer list.Close()
			equal(t, "join", list.JoinGroup(answers.Addr(), 1), nil)
			m[1].udp(0).say("\x02", search)
			asked, _ := server.hear()
			m[0].udp(0).say("\x02adas-laptop\x005556\x003.0.6\x00", answers)
			got, _ := list.hear()
			equal(t, "search and answer", asked+got, fmt.Sprintf("\x02\x02127.0.0.1\x00%d\x003.0.6\x00", m[1].local(id).Port()))
			equal(t, "nothing else reached the server", server.silent(), true)
		})
	}
}

func TestWorldIsFollowedToItsNewPortButNotToAnotherWorld(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		first, mouth := m[0].serve(41000, echo), announce(t, m[0].host, "Ada's", 41000)
		id := m[0].share("minecraft")
		m[0].serve(43000, func(netio.TCPConn) { t.Error("another world was reached") })
		announce(t, m[0].host, "Not shared", 43000)
		settle()
		first.Close()
		mouth.Close()
		time.Sleep(10 * time.Second)
		m[0].serve(41000, func(netio.TCPConn) { t.Error("the port's next owner was reached") })
		equal(t, "echo", echoes(m[1].dial(id)), false)
		m[0].serve(42000, echo)
		announce(t, m[0].host, "Ada's", 42000)
		heard := lanList(t, m[1].host)
		equal(t, fmt.Sprint("listed in ", heard), len(heard) == 1 && heard["127.0.0.1 [MOTD]Ada's[/MOTD][AD]42000[/AD]"] > 0, true)
		equal(t, "echo", echoes(m[1].dial(id)), true)
	})
}

func TestFreedPortIsLeftToTheGuestsOwnGame(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		server := m[0].udp(5029)
		id := m[0].share("udp:5029-5030")
		equal(t, "held", m[1].view(id).HoldsPorts, true)
		equal(t, "free", m[1].FreePorts(id), nil)
		s := m[1].view(id)
		equal(t, "held afterwards", s.HoldsPorts, false)
		equal(t, "the ports are still neighbours", s.Ports[1].Local.Port(), s.Ports[0].Local.Port()+1)
		client := m[1].udpAt("0.0.0.0:5029")
		client.say("hello", s.Ports[0].Local)
		server.say(server.hear())
		back, _ := client.hear()
		equal(t, "echo", back, "hello")
	})
}
