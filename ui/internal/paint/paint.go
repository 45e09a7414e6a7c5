// Package paint draws smooth shapes into an image. The window uses it wherever one picture is much cheaper
// than a canvas object for each shape: the battlefield, graphs and diagrams. It does not import Fyne.
package paint

import (
	"encoding/binary"
	"image"
	"image/color"
	"math"

	"github.com/srwiley/rasterx"
	"golang.org/x/image/math/fixed"
)

// A Point is a position or an offset, with Y growing downwards.
type Point struct{ X, Y float32 }

// Pt is short for Point{x, y}.
func Pt(x, y float32) Point { return Point{x, y} }

// Polar returns the point at a distance from the origin and an angle clockwise from straight up.
func Polar(angle float64, distance float32) Point {
	sin, cos := math.Sincos(angle)
	return Point{float32(sin) * distance, -float32(cos) * distance}
}

// Add returns p+q.
func (p Point) Add(q Point) Point { return Point{p.X + q.X, p.Y + q.Y} }

// Sub returns p-q.
func (p Point) Sub(q Point) Point { return Point{p.X - q.X, p.Y - q.Y} }

// Mul returns p scaled by k.
func (p Point) Mul(k float32) Point { return Point{p.X * k, p.Y * k} }

// Len returns the distance from the origin.
func (p Point) Len() float32 { return float32(math.Sqrt(float64(p.X*p.X + p.Y*p.Y))) }

// Toward returns the point the fraction t of the way from p to q.
func (p Point) Toward(q Point, t float32) Point { return p.Add(q.Sub(p).Mul(t)) }

// A Canvas draws in units of its own, Scale pixels each. Whatever falls outside the image is cut off.
type Canvas struct {
	Image *image.RGBA // its bounds start at the origin
	Scale float32
}

// New returns a transparent canvas of the given size in pixels.
func New(width, height int, scale float32) *Canvas {
	return &Canvas{image.NewRGBA(image.Rect(0, 0, width, height)), scale}
}

// Size returns the canvas's size in its own units.
func (c *Canvas) Size() Point {
	return Point{float32(c.Image.Rect.Dx()), float32(c.Image.Rect.Dy())}.Mul(1 / c.Scale)
}

// blend lays col over the pixel at (x, y), which must be in bounds, with a coverage that is clamped to 0..1.
func (c *Canvas) blend(x, y int, col color.NRGBA, coverage float32) {
	if coverage <= 0 {
		return
	}
	a := uint32(col.A)
	if coverage < 1 {
		a = uint32(float32(a) * coverage)
	}
	a += a >> 7 // 0..256
	p := c.Image.Pix[y*c.Image.Stride+4*x:][:4]
	p[0] = uint8((uint32(col.R)*a + uint32(p[0])*(256-a)) >> 8)
	p[1] = uint8((uint32(col.G)*a + uint32(p[1])*(256-a)) >> 8)
	p[2] = uint8((uint32(col.B)*a + uint32(p[2])*(256-a)) >> 8)
	p[3] = uint8((255*a + uint32(p[3])*(256-a)) >> 8)
}

// span returns the pixels from lo to hi that lie within 0..limit, as a half-open range.
func span(lo, hi float32, limit int) (first, end int) {
	return int(min(max(lo, 0), float32(limit))), int(min(max(hi+1, 0), float32(limit)))
}

// pixel returns the nearest edge between pixels.
func (c *Canvas) pixel(v float32) int { return int(math.Floor(float64(v*c.Scale) + 0.5)) }

// Rect fills a rectangle, snapped to whole pixels and at least one thick.
func (c *Canvas) Rect(from, to Point, col color.NRGBA) {
	r := image.Rect(c.pixel(from.X), c.pixel(from.Y), c.pixel(to.X), c.pixel(to.Y))
	r.Max.X, r.Max.Y = max(r.Max.X, r.Min.X+1), max(r.Max.Y, r.Min.Y+1)
	r = r.Intersect(c.Image.Rect)
	for y := r.Min.Y; y < r.Max.Y; y++ {
		if col.A == 0xff && y > r.Min.Y {
			copy(c.Image.Pix[c.Image.PixOffset(r.Min.X, y):], c.Image.Pix[c.Image.PixOffset(r.Min.X, y-1):][:4*r.Dx()])
			continue
		}
		for x := r.Min.X; x < r.Max.X; x++ {
			c.blend(x, y, col, 1)
		}
	}
}

// Frame outlines a rectangle.
func (c *Canvas) Frame(from, to Point, width float32, col color.NRGBA) {
	c.Rect(from, Point{to.X, from.Y + width}, col)
	c.Rect(Point{from.X, to.Y - width}, to, col)
	c.Rect(from, Point{from.X + width, to.Y}, col)
	c.Rect(Point{to.X - width, from.Y}, to, col)
}

// Disc fills a circle.
func (c *Canvas) Disc(centre Point, radius float32, col color.NRGBA) {
	c.Arc(centre, 0, radius*2, 1, col)
}

// Ring outlines a circle.
func (c *Canvas) Ring(centre Point, radius, width float32, col color.NRGBA) {
	c.Arc(centre, radius, width, 1, col)
}

// Arc outlines a fraction of a circle, clockwise from the top.
func (c *Canvas) Arc(centre Point, radius, width, fraction float32, col color.NRGBA) {
	centre, radius = centre.Mul(c.Scale), radius*c.Scale
	reach := width*c.Scale/2 + 0.5
	outer, hole := radius+reach, radius-reach
	top, bottom := span(centre.Y-outer, centre.Y+outer, c.Image.Rect.Dy())
	for y := top; y < bottom; y++ {
		dy := float32(y) + 0.5 - centre.Y
		chord := func(r float32) float32 { return float32(math.Sqrt(float64(max(r*r-dy*dy, 0)))) }
		left, right := span(centre.X-chord(outer), centre.X+chord(outer), c.Image.Rect.Dx())
		gap := chord(max(hole, 0)) - 1
		for x := left; x < right; x++ {
			dx := float32(x) + 0.5 - centre.X
			if dx > -gap && dx < gap-1 {
				x = int(centre.X+gap) - 1
				continue
			}
			if fraction < 1 && math.Pi-math.Atan2(float64(dx), float64(dy)) > 2*math.Pi*float64(fraction) {
				continue
			}
			c.blend(x, y, col, reach-abs(Point{dx, dy}.Len()-radius))
		}
	}
}

// Line draws a segment with round ends.
func (c *Canvas) Line(from, to Point, width float32, col color.NRGBA) {
	from, to = from.Mul(c.Scale), to.Mul(c.Scale)
	reach := width*c.Scale/2 + 0.5
	d := to.Sub(from)
	inverse := 1 / max(d.X*d.X+d.Y*d.Y, 1e-6)
	top, bottom := span(min(from.Y, to.Y)-reach, max(from.Y, to.Y)+reach, c.Image.Rect.Dy())
	for y := top; y < bottom; y++ {
		py := float32(y) + 0.5 - from.Y
		x0, x1 := from.X, to.X
		if abs(d.Y) > 1 { // only the stretch near this row can touch it
			x0, x1 = from.X+d.X*unit((py-reach)/d.Y), from.X+d.X*unit((py+reach)/d.Y)
		}
		left, right := span(min(x0, x1)-reach, max(x0, x1)+reach, c.Image.Rect.Dx())
		for x := left; x < right; x++ {
			p := Point{float32(x) + 0.5 - from.X, py}
			c.blend(x, y, col, reach-p.Sub(d.Mul(unit((p.X*d.X+p.Y*d.Y)*inverse))).Len())
		}
	}
}

// Dashes draws a segment as dashes of the given length and gap.
func (c *Canvas) Dashes(from, to Point, width, dash, gap float32, col color.NRGBA) {
	length := to.Sub(from).Len()
	for at := float32(0); at < length; at += dash + gap {
		c.Line(from.Toward(to, at/length), from.Toward(to, min(at+dash, length)/length), width, col)
	}
}

// Polygon fills a closed outline.
func (c *Canvas) Polygon(points []Point, col color.NRGBA) {
	var box image.Rectangle
	for _, p := range points {
		x, y := c.pixel(p.X), c.pixel(p.Y)
		box = box.Union(image.Rect(x-1, y-1, x+1, y+1))
	}
	// The rasterizer visits every pixel that it is given, so it gets only those round the outline.
	if box = box.Intersect(c.Image.Rect); box.Empty() {
		return
	}
	pen := rasterx.NewScannerGV(box.Dx(), box.Dy(), c.Image.SubImage(box).(*image.RGBA), box)
	corner := func(p Point) fixed.Point26_6 {
		return rasterx.ToFixedP(float64(p.X*c.Scale)-float64(box.Min.X), float64(p.Y*c.Scale)-float64(box.Min.Y))
	}
	pen.Start(corner(points[len(points)-1]))
	for _, p := range points {
		pen.Line(corner(p))
	}
	pen.SetColor(col)
	pen.Draw()
}

// Stamp lays a sprite, pixel for pixel, with its middle on centre.
func (c *Canvas) Stamp(sprite *image.RGBA, centre Point) {
	size := sprite.Rect.Size()
	at := image.Pt(c.pixel(centre.X)-size.X/2, c.pixel(centre.Y)-size.Y/2)
	r := sprite.Rect.Add(at).Intersect(c.Image.Rect)
	for y := r.Min.Y; y < r.Max.Y; y++ {
		src := sprite.Pix[sprite.PixOffset(r.Min.X-at.X, y-at.Y):][:4*r.Dx()]
		dst := c.Image.Pix[c.Image.PixOffset(r.Min.X, y):][:len(src)]
		for i := 0; i+4 <= len(src); i += 4 {
			over := binary.LittleEndian.Uint32(src[i:])
			if over == 0 {
				continue
			}
			// Two channels fit in a word with room to be multiplied.
			const evenBytes = 0x00ff00ff
			under, rest := binary.LittleEndian.Uint32(dst[i:]), 256-over>>24
			under = (((under&evenBytes)*rest)>>8)&evenBytes | (((under>>8)&evenBytes)*rest)&^evenBytes
			binary.LittleEndian.PutUint32(dst[i:], over+under)
		}
	}
}

func abs(v float32) float32 { return math.Float32frombits(math.Float32bits(v) &^ (1 << 31)) }

func unit(v float32) float32 {
	if v < 0 {
		return 0
	}
	if v > 1 {
		return 1
	}
	return v
}
