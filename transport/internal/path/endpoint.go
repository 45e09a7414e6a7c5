// Package path finds the paths to each peer, proves them, and chooses the one that carries the link.
//
// A [Table] is one mesh's share of that work, and holds a [Finder] for each session. Packets, events and the
// time go in; [Action]s and a deadline come out. It owns no socket, goroutine, clock or lock, and knows nothing
// of admission, channels or what a link carries.
//
// A kind of path is a row of kinds, a case of Finder.kindOf, and candidates in sweep.go.
package path

import (
	"net/netip"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/relay"
)

// A Key is a player's public key.
type Key = [32]byte

// An Endpoint is one means of getting a packet to a peer, and of telling where one came from. It is one of:
// an address, with a socket or an allocation; a player who relays; or a mailbox. The zero Endpoint leads nowhere.
type Endpoint struct {
	Addr       netip.AddrPort
	Socket     SocketID
	Allocation Allocation
	Mailbox    *Mailbox

	via *Finder
	far relay.Tag
}

// An Allocation is an address of this mesh's on a relay server.
type Allocation interface {
	// Retired says that it has a successor, and Closed that it carries nothing more.
	Retired() bool
	Closed() bool
	// Stream says that the server is reached over TCP, and Web that it is on its HTTP port.
	Stream() bool
	Web() bool
}

// A Mailbox is where a signal goes: back by a Route that the mesh's caller named, or else to a player.
type Mailbox struct {
	Route string
	To    Key
}

// UDP is the endpoint that reaches an address from the game's port.
func UDP(to netip.AddrPort) Endpoint { return Endpoint{Socket: MainSocket, Addr: to} }

// Addressed reports whether packets from e name a source address, which may be forged.
func (e Endpoint) Addressed() bool { return e.Addr.IsValid() }

// InBand reports whether e could carry a link, which signals cannot.
func (e Endpoint) InBand() bool { return e.Addressed() || e.via != nil }

func (e Endpoint) web() bool { return e.Allocation != nil && e.Allocation.Web() }

// An Arrival is where a packet came from, and how many bytes may be sent back before the sender is proven.
type Arrival struct {
	From   Endpoint
	Credit int
}

// BehindNAT reports whether a could be the outside of a NAT.
func BehindNAT(a netip.AddrPort) bool { return a.Addr().Is4() && netio.IsPublic(a.Addr()) }

// A Kind is a class of path.
type Kind uint8

// The kinds of path.
const (
	None Kind = iota
	LAN
	Direct
	PlayerRelay
	ServerRelay
	WebRelay
)

// kinds ranks paths: one costs its round trip times quarters/4, plus a penalty. A relay must win clearly, as
// it spends a third party's bandwidth and fails with them.
var kinds = [...]struct {
	name     string
	shown    Kind
	relayed  bool
	quarters time.Duration
	penalty  time.Duration
}{
	None:        {name: "none"},
	LAN:         {"lan", LAN, false, 1, 0},
	Direct:      {"direct", Direct, false, 4, 2 * time.Millisecond},
	PlayerRelay: {"player-relay", PlayerRelay, true, 5, 10 * time.Millisecond},
	ServerRelay: {"server-relay", ServerRelay, true, 5, 25 * time.Millisecond},
	// The last choice: one lost segment holds up all that follows it.
	WebRelay: {"web-relay", ServerRelay, true, 5, 50 * time.Millisecond},
}

// Shown is the kind that a player is told.
func (k Kind) Shown() Kind { return kinds[k].shown }

func (k Kind) String() string {
	if int(k) < len(kinds) {
		return kinds[k].name
	}
	return "unknown"
}

func (k Kind) cost(rtt time.Duration) time.Duration {
	return rtt*kinds[k].quarters/4 + kinds[k].penalty
}
