package lobby

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	resumeVersion = 1
	// resumeTimeout is enough for a punch, and short enough that a match long over barely delays the next.
	resumeTimeout = 6 * time.Second
)

// resume returns State.Resume. Between matches a guest needs none, as joining again finds the same lobby.
// Hosting again would open a second one, and strand the guests in the first.
func (l *Lobby) resume(r *room.Room) []byte {
	match := uint64(room.AnyMatch)
	if r.Match != nil && r.Member(l.self).GetPlaying() {
		match = r.Match.Id
	} else if len(l.origin) > 0 || r.Dedicated || len(r.Members) < 2 {
		return nil
	}
	saved := &room.Resume{
		Version: resumeVersion, Self: l.self[:], Lobby: r.Lobby, Match: match, Id: r.Id, Origin: l.origin, Settings: l.asked,
		Server: l.carriers.Server, Trackers: r.Trackers,
	}
	if r.Group != nil {
		saved.Group = r.Group.ID()
	}
	for _, m := range r.Members {
		if transport.Key(m.Key) != l.self && len(m.Contact) > 0 {
			saved.Members = append(saved.Members, &room.Member{Contact: m.Contact, Inbox: m.Inbox})
		}
	}
	return room.Encode(saved)
}

// parseResume returns nil unless c.Resume is sound and belongs to c's identity.
func parseResume(c Config) *room.Resume {
	saved, self := new(room.Resume), c.Transport.Identity.Key()
	if proto.Unmarshal(c.Resume, saved) != nil || saved.Version != resumeVersion || !bytes.Equal(saved.Self, self[:]) ||
		len(saved.Lobby) != len(directory.Key{}) || saved.Match == 0 || len(saved.Members) > MaxMembers {
		return nil
	}
	return saved
}

// origin identifies a target without giving it away.
func (t target) origin() []byte {
	h := sha256.New()
	if t.invite != nil {
		h.Write(t.invite.Lobby[:])
	}
	for _, s := range append([]string{t.address}, t.ids...) {
		h.Write([]byte(text.Fold(s) + "\x00"))
	}
	return h.Sum(nil)[:8]
}

// leadsTo reports whether t means the game that was saved.
func (t target) leadsTo(saved *room.Resume) bool {
	return bytes.Equal(t.origin(), saved.Origin) || t.code != "" && t.code == saved.Id ||
		t.invite != nil && bytes.Equal(t.invite.Lobby[:], saved.Lobby) ||
		slices.ContainsFunc(t.ids, func(id string) bool { return text.Fold(id) == text.Fold(saved.Id) })
}

// resume returns to a match through whoever of its members answers first.
func resume(ctx context.Context, c Config, saved *room.Resume, o JoinOptions) (*Lobby, error) {
	l, err := open(ctx, c)
	if err != nil {
		return nil, err
	}
	l.origin, l.asked = saved.Origin, saved.Settings
	o.Timeout = resumeTimeout + time.Duration(len(saved.Members))*rendezvous.Stagger
	o.report(Progress{Step: "Returning to the game"})
	s := &search{lobby: l, options: o, resume: saved.Match}
	q := rendezvous.Query{Lobby: directory.Key(saved.Lobby), Venue: rendezvous.Venue{Server: saved.Server, Trackers: saved.Trackers}}
	for _, m := range saved.Members {
		if member := (rendezvous.Member{Inbox: m.Inbox}); member.Contact.UnmarshalBinary(m.Contact) == nil {
			q.Members = append(q.Members, member)
		}
	}
	l, err = s.join(ctx, q)
	if errors.Is(err, ErrUnreachable) || errors.Is(err, ErrInvalid) {
		err = because(ErrNotFound, "the game that you were in is over, or no one in it can be reached: join a new game")
	}
	return l, err
}

// hostAgain returns a founder to the lobby that they were in, if it is still there and is as they ask. They come
// back as an ordinary member, who can change nothing. It returns neither a lobby nor an error if a new one is to
// be opened.
func hostAgain(ctx context.Context, c Config, o HostOptions, asked *room.Room, saved *room.Resume) (*Lobby, error) {
	if o.Dedicated {
		return nil, nil // a server has no lobby to come back to
	}
	l, err := resume(ctx, c, saved, JoinOptions{})
	if err != nil {
		return nil, ctx.Err()
	}
	differences := []string{"state"} // unless the lobby lasts long enough to be compared
	l.inspect(func(v room.View) { differences = o.differences(c, asked, v.Room, saved) })
	if len(differences) == 0 {
		return l.conform(ctx, JoinOptions{})
	}
	_ = l.Close() // never fails
	if asked.IdGenerated {
		return nil, nil
	}
	return nil, because(ErrIDTaken, "your earlier game with the ID %q goes on under another host, and differs from this one in its %s: "+
		"join it by its ID, or choose another ID", asked.Id, strings.Join(differences, ", "))
}

// differences names what o asks for and r lacks. Settings that are as the founder first gave them ask for
// nothing new, whatever has become of them since.
func (o HostOptions) differences(c Config, asked, r *room.Room, saved *room.Resume) (names []string) {
	for name, differs := range map[string]bool{
		"trackers":       !slices.Equal(asked.Trackers, r.Trackers),
		"ID":             o.ID != "" && text.Fold(asked.Id) != text.Fold(r.Id),
		"password":       c.Password != "" && !r.HasPassword(c.Password),
		"title":          o.Title != "" && asked.Title != r.Title,
		"seats":          o.Seats != 0 && asked.Seats != r.Seats,
		"public listing": asked.Public != r.Public,
		"openness":       asked.Open != r.Open,
		"LAN-only mode":  asked.Lan != r.Lan,
		"address server": asked.Server != r.Server,
		"settings":       proto.Size(asked.Settings) > 0 && !proto.Equal(asked.Settings, r.Settings) && !bytes.Equal(digest(asked.Settings), saved.Settings),
	} {
		if differs {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func digest(s *room.Settings) []byte {
	sum := sha256.Sum256(room.Encode(s))
	return sum[:8]
}

// conform applies a guest's name and options to a seat that was theirs already, or else leaves the lobby.
func (l *Lobby) conform(ctx context.Context, o JoinOptions) (*Lobby, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	s, _ := l.State()
	var err error
	switch me := s.Me(); {
	case o.Spectate && me.Playing:
		err = because(ErrInvalid, "you have a seat in the running match, so you cannot only watch it: join to play")
	case o.Spectate && !me.Spectator:
		err = l.SetSpectator(ctx, true)
	}
	if err == nil && s.Me().Name != l.config.Name {
		err = l.ask(ctx, &room.Request{Action: &room.Request_Name{Name: l.config.Name}})
	}
	if err != nil {
		_ = l.Close() // never fails
		return nil, err
	}
	return l, nil
}
