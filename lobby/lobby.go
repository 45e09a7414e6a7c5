// Package lobby gathers players and hands the game a live mesh.
//
// One player calls [Host]; the others find the game with [Browse] or [Search], or are sent its invite or
// ID, and call [Join]. The [Lobby] keeps a roster, chat and the game's settings, and introduces every
// member to every other. When the host calls [Lobby.Start], each member gets the same [Match] from
// [Lobby.NextMatch], plays it over [Lobby.Mesh], and calls [Lobby.Finish].
//
// The lobby outlives its host: the member in the lowest seat takes over. It knows nothing of any game's
// rules, nor of how a match is kept in step.
package lobby

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// MaxMembers counts players, spectators and a dedicated server.
	MaxMembers = room.MaxMembers
	// MaxPlayers is the most that one match can have.
	MaxPlayers = room.MaxPlayers
	// Colours is how many colours there are, numbered from 0.
	Colours = room.Colours
	// MaxSettings is the most bytes in [Settings.Data].
	MaxSettings = room.MaxSettings
	// ServerSeat is a dedicated server's seat on the mesh.
	ServerSeat transport.Seat = room.ServerSeat
)

const channelName = "lobby"

// Config describes this player and their network.
type Config struct {
	// App names the game and Rules its version. App is required. Games of another App are never listed;
	// those with other Rules are listed as incompatible. Each is plain text of at most 64 bytes.
	App, Rules string
	// Name is the player's, of at most 32 characters. Empty means "Player".
	Name string
	// Server is an address server's URL, or empty. The scheme may be left out.
	Server string
	// Trackers are the URLs of up to four WebSocket trackers, through which a generated ID works from anywhere
	// with no address server. They learn IP addresses and nothing else. Those that an invite or a lobby names
	// are used too, unless NoTrackers is set, which rules out all.
	Trackers   []string
	NoTrackers bool
	// DHT, if it is not nil, serves the same end. Package lobby/dht makes one.
	DHT DHT
	// Password is the one to set, for Host, or to offer, for Join.
	Password string
	// LANOnly keeps to the local network: no address server, tracker, DHT, STUN, relay or port mapping, and only local players.
	LANOnly bool
	// NoDiscovery turns off broadcast and mDNS.
	NoDiscovery bool
	// DefaultSTUN is asked only if Transport.Servers names no STUN server, and the address server offers
	// none or is down.
	DefaultSTUN []string
	// Transport configures the mesh. Its App and Rules are replaced by those above.
	Transport transport.Config
	// Resume is the [State.Resume] of an earlier run with the same identity. If that run made the same
	// call, or Join's target is empty, Host and Join first try to take its seat back through anyone still in
	// the lobby; a host comes back as an ordinary member. If that fails they go on as if Resume were nil.
	// If the lobby is not as Host's options ask, Host opens a new one, or for a chosen ID says what differs.
	Resume []byte
	// Groups are those that this player has stored. On coming to one of them by any means, the player tells its
	// host of members and removals that the host has missed.
	Groups []Group
	// Logger may be nil.
	Logger *slog.Logger
}

// checked returns c in its canonical form.
func (c Config) checked() (Config, error) {
	if c.App == "" {
		return c, because(ErrInvalid, "Config.App is empty: give the game a name that no other game uses")
	}
	// They travel as text in listings and invites, and must come out of those as they went in.
	for _, s := range []string{c.App, c.Rules} {
		if text.Clean(s, len(s)) != s {
			return c, because(ErrInvalid, "%q cannot be Config.App or Config.Rules: use plain text with no spare spaces, and write a hash in hexadecimal", s)
		}
	}
	if err := checkText("name", c.Name, text.MaxName); err != nil {
		return c, err
	}
	c.Name = room.Name(c.Name)
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.Transport.Logger == nil {
		c.Transport.Logger = c.Logger
	}
	c.Transport.App, c.Transport.Rules = c.App, c.Rules
	if c.LANOnly = c.LANOnly || c.Transport.LANOnly; c.LANOnly {
		c.Server, c.DefaultSTUN = "", nil
		c.Transport.LANOnly, c.Transport.NoPortMap, c.Transport.Servers = true, true, transport.Servers{}
	}
	if c.LANOnly || c.NoTrackers {
		c.Trackers = nil
	}
	var err error
	if c.Trackers, err = ParseTrackers(c.Trackers); err == nil && c.Server != "" {
		c.Server, err = ParseServer(c.Server)
	}
	return c, err
}

// A Lobby is one member's place in a game. Its methods are safe for concurrent use.
type Lobby struct {
	config  Config
	mesh    *transport.Mesh
	channel *transport.Channel
	self    transport.Key
	meeting *meeting
	groups  []*room.Room // of config.Groups

	ctx     context.Context // ends when the lobby is over
	cancel  context.CancelFunc
	workers sync.WaitGroup
	calls   chan func()
	done    chan struct{} // closed once everything has stopped
	loop                  // belongs to the goroutine of run

	mu       sync.Mutex
	state    State
	change   wait.Change
	returned MatchID // by NextMatch
}

// open returns a lobby that has a mesh and is not running yet. Follow it with start or release.
func open(ctx context.Context, c Config) (*Lobby, error) {
	if c.Transport.Identity.IsZero() {
		c.Transport.Identity = transport.NewIdentity()
	}
	groups, err := c.groups()
	if err != nil {
		return nil, err
	}
	mesh, err := transport.Listen(ctx, c.Transport)
	if err != nil {
		return nil, err
	}
	channel, err := mesh.Open(channelName, transport.ChannelOptions{})
	if err != nil {
		_ = mesh.Close() // the first failure is the one to report
		return nil, err
	}
	l := &Lobby{
		config: c, mesh: mesh, channel: channel, self: mesh.Key(), groups: groups,
		calls: make(chan func()), done: make(chan struct{}),
	}
	l.meeting = newMeeting(c, mesh)
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l, nil
}

// release says goodbye and stops everything but the loop.
func (l *Lobby) release() {
	l.cancel()
	l.workers.Go(l.meeting.Close) // meanwhile, so that a dead server delays no goodbye
	_ = l.mesh.Close()            // a socket that will not close is of no concern to the player
	l.workers.Wait()
}

// State returns a snapshot, which must not be changed, and a channel that is closed at the next change.
// Once State.Err is set nothing changes any more.
func (l *Lobby) State() (s State, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state, l.change.Next()
}

// Mesh returns the links to the other members. It stays the lobby's: do not close it, accept from it or
// set its members. Peers with [transport.NoSeat] are not members now, but are arriving or may return.
func (l *Lobby) Mesh() *transport.Mesh { return l.mesh }

// Close leaves the lobby and closes the mesh. If this was the host, another member takes over.
func (l *Lobby) Close() error {
	l.post(func() { l.err = ErrClosed })
	<-l.done
	return nil
}

// await waits for a state that satisfies ok.
func (l *Lobby) await(ctx context.Context, ok func(State) bool) (State, error) {
	for {
		s, changed := l.State()
		if s.Err != nil || ok(s) {
			return s, s.Err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return s, ctx.Err()
		}
	}
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
