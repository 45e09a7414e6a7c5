package lobby

import (
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func TestDefaultSTUNIsAskedOnlyWithoutAWorkingServer(t *testing.T) {
	simulate(t, func(w *world) {
		var asked atomic.Bool
		stun := netip.MustParseAddrPort(w.stun)
		w.net.Tap(func(p simnet.Packet) { asked.CompareAndSwap(false, p.To == stun) })
		server := w.server()
		all := w.party(2, server.URL, HostOptions{})
		w.remote("Cy", simnet.PortRestricted, "").join(all[0].now().Invite)
		report, err := Probe(w.Context(), w.remote("Dee", simnet.PortRestricted, server.URL).c)
		w.ok(err)
		equal(w, "the NAT type", string(report.Type), "port-restricted")
		time.Sleep(time.Minute)
		equal(w, "asking the default server", asked.Load(), false)

		server.Close()
		w.remote("Eve", simnet.PortRestricted, server.URL).host(HostOptions{})
		equal(w, "asking the default server", asked.Load(), true)
	})
}

func TestDefaultSTUNMakesUpForWhatTheServerLacks(t *testing.T) {
	for name, change := range map[string]func(*server.Config){
		"one address":   func(c *server.Config) { c.PublicIPs = c.PublicIPs[:1] },
		"a closed port": func(c *server.Config) { c.OfferSTUN = []string{c.PublicIPs[0].Public.String() + ":9"} },
	} {
		simulate(t, func(w *world) {
			url := servertest.Start(w.T, w.net.AddServer().Network(), change).URL
			report, err := Probe(w.Context(), w.remote("Ada", simnet.Symmetric, url).c)
			w.ok(err)
			equal(w, "the NAT type with "+name, report.Type, transport.NATSymmetric)
			host := w.remote("Bob", simnet.PortRestricted, url).host(HostOptions{})
			equal(w, "having a public address with "+name, netio.IsPublic(host.Mesh().Contact().Addrs[0].Addr()), true)
			equal(w, "the warning", host.now().InviteErr, nil)
		})
	}
}

func TestHostIsToldThatItsInviteLacksAPublicAddress(t *testing.T) {
	simulate(t, func(w *world) {
		if warning := w.remote("Ada", simnet.UDPBlocked, "").host(HostOptions{}).now().InviteErr; warning == nil || !strings.Contains(warning.Error(), "no STUN server answered") {
			w.Errorf("with no relay, the warning is %v", warning)
		}
		equal(w, "the warning with a relay", w.remote("Bob", simnet.UDPBlocked, w.server().URL).host(HostOptions{}).now().InviteErr, nil)
	})
}

func TestPlayersWithNoDirectPathLinkThroughAServerWithOnePort(t *testing.T) {
	simulate(t, func(w *world) {
		url := servertest.Start(w.T, w.net.AddServer().Network(), func(c *server.Config) { c.NoUDP = true }).URL
		ada := w.remote("Ada", simnet.Symmetric, url).host(HostOptions{})
		link, _ := ada.Mesh().Peer(w.remote("Bob", simnet.UDPBlocked, "").join(ada.now().Invite).key())
		equal(w, "the path", link.Path, transport.PathServerRelay)
	})
}

func TestTheDoctorIsGivenTheServersRelay(t *testing.T) {
	simulate(t, func(w *world) {
		c := w.remote("Ada", simnet.PortRestricted, w.server().URL).c
		if servers := c.carriers().TrialServers(w.Context()); len(servers.TURN) == 0 || servers.TURN[0].Password == "" {
			w.Errorf("got %+v", servers)
		}
	})
}

func TestPlayersWithNoDirectPathLinkThroughTheServersRelay(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		ada := w.remote("Ada", simnet.Symmetric, server).host(HostOptions{})
		bob := w.remote("Bob", simnet.UDPBlocked, "").join(ada.now().Invite)
		link, _ := ada.Mesh().Peer(bob.key())
		equal(w, "the path", link.Path, transport.PathServerRelay)
		cy := w.remote("Cy", simnet.Symmetric, server).join(ada.now().ID)
		quit(ada)
		w.agree(bob, cy)
	})
}
