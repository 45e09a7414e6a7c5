package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/transport/internal/link"
)

const (
	maxChannelName = link.MaxName
	// A backlog holds this much for a peer that is not linked yet: less than a link's own queue takes.
	backlogBytes, backlogMessages = 64 << 10, 256
	// maxEnded bounds the ended links whose last messages wait for a slow reader. The oldest gives way.
	maxEnded = 2 * MaxMembers
)

// A Message is what [Channel.Receive] returns.
type Message struct {
	From Key
	Seat Seat
	// Epoch is that of the link it came by.
	Epoch uint32
	Data  []byte
}

// A Channel carries messages of one kind to and from every peer. Each has its own queues, so none holds
// up another. It is safe for concurrent use.
type Channel struct {
	m       *Mesh
	name    string
	options ChannelOptions
	ready   chan struct{}
	done    chan struct{}

	// Under the mesh's lock.
	closed   bool
	readable []*end // those that may hold a message, in the order that they are served
	writable wait.Change
}

// An end is a channel's part of one link. It outlives the link until what arrived has been read.
type end struct {
	channel       *Channel
	peer          *peer
	epoch         uint32
	link          *link.Channel
	queued, ended bool
}

// A backlog is the reliable messages that wait for a peer's link to be made.
type backlog struct {
	messages [][]byte
	bytes    int
}

// Open opens a channel. Each peer opens the same name, of at most 128 bytes, with the same options.
// Reliable messages wait until their receiver has.
func (m *Mesh) Open(name string, o ChannelOptions) (*Channel, error) {
	if err := o.check(name); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closing:
		return nil, ErrClosed
	case name == "":
		return nil, errors.New("a channel needs a name")
	case len(name) > maxChannelName:
		return nil, tooLarge("the channel's name", len(name), maxChannelName)
	case m.channels[name] != nil:
		return nil, fmt.Errorf("channel %q: %w", name, ErrChannelOpen)
	case len(m.channels) >= link.MaxChannels:
		return nil, fmt.Errorf("channel %q: too many are open; the limit is %d", name, link.MaxChannels)
	}
	c := &Channel{m: m, name: name, options: o, ready: make(chan struct{}, 1), done: make(chan struct{})}
	m.channels[name] = c
	now := time.Now()
	for _, p := range slices.Clone(m.all) {
		if p.link != nil {
			c.attach(now, p)
			p.flush(now)
		}
	}
	return c, nil
}

// attach opens the channel on p's link, and sends what was waiting for it.
func (c *Channel) attach(now time.Time, p *peer) {
	l, err := p.link.Open(c.name, c.options.forLink())
	if err != nil {
		c.m.log.Warn("cannot open a channel", "name", c.name, "peer", p.key.Short(), "error", err)
		return
	}
	p.ends[c] = &end{channel: c, peer: p, epoch: p.epoch, link: l}
	if b := p.backlog[c]; b != nil {
		for _, data := range b.messages {
			if err := l.Send(now, data); err != nil {
				c.m.stats.Overflow++
			}
		}
		delete(p.backlog, c)
	}
	c.writable.Notify()
}

// detach is called when the end's link is over.
func (e *end) detach() {
	c := e.channel
	e.ended = true
	c.writable.Notify()
	if e.peer.leaving() || !e.link.Readable() {
		e.discard()
		return
	}
	e.enqueue()
	if len(c.readable) > maxPeers+maxEnded {
		c.m.stats.Overflow++
		c.readable[slices.IndexFunc(c.readable, func(e *end) bool { return e.ended })].discard()
	}
}

func (e *end) discard() {
	e.link.Close()
	e.channel.readable = slices.DeleteFunc(e.channel.readable, func(other *end) bool { return other == e })
}

func (e *end) enqueue() {
	if !e.queued {
		e.queued = true
		e.channel.readable = append(e.channel.readable, e)
	}
	e.channel.wake()
}

func (c *Channel) wake() {
	select {
	case c.ready <- struct{}{}:
	default:
	}
}

// handle takes an event of p's link.
func (c *Channel) handle(p *peer, event link.Event) {
	switch e := p.ends[c]; {
	case e == nil || e.link != event.Channel:
	case event.Kind == link.Readable:
		e.enqueue()
	default:
		c.writable.Notify()
	}
}

// dispatch hands the link's events to their channels.
func (p *peer) dispatch() {
	for e, ok := p.link.NextEvent(); ok; e, ok = p.link.NextEvent() {
		if c := p.m.channels[e.Channel.Name()]; c != nil {
			c.handle(p, e)
		}
	}
}

// dropBacklog discards what waited for a link that will not come, and lets blocked senders find out.
func (p *peer) dropBacklog() {
	p.backlog = nil
	for _, c := range p.m.channels {
		c.writable.Notify()
	}
}

// Send sends a copy of data to one peer. On a reliable channel it waits while the peer's queue is full, and
// the message waits while the peer is [Connecting] or [Searching]. For a peer that is unknown or [Down] it
// returns [ErrNoPeer].
func (c *Channel) Send(ctx context.Context, to Key, data []byte) error {
	for {
		c.m.mu.Lock()
		err := c.send(to, data)
		if !errors.Is(err, ErrFull) {
			c.m.mu.Unlock()
			return err
		}
		writable := c.writable.Next()
		c.m.mu.Unlock()
		select {
		case <-writable:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// TrySend is [Channel.Send] that returns [ErrFull] rather than wait.
func (c *Channel) TrySend(to Key, data []byte) error {
	c.m.mu.Lock()
	defer c.m.mu.Unlock()
	return c.send(to, data)
}

func (c *Channel) send(to Key, data []byte) error {
	reliable, limit := c.options.Delivery.reliable(), MaxUnreliable
	if reliable {
		limit = MaxReliable
	}
	p := c.m.peers[to]
	switch {
	case c.closed || c.m.closing:
		return ErrClosed
	case len(data) > limit:
		return tooLarge("the message", len(data), limit)
	case p == nil || p.state == Down:
		return ErrNoPeer
	case p.link == nil && reliable:
		return c.hold(p, data)
	case p.link == nil:
		return nil
	}
	e := p.ends[c]
	if e == nil {
		return ErrNoPeer
	}
	if e.link.Join(data) {
		return nil
	}
	now := time.Now()
	if err := e.link.Send(now, data); errors.Is(err, link.ErrFull) {
		return ErrFull
	} else if err != nil {
		return err
	}
	if !e.link.Batched() {
		p.flush(now)
	}
	return nil
}

func (c *Channel) hold(p *peer, data []byte) error {
	b := p.backlog[c]
	if b == nil {
		if p.backlog == nil {
			p.backlog = map[*Channel]*backlog{}
		}
		b = &backlog{}
		p.backlog[c] = b
	} else if b.bytes+len(data) > backlogBytes || len(b.messages) == backlogMessages {
		return ErrFull
	}
	b.messages, b.bytes = append(b.messages, bytes.Clone(data)), b.bytes+len(data)
	return nil
}

// Receive waits for a message from any peer, and reuses the space of m.Data for it. What arrived before
// a peer's goodbye is still delivered. It returns [ErrClosed] once the channel or its mesh is closed.
func (c *Channel) Receive(ctx context.Context, m *Message) error {
	for !c.TryReceive(m) {
		select {
		case <-c.ready:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.done:
			return ErrClosed
		case <-c.m.life.Done():
			return ErrClosed
		}
	}
	return nil
}

// TryReceive is [Channel.Receive] that reports false rather than wait. Peers take turns.
func (c *Channel) TryReceive(m *Message) bool {
	c.m.mu.Lock()
	defer c.m.mu.Unlock()
	for len(c.readable) > 0 {
		e := c.readable[0]
		data, ok := e.link.Receive(m.Data)
		// An ended link keeps its turn, so that nothing of a later epoch overtakes it.
		if more := e.link.Readable(); !more || !e.ended && len(c.readable) > 1 {
			c.readable = slices.Delete(c.readable, 0, 1)
			if e.queued = more; more {
				c.readable = append(c.readable, e)
			} else if e.ended {
				e.link.Close()
			}
		}
		if ok {
			*m = Message{From: e.peer.key, Seat: e.peer.seat, Epoch: e.epoch, Data: data}
			if !e.ended && e.link.Credited() {
				e.peer.flush(time.Now())
			}
			if len(c.readable) > 0 {
				c.wake()
			}
			return true
		}
	}
	return false
}

// Ready is for select loops. It gets a token whenever [Channel.TryReceive] may succeed.
func (c *Channel) Ready() <-chan struct{} { return c.ready }

// Close closes this end of the channel, and discards what is unread. Reliable messages that were sent on
// a link still go out. The name may be opened again.
func (c *Channel) Close() error {
	m := c.m
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	delete(m.channels, c.name)
	now := time.Now()
	for _, p := range slices.Clone(m.all) {
		delete(p.backlog, c)
		if e := p.ends[c]; e != nil {
			delete(p.ends, c)
			e.discard()
			p.flush(now)
		}
	}
	for len(c.readable) > 0 {
		c.readable[0].discard()
	}
	c.writable.Notify()
	close(c.done)
	return nil
}
