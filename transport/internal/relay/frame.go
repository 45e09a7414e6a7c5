// Package relay carries sealed packets through a third party: another player, or a TURN server. It cannot
// read what it carries. A [Client] speaks TURN with no socket or clock, and a [Pool] drives a few of them.
//
// Between players, a packet travels in a frame:
//
//	C8 forward    to:8   | packet     from the sender to the player who relays
//	C9 forwarded  from:8 | packet     from that player to the receiver
package relay

// The first byte of each kind of frame.
const (
	TypeForward   = 0xC8
	TypeForwarded = 0xC9
)

// Overhead is the most that relaying adds to a packet: a frame, inside a TURN indication for an IPv6
// address, with padding.
const Overhead = 64

// A Tag names a player in a frame: the start of its key.
type Tag [8]byte

// AppendFrame wraps a packet.
func AppendFrame(dst []byte, kind byte, player Tag, packet []byte) []byte {
	return append(append(append(dst, kind), player[:]...), packet...)
}

// ParseFrame unwraps a packet, which is never empty.
func ParseFrame(frame []byte) (player Tag, packet []byte, ok bool) {
	const header = 1 + len(Tag{})
	if len(frame) <= header {
		return Tag{}, nil, false
	}
	return Tag(frame[1:]), frame[header:], true
}
