package wire

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/muster/muster/transport"
)

// A TurnNo numbers a turn, or counts turns. A turn is a tick of the protocol. Turns go on while the
// match is paused and the game's ticks do not, so that drops and rejoins work the same in a pause.
type TurnNo int64

// An Action is what a part does beside carrying orders.
type Action uint8

const (
	ActHold Action = 1 << iota // the data is the new held state, even if empty
	ActPause
	ActResume
	ActSurrender
	ActStop
	allActions = 1<<iota - 1
)

// A Part is what one player contributes to one turn. A player who does nothing has no part. Its data never changes.
type Part struct {
	Seat transport.Seat
	At   TurnNo // the turn that it was made for; under a leader it may land in a later one
	Acts Action
	Data []byte
}

func (p *Part) walk(c *coder) {
	c.seat(&p.Seat)
	c.require(p.Seat != ServerSeat)
	c.turnNo(&p.At)
	p.walkBody(c)
}

// walkBody spends one byte on the size of a short order that has no action.
func (p *Part) walkBody(c *coder) {
	head := len(p.Data) << 1
	if p.Acts != 0 {
		head |= 1
	}
	number(c, &head, MaxInput<<1|1)
	if head&1 == 1 {
		number(c, &p.Acts, allActions)
	}
	c.raw(&p.Data, head>>1)
}

// Weight estimates the encoded size of parts.
func Weight(parts []Part) int {
	total := 0
	for _, p := range parts {
		total += len(p.Data) + 6
	}
	return total
}

// A Turn is one entry of the log, the only thing that changes a match. It never changes once made.
type Turn struct {
	Reseats bool // from this turn on, the players are roster
	Roster  Seats
	Parts   []Part // in order of seat, then of time
}

func (t *Turn) walk(c *coder) {
	head := len(t.Parts) << 1
	if t.Reseats {
		head |= 1
	}
	number(c, &head, maxParts<<1|1)
	if c.reading {
		t.Reseats = head&1 == 1
	}
	if t.Reseats {
		number(c, &t.Roster, PlayerSeats)
	}
	for i := 0; i < head>>1 && !c.failed; i++ {
		if c.reading {
			t.Parts = append(t.Parts, Part{})
		}
		t.Parts[i].walk(c)
	}
}

func (t Turn) Sum() uint64 {
	if !t.Reseats && len(t.Parts) == 0 {
		return 0
	}
	return xxh3.Hash(Encode(nil, &t))
}

// Of returns the turn with one seat's parts only.
func (t Turn) Of(seat transport.Seat) Turn {
	return Turn{Parts: slices.DeleteFunc(slices.Clone(t.Parts), func(p Part) bool { return p.Seat != seat })}
}

// A Span is consecutive turns.
type Span struct {
	From  TurnNo
	Turns []Turn
}

func (s *Span) walk(c *coder) {
	c.turnNo(&s.From)
	list(c, &s.Turns, maxTurns, (*Turn).walk)
}

func (s Span) End() TurnNo { return s.From + TurnNo(len(s.Turns)) }

// Between returns as much of [from, to) as s has. The result shares s's storage.
func (s Span) Between(from, to TurnNo) Span {
	from = min(max(from, s.From), s.End())
	to = min(max(to, from), s.End())
	return Span{from, s.Turns[from-s.From : to-s.From : to-s.From]}
}

// Extend appends what more has beyond the end of s, unless that would leave a gap.
func (s *Span) Extend(more Span) {
	if more.From <= s.End() {
		s.Turns = append(s.Turns, more.Between(s.End(), more.End()).Turns...)
	}
}

// Forget drops the turns before from.
func (s *Span) Forget(from TurnNo) {
	if from = min(from, s.End()); from > s.From {
		s.Turns, s.From = s.Turns[from-s.From:], from
	}
}

// A Stream is one player's input that is not in the log yet.
type Stream struct {
	Next  TurnNo // every turn before this one is known: it has a part below, or had none
	Parts []Part
}

func (s *Stream) walk(c *coder) {
	c.turnNo(&s.Next)
	list(c, &s.Parts, maxParts, (*Part).walk)
}

// Extend takes the parts of the turns [from, to), unless that would leave a gap. It reports whether any turn was new.
func (s *Stream) Extend(from, to TurnNo, parts []Part) bool {
	if from > s.Next || to <= s.Next {
		return false
	}
	for _, p := range parts {
		if p.At >= s.Next && p.At < to {
			s.Parts = append(s.Parts, p)
			s.Next = p.At + 1
		}
	}
	s.Next = to
	return true
}

// Take removes the parts made for turns up to t, as many as fit in one turn, and appends them to dst.
func (s *Stream) Take(dst []Part, t TurnNo) []Part {
	const most = maxParts / Slots
	for size, taken := 0, 0; len(s.Parts) > 0 && s.Parts[0].At <= t && taken < most; taken++ {
		if size += len(s.Parts[0].Data); size > MaxInput {
			break
		}
		dst, s.Parts = append(dst, s.Parts[0]), s.Parts[1:]
	}
	return dst
}

// Since returns those of parts, which are in order of time, that were made for turn t or later.
func Since(parts []Part, t TurnNo) []Part {
	for len(parts) > 0 && parts[0].At < t {
		parts = parts[1:]
	}
	return parts
}
