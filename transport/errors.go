package transport

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// ErrClosed is returned by a mesh or channel that has been closed.
	ErrClosed = errors.New("the connection is closed")
	// ErrTimeout is why a link ends when its peer falls silent.
	ErrTimeout = errors.New("nothing more was heard from the player")
	// ErrCutOff is why a link ends on account of an [Outage]. It is also an [ErrTimeout].
	ErrCutOff error = cutOffError{}
	// ErrFull is returned by [Channel.TrySend] when the peer has not yet taken earlier messages.
	ErrFull = errors.New("the send queue is full")
	// ErrNoPeer is returned for a key that is unknown or [Down].
	ErrNoPeer = errors.New("there is no link to that player")
	// ErrTooLarge is wrapped by errors that name the limit that was passed.
	ErrTooLarge = errors.New("too large")
	// ErrBadSignal is returned by [Mesh.HandleSignal].
	ErrBadSignal = errors.New("the signal is damaged, or was made for another player")
	// ErrChannelOpen is returned by [Mesh.Open] for a name that is in use.
	ErrChannelOpen = errors.New("a channel of that name is already open")
)

type cutOffError struct{}

func (cutOffError) Error() string { return "this computer was out of touch with everyone for too long" }
func (cutOffError) Unwrap() error { return ErrTimeout }

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%s is %w: %d bytes, and the limit is %d", what, ErrTooLarge, size, limit)
}

// A RefusedError carries what the other side gave to [Request.Refuse].
type RefusedError struct {
	Code   uint8
	Reason string
}

func (e *RefusedError) Error() string {
	if e.Reason == "" {
		return "the host refused to let you in"
	}
	return e.Reason
}

// A MismatchError says that the other side runs different software.
type MismatchError struct {
	// What differs: "protocol", "application" or "rules".
	What         string
	Ours, Theirs string
}

func (e *MismatchError) Error() string {
	if e.What == "application" {
		return fmt.Sprintf("the other side runs a different game: %q, and this is %q; start the same game on both", e.Theirs, e.Ours)
	}
	return fmt.Sprintf("the other side has %s version %q, and this is version %q; update whichever is older", e.What, e.Theirs, e.Ours)
}

// A GoodbyeError says that the peer ended the link. Reason is what it gave to [Mesh.Disconnect], and empty
// if it simply left.
type GoodbyeError struct{ Reason string }

func (e *GoodbyeError) Error() string {
	if e.Reason == "" {
		return "the player left"
	}
	return "the other side disconnected: " + e.Reason
}

// A ViolationError says that the peer broke the protocol, and was disconnected for it.
type ViolationError struct{ Reason string }

func (e *ViolationError) Error() string {
	return "the player was disconnected for breaking the protocol: " + e.Reason
}

// An Obstacle is the network that stands between two players, as seen by one of them.
type Obstacle uint8

const (
	ObstacleUnknown         Obstacle = iota // nothing answered, and nothing measured says why
	ObstacleOurUDPBlocked                   // this network lets no UDP out
	ObstacleTheirUDPBlocked                 // theirs lets none out
	ObstacleOurNAT                          // this router picks a new port for each destination
	ObstacleTheirNAT                        // theirs does
	ObstacleBothNATs                        // both do
	ObstacleSharedNAT                       // both are behind one NAT, which does not turn packets back
	ObstacleLANFirewall                     // they are on this LAN, and still do not answer
)

// String names the obstacle and what would remove it.
func (o Obstacle) String() string {
	const relay = "use an address server with a relay, or let a player on another network host"
	return nameOf(o,
		"nothing answered: check that the game is still running and its address is current, or ask for a new invite",
		"no STUN server answered, so your network probably blocks UDP: try another network, or use an address server with a relay",
		"the other player's network probably blocks UDP: they can try another network, or you can both use an address server with a relay",
		"your router uses a new port for every connection (symmetric NAT): turn on UPnP or forward the game's port there, "+relay,
		"the other player's router uses a new port for every connection (symmetric NAT): they can turn on UPnP or forward the game's port, or you can "+relay,
		"both routers use a new port for every connection (symmetric NAT): turn on UPnP or forward the game's port on either, "+relay,
		"you share one public address, and its NAT does not pass packets between its own customers: "+relay,
		"the other computer is on this network but does not answer: allow the game through its firewall (on Windows, make the network Private), and turn off Wi-Fi client isolation",
	)
}

// An UnreachableError says that no path to a peer was found.
type UnreachableError struct {
	Obstacle Obstacle
	// WrongKey is set if some other player answered at one of the addresses.
	WrongKey bool
	// Err is what ended the search, such as the error of a context.
	Err error
}

func (e *UnreachableError) Error() string {
	if e.WrongKey && (e.Obstacle == ObstacleUnknown || e.Obstacle == ObstacleLANFirewall) {
		return "could not connect: a different player answers at that address; ask for a new invite"
	}
	return "could not connect: " + e.Obstacle.String()
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// printable makes text from a peer safe to show, and cuts it to at most limit bytes.
func printable(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return -1
		}
		return r
	}, s)
	for len(s) > limit {
		_, size := utf8.DecodeLastRuneInString(s)
		s = s[:len(s)-size]
	}
	return s
}
