package field

import (
	"image/color"
	"slices"

	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

// The battlefield is dark in both themes: all eight liveries stand out on it, and on no light ground.
var (
	voidColour   = look.RGB(0x0a0e13)
	groundColour = look.RGB(0x17232a)
	gridColour   = look.RGB(0x1c2a32)
	tuftColour   = look.RGB(0x263a3c)
	edgeColour   = look.RGB(0x35495a)
	white        = look.RGB(0xffffff)
	hostile      = look.RGB(0xff6b61)
)

// gridStep is the distance between grid lines, in world units.
const gridStep = 10

// The ground is the part of the picture that seldom changes, kept so that most frames begin with one copy.
type ground struct {
	canvas *paint.Canvas
	camera camera
	owners []int // the livery of each point and base
	fog    []bool
}

func livery(w *skirmish.View, side int) look.Livery { return look.Player(liveryNumber(w, side)) }

func liveryNumber(w *skirmish.View, side int) int {
	if side < 0 || side >= len(w.Sides) {
		return -1
	}
	return w.Sides[side].Color
}

// lay covers dst with the ground.
func (g *ground) lay(dst *paint.Canvas, w *skirmish.View, cam camera) {
	owners := make([]int, 0, 32)
	for _, p := range w.Points {
		owners = append(owners, liveryNumber(w, p.Owner))
	}
	for _, s := range w.Sides {
		if s.BaseHealth > 0 {
			owners = append(owners, s.Color)
		}
	}
	var fog []bool
	if w.Fog != nil {
		fog = w.Fog.Visible
	}
	resized := g.canvas == nil || g.canvas.Image.Rect != dst.Image.Rect
	if resized {
		g.canvas = paint.New(dst.Image.Rect.Dx(), dst.Image.Rect.Dy(), dst.Scale)
	}
	if resized || cam != g.camera || !slices.Equal(owners, g.owners) || !slices.Equal(fog, g.fog) {
		g.canvas.Scale, g.camera, g.owners, g.fog = dst.Scale, cam, append(g.owners[:0], owners...), fog
		g.draw(w)
	}
	copy(dst.Image.Pix, g.canvas.Image.Pix)
}

func (g *ground) draw(w *skirmish.View) {
	c, cam := g.canvas, g.camera
	from, to := cam.toView(skirmish.Pos{}), cam.toView(skirmish.Pos{X: w.Size, Y: w.Size})
	c.Rect(paint.Point{}, c.Size(), voidColour)
	c.Rect(from, to, groundColour)
	for at := float32(gridStep); at < w.Size; at += gridStep {
		p := cam.toView(skirmish.Pos{X: at, Y: at})
		c.Rect(paint.Pt(p.X, from.Y), paint.Pt(p.X+1, to.Y), gridColour)
		c.Rect(paint.Pt(from.X, p.Y), paint.Pt(to.X, p.Y+1), gridColour)
	}
	g.drawTufts(w.Size)
	for _, s := range w.Sides {
		if s.BaseHealth > 0 {
			g.drawZone(s.Base, skirmish.BaseRadius*2.6, look.Player(s.Color).Colour, 0.07)
		}
	}
	for _, p := range w.Points {
		g.drawZone(p.Pos, skirmish.PointRadius, livery(w, p.Owner).Colour, 0.14)
	}
	if w.Fog != nil {
		g.drawFog(w.Fog)
	}
	c.Frame(from, to, 2, edgeColour)
}

func (g *ground) drawZone(centre skirmish.Pos, radius float32, col color.NRGBA, opacity float32) {
	at := g.camera.toView(centre)
	g.canvas.Disc(at, radius*g.camera.zoom, look.Fade(col, opacity))
	g.canvas.Ring(at, radius*g.camera.zoom, 1.5, look.Fade(col, opacity*3))
}

// drawTufts scatters grass, the same for everyone, so that scrolling over open ground can be seen.
func (g *ground) drawTufts(size float32) {
	cam := g.camera
	if cam.zoom < 3 {
		return
	}
	cells := uint32(size / gridStep)
	for i := range cells * cells {
		hash := (i + 1) * 0x9e3779b1
		hash = (hash ^ hash>>15) * 0x85ebca6b
		root := cam.toView(skirmish.Pos{
			X: (float32(i%cells) + 0.1 + float32(hash>>8&0xff)/320) * gridStep,
			Y: (float32(i/cells) + 0.1 + float32(hash>>24)/320) * gridStep,
		})
		if !cam.sees(root, cam.zoom) {
			continue
		}
		for _, lean := range [...]float32{-0.4, 0, 0.4} {
			g.canvas.Line(root.Add(paint.Pt(lean*cam.zoom/2, 0)), root.Add(paint.Pt(lean, lean*lean-0.7).Mul(cam.zoom)), 1.2, tuftColour)
		}
	}
}

// drawFog darkens what the player cannot see, blending between the cells' centres.
func (g *ground) drawFog(fog *skirmish.Fog) {
	const darkest = 110 // of 256
	img := g.canvas.Image
	// cell returns the two cells that a coordinate lies between, and the second one's share of 256.
	cell := func(world float32) (a, b, share int) {
		at := min(max(world/fog.Cell-0.5, 0), float32(fog.Width-1))
		return int(at), min(int(at)+1, fog.Width-1), int((at - float32(int(at))) * 256)
	}
	type column struct{ a, b, share int }
	columns := make([]column, img.Rect.Dx())
	for x := range columns {
		columns[x].a, columns[x].b, columns[x].share = cell(g.camera.toWorld(paint.Pt(float32(x)/g.canvas.Scale, 0)).X)
	}
	light := func(x, y int) int {
		if fog.Visible[y*fog.Width+x] {
			return 256
		}
		return darkest
	}
	row := make([]int, fog.Width)
	for y := range img.Rect.Dy() {
		a, b, share := cell(g.camera.toWorld(paint.Pt(0, float32(y)/g.canvas.Scale)).Y)
		for x := range row {
			row[x] = (light(x, a)*(256-share) + light(x, b)*share) >> 8
		}
		pixels := img.Pix[y*img.Stride:]
		for x, col := range columns {
			if k := (row[col.a]*(256-col.share) + row[col.b]*col.share) >> 8; k < 256 {
				p := (*[3]uint8)(pixels[4*x:])
				p[0], p[1], p[2] = uint8(int(p[0])*k>>8), uint8(int(p[1])*k>>8), uint8(int(p[2])*k>>8)
			}
		}
	}
}
