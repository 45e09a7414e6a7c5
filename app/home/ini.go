package home

import (
	"strconv"
	"strings"
	"unicode"
)

// A line is one line of a settings file. Comments, blank lines and section
// headers have no key; so has a broken line.
type line struct {
	key, value string
	comment    string // what follows the value, with the space before it
	broken     bool
}

// parseLine takes "key = value" and "key: value". Keys ignore case and whatever
// parts their words, so "Port Mapping" and "port_mapping" are one key.
func parseLine(text string) line {
	text = strings.TrimSpace(text)
	if text == "" || isComment(text) || text[0] == '[' && strings.Contains(text, "]") {
		return line{}
	}
	at := strings.IndexAny(text, "=:")
	if at <= 0 {
		return line{broken: true}
	}
	l := line{key: foldKey(text[:at])}
	l.value, l.comment = parseValue(text[at+1:])
	l.broken = l.key == ""
	return l
}

func foldKey(key string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, key)
}

func isComment(text string) bool {
	return strings.HasPrefix(text, "#") || strings.HasPrefix(text, ";") || strings.HasPrefix(text, "//")
}

// parseValue removes quotes, a word processor's too. A comment starts at a
// comment sign with space on both sides, so "Player #1" stays whole.
func parseValue(raw string) (value, comment string) {
	text := strings.TrimSpace(raw)
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' && endsValue(text[len(quoted):]) {
		if value, err := strconv.Unquote(quoted); err == nil {
			return value, text[len(quoted):]
		}
	}
	for _, q := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}, {"„", "“"}} {
		if inner, ok := strings.CutPrefix(text, q[0]); ok {
			if value, rest, ok := strings.Cut(inner, q[1]); ok && endsValue(rest) {
				return value, rest
			}
		}
	}
	for i, r := range raw {
		if sign, _, spaced := strings.Cut(strings.TrimPrefix(raw[i:], string(r)), " "); unicode.IsSpace(r) && spaced &&
			(sign == "#" || sign == ";" || sign == "//") {
			value = strings.TrimRightFunc(raw[:i], unicode.IsSpace)
			return strings.TrimSpace(value), raw[len(value):]
		}
	}
	return text, ""
}

func endsValue(rest string) bool {
	rest = strings.TrimSpace(rest)
	return rest == "" || isComment(rest)
}

// formatLine quotes a value only where parseLine would not read it back as it is.
func formatLine(name, value, comment string) string {
	text := name + " = " + value + comment
	if strings.ContainsFunc(value, unicode.IsControl) || parseLine(text).value != value {
		text = name + " = " + strconv.Quote(value) + comment
	}
	return strings.TrimSpace(text)
}
