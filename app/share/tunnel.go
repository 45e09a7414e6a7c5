// Package share carries other games' TCP and UDP ports over a mesh. One member shares ports of its own
// computer; another accepts, and gets loopback ports that lead there. It knows nothing of lobbies: whoever
// has a seat on the mesh, and is no spectator, is admitted.
package share

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/app/share/internal/pipe"
	"github.com/muster/muster/app/share/program"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/transport"
)

// Limits. Those on connections and flows count both what is shared and what is accepted.
const (
	// MaxShares is the most that one member shares at once.
	MaxShares = 8
	// maxAcceptedPorts bounds the sockets that --accept-shares lets others have opened.
	maxAcceptedPorts = 128
	// A full lobby has room for several connections each, and no member can take more than a quarter.
	maxStreams, maxPeerStreams = 256, 64
	maxFlows, maxPeerFlows     = 512, 64
)

// tendEvery is how often this computer's addresses are relearnt and idle connections expire.
const tendEvery = time.Second

// The channels. Their names carry the protocol's version, so members of another version see no shares.
const (
	offersChannel = iota
	promptChannel
	bulkChannel
	datagramChannel
	channelCount
)

var channelSpecs = [channelCount]struct {
	name    string
	options transport.ChannelOptions
}{
	offersChannel: {"share/2/offers", transport.ChannelOptions{}},
	// Each connection orders its own pieces, so that a loss or a download holds up no other.
	promptChannel:   {"share/2/prompt", transport.ChannelOptions{Delivery: transport.ReliableUnordered}},
	bulkChannel:     {"share/2/bulk", transport.ChannelOptions{Delivery: transport.ReliableUnordered, Priority: -1}},
	datagramChannel: {"share/2/datagrams", transport.ChannelOptions{Delivery: transport.Unreliable}},
}

// ErrGone means that a share is no longer offered.
var ErrGone = errors.New("that game is no longer shared")

// Config describes one member's end.
type Config struct {
	// Network is where the games run.
	Network transport.Network
	// Presets give accepted shares their hints, and are the only source of addresses to announce to.
	Presets Presets
	// AcceptAll accepts every share as it is offered.
	AcceptAll bool
	// FreePorts accepts shares as [Tunnel.FreePorts] leaves them.
	FreePorts bool
	// Programs lists what runs on this computer. Nil is the operating system's list.
	Programs program.Table
}

// A Tunnel is one member's shares, and those offered to it. It is safe for concurrent use.
type Tunnel struct {
	mesh     *transport.Mesh
	config   Config
	computer *computer
	channels [channelCount]*transport.Channel
	life     context.Context
	end      context.CancelFunc
	workers  sync.WaitGroup

	// mu guards the rest, and every share, peer, stream and flow. Nothing blocks while holding it.
	mu             sync.Mutex
	mine           []*hosted
	peers          map[transport.Key]*peer
	choices        map[terms]choice // kept for as long as the sharer is in the lobby
	streams, flows int
	budget         pipe.Budget
	meshChanged    <-chan struct{} // since followMesh
	scratch        []byte
	changed        wait.Change
}

// Open starts hearing of shares on m. Nothing listens on this computer until a share is accepted.
func Open(m *transport.Mesh, c Config) (*Tunnel, error) {
	if c.Programs == nil {
		c.Programs = program.System{}
	}
	t := &Tunnel{
		mesh: m, config: c, computer: &computer{Network: netio.Of(c.Network), programs: c.Programs}, peers: map[transport.Key]*peer{},
		choices: map[terms]choice{},
	}
	for i, spec := range channelSpecs {
		channel, err := m.Open(spec.name, spec.options)
		if err != nil {
			t.closeChannels()
			return nil, fmt.Errorf("start sharing: %w", err)
		}
		t.channels[i] = channel
	}
	t.life, t.end = context.WithCancel(context.Background())
	t.followMesh()
	for i := range t.channels {
		t.workers.Go(func() { t.receive(i) })
	}
	t.workers.Go(t.run)
	return t, nil
}

// Close ends every share and connection, and waits for its goroutines. It leaves the mesh open.
func (t *Tunnel) Close() error {
	t.stop()
	t.workers.Wait()
	t.closeChannels()
	return nil
}

func (t *Tunnel) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.mine) > 0 {
		t.unshare(t.mine[0])
	}
	for _, p := range t.peers {
		t.forget(p)
	}
	t.end()
}

func (t *Tunnel) closeChannels() {
	for _, c := range t.channels {
		if c != nil {
			c.Close()
		}
	}
}

func (t *Tunnel) run() {
	tick := time.NewTicker(tendEvery)
	defer tick.Stop()
	for {
		t.mu.Lock()
		t.followMesh()
		peersChanged := t.meshChanged
		t.mu.Unlock()
		select {
		case <-peersChanged:
		case <-tick.C:
			t.tend()
		case <-t.mesh.Done():
			t.stop()
			return
		case <-t.life.Done():
			return
		}
	}
}

func (t *Tunnel) tend() {
	t.mu.Lock()
	busy, now := len(t.mine)+len(t.choices) > 0, time.Now()
	for _, p := range t.peers {
		t.expire(p, now)
	}
	t.mu.Unlock()
	if busy {
		t.computer.survey()
	}
}

// receive never waits for a game, so one that stops reading holds up only its own connection.
func (t *Tunnel) receive(channel int) {
	var m transport.Message
	for t.channels[channel].Receive(t.life, &m) == nil {
		t.mu.Lock()
		if p := t.sender(&m); p != nil && channel == offersChannel {
			t.takeOffers(p, m.Data)
		} else if f, ok := parseFrame(m.Data); ok && p != nil {
			t.takeFrame(p, f)
		}
		t.mu.Unlock()
	}
}

func (t *Tunnel) takeFrame(p *peer, f frame) {
	s := p.streams[flowKey{f.id, !f.fromGuest}]
	switch {
	case !f.kind.addressed() && s == nil:
		if f.kind != kindReset { // It ended here while the peer could not be told.
			t.refuse(p, f, reasonClosed)
		}
	case !p.present:
	case f.fromGuest && p.spectator:
		if f.kind == kindOpen {
			t.refuse(p, f, reasonClosed)
		}
	case f.kind == kindDatagram:
		t.takeDatagram(p, f)
	case f.kind == kindAnnouncement:
		t.takeAnnouncement(p, f)
	case s != nil:
		s.take(f)
	case f.fromGuest:
		t.serveStream(p, f)
	}
}

// refuse resets the connection that f belongs to.
func (t *Tunnel) refuse(p *peer, f frame, reason uint64) {
	t.trySend(promptChannel, p, frame{kind: kindReset, fromGuest: !f.fromGuest, id: f.id, number: reason})
}

// trySend sends a frame unless the peer's queue is full or its link is gone.
func (t *Tunnel) trySend(channel int, p *peer, f frame) bool {
	t.scratch = f.appendTo(t.scratch[:0])
	return t.channels[channel].TrySend(p.key, t.scratch) == nil
}

// publish makes a change known to the player and to every peer.
func (t *Tunnel) publish() {
	t.tell()
	t.changed.Notify()
}
