package kit

import (
	"math"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"
)

// A Scroll shows as much of its content as there is room for, and scrolls to the rest.
type Scroll struct {
	Name    string // its position is kept for as long as a scroll of this name is shown
	Content Node
	Fit     bool    // take only the height that the content needs, instead of growing
	Tallest float32 // with Fit, the most height that it takes; zero for no limit
	Follow  bool    // stay at the end while it is there, as a chat does
}

func (n Scroll) flex() (float32, bool) {
	if n.Fit {
		return 0, true
	}
	return 1, false
}

func (n Scroll) measure(width float32) fyne.Size {
	if n.Fit {
		size := n.Content.measure(width)
		if n.Tallest > 0 {
			size.Height = min(size.Height, n.Tallest)
		}
		return size
	}
	return fyne.Size{}
}

func (n Scroll) place(s *Surface, at fyne.Position, size fyne.Size) {
	p := s.parts.panes.get(n.Name, func() *pane { return newPane(s) })
	atEnd := p.scroll.Offset.Y+p.scroll.Size().Height >= p.inner.minSize.Height-4
	height := n.Content.measure(size.Width).Height
	if height > size.Height+1 {
		const gutter = 9 // keeps the scroll bar off the content
		n.Content = Row(Column(n.Content).Grow(1), Row().Width(gutter)).Across(Start)
		height = n.Content.measure(size.Width).Height
	}
	changed := height != p.inner.minSize.Height || math.Abs(float64(size.Height-p.Size().Height)) > 1
	p.content, p.inner.minSize.Height = n.Content, height
	s.add(p, at, size)
	if want := fyne.NewSize(p.Size().Width, max(height, p.Size().Height)); p.inner.Size() != want {
		p.inner.Resize(want)
	} else {
		p.inner.Update()
	}
	if changed {
		p.scroll.Refresh()
		if n.Follow && atEnd {
			p.scrollTo(height)
		} else {
			p.scrollTo(p.scroll.Offset.Y)
		}
	}
}

// A pane is the widget behind a Scroll.
type pane struct {
	widget.BaseWidget
	scroll       *container.Scroll
	inner, outer *Surface
	content      Node
}

func newPane(outer *Surface) *pane {
	p := &pane{outer: outer}
	p.inner = NewSurface(fyne.Size{}, func() Node { return p.content })
	p.inner.parent, p.inner.root = p, outer.root
	p.scroll = container.NewVScroll(p.inner)
	p.scroll.OnScrolled = func(fyne.Position) { p.inner.Update() }
	p.ExtendBaseWidget(p)
	return p
}

// nearView reports whether a stretch of the content is on show or close to it. Fyne would draw all the rest too,
// in every frame, only to clip it. With no pane, everything is on show.
func (p *pane) nearView(top, height float32) bool {
	if p == nil {
		return true
	}
	const margin = 100
	return top+height > p.scroll.Offset.Y-margin && top < p.scroll.Offset.Y+p.Size().Height+margin
}

func (p *pane) scrollTo(y float32) {
	end := max(p.inner.Size().Height-p.Size().Height, 0)
	p.scroll.ScrollToOffset(fyne.NewPos(0, min(max(y, 0), end)))
	p.inner.Update()
}

func (p *pane) CreateRenderer() fyne.WidgetRenderer { return widget.NewSimpleRenderer(p.scroll) }

// reveal scrolls to a control that has gained the focus.
func (s *Surface) reveal(o fyne.CanvasObject) { s.revealSpan(o.Position().Y, o.Size().Height) }

func (s *Surface) revealSpan(y, height float32) {
	if s == nil || s.parent == nil {
		return
	}
	const margin = 12
	scroll := s.parent.scroll
	top, bottom := y-margin, y+height+margin
	s.parent.scrollTo(min(max(scroll.Offset.Y, bottom-scroll.Size().Height), top))
}

// Page scrolls every pane of the surface by a fraction of its height, for those who have no mouse wheel.
func (s *Surface) Page(fraction float32) {
	for _, o := range s.objects {
		if p, ok := o.(*pane); ok {
			p.scrollTo(p.scroll.Offset.Y + fraction*p.Size().Height)
		}
	}
}
