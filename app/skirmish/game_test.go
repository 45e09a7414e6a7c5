package skirmish

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/sync/fixed"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
)

func people(n int) (players []Player) {
	for i := range n {
		players = append(players, Player{Seat: transport.Seat(i), Name: fmt.Sprint("P", i), Color: i})
	}
	return players
}

func start(t testing.TB, s Settings, players []Player) *Game {
	t.Helper()
	g, err := New(s, players)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func (g *Game) run(seconds int) {
	for range seconds * int(g.rate) {
		g.Advance(lockstep.Step{})
	}
}

func (g *Game) give(seat transport.Seat, orders ...[]byte) {
	g.Advance(lockstep.Step{Inputs: []lockstep.Input{{Seat: seat, Data: slices.Concat(orders...)}}})
}

func (g *Game) armyOf(seat transport.Seat) []UnitID {
	return g.View(seat).Select(Pos{}, Pos{1000, 1000})
}

func TestMapsAreFair(t *testing.T) {
	for n := 2; n <= MaxPlayers; n++ {
		g := start(t, Settings{Seed: uint64(n)}, people(n))
		walks := func(s side) (d []fixed.Num) {
			for _, p := range g.points {
				d = append(d, p.pos.Dist(s.base))
			}
			slices.Sort(d)
			return d
		}
		for i, s := range g.sides {
			if !slices.EqualFunc(walks(s), walks(g.sides[0]), func(a, b fixed.Num) bool { return (a - b).Abs() < fixed.One/16 }) {
				t.Errorf("%d players: side %d is %v from the points, side 0 %v", n, i, walks(s), walks(g.sides[0]))
			}
		}
	}
}

func TestBetterComputersWinInAFewMinutes(t *testing.T) {
	for _, pair := range [][2]Difficulty{{Easy, Normal}, {Normal, Hard}} {
		for seed := range uint64(3) {
			g := start(t, Settings{Seed: seed, TickRate: 10, Computers: []Computer{{1, pair[0]}, {2, pair[1]}}}, nil)
			if g.run(360); !g.Over() || g.winner != 2 || g.tick < 1200 {
				t.Errorf("%v, seed %d: after %d s, %q", pair, seed, g.tick/10, g.View(-1).Outcome())
			}
		}
	}
}

func TestBotBeatsAnIdlePlayerAndTheResultFreezes(t *testing.T) {
	g, bot := start(t, Settings{TickRate: 10}, people(2)), NewBot(Normal)
	for !g.Over() && g.tick < 3600 {
		g.give(1, bot.Orders(g.View(1)))
	}
	sum, v := state.Checksum(g), g.View(0)
	if g.give(1, Surrender()); v.Outcome() != "P1 wins" || state.Checksum(g) != sum || v.Sides[1].Stats.Captures < 3 {
		t.Errorf("%q with %+v", v.Outcome(), v.Sides[1].Stats)
	}
}

func TestSavingLoadingAndViewingChangeNothing(t *testing.T) {
	s := Settings{Seed: 7, Units: 150, TickRate: 10, Fog: true, Computers: []Computer{{0, Hard}, {1, Normal}, {1, Easy}}}
	straight, saved := start(t, s, nil), state.Append(nil, start(t, s, nil))
	for tick := range 500 {
		fresh := start(t, s, nil)
		if err := state.Load(saved, fresh); err != nil {
			t.Fatal(err)
		}
		fresh.sight()
		fresh.Advance(lockstep.Step{})
		straight.Advance(lockstep.Step{})
		if saved = state.Append(nil, fresh); !bytes.Equal(saved, state.Append(nil, straight)) {
			diffs, err := state.Diff(fresh, saved, state.Append(nil, straight), 3)
			t.Fatalf("tick %d: %v %v", tick, diffs, err)
		}
	}
	if straight.sides[0].stats.Kills == 0 {
		t.Error("nobody fought, so this proves little")
	}
}

func TestNobodyOrdersAnothersUnits(t *testing.T) {
	g := start(t, Settings{}, people(2))
	theirs := g.armyOf(1)
	before := g.View(-1).Units
	g.give(0, Move(theirs, Pos{1, 1}), Attack(theirs, g.armyOf(0)[0]))
	g.give(5, Move(theirs, Pos{1, 1}), Surrender())
	g.run(1)
	for i, u := range g.View(-1).Units {
		if u.Pos != before[i].Pos {
			t.Fatalf("unit %x moved", u.ID)
		}
	}
}

func TestACrowdArrivesSpreadsOutAndRests(t *testing.T) {
	g := start(t, Settings{Units: 400, Endless: true}, people(2))
	to := posOf(g.sides[0].base.Toward(g.points[2].pos, 25*fixed.One))
	for _, id := range g.armyOf(0) { // one by one, so that all want the very same spot
		g.obey(0, Move([]UnitID{id}, to))
	}
	g.run(25)
	units := g.unitsOf(0)
	for i, u := range units {
		if u.pos != u.prev || posOf(u.pos).dist(to) > 14 {
			t.Fatalf("unit %d is at %v and moved %v", i, u.pos, u.pos.Sub(u.prev))
		}
		for _, other := range units[:i] {
			if u.pos.Within(other.pos, unitWidth*9/10) {
				t.Fatalf("units stack at %v and %v", u.pos, other.pos)
			}
		}
	}
}

func TestEachKindBeatsItsPrey(t *testing.T) {
	for k := Soldier; k <= Knight; k++ {
		g := start(t, Settings{Units: 2 * armyCap}, people(2))
		for i := range g.units {
			u := &g.units[i]
			u.kind = [...]Kind{k, specs[k].prey}[u.id.side()]
			u.health = specs[u.kind].health
		}
		g.give(0, AttackMove(g.armyOf(0), posOf(g.centre())))
		g.give(1, AttackMove(g.armyOf(1), posOf(g.centre())))
		if g.run(30); g.sides[0].stats.Kills < g.sides[1].stats.Kills*5/4 {
			t.Errorf("%v killed %d and lost %d against %v", k, g.sides[0].stats.Kills, g.sides[1].stats.Kills, specs[k].prey)
		}
	}
}

func TestLeavingReturningJoiningAndSurrendering(t *testing.T) {
	g := start(t, Settings{TickRate: 10, Computers: []Computer{{}}}, people(2))
	g.Advance(lockstep.Step{Left: []transport.Seat{1}})
	if g.run(30); !g.View(0).Sides[1].Away || g.sides[1].stats.Captures == 0 {
		t.Error("no computer minded the army")
	}
	g.Advance(lockstep.Step{Joined: []transport.Seat{1, 4, 5}})
	g.SetName(5, "Eve")
	if v := g.View(5); v.Sides[1].Away || g.View(4).Me != 2 || v.Me != 3 || v.Sides[3].Name != "Eve" || v.Sides[3].Units != defaultArmy {
		t.Errorf("after joining: %+v", v.Sides)
	}
	g.Advance(lockstep.Step{Surrendered: []transport.Seat{0, 1}})
	if g.give(4, Surrender()); g.View(0).Outcome() != "Eve wins" {
		t.Errorf("outcome %q", g.View(0).Outcome())
	}
}

func TestComputersDoNotPlayOnAlone(t *testing.T) {
	g := start(t, Settings{TickRate: 10, Computers: []Computer{{0, Hard}, {0, Easy}}}, people(2))
	g.run(30)
	if g.give(0, Surrender()); g.Over() {
		t.Fatal("the match ended with a person still in it")
	}
	if g.give(1, Surrender()); !g.Over() || g.winner == 0 {
		t.Errorf("with both people out: %q", g.View(0).Outcome())
	}
}

func TestThereIsAlwaysAnOpponent(t *testing.T) {
	for _, n := range []int{1, 3, MaxPlayers} {
		players := people(n)
		for i := range players {
			players[i].Team = 1
		}
		g := start(t, Settings{}, players)
		if g.run(1); g.Over() {
			t.Errorf("%d allies won at once", n)
		}
	}
}

func TestEndlessMatchesGoOn(t *testing.T) {
	g := start(t, Settings{TickRate: 5, Endless: true, Computers: []Computer{{0, Hard}}}, people(1))
	if g.run(500); g.Over() || g.sides[0].health == 0 || g.sides[1].score < g.goal {
		t.Errorf("over = %v with %+v", g.Over(), g.sides)
	}
}

func FuzzState(f *testing.F) {
	s := Settings{Units: 6, Fog: true, Computers: []Computer{{0, Hard}, {}}}
	f.Add(state.Append(nil, start(f, s, nil)))
	f.Fuzz(func(t *testing.T, data []byte) {
		g := start(t, s, nil)
		before := state.Checksum(g)
		if err := state.Restore(data, g); err != nil && state.Checksum(g) != before {
			t.Fatal("refused data changed the game")
		}
		g.run(1)
		g.View(0).Outcome()
	})
}

// BenchmarkTick times a tick and its checksum over the first 20 s of a battle.
func BenchmarkTick(b *testing.B) {
	for _, units := range []int{2000, 20000} {
		b.Run(fmt.Sprint(units), func(b *testing.B) {
			g := start(b, Settings{Units: units, Endless: true, Computers: []Computer{{0, Hard}, {0, Hard}}}, nil)
			g.run(8)
			battle := state.Append(nil, g)
			for i := 1; b.Loop(); i++ {
				g.Advance(lockstep.Step{})
				state.Checksum(g)
				if i%600 == 0 && state.Load(battle, g) != nil {
					b.Fatal("the battle did not load")
				}
			}
		})
	}
}

func TestLookingAtAGameDoesNotChangeWhatARazedBaseSees(t *testing.T) {
	play := func(looked bool) uint64 {
		players := people(3)
		players[1].Team, players[2].Team = 1, 1
		g := start(t, Settings{Fog: true, TickRate: MinTickRate, Units: 3}, players)
		// The hunter's quarry is seen only by the allied base that it razes in this tick.
		raider, hunter := g.units[0], g.units[2]
		raider.pos = g.sides[1].base.Toward(g.centre(), baseRadius+unitWidth)
		raider.dest = raider.pos
		hunter.task, hunter.target = taskAttack, 0
		g.units, g.sides[1].health = []unit{raider, hunter}, 1
		if looked {
			g.View(2)
		}
		if g.Advance(lockstep.Step{}); g.sides[1].health != 0 {
			t.Fatal("the base still stands")
		}
		return state.Checksum(g)
	}
	if play(true) != play(false) {
		t.Error("a peer that draws and one that does not are out of sync")
	}
}

func TestAPlayerWhoLeftIsNotAWinnerOfWhatTheComputerWon(t *testing.T) {
	g := start(t, Settings{TickRate: 10}, people(2))
	g.Advance(lockstep.Step{Left: []transport.Seat{1}})
	g.give(0, Surrender())
	if v := g.View(0); v.Outcome() != "Computer (for P1) wins" || v.Sides[1].Won || v.Sides[0].Commander() != "P0" {
		t.Errorf("%q with %+v", v.Outcome(), v.Sides)
	}
	g = start(t, Settings{TickRate: 10}, people(2))
	g.Advance(lockstep.Step{Left: []transport.Seat{1}})
	g.Advance(lockstep.Step{Joined: []transport.Seat{1}, Surrendered: []transport.Seat{0}})
	if v := g.View(0); v.Outcome() != "P1 wins" || !v.Sides[1].Won || v.Sides[0].Won {
		t.Errorf("after a return, %q with %+v", v.Outcome(), v.Sides)
	}
}
