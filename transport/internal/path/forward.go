package path

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/relay"
)

// A player relays at most this many bytes a second for each peer, in bursts of relayBurst.
const relayRate, relayBurst = 4 << 20, 1 << 20

func tag(k Key) relay.Tag { return relay.Tag(k[:]) }

// canRelay reports whether frames can be sent to the peer. They never nest.
func (f *Finder) canRelay() bool { return f.active != nil && f.active.endpoint.via == nil }

// Toward returns the endpoint that reaches another player through this one, or zero if this one cannot relay.
func (f *Finder) Toward(to Key) Endpoint {
	if !f.canRelay() {
		return Endpoint{}
	}
	return Endpoint{via: f, far: tag(to)}
}

// Intermediaries returns up to n endpoints that lead to a player through others whose own links work. The first
// is through the lowest seat, who is likeliest to know everyone; turn rotates through the rest, the nearest first.
func (t *Table) Intermediaries(to Key, turn, n int) []Endpoint {
	var all []Endpoint
	for _, f := range t.finders {
		if f.key != to && f.canRelay() && !f.Role.Leaving && !f.suspect {
			all = append(all, f.Toward(to))
		}
	}
	if len(all) <= n {
		return all
	}
	slices.SortStableFunc(all, func(a, b Endpoint) int { return cmp.Compare(uint(a.via.Role.Seat), uint(b.via.Role.Seat)) })
	chosen, rest := all[:1:1], all[1:]
	slices.SortStableFunc(rest, func(a, b Endpoint) int { return cmp.Compare(a.via.active.cost(), b.via.active.cost()) })
	for i := range n - 1 {
		chosen = append(chosen, rest[(turn*(n-1)+i)%len(rest)])
	}
	return chosen
}

// Wrap returns what to send, and where, for a packet to reach an endpoint. It is good until the next call.
func (t *Table) Wrap(to Endpoint, packet []byte) (Endpoint, []byte) {
	switch {
	case to.via == nil:
		return to, packet
	case !to.via.canRelay() || len(packet) == 0:
		return Endpoint{}, nil
	}
	t.frame = relay.AppendFrame(t.frame[:0], relay.TypeForward, to.far, packet)
	return to.via.active.endpoint, t.frame
}

// ReceiveFrame passes a packet on to another peer, or returns one that was passed on, with its endpoint. Frames
// are not authenticated, as what they hold is; they count only on a proven path.
func (t *Table) ReceiveFrame(now time.Time, from Endpoint, frame []byte) (Endpoint, []byte, error) {
	far, packet, ok := relay.ParseFrame(frame)
	switch p := t.sources[from]; {
	case !ok:
		return from, nil, handshake.ErrMalformed
	case p == nil || !p.proven():
		return from, nil, handshake.ErrUnauthentic
	case frame[0] == relay.TypeForwarded:
		return Endpoint{via: p.finder, far: far}, packet, nil
	case !t.config.NoRelay:
		t.forward(now, p.finder, far, packet)
	}
	return from, nil, nil
}

func (t *Table) forward(now time.Time, from *Finder, to relay.Tag, packet []byte) {
	switch i := slices.IndexFunc(t.finders, func(f *Finder) bool { return tag(f.key) == to && f != from && f.canRelay() }); {
	case i < 0:
	case from.forwards.AllowN(now, len(packet)):
		t.Counts.Relayed++
		t.frame = relay.AppendFrame(t.frame[:0], relay.TypeForwarded, tag(from.key), packet)
		t.out.send(t.finders[i].active.endpoint, t.frame, 0)
	default:
		t.Counts.Overflow++
	}
}
