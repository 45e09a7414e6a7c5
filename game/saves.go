package game

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/transport"
)

// A Save is a lockstep match that can go on from where it stopped.
type Save struct {
	ID       lobby.MatchID
	Settings lobby.Settings
	// Players are in the seats that they had. Whoever is not in the lobby when the match goes on has left it.
	Players []lobby.Member
	// Tick is the newest that any member of the lobby holds, and Holders how many of them hold the match at all.
	Tick    clock.Tick
	Holders int
	// Crashed says that nobody asked for this save: it is what a crash left.
	Crashed bool
	Time    time.Time
	Path    string
	// Err is why it cannot be resumed.
	Err error
}

func (s *Save) describe(data []byte, c lobby.Config) error {
	f, err := parseSave(data, c)
	s.ID, s.Settings, s.Players, s.Crashed = f.ID, f.settings(), f.players(), f.Crashed
	if err != nil {
		return err
	}
	if s.Tick, err = lockstep.CheckpointTick(f.checkpoint); err == nil && len(data) > lobby.MaxContent {
		err = fmt.Errorf("the save is over the limit of %d MiB", lobby.MaxContent>>20)
	}
	return err
}

// A saveNote is the Note of a Content that is a save:
//
//	id:8 tick:8, then for each seat that the host has given to a newcomer, seat:1 and the first 8 bytes of their key
type saveNote struct {
	id        lobby.MatchID
	tick      clock.Tick
	newcomers map[transport.Seat][8]byte
}

func (n saveNote) String() string {
	b := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(n.id)), uint64(n.tick))
	for _, seat := range slices.Sorted(maps.Keys(n.newcomers)) {
		key := n.newcomers[seat]
		b = append(append(b, byte(seat)), key[:]...)
	}
	return string(b)
}

func parseNote(c lobby.Content) (n saveNote, isSave bool) {
	b := []byte(c.Note)
	if len(b) < 16 || (len(b)-16)%9 != 0 {
		return n, false
	}
	n = saveNote{lobby.MatchID(binary.BigEndian.Uint64(b)), clock.Tick(binary.BigEndian.Uint64(b[8:])), map[transport.Seat][8]byte{}}
	for entry := range slices.Chunk(b[16:], 9) {
		n.newcomers[transport.Seat(entry[0])] = [8]byte(entry[1:])
	}
	return n, true
}

// seat gives the seats of missing players to the newcomers that the note names, as far as they are present.
func (n saveNote) seat(players, present []lobby.Member) []lobby.Member {
	players = slices.Clone(players)
	for i, p := range players {
		prefix, given := n.newcomers[p.Seat]
		at := slices.IndexFunc(present, func(m lobby.Member) bool { return bytes.HasPrefix(m.Key[:], prefix[:]) })
		if given && at >= 0 && !holds(present, p.Key) && !holds(players, present[at].Key) {
			players[i].Key, players[i].Name = present[at].Key, present[at].Name
		}
	}
	return players
}

func holds(members []lobby.Member, key transport.Key) bool {
	return slices.ContainsFunc(members, func(m lobby.Member) bool { return m.Key == key })
}

// newest returns the member's save of a match that has come furthest, and how many members hold one.
func newest(s lobby.State, id lobby.MatchID) (best lobby.Content, note saveNote, holders int) {
	for _, o := range s.Offers {
		if n, ok := parseNote(o.Content); ok && n.id == id {
			if holders++; holders == 1 || n.tick > note.tick || n.tick == note.tick && o.By == s.Self {
				best, note = o.Content, n
			}
		}
	}
	return best, note, holders
}

// Saves lists this player's saved matches, newest first. A match is saved when a player calls
// [lockstep.Session.Stop], and when the program crashes during it. It needs a [Config.Profile].
func (g *Game[R]) Saves() []Save {
	state, _ := g.lobby.State()
	saves := g.library.saves()
	for i := range saves {
		s := &saves[i]
		_, note, holders := newest(state, s.ID)
		s.Tick, s.Holders = max(s.Tick, note.tick), holders
	}
	return saves
}

// Resume makes the next match go on from a save, at the newest state that any member holds. It is for the host, and
// SetSettings undoes it. newcomers, which may be nil, gives missing players' seats to members who had none.
func (g *Game[R]) Resume(save Save, newcomers map[transport.Seat]transport.Key) {
	g.Ask(func(ctx context.Context, l *lobby.Lobby) error {
		if save.Err != nil {
			return save.Err
		}
		if err := g.library.offer(ctx, save.ID); err != nil {
			return err
		}
		state, _ := l.State()
		best, note, holders := newest(state, save.ID)
		if holders == 0 {
			return errors.New("that save is no longer there")
		}
		for seat, key := range newcomers {
			note.newcomers[seat] = [8]byte(key[:])
		}
		best.Note = note.String()
		save.Settings.Content = best
		return l.SetSettings(ctx, save.Settings)
	})
}

// keepNewest names another copy of the chosen save when a member brings a newer one, or when all who held it have
// left before it arrived.
func (g *Game[R]) keepNewest() {
	s, named := &g.status, g.named
	was, isSave := parseNote(named)
	best, note, holders := newest(s.Lobby, was.id)
	lost := s.Loaded < 1 && !slices.ContainsFunc(s.Lobby.Offers, func(o lobby.Offer) bool { return o.Hash == named.Hash })
	if !isSave || holders == 0 || best == g.better || note.tick <= was.tick && !lost {
		return
	}
	g.better, note.newcomers = best, was.newcomers
	best.Note = note.String()
	g.Ask(func(ctx context.Context, l *lobby.Lobby) error {
		state, _ := l.State()
		if state.Settings.Content != named {
			return nil
		}
		state.Settings.Content = best
		return l.SetSettings(ctx, state.Settings)
	})
}

// Discard deletes this player's copy of a save.
func (g *Game[R]) Discard(save Save) {
	g.Ask(func(ctx context.Context, _ *lobby.Lobby) error {
		if !slices.ContainsFunc(g.library.saves(), func(s Save) bool { return s.Path == save.Path }) {
			return nil
		}
		return errors.Join(os.Remove(save.Path), g.library.offer(ctx, 0))
	})
}
