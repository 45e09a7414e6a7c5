package room

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/text"
)

// Each member stores a copy of a Group, and copies grow apart while their holders are away. So everything in one
// can be merged in any order: a removal is final, and of two entries for a key the one changed more often wins.
//
// A pass shows a member to one who has never met them. It is an epoch (4) and random bytes (16), and each
// removal makes a new one, which the removed member never gets.

const (
	// MaxGroup bounds a group's members and those who were. Past it, the earliest of the latter are forgotten.
	MaxGroup = 256
	// maxPasses is how many removals a member can miss and still be shown a newcomer's pass.
	maxPasses = 8
	passSize  = 4 + 16
	// markSize is the part of a key, or of a pass's proof, that a Note holds.
	markSize = 4
	tagSize  = 8
)

// NewGroup returns a group with no members.
func NewGroup(name string) *Group {
	g := &Group{Secret: random(keySize), Name: text.Title(name)}
	g.newPass()
	return g
}

// ID names the group without giving its secret away.
func (g *Group) ID() []byte {
	sum := sha256.Sum256(append([]byte("muster group\x00"), g.Secret...))
	return sum[:8]
}

// Clean is like [Room.Clean].
func (g *Group) Clean() error {
	if len(g.GetSecret()) != keySize || len(g.Members) > MaxGroup || len(g.Passes) < 1 || len(g.Passes) > maxPasses ||
		slices.ContainsFunc(g.Passes, func(p []byte) bool { return len(p) != passSize }) {
		return errors.New("the group's secrets are malformed")
	}
	g.Name = text.Title(g.Name)
	for _, m := range g.Members {
		if m.Name = Name(m.Name); len(m.Key) != keySize || g.entry(Key(m.Key)) != m {
			return errors.New("a member of the group is malformed or listed twice")
		}
	}
	return nil
}

func (g *Group) entry(key Key) *GroupMember {
	for _, m := range g.GetMembers() {
		if bytes.Equal(m.Key, key[:]) {
			return m
		}
	}
	return nil
}

// Belongs reports whether m has neither left nor been removed.
func (m *GroupMember) Belongs() bool { return m != nil && !m.Left && !m.Removed }

func (g *Group) pass() []byte { return g.Passes[len(g.Passes)-1] }

func (g *Group) newPass() {
	var epoch uint32
	if len(g.Passes) > 0 {
		epoch = binary.BigEndian.Uint32(g.pass()) + 1
	}
	g.Passes = append(g.Passes[max(0, len(g.Passes)+1-maxPasses):], append(binary.BigEndian.AppendUint32(nil, epoch), random(passSize-4)...))
}

// put adds an entry, or replaces one that it is newer than.
func (g *Group) put(m *GroupMember) {
	old := g.entry(Key(m.Key))
	if old == nil && len(g.Members) == MaxGroup {
		// Whoever left goes before anyone who must be kept out.
		old = g.first(func(m *GroupMember) bool { return m.Left })
		if old = cmp.Or(old, g.first((*GroupMember).GetRemoved)); old != nil {
			g.Members = append(slices.DeleteFunc(g.Members, func(o *GroupMember) bool { return o == old }), m)
		}
	} else if old == nil {
		g.Members = append(g.Members, m)
	} else if !old.Removed && (m.Removed || m.Changes > old.Changes || m.Changes == old.Changes && m.Left) {
		g.Members[slices.Index(g.Members, old)] = m
	}
}

func (g *Group) first(is func(*GroupMember) bool) *GroupMember {
	if i := slices.IndexFunc(g.Members, is); i >= 0 {
		return g.Members[i]
	}
	return nil
}

// enrol notes that m belongs to the group under their present name, or has left it. g may be nil.
func (g *Group) enrol(m *Member, left bool) {
	if old := g.entry(Key(m.Key)); g != nil && (old == nil || old.Left != left || old.Name != m.Name) {
		g.put(&GroupMember{Key: m.Key, Name: m.Name, Left: left, Changes: old.GetChanges() + 1})
	}
}

// remove is final. g may be nil.
func (g *Group) remove(key Key) {
	if old := g.entry(key); g != nil && !old.GetRemoved() {
		g.put(&GroupMember{Key: key[:], Name: Name(old.GetName()), Removed: true})
		g.newPass()
	}
}

func (g *Group) same(other *Group) bool {
	return g != nil && other != nil && bytes.Equal(g.Secret, other.Secret)
}

// merge takes in another copy. It reports whether the pass may now be known to someone who was removed.
func (g *Group) merge(other *Group) (exposed bool) {
	was := g.pass()
	for _, m := range other.Members {
		exposed = exposed || m.Removed && !g.entry(Key(m.Key)).GetRemoved()
		g.put(proto.CloneOf(m))
	}
	passes := slices.CompactFunc(slices.SortedFunc(slices.Values(slices.Concat(g.Passes, other.Passes)), bytes.Compare), bytes.Equal)
	g.Passes = passes[max(0, len(passes)-maxPasses):]
	return exposed || !bytes.Equal(was, g.pass())
}

// learn merges a member's copy of the room's group, and ignores any other.
func (r *Room) learn(other *Group) {
	if r.Group.same(other) && other.Clean() == nil && r.Group.merge(other) {
		r.Group.newPass()
	}
}

// Note returns what r's host tells those who watch its group: that it holds the passes, and who is there.
func (r *Room) Note() []byte {
	note := new(Note)
	for _, pass := range r.Group.Passes {
		note.Tags = append(note.Tags, tag(pass, Key(r.Host))...)
	}
	for _, m := range r.Members {
		if !m.Away {
			note.Present = append(note.Present, m.Key[:markSize]...)
		}
	}
	return Encode(note)
}

func tag(pass []byte, host Key) []byte { return proof(pass, host, host)[:tagSize] }

// Read returns the first bytes of the keys of those in a host's lobby. It returns nil for a host who is not to be
// dialled, as that would show it this member's address: a removed member can still publish under the secret.
func (g *Group) Read(host Key, encoded []byte) (present [][]byte) {
	note, m := new(Note), g.entry(host)
	if proto.Unmarshal(encoded, note) != nil || m.GetRemoved() || len(note.Present) > MaxMembers*markSize {
		return nil
	}
	want := tag(g.pass(), host)
	if !m.Belongs() && !slices.ContainsFunc(slices.Collect(slices.Chunk(note.Tags, tagSize)), func(t []byte) bool { return bytes.Equal(t, want) }) {
		return nil
	}
	return slices.Collect(slices.Chunk(note.Present, markSize))
}

// keep makes the room a new group's.
func (r *Room) keep(name string) *Refusal {
	switch {
	case r.Dedicated:
		return Refuse(Code_INVALID, "a dedicated server's game cannot be a group, as no member could open it")
	case r.Group != nil:
		return Refuse(Code_INVALID, "this lobby is the group %q already", r.Group.Name)
	}
	r.Group = NewGroup(name)
	for _, key := range r.Bans {
		r.Group.remove(Key(key))
	}
	for _, m := range r.Members {
		r.Group.enrol(m, false)
	}
	return nil
}

// enforceGroup bans whomever the group has removed, and reports whether that is this host.
func (h *host) enforceGroup() (removed bool) {
	for _, m := range slices.Clone(h.room.Group.GetMembers()) {
		switch key := Key(m.Key); {
		case !m.Removed:
		case key == h.self:
			return true
		case h.room.Known(key) != nil:
			h.kick(key)
		case !h.room.Banned(key) && len(h.room.Bans) < maxBans:
			h.room.Ban(key)
			h.revision++
		}
	}
	return false
}

// Remember gives the node this member's stored copy of a group. Call it before the first turn.
func (n *Node) Remember(g *Group) { n.memory.stored = append(n.memory.stored, g) }

// A memory is what a member knows of the room's group beyond what the host has said.
type memory struct {
	stored  []*Group
	own     *Group // the room's, merged with the stored copy
	offered Key    // the last host to be given it
}

// shuns reports whether this member knows key to have been removed from r's group, whatever the host knows.
func (m *memory) shuns(r *Room, key Key) bool {
	return slices.ContainsFunc(m.stored, func(g *Group) bool { return g.same(r.Group) && g.entry(key).GetRemoved() })
}

// wary reports whether the host might pass this member's addresses on to such a player. r may be nil.
func (m *memory) wary(r *Room) bool {
	if r == nil {
		return slices.ContainsFunc(m.stored, func(g *Group) bool { return g.first((*GroupMember).GetRemoved) != nil })
	}
	return r.Group != nil && slices.ContainsFunc(slices.Concat(r.Members, r.Missing), func(o *Member) bool { return m.shuns(r, Key(o.Key)) })
}

// update returns a request if the host has yet to hear what this member knows.
func (m *memory) update(r *Room) *Request {
	if r.Group == nil {
		m.own = nil
		return nil
	}
	if !m.own.same(r.Group) {
		m.own, m.offered = proto.CloneOf(r.Group), Key{}
		for _, g := range m.stored {
			if g.same(m.own) {
				m.own.merge(g)
			}
		}
	}
	if m.own.merge(r.Group); m.offered == Key(r.Host) || proto.Equal(m.own, r.Group) {
		return nil
	}
	m.offered = Key(r.Host)
	return &Request{Action: &Request_Group{proto.CloneOf(m.own)}}
}

// Expect tells a group's host that its driver is about to dial another, and returns the hello for it. It returns
// nil if that is not to be done.
func (n *Node) Expect(rival Key, lobby [32]byte, note []byte) []byte {
	if n.host == nil || n.room.Group == nil || rival == n.self || bytes.Equal(lobby[:], n.room.Lobby) ||
		n.room.Group.Read(rival, note) == nil || n.peer(rival).linked || len(n.host.gate.arrivals) >= maxArrivals {
		return nil
	}
	n.peer(rival).err = nil
	n.host.gate.arrivals[rival] = arrival{hello: &Hello{Name: n.room.Group.entry(rival).GetName(), Rival: true}, at: n.now, member: true}
	hello := &Hello{Version: Version, Name: n.room.Member(n.self).Name, Rival: true}
	for _, pass := range n.room.Group.Passes {
		hello.Tickets = append(hello.Tickets, proof(pass, n.self, rival))
	}
	return Encode(hello)
}
