package transport

import (
	"net/netip"

	"github.com/muster/muster/internal/netio/portmap"
	"github.com/muster/muster/transport/internal/nat"
	"github.com/muster/muster/transport/internal/relay"
)

// A NATType sums up how a router treats UDP. It informs the player, and never rules out an attempt.
type NATType string

// The types of NAT.
const (
	NATUnknown        NATType = "unknown"         // too little was measured to say
	NATOpen           NATType = "open"            // no NAT and no filter
	NATFirewalled     NATType = "firewalled"      // no NAT, but filtered
	NATFullCone       NATType = "full-cone"       // a stable mapping that lets anyone in
	NATRestricted     NATType = "restricted"      // a stable mapping that lets in addresses sent to
	NATPortRestricted NATType = "port-restricted" // a stable mapping that lets in only replies
	NATCone           NATType = "cone"            // a stable mapping whose filter these servers cannot test
	NATSymmetric      NATType = "symmetric"       // another port for each destination
	NATUDPBlocked     NATType = "udp-blocked"     // the internet answers TCP, and no STUN server answers UDP
)

// A Dependence says how much of the remote endpoint a NAT's mapping or filter depends on (RFC 4787).
type Dependence uint8

// The behaviours of a mapping or filter.
const (
	DependenceUntested      = Dependence(nat.Untested)
	EndpointIndependent     = Dependence(nat.Independent)
	AddressDependent        = Dependence(nat.OnAddress)
	AddressAndPortDependent = Dependence(nat.OnAddressAndPort)
	// EndpointDependent is one of the last two, where the servers cannot show which.
	EndpointDependent = Dependence(nat.Varying)
)

func (d Dependence) String() string {
	switch d {
	case EndpointIndependent:
		return "endpoint-independent"
	case AddressDependent:
		return "address-dependent"
	case AddressAndPortDependent:
		return "address-and-port-dependent"
	case EndpointDependent:
		return "endpoint-dependent"
	default:
		return "untested"
	}
}

// A Check is the outcome of a test that may not have been possible.
type Check uint8

// The outcomes.
const (
	CheckUntested Check = iota
	CheckNo
	CheckYes
)

func checkOf(yes bool) Check {
	if yes {
		return CheckYes
	}
	return CheckNo
}

func (c Check) String() string {
	switch c {
	case CheckYes:
		return "yes"
	case CheckNo:
		return "no"
	default:
		return "untested"
	}
}

// probeSilence says why a report has no external address.
type probeSilence uint8

const (
	silenceUnanswered probeSilence = iota
	silenceNotAsked
	silenceUnresolved
	silenceNoRoute
	silenceOnlyIPv6
	silenceOfServers   // although UDP reaches a relay
	silenceWhileOnline // a relay is reached some other way
)

// A Report is what Probe measured.
type Report struct {
	Type NATType
	// External and External6 are the test socket's addresses as a STUN server saw them, or zero. The
	// ports are not a Mesh's.
	External, External6 netip.AddrPort
	// Translated says that External is not this computer's own address: there is a NAT.
	Translated         bool
	Mapping, Filtering Dependence
	// SequentialPorts says that a symmetric NAT's next port can be predicted.
	SequentialPorts bool
	// Hairpin says whether computers behind the NAT can reach each other at its external address.
	Hairpin Check
	// DoubleNAT says whether a second NAT lies beyond the router. Only a router that offers port
	// mapping tells.
	DoubleNAT Check
	// IPv6 says whether UDP reaches the internet over IPv6.
	IPv6 Check
	// PortMapping says whether the router opens a port on a public address when asked.
	PortMapping Check
	// Relay says whether a TURN server granted an address.
	Relay Check

	silence probeSilence
	silent  int // how many STUN servers did not answer
	nat64   bool
	mapped  portmap.Result
	relay   relay.Status
}

// Meaning says in one plain sentence what Type means for the player.
func (r Report) Meaning() string {
	switch r.Type {
	case NATOpen:
		return "Your computer is directly on the internet, so other players can connect straight to you."
	case NATFirewalled:
		return "You have a public address behind a firewall, so direct links should work once both sides know of each other."
	case NATFullCone:
		return "Your router lets anyone in through a port you have opened, so other players can connect straight to you."
	case NATRestricted:
		return "Your router lets in computers you have sent to, so direct links should work once both sides know of each other."
	case NATPortRestricted:
		return "Your router lets in only replies, as most do, so direct links should work with most players once both sides know of each other."
	case NATCone:
		return "Your outside address stays the same for everyone, which suits direct links; these STUN servers cannot test who is let in."
	case NATSymmetric:
		return "Your router uses a different port for each player, so some links may need a relay, above all to others like you."
	case NATUDPBlocked:
		return r.whyNoUDP()
	default:
		return r.whyUnknown()
	}
}

func (r Report) whyNoUDP() string {
	seen := "The internet answers over TCP, but none of the STUN servers over UDP, so this network blocks it"
	if r.silent == 1 {
		seen = "The one STUN server answers over TCP but not over UDP, so either this network blocks UDP or that server's port is closed"
	}
	if r.relay.Held {
		return seen + "; internet games will use the relay."
	}
	return seen + "; without UDP, internet games need a relay."
}

func (r Report) whyUnknown() string {
	switch {
	case r.External.IsValid():
		return "You are online behind a router, but only one STUN server answered, which cannot tell what kind; Muster tries every path anyway."
	case r.silence == silenceOnlyIPv6:
		return "This network has only IPv6, and no NAT64 was found on it, so links to players without IPv6 need a relay."
	case r.silence == silenceOfServers:
		return "No STUN server answered, although UDP reaches the relay, so your public address is unknown and links may be relayed."
	case r.silence == silenceWhileOnline:
		return "You are online, but no STUN server was reached over UDP; internet games will use the relay."
	case r.External6.IsValid():
		return "Only IPv6 got an answer, so links to players without IPv6 may need a relay."
	case r.silence == silenceNotAsked:
		return "No STUN server is in use, so the internet was not tested; LAN games work without one."
	case r.silence == silenceUnresolved:
		return "No STUN server's name could be looked up, so you may be offline or the name may be wrong; LAN games still work."
	case r.silence == silenceNoRoute:
		return "This computer has no route to the internet, so it is offline; LAN games still work."
	default:
		return "No STUN server answered, so you are offline, UDP is blocked or the server is down (try another); LAN games still work."
	}
}
