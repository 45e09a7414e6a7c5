package field

import (
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/ui/internal/paint"
)

const (
	// openingSpan is how much of the world's height a player first sees: units are then large enough to tell apart.
	openingSpan = 56
	// maxZoom is as close as stays useful: a base then fills a third of a small window's height.
	maxZoom = 32
	// margin is how far past the map's edge the view may go, so that nothing is stuck under the minimap.
	margin = 180
)

// A camera maps the world onto the widget.
type camera struct {
	centre paint.Point // in the world
	zoom   float32     // widget units to one world unit
	view   paint.Point // the widget's size
	world  float32     // the map's width
}

func (c camera) toView(p skirmish.Pos) paint.Point {
	return paint.Pt((p.X-c.centre.X)*c.zoom+c.view.X/2, (p.Y-c.centre.Y)*c.zoom+c.view.Y/2)
}

func (c camera) toWorld(p paint.Point) skirmish.Pos {
	return skirmish.Pos(p.Sub(c.view.Mul(0.5)).Mul(1 / c.zoom).Add(c.centre))
}

// sees reports whether anything within reach of a point in the view is on screen.
func (c camera) sees(p paint.Point, reach float32) bool {
	return p.X > -reach && p.Y > -reach && p.X < c.view.X+reach && p.Y < c.view.Y+reach
}

// home returns the centre that shows a base, and the way from it to the middle of the map.
func (c camera) home(base skirmish.Pos) paint.Point {
	way, reach := paint.Pt(c.world/2-base.X, c.world/2-base.Y), c.view.Mul(0.2/c.zoom)
	return paint.Pt(base.X+min(max(way.X, -reach.X), reach.X), base.Y+min(max(way.Y, -reach.Y), reach.Y))
}

// fitZoom shows the whole map.
func (c camera) fitZoom() float32 { return max(min(c.view.X, c.view.Y), 1) * 0.96 / c.world }

// bounded returns the nearest camera that keeps the map in view.
func (c camera) bounded() camera {
	c.zoom = max(min(c.zoom, maxZoom), c.fitZoom())
	axis := func(centre, view float32) float32 {
		half := (view/2 - margin) / c.zoom
		if view >= c.world*c.zoom {
			return c.world / 2
		}
		return min(max(centre, half), c.world-half)
	}
	c.centre = paint.Pt(axis(c.centre.X, c.view.X), axis(c.centre.Y, c.view.Y))
	return c
}

// zoomed returns the camera closer by a factor, with what lies under the anchor kept there.
func (c camera) zoomed(factor float32, anchor paint.Point) camera {
	before := paint.Point(c.toWorld(anchor))
	c.zoom = max(min(c.zoom*factor, maxZoom), c.fitZoom())
	c.centre = c.centre.Add(before.Sub(paint.Point(c.toWorld(anchor))))
	return c.bounded()
}

// panned returns the camera moved by a distance in the view.
func (c camera) panned(by paint.Point) camera {
	c.centre = c.centre.Add(by.Mul(1 / c.zoom))
	return c.bounded()
}

// minimap returns the corner and the width of the square that shows the whole map.
func (c camera) minimap() (corner paint.Point, width float32) {
	const inset = 12
	width = float32(int(min(max(c.view.Y*0.24, 110), 240)))
	return paint.Pt(inset, float32(int(c.view.Y))-inset-width), width
}

// onMinimap returns the place in the world that a point of the view stands for, and whether it lies on the minimap.
func (c camera) onMinimap(p paint.Point) (skirmish.Pos, bool) {
	corner, width := c.minimap()
	p = p.Sub(corner)
	return skirmish.Pos(p.Mul(c.world / width)), p.X >= 0 && p.Y >= 0 && p.X <= width && p.Y <= width
}
