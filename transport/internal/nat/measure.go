package nat

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/stunreply"
)

// maxStep is the largest gap between successive ports that counts as a sequence. It leaves room for the
// flows that a household opens meanwhile.
const maxStep = 16

// A Dependence says how much of the remote endpoint a mapping or filter depends on (RFC 4787).
type Dependence uint8

// The behaviours. Varying is a mapping that is one of the last two, where the servers cannot show which.
const (
	Untested Dependence = iota
	Independent
	OnAddress
	OnAddressAndPort
	Varying
)

// Behaviour is what Measure saw. With no External address, nothing but Silent and External6 is known.
type Behaviour struct {
	External, External6 netip.AddrPort
	// Translated is false if External is the socket's own address.
	Translated         bool
	Mapping, Filtering Dependence
	// Sequential says that a mapping that varies takes its ports in order.
	Sequential bool
	Hairpin    bool
	// Silent are the IPv4 servers that were sent to and did not answer.
	Silent []netip.AddrPort
}

// The sockets of a measurement. Each test has its own, as one test's packets would spoil another's.
const (
	mappingSocket = iota
	filteringSocket
	hairpinSocket
	socketCount
)

// Measure runs every test that the servers allow, in one to four seconds. bind is the local address to
// test from, or zero for the default. It fails only if it cannot open a socket or ctx ends.
func Measure(ctx context.Context, h netio.Handle, bind netip.Addr, servers []netip.AddrPort) (Behaviour, error) {
	var sockets [socketCount]netio.UDPConn
	for i := range sockets {
		conn, err := netio.Of(h).ListenUDP(netip.AddrPortFrom(bind, 0), netio.UDPOptions{})
		if err != nil {
			return Behaviour{}, fmt.Errorf("open a socket for the NAT test: %w", err)
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		sockets[i] = conn
	}
	b, samples := greet(ctx, sockets[mappingSocket], firstPatience, servers)
	if len(samples) == 0 {
		return b, ctx.Err()
	}
	interfaces, _ := netio.Of(h).Interfaces()
	b.Translated = !netio.IsLocal(interfaces, b.External.Addr()) || b.External.Port() != sockets[mappingSocket].LocalAddr().Port()
	patience := patienceFor(samples[0].after)

	var tests sync.WaitGroup
	obeys := false
	if i := slices.IndexFunc(samples, offersDiscovery); i >= 0 {
		server := samples[i]
		tests.Go(func() { b.Filtering = testFiltering(ctx, sockets[filteringSocket], server, patience) })
		var more []*question
		more, obeys = askOtherAddresses(ctx, sockets[mappingSocket], server, patience)
		samples = append(samples, more...)
	}
	if b.Translated {
		b.Hairpin = hairpins(ctx, sockets[hairpinSocket], sockets[mappingSocket], b.External, patience)
	}
	tests.Wait()
	if b.Mapping = compareMappings(samples); b.Mapping == Untested && !b.Translated {
		b.Mapping = Independent
	}
	// Silence shows a filter only if the server is known to answer from its other address.
	if b.Filtering > Independent && b.Mapping <= Independent && !obeys {
		b.Filtering = Untested
	}
	b.Sequential = b.Mapping > Independent && inSequence(samples)
	return b, ctx.Err()
}

// Suffice reports whether servers can show the mapping: within a short wait two answer, or one with two addresses.
func Suffice(ctx context.Context, h netio.Handle, bind netip.Addr, servers []netip.AddrPort) bool {
	conn, err := netio.Of(h).ListenUDP(netip.AddrPortFrom(bind, 0), netio.UDPOptions{})
	if err != nil {
		return false
	}
	defer conn.Close()
	_, samples := greet(ctx, conn, minPatience, slices.DeleteFunc(slices.Clone(servers), func(a netip.AddrPort) bool { return a.Addr().Is6() }))
	return slices.ContainsFunc(samples, offersDiscovery) || compareMappings(samples) != Untested
}

// greet asks every server once, and returns the IPv4 answers.
func greet(ctx context.Context, conn netio.UDPConn, patience time.Duration, servers []netip.AddrPort) (b Behaviour, samples []*question) {
	var questions []*question
	for _, server := range servers {
		questions = append(questions, newQuestion(server, 0))
	}
	ask(ctx, conn, patience, questions...)
	for _, q := range questions {
		switch is4 := q.to.Addr().Is4(); {
		case is4 && q.Mapped.Addr().Is4():
			samples = append(samples, q)
		case is4 && q.sent && !q.answered():
			b.Silent = append(b.Silent, q.to)
		case !is4 && q.Mapped.Addr().Is6() && !b.External6.IsValid():
			b.External6 = q.Mapped
		}
	}
	if len(samples) > 0 {
		b.External = samples[0].Mapped
	}
	return b, samples
}

// offersDiscovery also refuses a server on the internet that would point the tests at the player's own LAN.
func offersDiscovery(q *question) bool {
	other := q.Other.Addr()
	return other.Is4() && other != q.to.Addr() && q.Other.Port() != q.to.Port() && netio.IsPublic(other) == netio.IsPublic(q.to.Addr())
}

// askOtherAddresses samples the mapping at a server's second IP. That opens a stable mapping's filter to it,
// so that a change request must get its answer: obeys says that it did.
func askOtherAddresses(ctx context.Context, conn netio.UDPConn, server *question, patience time.Duration) (samples []*question, obeys bool) {
	samples = []*question{newQuestion(netip.AddrPortFrom(server.Other.Addr(), server.to.Port()), 0), newQuestion(server.Other, 0)}
	ask(ctx, conn, patience, samples...)
	control := newQuestion(server.to, stunreply.ChangeIP|stunreply.ChangePort)
	ask(ctx, conn, patience, control)
	return slices.DeleteFunc(samples, func(q *question) bool { return !q.Mapped.Addr().Is4() }), control.from == server.Other
}

// testFiltering sends only to the server's first address, and sees which of its others get an answer in.
func testFiltering(ctx context.Context, conn netio.UDPConn, server *question, patience time.Duration) Dependence {
	plain := newQuestion(server.to, 0)
	port := newQuestion(server.to, stunreply.ChangePort)
	both := newQuestion(server.to, stunreply.ChangeIP|stunreply.ChangePort)
	ask(ctx, conn, patience, plain, port, both)
	for _, q := range []*question{plain, port, both} {
		if q.answered() && (q.from != stunreply.Changed(server.to, server.Other, q.change) || !q.Mapped.IsValid()) {
			return Untested
		}
	}
	switch {
	case both.answered():
		return Independent
	case port.answered():
		return OnAddress
	case plain.answered():
		return OnAddressAndPort
	default:
		return Untested
	}
}

func compareMappings(samples []*question) Dependence {
	var acrossIPs, variesByIP, acrossPorts bool
	for i, a := range samples {
		for _, b := range samples[:i] {
			switch same := a.Mapped == b.Mapped; {
			case a.to == b.to:
			case a.to.Addr() != b.to.Addr():
				acrossIPs, variesByIP = true, variesByIP || !same
			case !same:
				return OnAddressAndPort
			default:
				acrossPorts = true
			}
		}
	}
	switch {
	case variesByIP && acrossPorts:
		return OnAddress
	case variesByIP:
		return Varying
	case acrossIPs:
		return Independent
	default:
		return Untested
	}
}

func inSequence(samples []*question) bool {
	var ports []uint16
	for _, q := range samples {
		ports = append(ports, q.Mapped.Port())
	}
	slices.Sort(ports)
	ports = slices.Compact(ports)
	return len(ports) > 1 && int(ports[len(ports)-1]-ports[0]) <= maxStep*(len(ports)-1)
}
