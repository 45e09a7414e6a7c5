package lockstep

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep/internal/wire"
)

// glitchAt makes a game hurt unit 17 in the given ticks, each time that it runs them.
func glitchAt(hurt int32, ticks ...clock.Tick) func(*tally) {
	return func(g *tally) {
		if slices.Contains(ticks, g.ticks-1) {
			g.units[17].hp -= hurt
		}
	}
}

func wantDesync(t *testing.T, a *actor, want Desync) {
	t.Helper()
	if len(a.reports) != 1 || fmt.Sprint(a.reports[0].Desync) != fmt.Sprint(want) {
		t.Fatalf("peer %d reports %+v, want %+v\n%s", a.index, a.reports, want, a.sim)
	}
}

func desyncOf(tick clock.Tick, seats wire.Seats) Desync {
	return Desync{Tick: tick, Seats: seats.List(), Field: "units[17].hp"}
}

func TestOddPeerIsNamedWithTickAndFieldAndRestored(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		for _, c := range []struct {
			odd  int
			tick clock.Tick
		}{{0, 100}, {2, 0}, {1, 104}, {1, 105}, {2, 199}} {
			s := started(t, 3, oneWay(60*time.Millisecond, 0.05), Config{Mode: mode, Ticks: 200})
			s.actors[c.odd].game.glitch = glitchAt(1, c.tick)
			s.agree()
			for _, a := range s.actors {
				wantDesync(t, a, desyncOf(c.tick, 1<<c.odd))
				if restored := len(eventsOf(a.seen, EventRestored)); restored == 1 != (a.index == c.odd) || a.game.units[17].hp != 0 {
					t.Errorf("peer %d was restored %d times, to %+v", a.index, restored, a.game.units[17])
				}
				_, ticks, _ := strings.Cut(a.reports[0].Text, "input by seat\n")
				if got := strings.Count(ticks, "\n"); got != min(50, int(c.tick)+1) || !strings.Contains(a.reports[0].Text, "units[17].hp: -1, 0") {
					t.Errorf("%d ticks in:\n%s", got, a.reports[0].Text)
				}
			}
		}
	})
}

func TestDifferenceThatHealsWithinATickIsFound(t *testing.T) {
	s := started(t, 3, nearby, Config{Ticks: 100})
	s.actors[1].game.glitch = func(g *tally) { glitchAt(1, 33)(g); glitchAt(-1, 34)(g) }
	s.agree()
	wantDesync(t, s.actors[0], desyncOf(33, 1<<1))
}

func TestTwoOddPeersOfFiveAreBothRestored(t *testing.T) {
	s := started(t, 5, nearby, Config{Ticks: 200})
	s.actors[0].game.glitch, s.actors[3].game.glitch = glitchAt(1, 50), glitchAt(2, 52)
	s.agree()
	wantDesync(t, s.actors[1], desyncOf(50, 1<<0|1<<3))
}

func TestOddPeerWithABlockedWindowIsFoundLater(t *testing.T) {
	s := started(t, 3, nearby, Config{Ticks: 900})
	s.actors[1].game.glitch, s.actors[1].stuck = glitchAt(1, 50), true
	s.run(20 * time.Second)
	s.actors[1].stuck = false
	s.agree()
	wantDesync(t, s.actors[0], desyncOf(50, 1<<1))
}

func TestThirdDesyncInAMinuteDropsThePeer(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 3, nearby, Config{Mode: mode, TickRate: 10, Ticks: 1000})
		s.actors[0].game.glitch = glitchAt(1, 10, 400, 700, 800)
		s.agree(1, 2)
		wantError(t, s.actors[0].ending.err, ErrDesync, "3 times in a minute", "tick 800 in units[17].hp")
		if left := s.actors[1].game.units[0].left; left < 800 || len(s.actors[1].reports) != 4 {
			t.Errorf("left at %d after %d reports", left, len(s.actors[1].reports))
		}
	})
}

func TestWithNoMajorityTheMatchStops(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		for _, players := range []int{2, 4} {
			s := started(t, players, nearby, Config{Mode: mode, Ticks: 300})
			for _, a := range s.actors[:players/2] {
				a.game.glitch = glitchAt(1, 40)
			}
			s.finish()
			for _, a := range s.actors {
				wantError(t, a.ending.err, ErrDesync, "no majority", "tick 40 in units[17].hp")
				wantDesync(t, a, desyncOf(40, 1<<players-1))
			}
		}
	})
}

func TestSeatThatSendsDifferentInputsIsNamed(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode) {
		s := started(t, 4, nearby, Config{Mode: mode, Ticks: 200})
		s.tamper = func(from, to int, _ wire.Channel, m wire.Message) wire.Message {
			if p, ok := m.(*wire.Packet); ok && from == 0 && to == 2 {
				parts := [][]wire.Part{p.Parts}
				if p.Log != nil {
					for _, t := range p.Log.Turns.Turns {
						parts = append(parts, t.Parts)
					}
				}
				for _, p := range slices.Concat(parts...) {
					if p.Seat == 0 && p.Data[0] == 10 {
						p.Data[3] = 1
					}
				}
			}
			return m
		}
		s.agree()
		for _, a := range s.actors {
			if len(a.reports) != 1 {
				t.Fatalf("peer %d has %d reports", a.index, len(a.reports))
			}
			if r := a.reports[0]; !r.Desync.Inputs || fmt.Sprint(r.Desync.Seats) != "[0]" || !strings.Contains(r.Text, "P0 (seats [0]) sent different input") {
				t.Errorf("peer %d: %+v", a.index, r)
			}
		}
	})
}

func TestServerRestoresAClientThatDiffers(t *testing.T) {
	eachServerMode(t, func(t *testing.T, s *sim) {
		s.actors[0].game.glitch = glitchAt(1, 200)
		s.agree(0, 1, 4)
		wantDesync(t, s.actors[0], desyncOf(200, 1))
		wantDesync(t, s.actors[4], desyncOf(200, 1))
	})
}

func TestSpectatorThatDiffersMendsItselfAlone(t *testing.T) {
	s := newSim(t, 1, 2, 3, nearby, Config{Ticks: 600})
	s.startAll()
	once := glitchAt(1, 100)
	s.actors[2].game.glitch = func(g *tally) {
		if once(g); g.ticks > 100 {
			g.glitch = nil
		}
	}
	s.agree()
	s.unharmed(0, 1)
}
