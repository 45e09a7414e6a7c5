package roster

import (
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

// A Plan is what the Config of a match means to the protocol. The modes are told apart here, and only here.
type Plan struct {
	Rate    wire.Rate
	Players []match.Player // who start the match, in order of seat
	// Server, if set, is the leader and the only voter, and the only peer that the others link to.
	Server transport.Key
	// OnTime says that the leader closes each turn when it is due, and does not wait for input.
	OnTime bool
	// Predicts says that turns are run on a guess before they are final.
	Predicts bool

	Join                               bool // this peer asks the server for a seat
	LoadTimeout, Patience, DropTimeout time.Duration
}

// Star reports whether the match has a server.
func (p *Plan) Star() bool { return !p.Server.IsZero() }

// Led reports whether one peer, the leader, makes the log. Otherwise each makes it from everyone's input.
func (p *Plan) Led() bool { return p.Star() || p.OnTime }

// Starters returns the seats of those who start the match.
func (p *Plan) Starters() (seats wire.Seats) {
	for _, player := range p.Players {
		seats |= wire.Only(player.Seat)
	}
	return seats
}

// Name returns what a message calls a seat.
func (p *Plan) Name(seat transport.Seat) string {
	if seat == wire.ServerSeat {
		return "the server"
	}
	for _, player := range p.Players {
		if name := text.Clean(player.Name, 64); player.Seat == seat && name != "" {
			return name
		}
	}
	return fmt.Sprintf("seat %d", seat)
}

// Names returns "Ada", "Ada and Bob" or "Ada, Bob and Cy".
func (p *Plan) Names(seats wire.Seats) string {
	var names []string
	for seat := range seats.All() {
		names = append(names, p.Name(seat))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}
