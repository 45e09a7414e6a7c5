package authority

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A table is sessions on real meshes, 160 ms apart with 5% loss. Seat 0 is the authority.
type table struct {
	*meshtest.Group
	t        *testing.T
	config   Config
	game     *arena
	sessions []*Session // nil for one that has crashed
	statuses []Status
	errs     []error
	changes  [][]match.Event
}

const (
	roundTrip = 160 * time.Millisecond
	drawEvery = time.Second / 60
)

func newTable(t *testing.T, peers int, c Config) *table {
	link := simnet.Link{Delay: roundTrip / 4, Loss: 1 - math.Sqrt(0.95)} // crossed twice each way
	tb := &table{Group: meshtest.Linked(t, peers, meshtest.Options{Seed: 1, Link: link, Star: c.Dedicated}), t: t, game: newArena()}
	c.Authority, c.Kinds, c.Predict = tb.Meshes[0].Key(), arenaKinds, predictArena
	for _, m := range tb.Members {
		if m.Seat > 0 || !c.Dedicated {
			c.Players = append(c.Players, Player{Seat: m.Seat, Key: m.Key, Name: string(rune('A' + m.Seat))})
			tb.game.entities = append(tb.game.entities, avatar(m.Seat))
		}
	}
	tb.config = c
	for i := range peers {
		tb.start(i)
	}
	return tb
}

func (tb *table) start(i int) {
	s, err := Start(tb.t.Context(), tb.Meshes[i], tb.game, tb.config)
	if err != nil {
		tb.t.Fatal(err)
	}
	tb.t.Cleanup(func() { s.Close() })
	if i == len(tb.sessions) {
		tb.sessions, tb.statuses, tb.errs, tb.changes = append(tb.sessions, nil), append(tb.statuses, Status{}), append(tb.errs, nil), append(tb.changes, nil)
	}
	tb.sessions[i], tb.statuses[i], tb.errs[i] = s, Status{}, nil
}

func (tb *table) crash(i int) {
	tb.Crash(i)
	tb.sessions[i] = nil
}

// until draws frames on every peer until done holds.
func (tb *table) until(what string, done func() bool) {
	tb.t.Helper()
	for deadline := time.Now().Add(11 * time.Minute); !done(); {
		if time.Sleep(drawEvery); time.Now().After(deadline) {
			tb.t.Fatalf("never saw %s: %+v, %v", what, tb.statuses, tb.errs)
		}
		for i, s := range tb.sessions {
			if s != nil {
				tb.statuses[i], tb.errs[i] = s.Update()
				for _, e := range tb.statuses[i].Common().Events {
					if e.Kind == match.EventJoined || e.Kind == match.EventLeft {
						tb.changes[i] = append(tb.changes[i], e)
					}
				}
			}
		}
	}
}

func (tb *table) all(p Phase) bool {
	for i, s := range tb.statuses {
		if tb.sessions[i] != nil && s.Phase != p {
			return false
		}
	}
	return true
}

func (tb *table) await(p Phase) {
	tb.t.Helper()
	tb.until(p.String(), func() bool { return tb.all(p) })
}

func (tb *table) wait(d time.Duration) {
	end := time.Now().Add(d)
	tb.until("the time pass", func() bool { return time.Now().After(end) })
}

func (tb *table) must(err error) {
	tb.t.Helper()
	if err != nil {
		tb.t.Fatal(err)
	}
}

func atTable(t *testing.T, peers int, c Config, f func(*testing.T, *table)) {
	synctest.Test(t, func(t *testing.T) { f(t, newTable(t, peers, c)) })
}

func TestEightClientsConvergeWithoutVisibleCorrection(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		atTable(t, 9, Config{Mode: mode, Dedicated: true, Ticks: 900}, func(t *testing.T, tb *table) {
			tb.game.addDrones(60)
			tb.game.script = churn(1)
			tb.await(Running)
			tb.wait(time.Second)
			random := rand.New(rand.NewPCG(1, 1))
			var worst float64
			turns := 0
			tb.until("the end", func() bool {
				for i, s := range tb.sessions[1:] {
					if tb.statuses[0].Tick >= 870 {
						_ = s.SetControl(nil) // or it would be predicted to walk on past the last tick
					} else if random.IntN(30) == 0 {
						tb.must(s.SetControl([]byte{byte(random.IntN(256))}))
						turns++
					}
					if g := s.client.replica.find(ID(i + 1)); g != nil {
						worst = max(worst, g.own.by.length())
					}
				}
				return tb.all(Over)
			})
			for i, s := range tb.sessions[1:] {
				if converged(t, s.schema, tb.game, transport.Seat(i+1), s.Entities(nil)); *tb.statuses[i+1].Result != *tb.statuses[0].Result {
					t.Errorf("results %+v and %+v", tb.statuses[i+1].Result, tb.statuses[0].Result)
				}
			}
			corrections := 0
			for _, s := range tb.statuses {
				corrections += s.Stats.Corrections
			}
			// Four losses in a row can still cost one tick of one turn, and scheduling decides which are lost.
			if t.Logf("%d turns, %d corrections, the largest %.3f widths", turns, corrections, worst); corrections > 1 || worst > 2*stride+0.05 {
				t.Error("want none")
			}
		})
	})
}

func TestAMoveBlockedAtTheAuthorityIsSoonCorrected(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		atTable(t, 9, Config{Mode: mode, Dedicated: true}, func(t *testing.T, tb *table) {
			tb.game.blocked = func(int, transport.Seat) bool { return true }
			tb.await(Running)
			tb.wait(2 * time.Second)
			var took []time.Duration
			for range 40 {
				// Everyone takes one step into a wall, which is timed from its tick until it is undone.
				began, pending := map[*Session]time.Time{}, slices.Clone(tb.sessions[1:])
				for _, s := range pending {
					tb.must(s.SetControl([]byte{0}))
				}
				tb.until("the correction", func() bool {
					pending = slices.DeleteFunc(pending, func(s *Session) bool {
						me := s.client.predictor.current[0]
						if began[s].IsZero() && me.Pos.X > 0 {
							began[s] = time.Now()
							tb.must(s.SetControl(nil))
						}
						if began[s].IsZero() || me.Pos.X != 0 {
							return false
						}
						took = append(took, time.Since(began[s]))
						return true
					})
					return len(pending) == 0
				})
				tb.wait(300 * time.Millisecond)
			}
			slices.Sort(took)
			p99 := took[len(took)*99/100]
			if t.Logf("%d blocked moves: median %v, p99 %v", len(took), took[len(took)/2], p99); p99 > roundTrip+5*tickTime {
				t.Errorf("want at most %v", roundTrip+5*tickTime)
			}
		})
	})
}

func TestPlayersJoinWatchDropAndReturn(t *testing.T) {
	atTable(t, 3, Config{Mode: State}, func(t *testing.T, tb *table) {
		tb.await(Running)
		tb.Add()
		tb.start(3)
		tb.Add()
		tb.config.Join = true
		tb.start(4)
		tb.await(Running)
		if watcher := tb.sessions[3]; tb.statuses[3].Seat != transport.NoSeat || tb.statuses[4].Seat != 4 || !errors.Is(watcher.SetPaused(true), ErrNotPlaying) {
			t.Errorf("seats %d and %d", tb.statuses[3].Seat, tb.statuses[4].Seat)
		}

		tb.Sites[1].Cut()
		tb.wait(12 * time.Second)
		if tb.statuses[1].Phase != Reconnecting {
			t.Errorf("the player who is cut off is %v: %v", tb.statuses[1].Phase, tb.errs[1])
		}
		tb.Sites[1].Restore()
		tb.await(Running)

		tb.crash(2)
		tb.wait(6 * time.Second)
		tb.Restart(2)
		tb.config.Join = false
		tb.start(2)
		tb.await(Running)
		tb.wait(time.Second)

		var story []transport.Seat
		for _, c := range tb.changes[0] {
			story = append(story, c.Seat)
		}
		if !slices.Equal(story, []transport.Seat{4, 1, 1, 2, 2}) || !slices.Equal(tb.changes[1], tb.changes[0]) || len(tb.statuses[2].Playing) != 4 {
			t.Errorf("changes %+v", tb.changes)
		}
		for i, s := range tb.sessions {
			converged(t, s.schema, tb.game, tb.statuses[i].Seat, s.Entities(nil))
		}
	})
}

func TestAnyPlayerPausesAndResumes(t *testing.T) {
	atTable(t, 3, Config{}, func(t *testing.T, tb *table) {
		tb.await(Running)
		tb.must(tb.sessions[1].SetPaused(true))
		tb.await(Paused)
		ticks := len(tb.game.steps)
		for err := error(nil); !errors.Is(err, ErrFull); {
			err = tb.sessions[2].Command([]ID{2}, nil)
		}
		if tb.wait(time.Minute); len(tb.game.steps) != ticks || int(tb.statuses[2].Tick) != ticks || tb.statuses[2].PausedBy != 1 {
			t.Errorf("paused at %d, and now %+v", ticks, tb.statuses[2])
		}
		tb.must(tb.sessions[2].SetPaused(false))
		tb.await(Running)
		if tb.wait(2 * time.Second); tb.game.entity(2).Props[propGold] != maxWaitingCommands/2 {
			t.Errorf("%v commands were applied", tb.game.entity(2).Props[propGold])
		}
	})
}

func TestLosingTheAuthorityEndsTheMatch(t *testing.T) {
	for name, c := range map[string]struct {
		dedicated bool
		lose      func(*table)
		within    time.Duration
	}{
		"it closes":        {false, func(tb *table) { tb.must(tb.sessions[0].Close()) }, time.Second},
		"a player crashes": {false, func(tb *table) { tb.crash(0) }, 31 * time.Second},
		"a server crashes": {true, func(tb *table) { tb.crash(0) }, 31 * time.Second},
		"it restarts": {false, func(tb *table) {
			tb.Restart(0)
			tb.start(0)
		}, 15 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			atTable(t, 3, Config{Dedicated: c.dedicated}, func(t *testing.T, tb *table) {
				tb.await(Running)
				began := time.Now()
				c.lose(tb)
				tb.until("errors", func() bool { return tb.errs[1] != nil && tb.errs[2] != nil })
				if !errors.Is(tb.errs[1], ErrAuthorityLost) || !errors.Is(tb.errs[2], ErrAuthorityLost) || time.Since(began) > c.within {
					t.Errorf("after %v: %v", time.Since(began), tb.errs)
				}
				if tb.wait(doomWait); tb.sessions[0] != nil && tb.errs[0] == nil {
					t.Error("the authority plays on")
				}
			})
		})
	}
}

func TestOtherRulesAreRefusedAndTheAbsentAreNamed(t *testing.T) {
	atTable(t, 2, Config{}, func(t *testing.T, tb *table) {
		tb.must(tb.sessions[1].Close())
		tb.config.Rules = "other"
		tb.start(1)
		tb.until("the authority give up", func() bool { return tb.errs[0] != nil })
		if !errors.Is(tb.errs[1], ErrMismatch) || !errors.Is(tb.errs[0], ErrLate) || !strings.Contains(tb.errs[0].Error(), "from B in 30s") {
			t.Error(tb.errs)
		}
	})
}

func TestAServerEndsAMatchThatAllHaveLeft(t *testing.T) {
	atTable(t, 3, Config{Dedicated: true}, func(t *testing.T, tb *table) {
		tb.await(Running)
		tb.must(tb.sessions[1].Close())
		tb.wait(time.Minute)
		tb.must(tb.errs[0])
		tb.must(tb.sessions[2].Close())
		if tb.wait(time.Second); !errors.Is(tb.errs[0], ErrAbandoned) {
			t.Error(tb.errs[0])
		}
	})
}

func TestReadyAloneDrivesAMatch(t *testing.T) {
	atTable(t, 3, Config{Ticks: 300}, func(t *testing.T, tb *table) {
		began, ended := time.Now(), make(chan Status)
		for _, s := range tb.sessions {
			go func() {
				for range s.Ready() {
					if status, err := s.Update(); err != nil || status.Phase == Over {
						ended <- status
						return
					}
				}
			}()
		}
		for range tb.sessions {
			if s := <-ended; s.Result == nil || !s.Result.Verified || s.Stalled > 0 || s.Stats.Repeated > 10 {
				t.Errorf("%+v", s)
			}
		}
		if took := time.Since(began); took < 10*time.Second || took > 12*time.Second {
			t.Errorf("300 ticks took %v", took)
		}
	})
}

func TestMistakesAreNamed(t *testing.T) {
	good := Config{Authority: transport.Key{1}, Kinds: arenaKinds}
	for want, spoil := range map[string]func(*Config){
		"Config.Authority":       func(c *Config) { c.Authority = transport.Key{} },
		"SendRate":               func(c *Config) { c.SendRate = 31 },
		"Bandwidth":              func(c *Config) { c.Bandwidth = 1 },
		"Precision":              func(c *Config) { c.Precision = float32(math.NaN()) },
		"Kinds[0]: its Props[1]": func(c *Config) { c.Kinds = []Kind{{Props: []Prop{{Max: 1}, {}}}} },
		"seat 3":                 func(c *Config) { c.Players = []Player{{Seat: 3}, {Seat: 3}} },
	} {
		c := good
		spoil(&c)
		if _, err := Start(t.Context(), nil, nil, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
	for want, e := range map[string]Entity{"two entities with ID 0": {}, "kind 9": {ID: 5, Kind: 9}} {
		r := newRig(t, 1, clean, 1, Config{})
		r.game.entities = append(r.game.entities, e)
		if r.run(time.Second); r.server.err == nil || !strings.Contains(r.server.err.Error(), want) {
			t.Errorf("got %v, want %s", r.server.err, want)
		}
	}
}

func TestEndOfTheContextLeavesTheMatch(t *testing.T) {
	atTable(t, 3, Config{}, func(t *testing.T, tb *table) {
		tb.must(tb.sessions[2].Close())
		ctx, cancel := context.WithCancel(t.Context())
		var err error
		tb.sessions[2], err = Start(ctx, tb.Meshes[2], nil, tb.config)
		tb.must(err)
		tb.await(Running)
		cancel()
		if tb.wait(time.Second); !errors.Is(tb.errs[2], ErrClosed) || len(tb.statuses[0].Playing) != 2 {
			t.Errorf("%v, and %v are playing", tb.errs[2], tb.statuses[0].Playing)
		}
	})
}
