package field

import (
	"math"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/ui/internal/paint"
)

// clickSlack is how far a click may miss a unit, or wander before it is a drag, in widget units.
const clickSlack = 6

// A gesture is what the mouse is doing while a button is down.
type gesture struct {
	kind   gestureKind
	from   skirmish.Pos // in the world, so that a box survives scrolling
	to     paint.Point
	adding bool
}

type gestureKind int

const (
	idle gestureKind = iota
	boxing
	panning
	steering // on the minimap
)

func point(p fyne.Position) paint.Point { return paint.Pt(p.X, p.Y) }

// MouseDown implements desktop.Mouseable.
func (f *Field) MouseDown(e *desktop.MouseEvent) {
	if !f.ready() {
		return
	}
	at := point(e.Position)
	target, onMinimap := f.camera.onMinimap(at)
	if !onMinimap {
		target = f.camera.toWorld(at)
	}
	shift := e.Modifier&fyne.KeyModifierShift != 0
	switch {
	case e.Button == desktop.MouseButtonSecondary:
		f.order(target, shift)
	case onMinimap:
		f.gesture = gesture{kind: steering}
		f.centreOn(target)
	case e.Button == desktop.MouseButtonTertiary || f.world.Me < 0:
		f.gesture = gesture{kind: panning}
	default:
		f.gesture = gesture{kind: boxing, from: target, to: at, adding: shift}
	}
}

// Dragged implements fyne.Draggable.
func (f *Field) Dragged(e *fyne.DragEvent) {
	switch f.gesture.kind {
	case idle:
	case boxing:
		f.gesture.to = point(e.Position)
		f.raster.Refresh()
	case panning:
		f.look(f.camera.panned(paint.Pt(-e.Dragged.DX, -e.Dragged.DY)))
	case steering:
		target, _ := f.camera.onMinimap(point(e.Position))
		f.centreOn(target)
	}
}

// MouseUp implements desktop.Mouseable.
func (f *Field) MouseUp(e *desktop.MouseEvent) {
	if e.Button != desktop.MouseButtonSecondary {
		f.DragEnd()
	}
}

// DragEnd implements fyne.Draggable. Fyne calls it alone when the button comes up outside the widget.
func (f *Field) DragEnd() {
	g := f.gesture
	f.gesture = gesture{}
	if g.kind != boxing {
		return
	}
	var ids []skirmish.UnitID
	if f.camera.toView(g.from).Sub(g.to).Len() > clickSlack {
		ids = f.world.Select(g.from, f.camera.toWorld(g.to))
	} else if u, ok := f.world.UnitAt(g.from, clickSlack/f.camera.zoom); ok && u.Side == f.world.Me {
		ids = []skirmish.UnitID{u.ID}
	}
	if g.adding {
		ids = append(ids, f.selected...)
	}
	f.choose(ids)
}

func (f *Field) choose(ids []skirmish.UnitID) {
	slices.Sort(ids)
	f.selected = slices.Compact(ids)
	f.raster.Refresh()
	f.OnChange()
}

// order carries out a right click. With march set, units go without stopping to fight.
func (f *Field) order(target skirmish.Pos, march bool) {
	if f.world.Me < 0 || f.world.Over {
		return
	}
	target = skirmish.Pos{X: min(max(target.X, 0), f.world.Size), Y: min(max(target.Y, 0), f.world.Size)}
	m := marker{at: target, born: f.now}
	if march && len(f.selected) > 0 {
		f.OnOrder(skirmish.Move(f.selected, target))
	} else {
		m.hostile = len(f.selected) > 0 && f.enemyAt(target)
		f.OnOrder(f.world.Command(f.selected, target))
	}
	f.markers = append(f.markers, m)
}

func (f *Field) enemyAt(p skirmish.Pos) bool {
	sides := f.world.Sides
	team := sides[f.world.Me].Team
	if u, ok := f.world.UnitAt(p, skirmish.UnitRadius); ok && sides[u.Side].Team != team {
		return true
	}
	return slices.ContainsFunc(sides, func(s skirmish.Side) bool {
		return s.Team != team && s.BaseHealth > 0 && paint.Point(s.Base).Sub(paint.Point(p)).Len() < skirmish.BaseRadius
	})
}

// Scrolled implements fyne.Scrollable: the wheel zooms towards the pointer, and a sideways swipe pans.
func (f *Field) Scrolled(e *fyne.ScrollEvent) {
	const perUnit = 1.006 // a notch is 25 units, or 16%
	if f.ready() {
		factor := float32(math.Pow(perUnit, float64(e.Scrolled.DY)))
		f.look(f.camera.zoomed(factor, point(e.Position)).panned(paint.Pt(-e.Scrolled.DX, 0)))
	}
}

// Zoom moves closer by a factor, or away if that is below 1.
func (f *Field) Zoom(factor float32) {
	if f.ready() {
		f.look(f.camera.zoomed(factor, f.camera.view.Mul(0.5)))
	}
}

func (f *Field) centreOn(p skirmish.Pos) {
	c := f.camera
	c.centre = paint.Point(p)
	f.look(c.bounded())
}

// GoHome moves the camera to the player's base.
func (f *Field) GoHome() {
	if f.ready() && f.world.Me >= 0 {
		f.centreOn(skirmish.Pos(f.camera.home(f.world.Sides[f.world.Me].Base)))
	}
}

// SelectAll selects the player's whole army.
func (f *Field) SelectAll() {
	if f.ready() {
		f.choose(f.world.Select(skirmish.Pos{X: -1, Y: -1}, skirmish.Pos{X: f.world.Size + 1, Y: f.world.Size + 1}))
	}
}

// Halt orders the selected units to stop.
func (f *Field) Halt() {
	if len(f.selected) > 0 {
		f.OnOrder(skirmish.Stop(f.selected))
	}
}

var panKeys = map[fyne.KeyName]paint.Point{
	fyne.KeyLeft: {X: -1}, fyne.KeyRight: {X: 1}, fyne.KeyUp: {Y: -1}, fyne.KeyDown: {Y: 1},
	fyne.KeyA: {X: -1}, fyne.KeyD: {X: 1}, fyne.KeyW: {Y: -1}, fyne.KeyS: {Y: 1},
}

// Hold notes that a key went down or came up. The view scrolls while an arrow, or W, A, S or D, is down.
func (f *Field) Hold(key fyne.KeyName, down bool) {
	if _, pans := panKeys[key]; pans && down {
		f.held[key] = true
	} else {
		delete(f.held, key)
	}
}

// Release forgets the keys that are down, for when their coming up will be reported elsewhere.
func (f *Field) Release() { clear(f.held) }

func (f *Field) heldDirection() paint.Point {
	var way paint.Point
	for key := range f.held {
		way = way.Add(panKeys[key])
	}
	return way
}
