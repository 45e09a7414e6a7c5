package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/transport"
)

func lock(t *testing.T, d Dir) (*Slot, transport.Key) {
	t.Helper()
	s, err := d.LockSlot()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	id, err := s.Identity()
	if err != nil {
		t.Fatal(err)
	}
	return s, id.Key()
}

func TestTwoCopiesAreTwoPlayersAndARestartIsTheSame(t *testing.T) {
	d := Dir(t.TempDir())
	first, firstKey := lock(t, d)
	second, secondKey := lock(t, d)
	if firstKey == secondKey {
		t.Fatal("two copies share a key")
	}
	if err := second.SaveResume(Resume{Title: "Friday", Claim: []byte{1}}); err != nil {
		t.Fatal(err)
	}
	_, _ = first.Close(), second.Close()
	if _, key := lock(t, d); key != secondKey {
		t.Error("the player with an unfinished match did not come back first")
	}
	if _, key := lock(t, d); key != firstKey {
		t.Error("the other player did not come back")
	}
}

func TestAKeyIsPrivateAndNeverReplaced(t *testing.T) {
	s, _ := lock(t, Dir(t.TempDir()))
	path := filepath.Join(s.dir, "identity.key")
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
	if err := os.WriteFile(path, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Identity(); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want the file named", err)
	}
	if data, _ := os.ReadFile(path); string(data) != "damaged" {
		t.Error("the damaged key was replaced")
	}
}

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
	s, key := lock(t, d)
	if key.String() != "RJMzqW1F1qsbAVt8YPys--p37IAXmsiUTGOlD7adVkk" {
		t.Errorf("key: got %s", key)
	}
	if got, err := s.Resume(); err != nil || !reflect.DeepEqual(got, Resume{"Friday", []byte{1, 2, 3}}) {
		t.Errorf("unfinished match: got %+v, %v", got, err)
	}
}

func TestAKeyThatCannotBeSavedIsStillUsable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "slot")
	if err := os.Symlink("nowhere", dir); err != nil { // fails every write, also for root
		t.Skip("no symbolic links here:", err)
	}
	id, err := (&Slot{dir: dir}).Identity()
	if !errors.Is(err, ErrKeyNotSaved) || id.Key() == (transport.Identity{}).Key() {
		t.Errorf("got key %v and %v", id.Key(), err)
	}
}
