package home

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func homeWith(t *testing.T, settings string) Dir {
	t.Helper()
	d := Dir(t.TempDir())
	if err := os.WriteFile(d.join(settingsName), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return d
}

func (d Dir) settingsText(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile(d.join(settingsName))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestSettingsEditedByHandLoad(t *testing.T) {
	want := Settings{Name: "Zoë #1", Port: 5000, Server: "https://play.example", STUN: "a.example:3478, [::1]:9", Theme: "dark"}
	const plain = "name = Zoë #1\nport = 5000\nserver = https://play.example\nstun = a.example:3478, [::1]:9\nport_mapping = off\ntheme = dark\n"
	for name, text := range map[string]string{
		"plain":              plain,
		"mark and CRLF":      "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"Windows-1252":       strings.ReplaceAll(plain, "ë", "\xeb"),
		"decomposed":         strings.ReplaceAll(plain, "ë", "e\u0308"),
		"unknown keys":       "volume = 11\n" + plain + "[extra]\nfuture.key = x",
		"a later line wins":  "name = Old\n" + plain,
		"no spaces, no ends": strings.TrimSpace(strings.ReplaceAll(plain, " = ", "=")),
		"as typed": "; mine\n[Muster]\n  Name:\t“Zoë #1”  # me\nPORT = 5000 ; the router's\nAddress Server = play.example/\n" +
			"STUN = stun:a.example [::1]:9\nport-mapping = No\nTheme = 'Dark'\n",
	} {
		if got, err := homeWith(t, text).LoadSettings(""); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestABrokenLineIsNamedAndKept(t *testing.T) {
	for broken, want := range map[string]string{
		"what is this":                      "key = value",
		"port = 70000":                      "65535",
		"theme = pink":                      "light or dark",
		"port_mapping = perhaps":            "on nor off",
		"stun = a.example:x":                "HOST:PORT",
		"version = 2":                       "version",
		"name = " + strings.Repeat("é", 33): "32",
	} {
		text := "# mine\r\nname = Ada\r\n" + broken + "\r\n"
		d := homeWith(t, text)
		s, err := d.LoadSettings("")
		if err == nil || !strings.Contains(err.Error(), "line 3") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want line 3 and %q", broken, err, want)
		}
		if usable := (Settings{Name: "Ada", PortMapping: true, Theme: "system"}); s != usable {
			t.Errorf("%q: got %+v", broken, s)
		}
		changed := s
		changed.Server = "https://play.example"
		if err := d.SaveSettings(s, changed); err != nil {
			t.Fatal(err)
		}
		if got := d.settingsText(t); got != text+"server = https://play.example\r\n" {
			t.Errorf("%q: saved %q", broken, got)
		}
	}
}

func TestDefaultsHoldUntilThePlayerChangesThem(t *testing.T) {
	defaults, d := homeWith(t, "server = https://party.example\ntheme = dark\n"), Dir(t.TempDir())
	old, err := d.LoadSettings(string(defaults))
	if err != nil || old.Server != "https://party.example" {
		t.Fatalf("got %+v, %v", old, err)
	}
	s := old
	s.Name, s.Server = "Ada", ""
	if err := d.SaveSettings(old, s); err != nil {
		t.Fatal(err)
	}
	s.Theme = "light"
	if got, err := d.LoadSettings(string(homeWith(t, "server = https://party.example\ntheme = light\n"))); err != nil || got != s {
		t.Errorf("got %+v, %v; want %+v", got, err, s)
	}
}

func TestSavingKeepsACommentOnTheChangedLine(t *testing.T) {
	d := homeWith(t, "Port = 1  # for the router\n")
	if err := d.SaveSettings(Settings{Port: 1}, Settings{Port: 2}); err != nil {
		t.Fatal(err)
	}
	if got := d.settingsText(t); got != "port = 2  # for the router\n" {
		t.Errorf("saved %q", got)
	}
}

func TestAnyValueSurvivesSaving(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune("a #;/=:\"'“”\\\t\né[`"))).Draw(t, "value")
		comment := rapid.SampledFrom([]string{"", " # note", `  ; "x"`}).Draw(t, "comment")
		if text := formatLine("name", value, comment); parseLine(text).value != value || strings.Contains(text, "\n") {
			t.Fatalf("%q was written as %q", value, text)
		}
	})
}

func FuzzSettings(f *testing.F) {
	sample, err := os.ReadFile(filepath.Join("testdata", "v1", settingsName))
	if err != nil {
		f.Fatal(err)
	}
	for line := range strings.Lines(string(sample)) {
		f.Add(line)
	}
	f.Add("name=\xc3")
	f.Fuzz(func(t *testing.T, text string) {
		s := Settings{Theme: "system"}
		_ = s.apply(parseLine(text)) // refused or not, what is left must be usable
		if _, err := s.Clean(); err != nil {
			t.Errorf("%q left %+v: %v", text, s, err)
		}
	})
}
