package room

import (
	"crypto/hmac"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/text"
)

// maxAnswers is how many challenges a guest answers in one attempt to join, whoever sets them. Each gives someone
// who poses as a host one guess at the password.
const maxAnswers = 5

// A Guest makes the hellos of one attempt to join. It is safe for concurrent use.
type Guest struct {
	Self           Key
	Name, Password string
	Spectate       bool
	// Resume is the match to return to, or 0.
	Resume uint64

	mu      sync.Mutex
	answers int
}

// A Callee is a host, as far as a guest knows it.
type Callee struct {
	Key   Key
	Lobby directory.Key // zero if the host was found by its address
	// Tickets are those that the guest holds, if any.
	Tickets [][]byte
	// Pinned is set if Key comes from an invite, so that nobody else can read the hello.
	Pinned bool
	// Salt is that invite's, which may be nil: see [Room.ForeignSalt].
	Salt []byte
}

// Hello returns what to say to a host. last is its refusal of the hello before, or nil. Hello returns nil if that
// was a challenge that cannot be answered.
func (g *Guest) Hello(to Callee, last *Refusal) []byte {
	hello := &Hello{Version: Version, Resume: g.Resume}
	if g.Resume != 0 {
		return Encode(hello)
	}
	hello.Name, hello.Spectate, hello.HasPassword = g.Name, g.Spectate, g.Password != ""
	if to.Lobby != (directory.Key{}) {
		hello.Lobby = to.Lobby[:ticketSize]
	}
	for _, ticket := range to.Tickets {
		hello.Tickets = append(hello.Tickets, proof(ticket, g.Self, to.Key))
	}
	switch {
	case last != nil && last.Code == Code_CHALLENGE:
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.answers++; g.answers > maxAnswers || !answerChallenge(hello, last.Reason, g.Password, g.Self, to.Key) {
			return nil
		}
	case last == nil && to.Pinned && hello.HasPassword:
		// A reply code carries one message, which leaves no room for an exchange.
		hello.Session = to.Salt
		hello.PasswordProof = proof(stretch(g.Password, hello.salt(to.Lobby[:])), g.Self, to.Key)
	}
	return Encode(hello)
}

// proof shows one host that one guest knows a secret, and is of no use to anyone else.
func proof(secret []byte, guest, host Key) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(guest[:])
	mac.Write(host[:])
	return mac.Sum(nil)[:12]
}

// IDTicket is the ticket of a guest who knows the game's ID.
func IDTicket(lobby [32]byte, id string) [ticketSize]byte {
	sum := sha256.Sum256(slices.Concat([]byte("muster game ID\x00"), lobby[:], []byte(text.Fold(id))))
	return [ticketSize]byte(sum[:])
}
