package wire

import (
	"iter"
	"math/bits"

	"github.com/muster/muster/transport"
)

const (
	// ServerSeat stands for a dedicated server inside the protocol. No Game ever sees it.
	ServerSeat transport.Seat = transport.MaxMembers
	Slots                     = int(ServerSeat) + 1
)

// A Seats has one bit for each seat.
type Seats uint64

const PlayerSeats = Seats(1)<<ServerSeat - 1

// Only returns the set of one seat, or the empty set for NoSeat.
func Only(seat transport.Seat) Seats {
	if seat < 0 {
		return 0
	}
	return 1 << seat
}

func (s Seats) Has(seat transport.Seat) bool { return s&Only(seat) != 0 }
func (s Seats) Covers(t Seats) bool          { return t&^s == 0 }
func (s Seats) Count() int                   { return bits.OnesCount64(uint64(s)) }

// Rank returns how many of the set are below seat.
func (s Seats) Rank(seat transport.Seat) int { return (s & (Only(seat) - 1)).Count() }

func (s Seats) Lowest() transport.Seat {
	if s == 0 {
		return transport.NoSeat
	}
	return transport.Seat(bits.TrailingZeros64(uint64(s)))
}

func (s Seats) All() iter.Seq[transport.Seat] {
	return func(yield func(transport.Seat) bool) {
		for rest := s; rest != 0 && yield(rest.Lowest()); rest &= rest - 1 {
		}
	}
}

// List returns the players in the set, in order.
func (s Seats) List() []transport.Seat {
	var seats []transport.Seat
	for seat := range (s & PlayerSeats).All() {
		seats = append(seats, seat)
	}
	return seats
}

// Carries reports whether s is a majority of voters. A tie goes to the side with the lowest seat,
// so any two sets that carry the same voters have a seat in common.
func (s Seats) Carries(voters Seats) bool {
	ayes, noes := (s & voters).Count(), (voters &^ s).Count()
	return ayes > noes || ayes == noes && s.Has(voters.Lowest())
}
