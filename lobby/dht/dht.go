// Package dht lets a lobby meet through BitTorrent's mainline DHT, the carrier that has no operator to lose:
//
//	config.DHT, err = dht.New()
//
// It is slower than a tracker, and some networks flag BitTorrent traffic, so ask the player first. The
// computer only asks other nodes, and stores nothing for them. Those nodes see its IP address and sealed
// messages.
package dht

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/lobby/internal/medium"
)

const (
	// A listener asks one of a topic's nodes at a time, in turn: quickly for a while after anything has
	// happened, and then at leisure.
	quickPoll, idlePoll, busyFor = 200 * time.Millisecond, time.Second, 15 * time.Second
	// The pause between lookups that fail grows between these bounds.
	firstRetry, lastRetry = 2 * time.Second, 2 * time.Minute
	// delay is two lookups, two writes and two polls.
	delay = 8 * time.Second
)

// routers are where the makers of libtorrent, Transmission and BitTorrent let new nodes start.
var routers = []string{"dht.libtorrent.org:25401", "dht.transmissionbt.com:6881", "router.bittorrent.com:6881"}

// New returns a value for [lobby.Config.DHT], and contacts nothing yet. Each node is a host:port to start
// from; with none, the usual public ones are.
func New(nodes ...string) (lobby.DHT, error) {
	for _, node := range nodes {
		host, port, _ := net.SplitHostPort(node)
		if n, err := strconv.ParseUint(port, 10, 16); host == "" || err != nil || n == 0 {
			return nil, fmt.Errorf("%q is not a DHT node: write it like dht.example.org:6881", node)
		}
	}
	if nodes = slices.Clone(nodes); len(nodes) == 0 {
		nodes = routers
	}
	return func(c medium.Config) medium.Medium {
		b := &board{Config: c, client: client{network: c.Network, starters: nodes}, boxes: map[medium.Topic]*box{}, listeners: map[medium.Topic]*listener{}}
		b.ctx, b.cancel = context.WithCancel(context.Background())
		return b
	}, nil
}

// A board is the DHT as a medium. Each topic is a box there, which its listeners poll.
type board struct {
	medium.Config
	client  client
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	moved   wait.Change

	mu        sync.Mutex
	boxes     map[medium.Topic]*box // those lately used
	listeners map[medium.Topic]*listener
	active    time.Time // when something last happened
}

type listener struct {
	stop  context.CancelFunc
	ready bool
	err   error
}

func (b *board) Delay() time.Duration { return delay }

func (b *board) Reset() { b.moved.Notify() }

func (b *board) Close() {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.workers.Wait()
	b.client.close()
}

// box returns a topic's box, and counts that as something happening.
func (b *board) box(topic medium.Topic) *box {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.active = time.Now()
	for t, old := range b.boxes {
		if time.Since(old.made) > boxLife {
			delete(b.boxes, t)
		}
	}
	if b.boxes[topic] == nil {
		b.boxes[topic] = newBox(&b.client, topic)
	}
	return b.boxes[topic]
}

func (b *board) Send(ctx context.Context, to medium.Topic, message []byte) error {
	if len(message) > maxMessage {
		return fmt.Errorf("a message of %d bytes is over the DHT's limit of %d", len(message), maxMessage)
	}
	listened, err := b.box(to).change(ctx, func(v value) value { return v.with(message) })
	if err == nil && !listened {
		return medium.ErrNobody
	}
	return err
}

func (b *board) Listen(topics []medium.Topic) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for topic, l := range b.listeners {
		if !slices.Contains(topics, topic) {
			l.stop()
			delete(b.listeners, topic)
		}
	}
	for _, topic := range topics {
		if b.listeners[topic] == nil && b.ctx.Err() == nil {
			ctx, stop := context.WithCancel(b.ctx)
			l := &listener{stop: stop}
			b.listeners[topic] = l
			b.workers.Go(func() { b.listen(ctx, topic, l) })
		}
	}
}

// Status is ready only if every topic is.
func (b *board) Status() (ready bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ready = len(b.listeners) > 0
	for _, l := range b.listeners {
		if ready = ready && l.ready; l.err != nil {
			err = l.err
		}
	}
	return ready, err
}

func (b *board) listen(ctx context.Context, topic medium.Topic, l *listener) {
	var pace wait.Backoff
	for ctx.Err() == nil {
		moved, box := b.moved.Next(), b.box(topic)
		_, err := box.change(ctx, func(v value) value { v.listened = true; return v })
		b.mu.Lock()
		l.ready, l.err = err == nil, err
		b.mu.Unlock()
		if b.Changed(); err != nil {
			wait.SleepOr(ctx, wait.Jitter(pace.Next(firstRetry, lastRetry)), moved)
			continue
		}
		pace = wait.Backoff{}
		b.poll(ctx, topic, box)
	}
}

var errSilent = errors.New("no node answers")

// poll reads a box until it is time to look for its nodes again.
func (b *board) poll(ctx context.Context, topic medium.Topic, box *box) {
	var reading sync.WaitGroup
	defer reading.Wait()
	var mu sync.Mutex
	var known [][]byte // the same message comes from each node
	for turn := 0; time.Since(box.made) <= boxLife; turn++ {
		nodes := box.located()
		if len(nodes) == 0 {
			return
		}
		reading.Go(func() {
			messages := box.news(ctx, nodes[turn%len(nodes)])
			mu.Lock()
			defer mu.Unlock()
			for _, message := range messages {
				if !slices.ContainsFunc(known, func(k []byte) bool { return slices.Equal(k, message) }) {
					known = append(known[max(0, len(known)-maxKnown):], message)
					b.Receive(topic, message)
				}
			}
		})
		b.mu.Lock()
		pause := idlePoll
		if time.Since(b.active) < busyFor {
			pause = quickPoll
		}
		b.mu.Unlock()
		if !wait.Sleep(ctx, pause) {
			return
		}
	}
}
