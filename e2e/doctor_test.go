package e2e

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
)

// natTypes is what each kind of router looks like from inside.
var natTypes = map[natlab.Kind]string{
	natlab.Public: "open", natlab.FullCone: "full-cone", natlab.Restricted: "restricted",
	natlab.PortRestricted: "port-restricted", natlab.Linux: "port-restricted", natlab.Symmetric: "symmetric",
	natlab.SymmetricSeq: "symmetric", natlab.UDPBlocked: "udp-blocked",
}

func TestDoctorNamesEveryKindOfNAT(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(lab){"coturn": lab.coturn, "musterd": func(l lab) { l.musterd() }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			serve(l)
			doctors := map[*natlab.Site]*player{}
			for _, kind := range natlab.Kinds {
				site := l.home(string(kind), kind)
				doctors[site] = l.muster(site.Hosts[0], string(kind), "doctor", "--stun", serverSTUN)
			}
			for site, doctor := range doctors {
				got := doctor.await("nat")
				doctor.exits(0)
				want := site.PublicIP()
				if site.Kind == natlab.UDPBlocked {
					want = netip.Addr{}
				}
				if external, _ := netip.ParseAddrPort(got.External); got.Type != natTypes[site.Kind] || external.Addr() != want {
					t.Errorf("behind %s: %s at %q, want %s at %v", site.Kind, got.Type, got.External, natTypes[site.Kind], want)
				}
			}
		})
	}
}

func TestCoturnsClientAgreesAgainstMusterd(t *testing.T) {
	t.Parallel()
	needs(t, "turnutils_natdiscovery")
	l := newLab(t)
	l.musterd()
	const independent, address, both = "Endpoint Independent", "Address Dependent", "Address and Port Dependent"
	want := map[*process][2]string{}
	for kind, behaviour := range map[natlab.Kind][2]string{
		natlab.FullCone: {independent, independent}, natlab.Restricted: {independent, address},
		natlab.PortRestricted: {independent, both}, natlab.Symmetric: {both, both},
	} {
		host := l.home(string(kind), kind).Hosts[0]
		want[l.start(host, string(kind), "turnutils_natdiscovery", "-m", "-f", natlab.ServerIP)] = behaviour
	}
	for p, behaviour := range want {
		p.exits(0)
		for _, line := range []string{"NAT with " + behaviour[0] + " Mapping!", "NAT with " + behaviour[1] + " Filtering!"} {
			if !strings.Contains(p.stdout.String(), line) {
				t.Errorf("behind %s it did not print %q", p.name, line)
			}
		}
	}
}
