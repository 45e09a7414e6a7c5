package lobby

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// patience is the silence after which a member counts as lost. It is several keepalives, and time enough
// for the mesh to find another path.
const patience = 5 * time.Second

// A peer is what this member knows at first hand about another member, a missing one, or an arrival.
type peer struct {
	key       transport.Key
	heard     time.Time // when the link was last alive, or when waiting for it began
	present   time.Time // for a host: when it last followed this one
	firstLine uint64    // the chat from before it came is not its to read
	requests  *rate.Limiter
	arrival   *arrival // for a host: set between admission and the first message
	link
}

// link is the part of a peer that starts afresh with each epoch, as messages never cross one.
type link struct {
	epoch     uint32
	linked    bool
	searching bool
	local     bool  // the last path was on the LAN
	err       error // why it is down
	stance    *room.Stance
	standing  standing     // what the stance's proof shows
	told      *room.Stance // this member's, as last sent
	claimed   time.Time    // when this host last sent it a claim

	// What a host has sent, and has yet to.
	revision uint64
	line     uint64
	granted  []byte // the proof under which its grant was made
	results  []*room.Result
	// asked is the last request that a member has sent to its host.
	asked uint64
}

func (l *Lobby) peer(key transport.Key, now time.Time) *peer {
	p := l.peers[key]
	if p == nil {
		// The burst is more than anyone can click or type; the rate keeps a flood from drowning the chat.
		p = &peer{key: key, heard: now, present: now, firstLine: l.chat.seq, requests: rate.NewLimiter(10, 50)}
		l.peers[key] = p
	}
	return p
}

func (p *peer) relink(epoch uint32) { p.link = link{epoch: epoch, local: p.local} }

// hears reports whether p is there, or was so lately that it is too soon to say otherwise.
func (p *peer) hears(now time.Time) bool {
	return p != nil && !p.left() && now.Sub(p.heard) < patience
}

// left reports whether p said goodbye.
func (p *peer) left() bool {
	_, goodbye := errors.AsType[*transport.GoodbyeError](p.err)
	return goodbye
}

// follows reports whether p says that host is its host.
func (p *peer) follows(host transport.Key) bool {
	return p.linked && bytes.Equal(p.stance.GetHost(), host[:])
}

// hosts reports whether p is there and says that it is the host.
func (p *peer) hosts(now time.Time) bool { return p.hears(now) && p.follows(p.key) }

// observe takes in the state of the mesh's links.
func (l *Lobby) observe(links []transport.Peer, now time.Time) {
	for key, p := range l.peers {
		i := slices.IndexFunc(links, func(link transport.Peer) bool { return link.Key == key })
		if i < 0 {
			p.link = link{err: p.err}
			continue
		}
		link := links[i]
		if link.Epoch != p.epoch {
			p.relink(link.Epoch)
		}
		p.searching = link.State == transport.Searching
		p.linked, p.err = link.State == transport.Linked || p.searching, nil
		switch link.State {
		case transport.Linked:
			p.heard, p.local = now, link.Path == transport.PathLAN
		case transport.Searching:
			p.heard = link.Heard
		case transport.Down:
			p.err = link.Err
		}
	}
}

// nameMembers tells the mesh whom to be linked with. The missing are named too, without a seat: that is
// how the two sides of a partition meet again.
func (l *Lobby) nameMembers() {
	r := l.room
	if r == nil {
		return
	}
	var named []transport.Member
	l.inboxes = make(map[transport.Key][]byte)
	for i, m := range slices.Concat(r.Members, r.Missing) {
		member := transport.Member{Key: transport.Key(m.Key), Seat: transport.Seat(m.Seat), Spectator: m.Spectator}
		if r.Dedicated && l.office == nil && member.Key != l.self && !r.Hosts(m) {
			continue
		}
		if i >= len(r.Members) {
			member.Seat = transport.NoSeat
		}
		named = append(named, member)
		if member.Key == l.self {
			continue
		}
		// A member's own word is newer than the host's, and is all there is while the host is lost.
		l.inboxes[member.Key] = m.Inbox
		if p := l.peer(member.Key, time.Now()); p.stance != nil {
			l.inboxes[member.Key] = p.stance.Inbox
		}
	}
	for key, p := range l.peers {
		if p.arrival == nil && r.Known(key) == nil {
			delete(l.peers, key)
		}
	}
	if slices.Equal(named, l.named) {
		return
	}
	l.named = named
	if err := l.mesh.SetMembers(named); err != nil {
		l.config.Logger.Warn("the mesh refused the roster", "err", err)
	}
}

// stance is what this member tells everyone about itself.
func (l *Lobby) stance() *room.Stance {
	heirKey := directory.KeyOf(l.heirKey)
	s := &room.Stance{Fresh: l.room == nil, Contact: encodeContact(l.contact), HeirKey: heirKey[:], Session: l.session}
	if l.hostLost.IsZero() {
		s.Host = bytes.Clone(l.host[:])
	}
	s.Strangers, s.NoGrant, s.Inbox = l.strangers(), l.grant == nil, l.carriers.Inbox
	if l.office != nil {
		s.Proof = l.room.Proof
	}
	return s
}

func (l *Lobby) onStance(p *peer, s *room.Stance, now time.Time) {
	if !bytes.Equal(s.Host, p.stance.GetHost()) {
		// Whatever passed between the two while they disagreed on the host was ignored.
		p.revision, p.line, p.granted, p.asked = 0, 0, nil, 0
	}
	if !bytes.Equal(s.Proof, p.stance.GetProof()) {
		p.standing = standing{}
	}
	s.Strangers = s.Strangers[:min(len(s.Strangers), MaxMembers)] // the host reads them on every turn of its loop
	p.stance = s
	if l.office != nil {
		l.seat(p, now)
	}
}

func encodeContact(c transport.Contact) []byte {
	data, err := c.MarshalBinary()
	if err != nil {
		return nil
	}
	return data
}
