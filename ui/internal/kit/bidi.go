package kit

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/bidi"
)

// A piece is a stretch of one line that runs one way. Fyne shapes right-to-left words well, but sets the runs of
// a line in the order in which they were typed; so such a line is drawn piece by piece.
type piece struct {
	text       string // as it is drawn
	start, end int    // bytes of the line
	rtl        bool
}

func isRTL(r rune) bool {
	const hebrew = 0x0590 // the first such script
	if r < hebrew {
		return false
	}
	p, _ := bidi.LookupRune(r)
	return p.Class() == bidi.R || p.Class() == bidi.AL
}

// readsRTL reports whether the first letter of a paragraph is of a right-to-left script.
func readsRTL(paragraph string) bool {
	for _, r := range paragraph {
		if p, _ := bidi.LookupRune(r); p.Class() == bidi.L || isRTL(r) {
			return isRTL(r)
		}
	}
	return false
}

var (
	wordOrSign    = regexp.MustCompile(`([\pL\pM\x{200c}\x{200d}]+)|.[\pM\x{200d}]*`)
	leadingNumber = regexp.MustCompile(`^\pN+([.,:/]\pN+)*%?`)
)

// arrange returns the pieces of a line from left to right.
func arrange(line string, rtlParagraph bool) []piece {
	whole := []piece{{text: line, end: len(line)}}
	if !strings.ContainsFunc(line, isRTL) {
		return whole
	}
	mark := "\u200e" // gives a later line the direction of its paragraph
	if rtlParagraph {
		mark = "\u200f"
	}
	var p bidi.Paragraph
	if _, err := p.SetString(mark + line); err != nil {
		return whole
	}
	order, err := p.Order()
	if err != nil {
		return whole
	}
	var done, backwards []piece
	var at int
	for i := range order.NumRuns() {
		run := order.Run(i)
		text := run.String()
		if i == 0 {
			text = strings.TrimPrefix(text, mark)
		}
		end := at + len(text)
		switch {
		case run.Direction() == bidi.RightToLeft:
			for _, m := range wordOrSign.FindAllStringSubmatchIndex(text, -1) {
				word := text[m[0]:m[1]]
				if m[2] < 0 && len(word) == 1 {
					word = bidi.ReverseString(word) // mirrors a bracket
				}
				backwards = append(backwards, piece{word, at + m[0], at + m[1], true})
			}
		case rtlParagraph:
			backwards = append(backwards, piece{text, at, end, false})
		default:
			if n := len(leadingNumber.FindString(text)); n > 0 && len(backwards) > 0 { // it belongs to the words before it
				backwards, text, at = append(backwards, piece{text[:n], at, at + n, false}), text[n:], at+n
			}
			if text != "" {
				slices.Reverse(backwards)
				done, backwards = append(append(done, backwards...), piece{text, at, end, false}), nil
			}
		}
		at = end
	}
	slices.Reverse(backwards)
	return append(done, backwards...)
}
