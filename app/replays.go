package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/app/skirmish"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/lockstep"
	"github.com/muster/muster/sync/replay"
	"github.com/muster/muster/transport"
)

const (
	// playbackStep is shorter than a frame, so that the window never draws a stale tick.
	playbackStep = 10 * time.Millisecond
	// The speeds between which a replay can still be followed.
	minSpeed, maxSpeed = 0.125, 32
)

// A ReplayInfo describes a recorded match.
type ReplayInfo struct {
	Path     string
	Started  time.Time
	Players  []string
	Mode     Mode
	Length   time.Duration
	Complete bool  // false if it was cut short
	Err      error // why it cannot be played
}

// replayPath sorts by time. The key parts two players who share a home folder,
// and one who comes back after a crash goes on with the same recording.
func (p *Profile) replayPath(m lobby.Match) string {
	key := p.self.Identity().Key()
	suffix := fmt.Sprintf("-%.8s-%x%s", m.ID, key[:2], replay.Extension)
	name := time.Now().Format("2006-01-02-150405") + suffix
	if m.Late {
		entries, _ := os.ReadDir(p.dir.Replays()) // with no folder, there is no earlier recording
		slices.Reverse(entries)                   // a saved match has a recording for each time that it went on
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), suffix) }); i >= 0 {
			name = entries[i].Name()
		}
	}
	return filepath.Join(p.dir.Replays(), name)
}

// Replays lists and plays the recorded matches.
type Replays struct {
	activities *activities
	dir        home.Dir
}

// List fills View.Replays, newest first.
func (r Replays) List() {
	r.activities.board.background(func() {
		entries, err := os.ReadDir(r.dir.Replays())
		if !errors.Is(err, fs.ErrNotExist) {
			r.activities.board.problem(err)
		}
		var list []ReplayInfo
		for _, e := range slices.Backward(entries) {
			if filepath.Ext(e.Name()) == replay.Extension && r.activities.board.ctx.Err() == nil {
				list = append(list, describeReplay(filepath.Join(r.dir.Replays(), e.Name())))
			}
		}
		r.activities.board.update(func(v *View) { v.Replays = list })
	})
}

func describeReplay(path string) ReplayInfo {
	info, err := replay.Stat(path)
	if err != nil {
		return ReplayInfo{Path: path, Err: err}
	}
	r := ReplayInfo{
		Path: path, Started: info.Started, Mode: Mode(info.Mode.String()), Complete: info.Complete,
		Length: clock.Rate(info.TickRate).Duration(info.Ticks - info.First),
	}
	for _, p := range info.Players {
		r.Players = append(r.Players, text.Name(p.Name))
	}
	return r
}

func openReplay(path string) (p *replay.Player, game *skirmish.Game, err error) {
	p, err = replay.Open(path, skirmish.Rules, func(info replay.Info) (lockstep.Game, error) {
		r, err := parseRecipe(info.Settings)
		if err == nil {
			game, err = r.game()
		}
		return game, err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no replay at %s; recorded matches are in the replays folder of Muster's home", path)
	}
	return p, game, err
}

// VerifyReplay plays a replay through as fast as it can, and checks its
// checksums. One that is not complete was cut short, and was played to the cut.
func VerifyReplay(path string) (ended Ended, complete bool, err error) {
	p, game, err := openReplay(path)
	if err != nil {
		return Ended{}, false, err
	}
	defer p.Close()
	checksum, err := p.Verify()
	result := lockstep.Result{Ticks: p.Tick(), Checksum: checksum, Forked: p.Info().Forked, Replay: path}
	return Ended{Result{Result: result}, game.View(transport.NoSeat).Outcome()}, p.Info().Complete, err
}

// controls are how the player wants a replay to run. A newer one replaces an
// older one, so dragging the seek bar queues nothing.
type controls struct {
	paused  bool
	speed   float64
	seeking bool
	seekTo  clock.Tick
}

type playback struct {
	mu      sync.Mutex
	pending controls
}

func (a *activities) steer(change func(*controls)) {
	if p := a.current().playback.Load(); p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		change(&p.pending)
	}
}

func (p *playback) take() controls {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.pending
	p.pending.seeking = false
	return w
}

// SetSpeed sets how many times faster than life the replay runs.
func (r Replays) SetSpeed(speed float64) {
	r.activities.steer(func(w *controls) { w.speed = min(max(speed, minSpeed), maxSpeed) })
}

// Seek moves the replay to a tick.
func (r Replays) Seek(to clock.Tick) {
	r.activities.steer(func(w *controls) { w.seeking, w.seekTo = true, to })
}

// Watch plays a replay.
func (r Replays) Watch(path string) {
	r.activities.begin(Connecting, Attempt{Step: "Opening the replay"}, func(ctx context.Context, act *activity) {
		p, game, err := openReplay(path)
		if err == nil {
			defer p.Close()
			if !p.Info().Complete {
				r.activities.board.notify(Notice{Text: "This replay was cut short. It plays up to the cut."})
			}
			err = act.watch(ctx, p, game)
		}
		act.fail(ctx, err)
	})
}

func (act *activity) watch(ctx context.Context, p *replay.Player, game *skirmish.Game) error {
	control := &playback{pending: controls{speed: 1}}
	act.playback.Store(control)
	ticker := time.NewTicker(playbackStep)
	defer ticker.Stop()
	var (
		world         *skirmish.View
		drawn         clock.Tick
		was           controls
		last, shownAt = time.Now(), time.Time{}
	)
	for {
		w := control.take()
		p.SetPaused(w.paused)
		p.SetSpeed(w.speed)
		if w.seeking {
			if err := p.Seek(w.seekTo); err != nil {
				return err
			}
			last = time.Now()
		}
		now := time.Now()
		alpha, err := p.Update(now.Sub(last))
		if err != nil {
			return err
		}
		if world == nil || p.Tick() != drawn {
			world, drawn = game.View(transport.NoSeat), p.Tick()
		}
		shown := replayMatch(p, w)
		frame := timedFrame{Frame: Frame{world, alpha}, at: now}
		if shown.Phase == lockstep.Running {
			frame.ticksPerSecond = w.speed * float64(shown.TickHz)
		}
		act.frame.Store(&frame)
		if w != was || now.Sub(shownAt) >= showEvery {
			shownAt = now
			act.update(func(v *View) { v.Stage, v.Match = Replaying, &shown })
		}
		was, last = w, now
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}

func replayMatch(p *replay.Player, w controls) Match {
	info := p.Info()
	m := Match{
		Mode: Mode(info.Mode.String()), Phase: lockstep.Running, Forked: info.Forked, Spectating: true,
		Tick: p.Tick(), TickHz: info.TickRate, First: info.First, Length: info.Ticks, Speed: w.speed,
	}
	if w.paused {
		m.Phase = lockstep.Paused
	} else if m.Tick >= m.Length {
		m.Phase = lockstep.Over
	}
	return m
}
