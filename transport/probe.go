package transport

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/netio/portmap"
	"github.com/muster/muster/transport/internal/nat"
	"github.com/muster/muster/transport/internal/relay"
)

const (
	// probeTCPTimeout allows a TCP handshake one lost packet.
	probeTCPTimeout = 2 * time.Second
	// probeRelayTime lets a relay be reached by the last protocol, on a slow link.
	probeRelayTime = 4 * time.Second
	probeRelayPoll = 10 * time.Millisecond
)

// Probe examines this computer's way to the internet: its NAT by c.Servers.STUN, the relays of
// c.Servers.TURN, and, unless c.NoPortMap, whether the router maps a port, which it removes again. It has
// sockets of its own, so it can run beside a Mesh, and takes a few seconds. A network that is offline
// or blocked is described in the report: Probe fails only if ctx ends or no socket can be opened.
// The spare STUN servers are asked only if c's are silent, or too few to show the NAT's mapping.
func Probe(ctx context.Context, c Config, spareSTUN ...string) (Report, error) {
	if c.LANOnly {
		return Report{Type: NATUnknown, silence: silenceNotAsked}, nil
	}
	var others sync.WaitGroup
	var mapped portmap.Result
	var relayed relay.Status
	tryMapping := !c.NoPortMap && !c.Bind.IsLoopback()
	if tryMapping {
		others.Go(func() { mapped = portmap.Try(ctx, c.Network) })
	}
	if len(c.Servers.TURN) > 0 {
		others.Go(func() { relayed = probeRelay(ctx, c) })
	}
	r, err := probeNAT(ctx, c, spareSTUN)
	others.Wait()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Report{}, err
	}
	if tryMapping {
		r.notePortMapping(mapped)
	}
	if relayed.Offered {
		r.noteRelay(relayed)
	}
	return r, nil
}

// noteRelay also takes a relay's answer as evidence about STUN's silence.
func (r *Report) noteRelay(s relay.Status) {
	r.Relay, r.relay = checkOf(s.Held), s
	switch {
	case r.External.IsValid() || r.External6.IsValid() || !s.Held || r.silence == silenceNotAsked:
	case s.Over == relay.UDP:
		r.Type, r.silence = NATUnknown, silenceOfServers
	case r.silent > 1:
		r.Type = NATUDPBlocked
	case r.Type == NATUnknown:
		r.silence = silenceWhileOnline
	}
}

func (r *Report) notePortMapping(m portmap.Result) {
	r.mapped, r.PortMapping = m, checkOf(m.Err == nil)
	switch {
	case errors.Is(m.Err, portmap.ErrNoAddress) && r.Translated: // and yet the internet answers
		r.DoubleNAT = CheckYes
	case !m.WAN.IsValid():
	case !netio.IsPublic(m.WAN):
		r.DoubleNAT, r.PortMapping = CheckYes, CheckNo
	case r.Translated && m.WAN == r.External.Addr():
		r.DoubleNAT = CheckNo
	}
}

func probeNAT(ctx context.Context, c Config, spare []string) (Report, error) {
	if len(c.Servers.STUN) == 0 {
		return Report{Type: NATUnknown, silence: silenceNotAsked}, nil
	}
	servers := nat.Resolve(ctx, c.Network, c.Servers.STUN)
	if len(spare) > 0 && !nat.Suffice(ctx, c.Network, c.Bind, servers) {
		servers = append(servers, nat.Resolve(ctx, c.Network, spare)...)
	}
	b, err := nat.Measure(ctx, c.Network, c.Bind, servers)
	if err != nil {
		return Report{}, err
	}
	r := Report{
		Type: natTypeOf(b), External: b.External, External6: b.External6, Translated: b.Translated,
		Mapping: Dependence(b.Mapping), Filtering: Dependence(b.Filtering), SequentialPorts: b.Sequential,
		silent: len(b.Silent), nat64: netio.ByNAT64(c.Network),
	}
	interfaces, _ := netio.Of(c.Network).Interfaces()
	four, six := ownFamilies(interfaces)
	// IPv6 is said to fail only if a server was there to ask, or this computer has no address to ask from.
	if !six || slices.ContainsFunc(servers, func(a netip.AddrPort) bool { return a.Addr().Is6() }) {
		r.IPv6 = checkOf(b.External6.IsValid())
	}
	switch {
	case b.Translated:
		r.Hairpin = checkOf(b.Hairpin)
	case b.External.IsValid():
		r.DoubleNAT = CheckNo
	case six && !four && !r.nat64:
		r.silence = silenceOnlyIPv6
	case len(servers) == 0:
		r.silence = silenceUnresolved
	case len(b.Silent) == 0:
		r.silence = silenceNoRoute
	case !b.External6.IsValid() && acceptsTCP(ctx, c.Network, b.Silent):
		r.Type = NATUDPBlocked
	}
	return r, nil
}

func natTypeOf(b nat.Behaviour) NATType {
	switch {
	case b.Mapping == nat.Untested:
		return NATUnknown
	case b.Mapping != nat.Independent:
		return NATSymmetric
	case b.Filtering == nat.Untested:
		return NATCone
	case !b.Translated && b.Filtering == nat.Independent:
		return NATOpen
	case !b.Translated:
		return NATFirewalled
	case b.Filtering == nat.Independent:
		return NATFullCone
	case b.Filtering == nat.OnAddress:
		return NATRestricted
	default:
		return NATPortRestricted
	}
}

// acceptsTCP tells silent UDP from a dead server or a dead line: the server is there, by TCP. It does not ask
// the proxy, as the question is what this network lets out.
func acceptsTCP(ctx context.Context, h netio.Handle, servers []netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTCPTimeout)
	defer cancel()
	var accepted atomic.Bool
	var dials sync.WaitGroup
	for _, server := range servers {
		dials.Go(func() {
			if conn, err := netio.Of(h).DialTCP(ctx, server); err == nil {
				conn.Close()
				accepted.Store(true)
				cancel()
			}
		})
	}
	dials.Wait()
	return accepted.Load()
}

// probeRelay lets a mesh of its own ask for a relay, so that what is tested is what a game would do.
func probeRelay(ctx context.Context, c Config) (s relay.Status) {
	m, err := Listen(ctx, Config{Network: c.Network, Bind: c.Bind, Port: AnyPort, NoPortMap: true, Servers: Servers{TURN: c.Servers.TURN}})
	if err != nil {
		return s
	}
	defer m.Close()
	for end := time.Now().Add(probeRelayTime); !s.Held && ctx.Err() == nil && time.Now().Before(end); {
		time.Sleep(probeRelayPoll)
		m.mu.Lock()
		s = m.relays.Status()
		m.mu.Unlock()
	}
	return s
}
