package field

import (
	"image"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

const knightSize = 1.2

func unitRadius(usual float32, kind skirmish.Kind) float32 {
	if kind == skirmish.Knight {
		return usual * knightSize
	}
	return usual
}

// rim is the dark edge that parts a unit from its neighbours.
func rim(radius float32) float32 { return min(1, radius/5) }

// DrawUnit paints one unit. Colour and shape tell whose it is; a soldier is solid, an archer hollow, and a knight
// larger, with a white crest.
func DrawUnit(c *paint.Canvas, centre paint.Point, radius float32, l look.Livery, kind skirmish.Kind) {
	edge := rim(radius)
	radius = unitRadius(radius, kind)
	c.Polygon(l.Outline(centre, radius+edge), look.Fade(voidColour, 0.8))
	c.Polygon(l.Outline(centre, radius), l.Colour)
	switch kind {
	case skirmish.Archer:
		c.Disc(centre, radius*0.42, voidColour)
	case skirmish.Knight:
		c.Disc(centre, radius*0.45, look.Fade(voidColour, 0.6))
		c.Disc(centre, radius*0.32, white)
	default:
	}
}

// sprites keeps each kind of unit drawn at the present zoom, since copying pixels is far cheaper than filling shapes.
type sprites struct {
	radius, scale float32
	images        map[spriteKey]*image.RGBA
}

type spriteKey struct {
	livery   int
	kind     skirmish.Kind
	selected bool
}

func (s *sprites) prepare(radius, scale float32) {
	if radius != s.radius || scale != s.scale {
		*s = sprites{radius, scale, map[spriteKey]*image.RGBA{}}
	}
}

func (s *sprites) get(key spriteKey) *image.RGBA {
	if img, ok := s.images[key]; ok {
		return img
	}
	const furthest = 1.2 // of any livery's corners, in radii
	outline := unitRadius(s.radius, key.kind) + rim(s.radius)
	if key.selected {
		outline += 1.2
	}
	pixels := 2 * int(outline*furthest*s.scale+1)
	c := paint.New(pixels, pixels, s.scale)
	centre, l := c.Size().Mul(0.5), look.Player(key.livery)
	if key.selected {
		c.Polygon(l.Outline(centre, outline), white)
	}
	DrawUnit(c, centre, s.radius, l, key.kind)
	s.images[key] = c.Image
	return c.Image
}
