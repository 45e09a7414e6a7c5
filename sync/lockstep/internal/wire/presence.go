package wire

import (
	"github.com/zeebo/xxh3"

	"github.com/muster/muster/transport"
)

// A Role is a peer's standing in the match.
type Role uint8

const (
	Loading  Role = iota // a player before the first tick
	Member               // a player in the current view, or the server
	Follower             // a spectator, or a player who wants a seat
)

// A Setup is everything that must be equal before the first tick.
type Setup struct {
	Version                  uint64
	Rules                    string
	Options, Settings, State uint64
}

func (s *Setup) walk(c *coder) {
	c.text(&s.Rules, MaxRules)
	c.hash(&s.Options)
	c.hash(&s.Settings)
	c.hash(&s.State)
}

// A View is the membership for a stretch of the log.
type View struct {
	Number       uint64 // from 1
	Branch       uint64 // 0 unless forked
	Start        TurnNo // its first turn
	Members      Seats
	Fresh        Seats // those who were just admitted
	Leader       transport.Seat
	Incarnations [Slots]uint64
}

func (v *View) walk(c *coder) {
	c.serial(&v.Number)
	c.hash(&v.Branch)
	c.turnNo(&v.Start)
	number(c, &v.Members, PlayerSeats)
	c.seats(&v.Fresh)
	c.seat(&v.Leader)
	for seat := range (v.Members | Only(v.Leader)).All() {
		c.hash(&v.Incarnations[seat])
	}
	c.require(v.Members.Count() <= MaxPlayers)
}

// SeatOf returns the seat that the given incarnation holds, or NoSeat.
func (v *View) SeatOf(incarnation uint64) transport.Seat {
	for seat := range (v.Members | Only(v.Leader)).All() {
		if v.Incarnations[seat] == incarnation {
			return seat
		}
	}
	return transport.NoSeat
}

// Supersedes reports whether v comes after w on the same branch. Two views share a number only if every
// link between them restarted; then their hashes pick one.
func (v *View) Supersedes(w *View) bool {
	if v.Branch != w.Branch || v.Number != w.Number {
		return v.Branch == w.Branch && v.Number > w.Number
	}
	return xxh3.Hash(Encode(nil, v)) > xxh3.Hash(Encode(nil, w))
}

// A Presence is where a peer stands. It opens every link, and is sent again whenever it changes.
type Presence struct {
	Setup       Setup
	Incarnation uint64
	Role        Role
	View        View // a follower repeats its donor's

	Ready     bool  // loading: it could start
	Waiting   Seats // a server that is loading: whom it is waiting for
	CutOff    bool  // member: it has no majority
	WantsFork bool  // member
	WantsSeat bool  // follower: it has caught up to final, and hears links
	Final     TurnNo
	Links     Seats // follower: the seats that it hears. member: the applicants that it hears
}

func (m *Presence) walk(c *coder) {
	c.serial(&m.Setup.Version)
	if m.Setup.Version != Version {
		if c.reading {
			c.buf = nil
		}
		return
	}
	m.Setup.walk(c)
	c.hash(&m.Incarnation)
	number(c, &m.Role, Follower)
	m.View.walk(c)
	c.flags(&m.Ready, &m.CutOff, &m.WantsFork, &m.WantsSeat)
	c.seats(&m.Waiting)
	c.turnNo(&m.Final)
	c.seats(&m.Links)
}
