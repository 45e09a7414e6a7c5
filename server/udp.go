package server

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/reflector"
	"github.com/muster/muster/server/relay"
)

// listenUDP starts STUN, and the relay on the same port.
func (s *Server) listenUDP() error {
	c := s.config
	if c.NoUDP {
		return s.startRelay(nil, nil)
	}
	interfaces, err := netio.Of(c.Network).Interfaces()
	if err != nil {
		return fmt.Errorf("list the network interfaces: %w", err)
	}
	groups, err := families(c.PublicIPs, interfaces)
	if err != nil {
		return err
	}
	relayIPs, own := relayAddresses(groups, interfaces)
	relaying := !c.NoRelay && len(relayIPs) > 0
	for _, ips := range groups {
		copies, err := reflector.Listen(reflector.Config{
			Network: c.Network, IPs: ips, Port: cmp.Or(s.STUNPort(), c.STUNPort), Rate: s.stunRate, Counters: &s.stun, Shared: relaying,
		})
		if err != nil {
			return err
		}
		s.reflectors = append(s.reflectors, copies...)
	}
	if !relaying && !c.NoRelay {
		s.log.Warn("relaying only on the HTTP port: this machine has no public address; behind a 1:1 NAT, give it with --public-ip")
	}
	return s.startRelay(relayIPs, own)
}

// startRelay relays from ips or, with none, between virtual addresses.
func (s *Server) startRelay(ips []PublicIP, own []netip.Addr) (err error) {
	c := s.config
	if c.NoRelay {
		return nil
	}
	config := relay.Config{
		Network: c.Network, Ports: cmp.Or(c.RelayPorts, relay.DefaultPorts), Secret: s.secret, Rate: s.stunRate, Counters: &s.relayed,
		Allocations: c.Limits.Allocations, AllocationsPerAddress: c.Limits.AllocationsPerAddress,
		Bandwidth: c.Limits.RelayKbit * 1000 / 8, BandwidthEach: c.Limits.AllocationKbit * 1000 / 8,
	}
	if len(ips) > 0 {
		config.Fronts, config.TLS, config.TLSPort, config.IPs, config.Own = s.reflectors, c.TLS, c.TURNTLSPort, ips, own
	} else {
		config.Virtual, config.Forward = relay.NewVirtualIP(), s.forward
	}
	if s.relay, err = relay.Start(config); err == nil && s.relay.OnlyWeb() {
		s.workers.Go(func() { s.hearInstances(config.Virtual) })
	}
	return err
}

// STUNPort is the port of STUN and TURN, or 0 without UDP.
func (s *Server) STUNPort() uint16 {
	if len(s.reflectors) == 0 {
		return 0
	}
	return s.reflectors[0].Conn().LocalAddr().Port()
}

// Relaying reports whether this instance runs a relay.
func (s *Server) Relaying() bool { return s.relay != nil }

// relayAddresses picks the first public address of each family, from those given or else from the
// interfaces. It also returns every public address that leads to this machine.
func relayAddresses(groups [][]PublicIP, interfaces []netio.Interface) (picked []PublicIP, own []netip.Addr) {
	var found []PublicIP
	for _, i := range interfaces {
		for _, p := range i.Addrs {
			found = append(found, PublicIP{Public: p.Addr(), Local: p.Addr()})
		}
	}
	candidates := slices.Concat(groups...)
	for _, ip := range slices.Concat(candidates, found) {
		if relay.Reachable(ip.Public) {
			own = append(own, ip.Public)
		}
	}
	if !candidates[0].Public.IsValid() {
		candidates = found
	}
	for _, ip := range candidates {
		sameFamily := func(other PublicIP) bool { return other.Public.Is4() == ip.Public.Is4() }
		if relay.Reachable(ip.Public) && !slices.ContainsFunc(picked, sameFamily) {
			picked = append(picked, ip)
		}
	}
	return picked, own
}

// families sorts the public addresses by family, IPv4 first, and works out what to bind for each.
func families(public []PublicIP, interfaces []netio.Interface) ([][]PublicIP, error) {
	if len(public) == 0 {
		return [][]PublicIP{{{}}}, nil
	}
	var groups [][]PublicIP
	for _, every := range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		var group []PublicIP
		for _, ip := range public {
			if ip.Public.Is4() != every.Is4() {
				continue
			}
			if !ip.Local.IsValid() {
				if ip.Local = every; netio.IsLocal(interfaces, ip.Public) {
					ip.Local = ip.Public
				}
			}
			group = append(group, ip)
		}
		switch {
		case len(group) > 2:
			return nil, fmt.Errorf("%d public addresses of one family are given, and STUN can use two", len(group))
		case len(group) == 2 && group[0].Public == group[1].Public:
			return nil, fmt.Errorf("the public address %s is given twice", group[0].Public)
		case len(group) == 2 && (group[0].Local == every || group[1].Local == every):
			return nil, fmt.Errorf("%s and %s are not both on an interface: behind a 1:1 NAT, write each as PUBLIC/LOCAL",
				group[0].Public, group[1].Public)
		case len(group) > 0:
			groups = append(groups, group)
		}
	}
	return groups, nil
}
