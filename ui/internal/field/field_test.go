package field

import (
	"bytes"
	"image"
	"slices"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/test"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

var (
	_     = test.NewApp()
	start = time.Unix(1000, 0)
)

func pos(x, y float32) skirmish.Pos { return skirmish.Pos{X: x, Y: y} }

// smallWorld has three units of the player's in a row, and an enemy below them.
func smallWorld() *skirmish.View {
	w := &skirmish.View{Size: 200, Sides: []skirmish.Side{
		{Team: 1, Base: pos(100, 100), Rally: pos(100, 100), BaseHealth: 1}, {Team: 2, Color: 1, Base: pos(20, 20), BaseHealth: 1},
	}}
	for i, p := range []skirmish.Pos{pos(110, 90), pos(114, 90), pos(118, 90), pos(112, 96)} {
		w.Units = append(w.Units, skirmish.Unit{ID: skirmish.UnitID(i + 1), Side: i / 3, Kind: skirmish.Soldier, Prev: p, Pos: p, Health: 1})
	}
	return w
}

type hand struct {
	*Field
	orders [][]byte
}

func newHand(w *skirmish.View) *hand {
	h := &hand{Field: New()}
	h.OnOrder = func(order []byte) { h.orders = append(h.orders, order) }
	h.Resize(fyne.NewSize(800, 500))
	h.Present(w, 1, start)
	return h
}

func (h *hand) event(p skirmish.Pos) fyne.PointEvent {
	at := h.camera.toView(p)
	return fyne.PointEvent{Position: fyne.NewPos(at.X, at.Y)}
}

func (h *hand) drag(from, to skirmish.Pos, modifier fyne.KeyModifier) {
	h.MouseDown(&desktop.MouseEvent{PointEvent: h.event(from), Button: desktop.MouseButtonPrimary, Modifier: modifier})
	h.Dragged(&fyne.DragEvent{PointEvent: h.event(to)})
	h.MouseUp(&desktop.MouseEvent{PointEvent: h.event(to), Button: desktop.MouseButtonPrimary})
	h.DragEnd()
}

func (h *hand) pixel(p skirmish.Pos) [3]uint8 {
	at := h.camera.toView(p)
	c := h.render(800, 500).(*image.RGBA).RGBAAt(int(at.X), int(at.Y))
	return [3]uint8{c.R, c.G, c.B}
}

func TestSelection(t *testing.T) {
	h := newHand(smallWorld())
	want := func(what string, ids ...skirmish.UnitID) {
		t.Helper()
		if !slices.Equal(h.selected, ids) {
			t.Errorf("%s selected %v, want %v", what, h.selected, ids)
		}
	}
	h.drag(pos(116, 99), pos(105, 85), 0)
	want("a box drawn backwards, with an enemy in it,", 1, 2)
	h.drag(pos(118, 90), pos(118, 90), fyne.KeyModifierShift)
	want("a click with Shift", 1, 2, 3)
	next := smallWorld()
	next.Units = slices.Delete(next.Units, 1, 2)
	h.Present(next, 1, start)
	want("a death", 1, 3)
	h.drag(pos(112, 96), pos(112, 96), 0)
	want("a click on an enemy")
}

func TestRightClickOrdersAndShowsIt(t *testing.T) {
	h := newHand(smallWorld())
	click := func(p skirmish.Pos, modifier fyne.KeyModifier) {
		h.MouseDown(&desktop.MouseEvent{PointEvent: h.event(p), Button: desktop.MouseButtonSecondary, Modifier: modifier})
	}
	ids, there := []skirmish.UnitID{1, 2, 3}, pos(124, 104)
	ground := h.pixel(there)
	click(there, 0)
	h.SelectAll()
	click(there, 0)
	click(there, fyne.KeyModifierShift)
	click(pos(112, 96), 0)
	want := [][]byte{skirmish.Rally(there), skirmish.AttackMove(ids, there), skirmish.Move(ids, there), skirmish.Attack(ids, 4)}
	if !slices.EqualFunc(h.orders, want, bytes.Equal) {
		t.Errorf("got orders %x, want %x", h.orders, want)
	}
	if h.pixel(there) == ground || !h.markers[3].hostile {
		t.Error("the orders are not marked")
	}
	if h.Present(h.world, 1, start.Add(time.Second)); h.pixel(there) != ground {
		t.Error("the marker stays")
	}
}

func TestSpectatorsGiveNoOrders(t *testing.T) {
	w := smallWorld()
	w.Me = -1
	h := newHand(w)
	h.SelectAll()
	h.MouseDown(&desktop.MouseEvent{PointEvent: h.event(pos(100, 100)), Button: desktop.MouseButtonSecondary})
	if h.Halt(); len(h.orders) > 0 || h.Selected() > 0 {
		t.Errorf("%d selected, orders %x", h.Selected(), h.orders)
	}
}

func TestUnitsAreDrawnBetweenTicks(t *testing.T) {
	w := smallWorld()
	w.Units[0].Prev = pos(110, 80)
	h := newHand(w)
	h.Present(w, 0.5, start)
	c := look.Player(0).Colour
	if mine := [3]uint8{c.R, c.G, c.B}; h.pixel(pos(110, 85)) != mine || h.pixel(pos(110, 90)) == mine {
		t.Error("the unit is not half way")
	}
}

func TestFogDarkensOnlyWhatIsUnseen(t *testing.T) {
	w := smallWorld()
	h := newHand(w)
	seen, unseen := pos(66, 75), pos(134, 125)
	before := [2][3]uint8{h.pixel(seen), h.pixel(unseen)}
	foggy := *w
	foggy.Fog = &skirmish.Fog{Cell: 10, Width: 20, Visible: make([]bool, 400)}
	for i := range 200 {
		foggy.Fog.Visible[i] = true
	}
	h.Present(&foggy, 1, start)
	if h.pixel(seen) != before[0] || h.pixel(unseen)[1] >= before[1][1] {
		t.Errorf("seen %v, unseen %v, before %v", h.pixel(seen), h.pixel(unseen), before)
	}
}

func TestCamera(t *testing.T) {
	h := newHand(smallWorld())
	near := func(what string, got, want skirmish.Pos) {
		t.Helper()
		if paint.Point(got).Sub(paint.Point(want)).Len() > 0.1 {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	e := h.event(pos(120, 110))
	h.Scrolled(&fyne.ScrollEvent{PointEvent: e, Scrolled: fyne.Delta{DY: 100}})
	if near("under the pointer after zooming", h.camera.toWorld(point(e.Position)), pos(120, 110)); h.camera.zoom <= 500.0/openingSpan+1 {
		t.Errorf("the zoom is %v", h.camera.zoom)
	}

	corner, width := h.camera.minimap()
	h.MouseDown(&desktop.MouseEvent{PointEvent: fyne.PointEvent{Position: fyne.NewPos(corner.X+width/4, corner.Y+width*3/4)}, Button: desktop.MouseButtonPrimary})
	near("after a click on the minimap", skirmish.Pos(h.camera.centre), pos(50, 150))

	h.Hold(fyne.KeyRight, true)
	for frame := range 200 {
		h.Present(h.world, 1, start.Add(time.Duration(frame)*time.Second/10))
	}
	if edge := h.camera.toView(pos(200, 0)).X; edge < 800-margin-1 || edge > 800 {
		t.Errorf("after scrolling right for long, the map's edge is at %v", edge)
	}
}
