package edited

import (
	"strings"
	"testing"
)

func TestEveryEditorsFileReadsTheSame(t *testing.T) {
	for name, data := range map[string]string{
		"plain":         "a=é\nb\n",
		"mark and CRLF": "\xef\xbb\xbfa=é\r\nb\r\n",
		"CR":            "a=é\rb\r",
		"Windows-1252":  "a=\xe9\r\nb\r\n",
		"UTF-16LE":      "\xff\xfea\x00=\x00\xe9\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16BE":      "\xfe\xff\x00a\x00=\x00\xe9\x00\n\x00b\x00\n",
	} {
		if got := Text([]byte(data)); got != "a=é\nb\n" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestALoneAccentAtTheEndOfALongFileIsKept(t *testing.T) {
	text := strings.Repeat("# a comment\n", 200) + "name = Zoë"
	if got := Text([]byte(text)); got != text {
		t.Errorf("it ends with %q", got[len(got)-10:])
	}
}
