package share

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// firstOpenPort is the lowest that a sharer can make a guest listen on. Below are the system's services.
	firstOpenPort = 1024
	// acceptPause keeps a listener that has run out of file descriptors from spinning.
	acceptPause = 100 * time.Millisecond
)

// A door is a port on a guest's loopback addresses that leads to one of the sharer's.
type door struct {
	number uint16
	// offered is false for a port that the game has only answered from. That door closes when idle.
	offered bool
	active  time.Time
	udp     map[netip.Addr]netio.UDPConn
	sockets []io.Closer
}

func (t *Tunnel) openDoor(r *remote, port Port, offered bool) (err error) {
	// A port that this computer shares stays its game's: holding it would send that share back into the mesh.
	owner, _ := t.mesh.Peer(r.peer.key)
	ownerIsHere := owner.Addr.IsValid() && t.computer.owns(owner.Addr.Addr())
	mayHold := port.Number >= firstOpenPort && !ownerIsHere && t.sharerOf(port) == nil && !t.choiceOf(r).freePorts
	d := r.doors[port]
	if d == nil {
		if d, err = t.newDoor(r, port, mayHold); err != nil {
			return err
		}
		r.doors[port] = d
	}
	if offered && !d.offered {
		if d.offered = true; port.Protocol == UDP && mayHold {
			t.hearSearches(r, port.Number, d)
		}
	}
	return nil
}

// newDoor takes the first free one of: the number that keeps its distance from a nearby port that had to move,
// as games work one port out from another; the port's own number; any.
func (t *Tunnel) newDoor(r *remote, port Port, mayHold bool) (d *door, err error) {
	open := 0
	for _, other := range t.offered() {
		open += len(other.doors)
	}
	if open >= maxAcceptedPorts || len(r.doors) >= 2*MaxPorts {
		return nil, fmt.Errorf("at most %d shared ports can be open at once; disconnect from another game first", maxAcceptedPorts)
	}
	var numbers []uint16
	for other, moved := range r.doors {
		if distance := port.Number - other.Number; moved.number != other.Number && distance+MaxPorts <= 2*MaxPorts && moved.number+distance >= firstOpenPort {
			numbers = append(numbers, moved.number+distance)
		}
	}
	if mayHold {
		numbers = append(numbers, port.Number)
	}
	for _, number := range append(numbers, 0) {
		local := Port{port.Protocol, number}
		if number != 0 {
			if _, taken := t.computer.locate(local); taken || t.sharerOf(local) != nil {
				continue
			}
		}
		d = &door{number: number, active: time.Now(), udp: map[netip.Addr]netio.UDPConn{}}
		if err = t.listen(r, port, d, loopback); err == nil {
			for _, a := range loopbacks[1:] {
				_ = t.listen(r, port, d, a) // Not every system has these.
			}
			return d, nil
		}
	}
	return nil, fmt.Errorf("no local port could be opened for %v: %w", port, err)
}

func (t *Tunnel) listen(r *remote, port Port, d *door, a netip.Addr) error {
	if port.Protocol == UDP {
		conn, err := t.computer.ListenUDP(netip.AddrPortFrom(a, d.number), netio.UDPOptions{})
		if err == nil {
			d.number, d.udp[a] = conn.LocalAddr().Port(), conn
			t.forwardDatagrams(r, port.Number, d, conn, a)
		}
		return err
	}
	l, err := t.computer.ListenTCP(netip.AddrPortFrom(a, d.number))
	if err != nil {
		return err
	}
	d.number, d.sockets = netio.AddrPort(l.Addr()).Port(), append(d.sockets, l)
	t.workers.Go(func() {
		for {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(acceptPause)
				continue
			}
			t.openStream(r, port.Number, conn.(netio.TCPConn))
		}
	})
	return nil
}

// hearSearches passes on this computer's searches for a port. The groups come from this member's own presets.
func (t *Tunnel) hearSearches(r *remote, port uint16, d *door) {
	heard := map[netip.Addr]bool{}
	if r.broadcast {
		for _, a := range netio.Broadcasts(t.computer.interfaces()) {
			heard[a] = true
		}
	}
	for _, g := range t.config.Presets {
		if g.Search.Port() == port && (r.broadcast || g.ID == r.preset.ID) {
			heard[g.Search.Addr()] = true
		}
	}
	for a := range heard {
		// This fails where a server of this computer's own has the port. The share still works by address.
		if searches, err := t.computer.overhear(netip.AddrPortFrom(a, port)); err == nil {
			t.forwardDatagrams(r, port, d, searches, loopback)
		}
	}
}
