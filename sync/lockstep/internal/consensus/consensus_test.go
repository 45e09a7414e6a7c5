package consensus

import (
	"testing"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/exchange"
	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/rostertest"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

type member struct {
	*Consensus
	decided *wire.Decision
}

type assembly struct {
	rosters []*roster.Roster
	members []*member
}

func assemble(players int) *assembly {
	a := &assembly{rosters: rostertest.Linked(roster.Plan{}, players, players)}
	for _, r := range a.rosters {
		log := new(history.Log)
		e := exchange.New(r, log)
		e.Begin(0, &wire.Decision{View: *r.View()}, true)
		a.members = append(a.members, &member{Consensus: New(r, log, e)})
	}
	return a
}

// step lets proposer want a change, and delivers what is sent among the given seats.
func (a *assembly) step(now time.Duration, proposer int, c Change, among wire.Seats) {
	if m := a.members[proposer]; m.decided == nil {
		m.decided = m.Advance(now, c, m.roster.Self(), false)
	}
	rostertest.Deliver(a.rosters, func(to int, from *roster.Peer, m wire.Message) {
		if among.Has(from.Seat) && among.Has(transport.Seat(to)) {
			a.members[to].Receive(now, from, m, false)
		}
	})
}

func TestALeaverIsCutAtTheHighestTurnThatAnyoneHas(t *testing.T) {
	a := assemble(3)
	a.members[1].exchange.OnInput(2, 4, &wire.Packet{Count: 4, Parts: []wire.Part{{At: 1, Data: []byte("last")}}}, 0)
	for range 4 {
		a.step(0, 0, Change{Drop: 0b100}, 0b011)
	}
	d := a.members[0].decided
	if d == nil || d.View.Members != 0b011 || d.View.Start != 5 || string(d.Log.Turns[3].Parts[0].Data) != "last" || !a.members[1].Frozen() {
		t.Fatalf("decided %+v", d)
	}
}

func TestAMinorityDecidesNothing(t *testing.T) {
	a := assemble(5)
	for now := time.Duration(0); now < time.Minute; now += 100 * time.Millisecond {
		a.step(now, 0, Change{Drop: 0b11100}, 0b00011)
	}
	if d := a.members[0].decided; d != nil {
		t.Errorf("two of five decided %+v", d.View)
	}
}

func TestALaterProposerAdoptsWhatMayHaveBeenDecided(t *testing.T) {
	a := assemble(3)
	for range 4 {
		a.step(0, 0, Change{Drop: 0b100}, 0b011)
	}
	// Seat 0 dies knowing the decision. Seat 2 knows nothing of it, and wants the opposite.
	for now := time.Second; now < 5*time.Second; now += 100 * time.Millisecond {
		a.step(now, 2, Change{Drop: 0b001}, 0b110)
	}
	if first, second := a.members[0].decided, a.members[2].decided; first == nil || second == nil || first.View != second.View {
		t.Errorf("decided %+v, and then %+v", first, second)
	}
}

func TestThoseWhoSaidGoodbyeDoNotCount(t *testing.T) {
	a := assemble(3)
	last := a.members[2]
	if last.Quorum(0b100) {
		t.Fatal("one of three is a quorum")
	}
	for seat := range transport.Seat(2) {
		last.roster.OnGoodbye(last.roster.At(seat),
			&wire.Goodbye{LastVote: a.members[seat].Report(0)})
	}
	if !last.Quorum(0b100) {
		t.Error("the last one left is no quorum")
	}
}
