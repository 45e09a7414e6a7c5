package lobby

import (
	"fmt"
	"time"

	"github.com/muster/muster/transport"
)

// State is a lobby as one member sees it.
type State struct {
	// ID is what a guest can type to join, and Code is the ID to send to friends: see Reach for from where it
	// works. They differ if ID was chosen and the lobby meets through trackers, which only get a generated one.
	ID, Code, Title string
	// Invite works from anywhere, though perhaps only with a reply code. InviteErr is set for a host whose
	// invite is unlikely to work even so.
	Invite    string
	InviteErr error
	// Server is the URL of the lobby's address server, or empty.
	Server string
	// Port is this member's UDP port.
	Port int
	// Settled is set once STUN and the carriers have answered or timed out. Until then Invite may
	// lack the public address.
	Settled bool
	Reach   Reach
	// Untracked qualifies ReachRegistered: no tracker has the game, so Code works only for guests who use its
	// address server or the DHT, whichever does.
	Untracked bool
	// ServerErr tells a host why the address server does not have the game, or else why Reach is ReachOffline.
	ServerErr error

	Self, Host transport.Key
	// Members are in order of seat. A dedicated server is not among them.
	Members []Member
	// Seats is how many members may play rather than watch.
	Seats                              int
	Locked, LANOnly, Public, Dedicated bool
	Settings                           Settings
	// Open is [HostOptions.Open]. Guarded is set once someone has been kicked: from then on, whoever lacks an
	// invite made after the last kick must knock.
	Open, Guarded bool
	// Group is nil unless the lobby is a group's.
	Group *Group
	// Knocks are for the host to answer, with [Lobby.Admit] or [Lobby.Decline]. There are at most eight.
	Knocks []Knock
	// Offers are the blobs that members hold for a later match, such as their saves.
	Offers []Offer
	// Chat holds the last 200 lines since this member joined.
	Chat []Line
	// Match is nil between matches.
	Match *Match

	// Reconnecting is set while the host cannot be heard and no one has taken over.
	Reconnecting bool
	// CutOff is set while this member hears no one because of its own side: it was asleep, or its network is down
	// or has changed. Meanwhile it takes no one for lost and does not become the host, for up to 15 minutes.
	CutOff bool
	// ReplyCode is set while this member is cut off from all the others with no server to find them through.
	// If the member named ReplyTo gives it to [Lobby.AcceptReply], they link again.
	ReplyCode, ReplyTo string
	// Hint is a problem that keeps the game from being listed on the LAN, or nil.
	Hint error
	// Resume lets a player who crashes return to the running match, and a founder to their guests: see
	// [Config.Resume]. Store it whenever it changes, where only the player can read it, and delete it
	// when it is nil.
	Resume []byte
	// Err is why the lobby is over for this member: ErrClosed, ErrKicked, ErrHostLost or ErrFull.
	Err error
}

// Member finds a member by key.
func (s State) Member(key transport.Key) (Member, bool) {
	for _, m := range s.Members {
		if m.Key == key {
			return m, true
		}
	}
	return Member{}, false
}

// Me returns this member, or the zero Member on a dedicated server.
func (s State) Me() Member {
	m, _ := s.Member(s.Self)
	return m
}

// IsHost reports whether this member is the host.
func (s State) IsHost() bool { return s.Self == s.Host && !s.Reconnecting }

// Reach says from where a game can be joined by its Code.
type Reach int

const (
	ReachLocal       Reach = iota // from this LAN only, as it has no address server, tracker or DHT
	ReachRegistering              // none of those has answered yet
	ReachRegistered               // from anywhere
	ReachOffline                  // from this LAN only, until one of them has the game
)

// A Member is a player or spectator.
type Member struct {
	Key transport.Key
	// Seat is unique among the members, and is a player's for as long as their match runs.
	Seat transport.Seat
	// Name is unique too.
	Name string
	// Colour is unique among the first [Colours] players. Team 0 is none.
	Colour, Team           int
	Ready, Spectator, Host bool
	// Playing is set from the start of a match until this player finishes it.
	Playing bool
	// Away is set while the host cannot hear this member.
	Away bool
	// Data is the game's own, such as a character or a loadout: see [Lobby.SetData]. A [Match] has it as it was at the start.
	Data string
}

// A Knock is someone who asks to be let in. They have learned nothing of the lobby yet.
type Knock struct {
	// Ticket names the knock. Name is what they call themselves, which anyone can choose.
	Ticket, Name string
	Spectate     bool
}

// Settings are the game's own, and are agreed by being ready.
type Settings struct {
	// Label is shown in listings, cut to 48 characters.
	Label string
	// Keys are shown in listings too, to filter on. They are written as "map=island&mode=flags", in at most 96 bytes.
	Keys string
	// Data means nothing to the lobby. It has at most [MaxSettings] bytes.
	Data []byte
	// JoinRunning lets newcomers take a seat in a running match. Otherwise they can only watch it.
	JoinRunning bool
	// Content is what every player must hold before the match, such as its map.
	Content Content
}

// A MatchID is random and never zero.
type MatchID uint64

// String is hexadecimal, and fit for the names of channels and files.
func (id MatchID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// A Match is what was agreed when the host called [Lobby.Start]. All but Late is the same for every member.
type Match struct {
	ID       MatchID
	Settings Settings
	// Players are in order of seat. Those who take a seat later are only in [State.Members].
	Players []Member
	// Host was the host at the start.
	Host      transport.Key
	Dedicated bool
	// Late is set if this member came, or came back, after the start.
	Late bool
}

// A Line is a line of chat, or a notice such as that someone has joined.
type Line struct {
	// Seq ascends.
	Seq uint64
	// Time is when the line arrived here.
	Time time.Time
	// From is empty for a notice.
	From   string
	Colour int
	// Text is free of control characters. It may look like markup: show it as plain text.
	Text string
}
