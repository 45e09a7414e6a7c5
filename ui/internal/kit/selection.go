package kit

import (
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/widget"

	"github.com/muster/muster/ui/internal/look"
)

// Selectable lets the text of every label inside it be selected and copied: by dragging, or with the focus on it
// by Up and Down, a label at a time. Fyne's own selectable label ends at its edge, has no keys, and cannot
// follow text that runs both ways.
type Selectable struct {
	Name    string
	Content Node
}

func (n Selectable) measure(width float32) fyne.Size { return n.Content.measure(width) }

func (n Selectable) place(s *Surface, at fyne.Position, size fyne.Size) {
	sel := s.parts.selections.get(n.Name, func() *Selection {
		sel := &Selection{surface: s}
		sel.ExtendBaseWidget(sel)
		return sel
	})
	s.add(sel, at, size)
	was := sel.SelectedText()
	sel.text, sel.spans, sel.labels = sel.text[:0], sel.spans[:0], sel.labels[:0]
	s.selection = sel
	n.Content.place(s, at, size)
	s.selection = nil
	if max(sel.anchor, sel.caret) > len(sel.text) || sel.SelectedText() != was { // the text has moved under it
		sel.anchor, sel.caret = 0, 0
	}
	for _, span := range sel.spans {
		if from, to := max(min(sel.anchor, sel.caret), span.start), min(max(sel.anchor, sel.caret), span.end); from < to {
			a, b := sel.edge(span, from), sel.edge(span, to)
			Row().Fill(look.Fade(look.Colours().Accent, 0.35), 0).place(s, fyne.NewPos(min(a, b), span.at.Y), fyne.NewSize(max(a, b)-min(a, b), span.style.lineHeight()))
		}
	}
}

// A Selection is the widget behind a Selectable.
type Selection struct {
	widget.BaseWidget
	surface       *Surface
	text          []byte
	spans         []span
	labels        [][2]int // where in the text each starts and ends
	anchor, caret int
	clicking      bool
}

// A span is a piece as it lies on the surface. Its start and end are in the selection's text.
type span struct {
	piece
	style textRun
	at    fyne.Position
	width float32
}

// addLine appends line i of a label to the text, and returns where it starts there.
func (s *Selection) addLine(l *Label, lines []string, i int) int {
	switch {
	case i == 0 && len(s.text) > 0:
		s.text = append(s.text, '\n')
	case i > 0 && strings.Contains(l.text, lines[i-1]+" "+lines[i]):
		s.text = append(s.text, ' ')
	}
	start := len(s.text)
	if s.text = append(s.text, lines[i]...); i == 0 {
		s.labels = append(s.labels, [2]int{start})
	}
	s.labels[len(s.labels)-1][1] = len(s.text)
	return start
}

// edge returns the X at which a place in the text is drawn.
func (s *Selection) edge(sp span, offset int) float32 {
	before := sp.style.extent(string(s.text[sp.start:offset])).Width
	if sp.rtl {
		return sp.at.X + sp.width - before
	}
	return sp.at.X + before
}

// offsetAt returns the place in the text that is nearest to a point on the widget.
func (s *Selection) offsetAt(p fyne.Position) int {
	p = p.Add(s.Position())
	const rowWeight = 1000 // the nearest line wins, however short it is
	outside := func(v, from, length float32) float32 { return max(from-v, v-from-length, 0) }
	distance := func(sp span) float32 {
		return rowWeight*outside(p.Y, sp.at.Y, sp.style.lineHeight()) + outside(p.X, sp.at.X, sp.width)
	}
	if len(s.spans) == 0 {
		return 0
	}
	nearest := slices.MinFunc(s.spans, func(a, b span) int { return int(distance(a) - distance(b)) })
	best := nearest.end
	for i := range string(s.text[nearest.start:nearest.end]) {
		if outside(p.X, s.edge(nearest, nearest.start+i), 0) < outside(p.X, s.edge(nearest, best), 0) {
			best = nearest.start + i
		}
	}
	return best
}

// SelectedText returns the selected text in the order in which it was typed.
func (s *Selection) SelectedText() string {
	return string(s.text[min(s.anchor, s.caret):max(s.anchor, s.caret)])
}

func (s *Selection) choose(anchor, caret int) {
	s.anchor, s.caret = anchor, caret
	s.surface.Update()
}

// step selects the label that lies some way from the one that the selection starts in.
func (s *Selection) step(by int) {
	if len(s.labels) == 0 {
		return
	}
	from := slices.IndexFunc(s.labels, func(l [2]int) bool { return l[1] >= min(s.anchor, s.caret) })
	label := s.labels[min(max(from+by, 0), len(s.labels)-1)]
	s.choose(label[0], label[1])
	if i := slices.IndexFunc(s.spans, func(sp span) bool { return sp.start >= label[0] }); i >= 0 {
		s.surface.revealSpan(s.spans[i].at.Y, s.spans[i].style.lineHeight())
	}
}

// MouseDown implements desktop.Mouseable.
func (s *Selection) MouseDown(e *desktop.MouseEvent) {
	s.clicking = true
	fyne.CurrentApp().Driver().CanvasForObject(s.surface.root).Focus(s)
	s.clicking = false
	at := s.offsetAt(e.Position)
	s.choose(at, at)
}

// MouseUp implements desktop.Mouseable.
func (*Selection) MouseUp(*desktop.MouseEvent) {}

// Dragged implements fyne.Draggable.
func (s *Selection) Dragged(e *fyne.DragEvent) { s.choose(s.anchor, s.offsetAt(e.Position)) }

// DragEnd implements fyne.Draggable.
func (*Selection) DragEnd() {}

// DoubleTapped implements fyne.DoubleTappable: it selects a whole label.
func (s *Selection) DoubleTapped(*fyne.PointEvent) { s.step(0) }

// Cursor implements desktop.Cursorable.
func (*Selection) Cursor() desktop.Cursor { return desktop.TextCursor }

// FocusGained implements fyne.Focusable. Tab arrives on the last label.
func (s *Selection) FocusGained() {
	if !s.clicking && s.anchor == s.caret {
		s.step(len(s.labels))
	}
}

// FocusLost implements fyne.Focusable.
func (s *Selection) FocusLost() {
	if s.anchor != s.caret {
		s.choose(0, 0)
	}
}

// TypedRune implements fyne.Focusable.
func (*Selection) TypedRune(rune) {}

// TypedKey implements fyne.Focusable.
func (s *Selection) TypedKey(e *fyne.KeyEvent) {
	switch e.Name {
	case fyne.KeyUp:
		s.step(-1)
	case fyne.KeyDown:
		s.step(1)
	default:
		s.surface.key(e)
	}
}

// TypedShortcut implements fyne.Shortcutable.
func (s *Selection) TypedShortcut(shortcut fyne.Shortcut) {
	switch shortcut.(type) {
	case *fyne.ShortcutSelectAll:
		s.choose(0, len(s.text))
	case *fyne.ShortcutCopy:
		if text := s.SelectedText(); text != "" {
			fyne.CurrentApp().Clipboard().SetContent(text)
		}
	}
}

// CreateRenderer implements fyne.Widget.
func (*Selection) CreateRenderer() fyne.WidgetRenderer {
	return widget.NewSimpleRenderer(&fyne.Container{})
}
