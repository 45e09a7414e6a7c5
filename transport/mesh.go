package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/transport/internal/admission"
	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/link"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/relay"
	"github.com/muster/muster/transport/internal/schedule"
)

// A Mesh is one player's links to all the others. It is safe for concurrent use.
type Mesh struct {
	config   Config
	log      *slog.Logger
	life     context.Context // ends when the mesh is closed
	end      context.CancelFunc
	workers  sync.WaitGroup
	closed   sync.Once
	requests chan *Request

	// One lock guards everything below, and all that it leads to. Nothing blocks under it.
	mu      lock
	closing bool
	timer   timer
	stats   Stats

	// The protocols, which the mesh feeds with packets and the time.
	paths    *path.Table
	gate     *admission.Gate
	dialer   *admission.Dialer
	watchdog watchdog

	// What it does their input and output with.
	sockets  *sockets
	relays   *relay.Pool
	signals  *signaler
	gatherer *gatherer

	roster
	dials    map[*admission.Attempt]*dial
	queries  map[handshake.Nonce]*query
	channels map[string]*Channel
	memory   *link.Budget
	packet   [readSize]byte // scratch space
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
	conn, err := c.listen(uint16(c.Port))
	if err != nil && c.Port != 0 {
		c.Logger.Debug("falling back to a free port", "wanted", c.Port, "error", err)
		conn, err = c.listen(0)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open a UDP port; check that this program may use the network: %w", err)
	}
	c.Port = int(conn.LocalAddr().Port())
	now := time.Now()
	m := &Mesh{
		config: c, log: c.Logger, requests: make(chan *Request, requestQueue),
		timer: timer{Timer: time.NewTimer(0)}, watchdog: watchdog{beat: now, heard: now},
		roster: roster{peers: map[Key]*peer{}, byFinder: map[*path.Finder]*peer{}, seat: NoSeat},
		dials:  map[*admission.Attempt]*dial{}, queries: map[handshake.Nonce]*query{},
		channels: map[string]*Channel{}, memory: link.NewBudget(), signals: &signaler{queues: map[path.Mailbox][][]byte{}},
	}
	m.life, m.end = context.WithCancel(context.Background())
	m.mu.release = m.release
	m.paths = path.NewTable(now, path.Config{
		Key: m.Key(), Bind: c.Bind, Port: uint16(c.Port), LANOnly: c.LANOnly, NoRelay: c.NoRelay, Timeout: c.Timeout,
		AllocationFor: func(peer netip.AddrPort, web bool) path.Allocation {
			if a := m.relays.For(peer, web); a != nil {
				return a
			}
			return nil
		},
	})
	m.timer.alarm, m.timer.relays = m.paths.Alarm(), m.paths.Alarm()
	m.gate = admission.NewGate(admission.Self{Static: handshake.Static{Secret: c.Identity.secret, Public: m.Key()}, App: c.App, Rules: c.Rules}, m.paths)
	m.dialer = admission.NewDialer(m.gate)
	m.sockets = &sockets{
		config: &m.config, lock: &m.mu, workers: &m.workers, receive: m.receiveDatagram,
		main: conn, fresh: map[path.SocketID]netio.UDPConn{}, writer: writer{stalled: map[netip.Addr]schedule.Retry{}},
	}
	m.relays = relay.NewPool(relay.Owner{
		Network: c.Network, Bind: c.Bind, Log: m.log, Lock: &m.mu,
		Send: func(message []byte, to netip.AddrPort) { m.sockets.write(path.UDP(to), message, 0) },
		Receive: func(now time.Time, at *relay.Allocation, from netip.AddrPort, packet []byte) {
			m.receive(now, path.Endpoint{Allocation: at, Addr: from}, packet)
		},
		Wake: func() { m.timer.relays.At(time.Now()) },
	})
	m.gatherer = &gatherer{config: &m.config, conn: conn, life: m.life, lock: &m.mu, workers: &m.workers, local: m.paths.Local}
	m.gatherer.start()
	m.SetServers(c.Servers)
	m.sockets.read(path.MainSocket, conn)
	m.workers.Go(m.keepTime)
	return m, nil
}

func (c *Config) listen(port uint16) (netio.UDPConn, error) {
	return netio.Of(c.Network).ListenUDP(netip.AddrPortFrom(c.Bind, port), netio.UDPOptions{})
}

// Key returns this player's key.
func (m *Mesh) Key() Key { return m.config.Identity.key }

// Port returns the UDP port that the mesh listens on.
func (m *Mesh) Port() int { return m.config.Port }

// Done is closed when the mesh is.
func (m *Mesh) Done() <-chan struct{} { return m.life.Done() }

// Stats returns the mesh's counters.
func (m *Mesh) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	s, paths := m.stats, m.paths.Counts
	s.Relayed, s.RateLimited, s.SendErrors = paths.Relayed, paths.RateLimited+m.gate.RateLimited(), m.sockets.failed
	s.Overflow += paths.Overflow + m.sockets.dropped
	return s
}

// Close waits up to a second for reliable messages to be delivered, says goodbye to every peer, and
// stops the mesh's goroutines. It does not wait for a signal callback that is still running.
func (m *Mesh) Close() error {
	m.closed.Do(func() {
		const poll = 5 * time.Millisecond
		m.mu.Lock()
		m.closing = true
		for end := time.Now().Add(flushTime); slices.ContainsFunc(m.all, (*peer).unflushed) && time.Now().Before(end); {
			m.mu.Unlock()
			wait.Sleep(m.life, poll)
			m.mu.Lock()
		}
		// A goodbye that is relayed must pass before the relay's own.
		for _, relayed := range []bool{true, false} {
			for _, p := range slices.Clone(m.all) {
				if active := p.active(); relayed == (active != nil && active.Kind() == path.PlayerRelay) {
					p.sayGoodbye(time.Now())
				}
			}
		}
		for a := range m.dials {
			m.endAttempt(a, ErrClosed)
		}
		m.relays.Close()
		m.paths.Drain(m.perform)
		m.sockets.closeAll()
		m.signals.use(nil)
		m.end()
		m.gatherer.changed.Notify()
		m.changed.Notify()
		m.mu.Unlock()
		m.workers.Wait()
		m.relays.Wait()
	})
	return nil
}

// count adds a dropped packet to the statistics.
func (m *Mesh) count(err error) {
	switch {
	case err == nil:
	case errors.Is(err, handshake.ErrMalformed), errors.Is(err, punch.ErrMalformed):
		m.stats.Malformed++
	case errors.Is(err, handshake.ErrReplayed), errors.Is(err, link.ErrReplayed):
		m.stats.Replayed++
	default:
		m.stats.Unauthentic++
	}
}
