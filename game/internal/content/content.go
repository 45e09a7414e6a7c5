// Package content hands blobs, named by their hash, from any member of a mesh who has them to those who want
// them. It knows nothing of lobbies, nor of what a blob holds.
//
// Its messages cross one reliable channel, below every other in priority:
//
//	kind:1 hash:32 offset:4 data
//
// A seeker sends "ask" to everyone, takes the first "have", and sends that member "get" with what it holds so far.
// The member then sends "piece" after piece, until the blob ends or the seeker asks again.
package content

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/transport"
)

const (
	channelName = "content/1"
	headerSize  = 1 + sha256.Size + 4
	// pieceSize keeps progress moving on a thin link.
	pieceSize = 16 << 10
)

const (
	ask byte = iota
	have
	get
	piece
)

// A Hash is the SHA-256 of a blob.
type Hash = [sha256.Size]byte

type message struct {
	kind   byte
	hash   Hash
	offset int
	data   []byte
}

func (m message) encode() []byte {
	b := append(append(make([]byte, 0, headerSize+len(m.data)), m.kind), m.hash[:]...)
	return append(binary.BigEndian.AppendUint32(b, uint32(m.offset)), m.data...)
}

func parse(b []byte) (m message, ok bool) {
	if len(b) < headerSize || b[0] > piece || b[headerSize-4] >= 0x80 {
		return m, false
	}
	return message{b[0], Hash(b[1:]), int(binary.BigEndian.Uint32(b[headerSize-4:])), b[headerSize:]}, true
}

// An Exchange is one member's part. Its methods are safe for concurrent use.
type Exchange struct {
	mesh    *transport.Mesh
	channel *transport.Channel
	changed func()
	stop    context.CancelFunc
	work    sync.WaitGroup
	kick    chan struct{}
	streams map[transport.Key]context.CancelFunc // belongs to run

	mu     sync.Mutex
	held   map[Hash][]byte
	seeker *seeker // nil unless something is wanted
}

// Open starts an Exchange. It calls changed, from a goroutine of its own, whenever a fetch has moved on.
func Open(mesh *transport.Mesh, changed func()) (*Exchange, error) {
	channel, err := mesh.Open(channelName, transport.ChannelOptions{Priority: -100, Redundancy: transport.MaxRedundancy(0)})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	e := &Exchange{
		mesh: mesh, channel: channel, changed: changed, stop: stop, kick: make(chan struct{}, 1),
		streams: map[transport.Key]context.CancelFunc{}, held: map[Hash][]byte{},
	}
	e.work.Go(func() { e.run(ctx) })
	return e, nil
}

// Close stops fetching and serving.
func (e *Exchange) Close() error {
	e.stop()
	e.work.Wait()
	return e.channel.Close()
}

// Hold offers data, which must not change afterwards, to the other members.
func (e *Exchange) Hold(data []byte) Hash {
	hash := sha256.Sum256(data)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.held[hash] = data; e.seeker != nil && e.seeker.hash == hash {
		e.seeker = nil
	}
	return hash
}

// Keep lets go of every blob but these.
func (e *Exchange) Keep(hashes ...Hash) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.held, func(h Hash, _ []byte) bool { return !slices.Contains(hashes, h) })
	if e.seeker != nil && !slices.Contains(hashes, e.seeker.hash) {
		e.seeker = nil
	}
}

// Fetch returns a blob if it is held. Otherwise it seeks it, in place of any other, and says how many bytes have come.
func (e *Exchange) Fetch(hash Hash, size int) (data []byte, arrived int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if data, ok := e.held[hash]; ok {
		return data, size
	}
	if e.seeker == nil || e.seeker.hash != hash || e.seeker.size != size {
		e.seeker = &seeker{hash: hash, size: size}
		select {
		case e.kick <- struct{}{}:
		default:
		}
	}
	return nil, len(e.seeker.data)
}

func (e *Exchange) run(ctx context.Context) {
	var m transport.Message
	for ctx.Err() == nil {
		if e.channel.TryReceive(&m) {
			e.receive(ctx, m)
			continue
		}
		select {
		case <-ctx.Done():
		case <-e.channel.Ready():
		case <-e.kick:
		case <-e.seek():
		}
	}
}

// seek asks the members for what is wanted, if that is due, and returns when to look again.
func (e *Exchange) seek() <-chan time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.seeker == nil {
		return nil
	}
	if e.seeker.asks(time.Now()) {
		peers, _ := e.mesh.Peers()
		for _, p := range peers {
			if p.Seat != transport.NoSeat && p.State == transport.Linked {
				e.send(p.Key, message{kind: ask, hash: e.seeker.hash})
			}
		}
	}
	return time.After(time.Until(e.seeker.deadline))
}

// send drops what the mesh will not take; the seeker asks again.
func (e *Exchange) send(to transport.Key, m message) { _ = e.channel.TrySend(to, m.encode()) }

func (e *Exchange) receive(ctx context.Context, from transport.Message) {
	m, ok := parse(from.Data)
	if peer, known := e.mesh.Peer(from.From); !ok || !known || peer.Seat == transport.NoSeat {
		return
	}
	if m.kind == ask || m.kind == get {
		e.serve(ctx, from.From, m)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch s := e.seeker; {
	case s == nil || s.hash != m.hash:
	case m.kind == have && s.choose(from.From, time.Now()):
		e.send(from.From, message{kind: get, hash: s.hash, offset: len(s.data)})
	case m.kind == piece:
		if s.add(from.From, m.offset, m.data, time.Now()) {
			e.held[s.hash], e.seeker = s.data, nil
		}
		e.changed()
	}
}

func (e *Exchange) serve(ctx context.Context, to transport.Key, m message) {
	if stop := e.streams[to]; stop != nil {
		stop()
		delete(e.streams, to)
	}
	e.mu.Lock()
	data, held := e.held[m.hash]
	e.mu.Unlock()
	switch {
	case held && m.kind == ask:
		e.send(to, message{kind: have, hash: m.hash})
	case held:
		ctx, e.streams[to] = context.WithCancel(ctx)
		e.work.Go(func() {
			for at := m.offset; at < len(data) && ctx.Err() == nil; at += pieceSize {
				if e.channel.Send(ctx, to, message{piece, m.hash, at, data[at:min(len(data), at+pieceSize)]}.encode()) != nil {
					return
				}
			}
		})
	}
}
