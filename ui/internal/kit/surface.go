// Package kit lets a screen be a plain function from a view to a tree of nodes. A Surface lays the tree out and
// keeps Fyne's canvas objects in step with it, touching only those that changed: an idle window repaints nothing,
// and focus survives every update. Unlike Fyne's containers, nodes take their height from the width they are
// given, so text wraps or is cut short and never widens the window.
//
// The package knows nothing of Muster's screens, and all of it runs on Fyne's goroutine.
package kit

import (
	"math"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"
)

// A Node describes part of a screen. Nodes are cheap, and are made afresh for each update.
// Wherever nodes are listed, nil ones are left out.
type Node interface {
	// measure returns the size that the node wants when it may be at most this wide.
	measure(width float32) fyne.Size
	// place adds the node's canvas objects to the surface.
	place(s *Surface, at fyne.Position, size fyne.Size)
}

// If returns n, or nil unless the condition holds.
func If(condition bool, n Node) Node {
	if !condition {
		return nil
	}
	return n
}

// A Surface is the widget that shows a tree of nodes.
type Surface struct {
	widget.BaseWidget

	// OnKey receives the keys that a focused control has no use for. It may be nil.
	OnKey func(*fyne.KeyEvent)

	build   func() Node
	minSize fyne.Size
	parent  *pane // the scrolling pane that holds this surface, if any
	root    *Surface

	objects, previous []fyne.CanvasObject
	parts             parts
	overflow          []string
	updating          bool
	selection         *Selection // while its content is being placed
	tip               *Control   // whose tip is on show
}

// NewSurface returns a surface that shows whatever build returns, which may be nil.
func NewSurface(minSize fyne.Size, build func() Node) *Surface {
	s := &Surface{build: build, minSize: minSize}
	s.root = s
	s.ExtendBaseWidget(s)
	return s
}

// Update builds the tree again and shows what changed.
func (s *Surface) Update() {
	if s.Size().IsZero() || s.updating { // a control that loses the focus by going asks for an update too
		return
	}
	s.updating = true
	defer func() { s.updating = false }()
	s.objects, s.previous = s.previous[:0], s.objects
	s.overflow = nil
	if n := s.build(); n != nil {
		n.place(s, fyne.Position{}, s.Size())
	}
	s.placeTip()
	s.parts.sweep()
	if slices.Equal(s.objects, s.previous) {
		return
	}
	c := fyne.CurrentApp().Driver().CanvasForObject(s.root)
	if c == nil {
		return
	}
	if focused, ok := c.Focused().(fyne.CanvasObject); ok && holds(s.previous, focused) && !holds(s.objects, focused) {
		c.Unfocus()
	}
	c.Refresh(&s.parts.repaint)
}

// holds reports whether o is among the objects, or inside a pane that is.
func holds(objects []fyne.CanvasObject, o fyne.CanvasObject) bool {
	return slices.ContainsFunc(objects, func(candidate fyne.CanvasObject) bool {
		p, ok := candidate.(*pane)
		return candidate == o || ok && holds(p.inner.objects, o)
	})
}

// add shows o, on whole units so that text and hairlines stay sharp.
func (s *Surface) add(o fyne.CanvasObject, at fyne.Position, size fyne.Size) {
	if _, interactive := o.(fyne.Widget); !interactive && !s.parent.nearView(at.Y, size.Height) {
		return
	}
	round := func(v float32) float32 { return float32(math.Round(float64(v))) }
	if at = fyne.NewPos(round(at.X), round(at.Y)); o.Position() != at {
		o.Move(at)
	}
	if size = fyne.NewSize(round(size.Width), round(size.Height)); o.Size() != size {
		o.Resize(size)
	}
	s.objects = append(s.objects, o)
}

// key passes on a key that a control did not use.
func (s *Surface) key(e *fyne.KeyEvent) {
	if s.root.OnKey != nil {
		s.root.OnKey(e)
	}
}

// CreateRenderer implements fyne.Widget.
func (s *Surface) CreateRenderer() fyne.WidgetRenderer { return surfaceRenderer{s} }

type surfaceRenderer struct{ s *Surface }

func (surfaceRenderer) Destroy()                       {}
func (r surfaceRenderer) Layout(fyne.Size)             { r.s.Update() }
func (r surfaceRenderer) MinSize() fyne.Size           { return r.s.minSize }
func (r surfaceRenderer) Objects() []fyne.CanvasObject { return r.s.objects }

// Refresh is how Fyne announces a new theme, which the widgets inside must hear of too.
func (r surfaceRenderer) Refresh() {
	r.s.Update()
	for _, o := range r.s.objects {
		if w, ok := o.(fyne.Widget); ok {
			w.Refresh()
		}
	}
}
