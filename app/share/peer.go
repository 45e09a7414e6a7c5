package share

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/app/share/internal/offer"
	"github.com/muster/muster/transport"
)

const (
	// holdTime is how long connections wait for a link that has failed: two minutes of outage, and time to link again.
	holdTime = 3 * time.Minute
	// recentFlow is how long after its last datagram a member still counts as connected.
	recentFlow = 10 * time.Second
)

// A peer is another member. It outlasts a link that fails, for holdTime.
type peer struct {
	key     transport.Key
	address netip.Addr // as this member's games see it
	epoch   uint32
	// present says that it is linked and has a seat. Nothing crosses otherwise.
	present, spectator bool
	silent             bool      // the link was seeking a path when last seen
	lost               time.Time // when its link failed, until it is present again

	told    []byte      // the list that it was last sent on this link
	list    *offer.List // the last that it sent
	shares  []*remote
	using   []*share // this member's shares that it is connected to
	streams map[flowKey]*stream
	flows   map[flowKey]*flow
}

// A flowKey names a connection or flow with one peer. guest says that this end opened it.
type flowKey struct {
	id    uint32
	guest bool
}

func linked(m transport.Peer) bool {
	return m.State == transport.Linked || m.State == transport.Searching
}

// followMesh brings the peers in line with the mesh's.
func (t *Tunnel) followMesh() {
	all, changed := t.mesh.Peers()
	if t.meshChanged = changed; t.life.Err() != nil {
		return
	}
	current := make(map[transport.Key]transport.Peer, len(all))
	for _, m := range all {
		if current[m.Key] = m; linked(m) && t.peers[m.Key] == nil {
			t.peers[m.Key] = t.newPeer(m)
		}
	}
	for _, p := range t.peers {
		m, listed := current[p.key]
		_, left := errors.AsType[*transport.GoodbyeError](m.Err)
		switch {
		case listed && linked(m):
			t.followLink(p, m)
		case left, !listed && !p.silent && p.lost.IsZero():
			t.forget(p)
		default:
			t.lose(p)
		}
	}
	maps.DeleteFunc(t.choices, func(k terms, _ choice) bool { return t.peers[k.id.Owner] == nil && current[k.id.Owner].Key.IsZero() })
	t.tell()
}

func (t *Tunnel) newPeer(m transport.Peer) *peer {
	p := &peer{key: m.Key, epoch: m.Epoch, streams: map[flowKey]*stream{}, flows: map[flowKey]*flow{}}
	others := slices.Collect(maps.Values(t.peers))
	for attempt := 0; !p.address.IsValid() || slices.ContainsFunc(others, func(o *peer) bool { return o.address == p.address }); attempt++ {
		p.address = memberAddress(m.Key, attempt)
	}
	return p
}

func (t *Tunnel) followLink(p *peer, m transport.Peer) {
	seated := m.Seat != transport.NoSeat
	if p.silent = m.State == transport.Searching; m.Epoch != p.epoch || p.silent && !seated {
		t.lose(p)
	}
	p.epoch = m.Epoch
	if p.spectator != m.Spectator {
		if p.spectator = m.Spectator; p.spectator {
			p.cut(func(s *share) bool { return s.id.Owner != p.key })
		}
		t.changed.Notify()
	}
	if p.present == seated {
		return
	}
	if p.present = seated; !seated {
		p.cut(func(*share) bool { return true })
	}
	p.lost, p.told = time.Time{}, nil
	for _, s := range p.streams {
		s.resume(kindResume)
	}
	t.showOffers(p)
}

// lose holds a peer's connections until it is back.
func (t *Tunnel) lose(p *peer) {
	if p.present {
		p.present, p.lost = false, time.Now()
		t.changed.Notify()
	} else if p.lost.IsZero() {
		p.lost = time.Now()
	}
}

func (t *Tunnel) forget(p *peer) {
	p.present, p.lost = false, time.Time{}
	p.cut(func(*share) bool { return true })
	t.showOffers(p)
	delete(t.peers, p.key)
}

// sender returns the peer that m came from, or nil if it has gone. What a request may do is decided by the
// roster as it is now, which the tunnel may not have been woken for yet.
func (t *Tunnel) sender(m *transport.Message) *peer {
	select {
	case <-t.meshChanged:
		t.followMesh()
	default:
	}
	return t.peers[m.From]
}

func (p *peer) accepted(h *hosted) bool {
	return p.present && !p.spectator && slices.Contains(p.list.GetAccepted(), h.id.Number)
}

// cut closes the peer's connections and flows that belong to the chosen shares.
func (p *peer) cut(chosen func(*share) bool) {
	for _, s := range p.streams {
		if chosen(s.share) {
			s.reset(reasonClosed)
		}
	}
	for _, f := range p.flows {
		if chosen(f.share) {
			f.close()
		}
	}
}

// expire closes what has been idle for too long, and notes which shares the rest belong to.
func (t *Tunnel) expire(p *peer, now time.Time) {
	if !p.lost.IsZero() && now.Sub(p.lost) > holdTime {
		t.forget(p)
		return
	}
	busy := map[*share]bool{}
	for _, s := range p.streams {
		if p.present && now.Sub(s.active) > s.patience() {
			s.reset(reasonClosed)
		} else {
			busy[s.share] = true
		}
	}
	for _, f := range p.flows {
		if idle := now.Sub(f.active); p.present && idle > flowIdle {
			f.close()
		} else if idle < recentFlow {
			busy[f.share] = true
		}
		if end, ok := f.end.(*serverEnd); ok {
			end.forgetClosed()
		}
	}
	for _, r := range p.shares {
		r.closeIdleDoors(now)
	}
	var using []*share
	for _, h := range t.mine {
		if busy[&h.share] {
			using = append(using, &h.share)
		}
	}
	if !slices.Equal(using, p.using) {
		p.using = using
		t.changed.Notify()
	}
}
