package app

import (
	"path/filepath"
	"testing"
)

// What a release recorded must play in every later one. If this fails, Skirmish's rules have changed:
// keep the old ones for old replays, and add a file for the new.
func TestGoldenReplaysStillPlay(t *testing.T) {
	for name, checksum := range map[string]uint64{
		// Three players and 150 units for 1,500 ticks; one player is killed and rejoins.
		"skirmish-1.replay": 0x324a0a4ae76b3887,
	} {
		ended, complete, err := VerifyReplay(filepath.Join("testdata", name))
		if err != nil || !complete || ended.Result.Checksum != checksum {
			t.Errorf("%s: checksum %#x, complete %t, error %v", name, ended.Result.Checksum, complete, err)
		}
	}
}
