package lockstep

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

var nearby = oneWay(25*time.Millisecond, 0)

func TestAnyTwoMajoritiesShareASeat(t *testing.T) {
	for voters := wire.Seats(1); voters < 1<<6; voters++ {
		for side := range wire.Seats(1 << 6) {
			if side.Carries(voters) == (voters &^ side).Carries(voters) {
				t.Fatalf("of %b, exactly one of %b and the rest must carry", voters, side)
			}
		}
	}
}

func TestHeavyLossAndInputEveryTickKeepChecksumsEqual(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		for _, players := range []int{3, 4, 8} {
			s := started(t, players, oneWay(50*time.Millisecond, 0.25), Config{Mode: mode, Ticks: 200, Held: players == 4})
			for _, a := range s.actors {
				a.orderEvery = time.Second / 30
			}
			s.agree()
			s.unharmed(0, 1, 2)
			if got := s.actors[0].game.units[1].orders; got < 100 {
				t.Errorf("%d players: only %d inputs were applied", players, got)
			}
		}
	})
}

// lastOrder has a peer give one more order, which reaches only one other, and die.
func (s *sim) lastOrder(dying, witness int) {
	a := s.actors[dying]
	a.orderEvery = 0
	s.run(time.Second)
	for i := range s.actors {
		s.wires[dying][i].cut = i != witness
	}
	a.give(16)
	s.until("the order to be sent", func() bool { return a.exchange.Queue.Len() == 0 })
	a.crash()
}

func TestLastInputThatReachedOneSurvivorIsAppliedByAll(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 4, nearby, Config{Mode: mode, Ticks: 300})
		s.run(time.Second)
		witness := 2
		if mode == Bucket {
			witness = 0 // input goes to the leader alone
		}
		s.lastOrder(3, witness)
		s.agree(0, 1, 2)
		s.unharmed(0, 1, 2)
		if u := s.actors[1].game.units[3]; u.last != s.actors[3].orders || u.departures != 1 {
			t.Errorf("gave %d orders, and the game has %+v", s.actors[3].orders, u)
		}
	})
}

func TestPacketThatArrivesAfterTheReportIsNotRun(t *testing.T) {
	for _, mode := range []Mode{Strict, Rollback} {
		s := started(t, 4, nearby, Config{Mode: mode, Ticks: 300})
		s.run(time.Second)
		var delayed [][]byte
		s.tamper = func(from, to int, l wire.Channel, m wire.Message) wire.Message {
			if from != 3 {
				return m
			}
			if _, ok := m.(*wire.Packet); ok && to == 2 {
				delayed = append(delayed, wire.Marshal(wire.ChannelTick, m))
			}
			return nil
		}
		s.run(100 * time.Millisecond)
		s.actors[3].give(16)
		s.run(100 * time.Millisecond)
		s.actors[3].crash()
		late := s.actors[2]
		s.until("the report", late.consensus.Frozen)
		before := late.log.Final()
		for _, data := range delayed {
			late.take(3, wire.ChannelTick, data)
		}
		if late.act(); late.log.Final() != before || len(delayed) == 0 {
			t.Errorf("%s: ran from %d to %d on %d late packets", mode, before, late.log.Final(), len(delayed))
		}
		s.agree(0, 1, 2)
		s.unharmed(0, 1, 2)
	}
}

func TestLinkThatFailsOneWayHasOneOutcome(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		for _, cut := range [][2]int{{0, 2}, {2, 0}, {1, 3}} {
			s := started(t, 4, nearby, Config{Mode: mode, TickRate: 10, Ticks: 200})
			s.run(time.Second)
			s.wires[cut[0]][cut[1]].cut = true
			if r := s.agree(); r.Forked {
				t.Errorf("%v: forked", cut)
			}
			dropped := int32(0)
			for _, u := range s.actors[0].game.units {
				dropped += u.departures
			}
			if dropped > 1 {
				t.Errorf("%v: %d were dropped", cut, dropped)
			}
		}
	})
}

func TestLeaderDiesHavingToldOnePeer(t *testing.T) {
	for witness := 1; witness < 5; witness++ {
		s := started(t, 5, nearby, Config{Mode: Bucket, Ticks: 300})
		for _, a := range s.actors {
			a.orderEvery = 20 * time.Millisecond
		}
		s.run(time.Second)
		s.lastOrder(0, witness)
		tick := s.actors[2].game.ticks
		if s.run(4 * time.Second); s.actors[2].game.ticks < tick+110 {
			t.Errorf("only %d ticks in the four seconds after", s.actors[2].game.ticks-tick)
		}
		s.agree(1, 2, 3, 4)
		s.unharmed(1, 2, 3, 4)
	}
}

func TestPeerThatSuppliesNoInputIsDroppedAndThoseWaitingAreNot(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		for _, idle := range []int{0, 3} {
			s := started(t, 4, oneWay(40*time.Millisecond, 0.02), Config{Mode: mode, Ticks: 300})
			s.run(time.Second)
			head := s.actors[idle].exchange.Head()
			s.tamper = func(from, _ int, _ wire.Channel, m wire.Message) wire.Message {
				if p, ok := m.(*wire.Packet); ok && from == idle {
					return &wire.Packet{View: p.View, Head: uint64(head)}
				}
				return m
			}
			began := s.now
			if s.run(2 * time.Second); mode != Bucket && fmt.Sprint(s.actors[1].look().Waiting) != fmt.Sprint([]int{idle}) {
				t.Errorf("waiting for %v", s.actors[1].look().Waiting)
			}
			s.until("the drop", func() bool { return len(s.actors[1].saw(EventLeft, idle)) > 0 })
			if took := s.now - began; took < wire.DropAfter || took > wire.DropAfter+2*time.Second {
				t.Errorf("dropped after %v", took)
			}
			s.actors[idle].crash()
			s.agree(1, 2, 3-idle)
			s.unharmed(1, 2, 3-idle)
		}
	})
}

func TestDropsAreAtOneTickForEveryone(t *testing.T) {
	for name, prepare := range map[string]func(*sim) []int{
		"at tick 0": func(*sim) []int { return []int{4} },
		"level":     func(s *sim) []int { s.run(time.Second); return []int{4} },
		"the host":  func(s *sim) []int { s.run(time.Second); return []int{0} },
		"two":       func(s *sim) []int { s.run(time.Second); return []int{0, 4} },
		"behind": func(s *sim) []int {
			s.run(time.Second)
			s.actors[4].shift(-5)
			s.run(50 * time.Millisecond)
			return []int{4}
		},
		"ahead": func(s *sim) []int {
			s.run(time.Second)
			s.actors[4].shift(5)
			s.run(50 * time.Millisecond)
			return []int{4}
		},
		"the proposer too": func(s *sim) []int {
			s.actors[4].crash()
			s.until("a promise", s.actors[2].consensus.Frozen)
			return []int{4, 0}
		},
		"a voter too": func(s *sim) []int {
			s.actors[4].crash()
			s.until("a proposal", s.actors[0].consensus.Frozen)
			return []int{4, 3}
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, mode Mode) {
				s := started(t, 5, nearby, Config{Mode: mode, TickRate: 15, Ticks: 240})
				dead := prepare(s)
				for _, i := range dead {
					s.actors[i].crash()
				}
				if s.agree(1, 2).Forked {
					t.Error("forked")
				}
				s.unharmed(1, 2)
				for _, i := range dead {
					a, b := s.actors[1].saw(EventLeft, i), s.actors[2].saw(EventLeft, i)
					if len(a) != 1 || len(b) != 1 || a[0] != b[0] || a[0].Tick != s.actors[1].game.units[i].left {
						t.Errorf("seat %d left: %v and %v", i, a, b)
					}
				}
			})
		})
	}
}

func TestGoodbyeShrinksTheCountAtOnce(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 4, nearby, Config{Mode: mode, Ticks: 120})
		s.run(time.Second)
		for _, a := range s.actors[:3] {
			a.give(16)
		}
		s.run(40 * time.Millisecond)
		for _, a := range s.actors[:3] {
			a.quit()
		}
		if r := s.agree(3); r.Forked || r.Stalled > 500*time.Millisecond {
			t.Errorf("result %+v", r)
		}
		for seat, u := range s.actors[3].game.units[:3] {
			if sent := s.actors[seat].orders - uint32(s.actors[seat].exchange.Queue.Len()); u.departures != 1 || u.orders != sent {
				t.Errorf("seat %d sent %d orders: %+v", seat, sent, u)
			}
		}
	})
}

func TestTieGoesToTheLowestSeatAndTheRestForkTogether(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 4, nearby, Config{Mode: mode, TickRate: 10, Ticks: 200, Patience: 10 * time.Second})
		s.run(time.Second)
		s.split(0, 3)
		s.run(9 * time.Second)
		for i, want := range []Phase{Running, Reconnecting, Reconnecting, Running} {
			if got := s.actors[i].phase(); got != want {
				t.Errorf("peer %d is %s", i, got)
			}
		}
		s.run(4 * time.Second)
		s.heal()
		if s.agree(0, 3).Forked || !s.agree(1, 2).Forked || len(eventsOf(s.actors[2].seen, EventForked)) != 1 {
			t.Errorf("wrong side forked\n%s", s)
		}
		s.unharmed(1, 2)
	})
}

func TestPlayerChoosesToFork(t *testing.T) {
	s := started(t, 3, nearby, Config{Ticks: 120, Patience: -1})
	s.actors[2].chooseFork()
	s.run(time.Second)
	s.split(2)
	if s.run(2 * time.Minute); s.actors[2].phase() != Reconnecting {
		t.Fatalf("patience ran out\n%s", s)
	}
	s.actors[2].chooseFork()
	if !s.agree(2).Forked {
		t.Error("not marked as forked")
	}
}

func TestMinorityDiscardsWhatItRanPastTheCut(t *testing.T) {
	for _, mode := range []Mode{Strict, Rollback} {
		s := started(t, 3, nearby, Config{Mode: mode, Ticks: 600})
		s.run(time.Second)
		lone := s.actors[2]
		s.wires[2][0].cut, s.wires[2][1].cut = true, true
		lone.give(16)
		s.run(time.Second)
		s.split(2)
		ran := lone.game.ticks
		s.run(7 * time.Second)
		if cut := s.actors[0].game.units[2].left; cut == 0 || cut >= ran || lone.phase() != Reconnecting {
			t.Fatalf("%s: the minority ran to %d and was cut at %d\n%s", mode, ran, cut, s)
		}
		s.heal()
		if s.agree().Forked || len(lone.recorded) != 601 || len(lone.saw(EventJoined, 2)) != 1 {
			t.Errorf("%s: recorded %d frames and saw %v", mode, len(lone.recorded), lone.seen)
		}
	}
}

func TestPauseStopsEveryoneAtOneTickAndLosesNoOrder(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 4, nearby, Config{Mode: mode, Ticks: 90})
		s.run(time.Second)
		must(t, s.actors[1].perform(wire.ActPause))
		s.run(time.Second)
		s.actors[3].crash()
		must(t, s.actors[0].perform(wire.ActSurrender))
		s.run(20 * time.Second)
		var tick clock.Tick
		for _, a := range s.actors[:3] {
			if tick = s.actors[0].game.ticks; a.phase() != Paused || a.look().PausedBy != 1 || a.game.ticks != tick {
				t.Fatalf("not paused together\n%s", s)
			}
		}
		must(t, s.actors[2].perform(wire.ActResume))
		s.agree(0, 1, 2)
		s.unharmed(0, 1, 2)
		if u := s.actors[0].game.units; u[3].left != tick || u[0].gaveUp != tick || u[1].orders < 100 {
			t.Errorf("paused at %d: %+v", tick, u[:4])
		}
	})
}

func TestGameEndsAtTheTickThatItSays(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := newSim(t, 1, 3, 3, oneWay(60*time.Millisecond, 0.1), Config{Mode: mode})
		for _, a := range s.actors {
			a.prepare = func(g *tally) { g.endsAt = 77 }
		}
		s.startAll()
		if r := s.agree(); r.Ticks != 77 || s.actors[1].game.ticks != 77 {
			t.Errorf("result %+v", r)
		}
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDroppedPeersThatStayLinkedEndInOneFork(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		for _, told := range [][]int{{3}, {4}, {3, 4}} {
			s := started(t, 5, nearby, Config{Mode: mode, TickRate: 10, Ticks: 400, Patience: 10 * time.Second})
			s.split(3, 4)
			s.run(7 * time.Second)
			// For a moment some of the minority hear the majority, and learn that they were dropped.
			for _, i := range told {
				s.wires[0][i].cut = false
			}
			s.until("the news", func() bool {
				return s.actors[3].roster.Role() == wire.Follower || s.actors[4].roster.Role() == wire.Follower
			})
			s.split(3, 4)
			if s.agree(0, 1, 2).Forked || !s.agree(3, 4).Forked {
				t.Errorf("wrong side forked\n%s", s)
			}
		}
	})
}
