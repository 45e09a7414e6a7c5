// Package health answers "who is lagging, and why?" for one mesh. It keeps a
// minute of figures for this player's links, trades short reports with the peers
// so that every pair's link is known, and draws a verdict and a timeline from them.
// It knows nothing of lobbies or games.
package health

import (
	"time"

	"github.com/muster/muster/transport"
)

// Quality grades a link by how a real-time game feels on it.
type Quality uint8

// The grades, from best to worst.
const (
	Good Quality = iota
	Fair
	Poor
	Down
)

func (q Quality) String() string { return [...]string{"good", "fair", "poor", "down"}[q] }

// An order takes half a round trip and two ticks to act, so players begin to
// notice at fairRTT and to mind at poorRTT. Repair hides fairLoss; near poorLoss
// it no longer hides it all. Jitter counts once it nears a tick at 30 Hz.
const (
	fairRTT, poorRTT       = 120 * time.Millisecond, 250 * time.Millisecond
	fairJitter, poorJitter = 20 * time.Millisecond, 50 * time.Millisecond
	fairLoss, poorLoss     = 0.03, 0.10
)

func grade(path transport.Path, rtt, jitter time.Duration, loss float64) Quality {
	switch {
	case path == transport.PathNone:
		return Down
	case rtt >= poorRTT || jitter >= poorJitter || loss >= poorLoss:
		return Poor
	case rtt >= fairRTT || jitter >= fairJitter || loss >= fairLoss:
		return Fair
	}
	return Good
}

// Health is an immutable picture of a mesh.
type Health struct {
	Peers    []Peer // this player's own links, by seat
	Pairs    []Pair // every link that is known, this player's included
	Verdict  Verdict
	Timeline []Incident // the last ten minutes, oldest first
}

// A Peer is one of this player's own links.
type Peer struct {
	transport.Peer
	Name    string
	Quality Quality
	History []Sample // one a second, oldest first; it restarts with the path
}

// A Sample is a link's figures at one moment.
type Sample struct {
	RTT, Jitter    time.Duration
	Loss           float64
	Sent, Received float64 // bytes a second
}

// A Pair is the link between two members. Where its two ends report different
// figures, it has the worse of each.
type Pair struct {
	A, B         transport.Key
	AName, BName string
	Path         transport.Path // PathNone while there is no working link
	RTT, Jitter  time.Duration
	Loss         float64
	Quality      Quality
}

// A Member is someone on the mesh, this player included.
type Member struct {
	Key  transport.Key
	Seat transport.Seat
	Name string
	Hub  bool // a dedicated server: the others are linked to it alone
}

// A Match is how the running match is going. Between matches it is zero.
type Match struct {
	Laggards []Laggard     // worst first
	Stalled  time.Duration // since it began
}

// A Laggard is a player who has been holding the match up.
type Laggard struct {
	Name     string
	Computer bool // their computer is slow; otherwise their inputs are late on the way
}

// Grade grades a round trip by itself, such as a listed game's ping.
func Grade(rtt time.Duration) Quality { return grade(transport.PathDirect, rtt, 0, 0) }
