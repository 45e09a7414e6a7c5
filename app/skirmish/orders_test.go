package skirmish

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/muster/muster/sync/state"
)

func TestMoveOrdersAreSmallAndExact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct{ first, span, limit int }{{1, 21, 16}, {1 << 20, 21, 16}, {1, 200, 36}, {5000, 2000, 36}} {
		for range 200 {
			var ids []UnitID
			for _, n := range r.Perm(c.span)[:21] {
				ids = append(ids, makeID(7, uint32(c.first+n)))
			}
			b := Move(ids, Pos{100.5, 3})
			o, rest, ok := parseOrder(b)
			if slices.Sort(ids); !ok || len(rest) > 0 || !slices.Equal(o.units, ids) || posOf(o.place) != (Pos{100.5, 3}) || len(b) > c.limit {
				t.Fatalf("%v took %d bytes and came back as %+v", ids, len(b), o)
			}
		}
	}
}

func everyOrder() []byte {
	ids := []UnitID{1, 2, 9}
	return slices.Concat(Move(ids, Pos{1, 2}), AttackMove(ids, Pos{-4, float32(math.NaN())}), Attack(ids, makeID(1, 3)),
		Stop(ids), Stop(nil), Rally(Pos{8, 9}), Produce(Knight), Surrender())
}

func TestOrderEncodingNeverChanges(t *testing.T) {
	if got := hex.EncodeToString(everyOrder()); got != "084000800001411c100000000001411c180300000101411c2001411c2800024002300338" {
		t.Errorf("got %s", got)
	}
	g := start(t, Settings{}, people(3))
	if g.give(0, everyOrder()); g.sides[0].stats.Orders != 7 || g.sides[0].producing != Knight || !g.sides[0].surrendered {
		t.Errorf("one input of seven orders gave %+v", g.sides[0])
	}
}

func FuzzOrders(f *testing.F) {
	f.Add(everyOrder())
	f.Fuzz(func(t *testing.T, input []byte) {
		g := start(t, Settings{}, people(2))
		theirs := slices.Clone(g.unitsOf(1))
		if g.obey(0, input); !slices.Equal(g.unitsOf(1), theirs) {
			t.Error("an order reached another side's units")
		}
		if g.run(1); state.Load(state.Append(nil, g), g) != nil {
			t.Error("an order led to a state that does not load")
		}
	})
}

func TestSettingsEncodingNeverChanges(t *testing.T) {
	want := Settings{Seed: 5, Units: 300, TickRate: 60, Computers: []Computer{{2, Hard}}, Endless: true, Fog: true}
	b, _ := hex.DecodeString("010305000000000000002c013c010203")
	var got Settings
	if err := got.UnmarshalBinary(b); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []Settings{{Units: -1}, {Units: MaxUnits + 1}, {TickRate: 4}, {Computers: []Computer{{0, 4}}}, {Computers: []Computer{{Team: -1}}}} {
		if _, err := bad.MarshalBinary(); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add([]byte("\x01\x03\x05\x00\x00\x00\x00\x00\x00\x00\x2c\x01\x3c\x01\x02\x03"))
	f.Fuzz(func(t *testing.T, b []byte) {
		var s Settings
		if len(b) == 0 || s.UnmarshalBinary(b) != nil {
			return
		}
		if again, err := s.MarshalBinary(); err != nil || !slices.Equal(again, b) {
			t.Errorf("%x came back as %x, %v", b, again, err)
		}
	})
}
