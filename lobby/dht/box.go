package dht

// A box is a mutable item (BEP 44), whose Ed25519 key has the topic for its seed. The nodes see only the
// public half, so they can neither write to it nor tell the topic. Its value is a string:
//
//	value = listened (1) | for each message, oldest first: length (2) | message
//
// listened is 1 once anyone has listened there. Nodes forget an item after two hours.

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anacrolix/dht/v2/bep44"
	"github.com/anacrolix/dht/v2/krpc"
	"github.com/anacrolix/torrent/bencode"
	"golang.org/x/crypto/cryptobyte"

	"github.com/muster/muster/lobby/internal/medium"
)

const (
	// maxValue is 1,000 bytes once it is bencoded.
	maxValue   = 996
	maxMessage = maxValue - 3
	// maxKnown is more messages than all of a box's nodes hold.
	maxKnown = 128
	// boxLife is how long a box's nodes are taken to stay the closest to it.
	boxLife = 5 * time.Minute
	// maxMisses is how many queries in a row a node may leave unanswered.
	maxMisses = 3
)

type value struct {
	listened bool
	messages [][]byte
}

func (v value) encode() []byte {
	data := []byte{0}
	if v.listened {
		data[0] = 1
	}
	for _, m := range v.messages {
		data = append(binary.BigEndian.AppendUint16(data, uint16(len(m))), m...)
	}
	return data
}

// parseValue returns as much as is sound.
func parseValue(data []byte) (v value) {
	s := cryptobyte.String(data[:min(len(data), maxValue)])
	var listened uint8
	v.listened = s.ReadUint8(&listened) && listened == 1
	for m := cryptobyte.String(nil); s.ReadUint16LengthPrefixed(&m); {
		v.messages = append(v.messages, m)
	}
	return v
}

// with adds a message of at most maxMessage bytes, for which the oldest give way.
func (v value) with(message []byte) value {
	for v.messages = append(slices.Clip(v.messages), message); len(v.encode()) > maxValue; {
		v.messages = v.messages[1:]
	}
	return v
}

// A box is safe for concurrent use.
type box struct {
	client *client
	key    ed25519.PrivateKey
	public [ed25519.PublicKeySize]byte
	made   time.Time
	turn   chan struct{} // held by whoever changes the box
	nodes  atomic.Pointer[[]*node]
}

// A node is one of those that hold a box.
type node struct {
	addr   krpc.NodeAddr
	misses atomic.Int32
	polled atomic.Int64 // the sequence number that news last saw
}

// A copyOf is a box as one node has it.
type copyOf struct {
	value
	seq   int64
	token string
}

func newBox(c *client, topic medium.Topic) *box {
	key := ed25519.NewKeyFromSeed(topic[:])
	b := &box{client: c, key: key, public: [32]byte(key[ed25519.SeedSize:]), made: time.Now(), turn: make(chan struct{}, 1)}
	b.nodes.Store(new([]*node))
	return b
}

func (b *box) target() krpc.ID { return bep44.MakeMutableTarget(b.public, nil) }

// located returns the nodes that still answer.
func (b *box) located() []*node {
	return slices.DeleteFunc(slices.Clone(*b.nodes.Load()), func(n *node) bool { return n.misses.Load() >= maxMisses })
}

// read leaves the value out if it is forged, or no newer than since.
func (b *box) read(ctx context.Context, n *node, since int64) (c copyOf, ok bool) {
	args := krpc.MsgArgs{Target: b.target()}
	if since > 0 {
		args.Seq = &since
	}
	r := b.client.query(ctx, n.addr, "get", args).Reply.R
	if r == nil || r.Token == nil {
		n.misses.Add(1)
		return c, false
	}
	n.misses.Store(0)
	var data []byte
	if c.token = *r.Token; r.Seq != nil && len(r.V) > 0 && bep44.Verify(b.public[:], nil, *r.Seq, r.V, r.Sig[:]) && bencode.Unmarshal(r.V, &data) == nil {
		c.seq, c.value = *r.Seq, parseValue(data)
	}
	return c, true
}

// news returns a node's messages if they have changed.
func (b *box) news(ctx context.Context, n *node) [][]byte {
	c, _ := b.read(ctx, n, n.polled.Load())
	if c.seq > 0 {
		n.polled.Store(c.seq)
	}
	return c.messages
}

// change applies f to each node's copy, and reports whether any was listened to. Of two players who write
// at once, each node keeps one's message.
func (b *box) change(ctx context.Context, f func(value) value) (listened bool, err error) {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return false, errSilent
	}
	if len(b.located()) == 0 {
		addrs, err := b.client.closest(ctx, b.target())
		if err != nil {
			return false, err
		}
		var nodes []*node
		for _, addr := range addrs {
			nodes = append(nodes, &node{addr: addr})
		}
		b.nodes.Store(&nodes)
	}
	var stored, heard atomic.Bool
	var writing sync.WaitGroup
	for _, n := range b.located() {
		writing.Go(func() {
			for try := 0; try < 2; try++ {
				c, ok := b.read(ctx, n, 0)
				if c.listened {
					heard.Store(true)
				}
				if !ok {
					return
				} else if b.write(ctx, n, c, f(c.value).encode()) {
					stored.Store(true)
					return
				}
			}
		})
	}
	if writing.Wait(); !stored.Load() {
		return false, errSilent
	}
	return heard.Load(), nil
}

func (b *box) write(ctx context.Context, n *node, old copyOf, data []byte) bool {
	put := bep44.Put{V: data, Seq: old.seq + 1}
	if old.seq > 0 && bytes.Equal(data, old.encode()) {
		put.Seq = old.seq // which only renews it
	}
	put.Sign(b.key)
	return b.client.query(ctx, n.addr, "put", krpc.MsgArgs{Token: old.token, K: b.public, Seq: &put.Seq, Sig: put.Sig, V: data}).Reply.R != nil
}
