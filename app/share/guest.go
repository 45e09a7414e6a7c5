package share

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
)

// ErrSpectator means that a spectator tried to accept a share.
var ErrSpectator = errors.New("spectators cannot join a shared game: take a seat first")

// A remote share is another member's.
type remote struct {
	share
	peer      *peer
	terms     terms
	ports     []SharedPort // as offered, without Local
	accepted  bool
	doors     map[Port]*door // by the sharer's port
	sources   map[source]*flow
	announcer netio.UDPConn
}

func (p *peer) offeredAs(number uint32) *remote {
	if i := slices.IndexFunc(p.shares, func(r *remote) bool { return r.id.Number == number }); i >= 0 {
		return p.shares[i]
	}
	return nil
}

// offered returns the other members' shares, in a stable order.
func (t *Tunnel) offered() (all []*remote) {
	for _, p := range t.peers {
		all = append(all, p.shares...)
	}
	slices.SortStableFunc(all, func(a, b *remote) int { return a.id.Owner.Compare(b.id.Owner) })
	return all
}

// Accept opens a loopback port for each of a share's: the same number where that is free.
func (t *Tunnel) Accept(id ID) error {
	return t.choose(id, func(r *remote) error {
		if r.peer.list.GetSpectator() {
			return ErrSpectator
		}
		return t.enter(r)
	})
}

// Decline closes an accepted share's ports and connections on this computer.
func (t *Tunnel) Decline(id ID) {
	_ = t.choose(id, func(r *remote) error {
		t.choices[r.terms] = choice{freePorts: t.config.FreePorts}
		t.leave(r)
		return nil
	})
}

// FreePorts moves an accepted share to other port numbers, for a game whose every copy binds the same port.
// The game then joins by address, as its search is no longer heard.
func (t *Tunnel) FreePorts(id ID) error {
	return t.choose(id, func(r *remote) error {
		if !r.accepted {
			return nil
		}
		t.choices[r.terms] = choice{accepted: true, freePorts: true}
		t.leave(r)
		return t.enter(r)
	})
}

func (t *Tunnel) choose(id ID, act func(*remote) error) error {
	t.computer.survey()
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.peers[id.Owner]; p != nil && p.offeredAs(id.Number) != nil {
		defer t.publish()
		return act(p.offeredAs(id.Number))
	}
	return ErrGone
}

// enter opens a door for each offered port, and closes those of ports that are offered no more.
func (t *Tunnel) enter(r *remote) error {
	if t.computer.interfaces() == nil {
		t.computer.survey()
	}
	for port, d := range r.doors {
		if d.offered && !r.lists(port) {
			r.closeDoor(port)
		}
	}
	for _, p := range r.ports {
		if err := t.openDoor(r, p.Port, true); err != nil {
			if !r.accepted {
				t.leave(r)
			}
			r.problem = "Cannot accept this game: " + err.Error() + "."
			return fmt.Errorf("cannot accept %s: %w", r.name, err)
		}
	}
	if !r.accepted {
		t.choices[r.terms], r.accepted, r.problem = choice{true, t.choiceOf(r).freePorts}, true, ""
	}
	return nil
}

func (r *remote) lists(port Port) bool {
	return slices.ContainsFunc(r.ports, func(p SharedPort) bool { return p.Port == port })
}

func (t *Tunnel) leave(r *remote) {
	t.release(&r.share)
	for port := range r.doors {
		r.closeDoor(port)
	}
	r.accepted, r.announcer = false, nil
}

func (r *remote) closeDoor(port Port) {
	closeAll(r.doors[port].sockets)
	delete(r.doors, port)
}

func (r *remote) closeIdleDoors(now time.Time) {
	for port, d := range r.doors {
		if !d.offered && r.peer.present && now.Sub(d.active) > flowIdle {
			r.closeDoor(port)
		}
	}
}
