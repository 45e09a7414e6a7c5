package room

import (
	"slices"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/transport"
)

// A View is what a node's driver reads after a turn. It must change none of it.
type View struct {
	// Room is nil until the host has sent it.
	Room *Room
	// Group is the room's, with whatever more this member knows of it.
	Group *Group
	// Authority is nil unless this member is the host.
	Authority *directory.Authority
	Chat      []ChatLine
	// Late is set if this member came after the start of the running match.
	Late bool
	// Reconnecting is set while this member has no host that it can hear.
	Reconnecting bool
	// CutOff is set while it hears no one, and the cause is on its own side. Unless it has Moved to another
	// address, the others will find it again.
	CutOff, Moved bool
	Knocks        []Knock
	// Links are whom the mesh is to be linked with. The missing are among them, without a seat: that is how the
	// two sides of a partition meet again.
	Links []transport.Member
	// Inboxes say where those can be signalled.
	Inboxes map[Key][]byte
	// LastResort is the member to send a reply code to, if none can be heard.
	LastResort *Member
	// Ended is why the lobby is over for this member, or nil.
	Ended *Refusal
}

// View describes the node as it is now.
func (n *Node) View() View {
	r := n.room
	v := View{Room: r, Chat: n.chat.lines, Inboxes: map[Key][]byte{}, Ended: n.ended}
	if r == nil {
		return v
	}
	if n.host != nil {
		v.Authority, v.Knocks = &n.host.authority, n.host.gate.knocks.waiting()
	}
	v.Late, v.Reconnecting = r.GetMatch().GetId() == n.lateFor, !n.election.lost.IsZero() || n.election.host != Key(r.Host)
	if v.Group = r.Group; n.memory.own.same(r.Group) {
		n.memory.own.merge(r.Group)
		v.Group = n.memory.own
	}
	v.Reconnecting = v.Reconnecting || n.host != nil && n.host.doubtful()
	v.CutOff, v.Moved = n.absence.cutOff, n.absence.moved
	alone := true
	for i, m := range slices.Concat(r.Members, r.Missing) {
		link := transport.Member{Key: Key(m.Key), Seat: transport.Seat(m.Seat), Spectator: m.Spectator}
		if link.Key != n.self && !r.Hosts(m) && (r.Dedicated && n.host == nil || n.memory.shuns(r, link.Key)) {
			continue
		}
		if i >= len(r.Members) {
			link.Seat = transport.NoSeat
		}
		if v.Links = append(v.Links, link); link.Key == n.self {
			continue
		}
		// A member's own word is newer than the host's, and is all there is while the host is lost.
		p := n.peer(link.Key)
		if v.Inboxes[p.key] = m.Inbox; p.stance != nil {
			v.Inboxes[p.key] = p.stance.Inbox
		}
		alone = alone && !n.hears(p)
		if !p.left() && !p.local && (v.LastResort == nil || m.Seat < v.LastResort.Seat) {
			v.LastResort = m
		}
	}
	if !alone {
		v.LastResort = nil
	}
	return v
}
