package home

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"gopkg.in/ini.v1"
)

// A line is one line of a settings file. Lines are read one by one, so that a broken one can be
// named and passed over, and saving can leave the others as they are. Comments, blank lines and
// section headers have no key; nor has a broken line.
type line struct {
	key, value string
	comment    string // what follows the value, with the space before it
	broken     bool
}

var (
	// commented takes a sign for a comment only outside quotes and between spaces, so "Player #1" stays whole.
	commented = regexp.MustCompile(`^((?:"(?:[^"\\]|\\.)*"|.)*?)(^\s*//.*|\s+(?:#|;|//) .*)?$`)
	// quoted has a word processor's quotes too.
	quoted = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)'|“([^”]*)”|‘([^’]*)’|„([^“]*)“)\s*(?:(?:#|;|//).*)?$`)
	// The library would take a name's backticks for quotes.
	backticks = strings.NewReplacer("`", "\x00", "\x00", "`")
	asWritten = ini.LoadOptions{IgnoreInlineComment: true, IgnoreContinuation: true, PreserveSurroundedQuote: true}
)

func parseLine(text string) line {
	parts := commented.FindStringSubmatch(strings.ReplaceAll(text, "\n", " "))
	file, err := ini.LoadSources(asWritten, []byte(backticks.Replace(parts[1])))
	if err != nil || len(file.Section("").Keys()) == 0 {
		return line{broken: err != nil}
	}
	key := file.Section("").Keys()[0]
	l := line{key: foldKey(key.Name()), value: backticks.Replace(key.Value()), comment: parts[2]}
	if value, err := strconv.Unquote(l.value); err == nil && l.value[0] == '"' {
		l.value = value
	} else {
		l.value = quoted.ReplaceAllString(l.value, "$1$2$3$4$5")
	}
	return l
}

// foldKey ignores case and whatever parts the words, so "Port Mapping" and "port_mapping" are one key.
func foldKey(key string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, key)
}

// formatLine quotes a value only where parseLine would not read it back as it is.
func formatLine(name, value, comment string) string {
	text := name + " = " + value + comment
	if strings.ContainsFunc(value, unicode.IsControl) || parseLine(text).value != value {
		text = name + " = " + strconv.Quote(value) + comment
	}
	return strings.TrimSpace(text)
}
