package replay_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/replay"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport/simnet"
)

var keep = flag.String("keep", "", "a folder to keep the recordings in, as golden files for a new format")

const (
	stayed, rejoined = "testdata/v1-stayed.replay", "testdata/v1-rejoined.replay"
	goldenChecksum   = 0xc713cf386b3a7d74
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *replay.Player {
	t.Helper()
	p, err := replay.Open(path, "diary 1", newDiary)
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func TestRecordingsOfAMatchWithACrashPlayToItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		if *keep != "" {
			dir = *keep
		}
		g := meshtest.Linked(t, 3, meshtest.Options{Link: simnet.Link{Delay: 20 * time.Millisecond}})
		c := lockstep.Config{Match: "m", Mode: lockstep.Rollback, Rules: "diary 1", Settings: []byte("mine"), TickRate: 10, Ticks: 600, Patience: -1}
		for i, m := range g.Members {
			c.Players = append(c.Players, lockstep.Player{Seat: m.Seat, Key: m.Key, Name: fmt.Sprint("P", i)})
		}
		var playing sync.WaitGroup
		var results [3]lockstep.Result
		play := func(i int, name string) *lockstep.Session {
			c.Replay = filepath.Join(dir, name+replay.Extension)
			s, err := lockstep.Start(t.Context(), g.Meshes[i], &diary{}, c)
			must(t, err)
			playing.Go(func() {
				defer s.Close()
				for range s.Ready() {
					status, err := s.Update()
					if status.Result != nil {
						results[i] = *status.Result
					}
					if err != nil || status.Result != nil {
						return
					}
					if status.Tick%7 == clock.Tick(i) {
						_ = s.Submit(fmt.Append(nil, status.Tick)) // refused once the match is over
					}
				}
			})
			return s
		}
		first, _, crashes := play(0, "stayed"), play(1, "other"), play(2, "rejoined")
		time.Sleep(8 * time.Second)
		g.Crash(2)
		must(t, crashes.Close())
		if info := open(t, filepath.Join(dir, "rejoined.replay")).Info(); info.Complete || info.Ticks < 60 {
			t.Errorf("after the crash: %+v", info)
		}
		must(t, first.SetPaused(true))
		time.Sleep(8 * time.Second)
		must(t, errors.Join(first.Surrender(), first.SetPaused(false)))
		time.Sleep(25 * time.Second)
		g.Restart(2)
		play(2, "rejoined")
		playing.Wait()

		for i, r := range results {
			p := open(t, r.Replay)
			info := p.Info()
			checksum, err := p.Verify()
			if must(t, err); checksum != results[0].Checksum || *p.Game().(*diary) != (diary{p.Game().(*diary).sum, 1, 1}) {
				t.Errorf("player %d: checksum %x of %+v, result %+v", i, checksum, p.Game(), r)
			}
			if !info.Complete || info.First != 0 || info.Ticks != 600 || string(info.Settings) != "mine" || info.Players[2].Name != "P2" || info.Mode != lockstep.Rollback {
				t.Errorf("player %d: %+v", i, info)
			}
		}
	})
}

func TestGoldenReplaysStillPlay(t *testing.T) {
	for _, path := range []string{stayed, rejoined} {
		checksum, err := open(t, path).Verify()
		if must(t, err); checksum != goldenChecksum {
			t.Errorf("%s ends with %#x", path, checksum)
		}
	}
}

func TestSeekReachesTheSameStateAsPlaying(t *testing.T) {
	want := map[clock.Tick]uint64{}
	for p := open(t, stayed); ; {
		want[p.Tick()] = state.Checksum(p.Game())
		if err := p.Step(); errors.Is(err, io.EOF) {
			break
		} else {
			must(t, err)
		}
	}
	for _, path := range []string{stayed, rejoined} {
		p, skipped := open(t, path), 0
		for i := range clock.Tick(300) {
			tick := i*211%620 - 10
			must(t, p.Seek(tick))
			if p.Tick() != min(max(tick, 0), 600) {
				skipped++
			}
			if p.Tick() < min(tick, 600) || state.Checksum(p.Game()) != want[p.Tick()] {
				t.Fatalf("%s: seeking %d reached %d, with %+v", path, tick, p.Tick(), p.Game())
			}
		}
		if skipped > 0 != (path == rejoined) {
			t.Errorf("%s: %d seeks fell in a gap", path, skipped)
		}
	}
}

func TestUpdateFollowsSpeedAndPause(t *testing.T) {
	p := open(t, stayed)
	expect := func(frames int, tick clock.Tick, alpha float64) {
		t.Helper()
		var got float64
		for range frames {
			var err error
			got, err = p.Update(time.Second / 8)
			must(t, err)
		}
		if p.Tick() != tick || got != alpha {
			t.Errorf("at %d + %v, want %d + %v", p.Tick(), got, tick, alpha)
		}
	}
	expect(2, 2, 0.5)
	p.SetPaused(true)
	expect(5, 2, 0.5)
	p.SetPaused(false)
	p.SetSpeed(4)
	p.SetSpeed(-1)
	expect(2, 12, 0.5)
	expect(200, 600, 1)
}

// tweaked has rules that differ from a diary's from tick 123 on.
type tweaked struct{ diary }

func (g *tweaked) Advance(s lockstep.Step) {
	if g.diary.Advance(s); s.Tick == 123 {
		g.sum++
	}
}

func TestUnplayableReplaysAreRefusedWithTheReason(t *testing.T) {
	refused := func(err, kind error, says string) {
		t.Helper()
		if !errors.Is(err, kind) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %v and %q", err, kind, says)
		}
	}
	_, err := replay.Open(stayed, "diary 2", newDiary)
	refused(err, replay.ErrRules, `"diary 1", and this game has "diary 2"`)
	_, err = replay.Stat("replay_test.go")
	refused(err, replay.ErrDamaged, "does not begin like")
	_, err = replay.Stat("testdata")
	refused(err, replay.ErrDamaged, "not a file")
	_, err = replay.Stat("testdata/none.replay")
	refused(err, os.ErrNotExist, "none.replay")

	p, err := replay.Open(stayed, "diary 1", func(replay.Info) (lockstep.Game, error) { return &tweaked{}, nil })
	must(t, err)
	defer p.Close()
	_, err = p.Verify()
	refused(err, replay.ErrDiverged, "at tick 123")
}
