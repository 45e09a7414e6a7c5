package transport_test

import (
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

var probeLink = simnet.Link{Delay: 20 * time.Millisecond}

func probeFrom(t *testing.T, h *simnet.Host, stun ...string) transport.Report {
	t.Helper()
	r, err := transport.Probe(t.Context(), transport.Config{Network: h.Network(), Servers: transport.Servers{STUN: stun}})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestProbeNamesEveryKindAndClaimsNoMoreThanTheServersShow(t *testing.T) {
	// With one RFC 5780 server, with two plain ones, and with one plain one.
	for kind, want := range map[simnet.Kind][3]transport.NATType{
		simnet.Public:         {"open", "cone", "cone"},
		simnet.Firewalled:     {"firewalled", "cone", "cone"},
		simnet.FullCone:       {"full-cone", "cone", "unknown"},
		simnet.Restricted:     {"restricted", "cone", "unknown"},
		simnet.PortRestricted: {"port-restricted", "cone", "unknown"},
		simnet.Linux:          {"port-restricted", "cone", "unknown"},
		simnet.Symmetric:      {"symmetric", "symmetric", "unknown"},
		simnet.SymmetricSeq:   {"symmetric", "symmetric", "unknown"},
		simnet.UDPBlocked:     {"udp-blocked", "udp-blocked", "udp-blocked"},
	} {
		synctest.Test(t, func(t *testing.T) {
			inet := simnet.New(1)
			full := inet.AddSTUN(simnet.STUNOptions{Name: "stun.test"})
			one, two := inet.AddSTUN(simnet.STUNOptions{Plain: true}), inet.AddSTUN(simnet.STUNOptions{Plain: true})
			h := inet.AddHost(kind, probeLink)
			for i, servers := range [][]string{{full}, {one, two}, {one}} {
				r := probeFrom(t, h, servers...)
				if r.Type != want[i] || r.External.IsValid() == (kind == simnet.UDPBlocked) ||
					r.SequentialPorts != (kind == simnet.SymmetricSeq && i < 2) {
					t.Errorf("%s with %v: got %+v, want %s", kind, servers, r, want[i])
				}
			}
		})
	}
}

func TestProbeSaysWhyItKnowsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		live, dead := inet.AddSTUN(simnet.STUNOptions{}), inet.AddServer().Addr().String()
		online, cut := inet.AddHost(simnet.Linux, probeLink), inet.AddHost(simnet.Linux, probeLink)
		cut.Site().Cut()
		for _, c := range []struct {
			host    *simnet.Host
			servers []string
			says    string
		}{
			{online, nil, "not tested"},
			{online, []string{"typo.test"}, "looked up"},
			{online, []string{dead}, "server is down"},
			{cut, []string{live}, "you are offline"},
			{inet.AddLAN(simnet.LANOptions{}).AddHost(), []string{live}, "no route"},
		} {
			start := time.Now()
			r := probeFrom(t, c.host, c.servers...)
			if r.Type != transport.NATUnknown || !strings.Contains(r.Meaning(), c.says) || time.Since(start) > 5*time.Second {
				t.Errorf("wanted %q, got %s after %v: %s", c.says, r.Type, time.Since(start), r.Meaning())
			}
		}
		if r := probeFrom(t, online, dead, live); r.Type != transport.NATPortRestricted {
			t.Errorf("one dead server beside a live one: got %s", r.Type)
		}
	})
}

func TestSilenceIsCalledBlockedUDPOnlyOnEvidence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		relay, s := w.addRelay()
		closed := w.AddSTUN(simnet.STUNOptions{Plain: true})
		dead := netip.MustParseAddrPort(closed).Addr()
		w.Filter(func(p simnet.Packet) bool { return p.To.Addr() != dead })
		for _, c := range []struct {
			kind    simnet.Kind
			servers transport.Servers
			spare   []string
			want    transport.NATType
			says    string
		}{
			{simnet.Linux, transport.Servers{STUN: []string{closed}}, nil, "udp-blocked", "or that server's port is closed"},
			{simnet.Linux, transport.Servers{STUN: []string{closed}}, []string{s.STUN}, "port-restricted", "direct links"},
			{simnet.Linux, transport.Servers{STUN: []string{closed}, TURN: w.servers.TURN}, nil, "unknown", "UDP reaches the relay"},
			{simnet.UDPBlocked, transport.Servers{STUN: []string{relay.Addr().String() + ":9"}, TURN: w.servers.TURN}, nil, "unknown", "You are online"},
			{simnet.UDPBlocked, w.servers, []string{s.STUN}, "udp-blocked", "this network blocks it; internet games will use the relay"},
		} {
			r, err := transport.Probe(t.Context(), transport.Config{Network: w.AddHost(c.kind, probeLink).Network(), Servers: c.servers}, c.spare...)
			if err != nil || r.Type != c.want || !strings.Contains(r.Meaning(), c.says) {
				t.Errorf("wanted %s and %q, got %s: %s %v", c.want, c.says, r.Type, r.Meaning(), err)
			}
		}
	})
}

func findingOn(t *testing.T, r transport.Report, topic string) transport.Finding {
	t.Helper()
	for _, f := range r.Findings() {
		if f.Result == "" || f.Advice == "" {
			t.Errorf("a row is incomplete: %+v", f)
		}
		if f.Topic == topic {
			return f
		}
	}
	t.Fatalf("no row on %q", topic)
	return transport.Finding{}
}

func TestDoctorReportsTheRouter(t *testing.T) {
	hidden := map[string]string{"Double NAT": "yes", "Port mapping": "not possible"}
	for name, c := range map[string]struct {
		site    simnet.SiteOptions
		router  simnet.PortMapping
		carrier bool
		want    map[string]string
	}{
		"plain": {want: map[string]string{
			"Mapping": "endpoint-independent", "Filtering": "address-and-port-dependent", "Hairpin": "does not work",
			"Double NAT": "not known", "IPv6": "not available", "Port mapping": "not offered", "Relay": "none set",
		}},
		"well equipped": {
			site: simnet.SiteOptions{Hairpin: true, IPv6: true}, router: simnet.PortMapping{UPnP: true},
			want: map[string]string{"Hairpin": "works", "Double NAT": "no", "IPv6": "works, as [2001:db8:", "Port mapping": "works, by UPnP"},
		},
		"refusing": {router: simnet.PortMapping{NATPMP: true, Refuse: true}, want: map[string]string{"Port mapping": "refused, by NAT-PMP"}},
		"behind a carrier": {
			router: simnet.PortMapping{NATPMP: true}, carrier: true,
			want: map[string]string{"Double NAT": "yes", "Port mapping": "granted by NAT-PMP, but not public"},
		},
		"miniupnpd behind a carrier, by UPnP":    {router: simnet.PortMapping{UPnP: true, HidePrivate: true}, carrier: true, want: hidden},
		"miniupnpd behind a carrier, by NAT-PMP": {router: simnet.PortMapping{NATPMP: true, HidePrivate: true}, carrier: true, want: hidden},
		"miniupnpd behind a carrier, by PCP":     {router: simnet.PortMapping{PCP: true, HidePrivate: true}, carrier: true, want: hidden},
		"DS-Lite": {
			router: simnet.PortMapping{UPnP: true, ReportWAN: netip.MustParseAddr("192.0.0.2")}, carrier: true,
			want: map[string]string{"Double NAT": "yes", "Port mapping": "granted by UPnP, but not public"},
		},
		"public": {site: simnet.SiteOptions{Kind: simnet.Public}, want: map[string]string{"Hairpin": "not needed", "Port mapping": "not needed"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			inet := simnet.New(1)
			if c.carrier {
				c.site.Behind = inet.AddSite(simnet.SiteOptions{})
			}
			site := inet.AddSite(c.site)
			defer site.ServePortMapping(c.router)()
			r := probeFrom(t, site.AddHost(), inet.AddSTUN(simnet.STUNOptions{Name: "stun.test"}))
			for topic, want := range c.want {
				if got := findingOn(t, r, topic).Result; !strings.HasPrefix(got, want) {
					t.Errorf("%s: %s is %q, want %q", name, topic, got, want)
				}
			}
			if len(site.Forwards()) > 0 || c.carrier && r.PortMapping != transport.CheckNo {
				t.Errorf("%s: port mapping %v, leaving %v", name, r.PortMapping, site.Forwards())
			}
			tracker := transport.Finding{Topic: "Tracker", Result: "not reachable", Advice: "It is at [2001:db8::1]."}
			if masked := r.Masked(tracker); !strings.Contains(masked, "Tracker: not reachable") ||
				strings.Contains(masked, r.External.Addr().String()[3:]) || strings.Contains(masked, "db8") ||
				!strings.Contains(masked, "NAT type: "+string(r.Type)) {
				t.Errorf("%s: the masked report is\n%s", name, masked)
			}
		})
	}
}

func TestDoctorSendsTheRouterNothingWhenPortMappingIsOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := simnet.New(1).AddHost(simnet.Linux, probeLink)
		for _, c := range []transport.Config{{NoPortMap: true}, {LANOnly: true, Servers: transport.Servers{STUN: []string{"203.0.113.9"}}}} {
			c.Network = h.Network()
			if r, err := transport.Probe(t.Context(), c); err != nil || r.PortMapping != transport.CheckUntested || h.Counters().SentPackets > 0 {
				t.Errorf("%+v: sent %d packets: %v", c, h.Counters().SentPackets, err)
			}
		}
	})
}

func TestDoctorSaysHowTheRelayIsReachedOrWhyNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.addRelay()
		good := w.servers.TURN[0]
		wrong, dead := good, good
		wrong.Password, dead.Addr = "wrong", w.AddServer().Addr().String()+":3478"
		for want, c := range map[string]struct {
			kind  simnet.Kind
			relay transport.TURNServer
		}{
			"reachable over UDP": {simnet.Symmetric, good}, "reachable over TCP": {simnet.UDPBlocked, good},
			"refused": {simnet.Linux, wrong}, "unreachable": {simnet.Linux, dead},
		} {
			r, err := transport.Probe(t.Context(), transport.Config{
				Network: w.AddHost(c.kind, probeLink).Network(), Servers: transport.Servers{TURN: []transport.TURNServer{c.relay}},
			})
			if got := findingOn(t, r, "Relay"); err != nil || got.Result != want || got.Problem != (c.relay != good) {
				t.Errorf("got %+v, want %s: %v", got, want, err)
			}
		}
	})
}
