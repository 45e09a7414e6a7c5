package field

import (
	"image/color"
	"math"
	"time"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

// A marker shows where an order was given, at once, while the order itself waits for its tick.
type marker struct {
	at      skirmish.Pos
	born    time.Time
	hostile bool
}

// markerLife outlasts the input delay of any playable link.
const markerLife = 600 * time.Millisecond

func (f *Field) draw(c *paint.Canvas) {
	f.ground.lay(c, f.world, f.camera)
	for _, p := range f.world.Points {
		f.drawPoint(c, p)
	}
	for i, s := range f.world.Sides {
		f.drawBase(c, s, i == f.world.Me)
	}
	f.drawUnits(c)
	f.drawFighting(c)
	for _, m := range f.markers {
		f.drawMarker(c, m)
	}
	if g := f.gesture; g.kind == boxing {
		a := f.camera.toView(g.from)
		from, to := paint.Pt(min(a.X, g.to.X), min(a.Y, g.to.Y)), paint.Pt(max(a.X, g.to.X), max(a.Y, g.to.Y))
		c.Rect(from, to, look.Fade(white, 0.08))
		c.Frame(from, to, 1, white)
	}
	f.drawMinimap(c)
}

func (f *Field) drawPoint(c *paint.Canvas, p skirmish.Point) {
	at, zoom := f.camera.toView(p.Pos), f.camera.zoom
	radius := skirmish.PointRadius * zoom
	if !f.camera.sees(at, radius+4) {
		return
	}
	if p.Capturer >= 0 && p.Progress > 0 {
		c.Arc(at, radius, 3.5, p.Progress, livery(f.world, p.Capturer).Colour)
	}
	if p.Contested {
		const dashes = 16
		for i := range dashes {
			angle := 2 * math.Pi * float64(i) / dashes
			c.Line(at.Add(paint.Polar(angle, radius+4)), at.Add(paint.Polar(angle, radius+8)), 2, hostile)
		}
	}
	owner := livery(f.world, p.Owner)
	offset := func(x, y float32) paint.Point { return at.Add(paint.Pt(x, y).Mul(zoom)) }
	c.Polygon([]paint.Point{offset(-1, -2.2), offset(2, -2.2), offset(1.4, -1.2), offset(2, -0.2), offset(-1, -0.2)}, owner.Colour)
	c.Line(offset(-1, -2.3), offset(-1, 2), max(zoom/5, 1.2), look.Mix(owner.Colour, white, 0.6))
	if p.Owner >= 0 {
		c.Polygon(owner.Outline(offset(0.2, -1.2), zoom*0.62), voidColour)
	}
}

func (f *Field) drawBase(c *paint.Canvas, s skirmish.Side, mine bool) {
	l, at := look.Player(s.Color), f.camera.toView(s.Base)
	radius := skirmish.BaseRadius * f.camera.zoom
	if mine && s.BaseHealth > 0 && s.Rally != s.Base {
		rally := f.camera.toView(s.Rally)
		c.Dashes(at, rally, 1.2, 3, 7, look.Fade(l.Colour, 0.45))
		c.Ring(rally, 4, 1.5, look.Fade(l.Colour, 0.8))
	}
	if !f.camera.sees(at, 2*radius) {
		return
	}
	if s.BaseHealth <= 0 {
		c.Ring(at, radius, 2, edgeColour)
		drawCross(c, at, radius/2, 3, look.Mix(l.Colour, groundColour, 0.55))
		return
	}
	const towers = 6
	wall := look.Mix(l.Colour, voidColour, 0.45)
	c.Disc(at, radius*0.92, look.Mix(l.Colour, voidColour, 0.82))
	c.Ring(at, radius*0.9, radius*0.16, wall)
	for i := range towers {
		c.Disc(at.Add(paint.Polar(2*math.Pi*(float64(i)+0.5)/towers, radius*0.9)), radius*0.19, l.Colour)
	}
	c.Polygon(l.Outline(at, radius*0.42), l.Colour)
	if mine {
		c.Arc(at, radius*0.66, max(radius*0.06, 1), s.Progress, look.Fade(white, 0.75))
	}
	drawBar(c, at.Add(paint.Pt(0, radius*1.15+3)), radius, 4, s.BaseHealth)
}

// drawBar shows health by length as well as by colour, below the middle of its top edge.
func drawBar(c *paint.Canvas, top paint.Point, half, height, health float32) {
	col := look.Dark.Good
	if health < 0.3 {
		col = hostile
	} else if health < 0.6 {
		col = look.Dark.Warn
	}
	from := paint.Pt(top.X-half, top.Y)
	c.Rect(from, from.Add(paint.Pt(2*half, height)), voidColour)
	c.Rect(from, from.Add(paint.Pt(2*half*health, height)), col)
}

func drawCross(c *paint.Canvas, at paint.Point, reach, width float32, col color.NRGBA) {
	c.Line(at.Add(paint.Pt(-reach, -reach)), at.Add(paint.Pt(reach, reach)), width, col)
	c.Line(at.Add(paint.Pt(-reach, reach)), at.Add(paint.Pt(reach, -reach)), width, col)
}

func (f *Field) drawUnits(c *paint.Canvas) {
	// A little larger than life, and never so small that the shape is lost.
	radius := max(skirmish.UnitRadius*f.camera.zoom*1.05, 2)
	f.sprites.prepare(radius, c.Scale)
	selected := f.selected
	for _, u := range f.world.Units {
		key := spriteKey{livery: liveryNumber(f.world, u.Side), kind: u.Kind}
		if len(selected) > 0 && selected[0] == u.ID {
			key.selected, selected = true, selected[1:]
		}
		at := f.camera.toView(u.At(f.alpha))
		if !f.camera.sees(at, 2*radius) {
			continue
		}
		c.Stamp(f.sprites.get(key), at)
		if u.Health < 1 && radius > 3 {
			drawBar(c, at.Add(paint.Pt(0, -radius*1.3-4)), radius, 2, u.Health)
		}
	}
}

func (f *Field) drawFighting(c *paint.Canvas) {
	zoom := f.camera.zoom
	for _, s := range f.world.Shots {
		from, to := f.camera.toView(s.From), f.camera.toView(s.To)
		if f.camera.sees(to, 0) {
			col := look.Mix(livery(f.world, s.Side).Colour, white, 0.55)
			c.Line(from.Toward(to, s.Age*0.7), from.Toward(to, s.Age*0.7+0.3), max(zoom/7, 1), look.Fade(col, 1-s.Age/2))
		}
	}
	for _, d := range f.world.Deaths {
		c.Ring(f.camera.toView(d.Pos), zoom*(0.5+d.Age), 1.5, look.Fade(livery(f.world, d.Side).Colour, 1-d.Age))
	}
}

// drawMarker shows an attack as a cross and a move as a closing ring.
func (f *Field) drawMarker(c *paint.Canvas, m marker) {
	left := 1 - float32(f.now.Sub(m.born))/float32(markerLife)
	at := f.camera.toView(m.at)
	if m.hostile {
		drawCross(c, at, 5+7*left, 2.5, look.Fade(hostile, 2*left))
		return
	}
	c.Ring(at, 4+14*left, 2, look.Fade(look.Dark.Good, 2*left))
	c.Disc(at, 2.5, look.Fade(look.Dark.Good, 2*left))
}

func (f *Field) drawMinimap(c *paint.Canvas) {
	w := f.world
	corner, width := f.camera.minimap()
	place := func(p skirmish.Pos) paint.Point {
		return corner.Add(paint.Pt(min(max(p.X, 0), w.Size), min(max(p.Y, 0), w.Size)).Mul(width / w.Size))
	}
	far := corner.Add(paint.Pt(width, width))
	c.Rect(corner.Sub(paint.Pt(2, 2)), far.Add(paint.Pt(2, 2)), edgeColour)
	c.Rect(corner, far, look.Mix(groundColour, voidColour, 0.6))
	for _, p := range w.Points {
		c.Ring(place(p.Pos), 4.5, 1, livery(w, p.Owner).Colour)
		if p.Owner >= 0 {
			c.Polygon(livery(w, p.Owner).Outline(place(p.Pos), 2.8), livery(w, p.Owner).Colour)
		}
	}
	for _, u := range w.Units {
		at := place(u.Pos)
		c.Rect(at.Sub(paint.Pt(1, 1)), at.Add(paint.Pt(1, 1)), livery(w, u.Side).Colour)
	}
	for _, s := range w.Sides {
		if s.BaseHealth > 0 {
			look.Player(s.Color).Draw(c, place(s.Base), 6)
		}
	}
	c.Frame(place(f.camera.toWorld(paint.Point{})), place(f.camera.toWorld(f.camera.view)), 1, look.Fade(white, 0.7))
}
