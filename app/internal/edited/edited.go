// Package edited reads the files that people edit by hand.
package edited

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "")

// Text returns data with "\n" line ends and no byte order mark.
func Text(data []byte) string {
	// The library looks at one kilobyte, less its last character, so it is shown the part that tells.
	telling := bytes.TrimLeftFunc(data, func(r rune) bool { return r < utf8.RuneSelf })
	encoding, _, _ := charset.DetermineEncoding([]byte(string(telling)+"\n"), "")
	text, _ := encoding.NewDecoder().Bytes(data) // these decoders replace what they cannot read
	return lineEnds.Replace(string(text))
}
