package lobby

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"sync"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// A meeting puts a room to the carriers, and what they say into State. It never changes a room.
type meeting struct {
	*rendezvous.Set
	config Config
	mesh   *transport.Mesh
	salt   []byte // of the lobby's key, if this member made it

	mu     sync.Mutex
	pasted map[transport.Key]chan<- error // by who made the reply code
}

func newMeeting(c Config, mesh *transport.Mesh) *meeting {
	return &meeting{Set: rendezvous.New(c.carriers(), mesh), config: c, mesh: mesh, pasted: make(map[transport.Key]chan<- error)}
}

func (c Config) carriers() rendezvous.Config {
	return rendezvous.Config{
		App: c.App, Network: c.Transport.Network, Venue: rendezvous.Venue{Server: c.Server}, LANOnly: c.LANOnly,
		NoDiscovery: c.NoDiscovery, Servers: c.Transport.Servers, DefaultSTUN: c.DefaultSTUN, Logger: c.Logger,
	}
}

// found makes a new lobby's key.
func (m *meeting) found() directory.Authority {
	m.salt = randomBytes(16)
	return m.refound(m.salt)
}

// refound derives a lobby's key, which only this identity can do again.
func (m *meeting) refound(salt []byte) directory.Authority {
	seed := m.config.Transport.Identity.Derive("lobby key " + hex.EncodeToString(salt))
	return directory.NewAuthority(ed25519.NewKeyFromSeed(seed[:]))
}

// attend tells the carriers of the room, and publishes it if this member has the host's authority.
func (m *meeting) attend(r *room.Room, host *directory.Authority, inboxes map[transport.Key][]byte) {
	var info []byte
	if host != nil {
		info = room.Encode(&room.Listing{Version: room.Version}) // the lobby's key would lead a stranger to its entry
	}
	_ = m.mesh.SetInfo(info) // far below the limit
	m.Attend(m.attendance(r, host, inboxes))
}

func (m *meeting) attendance(r *room.Room, host *directory.Authority, inboxes map[transport.Key][]byte) rendezvous.Attendance {
	a := rendezvous.Attendance{Lobby: directory.Key(r.Lobby), Venue: rendezvous.Venue{Server: r.Server}, Inboxes: inboxes}
	if host != nil {
		a.Advert = &rendezvous.Advert{Public: r.Public, Authority: *host, Salt: m.salt, Refound: m.refound, Listing: &room.Listing{
			Version: room.Version, TransportVersion: transport.ProtocolVersion, Lobby: r.Lobby, Host: r.Host,
			App: m.config.App, Rules: m.config.Rules, Id: r.Id, Title: r.Title, HostName: r.Member(m.mesh.Key()).GetName(),
			Label: r.GetSettings().GetLabel(), Players: int32(len(r.Players())), Seats: r.Seats,
			Locked: r.Locked, Running: r.Match != nil, Dedicated: r.Dedicated, JoinRunning: r.JoinRunning(),
		}}
	}
	return a
}

// claim makes sure, if the address server answers soon, that an ID chosen by the host is free.
func (m *meeting) claim(ctx context.Context, r *room.Room, host directory.Authority) error {
	if !r.IdGenerated && m.Claim(ctx, m.attendance(r, &host, nil)) {
		return because(ErrIDTaken, "another game has the ID %q: choose another, or leave it empty to have one made up", r.Id)
	}
	return ctx.Err()
}

// describe fills in how the game can be joined.
func (m *meeting) describe(s *State, r *room.Room) {
	status, _ := m.Status()
	s.Invite, s.Server, s.Settled, s.Hint = m.invite(r), r.Server, status.Settled, status.Hint
	switch f := status.Failure; {
	case f != nil && errors.Is(f, directory.ErrTaken):
		s.Reach, s.ServerErr = ReachOffline, ErrIDTaken
	case f != nil:
		s.Reach, s.ServerErr = ReachOffline, serverError(f.URL, f.Err)
	case status.Pending:
		s.Reach = ReachRegistering
	case status.Published:
		s.Reach = ReachRegistered
	}
}

func (m *meeting) invite(r *room.Room) string {
	v := invite.Invite{
		App: invite.TagOf(m.config.App), Rules: m.config.Rules, Lobby: [32]byte(r.Lobby), Ticket: invite.Ticket(r.Ticket),
		Contact: r.Known(transport.Key(r.Host)).GetContact(), Server: r.Server,
	}
	if r.Locked {
		v.Flags |= invite.Locked
	}
	if r.Lan {
		v.Flags |= invite.NoReply
	}
	return v.String()
}

// Probe examines this computer's network with the same servers that Host and Join would use.
func Probe(ctx context.Context, c Config) (transport.Report, error) {
	c, err := c.checked()
	if err != nil {
		return transport.Report{}, err
	}
	c.Transport.Servers = c.carriers().TrialServers(ctx)
	return transport.Probe(ctx, c.Transport)
}
