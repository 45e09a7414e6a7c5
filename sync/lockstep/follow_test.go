package lockstep

import (
	"errors"
	"testing"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

// heavy gives every game a state that takes many chunks.
func (s *sim) heavy() *sim {
	for _, a := range s.actors {
		a.prepare = func(g *tally) { g.ballast = make([]byte, 20*wire.ChunkSize) }
	}
	return s
}

func (s *sim) countChunks() *int {
	count := new(int)
	s.tamper = func(_, _ int, _ wire.Channel, m wire.Message) wire.Message {
		if _, ok := m.(*wire.Chunk); ok {
			*count++
		}
		return m
	}
	return count
}

func TestRejoinUsesOwnSnapshotOnlyIfItIsRecentAndAgreed(t *testing.T) {
	for name, c := range map[string]struct {
		away     time.Duration
		spoil    func(*actor)
		transfer bool
	}{
		"recent":   {6 * time.Second, func(*actor) {}, false},
		"old":      {32 * time.Second, func(*actor) {}, true}, // seconds after a snapshot, so that there are turns to run
		"none":     {6 * time.Second, func(a *actor) { a.saved = nil }, true},
		"disputed": {6 * time.Second, func(a *actor) { a.saved[0].World.Tick++; a.saved[0].Seal() }, true},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, mode Mode) {
				s := started(t, 3, nearby, Config{Mode: mode, TickRate: 10, Ticks: 700})
				s.run(27 * time.Second)
				a := s.actors[0]
				a.crash()
				c.spoil(a)
				s.run(c.away)
				chunks, stalled := s.countChunks(), s.actors[1].look().Stalled
				a.tickCost = 5 * time.Millisecond
				a.start()
				progress := 0.0
				s.until("the seat", func() bool {
					if now := a.look(); now.Phase == CatchingUp && now.Progress > 0 {
						progress = now.Progress
					}
					return a.isMember()
				})
				if r := s.agree(1, 0, 2); r.Forked || r.Stalled > stalled+200*time.Millisecond {
					t.Errorf("the others had stalled %v, and end with %+v", stalled, r)
				}
				if u := a.game.units[0]; *chunks > 0 != c.transfer || progress < 0.8 || u.back <= u.left || u.last+2 < a.orders {
					t.Errorf("%d chunks, progress %.2f, %+v", *chunks, progress, u)
				}
			})
		})
	}
}

func TestOneSurvivorIsEnoughToRejoin(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 2, nearby, Config{Mode: mode, TickRate: 10, Ticks: 200})
		s.run(2 * time.Second)
		s.actors[0].crash() // the seat that would have won the tie
		s.run(8 * time.Second)
		s.actors[0].start()
		if s.agree().Forked || s.actors[1].game.units[0].back == 0 {
			t.Errorf("no rejoin\n%s", s)
		}
	})
}

func TestAnotherDonorTakesOverATransfer(t *testing.T) {
	s := newSim(t, 1, 5, 5, nearby, Config{TickRate: 2, Ticks: 100}).heavy()
	s.startAll()
	s.run(25 * time.Second)
	a := s.actors[4]
	a.saved = nil
	a.start()
	s.until("half a snapshot", func() bool { return a.follower != nil && a.follower.Progress() > 0 && !a.frames.Valid() })
	donor := int(a.follower.Donor().Lowest())
	s.actors[donor].crash()
	s.agree(4, (donor+1)%4, (donor+2)%4)
	if a.game.units[4].back == 0 {
		t.Errorf("no rejoin\n%s", s)
	}
}

func TestTransferWhoseEndNeverComesIsGivenUp(t *testing.T) {
	s := newSim(t, 1, 2, 3, nearby, Config{TickRate: 2}).heavy()
	s.actors[0].start()
	s.actors[1].start()
	s.run(25 * time.Second)
	requests := 0
	s.tamper = func(_, _ int, _ wire.Channel, m wire.Message) wire.Message {
		if c, ok := m.(*wire.Chunk); ok {
			c.Total = wire.MaxParcel
		} else if _, ok := m.(*wire.Follow); ok {
			requests++
		}
		return m
	}
	s.actors[2].start()
	s.run(30 * time.Second)
	if requests < 2 {
		t.Error("it never turned to another donor")
	}
}

func TestSpectatorsComeAndGoAndPlayersNoticeNothing(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := newSim(t, 1, 2, 6, nearby, Config{Mode: mode, TickRate: 10, Ticks: 1500})
		for _, a := range s.actors[:5] {
			a.start()
		}
		s.run(3 * time.Second)
		if got := s.actors[2].look(); !got.Spectating || got.Phase != Running || got.Tick < 20 || !errors.Is(s.actors[2].submit([]byte{1}, false), ErrNotPlaying) {
			t.Errorf("status %+v", got)
		}
		s.actors[3].crash()
		frozen := s.actors[4]
		frozen.stuck = true
		s.run(140 * time.Second)
		for _, a := range s.actors {
			if a.node != nil && (a.log.End()-a.log.Start() > 700 || a.frames.Executed()-a.frames.First()+1 > 400) {
				t.Errorf("peer %d holds %d turns and %d frames", a.index, a.log.End()-a.log.Start(), a.frames.Executed()-a.frames.First()+1)
			}
		}
		frozen.stuck = false
		s.actors[5].start()
		if r := s.agree(0, 1, 2, 4, 5); r.Stalled > 150*time.Millisecond || s.actors[0].roster.View().Number != 1 {
			t.Errorf("the players noticed: %+v\n%s", r, s)
		}
	})
}

func TestFollowerIsNotLedIntoAForkUnawares(t *testing.T) {
	s := newSim(t, 1, 3, 4, nearby, Config{TickRate: 10, Ticks: 300, Patience: 3 * time.Second})
	s.startAll()
	s.run(2 * time.Second)
	watcher := s.actors[3]
	donor := int(watcher.follower.Donor().Lowest())
	s.split(donor, 3)
	// The donor's packets get through, and its word that it has forked does not.
	s.tamper = func(from, to int, _ wire.Channel, m wire.Message) wire.Message {
		if p, ok := m.(*wire.Presence); ok && from == donor && to == 3 && p.View.Branch != 0 {
			return nil
		}
		return m
	}
	s.until("the fork", func() bool { return s.actors[donor].roster.View().Branch != 0 })
	forkedAt := s.actors[donor].roster.View().Start
	if s.run(2 * time.Second); watcher.log.Final() >= forkedAt {
		t.Errorf("it followed to %d, past the fork at %d", watcher.log.Final(), forkedAt)
	}
	s.heal()
	s.agree((donor+1)%3, (donor+2)%3, 3)
}

func TestNobodyElseCanTakeOrSpeakForASeat(t *testing.T) {
	s := newSim(t, 1, 3, 4, nearby, Config{Ticks: 450})
	s.startAll()
	s.run(time.Second)
	s.actors[2].crash()
	gave := s.actors[2].orders
	s.tamper = func(from, to int, l wire.Channel, m wire.Message) wire.Message {
		switch m := m.(type) {
		case *wire.Presence:
			if from == 3 { // the spectator asks for a seat, under the dead player's life
				m.WantsSeat, m.Links, m.Incarnation = true, wire.PlayerSeats, s.actors[2].roster.Incarnation()
			}
		case *wire.FeedAck:
			forged := &wire.Packet{View: s.actors[to].roster.View().Number, Head: uint64(s.actors[to].log.Final() + 1), Count: 20, Parts: []wire.Part{{At: 1, Data: order(999, 6)}}}
			s.actors[to].take(3, wire.ChannelTick, wire.Marshal(wire.ChannelTick, forged))
		}
		return m
	}
	s.actors[3].announced = wire.Presence{}
	s.agree(0, 1)
	if u := s.actors[0].game.units; u[2].back != 0 || u[2].last > gave || u[3] != (unit{}) {
		t.Errorf("units %+v", u[:4])
	}
}

func TestSpectatorOfAMatchThatEveryoneLeftIsTold(t *testing.T) {
	s := newSim(t, 1, 2, 3, nearby, Config{})
	s.startAll()
	s.run(2 * time.Second)
	s.actors[0].quit()
	s.actors[1].quit()
	s.run(time.Second)
	wantError(t, s.actors[2].ending.err, ErrAbandoned)
}

func eachServerMode(t *testing.T, test func(*testing.T, *sim)) {
	for _, mode := range []Mode{Strict, Bucket} {
		t.Run(mode.String(), func(t *testing.T) {
			// Two players, two who come later, and the server.
			s := newSim(t, 1, 2, 5, oneWay(40*time.Millisecond, 0.05), Config{Mode: mode, Ticks: 900, Server: keyOf(4)})
			for _, i := range []int{0, 1, 4} {
				s.actors[i].start()
			}
			s.run(3 * time.Second)
			test(t, s)
		})
	}
}

func TestServerTakesLateJoinersAndReturningPlayers(t *testing.T) {
	eachServerMode(t, func(t *testing.T, s *sim) {
		s.actors[2].join = true
		s.actors[2].start()
		s.actors[3].start()
		s.run(3 * time.Second)
		s.actors[0].crash()
		s.actors[2].crash()
		s.run(7 * time.Second)
		s.actors[0].start()
		s.actors[2].start()
		s.agree()
		s.unharmed(1)
		u := s.actors[4].game.units
		if u[0].back <= u[0].left || u[2].back <= u[2].left || u[2].orders < 50 || u[3] != (unit{}) {
			t.Errorf("units %+v", u[:4])
		}
		if s.actors[2].look().Seat != 2 || s.actors[3].look().Seat != transport.NoSeat || s.actors[4].look().Seat != transport.NoSeat {
			t.Errorf("wrong seats\n%s", s)
		}
	})
}

func TestServerWaitsForEveryoneOnlyInStrictMode(t *testing.T) {
	eachServerMode(t, func(t *testing.T, s *sim) {
		s.split(0)
		s.run(3 * time.Second)
		if got := s.actors[1].look(); len(got.Waiting) == 1 != (s.cfg.Mode == Strict) || got.Stalled > 2*time.Second != (s.cfg.Mode == Strict) {
			t.Errorf("status %+v", got)
		}
		s.heal()
		s.agree(0, 1, 4)
		s.unharmed(0, 1)
	})
}

func TestLosingTheServerEndsTheMatch(t *testing.T) {
	for says, lose := range map[string]func(*actor){"stopped answering": (*actor).crash, "was stopped": (*actor).quit} {
		eachServerMode(t, func(t *testing.T, s *sim) {
			s.actors[3].start()
			s.run(time.Second)
			lose(s.actors[4])
			s.run(roster.ServerSilence + 3*time.Second)
			for _, i := range []int{0, 1, 3} {
				wantError(t, s.actors[i].ending.err, ErrServerLost, says)
			}
		})
	}
}

func TestServerGivesUpAMatchThatEveryoneLeft(t *testing.T) {
	eachServerMode(t, func(t *testing.T, s *sim) {
		s.actors[0].quit()
		s.actors[1].quit()
		s.run(time.Second)
		wantError(t, s.actors[4].ending.err, ErrAbandoned)
	})
}
