package share_test

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport"
)

func TestNothingListensUntilAcceptedAndThenOnlyOnLoopback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 3, meshtest.Options{Link: quarter})
		sharer, guest := join(t, g.Meshes[0], g.Hosts[0], false), join(t, g.Meshes[1], g.Hosts[1], false)
		sharer.serve(3979, echo)
		_, changed := guest.Shares()
		id := sharer.share("OpenTTD")
		<-changed
		listens := func() [2]bool {
			return [2]bool{guest.net.ServesTCP(netip.MustParseAddrPort("127.0.0.1:3979")), guest.net.ServesUDP(netip.MustParseAddrPort("127.0.0.1:3979"))}
		}
		if s := guest.view(id); s.Name != "OpenTTD" || s.Hint == "" || s.Accepted || s.Ports[0].Local.IsValid() || listens() != [2]bool{} {
			t.Errorf("before accepting: %+v, listening %v", s, listens())
		}
		equal(t, "accept", guest.Accept(id), nil)
		equal(t, "local address", guest.local(id).String(), "127.0.0.1:3979")
		conn := guest.dial(id)
		equal(t, "echo", echoes(conn), true)
		_, err := netio.Of(g.Sites[1].AddHost().Network()).DialTCP(t.Context(), netip.AddrPortFrom(guest.host.Addr(), 3979))
		equal(t, "a housemate is refused", errors.Is(err, netio.ErrRefused), true)
		guest.Decline(id)
		equal(t, "after declining", listens(), [2]bool{})
		equal(t, "echo after declining", echoes(conn), false)
	})
}

func TestEveryMemberAndALateJoinerUseOneShare(t *testing.T) {
	play(t, 5, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
		m[3].serve(25565, echo)
		id := m[3].share("tcp:25565")
		late := g.Add()
		m = append(m, join(t, late, g.Hosts[5], true))
		settle()
		for i, guest := range m {
			equal(t, fmt.Sprint("echo for member ", i), echoes(guest.dial(id)), true)
		}
		equal(t, "connections at the sharer", m[3].view(id).Traffic.Connections, 5)
	})
}

func TestConnectionsEndAtOnceWithTheirShareOrMember(t *testing.T) {
	for name, end := range map[string]func(*meshtest.Group, []member, share.ID){
		"unshare":       func(_ *meshtest.Group, m []member, id share.ID) { m[0].Unshare(id) },
		"sharer closes": func(_ *meshtest.Group, m []member, _ share.ID) { m[0].Close() },
		"sharer leaves": func(g *meshtest.Group, _ []member, _ share.ID) { g.Meshes[0].Close() },
		"guest leaves":  func(g *meshtest.Group, _ []member, _ share.ID) { g.Meshes[2].Close() },
		"kick":          func(g *meshtest.Group, _ []member, _ share.ID) { _ = g.Meshes[0].SetMembers(g.Members[:2]) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 3, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
				ended := make(chan struct{})
				m[0].serve(3979, func(conn netio.TCPConn) { echo(conn); close(ended) })
				id := m[0].share("tcp:3979")
				conn := m[2].dial(id)
				equal(t, "echo", echoes(conn), true)
				start := time.Now()
				end(g, m, id)
				<-ended
				if _, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) || time.Since(start) > 500*time.Millisecond {
					t.Errorf("after %v the guest's game read %v, want a reset", time.Since(start), err)
				}
				settle()
				_, listed := m[2].sees(id)
				equal(t, "still listed or listening", listed || m[2].net.ServesTCP(netip.MustParseAddrPort("127.0.0.1:3979")), false)
				equal(t, "accepting it", m[2].Accept(id), share.ErrGone)
			})
		})
	}
}

func TestConnectionsOutliveTwoMinutesOfOutageAndLoseNothing(t *testing.T) {
	for _, outage := range []time.Duration{3 * time.Second, 15 * time.Second, 2 * time.Minute} {
		play(t, 3, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
			const size = 3 << 20
			m[0].serve(3979, echo)
			id := m[0].share("tcp:3979")
			idle, busy := m[1].dial(id), m[1].dial(id)
			equal(t, "echo", echoes(idle), true)
			go func() { _, _ = io.Copy(busy, noise(size)); _ = busy.CloseWrite() }()
			time.Sleep(200 * time.Millisecond)
			g.Sites[1].Cut()
			late := m[1].dial(id)
			time.Sleep(outage)
			g.Sites[1].Restore()
			want, _, _ := digest(noise(size))
			if got, n, err := digest(busy); got != want || err != nil {
				t.Errorf("after %v, %d bytes came back: %v", outage, n, err)
			}
			equal(t, "the idle connection", echoes(idle), true)
			equal(t, "one made during the outage", echoes(late), true)
			equal(t, "problem", m[1].view(id).Problem, "")
		})
	}
}

func TestConnectionsEndWhenTheOutageDoesNotAndTheShareReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 3, meshtest.Options{Link: quarter})
		sharer, guest := join(t, g.Meshes[0], g.Hosts[0], false), join(t, g.Meshes[1], g.Hosts[1], false)
		sharer.serve(3979, echo)
		id := sharer.share("tcp:3979")
		equal(t, "accept", guest.Accept(id), nil)
		old := guest.dial(id)
		equal(t, "echo", echoes(old), true)
		g.Sites[1].Cut()
		time.Sleep(time.Minute)
		equal(t, "the guest is told", strings.Contains(guest.view(id).Problem, "link to the sharer is down"), true)
		time.Sleep(3 * time.Minute)
		equal(t, "connections at the sharer", sharer.view(id).Traffic.Connections, 0)
		g.Sites[1].Restore()
		g.Settle()
		settle()
		equal(t, "the old connection", echoes(old), false)
		equal(t, "a new connection", echoes(guest.dial(id)), true)
	})
}

func TestConnectionsEndWhenTheGuestComesBackWithoutThem(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
		m[0].serve(3979, echo)
		id := m[0].share("tcp:3979")
		equal(t, "echo", echoes(m[1].dial(id)), true)
		g.Sites[1].Cut()
		time.Sleep(15 * time.Second)
		m[1].Close()
		join(t, g.Meshes[1], g.Hosts[1], true)
		g.Sites[1].Restore()
		g.Settle()
		settle()
		equal(t, "connections", m[0].view(id).Traffic.Connections, 0)
	})
}

func TestSharerSeesWhoAcceptedAndWhoIsConnected(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
		m[0].serve(3979, echo)
		id := m[0].share("openttd")
		users := func() string { settle(); return fmt.Sprint(m[0].view(id).Users) }
		only := func(connected bool) string { return fmt.Sprint([]share.User{{g.Members[1].Key, connected}}) }
		m[2].Decline(id)
		equal(t, "accepted", users(), only(false))
		conn := m[1].dial(id)
		equal(t, "connected", users(), only(true))
		conn.Close()
		equal(t, "disconnected", users(), only(false))
		m[1].udp(0).say("x", m[1].local(id))
		equal(t, "sending datagrams", users(), only(true))
		time.Sleep(10 * time.Second)
		equal(t, "in use when silent", m[0].view(id).InUse(), false)
		m[0].Rename(id, "Our railway")
		settle()
		equal(t, "name", m[1].view(id).Name, "Our railway")
	})
}

func TestBecomingASpectatorEndsAccessUntilSeatedAgain(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, g *meshtest.Group, m []member) {
		watch := func(spectator bool) {
			g.Members[1].Spectator = spectator
			equal(t, "roster", g.Meshes[0].SetMembers(g.Members), nil)
			settle()
		}
		m[0].serve(3979, echo)
		m[1].serve(7000, echo)
		id, theirs := m[0].share("tcp:3979"), m[0].dial(m[1].share("tcp:7000"))
		conn := m[1].dial(id)
		equal(t, "echo", echoes(conn), true)
		watch(true)
		equal(t, "echo as a spectator", echoes(conn), false)
		equal(t, "accept", m[1].Accept(id), share.ErrSpectator)
		equal(t, "the spectator's own share", echoes(theirs), true)
		watch(false)
		equal(t, "echo with a seat", echoes(m[1].dial(id)), true)
	})
}

func TestEveryoneIsToldWhetherTheGameIsRunning(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		id := m[0].share("tcp:3979")
		equal(t, "the sharer is told", strings.Contains(m[0].view(id).Problem, "Nothing is listening on tcp:3979"), true)
		equal(t, "echo", echoes(m[1].dial(id)), false)
		equal(t, "the guest is told", strings.Contains(m[1].view(id).Problem, "not running"), true)
		game := m[0].serve(3979, func(netio.TCPConn) { t.Error("the check disturbed the game") })
		settle()
		for _, each := range m {
			if s := each.view(id); !s.Ports[0].Listening || s.Problem != "" {
				t.Errorf("with the game running: %+v", s)
			}
		}
		game.Close()
		settle()
		equal(t, "listening after it quit", m[2].view(id).Ports[0].Listening, false)
	})
}

func TestAShareNeverLeadsToAThirdComputer(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		first, second := must(m[0].try("tcp:3979")), must(m[1].try("tcp:3979"))
		settle()
		equal(t, "a sharer keeps its own port free", m[0].net.ServesTCP(netip.MustParseAddrPort("127.0.0.1:3979")) || m[1].net.ServesTCP(netip.MustParseAddrPort("127.0.0.1:3979")), false)
		equal(t, "two shares have two ports", m[2].local(first) != m[2].local(second), true)
		_, err := m[2].try("tcp:3979")
		mentions(t, err, "leads to another member's")
	})
}

func TestTCPAndUDPMoveTogetherFromATakenPort(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		m[1].serve(3979, echo)
		ports := m[1].view(m[0].share("openttd")).Ports
		if ports[0].Local.Port() == 3979 || ports[1].Local != ports[0].Local {
			t.Errorf("TCP is at %v, UDP at %v", ports[0].Local, ports[1].Local)
		}
	})
}

func TestBadSharesAreRefusedWithTheReason(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		equal(t, "a system port is not taken at the guest", m[1].local(m[0].share("tcp:80")).Port() >= 1024, true)
		_, err := m[0].try("tcp:81, tcp:80")
		mentions(t, err, "already sharing tcp:80")
		_, err = m[0].try(fmt.Sprint("udp:", transport.DefaultPort))
		mentions(t, err, "Muster's own port")
		_, err = m[0].try("minecraft")
		mentions(t, err, "open its world to the LAN first")
		for i := 1; i < share.MaxShares; i++ {
			must(m[0].try(fmt.Sprint("udp:", 7000+i)))
		}
		_, err = m[0].try("udp:9000")
		mentions(t, err, "at most 8")
	})
}
