package path

import (
	"net/netip"
	"time"

	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
)

// An Action is something that a Table needs done, or news for its owner.
type Action struct {
	Op Op
	// To is never a player who relays: the packet is then a frame for that player's own endpoint.
	To            Endpoint
	Packet        []byte
	TTL           int // zero is the system's default
	Relays, Addrs []netip.AddrPort
}

// An Op is a kind of Action.
type Op uint8

// The kinds of Action.
const (
	Send         Op = iota
	OpenSocket      // To.Socket, on any port; the answer is Table.SocketOpened
	CloseSocket     // To.Socket
	Permit          // let a peer's Relays and other Addrs in at this mesh's allocations
	Recheck         // a peer is silent: list the interfaces again, and test the allocations
	Changed         // this mesh's addresses have
	Renumbered      // and its public address is another, so that its allocations are no good
	Returned        // this mesh is somewhere new, or STUN answers after a silence
	NeedWebRelay    // UDP carries too little to a peer
)

// output collects the actions and the deadline of all the parts of a Table.
type output struct {
	actions []Action
	packets []byte
	alarm   schedule.Alarm
}

func (o *output) add(a Action) { o.actions = append(o.actions, a) }

func (o *output) send(to Endpoint, packet []byte, ttl int) {
	if len(packet) > 0 && to != (Endpoint{}) {
		o.packets = append(o.packets, packet...)
		o.add(Action{To: to, Packet: o.packets[len(o.packets)-len(packet):], TTL: ttl})
	}
}

// track sends the STUN requests that are due from a socket, and returns when the next will be.
func (o *output) track(now time.Time, t *punch.Tracker, from SocketID) time.Time {
	return t.Poll(now, func(request []byte, to netip.AddrPort) { o.send(Endpoint{Socket: from, Addr: to}, request, 0) })
}

// A SocketID names a UDP socket. None is used twice.
type SocketID uint32

// MainSocket is the game's port, which is open from the start.
const MainSocket SocketID = 1

// A socket is the game's port, or one opened for a hard punch. It closes with its last user.
type socket struct {
	id      SocketID
	users   int
	pending bool
	port    uint16         // zero if it could not be opened
	tracker *punch.Tracker // set if it follows its public address
	alarm   *schedule.Alarm
}

type sockets struct {
	out  *output
	byID map[SocketID]*socket
	last SocketID
}

// open asks for a socket. The alarm rings when that is answered, and with each STUN answer.
func (ss *sockets) open(alarm *schedule.Alarm) *socket {
	ss.last++
	s := &socket{id: ss.last, users: 1, pending: true, alarm: alarm}
	ss.byID[s.id] = s
	ss.out.add(Action{Op: OpenSocket, To: Endpoint{Socket: s.id}})
	return s
}

func (ss *sockets) release(s *socket) {
	if s.users--; s.users == 0 {
		delete(ss.byID, s.id)
		ss.out.add(Action{Op: CloseSocket, To: Endpoint{Socket: s.id}})
	}
}
