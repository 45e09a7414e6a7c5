package lockstep

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

// spread returns how many turns the fastest clock is ahead of the slowest.
func (s *sim) spread() float64 {
	low, high := math.Inf(1), math.Inf(-1)
	for _, a := range s.actors {
		a.advance(a.localTime())
		pos := a.clock.Pos()
		low, high = min(low, pos), max(high, pos)
	}
	return high - low
}

func TestEveryoneStartsAtOneMomentWhateverTheirClocksSay(t *testing.T) {
	s := newSim(t, 1, 4, 4, oneWay(20*time.Millisecond, 0.1), Config{})
	s.setLink(3, oneWay(150*time.Millisecond, 0.1))
	for i, a := range s.actors {
		s.at(time.Duration(i*i)*700*time.Millisecond, a.start)
	}
	s.until("the start", func() bool {
		return !slices.ContainsFunc(s.actors, func(a *actor) bool { return !a.isMember() })
	})
	if apart := s.actors[0].roster.Rate.InTime(s.spread()); apart > 3*time.Millisecond {
		t.Errorf("the clocks start %v apart", apart)
	}
}

func TestLeadStaysBoundedAndRollbacksAreShared(t *testing.T) {
	for name, upset := range map[string]func(*sim){
		"200 ms apart": func(s *sim) { s.actors[1].shift(-6) },
		"1% drift": func(s *sim) {
			s.actors[0].drift, s.actors[2].born, s.actors[2].drift = 1.01, s.actors[2].born-s.now/50, 0.99
		},
		"5% slow": func(s *sim) { s.actors[1].born, s.actors[1].drift = s.actors[1].born-s.now/15, 0.95 },
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, mode Mode) {
				s := started(t, 3, oneWay(100*time.Millisecond, 0), Config{Mode: mode, Held: true, Ticks: 900})
				upset(s)
				s.run(5 * time.Second)
				for range 40 {
					if s.run(500 * time.Millisecond); s.spread() > 2.5 {
						t.Fatalf("%.1f turns apart at %v", s.spread(), s.now)
					}
				}
				s.agree()
				total := s.actors[0].runner.rollbacks + s.actors[1].runner.rollbacks + s.actors[2].runner.rollbacks
				for i, a := range s.actors {
					if mode == Rollback && (a.runner.rollbacks < total/8 || a.runner.rollbacks > total/2 || total == 0) {
						t.Errorf("peer %d took %d of %d rollbacks", i, a.runner.rollbacks, total)
					}
				}
			})
		})
	}
}

func TestInputDelayFollowsTheWorstLinkClosely(t *testing.T) {
	const ms = time.Millisecond
	s := started(t, 3, nearby, Config{})
	for _, c := range []struct {
		oneWay      time.Duration
		loss        float64
		least, most time.Duration
	}{{25 * ms, 0, 27 * ms, 35 * ms}, {25 * ms, 0.02, 41 * ms, 45 * ms}, {25 * ms, 0.1, 66 * ms, 72 * ms}, {150 * ms, 0, 152 * ms, 160 * ms}, {2 * ms, 0, 27 * ms, 35 * ms}} {
		s.setLink(2, oneWay(c.oneWay, c.loss))
		if s.run(20 * time.Second); s.actors[0].delay.Value() < c.least || s.actors[0].delay.Value() > c.most {
			t.Errorf("%v one way, loss %v: delay %v, want %v to %v", c.oneWay, c.loss, s.actors[0].delay.Value(), c.least, c.most)
		}
	}
}

func TestClocksAlignWithinAFewMilliseconds(t *testing.T) {
	s := started(t, 4, oneWay(40*time.Millisecond, 0.02), Config{})
	s.run(time.Second)
	s.actors[1].shift(0.4)
	s.actors[2].shift(-0.4)
	if s.run(5 * time.Second); s.actors[0].roster.Rate.InTime(s.spread()) > 4*time.Millisecond {
		t.Errorf("%v apart", s.actors[0].roster.Rate.InTime(s.spread()))
	}
}

func TestACrashFreezesRollbackBrieflyAndTheStatusSaysWho(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{0: 1500 * time.Millisecond, 8 * time.Second: 8 * time.Second} {
		s := started(t, 4, oneWay(50*time.Millisecond, 0.02), Config{Mode: Rollback, DropTimeout: timeout})
		s.run(time.Second)
		s.actors[0].crash()
		a := s.actors[2]
		s.until("the freeze", a.blocked)
		began := s.now
		if s.run(100 * time.Millisecond); !slices.Equal(a.look().Waiting, []transport.Seat{0}) {
			t.Errorf("waiting for %v", a.look().Waiting)
		}
		if s.until("the thaw", func() bool { return !a.blocked() }); s.now-began > want || s.now-began < want/2 {
			t.Errorf("with a timeout of %v, frozen for %v", timeout, s.now-began)
		}
	}
}

func TestLostInputIsNotWaitedFor(t *testing.T) {
	s := started(t, 3, nearby, Config{Ticks: 300})
	sent := 0
	s.tamper = func(from, to int, l wire.Channel, m wire.Message) wire.Message {
		if from == 1 && to == 0 && l == wire.ChannelTick {
			if sent++; sent%5 == 0 {
				return nil
			}
		}
		return m
	}
	s.run(time.Second)
	for a := s.actors[0]; a.game.ticks < 280; s.step() {
		if a.detector.Late() != 0 {
			t.Fatalf("waiting for %v at tick %d", a.detector.Late().List(), a.game.ticks)
		}
	}
	s.agree()
	s.unharmed(0, 1, 2)
}

func TestCleanLinkCarriesOneSmallPacketATick(t *testing.T) { eachMode(t, oneSmallPacketATick) }

func oneSmallPacketATick(t *testing.T, mode Mode) {
	s := started(t, 4, nearby, Config{Mode: mode})
	s.run(time.Second)
	packets, bytes := 0, 0
	s.tamper = func(from, to int, l wire.Channel, m wire.Message) wire.Message {
		if from == 1 && to == 2 {
			if bytes += len(wire.Marshal(l, m)); l != wire.ChannelSums {
				packets++
			}
		}
		return m
	}
	if s.run(10 * time.Second); packets > 301 || bytes > 300*14 {
		t.Errorf("%d packets and %d bytes in 300 ticks", packets, bytes)
	}
}

func TestCorrectionAsThePredictionWindowFillsIsApplied(t *testing.T) {
	for late := wire.TurnNo(-2); late <= 2; late++ {
		s := started(t, 3, nearby, Config{Mode: Rollback, Held: true, Ticks: 120})
		for _, a := range s.actors {
			a.orderEvery = 0
		}
		s.run(time.Second)
		a := s.actors[0]
		s.wires[1][0].cut = true
		s.actors[1].give(6)
		s.until("a full window", func() bool { return a.runner.current().At-a.log.Final() >= a.backlog.Lead+min(late, 0) })
		s.run(time.Duration(max(late, 0)) * a.roster.Rate.Interval())
		if guessed := a.look(); guessed.Tick-guessed.Confirmed > 16 || a.game.units[1].last != 0 {
			t.Fatalf("status %+v", guessed)
		}
		s.heal()
		if s.run(200 * time.Millisecond); a.game.units[1].last != 1 || a.runner.rollbacks < 10 {
			t.Errorf("after %d rollbacks: %+v", a.runner.rollbacks, a.game.units[1])
		}
		s.agree()
	}
}

func TestRollbackOnALongLinkFindsNoFalseDesync(t *testing.T) {
	s := started(t, 3, oneWay(300*time.Millisecond, 0.05), Config{Mode: Rollback, Held: true, Ticks: 450})
	for _, a := range s.actors {
		a.orderEvery = 40 * time.Millisecond
	}
	if r := s.agree(); r.Stalled > 350*time.Millisecond || s.actors[0].runner.rollbacks < 450 {
		t.Errorf("%+v after %d rollbacks", r, s.actors[0].runner.rollbacks)
	}
	s.unharmed(0, 1, 2)
	if agreed := s.actors[0].auditor.Agreed(wire.Only(1)); agreed < 420 {
		t.Errorf("checks were compared only up to %d", agreed)
	}
}

func TestTurnNumbersWrapInPackets(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := newSim(t, 1, 3, 3, oneWay(40*time.Millisecond, 0.1), Config{Mode: mode, Ticks: 200})
		const first = 1<<16 - 76
		s.startAll()
		d := &wire.Decision{View: wire.View{Number: 31, Members: 7, Start: first}, Log: wire.Span{From: first}}
		for i, a := range s.actors {
			d.View.Incarnations[i] = a.roster.Incarnation()
		}
		for _, a := range s.actors {
			a.runner.confirmed.At = first
			a.log.Restart(first)
			a.jump(&a.runner.confirmed)
			a.install(d)
		}
		s.run(time.Second)
		s.actors[2].quit() // epoch 32 takes a second byte
		s.agree(0, 1)
		s.unharmed(0, 1)
	})
	for _, near := range []wire.TurnNo{0, 1<<15 + 1, 1<<16 - 1, 1 << 32} {
		for _, off := range []wire.TurnNo{-1<<15 + 1, -1, 0, 1, 1<<15 - 1} {
			if got := wire.Widen(uint64(near+off)&0xffff, near); got != near+off {
				t.Errorf("near %d, %d became %d", near, near+off, got)
			}
		}
	}
}

func TestBlockedWindowStallsNobody(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 3, nearby, Config{Mode: mode, Ticks: 1500})
		s.run(time.Second)
		s.actors[0].stuck, s.actors[0].tickCost = true, 5*time.Millisecond
		s.run(30 * time.Second)
		s.actors[0].stuck = false
		s.agree()
		s.unharmed(0, 1, 2)
		for _, a := range s.actors {
			if stalled := a.ending.result.Stalled; stalled > 100*time.Millisecond {
				t.Errorf("peer %d stalled for %v", a.index, stalled)
			}
		}
	})
}

func TestWindowBlockedForGoodIsDroppedInTheEnd(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 3, nearby, Config{Mode: mode, TickRate: 10})
		s.actors[0].stuck = true
		s.run(wire.MaxBacklog + 15*time.Second)
		if len(s.actors[1].saw(EventLeft, 0)) != 1 || s.actors[0].log.End()-s.actors[0].log.Start() > 700 {
			t.Errorf("holding %d turns\n%s", s.actors[0].log.End()-s.actors[0].log.Start(), s)
		}
		s.actors[0].stuck = false
		s.until("the rejoin", func() bool { return len(s.actors[1].saw(EventJoined, 0)) == 1 })
	})
}

func TestSlowPlayerIsNamedWithTheCause(t *testing.T) {
	for cause, slowDown := range map[Cause]func(*sim){
		SlowComputer: func(s *sim) { s.actors[2].tickCost = 50 * time.Millisecond },
		SlowLink: func(s *sim) {
			for at := s.now; at < s.now+time.Minute; at += time.Second {
				s.at(at, func() { s.wires[2][0].cut, s.wires[2][1].cut = true, true })
				s.at(at+700*time.Millisecond, s.heal)
			}
		},
	} {
		eachMode(t, func(t *testing.T, mode Mode) {
			s := started(t, 3, nearby, Config{Mode: mode})
			slowDown(s)
			s.run(15 * time.Second)
			for _, a := range s.actors[:2] {
				if slow := a.look().Slow; len(slow) == 0 || slow[0].Seat != 2 || slow[0].Cause != cause {
					t.Errorf("%s: peer %d says %+v", cause, a.index, slow)
				}
			}
			if behind := s.actors[0].game.ticks - s.actors[2].game.ticks; mode != Bucket && behind > 75 {
				t.Errorf("%s: %d ticks behind", cause, behind)
			}
		})
	}
}

func TestBadLinkInBucketModeSlowsOnlyItsOwnerWhoLosesTheLeadersRole(t *testing.T) {
	s := started(t, 4, nearby, Config{Mode: Bucket, Ticks: 900})
	s.setLink(0, oneWay(250*time.Millisecond, 0.2))
	s.run(10 * time.Second)
	epoch := s.actors[1].roster.View().Number
	if s.run(10 * time.Second); s.actors[1].roster.View().Leader == transport.Seat(0) || s.actors[1].roster.View().Number != epoch {
		t.Fatalf("the role has not settled elsewhere\n%s", s)
	}
	good, bad := s.actors[2].look(), s.actors[0].look()
	if good.InputDelay > 200*time.Millisecond || good.Stalled > 200*time.Millisecond || bad.InputDelay < 500*time.Millisecond {
		t.Errorf("well linked: %+v\nbadly linked: %+v", good, bad)
	}
	s.agree()
	s.unharmed(0, 1, 2, 3)
}
