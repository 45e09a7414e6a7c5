package lobby

import (
	"crypto/hmac"
	"crypto/sha256"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// maxArrivals lets a whole lobby arrive at once, twice over. More are refused with ErrThrottled.
	maxArrivals = 2 * MaxMembers
	// arrivalTime is longer than the hardest punch takes.
	arrivalTime = time.Minute
)

// An arrival is a guest who was admitted and is not linked yet. They take no seat until they are, so one
// who never gets through keeps no one out.
type arrival struct {
	hello *room.Hello
	at    time.Time
}

func (l *Lobby) accept() {
	for {
		req, err := l.mesh.Accept(l.ctx)
		if err != nil {
			return
		}
		l.post(func() { l.admit(req, time.Now()) })
	}
}

func (l *Lobby) admit(req *transport.Request, now time.Time) {
	hello := new(room.Hello)
	if refusal := l.judge(req, hello, now); refusal != nil {
		l.config.Logger.Info("refused a guest", "key", req.Key.Short(), "why", refusal.Code)
		req.Refuse(uint8(refusal.Code), refusal.Reason)
		l.meeting.refused(req.Key, errorOf(refusal))
		return
	}
	if err := req.Admit(nil); err != nil {
		l.meeting.refused(req.Key, dialError(err))
		return
	}
	p := l.peer(req.Key, now)
	p.err = nil
	if hello.Resume == 0 && l.room.Member(req.Key) == nil {
		p.arrival = &arrival{hello, now}
	}
}

// judge decodes a request's hello, and says why it must be refused.
func (l *Lobby) judge(req *transport.Request, hello *room.Hello, now time.Time) *room.Refusal {
	r := l.room
	switch {
	case proto.Unmarshal(req.Hello, hello) != nil:
		return room.Refuse(room.Code_INVALID, "the host could not read your request: update whichever game is older")
	case hello.Version != room.Version:
		return room.Refuse(room.Code_VERSION, "the host has lobby version %d and you have %d", room.Version, hello.Version)
	case r == nil:
		return &room.Refusal{Code: room.Code_NOT_HOST}
	case r.Banned(req.Key):
		return &room.Refusal{Code: room.Code_BANNED}
	case hello.Resume != 0 && (l.office != nil || !r.Dedicated):
		// The handshake has proved the key, and the key is the seat.
		if hello.Resume != r.GetMatch().GetId() && hello.Resume != anyMatch || r.Known(req.Key) == nil {
			return room.Refuse(room.Code_INVALID, "that match is over, or you have no seat in it")
		}
		return nil
	case l.office == nil:
		return &room.Refusal{Code: room.Code_NOT_HOST}
	case r.Member(req.Key) != nil, r.Starter(req.Key) != nil:
		return nil
	}

	invited := hmac.Equal(hello.Ticket, r.Ticket)
	byID := idTicket([32]byte(r.Lobby), r.Id)
	byAddress := len(hello.Ticket) == 0 && (req.Local || !r.Renewed)
	if !invited && !byAddress && !hmac.Equal(hello.Ticket, byID[:]) {
		return &room.Refusal{Code: room.Code_EXPIRED}
	}
	if r.Locked {
		if len(hello.PasswordProof) == 0 {
			return &room.Refusal{Code: room.Code_PASSWORD_NEEDED}
		}
		right := hmac.Equal(hello.PasswordProof, passwordProof(r.Password, req.Key, l.self))
		if refusal := l.office.guesses.judge(guesser(req.Addr.Addr(), invited), right, now); refusal != nil {
			return refusal
		}
	}
	if l.arrivals() >= maxArrivals {
		return &room.Refusal{Code: room.Code_THROTTLED}
	}
	return r.Vacancy(req.Key, hello.Spectate)
}

// idTicket is the ticket of a guest who knows the game's ID.
func idTicket(lobby [32]byte, id string) invite.Ticket {
	sum := sha256.Sum256(slices.Concat([]byte("muster game ID\x00"), lobby[:], []byte(text.Fold(id))))
	return invite.Ticket(sum[:])
}

func (l *Lobby) arrivals() (n int) {
	for _, p := range l.peers {
		if p.arrival != nil {
			n++
		}
	}
	return n
}

func (l *Lobby) expireArrivals(now time.Time) {
	for _, p := range l.peers {
		if p.arrival != nil && now.Sub(p.arrival.at) >= arrivalTime {
			if p.arrival = nil; l.room.Known(p.key) == nil {
				l.mesh.Disconnect(p.key, "")
			}
		}
	}
}

// seat puts a peer that follows this host on the roster, if it is arriving or was missing.
func (l *Lobby) seat(p *peer, now time.Time) {
	if !p.follows(l.self) || !p.hears(now) {
		return
	}
	r, arrival := l.room, p.arrival
	p.arrival = nil
	m := r.Member(p.key)
	switch {
	case m != nil:
	case arrival != nil:
		if refusal := r.Vacancy(p.key, arrival.hello.Spectate); refusal != nil {
			r.Remove(p.key)
			l.dismiss(p, refusal)
			l.revision++
			return
		}
		m = &room.Member{Key: p.key[:], Seat: -1, Name: arrival.hello.Name, Spectator: arrival.hello.Spectate}
		r.Add(m)
		p.present, p.firstLine = now, l.chat.seq
		l.chat.announce("%s joined", m.Name)
		l.revision++
	case r.Known(p.key) != nil:
		m = r.Known(p.key)
		l.revision++
		if !r.Readmit(m) {
			r.Remove(p.key)
			l.dismiss(p, &room.Refusal{Code: room.Code_FULL})
			return
		}
		p.present = now
		l.chat.announce("%s is back", m.Name)
	default:
		return
	}
	if m.Session != p.stance.Session {
		m.Ready = false
	}
	if m.SetPresence(p.stance) {
		l.revision++
	}
}
