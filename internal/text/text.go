// Package text makes what people type safe to show, store and compare: player names, titles, chat
// lines and game IDs. Markup is left alone, so whoever shows the result must show it as plain text.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Limits, in characters (code points after composition) of any script.
const (
	MaxName  = 32
	MaxTitle = 64
	MaxID    = 64
	MaxChat  = 500
)

// maxMarks bounds the combining marks on one letter. Tibetan and Myanmar stack up to five; many more
// only serve to draw over the neighbouring lines.
const maxMarks = 6

// Name cleans a player's name.
func Name(s string) string { return Clean(s, MaxName) }

// Title cleans a game's title.
func Title(s string) string { return Clean(s, MaxTitle) }

// Chat cleans a chat line.
func Chat(s string) string { return Clean(s, MaxChat) }

// Clean returns s as one line of valid, composed UTF-8 of at most limit characters. Control characters,
// which begin every terminal escape, and invisible ones such as bidi overrides are removed. Each run of
// white space becomes one space, and none is left at either end. Cleaning twice changes nothing more.
func Clean(s string, limit int) string {
	visible := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case hidden(r):
			return -1
		}
		return r
	}, s)

	var b strings.Builder
	count, marks := 0, 0
	for word := range strings.FieldsSeq(norm.NFC.String(visible)) {
		word = strings.TrimFunc(word, joiner)
		if word != "" && count > 0 {
			word = " " + word
		}
		for _, r := range word {
			if !unicode.Is(unicode.M, r) {
				marks = 0
			} else if marks++; marks > maxMarks {
				continue
			}
			if count >= limit {
				break
			}
			b.WriteRune(r)
			count++
		}
	}
	return strings.TrimRightFunc(b.String(), func(r rune) bool { return r == ' ' || joiner(r) })
}

// joiner reports whether r is one of the two invisible characters that Persian, the Indic scripts and
// emoji need inside a word.
func joiner(r rune) bool { return r == '\u200c' || r == '\u200d' }

func hidden(r rune) bool {
	if joiner(r) {
		return false
	}
	const blankBraille = '\u2800'
	return r == blankBraille || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point)
}

// Check refuses text that Clean would have to cut. What names it for the player, as in "chat line".
func Check(what, s string, limit int) error {
	if n := utf8.RuneCountInString(Clean(s, len(s)*3)); n > limit {
		return fmt.Errorf("the %s is %d characters long and the limit is %d: shorten it", what, n, limit)
	}
	return nil
}

// Fold returns the form in which IDs and names are compared and searched. It ignores case, the Unicode
// form, surrounding space, and the difference between spaces and dashes, which cannot be heard.
func Fold(s string) string {
	s = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case hidden(r), joiner(r), unicode.Is(unicode.Variation_Selector, r):
			return -1
		}
		return r
	}, s)
	s = norm.NFKC.String(cases.Fold().String(norm.NFKC.String(s)))
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool {
		return r == ' ' || unicode.Is(unicode.Pd, r)
	}), "-")
}

// Unique returns name, or if that is taken the first free one of "name (2)", "name (3)" and so on,
// shortened so that the suffix fits within MaxName.
func Unique(name string, taken func(string) bool) string {
	candidate := Name(name)
	for n := 2; taken(candidate); n++ {
		suffix := fmt.Sprintf(" (%d)", n)
		candidate = Clean(name, MaxName-len(suffix)) + suffix
	}
	return candidate
}

// Printable replaces what could steer a terminal, but for the characters in keep. A negative instead drops it.
// Unlike [Clean], it leaves all else as it is.
func Printable(s, keep string, instead rune) string {
	return strings.Map(func(r rune) rune {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(keep, r) {
			return instead
		}
		return r
	}, s)
}
