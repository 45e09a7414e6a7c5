package look

import (
	"image/color"

	"github.com/fyne-io/oksvg"
	"github.com/srwiley/rasterx"
	"golang.org/x/image/math/fixed"

	"github.com/muster/muster/ui/internal/paint"
)

// An Icon is a line drawing: SVG path data on a grid of 24 by 24.
type Icon string

const ring = "M12 3A9 9 0 0 1 12 21A9 9 0 0 1 12 3Z"

// The window's icons.
const (
	Back     Icon = "M15 5L8 12L15 19"
	Bot      Icon = "M5 9H19V19H5Z M12 9V5 M11 4H13 M9.5 13V14.5 M14.5 13V14.5 M2 13V15 M22 13V15"
	Chat     Icon = "M4 5H20V16H10L6 20V16H4Z"
	Check    Icon = "M5 12.5L10 17.5L19 7"
	Clock    Icon = ring + " M12 7V12L15.5 14"
	Close    Icon = "M6 6L18 18 M18 6L6 18"
	Copy     Icon = "M9 9H20V20H9Z M5 15H4V4H15V5"
	Crown    Icon = "M4 18L3 7L8.5 11.5L12 5L15.5 11.5L21 7L20 18Z"
	Done     Icon = ring + " M8 12.5L11 15.5L16 9.5"
	Down     Icon = "M6 9.5L12 15.5L18 9.5"
	Export   Icon = "M12 4V15 M7.5 11L12 15.5L16.5 11 M4 17V20H20V17"
	Eye      Icon = "M2 12C6 4 18 4 22 12C18 20 6 20 2 12Z M12 9.5A2.5 2.5 0 0 1 12 14.5A2.5 2.5 0 0 1 12 9.5Z"
	Failed   Icon = ring + " M9 9L15 15 M15 9L9 15"
	Flag     Icon = "M6 21V4H19L16 8.5L19 13H6"
	Forward  Icon = "M9 5L16 12L9 19"
	Globe    Icon = ring + " M3 12H21 M12 3C7 8 7 16 12 21C17 16 17 8 12 3Z"
	Help     Icon = ring + " M9.5 9.5C9.5 6.5 14.5 6.5 14.5 9.5C14.5 11.5 12 11.5 12 13.5 M12 16.6V16.8"
	Info     Icon = ring + " M12 11V16.5 M12 7.6V7.8"
	LAN      Icon = "M9 3H15V8H9Z M3 16H9V21H3Z M15 16H21V21H15Z M12 8V12 M6 16V12H18V16"
	Leave    Icon = "M10 4H4V20H10 M9 12H20 M16 8L20 12L16 16"
	Link     Icon = "M9.5 14.5L14.5 9.5 M11 6.5L13 4.5C17 1 23 7 19.5 11L17.5 13 M13 17.5L11 19.5C7 23 1 17 4.5 13L6.5 11"
	Lock     Icon = "M5 11H19V20H5Z M8 11V8C8 2.7 16 2.7 16 8V11"
	More     Icon = "M4 11H5.5V12.5H4Z M11.2 11H12.8V12.5H11.2Z M18.5 11H20V12.5H18.5Z"
	Pause    Icon = "M8 5V19 M16 5V19"
	People   Icon = "M9 4.5A3.5 3.5 0 0 1 9 11.5A3.5 3.5 0 0 1 9 4.5Z M2.5 20C2.5 13 15.5 13 15.5 20 M16 5C19.5 6 19.5 10 16 11 M18.5 15C20.5 16 21.5 17.5 21.5 20"
	Pin      Icon = "M3 5H21V19H3Z M12 12H18V16H12Z"
	Play     Icon = "M7 4.5L19 12L7 19.5Z"
	Plus     Icon = "M12 5V19 M5 12H19"
	Pulse    Icon = "M2 12H6.5L9.5 4.5L14.5 19.5L17.5 12H22"
	Renew    Icon = "M20 4V9H15 M19.5 9C16 0.5 4 3.5 4 12C4 21.5 17.5 23 19.7 14.5"
	Replay   Icon = ring + " M10 8.5L15.5 12L10 15.5Z"
	Search   Icon = "M10.5 4A6.5 6.5 0 0 1 10.5 17A6.5 6.5 0 0 1 10.5 4Z M15.5 15.5L20.5 20.5"
	Settings Icon = "M4 6H20 M4 12H20 M4 18H20 M9 3.5V8.5 M16 9.5V14.5 M8 15.5V20.5"
	Share    Icon = "M4 14V20H20V14 M12 15V4 M7.5 8L12 3.5L16.5 8"
	Trophy   Icon = "M7 4H17V10C17 16.5 7 16.5 7 10Z M7 6H3.5C3.5 9.5 5 11 7 11 M17 6H20.5C20.5 9.5 19 11 17 11 M12 15V20 M8 20H16"
	Waiting  Icon = ring
	Warning  Icon = "M12 3.5L21.5 20H2.5Z M12 10V14 M12 16.9V17.1"
)

// Draw fills the canvas, which is square, with the icon. Fyne's own SVG images would not scale the strokes.
func (i Icon) Draw(c *paint.Canvas, col color.NRGBA) {
	const grid, stroke = 24, 2.1
	var path oksvg.PathCursor
	if err := path.CompilePath(string(i)); err != nil {
		panic(err) // icons are constants
	}
	size := c.Image.Rect.Size()
	scale := float64(size.X) / grid
	pen := rasterx.NewStroker(size.X, size.Y, rasterx.NewScannerGV(size.X, size.Y, c.Image, c.Image.Rect))
	pen.SetStroke(fixed.Int26_6(stroke*scale*64), 0, rasterx.RoundCap, rasterx.RoundCap, rasterx.RoundGap, rasterx.Round)
	pen.SetColor(col)
	path.AddTo(&rasterx.MatrixAdder{Adder: pen, M: rasterx.Identity.Scale(scale, scale)})
	pen.Draw()
}
