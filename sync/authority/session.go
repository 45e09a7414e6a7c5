package authority

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/sync/internal/absence"
	"github.com/muster/muster/transport"
)

// maxReads bounds the messages that one Update takes, so that a flood cannot hold up a frame.
const maxReads = 4096

// A Session is one peer's part in a match. Its methods are safe for concurrent use, but must not be
// called from the Game or from Config's functions.
type Session struct {
	mesh    *transport.Mesh
	channel *transport.Channel
	began   time.Time
	ready   chan struct{}
	stop    context.CancelFunc
	stopped sync.WaitGroup
	timer   *time.Timer
	release func()

	mu      sync.Mutex
	schema  *schema
	server  *server // nil on a client
	client  *client // nil on a dedicated authority
	stats   Stats
	message transport.Message
	// The authority's own player is a client like any other, whose messages go through these.
	toServer, toClient [][]byte
	absence            absence.Watch
	reporter           reporter
	changesSeen        int64
	err                error
}

// Start takes part in a match, and returns at once in phase [Loading]. If the match is running
// already, this peer takes its seat again, joins or watches. Only the authority needs a game.
// The mesh is borrowed: close the session first. When ctx ends, the session leaves as Close does.
func Start(ctx context.Context, mesh *transport.Mesh, game Game, c Config) (*Session, error) {
	schema, err := newSchema(c)
	if err != nil {
		return nil, err
	}
	inCharge := c.Authority == mesh.Key()
	if inCharge && game == nil {
		return nil, errors.New("authority: this peer is the authority, so it needs a Game")
	}
	// Inputs and state updates repeat what matters by themselves. A snapshot of many datagrams
	// would seldom arrive whole without parity.
	options := transport.ChannelOptions{Delivery: transport.Unreliable, Priority: 3, Redundancy: transport.MaxRedundancy(0)}
	if inCharge && c.Mode == Snapshot {
		options.Redundancy = transport.MaxRedundancy(0.5)
	}
	channel, err := mesh.Open("authority/"+c.Match, options)
	if err != nil {
		return nil, err
	}
	s := &Session{
		mesh: mesh, channel: channel, schema: schema, began: time.Now(), release: mesh.Urgent(),
		ready: make(chan struct{}, 1),
	}
	if inCharge {
		s.server = newServer(schema, game, rand.Uint32()|1, &s.stats, func(to transport.Key, data []byte) { s.post(to, data, &s.toClient) })
	}
	if !inCharge || !c.Dedicated {
		s.client = newClient(schema, rand.Uint32(), &s.stats, func(data []byte) { s.post(c.Authority, data, &s.toServer) })
	}
	s.timer = time.AfterFunc(0, s.wake)
	ctx, s.stop = context.WithCancel(ctx)
	s.stopped.Go(func() {
		for {
			select {
			case <-channel.Ready():
				s.wake()
			case <-ctx.Done():
				s.leave()
				return
			}
		}
	})
	return s, nil
}

func (s *Session) post(to transport.Key, data []byte, local *[][]byte) {
	if to == s.mesh.Key() {
		*local = append(*local, slices.Clone(data))
	} else if s.channel.TrySend(to, data) != nil {
		s.stats.Unsent++
	}
}

func (s *Session) wake() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

// Ready receives when Update has something to do, for a caller with no frame loop.
func (s *Session) Ready() <-chan struct{} { return s.ready }

// Update takes what has arrived, runs the ticks that are due and sends what they produce. It never
// waits on the network. Nothing happens between calls, so call it on every frame or on [Session.Ready]:
// a player whose calls stop for 5 s is out of the game until they resume. An error is final.
func (s *Session) Update() (Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Since(s.began)
	if s.err == nil {
		s.watchSelf(now)
		s.receive(now)
		s.watchLinks(now)
		s.run(now)
	}
	return s.status(now), s.err
}

func (s *Session) receive(now time.Duration) {
	for range maxReads {
		switch m := &s.message; {
		case !s.channel.TryReceive(m):
			return
		case s.server != nil && (m.Seat != transport.NoSeat || s.server.seating.of(m.From) >= 0):
			p, _ := s.mesh.Peer(m.From)
			s.server.receive(now, sender{m.From, m.Seat, p.Spectator}, m.Data)
		case s.server == nil && m.From == s.schema.Authority:
			s.client.receive(now, m.Data)
		}
	}
	s.wake()
}

// watchLinks acts on what the mesh knows sooner than silence would tell.
func (s *Session) watchLinks(now time.Duration) {
	select {
	case <-s.mesh.Done():
		s.err = fmt.Errorf("%w: its mesh was closed", ErrClosed)
		return
	default:
	}
	if s.server == nil {
		if _, _, onPurpose := s.link(s.schema.Authority); onPurpose {
			s.client.lose("it has left")
		}
		return
	}
	for _, c := range slices.Backward(s.server.remotes) {
		p, down, onPurpose := s.link(c.key)
		if c.out.capacity = p.Health.AvailableRate; onPurpose || down && now-s.server.excused > dropAfter {
			s.server.forget(c.key, onPurpose)
		}
	}
}

// watchSelf keeps a silence from being held against the others while this computer is the one away.
// An authority with no network also holds the game still, for as long as its clients would wait for it.
func (s *Session) watchSelf(now time.Duration) {
	switch away := s.absence.Poll(now, s.mesh.Outage()); {
	case !away.Away, s.server != nil && s.schema.outOfPatience(away.Offline):
	case s.server == nil && away.Offline > absence.LongestWait && s.schema.outOfPatience(away.Offline):
		s.client.giveUp(fmt.Errorf("%w: %w", ErrAuthorityLost, absence.ErrOffline))
	default:
		if s.client != nil {
			s.client.excused = now
		}
		if s.server != nil {
			s.server.excuse(now, away.Ongoing)
		}
	}
}

func (s *Session) link(k transport.Key) (p transport.Peer, down, onPurpose bool) {
	p, known := s.mesh.Peer(k)
	down = k != s.mesh.Key() && (!known || p.State == transport.Down)
	_, goodbye := errors.AsType[*transport.GoodbyeError](p.Err)
	return p, down, down && goodbye
}

func (s *Session) run(now time.Duration) {
	next := now + time.Second
	if s.client != nil {
		s.client.update(now)
	}
	if s.server != nil {
		s.deliver(now)
		s.server.update(now)
		if len(s.toClient) > 0 {
			s.deliver(now)
			s.client.update(now)
			s.deliver(now)
		}
		if s.err = errors.Join(s.err, s.server.err); !s.server.done {
			next = s.server.deadline()
		}
	}
	if s.client != nil && !s.client.finished() {
		next = min(next, s.client.deadline(now))
	} else if s.client != nil && s.err == nil {
		s.err = s.client.err
	}
	s.timer.Reset(next - time.Since(s.began))
}

// deliver passes messages between the authority and its own player.
func (s *Session) deliver(now time.Duration) {
	for _, data := range s.toClient {
		s.client.receive(now, data)
	}
	s.toClient = s.toClient[:0]
	for _, data := range s.toServer {
		s.server.receive(now, sender{key: s.mesh.Key(), seat: s.mesh.Seat()}, data)
	}
	s.toServer = s.toServer[:0]
}

func (s *Session) status(now time.Duration) (status Status) {
	if s.client != nil {
		status = s.client.status(now)
	} else {
		b := &s.server.bulletin
		status.Status = b.status(s.server.world.frame)
		status.Shown = float64(status.Tick)
		status.Spectating, status.Status.Events = true, b.eventsAfter(s.changesSeen)
		if s.changesSeen = b.changeCount; b.phase == Over {
			status.Result = b.result(true)
		}
	}
	if s.server != nil && !s.server.done && status.Phase == Over {
		status.Phase, status.Result = Running, nil // the others still need it
	}
	status.Stats, status.Rollbacks, status.Discarded = s.stats, s.stats.Replayed, s.stats.Malformed+s.stats.Unsent
	s.reporter.report(&status.Status)
	return status
}

// Entities appends all that this peer can see, in ascending order of ID, as of the last Update.
// A dedicated authority sees nothing.
func (s *Session) Entities(dst []Sighting) []Sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		return dst
	}
	return s.client.sightings(dst)
}

// SetControl sets what the player is holding, until the next call. It is sampled once a tick and
// repeated in later packets, but a brief change can be missed: send a [Session.Command] for those.
func (s *Session) SetControl(data []byte) error {
	if len(data) > MaxControl {
		return fmt.Errorf("the control is %w: %d bytes, and the limit is %d", ErrTooLarge, len(data), MaxControl)
	}
	return s.play(func(c *client, _ time.Duration) error {
		c.setControl(data)
		return nil
	})
}

// Command sends an order for some of the player's entities, or with none, for the player as such.
// Commands are applied once and in order, unless the player is dropped while they are on the way.
// It returns [ErrNotPlaying] while loading, reconnecting or watching, and [ErrFull] if 256 are waiting.
func (s *Session) Command(entities []ID, data []byte) error {
	if len(data) > MaxCommand || len(entities) > MaxSubjects {
		return fmt.Errorf("the command is %w: %d bytes for %d entities, and the limits are %d and %d",
			ErrTooLarge, len(data), len(entities), MaxCommand, MaxSubjects)
	}
	return s.play(func(c *client, now time.Duration) error { return c.command(now, verbGame, entities, data) })
}

// SetPaused pauses or resumes the match for all. Any player may do either.
func (s *Session) SetPaused(paused bool) error {
	v := verbResume
	if paused {
		v = verbPause
	}
	return s.play(func(c *client, now time.Duration) error { return c.command(now, v, nil, nil) })
}

func (s *Session) play(do func(*client, time.Duration) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return fmt.Errorf("%w: %w", ErrNotPlaying, s.err)
	}
	if s.client == nil {
		return ErrNotPlaying
	}
	err := do(s.client, time.Since(s.began))
	if s.client.predictor.stale {
		s.reporter.input = true
		s.wake()
	}
	return err
}

// Close leaves the match. On the authority that ends it for everyone.
func (s *Session) Close() error {
	s.stop()
	s.stopped.Wait()
	return nil
}

// leave says goodbye and gives up the channel.
func (s *Session) leave() {
	s.mu.Lock()
	if s.server != nil {
		s.server.close()
	} else {
		s.client.close()
	}
	s.err = cmp.Or(s.err, ErrClosed)
	s.timer.Stop()
	s.mu.Unlock()
	s.wake()
	s.release()
	_ = s.channel.Close() // fails only if the mesh has closed it already
}
