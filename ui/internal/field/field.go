// Package field is Skirmish's battlefield: one raster with a camera, a minimap and a selection, which turns the
// mouse into orders. It knows the game's view and orders, and nothing of how they travel.
package field

import (
	"image"
	"slices"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/widget"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/ui/internal/paint"
)

const (
	// maxPixels bounds the cost of a frame. A larger widget is drawn at a half or a third of its resolution.
	maxPixels = 2560 * 1440
	// panSpeed crosses a small window in a second, in widget units.
	panSpeed = 900
)

// A Field shows a match.
type Field struct {
	widget.BaseWidget

	// OnOrder receives each order that the player gives.
	OnOrder func(order []byte)
	// OnChange is called when the camera moves or the player changes the selection.
	OnChange func()

	raster  *canvas.Raster
	world   *skirmish.View
	alpha   float64
	now     time.Time
	camera  camera
	held    map[fyne.KeyName]bool
	gesture gesture
	markers []marker

	selected []skirmish.UnitID // ascending

	frame   *paint.Canvas
	ground  ground
	sprites sprites
}

// New returns a field that is blank until Present is called.
func New() *Field {
	f := &Field{OnOrder: func([]byte) {}, OnChange: func() {}, held: map[fyne.KeyName]bool{}}
	f.raster = canvas.NewRaster(f.render)
	f.raster.ScaleMode = canvas.ImageScalePixels
	f.ExtendBaseWidget(f)
	return f
}

// CreateRenderer implements fyne.Widget.
func (f *Field) CreateRenderer() fyne.WidgetRenderer { return widget.NewSimpleRenderer(f.raster) }

// Resize implements fyne.CanvasObject.
func (f *Field) Resize(size fyne.Size) {
	f.BaseWidget.Resize(size)
	f.aim()
}

// Present draws the world, alpha of the way from its last tick to this one. Call it for every frame.
func (f *Field) Present(world *skirmish.View, alpha float64, now time.Time) {
	stale := world != f.world || alpha != f.alpha || len(f.markers) > 0
	if world != f.world {
		f.world = world
		f.selected = slices.DeleteFunc(f.selected, func(id skirmish.UnitID) bool { return !f.commands(id) })
		f.aim()
	}
	if way := f.heldDirection(); way != (paint.Point{}) {
		f.look(f.camera.panned(way.Mul(panSpeed * float32(min(now.Sub(f.now).Seconds(), 0.1)))))
	}
	f.alpha, f.now = alpha, now
	f.markers = slices.DeleteFunc(f.markers, func(m marker) bool { return now.Sub(m.born) > markerLife })
	if stale {
		f.raster.Refresh()
	}
}

// commands reports whether the unit is alive and the player's.
func (f *Field) commands(id skirmish.UnitID) bool {
	i, found := slices.BinarySearchFunc(f.world.Units, id, func(u skirmish.Unit, id skirmish.UnitID) int { return int(u.ID) - int(id) })
	return found && f.world.Units[i].Side == f.world.Me
}

// aim fits the camera to the widget and the map. The first time, a player sees their base and a spectator everything.
func (f *Field) aim() {
	if f.world == nil || f.Size().Height < 1 {
		return
	}
	c := f.camera
	if c.zoom > 0 {
		c.zoom *= f.Size().Height / c.view.Y // a larger window shows the same ground, larger
	}
	c.view, c.world = paint.Pt(f.Size().Width, f.Size().Height), f.world.Size
	if c.zoom == 0 && f.world.Me >= 0 {
		c.zoom = c.view.Y / openingSpan
		c.centre = c.home(f.world.Sides[f.world.Me].Base)
	}
	f.camera = c.bounded()
}

func (f *Field) look(c camera) {
	if f.ready() && c != f.camera {
		f.camera = c
		f.raster.Refresh()
		f.OnChange()
	}
}

func (f *Field) ready() bool { return f.world != nil && f.camera.zoom > 0 }

// Selected returns how many units are selected.
func (f *Field) Selected() int { return len(f.selected) }

// Locate returns where a place in the world is on the widget, if it is in view and clear of the minimap.
func (f *Field) Locate(p skirmish.Pos) (fyne.Position, bool) {
	if !f.ready() {
		return fyne.Position{}, false
	}
	at := f.camera.toView(p)
	_, covered := f.camera.onMinimap(at)
	return fyne.NewPos(at.X, at.Y), f.camera.sees(at, 0) && !covered
}

func (f *Field) render(width, height int) image.Image {
	shrink := 1
	for width*height > maxPixels*shrink*shrink {
		shrink++
	}
	width, height = max(width/shrink, 1), max(height/shrink, 1)
	if f.frame == nil || f.frame.Image.Rect != image.Rect(0, 0, width, height) {
		f.frame = paint.New(width, height, 1)
	}
	f.frame.Scale = float32(width) / max(f.Size().Width, 1)
	if f.ready() {
		f.draw(f.frame)
	} else {
		f.frame.Rect(paint.Point{}, f.frame.Size(), voidColour)
	}
	return f.frame.Image
}
