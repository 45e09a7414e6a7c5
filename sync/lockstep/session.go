package lockstep

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/desync"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	// updateBudget is how long one Update runs ticks: enough to catch up quickly, at a frame rate that still shows progress.
	updateBudget = 25 * time.Millisecond
	// partingWait is how long Close waits for the others to hear the goodbye.
	partingWait = time.Second
)

// A Session is one peer's part in a match. Its methods are safe for concurrent use.
//
// It has a goroutine of its own that keeps input flowing, so the others play on for up to a minute
// while Update is not being called. The Game is touched only inside Start and Update.
type Session struct {
	began time.Time
	ready chan struct{}
	wake  chan struct{} // tells the loop that its deadline has moved
	stop  context.CancelFunc
	done  sync.WaitGroup

	running sync.Mutex // held while the Game runs; taken before mu
	runner  *runner

	mu       sync.Mutex
	node     *node
	channels *channels
	disk     *disk
	local    localInput
	reached  wire.Frame // by the runner, guesses included
	shown    statusKey  // as of the last Update
}

// A statusKey is what, besides ticks and events, is worth an Update.
type statusKey struct {
	phase   Phase
	waiting wire.Seats
	ended   bool
}

// Start begins a match, and returns at once in phase [Loading]. The game must be in its initial state.
//
// If the match turns out to be running already, a player gets their seat back and anyone else watches.
// The mesh is borrowed: close the Session first. When ctx ends, the Session says goodbye as Close does.
func Start(ctx context.Context, mesh *transport.Mesh, game Game, c Config) (*Session, error) {
	c, err := c.normalized(mesh.Key())
	if err != nil {
		return nil, err
	}
	s := &Session{local: localInput{players: c.LocalPlayers}, began: time.Now(), ready: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
	if s.runner, err = newRunner(game, c); err != nil {
		return nil, err
	}
	if s.channels, err = openChannels(mesh, c.Match); err != nil {
		return nil, fmt.Errorf("lockstep: joining match %q: %w", c.Match, err)
	}
	s.disk = newDisk(c, mesh.Key())
	s.node = newNode(c, mesh.Key(), rand.Uint64(), s.disk.wanted(), append([]wire.Frame{s.runner.confirmed}, s.disk.loadSnapshots()...)...)

	ctx, s.stop = context.WithCancel(ctx)
	s.done.Go(func() { s.loop(ctx) })
	s.done.Go(s.keepRecords)
	signal(s.ready)
	return s, nil
}

// Submit gives this player's input: orders to apply once or, with [Config.Held], the state from now on.
// It copies the input. Orders given while loading, paused or reconnecting wait until the match runs.
func (s *Session) Submit(input []byte) error { return s.SubmitFor(0, input) }

// SubmitFor is Submit for one of the [Config.LocalPlayers] at this computer, from 0, who share its [MaxInput] equally.
func (s *Session) SubmitFor(local int, input []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, err := s.local.pack(local, input, s.runner.held)
	if err != nil {
		return err
	}
	return s.node.submit(data, s.runner.held)
}

// SetPaused pauses the match for everyone, or resumes it, whoever paused it.
func (s *Session) SetPaused(paused bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if paused {
		return s.node.perform(wire.ActPause)
	}
	return s.node.perform(wire.ActResume)
}

// Surrender puts this player in [Step.Surrendered]. What that means is up to the Game: the player stays in the match.
func (s *Session) Surrender() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.node.perform(wire.ActSurrender)
}

// Stop ends the match for everyone at one tick, with [Result.Stopped]. It can go on later from [Session.Checkpoint].
func (s *Session) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.node.perform(wire.ActStop)
}

// Fork stops [Reconnecting] and plays on without the majority, for good, with whoever is still linked.
// It does nothing in another phase, with a Server, or while a member of the majority can still be reached.
func (s *Session) Fork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.node.chooseFork()
}

// Ready receives when Update has something to do. It is for programs that have no frame loop.
func (s *Session) Ready() <-chan struct{} { return s.ready }

// Update runs the ticks that are due and reports on the match. It never waits for the network,
// and leaves a long backlog to later calls. An error is final; the Status that comes with it is still valid.
func (s *Session) Update() (Status, error) {
	s.running.Lock()
	defer s.running.Unlock()

	s.mu.Lock()
	s.advance()
	w := s.node.takeWork()
	s.mu.Unlock()

	start := time.Now()
	o := s.runner.run(w, func() bool { return time.Since(start) >= updateBudget })

	status, reports, err := s.afterWork(o)
	for _, r := range reports {
		status.Events = append(status.Events, s.disk.saveReport(r)...)
	}
	return status, err
}

func (s *Session) afterWork(o outcome) (status Status, reports []desync.Report, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.node
	n.now = time.Since(s.began)
	n.finishWork(o)
	changed := s.reached.State == nil || s.reached.At != s.runner.current().At || s.reached.Checksum != s.runner.current().Checksum
	s.reached = *s.runner.current()
	s.advance()

	status = n.status(s.runner.current())
	status.Rollbacks = s.runner.rollbacks
	status.Events, n.events = n.events, nil
	if status.Result != nil && !s.disk.closed {
		status.Phase, status.Result = Running, nil // for the moment that the replay takes to finish
	} else if status.Result != nil {
		result := *status.Result
		result.Replay, status.Result = s.disk.finished, &result
	}
	status.Changed = changed || status.Phase != s.shown.phase
	s.shown = s.statusKey()
	select {
	case <-s.ready:
	default:
	}
	s.prompt()
	return status, n.auditor.TakeReports(), n.ending.err
}

// Close says goodbye, finishes the replay, and waits for at most a second until the others have what they need.
func (s *Session) Close() error {
	s.stop()
	s.done.Wait()
	return nil
}

// advance lets the node do what is due, and sends what it has to say. The caller holds mu.
func (s *Session) advance() {
	n := s.node
	n.now = time.Since(s.began)
	n.noteAbsence(s.channels.absence.Poll(n.now, s.channels.mesh.Outage()))
	n.advance(n.now)
	s.channels.deliver(n)
	if n.frames.HasUnwritten() || n.ending.left || n.ending.result != nil {
		signal(s.disk.wake)
	}
	if n.deadline() < s.channels.wakeAt-time.Millisecond {
		signal(s.wake)
	}
}

func (s *Session) statusKey() statusKey {
	n := s.node
	return statusKey{n.phase(), n.waiting(), n.ending.err != nil || s.disk.closed}
}

// prompt signals Ready if an Update would do or show something. The caller holds mu.
func (s *Session) prompt() {
	n := s.node
	if n.ending.err == nil && n.hasWork(&s.reached) || len(n.events) > 0 || n.auditor.HasReports() || s.statusKey() != s.shown {
		signal(s.ready)
	}
}

func (s *Session) loop(ctx context.Context) {
	c := s.channels
	defer c.close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	cancelled, meshDone := ctx.Done(), c.mesh.Done()
	var giveUp <-chan time.Time
	for {
		closing := false
		select {
		case <-cancelled:
			closing, cancelled = true, nil
		case <-meshDone:
			closing, meshDone = true, nil
		case <-giveUp:
			return
		case <-timer.C:
		case <-s.wake:
		case <-c.peersChanged:
			c.peersChanged = nil
		case <-c.open[wire.ChannelTick].Ready():
		case <-c.open[wire.ChannelControl].Ready():
		case <-c.open[wire.ChannelSums].Ready():
		case <-c.open[wire.ChannelBulk].Ready():
		}
		wait, left, parted := s.turn(closing)
		if parted || meshDone == nil {
			return
		}
		if left && giveUp == nil {
			giveUp = time.After(partingWait)
		}
		timer.Reset(wait)
	}
}

// turn is one pass of the loop. It returns how long to sleep, and how far the goodbye has come.
func (s *Session) turn(closing bool) (wait time.Duration, left, parted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.node
	n.now = time.Since(s.began)
	s.channels.collect(n)
	if closing {
		n.fail(ErrClosed)
	}
	s.channels.wakeAt = 0
	s.advance()
	s.prompt()
	s.channels.wakeAt = n.deadline()
	return s.channels.wakeAt - n.now, n.ending.left, n.ending.left && n.roster.Parted()
}

// keepRecords writes settled frames to disk, away from both the game and the network.
func (s *Session) keepRecords() {
	overrun := false
	for range s.disk.wake {
		s.mu.Lock()
		n := s.node
		result := n.ending.result
		frames, whole := n.frames.TakeUnwritten()
		last := n.ending.left || result != nil
		s.mu.Unlock()

		warnings := s.disk.write(frames)
		if !whole && !overrun && s.disk.wanted() {
			overrun, warnings = true, append(warnings, errors.New("the disk is too slow, so the rest of the match is not recorded"))
		}
		finished := ""
		if last {
			if !whole {
				result = nil
			}
			var err error
			if finished, err = s.disk.finish(result); err != nil {
				warnings = append(warnings, err)
			}
		}

		s.mu.Lock()
		for _, err := range warnings {
			n.notify(EventWarning, err)
		}
		s.disk.closed, s.disk.finished = last, finished
		s.prompt()
		s.mu.Unlock()
		if last {
			return
		}
	}
}

// signal leaves a token in a channel that has room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
