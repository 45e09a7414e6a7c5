package transport

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/path"
)

// signalQueue bounds the signals that wait for one slow destination. The oldest gives way, as each is either
// resent or replaced.
const signalQueue = 8

// A Signal is a sealed packet that has to travel outside UDP, such as through a server.
type Signal struct {
	// Route, if it is set, was given to [Mesh.ReceiveSignal], and the signal is an answer that goes back
	// that way. Otherwise it goes to the player To, by every way that the caller knows.
	Route string
	To    Key
	// Data holds at most [MaxSignal] bytes.
	Data []byte
}

// A signaler hands signals to the caller's function, away from the mesh's lock.
type signaler struct {
	mu     sync.Mutex
	send   func(Signal)
	queues map[path.Mailbox][][]byte // has an entry while a goroutine serves it
}

// post reports false if a signal had to give way.
func (s *signaler) post(to path.Mailbox, data []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue, served := s.queues[to]
	if s.send == nil || slices.ContainsFunc(queue, func(b []byte) bool { return bytes.Equal(b, data) }) {
		return true
	}
	s.queues[to] = append(queue[len(queue)/signalQueue:], bytes.Clone(data))
	if !served {
		go s.serve(to)
	}
	return len(queue) < signalQueue
}

func (s *signaler) serve(to path.Mailbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queues[to]) > 0 && s.send != nil {
		send, queue := s.send, s.queues[to]
		s.queues[to] = queue[1:]
		s.mu.Unlock()
		send(Signal{to.Route, to.To, queue[0]})
		s.mu.Lock()
	}
	delete(s.queues, to)
}

func (s *signaler) use(send func(Signal)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send = send
}

// OnSignal sets the function by which every signal leaves the mesh, for the other mesh's
// [Mesh.ReceiveSignal]. It is called in order for each destination, on a goroutine of that destination's
// own, and may block. Signals may be lost or repeated.
func (m *Mesh) OnSignal(send func(Signal)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closing {
		m.paths.Signaling = send != nil
		m.signals.use(send)
	}
}

// ReceiveSignal takes a signal that another mesh made for this one. It does not block. route is the caller's
// name for the way back to the sender, or empty if there is none.
//
// A signal that is repeated, or comes too late to matter, is no error. The errors are [ErrBadSignal],
// [*MismatchError] and [ErrClosed].
func (m *Mesh) ReceiveSignal(data []byte, route string) error {
	var from path.Endpoint
	if route != "" {
		from.Mailbox = &path.Mailbox{Route: route}
	}
	_, err := m.receiveSignal(from, data, handshake.TypeResponse, handshake.TypeControl, handshake.TypeNotice)
	return err
}

// HandleReplyCode is [Mesh.ReceiveSignal] for a blob from [DialOptions.ReplyCode] or [Mesh.ReplyCodeFor],
// and also says who made it. Once that player is admitted, [Mesh.Peers] shows a link, or an
// [*UnreachableError] that says why not.
func (m *Mesh) HandleReplyCode(blob []byte) (Key, error) {
	return m.receiveSignal(path.Endpoint{}, blob)
}

// ReplyCodeFor returns a blob for a person to carry to a member who is [Down], for when nobody else can pass
// on a signal. That member's [Mesh.HandleReplyCode] then restores the link. It does not block, and returns
// nil until the blob is ready, so poll it. The blob changes only if this mesh's public address does.
func (m *Mesh) ReplyCodeFor(member Key) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[member]; p != nil && p.attempt != nil && p.state == Down {
		return p.attempt.ReplyCode(time.Now())
	}
	return nil
}

// receiveSignal takes an initiation, or a packet of one of the other types, and puts its fault in the caller's terms.
func (m *Mesh) receiveSignal(from path.Endpoint, data []byte, others ...byte) (key Key, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closing:
		return key, ErrClosed
	case len(data) == 0 || len(data) > MaxSignal:
		err = handshake.ErrMalformed
	case slices.Contains(others, data[0]):
		m.receive(time.Now(), from, data)
	default:
		key, err = m.receiveInitiation(time.Now(), from, data)
	}
	m.count(err)
	if _, mismatch := errors.AsType[*MismatchError](err); mismatch {
		return key, err
	}
	if err == nil || errors.Is(err, handshake.ErrReplayed) {
		return key, nil
	}
	return key, ErrBadSignal
}
