// Package room is the lobby's protocol as a state machine. A [Room] is the state that the host changes and every
// member copies. A [Node] is one member: it takes links, messages, requests and the time, and gives back
// messages, a deadline and a [View]. The package has no socket or goroutine, and knows nothing of how a lobby is found.
package room

//go:generate protoc -I ../../.. --go_out=../../.. --go_opt=paths=source_relative lobby/internal/room/room.proto

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/text"
)

// Version changes only when older programs could no longer take part. New fields do not change it.
const Version = 2

// Limits.
const (
	MaxMembers  = 32
	MaxPlayers  = 16
	Colours     = 16
	MaxSettings = 4096
	MaxLabel    = 48
	MaxServer   = 255
	// ServerSeat is a dedicated host's, so that its players' seats start at 0.
	ServerSeat = MaxMembers - 1
	// MaxMessage bounds an Envelope: well above a full room with a full backlog of chat.
	MaxMessage = 512 << 10

	// maxBans bounds the room's size. Past it, the oldest ban lapses.
	maxBans = 256
	// maxTickets bounds the earlier invites that still let their holders knock.
	maxTickets = 16
	maxContact = 320
	keySize    = 32
	inboxSize  = 16
	ticketSize = 8
	// maxTrackers is the bytes in all their URLs.
	maxTrackers = 1 << 10
)

// A Refusal is a rule's answer to what it does not allow. Reason adds to what Code says, or is empty.
type Refusal struct {
	Code   Code
	Reason string
}

// Refuse returns a Refusal with a formatted reason.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{code, fmt.Sprintf(format, args...)}
}

// Encode marshals a message of this package, all of whose text is valid UTF-8.
func Encode(m proto.Message) []byte {
	data, err := proto.Marshal(m)
	if err != nil {
		panic("lobby: text was not cleaned: " + err.Error())
	}
	return data
}

func find(members []*Member, key []byte) *Member {
	for _, m := range members {
		if bytes.Equal(m.Key, key) {
			return m
		}
	}
	return nil
}

func without(members []*Member, key []byte) []*Member {
	return slices.DeleteFunc(members, func(m *Member) bool { return bytes.Equal(m.Key, key) })
}

// Member returns the member with the given key, or nil.
func (r *Room) Member(key [32]byte) *Member { return find(r.GetMembers(), key[:]) }

// Known is like Member, but also looks among the missing.
func (r *Room) Known(key [32]byte) *Member {
	if m := r.Member(key); m != nil {
		return m
	}
	return find(r.GetMissing(), key[:])
}

// Starter returns the player with the given key as they were when the running match began, or nil.
func (r *Room) Starter(key [32]byte) *Member { return find(r.GetMatch().GetPlayers(), key[:]) }

// Banned reports whether key was kicked.
func (r *Room) Banned(key [32]byte) bool {
	return slices.ContainsFunc(r.Bans, func(b []byte) bool { return bytes.Equal(b, key[:]) })
}

// Hosts reports whether m is the host.
func (r *Room) Hosts(m *Member) bool { return bytes.Equal(m.Key, r.Host) }

// Players returns the members who do not merely watch.
func (r *Room) Players() []*Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m *Member) bool { return m.Spectator })
}

// ForClient returns what a dedicated game's clients may see: no secret of the host's, and nothing that
// locates another client.
func (r *Room) ForClient() *Room {
	c := proto.CloneOf(r)
	c.Password, c.Bans, c.Missing, c.EarlierTickets = nil, nil, nil, nil
	for _, m := range c.Members {
		if !c.Hosts(m) {
			m.Contact, m.Inbox = nil, nil
		}
	}
	return c
}

// SetPresence records how m can be reached, and reports whether that is news.
func (m *Member) SetPresence(s *Stance) bool {
	if len(s.Contact) > maxContact || len(s.Inbox) > inboxSize ||
		bytes.Equal(m.Contact, s.Contact) && bytes.Equal(m.Inbox, s.Inbox) && m.Session == s.Session {
		return false
	}
	if m.Session != s.Session {
		m.Session, m.Done = s.Session, 0
	}
	m.Contact, m.Inbox = s.Contact, s.Inbox
	return true
}

// Clean makes a room that came from a peer safe to use, or says why it cannot be.
func (r *Room) Clean() error {
	switch {
	case r == nil, len(r.Lobby) != keySize, len(r.Host) != keySize, len(r.Ticket) != ticketSize:
		return errors.New("a key or the ticket is missing")
	case r.Seats < 1, r.Seats > MaxMembers, len(r.Bans) > maxBans, len(r.Server) > MaxServer, len(strings.Join(r.Trackers, " ")) > maxTrackers, len(r.Password) > keySize,
		len(r.Salt) > saltSize, len(r.EarlierTickets) > maxTickets, slices.ContainsFunc(r.EarlierTickets, func(t []byte) bool { return len(t) != ticketSize }),
		len(r.Members)+len(r.Missing) > MaxMembers, len(r.GetMatch().GetPlayers()) > MaxPlayers,
		len(r.GetSettings().GetData()) > MaxSettings, len(r.GetMatch().GetSettings().GetData()) > MaxSettings,
		r.GetSettings().GetContent().Unsound(), r.GetMatch().GetSettings().GetContent().Unsound():
		return errors.New("a limit is exceeded")
	case r.Match != nil && (r.Match.Id == 0 || len(r.Match.Host) != keySize):
		return errors.New("the match has no ID or host")
	case slices.ContainsFunc(r.Bans, func(b []byte) bool { return len(b) != keySize }):
		return errors.New("a ban is malformed")
	case r.Group != nil && r.Group.Clean() != nil:
		return errors.New("the group is malformed")
	}
	for _, m := range r.Members {
		m.Playing = m.Playing && r.Match != nil
	}
	r.Id, r.Title, r.Server = text.Clean(r.Id, text.MaxID), text.Title(r.Title), text.Clean(r.Server, MaxServer)
	r.Code, r.Published = text.Clean(r.Code, text.MaxID), text.Clean(r.Published, text.MaxID)
	for _, s := range []*Settings{r.Settings, r.GetMatch().GetSettings()} {
		if s != nil {
			s.Label = text.Clean(s.Label, MaxLabel)
			s.Keys, _ = directory.CleanKeys(s.Keys) // none, if they are unsound
		}
	}
	return errors.Join(
		cleanMembers(slices.Concat(r.Members, r.Missing)), cleanMembers(r.GetMatch().GetPlayers()),
		checkSeats(r.Members), checkSeats(r.GetMatch().GetPlayers()), r.checkStarters())
}

// checkStarters makes sure that every starter can have their seat back, which Add relies on.
func (r *Room) checkStarters() error {
	for _, starter := range r.GetMatch().GetPlayers() {
		for _, m := range r.Members {
			if (m.Seat == starter.Seat) != bytes.Equal(m.Key, starter.Key) {
				return errors.New("a player's seat has changed hands during the match")
			}
		}
	}
	return nil
}

func cleanMembers(members []*Member) error {
	for i, m := range members {
		if len(m.Key) != keySize || find(members[:i], m.Key) != nil || len(m.Contact) > maxContact || len(m.Inbox) > inboxSize ||
			len(m.Data) > MaxData || !soundOffers(m.Offers) ||
			m.Seat < 0 || m.Seat >= MaxMembers || m.Colour < 0 || m.Colour >= Colours || m.Team < 0 || m.Team > MaxPlayers {
			return errors.New("a member is malformed or listed twice")
		}
		m.Name = Name(m.Name)
	}
	return nil
}

func checkSeats(members []*Member) error {
	for i := 1; i < len(members); i++ {
		if members[i].Seat <= members[i-1].Seat {
			return errors.New("seats are out of order")
		}
	}
	return nil
}

// Name cleans a player's name, which is never empty.
func Name(s string) string {
	if s = text.Name(s); s == "" {
		return "Player"
	}
	return s
}
