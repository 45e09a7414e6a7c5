package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/pion/ice/v4"

	"github.com/muster/muster/internal/lab/natlab"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/relay"
	"github.com/muster/muster/transport"
)

// Where one end is confined, each contestant also gets what its operator would set up on port 443, without
// TLS: musterd's web relay, or a second coturn. Each end is told of it, as a server cannot know who needs it.
const (
	webRelay     = natlab.ServerIP + ":443"
	secondCoturn = natlab.ServerIP2 + ":443"
	relaySecret  = "the benchmark's secret"
)

// confinedPairs sets each confined network against the commonest router, the hardest, and itself.
func confinedPairs() (pairs []*pair) {
	for _, b := range natlab.Confined {
		for _, a := range []natlab.Kind{natlab.PortRestricted, natlab.Symmetric, b} {
			pairs = append(pairs, &pair{a, b, map[string][]outcome{}})
		}
	}
	return pairs
}

func (p *pair) confined() bool { return slices.Contains(natlab.Confined, p.b) }

// musterd is the program's path, once buildMusterd has run.
var musterd string

func buildMusterd() (remove func(), err error) {
	dir, err := os.MkdirTemp("", "muster-connect")
	if err != nil {
		return nil, err
	}
	musterd = filepath.Join(dir, "musterd")
	if out, failure := exec.Command("go", "build", "-C", "..", "-o", musterd, "./cmd/musterd").CombinedOutput(); failure != nil {
		err = fmt.Errorf("build musterd (run this from bench/): %w\n%s", failure, out)
	}
	return func() { os.RemoveAll(dir) }, err
}

func servePort443(lab *natlab.Lab) error {
	return errors.Join(
		lab.Server.Serve("", webRelay, musterd, "--http", webRelay, "--public-ip", natlab.ServerIP, "--stun-port", "4478",
			"--relay-ports", "40000-40999", "--secret", relaySecret, "--home", filepath.Dir(musterd)),
		lab.Server.Serve("coturn", secondCoturn, "turnserver", "-n", "-L", natlab.ServerIP2, "-p", "443", "-E", natlab.ServerIP, "-m", "1",
			"-a", "-r", "natlab", "-u", natlab.TURNUser+":"+natlab.TURNPassword, "--no-udp", "--no-cli", "--no-tls", "--no-dtls",
			"--min-port", "41000", "--max-port", "41999", "-l", "stdout", "--pidfile", "", "-b", ":memory:"))
}

// A setting is an endpoint's network, if its pair is a confined one, and otherwise empty.
type setting natlab.Kind

// server is coturn's host:port. Only a name leads pion/ice through a NAT64.
func (s setting) server() string {
	if natlab.Kind(s) == natlab.IPv6Only {
		return natlab.ServerName + ":3478"
	}
	return server
}

func (s setting) musterServers() transport.Servers {
	turn := []transport.TURNServer{{Addr: s.server(), Username: natlab.TURNUser, Password: natlab.TURNPassword}}
	if s != "" {
		user, password, _ := relay.Credentials(relaySecret, time.Now())
		turn = append(turn, transport.TURNServer{WebURL: "http://" + webRelay + "/v1/relay", Username: user, Password: password})
	}
	return transport.Servers{STUN: []string{s.server()}, TURN: turn}
}

func (s setting) iceURLs() []string {
	urls := []string{"stun:" + s.server(), "turn:" + s.server() + "?transport=udp", "turn:" + s.server() + "?transport=tcp"}
	if s != "" {
		urls = append(urls, "turn:"+secondCoturn+"?transport=tcp")
	}
	return urls
}

func (s setting) iceOptions() []ice.AgentOption {
	switch natlab.Kind(s) {
	case natlab.ProxyOnly:
		return []ice.AgentOption{ice.WithProxyDialer(tunneller{})}
	case natlab.IPv6Only:
		// With IPv6 candidates too, it would ask for an IPv6 relay address, and reach no IPv4 peer.
		return []ice.AgentOption{ice.WithTURNTransportProtocols([]ice.NetworkType{ice.NetworkTypeUDP6, ice.NetworkTypeTCP6})}
	}
	return nil
}

// A tunneller lends pion/ice Muster's way through an HTTP proxy, as it has none of its own.
type tunneller struct{}

func (tunneller) Dial(_, to string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return netio.DialInternet(ctx, netio.Handle{}, "https", to)
}
