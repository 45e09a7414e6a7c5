package roster

import (
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

// A Peer is what is known of another computer. Only the Roster changes it.
type Peer struct {
	Key      transport.Key
	Seat     transport.Seat // by its key, never by its word
	MeshSeat transport.Seat
	Link     Quality
	MayPlay  bool // the mesh does not mark it as a spectator
	Said     wire.Presence
	Heard    time.Duration
	Greeted  bool // Said came over the current link
	Goodbye  *wire.Goodbye

	linked     bool
	hungUp     bool      // its mesh said goodbye
	sawGoodbye bool      // ours
	ended      [8]uint64 // its last incarnations, newest first
}

// Left reports whether the peer has gone on purpose.
func (p *Peer) Left() bool { return p.Goodbye != nil || p.hungUp }

// Quality is how good a link is.
type Quality struct {
	RTT, Jitter time.Duration
	Loss        float64
	Room        float64 // bytes a second that may be sent, or 0 if that is not known
	Silent      bool    // nothing is coming over it at the moment
}

// Repeats returns how many more times each packet is sent before the next: enough that all its copies are seldom
// lost, as far as the link has room.
func (q Quality) Repeats(rate wire.Rate) int {
	const (
		rareLoss   = 0.007 // two in a row are then lost once in ten minutes
		packetRoom = 60    // bytes: half as much again as an ordinary packet, without IP and UDP
	)
	repeats := 2
	if q.Loss == 0 {
		return 0
	} else if q.Loss < rareLoss {
		repeats = 1
	}
	if q.Room > 0 {
		repeats = min(repeats, max(int(q.Room/packetRoom/float64(rate))-1, 0))
	}
	return repeats
}

// Cost rates a link as a round trip. One packet in ten lost is as bad as another 150 ms.
func (q Quality) Cost() time.Duration {
	return q.RTT + 2*q.Jitter + time.Duration(q.Loss*float64(1500*time.Millisecond))
}

func (r *Roster) add(key transport.Key, seat transport.Seat) *Peer {
	p := &Peer{Key: key, Seat: seat}
	r.peers, r.byKey[key] = append(r.peers, p), p
	return p
}

// LinkUp notes a new link, and returns its peer, or nil if that is none of this one's business.
func (r *Roster) LinkUp(key transport.Key, meshSeat transport.Seat) *Peer {
	p := r.byKey[key]
	if p == nil && r.IsClient() {
		return nil
	}
	if p == nil {
		p = r.add(key, transport.NoSeat)
	}
	p.MeshSeat, p.linked, p.hungUp, p.Greeted = meshSeat, true, false, false
	return p
}

// LinkDown notes that a link has ended. Only the log drops a player, so a seat's peer is remembered.
func (r *Roster) LinkDown(p *Peer, goodbye bool) {
	if p.linked, p.hungUp = false, goodbye; p.Seat == transport.NoSeat {
		delete(r.byKey, p.Key)
		r.peers = slices.DeleteFunc(r.peers, func(q *Peer) bool { return q == p })
	}
}

// SetQuality notes what the mesh says of a peer and its link.
func (r *Roster) SetQuality(key transport.Key, meshSeat transport.Seat, spectator bool, q Quality) {
	if p := r.byKey[key]; p != nil {
		p.MeshSeat, p.MayPlay, p.Link = meshSeat, !spectator, q
	}
}

// Hear notes that p has given a sign of life.
func (r *Roster) Hear(now time.Duration, p *Peer) { p.Heard = now }

// OnPresence takes what p says of itself. It reports whether p is a new incarnation, and whether these are
// its first words on this link or in that incarnation.
func (r *Roster) OnPresence(now time.Duration, p *Peer, m *wire.Presence) (reborn, greeting bool) {
	if reborn = m.Incarnation != p.Said.Incarnation; reborn {
		copy(p.ended[1:], p.ended[:])
		p.ended[0], p.Goodbye = p.Said.Incarnation, nil
	}
	greeting = reborn || !p.Greeted
	p.Said, p.Greeted, p.Heard = *m, true, now
	return reborn, greeting
}

// OnGoodbye takes and acknowledges p's last message.
func (r *Roster) OnGoodbye(p *Peer, m *wire.Goodbye) {
	if r.Send(p, wire.ChannelControl, &wire.GoodbyeAck{}); p.Greeted {
		p.Goodbye = m
	}
}

// OnGoodbyeAck notes that p has heard this peer's.
func (r *Roster) OnGoodbyeAck(p *Peer) { p.sawGoodbye = true }

// Parted reports whether everyone who is still there has heard this peer's goodbye, and so all before it.
func (r *Roster) Parted() bool {
	return !slices.ContainsFunc(r.peers, func(p *Peer) bool { return p.linked && p.Greeted && p.Goodbye == nil && !p.sawGoodbye })
}

// Present reports whether p is running this match and can be talked to.
func (r *Roster) Present(p *Peer) bool {
	return p.linked && p.Greeted && p.Goodbye == nil && p.Said.Setup == r.Setup
}

// Hears reports whether p is present, and packets are coming from it.
func (r *Roster) Hears(p *Peer) bool { return r.Present(p) && !p.Link.Silent }

// Links returns the seats that this peer hears.
func (r *Roster) Links() wire.Seats { return r.Where(r.Hears) }

// Where returns the seats of the peers for which is holds.
func (r *Roster) Where(is func(*Peer) bool) (seats wire.Seats) {
	for _, p := range r.peers {
		if is(p) {
			seats |= wire.Only(p.Seat)
		}
	}
	return seats
}

// AssignSeat gives a newcomer its seat on the mesh or, if that has been another's in this match, an unused one.
func (r *Roster) AssignSeat(p *Peer) {
	seat := p.MeshSeat
	if !wire.PlayerSeats.Has(seat) || r.bySeat[seat] != nil {
		seat = transport.Seat(slices.Index(r.bySeat[:wire.ServerSeat], nil))
	}
	if seat != transport.NoSeat {
		p.Seat, r.bySeat[seat] = seat, p
	}
}
