package room

import (
	"crypto/hmac"
	"crypto/sha256"
	"math"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/text"
)

const (
	// AnyMatch stands for the match in the hello of a returning founder who was not playing one.
	AnyMatch = math.MaxUint64
	// maxArrivals lets a whole lobby arrive at once, twice over. More are refused.
	maxArrivals = 2 * MaxMembers
	// arrivalTime is longer than the hardest punch takes.
	arrivalTime = time.Minute
)

// An Applicant is someone whose handshake asks for admission.
type Applicant struct {
	Key   Key
	Hello []byte
	Addr  netip.Addr // zero for one who came through a carrier
	Local bool
}

// Judge says why an applicant must be refused. If it returns nil, the node expects a link to them.
func (n *Node) Judge(a Applicant) *Refusal {
	r, hello := n.room, new(Hello)
	switch {
	case proto.Unmarshal(a.Hello, hello) != nil:
		return Refuse(Code_INVALID, "the host could not read your request: update whichever game is older")
	case hello.Version != Version:
		return Refuse(Code_VERSION, "the host has lobby version %d and you have %d", Version, hello.Version)
	case r == nil:
		return &Refusal{Code: Code_NOT_HOST}
	case r.Banned(a.Key):
		return &Refusal{Code: Code_BANNED}
	case hello.Resume != 0 && (n.host != nil || !r.Dedicated):
		// The handshake has proved the key, and the key is the seat.
		if hello.Resume != r.GetMatch().GetId() && hello.Resume != AnyMatch || r.Known(a.Key) == nil {
			return Refuse(Code_INVALID, "that match is over, or you have no seat in it")
		}
	case n.host == nil:
		return &Refusal{Code: Code_NOT_HOST}
	case r.Member(a.Key) == nil:
		if refusal := n.host.gate.judge(n.now, r, a, hello); refusal != nil {
			return refusal
		}
	}
	n.peer(a.Key).err = nil
	return nil
}

// A gate decides on newcomers, and remembers those whom it has let in until they are linked. They take no seat
// before that, so one who never gets through keeps no one out.
type gate struct {
	arrivals map[Key]arrival
	guesses  guesses
}

type arrival struct {
	hello *Hello
	at    time.Time
}

func newGate() gate { return gate{arrivals: map[Key]arrival{}} }

func (g *gate) judge(now time.Time, r *Room, a Applicant, hello *Hello) (refusal *Refusal) {
	if r.Starter(a.Key) == nil {
		refusal = g.check(now, r, a, hello)
	}
	if refusal == nil {
		g.arrivals[a.Key] = arrival{hello, now}
	}
	return refusal
}

func (g *gate) check(now time.Time, r *Room, a Applicant, hello *Hello) *Refusal {
	invited := hmac.Equal(hello.Ticket, r.Ticket)
	byID := IDTicket([32]byte(r.Lobby), r.Id)
	byAddress := len(hello.Ticket) == 0 && (a.Local || !r.Renewed)
	if !invited && !byAddress && !hmac.Equal(hello.Ticket, byID[:]) {
		return &Refusal{Code: Code_EXPIRED}
	}
	if r.Locked {
		if len(hello.PasswordProof) == 0 {
			return &Refusal{Code: Code_PASSWORD_NEEDED}
		}
		right := hmac.Equal(hello.PasswordProof, PasswordProof(r.Password, a.Key, Key(r.Host)))
		if refusal := g.guesses.judge(guesser(a.Addr, invited), right, now); refusal != nil {
			return refusal
		}
	}
	if len(g.arrivals) >= maxArrivals {
		return &Refusal{Code: Code_THROTTLED}
	}
	return r.Vacancy(a.Key, hello.Spectate)
}

// IDTicket is the ticket of a guest who knows the game's ID.
func IDTicket(lobby [32]byte, id string) [ticketSize]byte {
	sum := sha256.Sum256(slices.Concat([]byte("muster game ID\x00"), lobby[:], []byte(text.Fold(id))))
	return [ticketSize]byte(sum[:])
}

func (g *gate) arriving(key Key) bool { return g.arrivals[key].hello != nil }

// arrive returns the hello of a guest who is now linked, or nil if none was expected.
func (g *gate) arrive(key Key) *Hello {
	defer delete(g.arrivals, key)
	return g.arrivals[key].hello
}

// expire returns those who are no longer expected.
func (g *gate) expire(t *timer) (late []Key) {
	for key, a := range g.arrivals {
		if t.elapsed(a.at, arrivalTime) {
			late = append(late, key)
			delete(g.arrivals, key)
		}
	}
	return late
}
