package lobby

import (
	"strings"
	"unicode"

	"github.com/muster/muster/internal/text"
)

// A generated ID is twelve symbols of Crockford's base 32, such as 7k3m-q9xd-42hf. The first is a digit from
// 2 to 9, which tells it from words and computers' names and leaves 58 random bits.
const (
	idAlphabet = "23456789" + "01abcdefghjkmnpqrstvwxyz"
	idLeaders  = 8
	idLength   = 12
)

// lookAlikes are the letters that the alphabet leaves out, and the Cyrillic and Greek ones that pass for its own.
var lookAlikes = strings.NewReplacer(strings.Fields(`o 0  i 1  l 1  | 1  u v
	а a  в b  с c  е e  н h  к k  м m  о 0  р p  т t  х x  у y  з 3  α a  β b  ε e  η h  ι 1  κ k  μ m  ν n  ο 0  ρ p  τ t  χ x  υ y  ζ z`)...)

func generateID() string {
	symbols := randomBytes(idLength)
	symbols[0] %= idLeaders
	for i, n := range symbols {
		symbols[i] = idAlphabet[int(n)%len(idAlphabet)]
	}
	return grouped(string(symbols))
}

func grouped(s string) string { return s[:4] + "-" + s[4:8] + "-" + s[8:] }

// generatedID returns the generated ID that was typed, however it was spaced, quoted or misread, or else "".
func generatedID(typed string) string {
	symbols := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Pd, unicode.Pc, unicode.Quotation_Mark) || strings.ContainsRune("<>`*−", r) {
			return -1
		}
		return r
	}, lookAlikes.Replace(text.Fold(strings.TrimRight(typed, ".,!? \r\n"))))
	if len(symbols) != idLength || strings.Trim(symbols, idAlphabet) != "" || !strings.Contains(idAlphabet[:idLeaders], symbols[:1]) {
		return ""
	}
	return grouped(symbols)
}

// generatedIDIn is generatedID for a line of chat, in which the ID keeps its hyphens.
func generatedIDIn(line string) string {
	for word := range strings.FieldsSeq(line) {
		if id := generatedID(word); id != "" && strings.Count(word, "-") == 2 {
			return id
		}
	}
	return generatedID(line)
}

// IsCode reports whether text, such as a line of chat, holds a generated ID as it is shown, with its hyphens.
func IsCode(text string) bool { return strings.Count(text, "-") >= 2 && generatedIDIn(text) != "" }
