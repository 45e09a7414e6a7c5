package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/relay"
)

// An Obstacle is the network that stands between two players, as seen by one of them.
type Obstacle uint8

const (
	ObstacleUnknown         Obstacle = iota // nothing answered, and nothing measured says why
	ObstacleOurUDPBlocked                   // no STUN server answers this computer, nor any relay by UDP
	ObstacleTheirUDPBlocked                 // no STUN server answers theirs
	ObstacleOurNAT                          // this router picks a new port for each destination
	ObstacleTheirNAT                        // theirs does
	ObstacleBothNATs                        // both do
	ObstacleSharedNAT                       // both are behind one NAT, which does not turn packets back
	ObstacleLANFirewall                     // they are on this LAN, and still do not answer
	ObstacleOurIPv6Only                     // this computer cannot reach IPv4, and theirs has nothing else
	ObstacleTheirIPv6Only                   // the other way round
)

// String says what was observed, and what would remove the obstacle short of a relay.
func (o Obstacle) String() string {
	const elsewhere = "let a player on another network host"
	return nameOf(o,
		"nothing answered: check that the game is still running and its address is current, or ask for a new invite",
		"no STUN server answered, so your public address is unknown: try another STUN server or, if UDP is blocked here, another network",
		"no STUN server answered the other player, so their public address is unknown: they can try another STUN server or, if UDP is blocked there, another network",
		"your router uses a new port for every connection (symmetric NAT): turn on UPnP or forward the game's port there, or "+elsewhere,
		"the other player's router uses a new port for every connection (symmetric NAT): they can turn on UPnP or forward the game's port, or "+elsewhere,
		"both routers use a new port for every connection (symmetric NAT): turn on UPnP or forward the game's port on either, or "+elsewhere,
		"you share one public address, and no packet passed between you inside it: "+elsewhere,
		"the other computer is on this network but does not answer: allow the game through its firewall (on Windows, make the network Private), and turn off Wi-Fi client isolation",
		"your network has only IPv6, no NAT64 was found on it, and the other player has no IPv6 address: try another network, or have them turn IPv6 on",
		"the other player's network has only IPv6, and you have no IPv6 address: turn IPv6 on in your router, or have them try another network",
	)
}

// An UnreachableError says that no path to a peer was found.
type UnreachableError struct {
	Obstacle Obstacle
	// WrongKey is set if some other player answered at one of the addresses.
	WrongKey bool
	// Err is what ended the search, such as the error of a context.
	Err error

	relays string // why none made up for the obstacle
}

func (e *UnreachableError) Error() string {
	switch outright := e.Obstacle == ObstacleUnknown || e.Obstacle == ObstacleLANFirewall; {
	case outright && e.WrongKey:
		return "could not connect: a different player answers at that address; ask for a new invite"
	case outright:
		return "could not connect: " + e.Obstacle.String()
	}
	return "could not connect: " + e.Obstacle.String() + "; " + cmp.Or(e.relays, "only a relay would get round this")
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// A vantage is what one end knows of its own network.
type vantage struct {
	endpoint   punch.Endpoint
	interfaces []netio.Interface
	relays     relay.Status
	nat64      bool
}

func (m *Mesh) vantage() vantage {
	return vantage{m.paths.Local.Offer().Endpoint, m.paths.Local.Interfaces(), m.relays.Status(), netio.ByNAT64(m.config.Network)}
}

// families reports which kinds of address could lead beyond their own link.
func families(addrs []netip.Addr) (four, six bool) {
	for _, a := range addrs {
		four, six = four || a.Is4() && a.IsGlobalUnicast(), six || a.Is6() && netio.IsPublic(a)
	}
	return four, six
}

func ownFamilies(interfaces []netio.Interface) (four, six bool) {
	var addrs []netip.Addr
	for _, i := range interfaces {
		for _, p := range i.Addrs {
			addrs = append(addrs, p.Addr())
		}
	}
	return families(addrs)
}

// silent reports whether nothing on the internet has answered this end's UDP.
func (v vantage) silent() bool {
	return v.endpoint.Mapping == punch.Blocked && v.relays.Over != relay.UDP
}

// diagnose names what was observed that would keep a peer with these addresses out of direct reach.
func (v vantage) diagnose(peer punch.Endpoint, addrs []netip.AddrPort) Obstacle {
	var ips []netip.Addr
	for _, a := range addrs {
		ips = append(ips, a.Addr())
	}
	onLink := slices.ContainsFunc(ips, func(a netip.Addr) bool {
		_, ok := netio.OnLink(v.interfaces, a)
		return ok && !netio.IsLocal(v.interfaces, a)
	})
	own := v.endpoint
	ours4, ours6 := ownFamilies(v.interfaces)
	theirs4, theirs6 := families(append(ips, peer.Public.Addr()))
	ours4 = ours4 || v.nat64
	// Most homes use one of a few subnets, so an address on ours means little if the public ones differ.
	shared := own.Public.IsValid() && own.Public.Addr() == peer.Public.Addr()
	switch {
	case onLink && (shared || !peer.Public.IsValid() && peer.Mapping != punch.Blocked),
		onLink && own.Mapping == punch.Blocked && peer.Mapping == punch.Blocked:
		return ObstacleLANFirewall
	case shared:
		return ObstacleSharedNAT
	case !ours4 && ours6 && theirs4 && !theirs6:
		return ObstacleOurIPv6Only
	case ours4 && !ours6 && !theirs4 && theirs6:
		return ObstacleTheirIPv6Only
	case v.silent():
		return ObstacleOurUDPBlocked
	case peer.Mapping == punch.Blocked:
		return ObstacleTheirUDPBlocked
	case own.Mapping.Hard() && peer.Mapping.Hard():
		return ObstacleBothNATs
	case own.Mapping.Hard():
		return ObstacleOurNAT
	case peer.Mapping.Hard():
		return ObstacleTheirNAT
	}
	return ObstacleUnknown
}

// aboutRelays says why no relay carries a link.
func (v vantage) aboutRelays() string {
	switch s := v.relays; {
	case s.Held:
		return "your relay works, but the other player did not get through to it"
	case s.Err != nil:
		return fmt.Sprintf("the relay could not be used (%v)", s.Err)
	case s.Offered:
		return "the relay has not answered"
	}
	return "a relay would get round this, and none is on offer"
}

// unreachable explains why no path to a peer was found.
func (v vantage) unreachable(peer punch.Endpoint, addrs []netip.AddrPort, wrongKey bool, cause error) *UnreachableError {
	return &UnreachableError{Obstacle: v.diagnose(peer, addrs), WrongKey: wrongKey, Err: cause, relays: v.aboutRelays()}
}

// Diagnose returns the obstacle that what is known of both networks puts in the way of any link that is
// not relayed, or [ObstacleUnknown] if nothing does. It sends nothing.
func (m *Mesh) Diagnose(c Contact) Obstacle {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch o := m.vantage().diagnose(c.endpoint(), c.Addrs); {
	case o == ObstacleOurIPv6Only, o == ObstacleTheirIPv6Only:
		return o
	case c.Hint.open():
		return ObstacleUnknown
	case o == ObstacleOurUDPBlocked, o == ObstacleTheirUDPBlocked:
		return o
	case o == ObstacleBothNATs && !m.paths.Local.Forwarded():
		return o
	}
	return ObstacleUnknown
}

// Isolation returns what is known to keep most of the internet from reaching this mesh, or nil. It is for
// a host to read before sending an invite.
func (m *Mesh) Isolation() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.vantage()
	four, six := ownFamilies(v.interfaces)
	switch {
	case v.relays.Held || m.config.LANOnly || slices.ContainsFunc(m.contact().Addrs, path.BehindNAT):
		return nil
	case six && !four && !v.nat64:
		return errors.New("your network has only IPv6 and no NAT64 was found on it, so only players who have IPv6 can join; " + v.aboutRelays())
	case v.silent():
		return errors.New("no STUN server answered, so your public address is unknown, and players beyond this network may not get through by ID or invite; " + v.aboutRelays())
	}
	return nil
}
