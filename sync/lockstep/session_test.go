package lockstep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/state"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func inEachMode(t *testing.T, test func(*testing.T, Mode)) {
	eachMode(t, func(t *testing.T, mode Mode) { synctest.Test(t, func(t *testing.T) { test(t, mode) }) })
}

func TestEveryoneGetsTheResultThoughEachExitsAtOnce(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode Mode) {
		tb := newTable(t, 4, meshtest.Options{Seed: 1, Link: fiftyMilliseconds(0.1)}, Config{Mode: mode, Ticks: 150})
		all := tb.sitAll()
		r := agree(t, all...)
		if r.Ticks != 150 || r.Forked || r.Checksum != state.Checksum(all[0].game) {
			t.Errorf("result %+v", r)
		}
		for seat, u := range all[0].game.units[:4] {
			if u.orders < 15 || u.disordered || u.departures != 0 {
				t.Errorf("seat %d: %+v", seat, u)
			}
		}
	})
}

func TestKilledHostIsDroppedAndKilledGuestRejoins(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode Mode) {
		tb := newTable(t, 4, meshtest.Options{Seed: 2, Link: fiftyMilliseconds(0.02)}, Config{Mode: mode, TickRate: 15, Ticks: 15 * 25})
		home := func(c *Config, _ *tally) { c.Dir = tb.home(2) }
		all := []*sitter{tb.sit(0), tb.sit(1), tb.sit(2, home), tb.sit(3)}
		time.Sleep(2 * time.Second)
		tb.Crash(0)
		time.Sleep(12 * time.Second)
		tb.Crash(2)
		if saved, _ := filepath.Glob(filepath.Join(tb.home(2), "*.snapshot")); len(saved) != 1 {
			t.Errorf("snapshots on disk: %v", saved)
		}
		tb.Restart(2)
		back := tb.sit(2, home)
		if r := agree(t, all[1], back, all[3]); r.Forked {
			t.Error("the survivors forked")
		}
		if u := back.game.units; u[0].departures != 1 || u[2].back <= u[2].left || u[1].departures+u[3].departures != 0 {
			t.Errorf("units %+v", u[:4])
		}
		if !back.phases[CatchingUp] {
			t.Error("the rejoiner never showed that it was catching up")
		}
		if left, _ := os.ReadDir(tb.home(2)); len(left) != 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}

func TestBarrierNamesWhoDiffers(t *testing.T) {
	for what, change := range map[string]func(*Config, *tally){
		`rules ("2" there, "1" here)`: func(c *Config, _ *tally) { c.Rules = "2" },
		"settings":                    func(c *Config, _ *tally) { c.Settings = []byte("fog") },
		"tick rate":                   func(c *Config, _ *tally) { c.TickRate = 20 },
		"initial state":               func(_ *Config, g *tally) { g.units[3].hp = 1 },
	} {
		synctest.Test(t, func(t *testing.T) {
			tb := newTable(t, 3, meshtest.Options{Link: fiftyMilliseconds(0)}, Config{})
			all := []*sitter{tb.sit(0), tb.sit(1, change), tb.sit(2)}
			for _, i := range []int{0, 2} {
				wantError(t, all[i].wait(t), ErrMismatch, "that of P1 disagree", what)
			}
			wantError(t, all[1].wait(t), ErrMismatch, "P0 and P2")
			if all[0].game.ticks != 0 {
				t.Error("a tick was run")
			}
		})
	}
}

func TestBarrierNamesWhoIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := newTable(t, 3, meshtest.Options{Link: fiftyMilliseconds(0)}, Config{LoadTimeout: 3 * time.Second})
		all := []*sitter{tb.sit(0), tb.sit(2)}
		time.Sleep(time.Second)
		for _, s := range all {
			if got := s.now(); got.Phase != Loading || len(got.Waiting) != 1 || got.Waiting[0] != 1 {
				t.Errorf("status %+v", got)
			}
		}
		for _, s := range all {
			wantError(t, s.wait(t), ErrLate, "for P1 to load")
		}
	})
}

func wantError(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q does not say %q", err, part)
		}
	}
}

func TestBurstOfOrdersOverASlowUplinkDropsNobody(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode Mode) {
		tb := newTable(t, 3, meshtest.Options{Seed: 3, Link: fiftyMilliseconds(0)}, Config{Mode: mode, TickRate: 15, Ticks: 15 * 20})
		slow := fiftyMilliseconds(0)
		slow.BitsPerSecond = 128_000
		tb.Sites[1].SetLinks(slow, fiftyMilliseconds(0))
		all := tb.sitAll()
		time.Sleep(time.Second)
		for range 400 {
			must(t, all[1].Submit(order(1, 110)))
		}
		agree(t, all...)
		if u := all[0].game.units[1]; u.departures != 0 || u.orders < 450 {
			t.Errorf("%+v", u)
		}
	})
}

func TestDesyncLeavesAReportOnEveryDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := newTable(t, 3, meshtest.Options{Link: fiftyMilliseconds(0.02)}, Config{Ticks: 120})
		tb.cfg.Dir = filepath.Join(tb.dir, "not", "made", "yet")
		// Many chunks, and a link that takes only small datagrams.
		tb.Sites[2].SetLink(simnet.Link{Delay: 12500 * time.Microsecond, MTU: 900})
		heavy := func(_ *Config, g *tally) { g.ballast = make([]byte, 3*wire.ChunkSize) }
		all := []*sitter{tb.sit(0, heavy), tb.sit(1, heavy), tb.sit(2, heavy, func(_ *Config, g *tally) { g.glitch = glitchAt(5, 60) })}
		agree(t, all...)
		for i, s := range all {
			found := eventsOf(s.events, EventDesync)
			if len(found) != 1 || found[0].Desync.Field != "units[17].hp" || found[0].Desync.Tick != 60 {
				t.Fatalf("player %d saw %+v", i, s.events)
			}
			text, err := os.ReadFile(found[0].Desync.Report)
			if must(t, err); !strings.Contains(string(text), fmt.Sprint("written by:     P", i)) || !strings.Contains(string(text), "differing:      P2") {
				t.Errorf("player %d wrote:\n%s", i, text)
			}
		}
	})
}

func TestFailingDiskCostsTheRecordingAndNotTheMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := newTable(t, 3, meshtest.Options{Link: fiftyMilliseconds(0)}, Config{TickRate: 10, Ticks: 120})
		blocker := filepath.Join(tb.dir, "file")
		must(t, os.WriteFile(blocker, nil, 0o600))
		full := "/dev/full"
		if _, err := os.Stat(full); err != nil {
			full = filepath.Join(blocker, "a.replay")
		}
		good := filepath.Join(tb.dir, "b.replay")
		all := []*sitter{
			tb.sit(0, func(c *Config, _ *tally) { c.Replay, c.Dir = full, blocker }),
			tb.sit(1, func(c *Config, _ *tally) { c.Replay = good }),
			tb.sit(2),
		}
		r := agree(t, all...)
		if warnings := eventsOf(all[0].events, EventWarning); r.Replay != "" || len(warnings) != 2 || all[1].status.Result.Replay != good {
			t.Errorf("result %+v, warnings %+v", r, warnings)
		}
	})
}

func TestServerRunsAMatchInAStar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := newTable(t, 3, meshtest.Options{Star: true, Link: fiftyMilliseconds(0.02)}, Config{Mode: Bucket, TickRate: 15, Ticks: 120})
		all := tb.sitAll()
		time.Sleep(2 * time.Second)
		tb.Add()
		all = append(all, tb.sit(3, func(c *Config, _ *tally) { c.Join = true }))
		agree(t, all...)
		if u := all[0].game.units[3]; u.back == 0 || u.orders == 0 || all[3].status.Seat != 3 {
			t.Errorf("the late joiner has seat %d and %+v", all[3].status.Seat, u)
		}
	})
}

func TestClosingSaysGoodbyeAndIsFinal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tb := newTable(t, 2, meshtest.Options{Link: fiftyMilliseconds(0)}, Config{Ticks: 90})
		stays := tb.sit(1)
		ctx, cancel := context.WithCancel(t.Context())
		leaves, err := Start(ctx, tb.Meshes[0], newTally(), tb.cfg)
		must(t, err)
		_, err = Start(ctx, tb.Meshes[0], newTally(), tb.cfg)
		wantError(t, err, transport.ErrChannelOpen)
		wantError(t, leaves.Submit(make([]byte, MaxInput+1)), ErrTooLarge, "4096")
		for err = nil; err == nil; {
			err = leaves.Submit(order(1, MaxInput))
		}
		wantError(t, err, ErrFull)

		time.Sleep(time.Second)
		cancel()
		if r := agree(t, stays); r.Forked || r.Stalled > 300*time.Millisecond {
			t.Errorf("result %+v", r)
		}
		must(t, leaves.Close())
		must(t, leaves.Close())
		_, err = leaves.Update()
		wantError(t, err, ErrClosed)
		wantError(t, leaves.Submit(nil), ErrNotPlaying)
		wantError(t, leaves.SetPaused(true), ErrNotPlaying)
	})
}

func TestBadConfigIsRefusedByName(t *testing.T) {
	for says, spoil := range map[string]func(*Config){
		"Match ID":         func(c *Config) { c.Match = "" },
		"mode 3":           func(c *Config) { c.Mode = 3 },
		"tick rate of 241": func(c *Config) { c.TickRate = 241 },
		"negative":         func(c *Config) { c.Ticks = -1 },
		"64 bytes":         func(c *Config) { c.Rules = strings.Repeat("x", 65) },
		"not 0":            func(c *Config) { c.Players = nil },
		"not 17":           func(c *Config) { c.Players = make([]Player, 17) },
		"seat 32":          func(c *Config) { c.Players[1].Seat = 32 },
		"no key":           func(c *Config) { c.Players[1].Key = transport.Key{} },
		"listed twice":     func(c *Config) { c.Players[1].Key = keyOf(0) },
		"cannot take":      func(c *Config) { c.Server = keyOf(1) },
		"rollback":         func(c *Config) { c.Server, c.Mode = keyOf(5), Rollback },
		"Join":             func(c *Config) { c.Join = true },
	} {
		c := Config{Match: "m", Players: []Player{{Seat: 0, Key: keyOf(0)}, {Seat: 1, Key: keyOf(1)}}}
		spoil(&c)
		if _, err := c.normalized(keyOf(0)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want it to say %q", err, says)
		}
	}
}
