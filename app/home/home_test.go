package home

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/game"
)

func TestRecentGamesAreBoundedAndListedOnce(t *testing.T) {
	d := Dir(t.TempDir())
	for _, n := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 5} {
		if _, err := d.AddRecent(Recent{ID: fmt.Sprint(n), Target: fmt.Sprint(n)}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := d.RemoveRecent(Recent{ID: "9", Target: "9"}); err != nil {
		t.Fatal(err)
	}
	games, err := d.Recent()
	var ids []string
	for _, g := range games {
		ids = append(ids, g.ID)
	}
	if got := strings.Join(ids, " "); err != nil || got != "5 11 10 8 7 6 4 3 2" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestANewerListOfRecentGamesIsLeftAlone(t *testing.T) {
	d := Dir(t.TempDir())
	const newer = `{"version": 2}`
	if err := os.WriteFile(d.join(recentName), []byte(newer), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := d.AddRecent(Recent{}); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
	if data, _ := os.ReadFile(d.join(recentName)); string(data) != newer {
		t.Errorf("the file became %s", data)
	}
}

// The files in testdata/v1 are never edited: every later Muster must open them.
func TestAVersion1HomeOpensWhole(t *testing.T) {
	d := Dir(t.TempDir())
	if err := os.CopyFS(string(d), os.DirFS(filepath.Join("testdata", "v1"))); err != nil {
		t.Fatal(err)
	}
	want := Settings{
		Name: "Zoë", Port: 5000, Server: "https://play.example", STUN: "stun.example:3478",
		TURN: "turn:ada:secret@turn.example:3478", Theme: "dark",
	}
	if got, err := d.LoadSettings(""); err != nil || got != want {
		t.Errorf("settings: got %+v, %v", got, err)
	}
	recent := Recent{"Friday", "Ada", "brave-otter", "brave-otter@https://play.example", time.Date(2026, 12, 25, 6, 0, 0, 0, time.UTC)}
	if got, err := d.Recent(); err != nil || len(got) != 1 || got[0] != recent {
		t.Errorf("recent games: got %+v, %v", got, err)
	}
	p, err := game.OpenProfile(string(d))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if key := p.Identity().Key(); key.String() != "RJMzqW1F1qsbAVt8YPys--p37IAXmsiUTGOlD7adVkk" {
		t.Errorf("key: got %s", key)
	}
	if got := p.Unfinished(); got != "Friday" {
		t.Errorf("unfinished match: got %q", got)
	}
}
