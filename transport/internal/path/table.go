package path

import (
	"hash/maphash"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
)

// Config describes the mesh that a Table serves.
type Config struct {
	Key Key
	// Bind, which may be zero, and Port are the game's port.
	Bind netip.Addr
	Port uint16
	// LANOnly keeps packets off the internet, and NoRelay refuses to forward for peers.
	LANOnly, NoRelay bool
	// Timeout is the silence that ends a link.
	Timeout time.Duration
	// AllocationFor returns an allocation that can send to a peer's relay address, or nil. web asks for the
	// web relay's.
	AllocationFor func(peer netip.AddrPort, web bool) Allocation
}

// Counts are what a Table has carried for others, and dropped.
type Counts struct{ Relayed, Overflow, RateLimited uint64 }

// A Table is what the finders of one mesh share: its addresses, sockets and budget of NAT mappings, and each
// other, as relays. After any call to it or to its parts, the owner calls Drain and looks at Deadline.
// It is not safe for concurrent use.
type Table struct {
	Local *Local
	// Signaling says that signals to a player may lead somewhere.
	Signaling bool
	Counts    Counts

	config   Config
	out      output
	sockets  sockets
	flows    punch.Budget
	finders  []*Finder
	sessions map[handshake.SessionID]*Finder
	sources  map[Endpoint]*Path // whose data arrives from each endpoint
	urgent   bool
	hastened time.Time // when that last changed

	born time.Time
	rng  *rand.Rand
	salt maphash.Seed
	// Scratch space for a control packet, its message, and the frame round a relayed packet.
	packet, message, frame []byte
}

// NewTable returns a table with no peer, which knows nothing of the network yet.
func NewTable(now time.Time, c Config) *Table {
	const scratch = 1500
	t := &Table{
		config: c, sessions: map[handshake.SessionID]*Finder{}, sources: map[Endpoint]*Path{},
		born: now, rng: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), salt: maphash.MakeSeed(),
		packet: make([]byte, 0, scratch), message: make([]byte, 0, scratch), frame: make([]byte, 0, scratch),
	}
	t.sockets = sockets{&t.out, map[SocketID]*socket{MainSocket: {id: MainSocket, users: 1, port: c.Port}}, MainSocket}
	t.Local = &Local{config: c, out: &t.out, tracker: punch.Tracker{Compare: true}, spread: func(now time.Time, what change) {
		for _, f := range t.finders {
			f.localChanged(now, what)
		}
	}}
	return t
}

// Drain hands over the actions in order, those that do prompts included. A packet is good until it returns.
func (t *Table) Drain(do func(Action)) {
	for i := 0; i < len(t.out.actions); i++ {
		do(t.out.actions[i])
	}
	clear(t.out.actions)
	t.out.actions, t.out.packets = t.out.actions[:0], t.out.packets[:0]
}

// Deadline is when to call Advance, and then Advance of each Finder and Hold whose own deadline has come.
func (t *Table) Deadline() time.Time { return t.out.alarm.Due }

// Alarm returns an alarm that counts towards Deadline, until the next Advance.
func (t *Table) Alarm() schedule.Alarm { return schedule.Alarm{Parent: &t.out.alarm} }

// Advance does what is due for the mesh's own addresses.
func (t *Table) Advance(now time.Time) {
	if t.out.alarm.Clear(); t.out.alarm.Passed(now, t.Local.due) {
		t.Local.review(now)
	}
	for _, f := range t.finders {
		if f.alarm.Due.After(now) {
			t.out.alarm.At(f.alarm.Due)
		}
	}
}

// Send queues a copy of a packet.
func (t *Table) Send(to Endpoint, packet []byte) {
	to, packet = t.Wrap(to, packet)
	t.out.send(to, packet, 0)
}

// Mailbox returns the endpoint of signals to a player, which is zero if they lead nowhere.
func (t *Table) Mailbox(to Key) Endpoint {
	if !t.Signaling {
		return Endpoint{}
	}
	return Endpoint{Mailbox: &Mailbox{To: to}}
}

// SetUrgent says whether a match is on, in which a silent path is given up sooner.
func (t *Table) SetUrgent(now time.Time, urgent bool) {
	if t.urgent == urgent {
		return
	}
	t.urgent, t.hastened = urgent, now
	for _, f := range t.finders {
		f.sweeps.retry, f.sweeps.shortcut = schedule.Retry{}, schedule.Retry{}
		f.alarm.At(now)
	}
}

// Silence is how long a path may be quiet before it is suspect.
func (t *Table) Silence() time.Duration {
	if t.urgent {
		return urgentSilence
	}
	return t.Keepalive() + idleSilence
}

// Keepalive is the longest that a link should stay quiet. Each of its pings is answered, so the two ends of a
// link need not agree.
func (t *Table) Keepalive() time.Duration {
	if t.urgent {
		return leastKeepalive
	}
	return max(leastKeepalive, min(time.Duration(len(t.finders))*keepalivePerPeer, t.config.Timeout/5))
}

// SocketOpened answers an OpenSocket with the port, or zero for a failure. It reports whether the socket is
// still wanted.
func (t *Table) SocketOpened(now time.Time, id SocketID, port uint16) bool {
	s := t.sockets.byID[id]
	if s != nil {
		s.pending, s.port = false, port
		s.alarm.At(now)
	}
	return s != nil
}

// AllocationClosed drops the paths that used it.
func (t *Table) AllocationClosed(now time.Time, a Allocation) {
	t.dropPaths(now, func(e Endpoint) bool { return e.Allocation == a })
}

func (t *Table) dropPaths(now time.Time, gone func(Endpoint) bool) {
	for _, f := range t.finders {
		for _, p := range slices.Backward(f.paths) {
			if gone(p.endpoint) {
				p.remove()
				f.alarm.At(now)
			}
		}
	}
}

// Len counts the paths of all peers.
func (t *Table) Len() int { return len(t.sources) }

// Session returns the finder of a session, or nil.
func (t *Table) Session(id handshake.SessionID) *Finder { return t.sessions[id] }

// Source returns the path that link data from an endpoint belongs to, or nil.
func (t *Table) Source(from Endpoint) *Path { return t.sources[from] }

// ReceiveSTUN reports whether a datagram answers one of the table's STUN requests, and takes it if so.
func (t *Table) ReceiveSTUN(now time.Time, from Endpoint, packet []byte) bool {
	if from.Socket == MainSocket {
		return t.Local.receive(now, from.Addr, packet)
	}
	s := t.sockets.byID[from.Socket]
	if s == nil || s.tracker == nil || !s.tracker.Handle(now, from.Addr, packet) {
		return false
	}
	s.alarm.At(now)
	return true
}

// ReceiveControl takes a probe or an offer, and returns the finder that it was for. Advance that next.
func (t *Table) ReceiveControl(now time.Time, from Endpoint, packet []byte) (*Finder, error) {
	id, ok := handshake.SessionOf(packet)
	if !ok {
		return nil, handshake.ErrMalformed
	}
	f := t.sessions[id]
	if f == nil {
		return nil, handshake.ErrUnauthentic
	}
	message, counter, err := f.session.Open(t.message[:0], packet)
	if err != nil {
		return nil, err
	}
	f.response = nil
	if probe, err := punch.ParseProbe(message); err == nil {
		f.receiveProbe(now, Arrival{from, len(packet)}, probe, counter)
	} else if offer, err := punch.ParseOffer(message); err == nil {
		f.receiveOffer(now, Arrival{from, len(packet)}, offer)
	} else {
		return nil, err
	}
	return f, nil
}
