package lobby

import (
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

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
