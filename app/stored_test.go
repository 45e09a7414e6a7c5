package app

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/sync/lockstep"
)

// The first release wrote testdata/home-1, in two matches, and was killed during the second. It is never edited.
func TestAHomeFolderOfTheFirstReleaseOpensWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "home-1"))); err != nil {
			t.Fatal(err)
		}
		w := newWorld(t)
		w.stun = ""
		zoe := w.playerAt(w.lan.AddHost(), "", dir)
		zoe.Replays.List()
		v := zoe.until("the replays", func(v View) bool { return v.Replays != nil })

		want := home.Settings{
			Name: "Zoë", Port: 5000, Server: "https://play.example", STUN: "stun.example:3478",
			TURN: "turn:ada:secret@turn.example:3478", Theme: "dark",
		}
		if v.Settings != want || len(v.Notices) > 0 {
			t.Errorf("settings: got %+v, with notices %v", v.Settings, v.Notices)
		}
		if key := zoe.Profile.self.Identity().Key(); key[0] != 0x9a || key[1] != 0x61 || v.Unfinished != "Saturday" {
			t.Errorf("got the key %v and the unfinished match %q", key, v.Unfinished)
		}
		self := zoe.Profile.self
		snapshot, err := lockstep.LastCheckpoint(filepath.Join(self.Dir(), "matches"), "20dea21fe79e370e", self.Identity().Key())
		if tick, _ := lockstep.CheckpointTick(snapshot); err != nil || tick != 300 {
			t.Errorf("the unfinished match's snapshot: got tick %d, %v", tick, err)
		}
		if recent, err := zoe.Profile.dir.Recent(); err != nil || len(recent) != 2 || recent[1].Target != "friday" {
			t.Errorf("recent games: got %+v, %v", recent, err)
		}
		if game, err := v.Presets.Parse("arena"); err != nil || game.Name != "Arena" {
			t.Errorf("presets: got %+v, %v", game, err)
		}
		for i, want := range []uint64{0x340cf8fc418507c5, 0x92688c0ec9cf5568} {
			if ended, complete, err := VerifyReplay(v.Replays[i].Path); err != nil || ended.Result.Checksum != want || complete != (i == 1) {
				t.Errorf("replay %d: got %+v, %t, %v", i, ended, complete, err)
			}
		}
	})
}
