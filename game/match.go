package game

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/authority"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

var (
	errHostGone = fmt.Errorf("%w: the host, who was to run it, has left; start or join another match", match.ErrLate)
	errNotSent  = fmt.Errorf("%w: no member has sent its map or save; start or join another match", match.ErrLate)
)

// A Match is what the lobby agreed on. Its ID is random and the same for all, so it serves as the world's seed.
// One that goes on from a save has the ID, settings and players that it first had, so the game builds it as it did
// then. Its methods belong to the goroutine of [Game.Update].
type Match struct {
	lobby.Match
	// Content is the blob that the settings name, checked against its hash.
	Content []byte

	agreed     lobby.Match
	checkpoint []byte // nil unless it goes on from a save
	lobby      *lobby.Lobby
	config     Config
	players    map[transport.Seat]lobby.Member
	hosted     bool              // by an authority
	session    *lockstep.Session // if the match can be saved
	engine     io.Closer         // the session that was started, of either kind
}

func newMatch(agreed lobby.Match, content []byte, l *lobby.Lobby, c Config) (*Match, error) {
	m := &Match{Match: agreed, Content: content, agreed: agreed, lobby: l, config: c, players: map[transport.Seat]lobby.Member{}}
	if len(content) < agreed.Settings.Content.Size {
		return m, errNotSent
	}
	if note, isSave := parseNote(agreed.Settings.Content); isSave {
		f, err := parseSave(content, c.Lobby)
		if err != nil {
			return m, err
		}
		m.ID, m.Settings, m.Players = f.ID, f.settings(), note.seat(f.players(), agreed.Players)
		m.Content, m.checkpoint = f.content, f.checkpoint
		if len(f.content) > 0 {
			m.Settings.Content = lobby.Content{Hash: sha256.Sum256(f.content), Size: len(f.content)}
		}
	}
	for _, p := range m.Players {
		m.players[p.Seat] = p
	}
	return m, nil
}

// Seats lists those who start the match, in order.
func (m *Match) Seats() (seats []transport.Seat) {
	for _, p := range m.Players {
		seats = append(seats, p.Seat)
	}
	return seats
}

// Player returns who plays a seat, or last did: also a latecomer, and someone who has since left the lobby.
func (m *Match) Player(seat transport.Seat) lobby.Member {
	if p, ok := m.players[seat]; ok {
		return p
	}
	return lobby.Member{Seat: seat, Name: fmt.Sprintf("Seat %d", seat)}
}

// Lockstep starts a match in which every player simulates. It fills in c's Match, Players, From, Server, Join
// and, given a profile, Dir; and unless they are set, Rules and Settings.
func (m *Match) Lockstep(world lockstep.Game, c lockstep.Config) (*lockstep.Session, error) {
	c.Match, c.Players, c.Rules = m.agreed.ID.String(), m.roster(), cmp.Or(c.Rules, m.config.Lobby.Rules)
	if c.Settings == nil {
		c.Settings = m.Settings.Data
	}
	if p := m.config.Profile; p != nil {
		c.Dir = p.matches()
	}
	c.From = m.checkpoint
	if m.Dedicated {
		c.Server, c.Join = m.Host, m.joinsLate()
	}
	session, err := lockstep.Start(context.Background(), m.lobby.Mesh(), world, c)
	if err != nil {
		return nil, err
	}
	if p := m.config.Profile; p != nil && !m.Dedicated && holds(m.Players, p.identity.Key()) {
		m.session = session
	}
	m.engine = session
	return session, nil
}

// Authority starts a match that the host simulates; only the host's world is ever run. It fills in c's Match,
// Players, Authority, Dedicated and Join, and unless they are set, Rules and Settings.
func (m *Match) Authority(world authority.Game, c authority.Config) (*authority.Session, error) {
	c.Match, c.Players, c.Rules = m.agreed.ID.String(), m.roster(), cmp.Or(c.Rules, m.config.Lobby.Rules)
	if c.Settings == nil {
		c.Settings = m.Settings.Data
	}
	c.Authority, c.Dedicated, c.Join, m.hosted = m.Host, m.Dedicated, m.joinsLate(), true
	session, err := authority.Start(context.Background(), m.lobby.Mesh(), world, c)
	if err == nil {
		m.engine = session
	}
	return session, err
}

func (m *Match) roster() (players []match.Player) {
	for _, p := range m.Players {
		if holds(m.agreed.Players, p.Key) {
			players = append(players, match.Player{Seat: p.Seat, Key: p.Key, Name: p.Name})
		}
	}
	return players
}

// joinsLate reports whether this player wants a seat in a match that began without them.
func (m *Match) joinsLate() bool {
	state, _ := m.lobby.State()
	me, member := state.Member(state.Self)
	return member && !me.Spectator && !holds(m.Players, me.Key)
}

func (m *Match) notePlayers(s lobby.State) {
	for _, p := range s.Members {
		if p.Playing && m.checkpoint == nil && m.players[p.Seat].Key != p.Key {
			m.players[p.Seat] = p
		}
	}
}

// checkHost fails if the lobby has replaced a host that the match cannot do without.
// While loading, the engine cannot tell that from a host who is slow.
func (m *Match) checkHost(s lobby.State) error {
	if m.hosted && s.Host != m.Host {
		return errHostGone
	}
	return nil
}
