package lobby

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/room"
)

const defaultSeats = 8

// HostOptions describe a new game. The zero value is an unlisted game for eight.
type HostOptions struct {
	// ID is what guests type to join: any text of at most 64 characters, compared without regard to case.
	// If it is empty, a random one is made up. A chosen one could be guessed, so it works only on
	// the LAN and at the address server: see [State.Code].
	ID string
	// Title has at most 64 characters, and defaults to one with the host's name.
	Title string
	// Seats is how many may play rather than watch; 0 means 8. A lobby with more than [MaxPlayers] players
	// cannot start a match.
	Seats int
	// Public puts the game on the address server's public list.
	Public bool
	// Open admits whoever reaches the host's port. Otherwise a guest from beyond the LAN needs the invite, the ID
	// or the password, or else knocks: see [State.Knocks]. A Public game is open too.
	Open bool
	// Dedicated makes a host that takes no seat. Members link only to it and never learn each other's
	// addresses, so none of them can succeed it.
	Dedicated bool
	Settings  Settings
}

// Host opens a lobby, and returns as soon as it can be joined on the LAN. STUN and registration go on in
// the background: see [State.Settled]. Only to learn whether a chosen ID is taken does Host wait for the
// address server, and then for a second and a half at most. The context bounds only the call.
func Host(ctx context.Context, c Config, o HostOptions) (*Lobby, error) {
	c, err := c.checked()
	if err != nil {
		return nil, err
	}
	r, err := o.room(c)
	if err != nil {
		return nil, err
	}
	if saved := parseResume(c); saved != nil && len(saved.Origin) == 0 && (r.IdGenerated || text.Fold(r.Id) == text.Fold(saved.Id)) {
		if l, err := hostAgain(ctx, c, o, r, saved); l != nil || err != nil {
			return l, err
		}
	}
	return found(ctx, c, r, nil)
}

// found opens a new lobby with r. origin is for its [room.Resume].
func found(ctx context.Context, c Config, r *room.Room, origin []byte) (*Lobby, error) {
	c.Transport.NoRelay = c.Transport.NoRelay || r.Dedicated
	l, err := open(ctx, c)
	if err != nil {
		return nil, err
	}
	authority := l.meeting.found()
	lobby := authority.Lobby()
	me := &room.Member{Key: l.self[:], Seat: -1, Name: c.Name}
	if r.Dedicated {
		me.Seat, me.Spectator = room.ServerSeat, true
	}
	if r.Lobby, l.origin, l.asked = lobby[:], origin, digest(r.Settings); c.Password != "" {
		r.SetPassword(c.Password)
	}
	r.Add(me)
	node := room.NewHost(time.Now(), l.self, r, authority)
	if err := l.meeting.claim(ctx, r, authority); err != nil {
		l.release()
		return nil, err
	}
	l.start(node)
	if _, err := l.await(ctx, func(s State) bool { return s.ID != "" }); err != nil {
		_ = l.Close() // never fails
		return nil, err
	}
	return l, nil
}

func (o HostOptions) room(c Config) (*room.Room, error) {
	settings, err := o.Settings.checked()
	if err := cmp.Or(err, checkText("game ID", o.ID, text.MaxID), checkText("title", o.Title, text.MaxTitle)); err != nil {
		return nil, err
	}
	r := &room.Room{
		Id: text.Clean(o.ID, text.MaxID), Title: cmp.Or(text.Title(o.Title), c.Name+"'s game"), Server: c.Server,
		Ticket: randomBytes(len(invite.Ticket{})), Seats: narrow(cmp.Or(o.Seats, defaultSeats)),
		Lan: c.LANOnly, Public: o.Public, Open: o.Open, Dedicated: o.Dedicated, Settings: settings,
	}
	if r.Code, r.Trackers = generateID(), c.Trackers; r.Id == "" {
		r.Id, r.IdGenerated = r.Code, true
	}
	switch t, err := parseTarget(r.Id); {
	case err != nil || len(t.ids) == 0:
		return nil, because(ErrInvalid, "%q cannot be a game ID, since guests could not join by it: choose a word or a name", r.Id)
	case r.Seats < 1 || r.Seats > MaxMembers:
		return nil, because(ErrInvalid, "a lobby has 1 to %d seats, not %d", MaxMembers, o.Seats)
	case o.Public && c.Server == "":
		return nil, errNoPublicList
	}
	return r, nil
}

var errNoPublicList = because(ErrInvalid, "the public list is kept by an address server: set one, and turn off LAN only")

func (s Settings) checked() (*room.Settings, error) {
	if len(s.Data) > MaxSettings {
		return nil, because(ErrInvalid, "the match settings are %d bytes long and the limit is %d", len(s.Data), MaxSettings)
	}
	if s.Content.encoded().Unsound() {
		return nil, because(ErrInvalid, "the match's content is %d bytes long, and must be from 1 byte to %d MiB", s.Content.Size, MaxContent>>20)
	}
	keys, err := directory.CleanKeys(s.Keys)
	if err != nil {
		return nil, failure{ErrInvalid, err}
	}
	return &room.Settings{
		Label: text.Clean(s.Label, room.MaxLabel), Keys: keys, Data: bytes.Clone(s.Data), JoinRunning: s.JoinRunning, Content: s.Content.encoded(),
	}, nil
}
