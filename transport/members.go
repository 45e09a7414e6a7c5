package transport

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/transport/internal/path"
)

// A roster is the players that a mesh knows.
type roster struct {
	peers    map[Key]*peer
	all      []*peer // peers, and those that are saying goodbye
	byFinder map[*path.Finder]*peer
	seat     Seat // this player's
	changed  wait.Change
	urgent   int
}

// SetMembers names the players to be linked with; this player's own entry sets [Mesh.Seat]. Two meshes
// that name each other link by themselves, through any peer linked to both, and link again after
// a failure. For a star, each spoke names only itself and the hub.
//
// Anyone named before and not now is disconnected. A peer that came by [Mesh.Dial] and has never been
// named stays until its link ends, and is then listed as [Down] for five seconds.
func (m *Mesh) SetMembers(members []Member) error {
	seats := make(map[Key]Member, len(members))
	for _, member := range members {
		if member.Key.IsZero() {
			return fmt.Errorf("the member in seat %d has no key", member.Seat)
		}
		seats[member.Key] = member
	}
	if len(seats) > MaxMembers {
		return fmt.Errorf("the roster is %w: %d members, and the limit is %d", ErrTooLarge, len(seats), MaxMembers)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closing {
		return ErrClosed
	}
	now := time.Now()
	m.seat = NoSeat
	for _, p := range slices.Clone(m.all) {
		if _, named := seats[p.key]; p.member && !named {
			p.leave(now, "")
		}
	}
	for key, member := range seats {
		if key == m.Key() {
			m.seat = member.Seat
		} else if p := m.peer(now, key); !p.member || p.seat != member.Seat || p.spectator != member.Spectator {
			p.member, p.seat, p.spectator = true, member.Seat, member.Spectator
			m.changed.Notify()
			p.maintain(now)
		}
	}
	return nil
}

// Seat returns this player's seat in the roster, or [NoSeat].
func (m *Mesh) Seat() Seat {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seat
}

// Disconnect forgets a peer. In the background, it first gives reliable messages up to a second to arrive,
// and then says goodbye with the reason. To keep a member out, also leave it out of [Mesh.SetMembers].
func (m *Mesh) Disconnect(k Key, reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[k]; p != nil {
		p.leave(time.Now(), printable(reason, MaxReason))
	}
}

// Peers lists the other players, by seat. changed is closed when one comes or goes, or its seat, state,
// epoch or path changes. Health changes all the time, so poll for it.
func (m *Mesh) Peers() (peers []Peer, changed <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.peers {
		peers = append(peers, p.snapshot())
	}
	slices.SortFunc(peers, func(a, b Peer) int {
		return cmp.Or(cmp.Compare(uint(a.Seat), uint(b.Seat)), a.Key.Compare(b.Key)) // NoSeat goes last
	})
	return peers, m.changed.Next()
}

// Peer returns one entry of [Mesh.Peers].
func (m *Mesh) Peer(k Key) (Peer, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[k]; p != nil {
		return p.snapshot(), true
	}
	return Peer{}, false
}

// Urgent makes the mesh look for another path after 300 ms of silence, rather than a second and a half,
// until release is called. A match should hold it. Calls may overlap.
func (m *Mesh) Urgent() (release func()) {
	m.addUrgency(1)
	return sync.OnceFunc(func() { m.addUrgency(-1) })
}

func (m *Mesh) addUrgency(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.urgent += n
	m.paths.SetUrgent(time.Now(), m.urgent > 0)
}
