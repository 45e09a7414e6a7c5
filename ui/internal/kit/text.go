package kit

import (
	"image/color"
	"math"
	"sort"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"

	"github.com/muster/muster/ui/internal/look"
)

// A Label is text that is never read as markup. Unless it wraps, it ends in an ellipsis when it does not fit.
// Its methods change it and return it, for chaining.
type Label struct {
	textRun
	wrap  bool
	tail  int // runes at the end that are kept when the rest is cut
	align Alignment
}

type textRun struct {
	text   string
	size   float32
	bold   bool
	colour color.NRGBA
}

// Text returns a label in the body size and colour.
func Text(s string) *Label {
	return &Label{textRun: textRun{text: s, size: 14, colour: look.Colours().Text}}
}

// Name returns a bold label that is cut short in the middle, since a suffix is what tells namesakes apart.
func Name(s string) *Label {
	l := Text(s).Bold()
	l.tail = len("(2)")
	return l
}

// Note returns a small, quiet label.
func Note(s string) *Label { return Text(s).Size(12.5).Muted() }

// Size sets the size of the type.
func (l *Label) Size(size float32) *Label { l.size = size; return l }

// Bold sets the label in the heavier weight.
func (l *Label) Bold() *Label { l.bold = true; return l }

// Colour sets the colour.
func (l *Label) Colour(c color.NRGBA) *Label { l.colour = c; return l }

// Muted sets the colour of secondary text.
func (l *Label) Muted() *Label { return l.Colour(look.Colours().Muted) }

// Wrap lets the label take as many lines as it needs.
func (l *Label) Wrap() *Label { l.wrap = true; return l }

// Align places each line within the label's width.
func (l *Label) Align(a Alignment) *Label { l.align = a; return l }

func (*Label) flex() (float32, bool) { return 0, true }

func (r textRun) extent(s string) fyne.Size {
	size, _ := fyne.CurrentApp().Driver().RenderedTextSize(onBaseline(s), r.size, fyne.TextStyle{Bold: r.bold}, r.font(s))
	return size
}

// font returns nil for the theme's font. For each style of that, Fyne loads its own copy of the emoji and fallback
// fonts, 9 MB in all; so bold text names its font outright, unless it may need them.
func (r textRun) font(s string) fyne.Resource {
	if !r.bold || strings.ContainsFunc(s, uncommon) {
		return nil
	}
	return look.Theme{}.Font(fyne.TextStyle{Bold: true})
}

// uncommon reports whether a letter may have to come from a fallback font.
func uncommon(c rune) bool {
	const afterCyrillic, punctuation, afterPunctuation = 0x0530, 0x2010, 0x2030
	return c >= afterCyrillic && (c < punctuation || c >= afterPunctuation)
}

// onBaseline keeps text that opens in a taller font, such as Chinese, from sinking and losing its descenders.
// Fyne takes a line's baseline from its first run, so this puts an invisible one first: a separator from a script
// of its own, and a zero-width space that selects the theme's font.
func onBaseline(s string) string {
	if strings.ContainsFunc(s, uncommon) {
		return "\u180e\u200b" + s
	}
	return s
}

// LoadFonts does the work that the first text would otherwise wait for. It may run on another goroutine,
// provided that nothing measures or draws text meanwhile.
func LoadFonts() {
	textRun{size: 14}.extent("a")
	textRun{size: 14, bold: true}.extent("a")
}

func (r textRun) widthOf(s string) float32 { return float32(math.Ceil(float64(r.extent(s).Width))) }

func (r textRun) lineHeight() float32 { return float32(math.Round(float64(r.size) * 1.4)) }

// fitting returns how many runes fit in width when suffix follows them.
func (r textRun) fitting(runes []rune, suffix string, width float32) int {
	return sort.Search(len(runes), func(n int) bool { return r.widthOf(string(runes[:n+1])+suffix) > width })
}

func (l *Label) lines(width float32) []string {
	if !l.wrap {
		text := strings.ReplaceAll(l.text, "\n", " ")
		if l.widthOf(text) <= width {
			return []string{text}
		}
		runes := []rune(text)
		head := runes[:max(len(runes)-l.tail, 0)]
		end := "…" + string(runes[len(head):])
		return []string{strings.TrimRight(string(head[:l.fitting(head, end, width)]), " ") + end}
	}
	var lines []string
	for paragraph := range strings.SplitSeq(l.text, "\n") {
		lines = l.appendWrapped(lines, paragraph, width)
	}
	return lines
}

// appendWrapped breaks at spaces, and inside a word only when that is wider than a line.
// It adds up the widths of words, which Fyne caches, since shaping every candidate line is slow.
func (r textRun) appendWrapped(lines []string, paragraph string, width float32) []string {
	space := r.extent(" ").Width
	var line string
	var used float32
	for word := range strings.FieldsSeq(paragraph) {
		w := r.extent(word).Width
		if line != "" && used+space+w <= width {
			line, used = line+" "+word, used+space+w
			continue
		}
		if line != "" {
			lines = append(lines, line)
		}
		if w > width {
			pieces := r.split(word, width)
			lines, word = append(lines, pieces[:len(pieces)-1]...), pieces[len(pieces)-1]
		}
		line, used = word, r.extent(word).Width
	}
	return append(lines, line)
}

// split cuts a word into pieces that fit, each of one rune at least.
func (r textRun) split(word string, width float32) []string {
	var pieces []string
	var start int
	var used float32
	for i, c := range word {
		w := r.extent(string(c)).Width
		if used+w > width && i > start {
			pieces, start, used = append(pieces, word[start:i]), i, 0
		}
		used += w
	}
	return append(pieces, word[start:])
}

func (l *Label) measure(width float32) fyne.Size {
	lines := l.lines(width)
	size := fyne.NewSize(width, l.lineHeight()*float32(len(lines)))
	if len(lines) == 1 {
		size.Width = min(l.widthOf(lines[0])+1, width)
	}
	return size
}

func (l *Label) place(s *Surface, at fyne.Position, size fyne.Size) {
	lines, rtl := l.lines(size.Width), readsRTL(l.text)
	for i, line := range lines {
		var offset int
		if s.selection != nil {
			offset = s.selection.addLine(l, lines, i)
		}
		x := at.X + l.align.offset(size.Width-l.extent(line).Width)
		for _, p := range arrange(line, rtl) {
			run := l.textRun
			run.text = p.text
			extent := run.extent(p.text)
			s.add(s.parts.texts.get(run, run.object), fyne.NewPos(x, at.Y+(l.lineHeight()-extent.Height)/2), extent)
			if p.start, p.end = p.start+offset, p.end+offset; s.selection != nil {
				s.selection.spans = append(s.selection.spans, span{p, l.textRun, fyne.NewPos(x, at.Y), extent.Width})
			}
			x += extent.Width
		}
		at.Y += l.lineHeight()
	}
}

func (r textRun) object() *canvas.Text {
	return &canvas.Text{Text: onBaseline(r.text), TextSize: r.size, TextStyle: fyne.TextStyle{Bold: r.bold}, FontSource: r.font(r.text), Color: r.colour}
}
