package room

import (
	"bytes"
	"crypto/hmac"
	"math"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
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
	Local bool       // Addr is on one of this computer's own networks
	// Vouched is set if the host has pasted this applicant's reply code, which answers a knock.
	Vouched bool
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
	case len(hello.Lobby) > 0 && !bytes.HasPrefix(r.Lobby, hello.Lobby) && !bytes.HasPrefix(n.lobby[:], hello.Lobby):
		return &Refusal{Code: Code_ENDED}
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
	lock     lock
	knocks   knocks
}

type arrival struct {
	hello  *Hello
	at     time.Time
	local  bool // it was let in for being on the LAN, which only its link can prove
	member bool // of the group, who watches if there is no seat
}

func newGate() gate {
	return gate{arrivals: map[Key]arrival{}, lock: lock{trials: map[Key]trial{}}, knocks: newKnocks()}
}

// A credential is the best that a hello's tickets show.
type credential int

const (
	noTicket credential = iota
	voidTicket
	earlierInvite
	gameID
	currentInvite
	groupMember
)

func credentialOf(r *Room, guest Key, hello *Hello) credential {
	holds := func(ticket []byte) bool {
		want := proof(ticket, guest, Key(r.Host))
		return slices.ContainsFunc(hello.Tickets, func(got []byte) bool { return hmac.Equal(got, want) })
	}
	knows := func(id string) bool {
		ticket := IDTicket([32]byte(r.Lobby), id)
		return id != "" && holds(ticket[:])
	}
	switch {
	case r.Group.entry(guest).Belongs(), r.Group != nil && holds(r.Group.pass()):
		return groupMember
	case len(hello.Tickets) == 0:
		return noTicket
	case holds(r.Ticket):
		return currentInvite
	case knows(r.Id), knows(r.Code):
		return gameID
	case slices.ContainsFunc(r.EarlierTickets, holds), slices.ContainsFunc(r.Group.GetPasses(), holds):
		return earlierInvite
	case hello.Lobby == nil: // passes, of which this host has yet to hear
		return noTicket
	}
	return voidTicket
}

func (g *gate) judge(now time.Time, r *Room, a Applicant, hello *Hello) *Refusal {
	if r.Starter(a.Key) != nil {
		g.arrivals[a.Key] = arrival{hello: hello, at: now}
		return nil
	}
	shown := credentialOf(r, a.Key, hello)
	if shown == voidTicket {
		return &Refusal{Code: Code_EXPIRED}
	}
	member := shown == groupMember
	if r.Locked && !member {
		if refusal := g.lock.judge(now, r, a, hello, guesser(a.Addr, shown == currentInvite)); refusal != nil {
			return refusal
		}
	}
	if len(g.arrivals) >= maxArrivals {
		return &Refusal{Code: Code_THROTTLED}
	}
	if refusal := r.Vacancy(a.Key, hello.Spectate || member || hello.Rival); refusal != nil {
		return refusal
	}
	addressSuffices := r.Public || (r.Open || r.Locked) && !r.Renewed
	entitled := shown >= currentInvite || a.Vouched || !r.Guarded && (shown == gameID || shown == noTicket && addressSuffices)
	local := !entitled && !r.Guarded && a.Local
	// One who was missing is no newcomer, unless all that is known of them is a member's word.
	if !entitled && !local && r.Known(a.Key).GetSession() == 0 {
		if answer := g.knocks.knock(now, a.Key, guesser(a.Addr, shown != noTicket), hello); answer != Code_OK {
			return &Refusal{Code: answer}
		}
	}
	delete(g.lock.trials, a.Key)
	g.arrivals[a.Key] = arrival{hello, now, local, member}
	return nil
}

func (g *gate) arriving(key Key) bool { return g.arrivals[key].hello != nil }

// arrive returns the arrival of a guest who is now linked as they must be, or else one with no hello.
func (g *gate) arrive(p *peer) arrival {
	a := g.arrivals[p.key]
	if a.local && !p.local {
		return arrival{}
	}
	g.forget(p.key)
	return a
}

func (g *gate) forget(key Key) { delete(g.arrivals, key) }

// expire returns those who are no longer expected.
func (g *gate) expire(t *timer) (late []Key) {
	g.knocks.expire(t)
	for key, a := range g.arrivals {
		if t.elapsed(a.at, arrivalTime) {
			late = append(late, key)
			delete(g.arrivals, key)
		}
	}
	return late
}
