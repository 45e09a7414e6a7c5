package share_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/text"
)

func TestTypedPortsAndNames(t *testing.T) {
	for typed, want := range map[string]string{
		"tcp:3979": "[tcp:3979]", " TCP 3979 ": "[tcp:3979]", "2342/udp": "[udp:2342]", "ｔｃｐ：３９７９": "[tcp:3979]",
		"udp:7000-7002; tcp:1, tcp:1": "[udp:7000 udp:7001 udp:7002 tcp:1]", "tcp:65535 udp:65535": "[tcp:65535 udp:65535]",
		"Chocolate Doom": "[udp:2342]", "openttd": "[tcp:3979 udp:3979]", "terraria": "[tcp:7777]", "FACTORIO": "[udp:34197]",
		"luanti": "[udp:30000]", "5029": "[tcp:5029 udp:5029]", "80, 443": "[tcp:80 udp:80 tcp:443 udp:443]", "program:x, tcp:9": "[tcp:9]",
		"minecraft-server": "[tcp:25565]",
	} {
		g, err := presets.Parse(typed)
		if got := fmt.Sprint(g.Ports); got != want {
			t.Errorf("%q gave %s, want %s: %v", typed, got, want, err)
		}
	}
	for typed, want := range map[string]string{
		"": "no port", "pid:x": "names no program", "program:": "names no program", "pid:99999999999": "names no program", "tcp:0": "1 to 65535", "tcp:65536": "1 to 65535", "tcp:-1": "not a port",
		"sctp:9": "not a port", "tcp:9-7": "backwards", "udp:1-65535": "at most 16", "tcp:10.0.0.1:80": "not a port",
		"tcp:3979x": "not a port", "tcp:80/udp": "not a port", "pong": "chocolate-doom", "tcp:27,015": "one port or two", "27 015": "one port or two",
	} {
		_, err := presets.Parse(typed)
		mentions(t, err, want)
	}
}

func load(t *testing.T, content string) (share.Presets, error) {
	path := filepath.Join(t.TempDir(), "games.toml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return share.LoadPresets(path)
}

func TestOwnPresetsAddAndReplaceHoweverTheFileWasSaved(t *testing.T) {
	sample := string(must(os.ReadFile("testdata/games.toml")))
	want := must(load(t, sample))
	equal(t, "added", len(want), len(presets)+2)
	equal(t, "replaced", fmt.Sprint(must(want.Parse("terraria")).Ports), "[tcp:7778]")
	equal(t, "named", must(want.Parse("Café Racer")).Announcement.Before, "port=")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, content := range map[string]string{
		"pasted":  strings.ReplaceAll(sample, " = ", "\u00a0= "),
		"Notepad": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), "UTF-16": string(wide), "Windows-1252": strings.ReplaceAll(sample, "é", "\xe9"),
	} {
		if got, err := load(t, content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v: %v", name, got, err)
		}
	}
}

func TestMalformedPresetsAreExplainedAndCostNoOtherGame(t *testing.T) {
	const game = "[[game]]\nname = \"Mine\"\n"
	for content, want := range map[string]string{
		game + "ports = tcp:1":                           "line 3",
		game + "port = 'tcp:1'":                          `"game.port" is not a setting`,
		game + "ports = 77777":                           "game 1 (Mine): there is no port 77777",
		game + "ports = 1\nlaunch = ['-x']":              "{address}",
		game + "ports = 1\nsearch_to = '225.1.1.1:2'":    "one of the game's UDP ports",
		"```toml\n" + game + "ports = 1\n```":            "line 1",
		game:                                             "no port",
		game + "ports = 'tcp:1'\nlan = 'yes'":            `must be "broadcast"`,
		game + "ports = 'tcp:1'\nlan = 'broadcast'":      "needs a UDP port",
		game + "announce_to = '10.0.0.1:53'":             "multicast",
		game + "announce_to = '224.0.0.9:53'":            "no port",
		"[[game]]\nports = 'tcp:1'":                      "name =",
		"[game]\nname = 'Mine'":                          "[[game]]",
		"version = 2":                                    "update Muster",
		strings.Repeat(game+"ports = 'tcp:1'\n", 2):      "used twice",
		strings.Repeat("# a very long comment\n", 20000): "256 KiB",
	} {
		got, err := load(t, content)
		mentions(t, err, want)
		mentions(t, err, "games.toml")
		equal(t, "built-in games are kept", len(got) >= len(presets), true)
	}
}

func TestNoTwoPresetsClaimOneProgram(t *testing.T) {
	claimed := map[string]string{}
	for _, g := range presets {
		if len(g.Programs) == 0 || g.Hint == "" {
			t.Errorf("%s lacks its programs or its hint", g.ID)
		}
		for _, name := range g.Programs {
			if other, taken := claimed[text.Fold(name)]; taken && other != g.ID {
				t.Errorf("%s is both %s and %s", name, other, g.ID)
			}
			claimed[text.Fold(name)] = g.ID
		}
	}
}
