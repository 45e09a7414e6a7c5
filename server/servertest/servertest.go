// Package servertest starts an address server on a simulated network, for other packages' tests.
package servertest

import (
	"net/netip"
	"testing"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server"
)

// A Server is a running address server. After Close, another Start on the same host is a restart that has
// lost every game and kept its secret.
type Server struct {
	*server.Server
	// URL is the server setting for players, and STUN its STUN port as ip:port.
	URL, STUN string
}

// Start serves on the usual ports of a simulated host's public addresses, until the test ends.
// Each option may change the configuration first.
func Start(t testing.TB, host netio.Handle, options ...func(*server.Config)) *Server {
	t.Helper()
	if host == (netio.Handle{}) {
		t.Fatal("servertest: the host must be on a simulated network")
	}
	interfaces, err := netio.Of(host).Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	c := server.Config{Network: host, HTTP: netio.AnyPort(8080), STUNPort: 3478, TURNTLSPort: 5349, Secret: "servertest"}
	var first netip.Addr
	for _, i := range interfaces {
		for _, p := range i.Addrs {
			if a := p.Addr(); netio.IsPublic(a) {
				c.PublicIPs = append(c.PublicIPs, server.PublicIP{Public: a})
				if !first.IsValid() || a.Is4() && first.Is6() {
					first = a
				}
			}
		}
	}
	if !first.IsValid() {
		t.Fatal("servertest: the host has no public address")
	}
	for _, change := range options {
		change(&c)
	}
	s, err := server.Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	scheme := "http://"
	if c.TLS != nil {
		scheme = "https://"
	}
	return &Server{s, scheme + netip.AddrPortFrom(first, s.HTTPAddr().Port()).String(), netip.AddrPortFrom(first, s.STUNPort()).String()}
}
