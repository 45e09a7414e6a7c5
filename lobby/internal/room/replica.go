package room

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/transport"
)

// A Key names a member.
type Key = transport.Key

// patience is the silence after which a member counts as lost. It is several keepalives, and time enough
// for the mesh to find another path.
const patience = 5 * time.Second

// A replica is what every member knows, host or not: its copy of the room and the chat, and who can be heard.
type replica struct {
	timer
	self     Key
	lobby    directory.Key // the key that the lobby had when this member came
	room     *Room         // nil until admitted
	revision uint64        // counts changes to room
	chat     chat
	absence  absence
	peers    map[Key]*peer
	dropped  []*peer // in this turn
}

func (r *replica) peer(key Key) *peer {
	p := r.peers[key]
	if p == nil {
		// The burst is more than anyone can click or type; the rate keeps a flood from drowning the chat.
		p = &peer{key: key, heard: r.now, present: r.now, firstLine: r.chat.seq, requests: rate.NewLimiter(10, 50)}
		r.peers[key] = p
	}
	return p
}

// drop forgets a peer, and has its link ended once what is queued for it is sent.
func (r *replica) drop(key Key) {
	r.dropped = append(r.dropped, r.peer(key))
	delete(r.peers, key)
}

// hears reports whether p is there, or was so lately that it is too soon to say otherwise.
func (r *replica) hears(p *peer) bool {
	return p != nil && !p.left() && (p.live || !r.elapsed(p.heard, patience))
}

// observe takes in the state of the links, and excuses the silence of an absence of this member's own.
func (r *replica) observe(s Surroundings) {
	heard, expected := false, false
	for key, p := range r.peers {
		if i := slices.IndexFunc(s.Links, func(l transport.Peer) bool { return l.Key == key }); i >= 0 {
			p.observe(r.now, s.Links[i], r.self)
		} else {
			p.link = link{err: p.err}
		}
		m := r.room.Member(key)
		heard, expected = heard || p.live, expected || m != nil && !m.Away && !p.left()
	}
	if r.absence.observe(&r.timer, s, expected && !heard) {
		for _, p := range r.peers {
			p.heard, p.present = r.absence.excuse(p.heard), r.absence.excuse(p.present)
		}
	}
}

// announce adds a notice for everyone. Only a host calls it.
func (r *replica) announce(format string, args ...any) {
	r.chat.add(r.now, &Line{Id: randomID(), Text: fmt.Sprintf(format, args...)})
}

// A timer is the time of one turn, and the earliest at which any timeout that the turn looked at runs out.
type timer struct{ now, next time.Time }

// elapsed reports whether d has passed since a time. If not, it asks for a turn when it has.
func (t *timer) elapsed(since time.Time, d time.Duration) bool {
	left := d - t.now.Sub(since)
	if left > 0 {
		t.wake(left)
	}
	return left <= 0
}

func (t *timer) wake(after time.Duration) {
	if at := t.now.Add(after); t.next.IsZero() || at.Before(t.next) {
		t.next = at
	}
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// randomID is never zero.
func randomID() uint64 { return max(1, binary.BigEndian.Uint64(random(8))) }
