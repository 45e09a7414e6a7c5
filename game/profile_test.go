package game

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/muster/muster/transport"
)

func lock(t *testing.T, home string) (*Profile, transport.Key) {
	t.Helper()
	s, err := OpenProfile(home)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s, s.Identity().Key()
}

func TestTwoCopiesAreTwoPlayersAndARestartIsTheSame(t *testing.T) {
	d := t.TempDir()
	first, firstKey := lock(t, d)
	second, secondKey := lock(t, d)
	if firstKey == secondKey {
		t.Fatal("two copies share a key")
	}
	if err := second.keep("Friday", []byte{1}); err != nil {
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
	s, _ := lock(t, t.TempDir())
	path := filepath.Join(s.dir, "identity.key")
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
	if err := os.WriteFile(path, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := s.loadIdentity(); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want the file named", err)
	}
	if data, _ := os.ReadFile(path); string(data) != "damaged" {
		t.Error("the damaged key was replaced")
	}
}

func TestAKeyThatCannotBeSavedIsStillUsable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "slot")
	err := os.Symlink("nowhere", dir)                // fails every write, also for root
	if _, missing := os.Lstat(dir); missing != nil { // wine reports success, and makes none
		t.Skip("no symbolic links here:", err)
	}
	p := &Profile{dir: dir}
	err = p.loadIdentity()
	id := p.Identity()
	if !errors.Is(err, ErrKeyNotSaved) || id.Key() == (transport.Identity{}).Key() {
		t.Errorf("got key %v and %v", id.Key(), err)
	}
}

func TestAVersion1RecordOfAnUnfinishedMatchIsRead(t *testing.T) {
	p, _ := lock(t, t.TempDir())
	if err := os.WriteFile(p.resumePath(), []byte(`{"version": 1, "title": "Friday", "claim": "AQID"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := p.resume(); got.Title != "Friday" || !bytes.Equal(got.Claim, []byte{1, 2, 3}) {
		t.Errorf("got %+v", got)
	}
}
