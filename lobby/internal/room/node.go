package room

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/transport"
)

// retry is the pause before a message that the mesh would not take is offered again, and before a change to the
// room is looked at for what follows from it.
const retry = 100 * time.Millisecond

// A Node is one member's part in the protocol. In each turn its driver calls Observe, then passes on what has
// happened, then calls Advance, Drop, View and Flush. It is not safe for concurrent use.
type Node struct {
	replica
	election election
	requests requests
	memory   memory
	host     *host // nil unless this member is the host

	heirKey      ed25519.PrivateKey // what a host delegates to, in case this member succeeds it
	grant        []byte             // the right to do so
	session      uint64
	surroundings Surroundings
	lateFor      uint64 // the match that was running when this member came
	ended        *Refusal
}

// NewGuest returns the node of a guest whom host has admitted to the lobby with the given key, which is zero
// if the guest knew only the host's address.
func NewGuest(now time.Time, self, host Key, lobby directory.Key) *Node {
	n := &Node{heirKey: ed25519.NewKeyFromSeed(random(ed25519.SeedSize)), session: randomID()}
	n.self, n.lobby, n.now, n.peers = self, lobby, now, map[Key]*peer{}
	n.election.host = host
	n.peer(host)
	return n
}

// NewHost returns the node of the first host of r, who is its only member.
func NewHost(now time.Time, self Key, r *Room, a directory.Authority) *Node {
	n := NewGuest(now, self, self, a.Lobby())
	clear(n.peers)
	n.room = r
	n.lead(a)
	return n
}

func (n *Node) lead(a directory.Authority) {
	n.host, n.election, n.grant = newHost(&n.replica, a), election{host: n.self}, nil
}

// Surroundings are what the mesh and the carriers say.
type Surroundings struct {
	Links  []transport.Peer
	Outage transport.Outage
	// Addrs, Contact and Inbox are how this member can be reached.
	Addrs          []netip.AddrPort
	Contact, Inbox []byte
	// Outranked is set while the address server prefers another host to this member.
	Outranked bool
	// Contested is set until that server has said whether the last host is gone, and while it says not.
	Contested bool
}

// Observe begins a turn.
func (n *Node) Observe(now time.Time, s Surroundings) {
	n.timer, n.surroundings = timer{now: now}, s
	n.observe(s)
}

// Receive handles a message from the lobby's channel.
func (n *Node) Receive(m transport.Message) {
	p, e := n.peers[m.From], new(Envelope)
	if n.ended != nil || p == nil || m.Epoch < p.epoch || len(m.Data) > MaxMessage || proto.Unmarshal(m.Data, e) != nil {
		return
	}
	if m.Epoch > p.epoch {
		p.link, p.heard = link{epoch: m.Epoch, linked: true, local: p.local}, n.now
	}
	switch body := e.Body.(type) {
	case *Envelope_Stance:
		if p.setStance(body.Stance); n.host != nil {
			n.host.seat(p)
		}
	case *Envelope_Update:
		if p.key == n.election.host {
			n.onUpdate(body.Update)
		}
	case *Envelope_Request:
		if n.host != nil {
			n.host.onRequest(p, body.Request)
		}
	default:
		if n.host != nil && n.host.onRival(p, e, n.heirKey) {
			n.yield(p)
		}
	}
}

// Ask queues a request. Its answer, nil for success, comes in this turn or a later one.
func (n *Node) Ask(r *Request, answer func(*Refusal)) {
	if r.GetCommand() != nil && n.host == nil {
		answer(&Refusal{Code: Code_NOT_HOST})
	} else {
		n.requests.add(r, answer)
	}
}

// Amend lets a host's driver change the room. change reports whether it did.
func (n *Node) Amend(change func(*Room) bool) {
	if n.host != nil && change(n.room) {
		n.revision++
	}
}

// Advance does whatever is due. Call it only when no message waits, so that whatever came before a goodbye is
// read before the goodbye is acted on.
func (n *Node) Advance() {
	if n.room == nil || n.ended != nil {
		return
	}
	before := n.revision
	n.requests.finishAgain(n.room, n.self)
	if n.host != nil {
		n.host.proclaim(n.surroundings.Contested)
	} else {
		switch n.election.watch(&n.replica, n.grant == nil) {
		case takeOver:
			n.succeed(false)
		case giveUp:
			n.end(&Refusal{Code: Code_HOST_LOST})
		}
	}
	if n.absence.cutOff {
		n.requests.excuseFinish()
	}
	if news := n.memory.update(n.room); news != nil {
		n.requests.add(news, func(*Refusal) {})
	}
	if n.host != nil {
		n.requests.serve(func(r *Request) *Refusal { return n.host.serve(n.room.Member(n.self), r) })
		if n.host.enforceGroup() {
			n.end(&Refusal{Code: Code_KICKED})
		}
		n.host.callRoll(n.stance())
		n.host.meetRivals()
		n.host.reclaim(n.surroundings.Outranked)
	}
	for key := range n.peers {
		if n.room.Known(key) == nil && (n.host == nil || !n.host.gate.arriving(key)) {
			delete(n.peers, key)
		}
	}
	if n.revision != before {
		n.wake(retry)
	}
}

// Drop offers send the last words to peers whose links are to be ended, and returns those peers.
func (n *Node) Drop(send func(to Key, data []byte) bool) (dropped []Key) {
	for _, p := range n.dropped {
		p.flush(send)
		dropped = append(dropped, p.key)
	}
	n.dropped = nil
	return dropped
}

// Flush ends a turn. It offers send what each peer lacks, and returns when the next turn is due if nothing
// happens before. That time is zero if nothing is awaited.
func (n *Node) Flush(send func(to Key, data []byte) bool) (deadline time.Time) {
	stance := n.stance()
	for _, p := range n.peers {
		if p.linked && len(p.queue) == 0 && n.ended == nil {
			n.inform(p, stance)
		}
		if !p.flush(send) {
			n.wake(retry)
		}
	}
	return n.next
}

func (n *Node) inform(p *peer, stance *Stance) {
	if !proto.Equal(p.told, stance) {
		p.told = stance
		p.send(&Envelope_Stance{stance})
	}
	switch {
	case n.host != nil:
		n.host.update(p)
	case n.room == nil:
	case p.follows(n.self) && p.stance.Fresh && p.revision == 0:
		// A restarted player who came back through this member needs the roster to find the host.
		p.revision = n.revision
		p.send(&Envelope_Update{&Update{Room: n.room}})
	case p.key == n.election.host && n.election.lost.IsZero() && p.follows(p.key):
		n.requests.send(p)
	}
}

// stance is what this member tells everyone about itself.
func (n *Node) stance() *Stance {
	heirKey := directory.KeyOf(n.heirKey)
	s := &Stance{
		Fresh: n.room == nil, Contact: n.surroundings.Contact, Inbox: n.surroundings.Inbox, HeirKey: heirKey[:], Session: n.session,
		Strangers: n.strangers(), NoGrant: n.grant == nil,
	}
	if n.memory.wary(n.room) {
		s.Contact = nil
	}
	if n.election.lost.IsZero() {
		s.Host = bytes.Clone(n.election.host[:])
	}
	if n.host != nil {
		s.Proof, s.Lobby = n.room.Proof, n.room.Lobby
	}
	return s
}

func (n *Node) onUpdate(u *Update) {
	if u.Room != nil && !n.adopt(u.Room) {
		return
	}
	if len(u.Grant) > 0 {
		n.grant = u.Grant
	}
	for _, line := range u.Lines {
		n.chat.add(n.now, line)
	}
	for _, result := range u.Results {
		if refusal := (&Refusal{result.Code, result.Reason}); result.Id == 0 {
			n.end(refusal)
		} else {
			n.requests.settle(result.Id, refusal)
		}
	}
	if u.TakeOver && u.Room != nil && n.host == nil && n.ended == nil && !n.room.Dedicated {
		n.succeed(true)
	}
}

// adopt replaces this member's copy of the room, and reports whether r was sound.
func (n *Node) adopt(r *Room) bool {
	if r.Clean() != nil || r.Known(n.self) == nil || r.Known(Key(r.Host)) == nil {
		return false
	}
	first := n.room == nil
	n.lobby = cmp.Or(n.lobby, directory.Key(r.Lobby))
	if first && (directory.Key(r.Lobby) != n.lobby || standingOf(n.lobby, Key(r.Host), r.Proof).rank == nil) {
		n.end(&Refusal{Code: Code_IMPOSTOR})
		return false
	}
	if !first && r.Group != nil && !bytes.Equal(r.Lobby, n.room.Lobby) { // this member's lobby has merged into another
		n.lobby = directory.Key(r.Lobby)
		if r.GetMatch().GetId() != n.room.GetMatch().GetId() {
			n.lateFor = r.GetMatch().GetId()
		}
		for _, p := range n.peers {
			p.standing = standing{}
		}
	}
	// A match is news either at its start, or because this member was elsewhere then.
	if id := r.GetMatch().GetId(); id != n.room.GetMatch().GetId() && (first || r.Starter(n.self) == nil && !bytes.Equal(r.Host, n.room.Host)) {
		n.lateFor = id
	}
	// Back after a long absence: the host will seat this player again once they are linked.
	if first && r.Member(n.self) == nil && !r.Readmit(r.Known(n.self)) {
		n.end(&Refusal{Code: Code_FULL})
	}
	n.room = r
	n.revision++
	n.election.follow(&n.replica, Key(r.Host))
	return true
}

// Inheritance is the authority that this member would have as the host's successor.
func (n *Node) Inheritance() (directory.Authority, error) {
	return directory.Inherit(directory.Key(n.room.Lobby), n.grant, n.heirKey)
}

// succeed makes this member the host, because the last one asked it to or is lost.
func (n *Node) succeed(asked bool) {
	r, previous := n.room, Key(n.room.Host)
	if r.Member(n.self) == nil && !r.Readmit(r.Known(n.self)) {
		n.end(&Refusal{Code: Code_FULL})
		return
	}
	r.Member(n.self).Away = false
	authority, err := n.Inheritance()
	if err != nil {
		// With no sound grant the lobby goes on under a new key.
		authority = directory.NewAuthority(ed25519.NewKeyFromSeed(random(ed25519.SeedSize)))
		lobby := authority.Lobby()
		r.Lobby = lobby[:]
		n.announce("Earlier invites no longer work")
	}
	n.lead(authority)
	for key, p := range n.peers {
		if m := r.Member(key); key == previous && !asked || m == nil || m.Away {
			p.present = n.now.Add(-patience)
		}
	}
	n.host.callRoll(n.stance())
	n.host.unproclaimed = true
	n.host.proclaim(true) // the address server has yet to be asked
}

// yield makes this host a member of another's room.
func (n *Node) yield(to *peer) {
	n.host.handOver(to)
	n.host, n.grant = nil, n.host.authority.Grant(directory.KeyOf(n.heirKey), MaxMembers+1)
	n.election.follow(&n.replica, to.key)
}

func (n *Node) end(why *Refusal) {
	if n.ended == nil {
		n.ended = why
	}
}
