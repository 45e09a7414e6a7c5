package share

import (
	"fmt"
	"io"
	"net/netip"
	"slices"
	"time"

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
	Name, Hint string
	// Preset is the ID of the one of this member's own presets that fits, if any.
	Preset string
	// Again is what [Presets.Parse] reads as the same game on another day. It is set for this member's own.
	Again          string
	Mine, Accepted bool
	// HoldsPorts says that it was accepted at the game's own UDP port numbers, which [Tunnel.FreePorts] gives up.
	HoldsPorts bool
	// Ports start with the one that players connect to, as far as that is known.
	Ports []SharedPort
	// Users have accepted this member's share. They are in the order of their keys.
	Users []User
	// Problem is a sentence for the player, or empty.
	Problem string
	Traffic Traffic
}

// A SharedPort is one port of a share.
type SharedPort struct {
	Port
	// Local is the address to give the game. It is zero until the share is accepted.
	Local netip.AddrPort
	// Listening says that the port is open on the sharer's computer.
	Listening bool
}

// A User is a member who has accepted a share.
type User struct {
	Key transport.Key
	// Connected says that their game has a TCP connection open, or has just sent a datagram.
	Connected bool
}

// InUse reports whether ending this member's share would disconnect someone.
func (s Share) InUse() bool {
	return slices.ContainsFunc(s.Users, func(u User) bool { return u.Connected })
}

// Running reports whether the game's server has any of the ports open.
func (s Share) Running() bool {
	return slices.ContainsFunc(s.Ports, func(p SharedPort) bool { return p.Listening })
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

const (
	notRunning  = "The game is not running on the sharer's computer. Ask them to start its server."
	linkDown    = "The link to the sharer is down. The game's connections are kept for three minutes."
	onlyPlayers = "Spectators cannot join a shared game. Take a seat first."
)

// A share is what both ends keep of one.
type share struct {
	id     ID
	name   string
	preset Game // this member's own, or zero
	// follows says that the ports may change, and broadcast that clients search by broadcast.
	follows, broadcast bool
	sockets            []io.Closer
	announced          time.Time
	problem            string
	traffic            Traffic
}

// release closes a share's connections, and its sockets for announcements.
func (t *Tunnel) release(s *share) {
	closeAll(s.sockets)
	s.sockets, s.problem = nil, ""
	for _, p := range t.peers {
		p.cut(func(other *share) bool { return other == s })
	}
}

func closeAll(sockets []io.Closer) {
	for _, socket := range sockets {
		socket.Close()
	}
}

func (t *Tunnel) setProblem(s *share, problem string) {
	if s.problem != problem {
		s.problem = problem
		t.changed.Notify()
	}
}

// Shares returns this member's shares, then the others'. changed is closed when anything but Traffic changes.
func (t *Tunnel) Shares() (shares []Share, changed <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.mine {
		shares = append(shares, t.viewHosted(h))
	}
	for _, r := range t.offered() {
		shares = append(shares, r.view())
	}
	return shares, t.changed.Next()
}

func (s *share) view() Share {
	return Share{ID: s.id, Name: s.name, Hint: s.preset.Hint, Preset: s.preset.ID, Problem: s.problem, Traffic: s.traffic}
}

func (t *Tunnel) viewHosted(h *hosted) Share {
	v := h.view()
	v.Mine, v.Again = true, h.again
	for _, r := range h.routes {
		v.Ports = append(v.Ports, SharedPort{r.Port, netip.AddrPortFrom(r.at, r.Number), r.open})
	}
	for _, p := range t.peers {
		if connected := slices.Contains(p.using, &h.share); connected || p.accepted(h) {
			v.Users = append(v.Users, User{p.key, connected})
		}
	}
	slices.SortFunc(v.Users, func(a, b User) int { return a.Key.Compare(b.Key) })
	switch {
	case v.Running():
	case h.follows:
		v.Problem = fmt.Sprintf("%s has no port open for players. The share carries on when it opens one.", h.name)
	default:
		v.Problem = fmt.Sprintf("Nothing is listening on %s yet. Start the game's server.", listPorts(h.ports()))
	}
	return v
}

func (r *remote) view() Share {
	v := r.share.view()
	v.Accepted, v.Ports = r.accepted, slices.Clone(r.ports)
	for i, p := range v.Ports {
		if d := r.doors[p.Port]; d != nil {
			v.Ports[i].Local = netip.AddrPortFrom(loopback, d.number)
			v.HoldsPorts = v.HoldsPorts || p.Protocol == UDP && d.number == p.Number
		}
	}
	switch {
	case r.peer.list.GetSpectator():
		v.Problem = onlyPlayers
	case !r.peer.present:
		v.Problem = linkDown
	case !v.Running() && (v.Accepted || v.Problem == ""):
		v.Problem = notRunning
	}
	return v
}
