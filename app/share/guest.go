package share

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// firstOpenPort is the lowest that a sharer can make a guest listen on. Below are the system's services.
	firstOpenPort = 1024
	// acceptPause keeps a listener that has run out of file descriptors from spinning.
	acceptPause = 100 * time.Millisecond
)

// Accept opens a loopback port for each of a share's: the same number where that is free.
func (t *Tunnel) Accept(id ID) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.offeredAs(id)
	if s == nil {
		return ErrGone
	}
	defer t.changed.Notify()
	return t.accept(s)
}

// Decline closes an accepted share's ports and connections on this computer.
func (t *Tunnel) Decline(id ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.offeredAs(id); s != nil {
		t.choices[s.choice()] = false
		t.release(s)
		t.changed.Notify()
	}
}

func (t *Tunnel) offeredAs(id ID) *share {
	if p := t.peers[id.Owner]; p != nil {
		return findShare(p.shares, id.Number)
	}
	return nil
}

func (t *Tunnel) accept(s *share) error {
	if s.local != nil {
		return nil
	}
	if err := t.listen(s); err != nil {
		t.release(s)
		s.problem = "Cannot accept this game: " + err.Error() + "."
		return fmt.Errorf("cannot accept %s: %w", s.name, err)
	}
	t.choices[s.choice()], s.problem = true, ""
	return nil
}

func (t *Tunnel) listen(s *share) error {
	open := len(s.ports)
	for _, other := range t.offered() {
		open += len(other.local)
	}
	if open > maxAcceptedPorts {
		return fmt.Errorf("at most %d shared ports can be open at once; disconnect from another game first", maxAcceptedPorts)
	}
	if interfaces, err := t.network.Interfaces(); err == nil {
		t.interfaces = interfaces
	}
	// A port that this computer shares stays its game's: holding it would send that share back into the mesh.
	owner, _ := t.mesh.Peer(s.peer.key)
	ownerIsHere := owner.Addr.IsValid() && netio.IsLocal(t.interfaces, owner.Addr.Addr())
	for _, port := range s.ports {
		mayHold := port.Number >= firstOpenPort && !ownerIsHere && t.sharerOf(port) == nil
		local, err := t.listenNear(s, port, mayHold)
		if err != nil {
			return fmt.Errorf("no local port could be opened for %v: %w", port, err)
		}
		s.local = append(s.local, local)
	}
	return nil
}

// listenNear opens the first free one of: the number that the same port has in the other protocol, as a
// game that is found by UDP may connect there by TCP; the port's own number; any.
func (t *Tunnel) listenNear(s *share, port Port, mayHold bool) (local netip.AddrPort, err error) {
	var numbers []uint16
	if twin := slices.IndexFunc(s.ports, func(p Port) bool { return p.Number == port.Number }); twin < len(s.local) && s.local[twin].Port() != port.Number {
		numbers = append(numbers, s.local[twin].Port())
	}
	if mayHold && !t.serves(port) {
		numbers = append(numbers, port.Number)
	}
	for _, number := range append(numbers, 0) {
		if port.Protocol == TCP {
			local, err = t.listenTCP(s, port.Number, number)
		} else {
			local, err = t.listenUDP(s, port.Number, number, mayHold)
		}
		if err == nil {
			break
		}
	}
	return local, err
}

func (t *Tunnel) listenTCP(s *share, port, local uint16) (netip.AddrPort, error) {
	l, err := t.network.ListenTCP(netip.AddrPortFrom(loopback, local))
	if err != nil {
		return netip.AddrPort{}, err
	}
	s.sockets = append(s.sockets, l)
	t.workers.Go(func() {
		for {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(acceptPause)
				continue
			}
			t.openStream(s, port, conn.(netio.TCPConn))
		}
	})
	return netio.AddrPort(l.Addr()), nil
}

func (t *Tunnel) listenUDP(s *share, port, local uint16, hearBroadcasts bool) (netip.AddrPort, error) {
	conn, err := t.network.ListenUDP(netip.AddrPortFrom(loopback, local), netio.UDPOptions{})
	if err != nil {
		return netip.AddrPort{}, err
	}
	t.forwardDatagrams(s, port, conn, conn)
	if hearBroadcasts && s.broadcast {
		for _, a := range netio.Broadcasts(t.interfaces) {
			// This fails where a server of this computer's own has the port. The share still works by address.
			if searches, err := t.network.ListenUDP(netip.AddrPortFrom(a, port), netio.UDPOptions{Shared: true}); err == nil {
				t.forwardDatagrams(s, port, searches, conn)
			}
		}
	}
	return conn.LocalAddr(), nil
}
