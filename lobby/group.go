package lobby

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	savedGroupVersion = 1
	// groupTimeout is how long a host who is published, and may have crashed, keeps another member from opening
	// the group. It is enough for most punches, and two lobbies merge anyway.
	groupTimeout = 8 * time.Second
)

// A Group is a lobby that lasts. Whoever has been in it is a member, who can enter it again with no invite, and
// opens it if nobody is there. Make one with [NewGroup] or [Lobby.KeepGroup].
type Group struct {
	// ID is the same for every member, and is no secret.
	ID, Name string
	Members  []GroupMember
	// Online counts those in its lobby, who may include members newer than this copy.
	Online int
	// Settings are those that its lobby had last.
	Settings Settings
	// Data is all of the group, secrets included. Store it whenever it changes, where only the player can
	// read it, and give it to [ParseGroup]. It belongs with the identity that it was stored under.
	Data []byte
}

// A GroupMember has neither left a group nor been removed from it.
type GroupMember struct {
	Key    transport.Key
	Name   string
	Online bool
}

// NewGroup makes a group that has no member until it is entered. The name has at most 64 characters.
func NewGroup(name string) (Group, error) {
	if err := checkGroupName(name); err != nil {
		return Group{}, err
	}
	return groupOf(&room.Room{Group: room.NewGroup(name)}, nil), nil
}

func checkGroupName(name string) error {
	if text.Title(name) == "" {
		return because(ErrInvalid, "a group needs a name")
	}
	return checkText("group's name", name, text.MaxTitle)
}

// ParseGroup reads a [Group.Data].
func ParseGroup(data []byte) (Group, error) {
	r, err := parseGroup(data)
	if err != nil {
		return Group{}, err
	}
	return groupOf(r, nil), nil
}

func parseGroup(data []byte) (*room.Room, error) {
	saved := new(room.SavedGroup)
	switch err := proto.Unmarshal(data, saved); {
	case err == nil && saved.Version > savedGroupVersion:
		return nil, because(ErrVersion, "this group was stored by a newer version: update the game")
	case err != nil || saved.Version == 0 || saved.Room.GetGroup().Clean() != nil:
		return nil, because(ErrInvalid, "this group is damaged: forget it, and ask a member for an invite")
	}
	return saved.Room, nil
}

func (c Config) groups() (all []*room.Room, err error) {
	all = make([]*room.Room, len(c.Groups))
	for i, g := range c.Groups {
		if all[i], err = parseGroup(g.Data); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// groupOf describes what is saved of a group's room. present are the first bytes of some keys.
func groupOf(saved *room.Room, present [][]byte) Group {
	g := Group{
		ID: hex.EncodeToString(saved.Group.ID()), Name: saved.Group.Name, Online: len(present), Settings: settingsOf(saved.Settings),
		Data: room.Encode(&room.SavedGroup{Version: savedGroupVersion, Room: saved}),
	}
	for _, m := range saved.Group.Members {
		if m.Belongs() {
			online := slices.ContainsFunc(present, func(start []byte) bool { return bytes.HasPrefix(m.Key, start) })
			g.Members = append(g.Members, GroupMember{transport.Key(m.Key), m.Name, online})
		}
	}
	return g
}

// describeGroup returns State.Group.
func (l *Lobby) describeGroup(v room.View) *Group {
	if v.Group == nil {
		return nil
	}
	r := v.Room
	saved := &room.Room{
		Group: v.Group, Title: r.Title, Seats: r.Seats, Settings: r.Settings, Locked: r.Locked, Password: r.Password, Salt: r.Salt,
		Server: r.Server, Trackers: r.Trackers,
	}
	// One evening on a LAN does not make the group forget where else it meets.
	for _, old := range l.groups {
		if r.Lan && bytes.Equal(old.Group.Secret, v.Group.Secret) {
			saved.Server, saved.Trackers = old.Server, old.Trackers
		}
	}
	var present [][]byte
	for _, m := range r.Members {
		if !m.Away {
			present = append(present, m.Key)
		}
	}
	g := groupOf(saved, present)
	return &g
}

// groupQuery looks for a group where it met last, besides where this player would look anyway.
func groupQuery(saved *room.Room) rendezvous.Query {
	return rendezvous.Query{Group: rendezvous.Group(saved.Group.Secret), Venue: rendezvous.Venue{Server: saved.Server, Trackers: saved.Trackers}}
}

// EnterGroup joins a group's lobby, or opens it if nobody is there, with what the group remembers wherever open and
// c.Password are zero. Two lobbies that were opened at once become one a moment later. A member who comes during a
// match watches it. A removed member gets [ErrBanned] from any host who knows of that.
func EnterGroup(ctx context.Context, c Config, g Group, open HostOptions, join JoinOptions) (*Lobby, error) {
	c.Groups = append(slices.Clip(c.Groups), g)
	c, err := c.checked()
	saved, errGroup := parseGroup(g.Data)
	if err := cmp.Or(err, errGroup); err != nil {
		return nil, err
	} else if open.Dedicated {
		return nil, because(ErrInvalid, "a dedicated server's game cannot be a group, as no member could open it")
	}
	if !c.LANOnly {
		c.Server = cmp.Or(c.Server, saved.Server)
	}
	open.Title, open.Seats = cmp.Or(open.Title, saved.Title, saved.Group.Name), cmp.Or(open.Seats, int(saved.Seats))
	if open.Settings.Label == "" && open.Settings.Data == nil {
		open.Settings = settingsOf(saved.Settings)
		open.Settings.Content = Content{} // nobody holds it yet
	}
	r, err := open.room(c)
	if err != nil {
		return nil, err
	}
	switch l, err := findGroup(ctx, c, saved, join); {
	case err != nil:
		return nil, err
	case l != nil:
		return l.conformToGroup(ctx, join)
	}
	join.report(Progress{Step: "Nobody else answers, so opening the group"})
	if r.Group = saved.Group; saved.Locked && c.Password == "" {
		r.Locked, r.Password, r.Salt = true, saved.Password, saved.Salt
	}
	if !c.LANOnly && !c.NoTrackers {
		r.Trackers = slices.Concat(r.Trackers, slices.DeleteFunc(slices.Clone(saved.Trackers), func(t string) bool { return slices.Contains(r.Trackers, t) }))
		r.Trackers = r.Trackers[:min(len(r.Trackers), rendezvous.MaxTrackers)]
	}
	return found(ctx, c, r, saved.Group.ID())
}

// findGroup returns neither a lobby nor an error if no host of the group answers.
func findGroup(ctx context.Context, c Config, saved *room.Room, o JoinOptions) (*Lobby, error) {
	if len(saved.Group.Members) == 0 {
		return nil, nil
	}
	if claim := parseResume(c); claim != nil && claim.Match != room.AnyMatch && bytes.Equal(claim.Group, saved.Group.ID()) {
		if l, err := resume(ctx, c, claim, o); err == nil {
			return l, nil
		}
	}
	l, err := open(ctx, c)
	if err != nil {
		return nil, err
	}
	l.origin, o.Timeout = saved.Group.ID(), cmp.Or(o.Timeout, groupTimeout)
	o.report(Progress{Step: "Looking for the group"})
	l, err = (&search{lobby: l, options: o, target: target{group: saved.Group}}).join(ctx, groupQuery(saved))
	for _, nobody := range []error{ErrUnreachable, ErrNotFound, ErrServer, ErrNoCarrier, ErrUnanswered} {
		if errors.Is(err, nobody) && !errors.Is(err, ErrNoPath) {
			return nil, ctx.Err()
		}
	}
	return l, err
}

// conformToGroup leaves a lobby that lacks the password on which this member counts.
func (l *Lobby) conformToGroup(ctx context.Context, o JoinOptions) (*Lobby, error) {
	fits := l.config.Password == ""
	l.inspect(func(v room.View) { fits = fits || v.Room.HasPassword(l.config.Password) })
	if !fits {
		_ = l.Close() // never fails
		return nil, because(ErrInvalid, "the group is open already, and not with that password: enter it without one, or ask its host to set it")
	}
	return l.conform(ctx, o)
}

// WatchGroups yields each group with who is online, until ctx ends: first when that is known, and then whenever it
// changes. It dials nobody, so only the carriers learn this player's address.
func WatchGroups(ctx context.Context, c Config, groups []Group) iter.Seq2[Group, error] {
	return func(yield func(Group, error) bool) {
		c.Groups = groups
		c, err := c.checked()
		all, errGroups := c.groups()
		if err := cmp.Or(err, errGroups); err != nil {
			yield(Group{}, err)
			return
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		carriers, reports := rendezvous.New(c.carriers(), nil), make(chan Group)
		defer carriers.Close()
		var watching sync.WaitGroup
		for _, saved := range all {
			watching.Go(func() {
				carriers.Watch(ctx, groupQuery(saved), func(hosts []rendezvous.Lead, complete bool) {
					var present [][]byte
					for _, host := range hosts {
						present = append(present, saved.Group.Read(host.Contact.Key, host.Note)...)
					}
					if slices.SortFunc(present, bytes.Compare); complete || len(present) > 0 {
						reports <- groupOf(saved, slices.CompactFunc(present, bytes.Equal))
					}
				})
			})
		}
		go func() { watching.Wait(); close(reports) }()
		for g := range reports {
			if ctx.Err() == nil && !yield(g, nil) {
				stop()
			}
		}
	}
}

// KeepGroup makes this lobby a new group, of everyone who is in it or comes later. It is for the host. From then on,
// [Lobby.Kick] removes a member from the group for good, also one who is not there.
func (l *Lobby) KeepGroup(ctx context.Context, name string) error {
	if err := checkGroupName(name); err != nil {
		return err
	}
	return l.command(ctx, &room.Command{Action: &room.Command_KeepGroup{KeepGroup: text.Title(name)}})
}

// LeaveGroup takes this player off the group's list of members. Close the lobby next, and forget the group.
func (l *Lobby) LeaveGroup(ctx context.Context) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_LeaveGroup{LeaveGroup: true}})
}
