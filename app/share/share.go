package share

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/transport"
)

// An ID names a share.
type ID struct {
	Owner  transport.Key
	Number uint32
}

// A Share is a game that this member or another offers.
type Share struct {
	ID ID
	// Name is the game's, or else its ports. Hint says where in the game the address goes.
	Name, Hint     string
	Mine, Accepted bool
	Ports          []SharedPort
	// Problem is a sentence for the player, or empty.
	Problem string
	Traffic Traffic
}

// A SharedPort is one port of a share.
type SharedPort struct {
	Port
	// Local is the address to give the game. It is zero until the share is accepted.
	Local netip.AddrPort
	// Listening says that some program on the sharer's computer has the port open.
	Listening bool
}

// Traffic is a share's use so far, at this member.
type Traffic struct {
	// Sent and Received are the game's own bytes, to and from other members.
	Sent, Received uint64
	// Connections is how many TCP connections and UDP flows are open.
	Connections int
	// Dropped counts the connections refused and the datagrams dropped at a limit.
	Dropped uint64
}

type share struct {
	id                 ID
	peer               *peer // its owner; nil if it is this member's
	name, preset, hint string
	ports              []Port
	broadcast          bool
	listening          []bool
	local              []netip.AddrPort // nil until accepted
	sockets            []io.Closer
	problem            string
	traffic            Traffic

	sources   map[source]*flow // a guest's flows
	announcer netio.UDPConn
	announced time.Time
}

func (t *Tunnel) newShare(id ID, g Game) *share {
	s := &share{
		id: id, name: cmp.Or(text.Title(g.Name), listPorts(g.Ports)), ports: slices.Clone(g.Ports),
		listening: make([]bool, len(g.Ports)), sources: map[source]*flow{},
	}
	if i := slices.IndexFunc(t.config.Presets, func(p Game) bool { return p.ID == g.ID }); i >= 0 {
		s.preset, s.hint = g.ID, t.config.Presets[i].Hint
	}
	return s
}

func findShare(shares []*share, number uint32) *share {
	if i := slices.IndexFunc(shares, func(s *share) bool { return s.id.Number == number }); i >= 0 {
		return shares[i]
	}
	return nil
}

// shared returns this member's share with that number, provided it includes port.
func (t *Tunnel) shared(number uint32, port Port) *share {
	if s := findShare(t.mine, number); s != nil && slices.Contains(s.ports, port) {
		return s
	}
	return nil
}

func (t *Tunnel) sharerOf(port Port) *share {
	if i := slices.IndexFunc(t.mine, func(s *share) bool { return slices.Contains(s.ports, port) }); i >= 0 {
		return t.mine[i]
	}
	return nil
}

// Share offers the game's ports on this computer to every member. The game need not be running yet,
// unless it has no fixed port: then Share waits a few seconds to hear it announce one.
func (t *Tunnel) Share(ctx context.Context, g Game) (ID, error) {
	t.survey()
	if len(g.Ports) == 0 && g.Announcement.Before != "" {
		port, err := t.hearPort(ctx, g)
		if err != nil {
			return ID{}, err
		}
		g.Ports = []Port{{TCP, port}}
	}
	if err := checkPorts(g.Ports); err != nil {
		return ID{}, err
	}
	s := t.newShare(ID{t.mesh.Key(), rand.Uint32()}, g)
	s.broadcast, s.listening = g.LAN == ByBroadcast || g.LAN == "", t.served(g.Ports)
	for _, p := range g.Ports {
		s.local = append(s.local, netip.AddrPortFrom(loopback, p.Number))
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.mayShare(g.Ports); err != nil {
		return ID{}, err
	}
	t.mine = append(t.mine, s)
	for _, a := range t.announcementsOf(g) {
		t.relayAnnouncements(s, a)
	}
	t.publish()
	return s.id, nil
}

func (t *Tunnel) mayShare(ports []Port) error {
	switch {
	case t.life.Err() != nil:
		return transport.ErrClosed
	case len(t.mine) == MaxShares:
		return fmt.Errorf("you can share at most %d games at once: stop sharing one first", MaxShares)
	}
	for _, port := range ports {
		if s := t.sharerOf(port); s != nil {
			return fmt.Errorf("you are already sharing %v, as %s", port, s.name)
		}
		if port.Protocol == UDP && int(port.Number) == t.mesh.Port() {
			return fmt.Errorf("%v is Muster's own port: give the port of the game", port)
		}
		// Sharing it on would lead to another member's computer, and perhaps round in a circle.
		for _, s := range t.offered() {
			for i, local := range s.local {
				if (Port{s.ports[i].Protocol, local.Port()}) == port {
					return fmt.Errorf("%v leads to another member's %s: disconnect from that first, and start your game", port, s.name)
				}
			}
		}
	}
	return nil
}

// Unshare ends one of this member's shares, and its connections.
func (t *Tunnel) Unshare(id ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := findShare(t.mine, id.Number); s != nil && s.id == id {
		t.unshare(s)
	}
}

func (t *Tunnel) unshare(s *share) {
	t.release(s)
	t.mine = slices.DeleteFunc(t.mine, func(other *share) bool { return other == s })
	t.publish()
}

func (t *Tunnel) publish() {
	t.version++
	t.tell()
	t.changed.Notify()
}

// release closes all that a share has open on this computer.
func (t *Tunnel) release(s *share) {
	for _, socket := range s.sockets {
		socket.Close()
	}
	s.sockets, s.local, s.announcer, s.problem = nil, nil, nil, ""
	for _, p := range t.peers {
		p.cut(func(other *share) bool { return other == s })
	}
}

func (t *Tunnel) serves(p Port) bool {
	serves := t.network.ServesUDP
	if p.Protocol == TCP {
		serves = t.network.ServesTCP
	}
	return serves(netip.AddrPortFrom(loopback, p.Number)) || serves(netip.AddrPortFrom(netip.IPv6Loopback(), p.Number))
}

func (t *Tunnel) served(ports []Port) []bool {
	listening := make([]bool, len(ports))
	for i, p := range ports {
		listening[i] = t.serves(p)
	}
	return listening
}

func (t *Tunnel) checkListening(s *share) {
	listening := t.served(s.ports)
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Equal(listening, s.listening) {
		s.listening = listening
		t.publish()
	}
}

func (t *Tunnel) setProblem(s *share, problem string) {
	if s.problem != problem {
		s.problem = problem
		t.changed.Notify()
	}
}

// offered returns the other members' shares, in a stable order.
func (t *Tunnel) offered() (all []*share) {
	for _, p := range t.peers {
		all = append(all, p.shares...)
	}
	slices.SortStableFunc(all, func(a, b *share) int { return a.id.Owner.Compare(b.id.Owner) })
	return all
}

// Shares returns this member's shares, then the others'. changed is closed when anything but Traffic changes.
func (t *Tunnel) Shares() (shares []Share, changed <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range slices.Concat(t.mine, t.offered()) {
		shares = append(shares, s.view())
	}
	return shares, t.changed.Next()
}

func (s *share) view() Share {
	v := Share{ID: s.id, Name: s.name, Hint: s.hint, Mine: s.peer == nil, Problem: s.problem, Traffic: s.traffic}
	v.Accepted = !v.Mine && s.local != nil
	for i, p := range s.ports {
		v.Ports = append(v.Ports, SharedPort{Port: p, Listening: s.listening[i]})
		if s.local != nil {
			v.Ports[i].Local = s.local[i]
		}
	}
	switch {
	case slices.Contains(s.listening, true):
	case v.Mine:
		v.Problem = fmt.Sprintf("Nothing is listening on %s yet. Start the game's server, and let it listen on 127.0.0.1 or on every address.", listPorts(s.ports))
	case v.Accepted || v.Problem == "":
		v.Problem = notRunning
	}
	return v
}

const notRunning = "The game is not running on the sharer's computer. Ask them to start its server."
