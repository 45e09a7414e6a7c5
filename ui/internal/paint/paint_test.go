package paint

import (
	"image/color"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var red = color.NRGBA{R: 0xff, A: 0xff}

// area is how much of the canvas is covered, in its own units.
func area(c *Canvas) float64 {
	var sum float64
	for i := 3; i < len(c.Image.Pix); i += 4 {
		sum += float64(c.Image.Pix[i]) / 0xff
	}
	return sum / float64(c.Scale*c.Scale)
}

func TestShapesCoverTheirArea(t *testing.T) {
	middle := Pt(50.3, 49.8)
	for name, shape := range map[string]struct {
		draw func(*Canvas)
		area float64
	}{
		"rect":     {func(c *Canvas) { c.Rect(Pt(10, 10), Pt(40, 30), red) }, 600},
		"frame":    {func(c *Canvas) { c.Frame(Pt(10, 10), Pt(40, 30), 2, red) }, 600 - 26*16},
		"disc":     {func(c *Canvas) { c.Disc(middle, 30, red) }, math.Pi * 900},
		"ring":     {func(c *Canvas) { c.Ring(middle, 30, 4, red) }, math.Pi * 240},
		"arc":      {func(c *Canvas) { c.Arc(middle, 30, 4, 0.25, red) }, math.Pi * 60},
		"line":     {func(c *Canvas) { c.Line(Pt(10, 10), Pt(70, 90), 4, red) }, 400 + math.Pi*4},
		"triangle": {func(c *Canvas) { c.Polygon([]Point{{10, 10}, {90, 10}, middle}, red) }, 40 * 39.8},
		"corner":   {func(c *Canvas) { c.Polygon([]Point{{-50, -50}, {30, -50}, {30, 20}, {-50, 20}}, red) }, 600},
		"cut off":  {func(c *Canvas) { c.Disc(Pt(0, 0), 30, red) }, math.Pi * 225},
	} {
		for _, scale := range []float32{1, 2} {
			c := New(int(100*scale), int(100*scale), scale)
			shape.draw(c)
			if got := area(c); math.Abs(got/shape.area-1) > 0.02 {
				t.Errorf("%s at scale %v covers %.1f, want %.1f", name, scale, got, shape.area)
			}
		}
	}
}

func TestArcRunsClockwiseFromTheTop(t *testing.T) {
	c := New(100, 100, 1)
	c.Arc(Pt(50, 50), 28.3, 6, 0.25, red)
	if c.Image.RGBAAt(70, 30).A == 0 || c.Image.RGBAAt(30, 30).A != 0 {
		t.Error("a quarter arc is not at the top right")
	}
}

func TestStampingEqualsDrawing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at := Pt(float32(rapid.IntRange(-20, 60).Draw(t, "x")), float32(rapid.IntRange(-20, 60).Draw(t, "y")))
		sprite, stamped, drawn := New(20, 20, 1), New(40, 40, 1), New(40, 40, 1)
		for _, c := range []*Canvas{stamped, drawn} {
			c.Rect(Pt(0, 0), Pt(40, 20), color.NRGBA{R: 200, G: 100, B: 255, A: 0xff})
		}
		sprite.Disc(Pt(10, 10), 8, red)
		stamped.Stamp(sprite.Image, at)
		drawn.Disc(at, 8, red)
		if !slices.EqualFunc(stamped.Image.Pix, drawn.Image.Pix, func(a, b uint8) bool { return max(a, b)-min(a, b) <= 2 }) {
			t.Fatal("the pictures differ")
		}
	})
}
