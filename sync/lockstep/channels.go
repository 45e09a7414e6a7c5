package lockstep

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/muster/muster/sync/internal/absence"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	// qualityEvery is how often the links' health is read.
	qualityEvery = 250 * time.Millisecond
	// maxWaiting bounds the bytes that wait for room on one link. Past it they are dropped,
	// and the peer is treated as if it had linked anew.
	maxWaiting = 2 * transport.MaxReliable
	// maxDrain bounds the messages taken from a channel in one pass, so that a flood cannot stop the clock.
	maxDrain = 1024
)

var channelOptions = [wire.Channels]transport.ChannelOptions{
	wire.ChannelTick:    {Delivery: transport.Unreliable, Priority: 3, Redundancy: transport.MaxRedundancy(0)}, // it repeats by itself
	wire.ChannelControl: {Priority: 2},
	wire.ChannelSums:    {Priority: 1, Linger: 120 * time.Millisecond},
	wire.ChannelBulk:    {Priority: -1},
}

// channels carry a node's messages over a mesh, and tell the node about links.
type channels struct {
	mesh    *transport.Mesh
	open    [wire.Channels]*transport.Channel
	release func()

	peersChanged <-chan struct{} // nil if they must be read again
	polled       time.Duration
	wakeAt       time.Duration // when the loop's timer fires
	links        map[transport.Key]*link
	absence      absence.Watch
	message      transport.Message
}

// A link is one link that the node has been told of.
type link struct {
	epoch   uint32
	waiting [wire.Channels][][]byte // reliable messages that found the channel full
	bytes   int
}

func openChannels(mesh *transport.Mesh, match string) (*channels, error) {
	c := &channels{mesh: mesh, links: make(map[transport.Key]*link), release: mesh.Urgent()}
	for l, options := range channelOptions {
		var err error
		if c.open[l], err = mesh.Open(fmt.Sprintf("lockstep/%016x/%d", xxh3.HashString(match), l), options); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func (c *channels) close() {
	for _, ch := range c.open {
		if ch != nil {
			_ = ch.Close() // fails only if the mesh has closed it already
		}
	}
	c.release()
}

// collect passes on what has arrived. Ended links are reported last, so that a peer's last words come before its end.
func (c *channels) collect(n *node) {
	var peers []transport.Peer
	poll := c.peersChanged == nil || n.now-c.polled >= qualityEvery
	if poll {
		peers, c.peersChanged = c.mesh.Peers()
		c.polled = n.now
	}
	usual := usualLoss(peers)
	for _, p := range peers {
		if p.State == transport.Linked || p.State == transport.Searching {
			c.noteLink(n, p.Key, p.Seat, p.Epoch)
			h := p.Health
			n.roster.SetQuality(p.Key, p.Seat, p.Spectator, roster.Quality{RTT: h.RTT, Jitter: h.Jitter, Loss: max(h.Loss, h.LossOut, usual), Room: h.AvailableRate, Silent: p.State == transport.Searching})
		}
	}
	for _, l := range []wire.Channel{wire.ChannelControl, wire.ChannelBulk, wire.ChannelSums, wire.ChannelTick} {
		m := &c.message
		for i := 0; c.open[l].TryReceive(m); i++ {
			if c.noteLink(n, m.From, m.Seat, m.Epoch) {
				n.receive(n.now, m.From, l, m.Data)
			}
			if i == maxDrain {
				c.peersChanged = closedChannel()
				return
			}
		}
	}
	if poll {
		c.noteEndedLinks(n, peers)
	}
}

// usualLoss returns the median loss of the links. When most lose packets the cause is at this end, and one
// that has lost none yet has only been lucky.
func usualLoss(peers []transport.Peer) float64 {
	var losses []float64
	for _, p := range peers {
		if p.State == transport.Linked {
			losses = append(losses, max(p.Health.Loss, p.Health.LossOut))
		}
	}
	if slices.Sort(losses); len(losses) == 0 {
		return 0
	}
	return losses[(len(losses)-1)/2]
}

func closedChannel() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}

// noteLink tells the node of a link that is new to it. It reports whether epoch is that of the current link.
func (c *channels) noteLink(n *node, key transport.Key, seat transport.Seat, epoch uint32) bool {
	r := c.links[key]
	if r == nil || epoch > r.epoch {
		c.links[key] = &link{epoch: epoch}
		n.linkUp(key, seat)
		return true
	}
	return epoch == r.epoch
}

func (c *channels) noteEndedLinks(n *node, peers []transport.Peer) {
	for key, r := range c.links {
		i := slices.IndexFunc(peers, func(p transport.Peer) bool { return p.Key == key })
		var goodbye *transport.GoodbyeError
		switch {
		case i >= 0 && (peers[i].State != transport.Down || peers[i].Epoch < r.epoch):
			continue
		case i >= 0:
			n.linkDown(key, errors.As(peers[i].Err, &goodbye))
		default:
			if _, linkedSince := c.mesh.Peer(key); linkedSince {
				continue
			}
			n.linkDown(key, false)
		}
		delete(c.links, key)
	}
}

// deliver sends what the node has to say, after whatever was waiting.
func (c *channels) deliver(n *node) {
	for key, r := range c.links {
		for l := 0; r.bytes > 0 && l < len(r.waiting); l++ {
			for len(r.waiting[l]) > 0 && c.trySend(n, key, wire.Channel(l), r.waiting[l][0]) {
				r.bytes -= len(r.waiting[l][0])
				r.waiting[l] = r.waiting[l][1:]
			}
		}
	}
	for _, e := range n.roster.TakeOutbox() {
		r := c.links[e.To]
		if r == nil || len(r.waiting[e.Channel]) == 0 && c.trySend(n, e.To, e.Channel, e.Data) {
			continue
		}
		r.waiting[e.Channel] = append(r.waiting[e.Channel], e.Data)
		if r.bytes += len(e.Data); r.bytes > maxWaiting {
			*r = link{epoch: r.epoch}
			n.roster.Discard()
			n.linkUp(e.To, transport.NoSeat)
		}
	}
}

// trySend reports false if the message must be tried again. One for a link that has ended is lost, as the protocol expects.
func (c *channels) trySend(n *node, to transport.Key, l wire.Channel, data []byte) bool {
	err := c.open[l].TrySend(to, data)
	if errors.Is(err, transport.ErrTooLarge) {
		n.roster.Discard()
	}
	return l == wire.ChannelTick || !errors.Is(err, transport.ErrFull)
}
