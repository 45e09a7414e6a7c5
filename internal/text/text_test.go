package text

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestCleanKeepsTextAndDropsWhatWouldActOnADisplay(t *testing.T) {
	for in, want := range map[string]string{
		"  Ada \t Lovelace\r\n":       "Ada Lovelace",
		"<b>**bold**</b> %s":          "<b>**bold**</b> %s",
		"\x1b[2Jgone\a\u009b31m":      "[2Jgone31m",
		"abc\u202egpj.exe\u2066":      "abcgpj.exe",
		"Jose\u0301":                  "Jos\u00e9",
		"bad\xffbyte":                 "bad\ufffdbyte",
		"\u3164\u200b\u200d\u2800":    "",
		"👩\u200d🚀 李雷 Привет":          "👩\u200d🚀 李雷 Привет",
		"line\u2028break":             "line break",
		"x" + strings.Repeat("̶", 99): "x" + strings.Repeat("̶", maxMarks),
		strings.Repeat("界", 40):       strings.Repeat("界", MaxName),
	} {
		if got := Name(in); got != want {
			t.Errorf("Name(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestFoldIgnoresCaseFormAndSpacing(t *testing.T) {
	for _, same := range [][]string{
		{"brave-otter-42", " Brave Otter 42 ", "BRAVE–OTTER—42", "ｂｒａｖｅ-otter-４２", "brave - ot\u200bter  42"},
		{"caf\u00e9", "CAFE\u0301"},
		{"strasse", "Straße"},
	} {
		for _, s := range same {
			if got := Fold(s); got != same[0] {
				t.Errorf("Fold(%q) = %q, want %q", s, got, same[0])
			}
		}
	}
	if Fold("cafe") == Fold("café") {
		t.Error("accents must count")
	}
}

func TestCheckNamesTheLimit(t *testing.T) {
	if err := Check("name", strings.Repeat("e\u0301", MaxName), MaxName); err != nil {
		t.Error(err)
	}
	err := Check("name", strings.Repeat("界", 40), MaxName)
	if err == nil || !strings.Contains(err.Error(), "40") || !strings.Contains(err.Error(), "32") {
		t.Errorf("got %v", err)
	}
}

func TestUniqueFitsTheSuffixAtFullLength(t *testing.T) {
	var names []string
	for range 12 {
		name := Unique(strings.Repeat("界", MaxName), func(s string) bool { return slices.Contains(names, s) })
		if utf8.RuneCountInString(name) != MaxName {
			t.Errorf("%q is not of full length", name)
		}
		names = append(names, name)
	}
	if !strings.HasSuffix(names[11], " (12)") {
		t.Errorf("the twelfth is %q", names[11])
	}
}

func FuzzClean(f *testing.F) {
	f.Add("a \u200d b\u0301\x1b\xff", 5)
	f.Add("e\u200b\u0301 \u200c", 32)
	f.Fuzz(func(t *testing.T, s string, limit int) {
		got := Clean(s, limit)
		if !utf8.ValidString(got) || utf8.RuneCountInString(got) > max(limit, 0) {
			t.Fatalf("%q is invalid or too long", got)
		}
		if strings.ContainsFunc(got, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Fatalf("%q holds a control character", got)
		}
		if again := Clean(got, limit); again != got {
			t.Fatalf("%q became %q", got, again)
		}
	})
}
