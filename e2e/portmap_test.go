package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster/muster/internal/lab/fakegateway"
	"github.com/muster/muster/internal/lab/natlab"
	"github.com/muster/muster/internal/netio"
)

// kernelNAT carries out a gateway's mappings in a lab router's nftables.
type kernelNAT struct {
	t    *testing.T
	site *natlab.Site
}

func (k kernelNAT) WANAddr() netip.Addr { return k.site.WANIP() }

func (k kernelNAT) Forward(port uint16, inside netip.AddrPort) {
	rules := fmt.Sprintf("table ip port%d; delete table ip port%[1]d", port)
	if inside.IsValid() {
		rules += fmt.Sprintf(`; table ip port%d { chain in { type nat hook prerouting priority -110; iifname wan udp dport %[1]d dnat to %v; }; }`, port, inside)
	}
	if _, err := k.site.Router.Run("nft", rules); err != nil {
		k.t.Error(err)
	}
}

// gateway makes a site's router take requests to map ports.
func (l lab) gateway(site *natlab.Site, o fakegateway.Options) (g *fakegateway.Gateway) {
	l.t.Helper()
	check(l.t, site.Router.Do(func() (err error) {
		g, err = fakegateway.Start(netio.Handle{}, site.Router.IP, kernelNAT{l.t, site}, o)
		return err
	}))
	l.t.Cleanup(g.Close)
	return g
}

func TestReferenceClientsUnderstandTheTestGateway(t *testing.T) {
	t.Parallel()
	needs(t, "upnpc", "natpmpc")
	l := newLab(t)
	site := l.home("home", natlab.PortRestricted)
	g, host := l.gateway(site, fakegateway.Options{UPnP: true, NATPMP: true}), site.Hosts[0]
	// Without -i, upnpc takes a router with a documentation address for one that is not connected.
	for _, step := range []struct{ command, prints, leaves string }{
		{"upnpc -i -a 192.168.1.2 7000 7001 UDP 60", site.WANIP().String() + ":7001 UDP is redirected", "map[7001:192.168.1.2:7000]"},
		{"upnpc -i -d 7001 UDP", "returned : 0", "map[]"},
		{"natpmpc -a 7003 7002 udp 60", "Public IP address : " + site.WANIP().String(), "map[7003:192.168.1.2:7002]"},
		{"natpmpc -a 0 7002 udp 0", "Mapped public port 0", "map[]"},
	} {
		words := strings.Fields(step.command)
		out, err := host.Run(words[0], words[1:]...)
		if left := fmt.Sprint(g.Mappings()); !strings.Contains(out, step.prints) || left != step.leaves {
			t.Errorf("%s left %s, want %s; it printed %s %v", step.command, left, step.leaves, out, err)
		}
	}
}

func TestHostBehindAGatewayIsJoinedByInviteAlone(t *testing.T) {
	t.Parallel()
	for protocol, o := range map[string]fakegateway.Options{"UPnP": {UPnP: true}, "NAT-PMP": {NATPMP: true}, "PCP": {PCP: true}} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			home, away := l.home("home", natlab.Linux), l.home("away", natlab.Symmetric)
			g := l.gateway(home, o)
			host := l.muster(home.Hosts[0], "Ada", "host", "--stun", "none", "--players", "2", "--ticks", "30")
			guest := l.muster(away.Hosts[0], "Bob", "join", host.await("hosting").Invite, "--stun", "none")
			guest.links("Ada", "direct")
			finish(t, 30, host, guest)
			if left := g.Mappings(); len(left) > 0 {
				t.Errorf("the host left %v mapped", left)
			}
		})
	}
}

func TestDoctorReportsDoubleNATAndTheRelay(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.musterd()
	carrier, err := l.Carrier("isp", natlab.SiteOptions{Hairpin: true})
	check(t, err)
	double, blocked := l.site("double", natlab.SiteOptions{Behind: carrier}), l.home("blocked", natlab.UDPBlocked)
	l.gateway(double, fakegateway.Options{UPnP: true})
	doctor := func(site *natlab.Site) *process {
		return l.start(site.Hosts[0], site.Name, program("muster"), "doctor", "--server", serverURL, "--home", t.TempDir())
	}
	for p, lines := range map[*process][]string{
		doctor(double):  {"is itself behind a NAT", "granted by UPnP, but not public", "can reach each other", "reachable over UDP"},
		doctor(blocked): {"udp-blocked", "reachable over TCP"},
	} {
		p.exits(0)
		for _, want := range lines {
			if !strings.Contains(strings.Join(strings.Fields(p.stdout.String()), " "), want) {
				t.Errorf("%s did not say %q", p.name, want)
			}
		}
	}
}
