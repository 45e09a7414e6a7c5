package lobby

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// A meeting puts a room to the carriers, and what they say into State.
type meeting struct {
	*rendezvous.Set
	config Config
	mesh   *transport.Mesh
	salt   []byte // of the lobby's key, if this member made it

	group     rendezvous.Group
	groupNote []byte

	mu     sync.Mutex
	pasted map[transport.Key]chan<- error // by who made the reply code
}

func newMeeting(c Config, mesh *transport.Mesh) *meeting {
	return &meeting{Set: rendezvous.New(c.carriers(), mesh), config: c, mesh: mesh, pasted: make(map[transport.Key]chan<- error)}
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
	a := rendezvous.Attendance{Lobby: directory.Key(r.Lobby), Host: transport.Key(r.Host), Inboxes: inboxes}
	a.Server, a.Trackers, a.Local = r.Server, r.Trackers, r.Lan
	if host != nil {
		a.Advert = &rendezvous.Advert{Public: r.Public, Authority: *host, Salt: m.salt, Refound: m.refound, Listing: &room.Listing{
			Version: room.Version, TransportVersion: transport.ProtocolVersion, Lobby: r.Lobby, Host: r.Host,
			App: m.config.App, Rules: m.config.Rules, Id: r.Id, Code: r.Code, Title: r.Title, HostName: r.Member(m.mesh.Key()).GetName(),
			Label: r.GetSettings().GetLabel(), Keys: r.GetSettings().GetKeys(), Players: int32(len(r.Players())), Seats: r.Seats,
			Locked: r.Locked, Running: r.Match != nil, Dedicated: r.Dedicated, JoinRunning: r.JoinRunning(),
		}}
		a.Advert.Group, a.Advert.Note = m.group, m.groupNote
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

// note writes into the host's room which ID works from the internet, so that every member can say so. It
// reports whether that is news.
func (m *meeting) note(r *room.Room) bool {
	was, wasUntracked := r.Published, r.Untracked
	status, _ := m.Status()
	switch r.Untracked = status.Published && !status.Tracked; {
	case status.Public:
		r.Published = r.Code
	case status.Published:
		r.Published = r.Id
	case !status.Pending, was != r.Id && was != r.Code: // the latter after a renewal
		r.Published = ""
	}
	return r.Published != was || r.Untracked != wasUntracked
}

// describe fills in how the game can be joined.
func (m *meeting) describe(s *State, r *room.Room) {
	status, _ := m.Status()
	hosting := transport.Key(r.Host) == m.mesh.Key()
	s.Invite, s.Server, s.Settled, s.Hint = m.invite(r), r.Server, status.Settled, status.Hint
	if s.Code = cmp.Or(r.Published, r.Id); r.Published == "" && len(r.Trackers) > 0 {
		s.Code = r.Code
	}
	switch f := status.Failure; {
	case f != nil && errors.Is(f, directory.ErrTaken):
		s.ServerErr = ErrIDTaken
	case f != nil:
		s.ServerErr = serverError(f.Name, f.Err)
	case !status.Published && !status.Pending && len(status.Outages) > 0:
		s.ServerErr = outageError(status.Outages, "guests beyond this LAN need the invite instead of the ID, and may send you a reply code")
	}
	switch {
	case status.Published, !hosting && r.Published != "":
		s.Reach, s.Untracked = ReachRegistered, r.Untracked
	case status.Pending:
		s.Reach = ReachRegistering
	case s.ServerErr != nil, !hosting && (r.Server != "" || len(r.Trackers) > 0):
		s.Reach = ReachOffline
	}
	public := slices.ContainsFunc(m.mesh.Contact().Addrs, func(a netip.AddrPort) bool { return netio.IsPublic(a.Addr()) })
	if !hosting || !status.Settled || r.Lan {
		return
	}
	if err := m.mesh.Isolation(); err != nil {
		s.InviteErr = failure{ErrUnreachable, err}
	} else if !public && !status.Relay {
		s.InviteErr = errNoAddress
	}
}

var errNoAddress = because(ErrUnreachable, "this computer's public address is unknown, as no STUN server has told it, and there is no relay: "+
	"most players beyond this LAN cannot join, by ID or by invite; check the connection, or let someone else host")

// outageError says that these trackers, or the DHT, do not work.
func outageError(outages []*rendezvous.Failure, advice string) error {
	var reasons []string
	for _, f := range outages {
		reasons = append(reasons, fmt.Sprintf("%s (%v)", f.Name, f.Err))
	}
	return because(ErrNoCarrier, "cannot meet through %s: %s", strings.Join(reasons, " or "), advice)
}

// publishGroup lets a group's holders find this player whenever it hosts, and gives them note. The zero
// group ends that. It takes effect at the next attend, and belongs to the same goroutine.
func (m *meeting) publishGroup(group rendezvous.Group, note []byte) {
	m.group, m.groupNote = group, note
}

func (m *meeting) invite(r *room.Room) string {
	v := invite.Invite{
		App: invite.TagOf(m.config.App), Rules: m.config.Rules, Lobby: [32]byte(r.Lobby), Ticket: invite.Ticket(r.Ticket),
		Contact: r.Known(transport.Key(r.Host)).GetContact(), Server: r.Server, Trackers: r.Trackers, Salt: r.ForeignSalt(),
	}
	if r.Published != "" && len(r.Trackers) > 0 {
		v.Flags |= invite.Published
	}
	if r.Locked {
		v.Flags |= invite.Locked
	}
	if r.Lan {
		v.Flags |= invite.NoReply
	}
	return v.String()
}
