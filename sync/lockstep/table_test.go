package lockstep

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A table is real Sessions on real meshes, on a simulated internet. It Incarnations in a synctest bubble.
type table struct {
	*meshtest.Group
	t   *testing.T
	cfg Config
	dir string
}

// A sitter plays at a table on a goroutine of its own, giving five orders a second.
type sitter struct {
	*Session
	game *tally
	done chan struct{}

	mu     sync.Mutex
	status Status
	events []Event
	phases map[Phase]bool
	err    error
}

// fiftyMilliseconds puts two sites that far apart, there and back.
func fiftyMilliseconds(loss float64) simnet.Link {
	return simnet.Link{Delay: 12500 * time.Microsecond, Loss: loss / 2}
}

// newTable links the given number of meshes, and seats them all unless cfg has Players.
func newTable(t *testing.T, meshes int, o meshtest.Options, cfg Config) *table {
	tb := &table{Group: meshtest.Linked(t, meshes, o), t: t, cfg: cfg, dir: t.TempDir()}
	tb.cfg.Match, tb.cfg.Rules = "test", "1"
	for i, m := range tb.Members {
		if o.Star && i == 0 {
			tb.cfg.Server = m.Key
		} else {
			tb.cfg.Players = append(tb.cfg.Players, Player{Seat: m.Seat, Key: m.Key, Name: fmt.Sprint("P", i)})
		}
	}
	return tb
}

func (tb *table) home(i int) string { return filepath.Join(tb.dir, fmt.Sprint(i)) }

// sit starts a player, who closes its session and its mesh the moment that it has a result or an error.
func (tb *table) sit(i int, changes ...func(*Config, *tally)) *sitter {
	tb.t.Helper()
	s, cfg, mesh := &sitter{game: newTally(), done: make(chan struct{}), phases: map[Phase]bool{}}, tb.cfg, tb.Meshes[i]
	for _, change := range changes {
		change(&cfg, s.game)
	}
	var err error
	if s.Session, err = Start(tb.t.Context(), mesh, s.game, cfg); err != nil {
		tb.t.Fatal(err)
	}
	go s.play(mesh)
	tb.t.Cleanup(func() { <-s.done })
	return s
}

func (tb *table) sitAll(changes ...func(*Config, *tally)) []*sitter {
	var all []*sitter
	for i := range tb.Meshes {
		all = append(all, tb.sit(i, changes...))
	}
	return all
}

func (s *sitter) play(mesh *transport.Mesh) {
	defer close(s.done)
	defer mesh.Close()
	defer s.Close()
	var ordered time.Time
	for range s.Ready() {
		if now := time.Now(); now.Sub(ordered) >= 200*time.Millisecond {
			ordered = now
			_ = s.Submit(order(uint32(now.UnixMilli()/10%1e9), 16)) // a spectator's are refused
		}
		status, err := s.Update()
		s.mu.Lock()
		s.status, s.err, s.events, s.phases[status.Phase] = status, err, append(s.events, status.Events...), true
		s.mu.Unlock()
		if err != nil || status.Phase == Over {
			return
		}
	}
}

func (s *sitter) now() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// wait returns the sitter's error once it has finished.
func (s *sitter) wait(t *testing.T) error {
	t.Helper()
	select {
	case <-s.done:
	case <-time.After(5 * time.Minute):
		t.Fatalf("the match hangs: %+v", s.now())
	}
	return s.err
}

// agree waits for everyone's result, and returns it if they are all the same.
func agree(t *testing.T, sitters ...*sitter) Result {
	t.Helper()
	for i, s := range sitters {
		if err := s.wait(t); err != nil {
			t.Fatalf("player %d: %v", i, err)
		}
		if got, want := s.status.Result, sitters[0].status.Result; got.Ticks != want.Ticks || got.Checksum != want.Checksum || got.Forked != want.Forked {
			t.Fatalf("player %d has %+v, and player 0 %+v", i, *got, *want)
		}
	}
	return *sitters[0].status.Result
}

func eachMode(t *testing.T, test func(*testing.T, Mode)) {
	for _, mode := range []Mode{Strict, Bucket, Rollback} {
		t.Run(mode.String(), func(t *testing.T) { test(t, mode) })
	}
}

func eventsOf(events []Event, kind EventKind) []Event {
	var found []Event
	for _, e := range events {
		if e.Kind == kind {
			found = append(found, e)
		}
	}
	return found
}
