package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/app"
)

func TestAPasswordCanStayOffTheCommandLine(t *testing.T) {
	env := Env{Getenv: func(name string) string { return map[string]string{passwordVariable: "from the environment"}[name] }}
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "password")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for f, want := range map[passwordFlags]string{
		{}:                                     "from the environment",
		{text: "typed"}:                        "typed",
		{file: file("sé same\n")}:              "sé same",
		{file: file("\ufeffsé same \r\nmore")}: "sé same",
		{file: file("\xff\xfes\x00\xe9\x00\n\x00")}: "sé",
	} {
		if got, err := f.read(env); got != want || err != nil {
			t.Errorf("%+v: got %q, %v; want %q", f, got, err, want)
		}
	}
	for _, f := range []passwordFlags{{file: file("\n")}, {file: file("x") + ".missing"}, {text: "a", file: file("b")}} {
		if got, err := f.read(env); err == nil || !strings.Contains(err.Error(), "--password-file") {
			t.Errorf("%+v: got %q, %v", f, got, err)
		}
	}
}

func TestATURNServerCanStayOffTheCommandLine(t *testing.T) {
	const turn = "turn:ada:secret@turn.example:3478"
	var o app.Options
	env := Env{Getenv: func(name string) string { return map[string]string{turnVariable: turn}[name] }}
	if err := new(commonFlags).apply(&o, env); err != nil || o.Overrides.TURN != turn {
		t.Errorf("got %q, %v", o.Overrides.TURN, err)
	}
}
