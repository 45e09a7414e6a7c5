package transport

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/link"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/relay"
)

// A Mesh is one player's links to all the others. It is safe for concurrent use.
type Mesh struct {
	config  Config
	static  handshake.Static
	network netio.Network
	log     *slog.Logger
	born    time.Time
	main    *socket

	life    context.Context // ends when the mesh is closed
	end     context.CancelFunc
	workers sync.WaitGroup
	closed  sync.Once

	// One lock guards everything below, and all that it leads to. Whoever holds it does the work that
	// follows, socket writes included, so no packet waits for another goroutine. Nothing blocks under it.
	mu      sync.Mutex
	closing bool
	timer   *time.Timer
	armed   time.Time // when the timer fires; zero if it is not running

	peers    map[Key]*peer
	all      []*peer // peers, and those that are saying goodbye
	sessions map[handshake.SessionID]*peer
	sources  map[way]*route // whose data arrives by each way
	attempts []*attempt
	serial   handshake.Serial
	seat     Seat
	changed  beacon // for Peers
	urgent   int
	watchdog watchdog
	signaler func(Key, []byte)
	onSignal func(Signal)

	door    door
	queries map[handshake.Nonce]*query
	info    []byte
	self    self
	sockets map[*socket]struct{}

	relays    *relay.Pool
	relaysDue time.Time

	channels map[string]*Channel
	memory   *link.Budget
	flows    punch.Budget
	stats    Stats

	simulator simulator
	batch     batch

	rng  *rand.Rand
	salt maphash.Seed
	// Scratch space for a packet, a control message, and the frame round a relayed packet.
	packet, message, frame []byte
}

// Listen opens a mesh. It returns at once, and learns its public address in the background; see
// [Mesh.Gather]. The mesh lives until [Mesh.Close], whatever becomes of ctx.
func Listen(ctx context.Context, c Config) (*Mesh, error) {
	c, err := c.withDefaults()
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m := &Mesh{
		config: c, static: handshake.Static{Secret: c.Identity.secret, Public: c.Identity.key},
		network: netio.Of(c.Network), log: c.Logger, born: time.Now(),
		peers: map[Key]*peer{}, sessions: map[handshake.SessionID]*peer{}, sources: map[way]*route{},
		serial: handshake.Serial{Instance: rand.Uint32()}, seat: NoSeat,
		door: newDoor(), queries: map[handshake.Nonce]*query{}, sockets: map[*socket]struct{}{},
		channels: map[string]*Channel{}, memory: link.NewBudget(),
		rng: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), salt: maphash.MakeSeed(),
		packet: make([]byte, 0, readSize), message: make([]byte, 0, readSize), frame: make([]byte, 0, readSize),
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.main, err = m.openSocket(uint16(c.Port)); err != nil && c.Port != 0 {
		m.log.Debug("falling back to a free port", "wanted", c.Port, "error", err)
		m.main, err = m.openSocket(0)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open a UDP port; check that this program may use the network: %w", err)
	}
	m.life, m.end = context.WithCancel(context.Background())
	m.timer, m.watchdog = time.NewTimer(0), watchdog{beat: m.born, heard: m.born}
	m.relays = m.newRelays()
	m.startGathering(m.born)
	m.workers.Go(m.keepTime)
	return m, nil
}

// Key returns this player's key.
func (m *Mesh) Key() Key { return m.static.Public }

// Port returns the UDP port that the mesh listens on.
func (m *Mesh) Port() int { return int(m.main.conn.LocalAddr().Port()) }

// Done is closed when the mesh is.
func (m *Mesh) Done() <-chan struct{} { return m.life.Done() }

// Stats returns the mesh's counters.
func (m *Mesh) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stats
}

// Close waits up to a second for reliable messages to be delivered, says goodbye to every peer, and
// stops the mesh's goroutines. It does not wait for a signal callback that is still running.
func (m *Mesh) Close() error {
	m.closed.Do(func() {
		m.awaitFlush()
		m.mu.Lock()
		now := time.Now()
		// A goodbye that is relayed must pass before the relay's own.
		for _, relayed := range []bool{true, false} {
			for _, p := range slices.Clone(m.all) {
				if p.relayed() == relayed {
					p.sayGoodbye(now)
				}
			}
		}
		for _, a := range slices.Clone(m.attempts) {
			a.finish(ErrClosed)
		}
		m.relays.Close()
		m.self.changed.fire()
		for s := range m.sockets {
			s.close()
		}
		m.end()
		m.changed.fire()
		m.mu.Unlock()
		m.workers.Wait()
		m.relays.Wait()
	})
	return nil
}

// awaitFlush turns away new work, and waits until each link has delivered what it holds or has had its time.
func (m *Mesh) awaitFlush() {
	const poll = 5 * time.Millisecond
	for deadline := time.Now().Add(flushTime); ; time.Sleep(poll) {
		m.mu.Lock()
		m.closing = true
		busy := slices.ContainsFunc(m.all, (*peer).unflushed)
		m.mu.Unlock()
		if !busy || !time.Now().Before(deadline) {
			return
		}
	}
}

// keepTime does whatever falls due.
func (m *Mesh) keepTime() {
	defer m.timer.Stop()
	var peers []*peer
	for {
		select {
		case <-m.life.Done():
			return
		case <-m.timer.C:
		}
		netio.Awake(m.life, m.config.Network)
		m.mu.Lock()
		if now := time.Now(); m.life.Err() == nil {
			m.armed = time.Time{}
			m.watchSelf(now)
			m.releaseHeld(now)
			m.gather(now)
			if m.due(now, m.relaysDue) {
				m.keepRelays(now)
			}
			for _, a := range slices.Clone(m.attempts) {
				a.advance(now)
			}
			peers = append(peers[:0], m.all...)
			for _, p := range peers {
				if m.due(now, p.due) {
					p.maintain(now)
				}
				if p.link != nil && p.active != nil && m.due(now, p.link.Deadline()) {
					p.flush(now)
				}
			}
		}
		m.mu.Unlock()
	}
}

// wakeAt makes sure that keepTime runs no later than t. The zero time is never.
func (m *Mesh) wakeAt(t time.Time) {
	if !t.IsZero() && (m.armed.IsZero() || t.Before(m.armed)) {
		m.armed = t
		m.timer.Reset(time.Until(t))
	}
}

// due reports whether t has come, and otherwise arranges to wake when it does. The zero time is never.
func (m *Mesh) due(now, t time.Time) bool {
	if t.IsZero() || t.After(now) {
		m.wakeAt(t)
		return false
	}
	return true
}

// count adds a dropped packet to the statistics.
func (m *Mesh) count(err error) {
	switch {
	case errors.Is(err, handshake.ErrMalformed), errors.Is(err, punch.ErrMalformed):
		m.stats.Malformed++
	case errors.Is(err, handshake.ErrReplayed), errors.Is(err, link.ErrReplayed):
		m.stats.Replayed++
	default:
		m.stats.Unauthentic++
	}
}

// nearby reports whether a is on this computer, or on a network that it reaches without the internet.
func (m *Mesh) nearby(a netip.Addr) bool {
	if a.IsLoopback() || a.IsPrivate() || a.IsLinkLocalUnicast() {
		return true
	}
	_, onLink := netio.OnLink(m.self.interfaces, a)
	return onLink
}

// onLink reports whether a is this computer or a neighbour. Some routers put their own address on what they
// forward from the internet, and a server's subnet on the internet holds strangers.
func (m *Mesh) onLink(a netip.Addr) bool {
	_, onLink := netio.OnLink(m.self.interfaces, a)
	return netio.IsLocal(m.self.interfaces, a) || onLink && a != m.self.gateway && (a.Is6() || !netio.IsPublic(a))
}

// A beacon tells any number of waiters that something changed. The zero beacon is ready for use.
type beacon struct{ c chan struct{} }

func (b *beacon) wait() <-chan struct{} {
	if b.c == nil {
		b.c = make(chan struct{})
	}
	return b.c
}

func (b *beacon) fire() {
	if b.c != nil {
		close(b.c)
		b.c = nil
	}
}

// A backoff spaces out the repeats of something that may be lost. The zero backoff is due at once.
type backoff struct {
	next time.Time
	wait time.Duration
}

// ready reports whether it is time for a repeat, and if so doubles the wait, within the bounds.
func (b *backoff) ready(now time.Time, least, most time.Duration) bool {
	if b.next.After(now) {
		return false
	}
	b.wait = min(max(2*b.wait, least), most)
	b.next = now.Add(b.wait)
	return true
}
