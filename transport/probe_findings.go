package transport

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/relay"
)

// A Finding is one row of a report, in words for a player.
type Finding struct {
	// Topic is a short heading, such as "Port mapping", and Result a few words.
	Topic, Result string
	// Advice says what follows from it, and what the player can do.
	Advice string
	// Problem marks a result that can keep players apart.
	Problem bool
}

// Findings returns the whole report as rows, always the same topics in the same order.
func (r Report) Findings() []Finding { return r.findings(netip.AddrPort.String) }

// Masked returns the report as text that is safe to post: it keeps only the start of each address. Of more
// findings it leaves out the advice, which may name a server or a game.
func (r Report) Masked(more ...Finding) string {
	var text strings.Builder
	for _, f := range r.findings(maskAddr) {
		fmt.Fprintf(&text, "%s: %s\n  %s\n", f.Topic, f.Result, f.Advice)
	}
	for _, f := range more {
		fmt.Fprintf(&text, "%s: %s\n", f.Topic, f.Result)
	}
	return text.String()
}

func maskAddr(a netip.AddrPort) string {
	b := a.Addr().AsSlice()
	if a.Addr().Is4() {
		return fmt.Sprintf("%d.x.x.x", b[0])
	}
	return fmt.Sprintf("%02x%02x:x:x:x:x:x:x:x", b[0], b[1])
}

func (r Report) findings(show func(netip.AddrPort) string) []Finding {
	address := found("not found", "Without it, only players on this LAN or a relay can reach you.")
	if r.External.IsValid() {
		address = found(show(r.External), "Players learn it from your invite, or when you join them.")
		if r.nat64 {
			address.Advice += " This network has only IPv6, so it is the address of its NAT64."
		} else if r.silent > 0 {
			address.Advice += " Not every STUN server answered, but UDP gets out."
		}
	}
	kind := found(string(r.Type), r.Meaning())
	kind.Problem = r.Type == NATSymmetric || r.Type == NATUDPBlocked ||
		r.Type == NATUnknown && !r.External.IsValid() && r.silence != silenceNotAsked
	return []Finding{
		address.on("External address"), kind.on("NAT type"), r.mappingFinding().on("Mapping"),
		r.filteringFinding().on("Filtering"), r.hairpinFinding().on("Hairpin"), r.doubleNATFinding().on("Double NAT"),
		r.ipv6Finding(show).on("IPv6"), r.portMappingFinding().on("Port mapping"), r.relayFinding().on("Relay"),
	}
}

func found(result, advice string) Finding { return Finding{Result: result, Advice: advice} }

func foundProblem(result, advice string) Finding {
	return Finding{Result: result, Advice: advice, Problem: true}
}

func (f Finding) on(topic string) Finding {
	f.Topic = topic
	return f
}

// untested explains what needs more than the STUN servers gave.
func (r Report) untested(advice string) Finding {
	if !r.External.IsValid() {
		advice = "This needs an answer from a STUN server."
	}
	return found("not tested", advice)
}

func (r Report) mappingFinding() Finding {
	switch {
	case r.Mapping == DependenceUntested:
		return r.untested("Too few STUN servers answered to show it. Muster tries every path anyway.")
	case r.Mapping == EndpointIndependent:
		return found(r.Mapping.String(), "Everyone sees you at the same port, which is what direct links need.")
	case r.SequentialPorts:
		return found(r.Mapping.String()+", ports in order", "Your port changes for each player but can be predicted, so most direct links still work.")
	default:
		return foundProblem(r.Mapping.String()+", random ports",
			"Direct links take longer, and fail with players who have the same problem. Turn on UPnP or NAT-PMP in your router, or use a relay.")
	}
}

func (r Report) filteringFinding() Finding {
	switch r.Filtering {
	case DependenceUntested:
		return r.untested("These STUN servers cannot test it. Muster tries every path anyway.")
	case EndpointIndependent:
		return found(r.Filtering.String(), "Anyone can reach a port that you have opened.")
	default:
		return found(r.Filtering.String(), "Nobody can reach you unasked, as in most homes, so Muster has both sides send at once.")
	}
}

func (r Report) hairpinFinding() Finding {
	switch {
	case r.Hairpin == CheckYes:
		return found("works", "Players behind the same NAT can reach each other at its outside address.")
	case r.Hairpin == CheckNo:
		return found("does not work", "Players in your home link over the LAN instead. One in another home who shares your outside address needs a relay.")
	case r.External.IsValid():
		return found("not needed", "There is no NAT in the way.")
	default:
		return r.untested("")
	}
}

func (r Report) doubleNATFinding() Finding {
	switch {
	case r.DoubleNAT == CheckYes:
		return foundProblem("yes", "Your router is itself behind a NAT, so ports that it opens are not public. "+
			"If you have two routers, put the outer one in bridge mode; otherwise ask your provider for a public IPv4 address or IPv6.")
	case r.DoubleNAT == CheckNo:
		return found("no", "Nothing further out hides your address.")
	case !r.External.IsValid():
		return r.untested("")
	default:
		return found("not known", "Compare the WAN address on your router's status page with the external address above: if they differ, there is a second NAT or a VPN.")
	}
}

func (r Report) ipv6Finding(show func(netip.AddrPort) string) Finding {
	switch r.IPv6 {
	case CheckYes:
		return found("works, as "+show(r.External6), "Links to other players with IPv6 need no NAT at all.")
	case CheckNo:
		return found("not available", "IPv4 is enough. If your provider offers IPv6, turning it on in the router gives links another way through.")
	default:
		return found("not tested", "None of the STUN servers has an IPv6 address. Muster tries IPv6 anyway.")
	}
}

func (r Report) portMappingFinding() Finding {
	const byHand = "forward the game's UDP port (49094 unless you changed it) to this computer by hand."
	switch m := r.mapped; {
	case r.External.IsValid() && !r.Translated:
		return found("not needed", "There is no NAT in the way.")
	case r.PortMapping == CheckUntested:
		return found("turned off", "Turn it on to let guests join by your invite alone.")
	case r.PortMapping == CheckYes:
		return found("works, by "+m.Protocol, "The router opens your port while you play, so guests can join by your invite alone.")
	case r.DoubleNAT == CheckYes && m.Err != nil:
		return found("not possible", "Your router has no public address to open a port on: see Double NAT.")
	case m.Err == nil:
		return found("granted by "+m.Protocol+", but not public", "It opens only the inner of your two NATs: see Double NAT.")
	case m.Protocol != "":
		return found("refused, by "+m.Protocol, "Allow this computer to map ports in the router's settings, or "+byHand)
	default:
		return found("not offered", "To let guests join by your invite alone, turn on UPnP or NAT-PMP in your router, or "+byHand)
	}
}

func (r Report) relayFinding() Finding {
	switch {
	case r.Relay == CheckUntested:
		f := found("none set", "Where no direct link works, another player relays. A relay that is always there comes from a TURN server, or from an address server that runs one.")
		f.Problem = r.Type == NATUDPBlocked
		return f
	case r.Relay == CheckNo && errors.As(r.relay.Err, new(*relay.Refusal)):
		return foundProblem("refused", "It gave no address: "+r.relay.Err.Error()+".")
	case r.Relay == CheckNo && errors.As(r.relay.Err, new(*netio.ProxyError)):
		return foundProblem("unreachable", "This network's proxy did not connect to it. Try another network.")
	case r.Relay == CheckNo:
		return foundProblem("unreachable", "It did not answer by any protocol. Links that cannot be made directly then need another player to relay.")
	case r.relay.Over == relay.UDP:
		return found("reachable over UDP", "It carries the links that cannot be made directly.")
	default:
		return found("reachable over "+string(r.relay.Over), "Games work this way, but a lost packet delays those behind it.")
	}
}
