package kit

import (
	"image/color"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/widget"

	"github.com/muster/muster/ui/internal/look"
)

// A Pressable makes its content answer to a click, and to Space or Enter once Tab has reached it.
type Pressable struct {
	Name    string // the focus stays with the name from one update to the next
	Content Node
	OnPress func() // nil disables it
	Double  bool   // the mouse must click twice; one click only takes the focus
	Menu    []Item
	Tip     string // explains it, on hover or focus
	Fill    color.NRGBA
	Border  color.NRGBA
	Radius  float32
}

func (p Pressable) flex() (float32, bool)           { return flexOf(p.Content) }
func (p Pressable) measure(width float32) fyne.Size { return p.Content.measure(width) }

func (p Pressable) place(s *Surface, at fyne.Position, size fyne.Size) {
	c := s.parts.controls.get(p.Name, func() *Control {
		c := &Control{surface: s}
		c.ExtendBaseWidget(c)
		return c
	})
	c.spec = p
	c.restyle()
	s.add(c, at, size)
	p.Content.place(s, at, size)
}

// A Control is the widget behind a Pressable. It draws only the background; the content lies over it.
type Control struct {
	widget.BaseWidget
	surface          *Surface
	spec             Pressable
	background       canvas.Rectangle
	hovered, focused bool
	lastTap          time.Time
}

func (c *Control) restyle() {
	colours := look.Colours()
	fill, stroke, width := c.spec.Fill, c.spec.Border, float32(1)
	if c.hovered && c.acts() {
		if fill.A == 0 {
			fill = look.Fade(colours.Text, 0.07)
		} else {
			fill = look.Mix(fill, colours.Text, 0.09)
		}
	}
	if c.focused {
		stroke, width = colours.Link, 2
		if c.spec.Fill == colours.Accent {
			stroke = colours.Text
		}
	}
	if stroke.A == 0 {
		width = 0
	}
	b := &c.background
	if b.FillColor != fill || b.StrokeColor != stroke || b.StrokeWidth != width || b.CornerRadius != c.spec.Radius {
		b.FillColor, b.StrokeColor, b.StrokeWidth, b.CornerRadius = fill, stroke, width, c.spec.Radius
		b.Hidden = fill.A == 0 && stroke.A == 0
		canvas.Refresh(c)
	}
}

// Press does what a click would.
func (c *Control) Press() {
	switch {
	case !c.acts():
		return
	case len(c.spec.Menu) > 0:
		c.openMenu()
	default:
		c.spec.OnPress()
	}
	c.surface.root.Update()
}

func (c *Control) canvas() fyne.Canvas {
	return fyne.CurrentApp().Driver().CanvasForObject(c.surface.root)
}

// Tapped implements fyne.Tappable. It tells double clicks itself, since Fyne would hold every single one back.
func (c *Control) Tapped(*fyne.PointEvent) {
	const doubleClick = 500 * time.Millisecond // the default of Windows and macOS
	if c.spec.Double && time.Since(c.lastTap) > doubleClick {
		c.lastTap = time.Now()
		c.canvas().Focus(c)
		return
	}
	c.lastTap = time.Time{}
	c.Press()
}

// TypedKey implements fyne.Focusable.
func (c *Control) TypedKey(e *fyne.KeyEvent) {
	switch e.Name {
	case fyne.KeySpace, fyne.KeyReturn, fyne.KeyEnter:
		c.Press()
	case fyne.KeyDown, fyne.KeyRight:
		c.canvas().FocusNext()
	case fyne.KeyUp, fyne.KeyLeft:
		c.canvas().FocusPrevious()
	default:
		c.surface.key(e)
	}
}

// TypedRune implements fyne.Focusable.
func (*Control) TypedRune(rune) {}

// FocusGained implements fyne.Focusable.
func (c *Control) FocusGained() { c.focused = true; c.restyle(); c.surface.reveal(c); c.offerTip(true) }

// FocusLost implements fyne.Focusable.
func (c *Control) FocusLost() { c.focused = false; c.restyle(); c.offerTip(false) }

// MouseIn implements desktop.Hoverable.
func (c *Control) MouseIn(*desktop.MouseEvent) { c.hovered = true; c.restyle(); c.offerTip(true) }

// MouseMoved implements desktop.Hoverable.
func (*Control) MouseMoved(*desktop.MouseEvent) {}

// MouseOut implements desktop.Hoverable.
func (c *Control) MouseOut() { c.hovered = false; c.restyle(); c.offerTip(false) }

// Cursor implements desktop.Cursorable.
func (c *Control) Cursor() desktop.Cursor {
	if !c.acts() {
		return desktop.DefaultCursor
	}
	return desktop.PointerCursor
}

// Disabled implements fyne.Disableable, by which Tab skips the control.
func (c *Control) Disabled() bool { return !c.acts() && c.spec.Tip == "" }

func (c *Control) acts() bool { return c.spec.OnPress != nil || len(c.spec.Menu) > 0 }

// Enable implements fyne.Disableable. It does nothing: the Pressable decides.
func (*Control) Enable() {}

// Disable implements fyne.Disableable. It does nothing: the Pressable decides.
func (*Control) Disable() {}

// CreateRenderer implements fyne.Widget.
func (c *Control) CreateRenderer() fyne.WidgetRenderer {
	return widget.NewSimpleRenderer(&c.background)
}

// An Entry is a one-line text field that passes on the keys it has no use for.
type Entry struct {
	widget.Entry
	surface *Surface
}

// NewEntry returns an empty field.
func NewEntry(placeholder string) *Entry {
	e := &Entry{}
	e.PlaceHolder = placeholder
	e.Wrapping = fyne.TextWrap(fyne.TextTruncateClip)
	e.ExtendBaseWidget(e)
	return e
}

// TypedKey implements fyne.Focusable.
func (e *Entry) TypedKey(key *fyne.KeyEvent) {
	switch key.Name {
	case fyne.KeyEscape, fyne.KeyPageUp, fyne.KeyPageDown:
		e.surface.key(key)
	default:
		e.Entry.TypedKey(key)
	}
}

// FocusGained implements fyne.Focusable.
func (e *Entry) FocusGained() {
	e.Entry.FocusGained()
	e.surface.reveal(e)
}
