// Package rendezvous is how players who have no link yet find each other. A [Carrier] does three things:
// it publishes a lobby, finds one, and carries the mesh's signals. A [Set] runs all carriers side by side,
// and is all that the lobby sees of them. Nothing here decides who gets in, and no carrier is trusted: a
// lead is only worth a dial.
package rendezvous

import (
	"context"
	"errors"
	"log/slog"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby/internal/medium"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// carriers is the list of them. Add a new one here.
func carriers(e *env) []Carrier {
	return []Carrier{direct{e}, &local{env: e}, newMusterd(e), newPublic(e)}
}

// A Carrier is one means of meeting. Its methods are safe for concurrent use, and none waits for the network.
// It passes the signals that it receives to [transport.Mesh.ReceiveSignal].
type Carrier interface {
	// Attend says where this player now is, and what to publish. It is repeated often, changed or not.
	Attend(Attendance)
	// Find returns a Finder for each reading of q that this carrier can follow.
	Find(q Query) []Finder
	// Signal sends a signal on, if this carrier knows its route or its addressee.
	Signal(transport.Signal)
	// Report adds what this carrier knows to s.
	Report(s *Status)
	// Reset drops connections, which a change of this computer's address may have killed.
	Reset()
	// Close withdraws what was published, and waits for a second at most.
	Close()
}

// Config is this player's own choice of carriers.
type Config struct {
	App     string
	Network netio.Handle
	// Venue is where to look for a game ID.
	Venue
	// DHT may be nil.
	DHT medium.Opener
	// LANOnly rules out every venue and the DHT, NoDiscovery the LAN, and NoTrackers even a lobby's trackers.
	LANOnly, NoDiscovery, NoTrackers bool
	// Servers are always given to the mesh, and DefaultSTUN if nothing else names a STUN server.
	Servers     transport.Servers
	DefaultSTUN []string
	Logger      *slog.Logger
}

// A Venue is where a lobby meets beyond its LAN. The zero Venue is nowhere.
type Venue struct {
	// Server is an address server's URL.
	Server string
	// Trackers are URLs too. They may come from anyone, and those past a limit are ignored.
	Trackers []string
}

// The limits of a Venue keep an invite fit to paste.
const (
	MaxTrackers   = 4
	MaxTrackerURL = 128
)

// MaxNote is the most bytes in [Advert.Note].
const MaxNote = 256

// An Attendance is a player's place in a lobby.
type Attendance struct {
	Lobby directory.Key
	Host  transport.Key
	Venue
	// Local is set for a lobby that keeps to its LAN, whatever this player allows.
	Local bool
	// Inboxes has the [Status.Inbox] of every other member.
	Inboxes map[transport.Key][]byte
	// Advert is nil unless this player is the host.
	Advert *Advert
}

// An Advert is what a host publishes. Each carrier takes as much of it as its audience may see.
type Advert struct {
	*room.Listing
	Public    bool
	Authority directory.Authority
	// Salt is what Refound makes the first host's Authority from. Together they clear an entry that
	// a crash left behind.
	Salt    []byte
	Refound func(salt []byte) directory.Authority
	// Group, if it is set, leads to this host too, and its holders get Note.
	Group Group
	Note  []byte
}

// A Query is all that is known of the game to be found. Any part may be missing.
type Query struct {
	// ID is looked for on the LAN and at this player's own address server. Code is the same text as
	// a generated ID, if it is one. Only that is looked for through trackers and the DHT.
	ID, Code string
	// Group is looked for everywhere.
	Group Group
	// Venue is where to look for Lobby, or for VenueID.
	Venue
	VenueID string
	Lobby   directory.Key
	// Host is the contact in an invite. Reply is set if a reply code could be carried to it.
	Host  transport.Contact
	Reply bool
	// Published is set if the host was on its trackers when it made the invite.
	Published bool
	// Members are those of a lobby that this player was in, any of whom can let it back in.
	Members []Member
	// Address is a host:port. Bare is set if it is a single word, and more likely an ID.
	Address string
	Bare    bool
}

// A Member is how another player could last be reached.
type Member struct {
	Contact transport.Contact
	Inbox   []byte
}

// A Lead is someone who may let this player in.
type Lead struct {
	Lobby directory.Key
	// Contact has a key, and perhaps addresses.
	Contact transport.Contact
	// ID is what the game was found by, or empty.
	ID string
	// Protocol is zero unless the carrier knows it, App and Rules.
	Protocol   int
	App, Rules string
	// Signaled is set if the carrier can take signals to Contact.Key. Reply is set if a person can.
	Signaled, Reply bool
	// Note is from a group's host. Gone takes back an earlier lead to one, and comes with its key alone.
	Note []byte
	Gone bool
}

// A Finder looks for leads until its context ends, and may report one many times. It calls miss once it has
// looked for long enough, with nil or the reason, and may go on looking. To return is to miss.
type Finder func(ctx context.Context, found func(Lead), miss func(error))

// Why a Finder misses, apart from a [*Failure].
var (
	ErrAbsent     = errors.New("a carrier beyond the LAN answered, and does not have the game")
	ErrNoName     = errors.New("the name has no address")
	ErrSilent     = errors.New("nothing answers at the address")
	ErrNotHosting = errors.New("the player at the address is not hosting")
)

// A Failure is a carrier that does not work.
type Failure struct {
	Name string
	Err  error
	// Public is set for a tracker or the DHT.
	Public bool
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Status is how the carriers stand.
type Status struct {
	// Settled is set once STUN and the carriers have answered or timed out.
	Settled bool
	// Published is set if a carrier beyond the LAN has the game, and Public if that is a tracker or the DHT.
	// Tracked is set if it is a tracker. Pending is set if one has yet to answer.
	Published, Public, Tracked, Pending bool
	// Failure is why the address server does not have it, and Outages are the same for the others.
	Failure *Failure
	Outages []*Failure
	// Relay is set if there is a TURN server to turn to.
	Relay bool
	// Hint is what keeps the game from being listed on the LAN.
	Hint error
	// Claiming is set until it is known whether the ID is free. Outranked is set while the address server
	// takes another member for the host.
	Claiming, Outranked bool
	// Signals is set if some carrier can take signals to other members.
	Signals bool
	// Inbox is for other members' [Attendance.Inboxes], and Server is where it is.
	Inbox  []byte
	Server string
}
