package transport

import (
	"net/netip"
	"time"

	"github.com/muster/muster/transport/internal/path"
)

// A Seat is a member's place in the roster, counted from zero.
type Seat int

// NoSeat is the seat of anyone whom [Mesh.SetMembers] has not named.
const NoSeat Seat = -1

// A Member is one entry of the roster.
type Member struct {
	Key  Key
	Seat Seat
	// Spectator marks a member who only watches. The mesh links it like any other.
	Spectator bool
}

// A Peer is a snapshot of what a mesh knows about another player.
type Peer struct {
	Key  Key
	Seat Seat
	// Spectator is [Member.Spectator]. Whoever takes a request that only players may make checks it.
	Spectator bool
	State     State
	// Epoch counts links to this peer, from 1. It grows when the peer restarts, or links again after a
	// timeout. No message crosses from one epoch to another.
	Epoch uint32
	Path  Path
	// Addr is the peer's address on a LAN or direct path.
	Addr netip.AddrPort
	// Via is the player who relays, on such a path.
	Via Key
	// Heard is when the last authentic packet came.
	Heard time.Time
	// Err says why the peer is [Down]: a [*GoodbyeError], [ErrTimeout], [ErrCutOff], a [*ViolationError] or an
	// [*UnreachableError].
	Err    error
	Health Health
}

// State is the condition of the link to a peer.
type State uint8

const (
	// Connecting means that there has been no link yet.
	Connecting State = iota
	// Linked means that messages flow.
	Linked
	// Searching means that the path has fallen silent and another is sought. No reliable message is lost.
	Searching
	// Down means that the link ended, or could not be made. A member is tried again, and stays Down until
	// it is Linked in a new epoch.
	Down
)

func (s State) String() string {
	return nameOf(s, "connecting", "linked", "searching", "down")
}

// Path is the kind of path that carries a link.
type Path uint8

const (
	PathNone        = Path(path.None)        // no path works
	PathLAN         = Path(path.LAN)         // within a local network, or one computer
	PathDirect      = Path(path.Direct)      // across the internet, with no relay
	PathPlayerRelay = Path(path.PlayerRelay) // through another player
	PathServerRelay = Path(path.ServerRelay) // through a TURN server
)

func (p Path) String() string { return path.Kind(p).String() }

func nameOf[T ~uint8](value T, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return "unknown"
}

// Stats counts what a mesh dropped, and what it carried for others.
type Stats struct {
	Malformed   uint64 // packets and signals that could not be parsed
	Unauthentic uint64 // those that belong to no link, or failed decryption
	Replayed    uint64 // authentic ones that had come before
	RateLimited uint64 // handshakes, queries and probes past the rate that a mesh allows
	Overflow    uint64 // requests, signals and relayed packets that found their queue full
	SendErrors  uint64 // packets that the system refused to send
	Relayed     uint64 // packets forwarded from one peer to another
}
