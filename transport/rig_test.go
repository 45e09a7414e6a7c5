package transport_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/server"
	"github.com/muster/muster/server/relay"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// wan puts two sites 50 ms of round trip apart.
var wan = simnet.Link{Delay: 12500 * time.Microsecond}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listen opens a mesh on a simulated host. Its log shows if the test fails.
func listen(t *testing.T, h *simnet.Host, c transport.Config) *transport.Mesh {
	t.Helper()
	if c.Identity.IsZero() {
		c.Identity = transport.NewIdentity()
	}
	c.Network = h.Network()
	c.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})).With("at", c.Identity.Key().Short())
	m, err := transport.Listen(t.Context(), c)
	must(t, err)
	t.Cleanup(func() { m.Close() })
	return m
}

func openAll(t *testing.T, meshes ...*transport.Mesh) []*transport.Channel {
	t.Helper()
	var channels []*transport.Channel
	for _, m := range meshes {
		c, err := m.Open("test", transport.ChannelOptions{})
		must(t, err)
		channels = append(channels, c)
	}
	return channels
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func receive(t *testing.T, c *transport.Channel) transport.Message {
	t.Helper()
	var m transport.Message
	must(t, c.Receive(within(t, time.Minute), &m))
	return m
}

// await returns the peer once it passes the test, relying on Peers to signal every change.
func await(t *testing.T, m *transport.Mesh, k transport.Key, limit time.Duration, ok func(transport.Peer) bool) transport.Peer {
	t.Helper()
	for timeout := time.After(limit); ; {
		_, changed := m.Peers()
		p, listed := m.Peer(k)
		if listed && ok(p) {
			return p
		}
		select {
		case <-changed:
		case <-timeout:
			t.Fatalf("after %v, %s sees %s as %v by %v in epoch %d (listed: %v, error: %v)",
				limit, m.Key().Short(), k.Short(), p.State, p.Path, p.Epoch, listed, p.Err)
		}
	}
}

func inState(s transport.State) func(transport.Peer) bool {
	return func(p transport.Peer) bool { return p.State == s }
}

func onPath(path transport.Path) func(transport.Peer) bool {
	return func(p transport.Peer) bool { return p.State == transport.Linked && p.Path == path }
}

// A world is a simulated internet with a STUN server.
type world struct {
	*simnet.Internet
	t       *testing.T
	servers transport.Servers
}

func newWorld(t *testing.T, seed uint64) *world {
	inet := simnet.New(seed)
	return &world{inet, t, transport.Servers{STUN: []string{inet.AddSTUN(simnet.STUNOptions{})}}}
}

const relaySecret = "secret"

// addRelay starts musterd, and gives its relay to the players made from now on.
func (w *world) addRelay(options ...func(*server.Config)) (*simnet.Host, *servertest.Server) {
	h := w.AddServer("relay.example")
	s := startRelay(w.t, h, options...)
	w.servers.TURN = []transport.TURNServer{relayLogin(s)}
	return h, s
}

func startRelay(t *testing.T, h *simnet.Host, options ...func(*server.Config)) *servertest.Server {
	return servertest.Start(t, h.Network(), append(options, func(c *server.Config) { c.Secret = relaySecret })...)
}

func relayLogin(s *servertest.Server) transport.TURNServer {
	user, password, _ := relay.Credentials(relaySecret, time.Now())
	return transport.TURNServer{Addr: s.STUN, Username: user, Password: password}
}

// A player is a mesh and the computer that it runs on.
type player struct {
	*transport.Mesh
	host *simnet.Host
}

func (w *world) player(kind simnet.Kind) player {
	return w.playerAt(w.AddHost(kind, wan))
}

func (w *world) playerAt(h *simnet.Host) player {
	return player{listen(w.t, h, transport.Config{Servers: w.servers, NoPortMap: true}), h}
}

func (p player) gather(t *testing.T) transport.Contact {
	t.Helper()
	c, err := p.Gather(t.Context())
	must(t, err)
	return c
}

// serve answers every request to m until the test ends.
func serve(t *testing.T, m *transport.Mesh, answer func(*transport.Request)) {
	go func() {
		for r, err := m.Accept(t.Context()); err == nil; r, err = m.Accept(t.Context()) {
			answer(r)
		}
	}()
}

func admitAll(t *testing.T, m *transport.Mesh) {
	serve(t, m, func(r *transport.Request) {
		_ = r.Admit(r.Hello) // the dialler reports a failure
	})
}

// signalDelay is how long a signal takes by way of a server.
const signalDelay = 25 * time.Millisecond

// A post carries one mesh's signals to the meshes that it has been given a way to.
type post struct {
	mu sync.Mutex
	to map[string]func([]byte) // by key
}

var posts sync.Map // by *transport.Mesh

// signals carries signals between two meshes from now on. It returns true, for DialOptions.Signaled.
func signals(t *testing.T, a, b *transport.Mesh) bool { return signalsUntil(t.Context(), t, a, b) }

func signalsUntil(ctx context.Context, t *testing.T, a, b *transport.Mesh) bool {
	for from, to := range map[*transport.Mesh]*transport.Mesh{a: b, b: a} {
		stored, known := posts.LoadOrStore(from, &post{to: map[string]func([]byte){}})
		p := stored.(*post)
		if !known {
			t.Cleanup(func() { posts.Delete(from) })
			from.OnSignal(func(s transport.Signal) {
				p.mu.Lock()
				defer p.mu.Unlock()
				if deliver := p.to[cmp.Or(s.Route, s.To.String())]; deliver != nil {
					time.AfterFunc(signalDelay, func() { deliver(s.Data) })
				}
			})
		}
		p.mu.Lock()
		p.to[to.Key().String()] = func(data []byte) {
			if ctx.Err() != nil {
				return
			}
			if err := to.ReceiveSignal(data, from.Key().String()); err != nil && !errors.Is(err, transport.ErrClosed) {
				t.Errorf("a signal was refused: %v", err)
			}
		}
		p.mu.Unlock()
	}
	return true
}

// join links guest to host as a game ID does: by key and signals, with no address. The signals then stop.
func join(t *testing.T, guest, host player) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	_, err := guest.Dial(ctx, transport.Contact{Key: host.Key()}, transport.DialOptions{Signaled: signalsUntil(ctx, t, guest.Mesh, host.Mesh)})
	time.AfterFunc(500*time.Millisecond, cancel)
	must(t, err)
}

// gathering has everyone join the first player, and waits until all pairs are linked.
func gathering(t *testing.T, players ...player) {
	t.Helper()
	admitAll(t, players[0].Mesh)
	var members []transport.Member
	for i, p := range players {
		if i > 0 {
			join(t, p, players[0])
		}
		members = append(members, transport.Member{Key: p.Key(), Seat: transport.Seat(i)})
	}
	for _, p := range players {
		must(t, p.SetMembers(members))
	}
	for _, p := range players {
		for _, q := range players {
			if p != q {
				await(t, p.Mesh, q.Key(), 10*time.Second, inState(transport.Linked))
			}
		}
	}
}

// mailboxes gives the players a server that passes signals between any two.
func mailboxes(t *testing.T, players ...player) {
	for i, a := range players {
		for _, b := range players[:i] {
			signals(t, a.Mesh, b.Mesh)
		}
	}
}

// awaitPath waits until both players agree on the path between them.
func awaitPath(t *testing.T, a, b player, path transport.Path, limit time.Duration) {
	t.Helper()
	deadline := time.Now().Add(limit)
	await(t, a.Mesh, b.Key(), limit, onPath(path))
	await(t, b.Mesh, a.Key(), time.Until(deadline), onPath(path))
}

// talk has every player send every other a numbered reliable message at each interval, as in a match. stop
// checks that all arrived in order on the first link, and returns the longest gap that anyone saw.
func talk(t *testing.T, interval time.Duration, players ...player) (stop func() time.Duration) {
	t.Helper()
	sending, stopSending := context.WithCancel(t.Context())
	receiving, stopReceiving := context.WithCancel(t.Context())
	var senders, work sync.WaitGroup
	var inFlight atomic.Int64
	sent, gaps := make([]uint32, len(players)), make([]time.Duration, len(players))
	got := make([]map[transport.Key]uint32, len(players))
	for i, p := range players {
		c, err := p.Open("talk", transport.ChannelOptions{})
		must(t, err)
		t.Cleanup(p.Urgent())
		senders.Go(func() {
			for ; sending.Err() == nil; time.Sleep(interval) {
				for _, to := range players {
					if to != p {
						inFlight.Add(1)
						if err := c.Send(receiving, to.Key(), binary.BigEndian.AppendUint32(nil, sent[i])); err != nil {
							t.Errorf("player %d sending: %v", i, err)
							return
						}
					}
				}
				sent[i]++
			}
		})
		got[i] = map[transport.Key]uint32{}
		work.Go(func() {
			last := map[transport.Key]time.Time{}
			for m := new(transport.Message); c.Receive(receiving, m) == nil; got[i][m.From]++ {
				if n := binary.BigEndian.Uint32(m.Data); n != got[i][m.From] {
					t.Errorf("player %d got message %d in place of %d", i, n, got[i][m.From])
				}
				if before, ok := last[m.From]; ok {
					gaps[i] = max(gaps[i], time.Since(before))
				}
				last[m.From] = time.Now()
				inFlight.Add(-1)
			}
		})
	}
	return func() (longest time.Duration) {
		t.Helper()
		stopSending()
		senders.Wait()
		for deadline := time.Now().Add(20 * time.Second); inFlight.Load() > 0 && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		stopReceiving()
		work.Wait()
		for i := range players {
			longest = max(longest, gaps[i])
			for j, from := range players {
				if i != j && got[i][from.Key()] != sent[j] {
					t.Errorf("player %d got %d of player %d's %d messages", i, got[i][from.Key()], j, sent[j])
				}
			}
		}
		t.Logf("the longest gap was %v", longest)
		return longest
	}
}

const tick = time.Second / 30

// converse checks that the players can talk.
func converse(t *testing.T, players ...player) {
	t.Helper()
	stop := talk(t, tick, players...)
	time.Sleep(10 * tick)
	stop()
}
