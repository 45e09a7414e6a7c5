package transport

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
)

// signalQueue bounds the signals that wait for one slow carrier. The oldest gives way, as each is either
// resent or replaced.
const signalQueue = 8

// A carrier hands signals to the caller's function, in order and away from the mesh's lock.
type carrier struct {
	m       *Mesh
	send    func([]byte)
	queue   [][]byte
	running bool
}

// carry returns the way that leads through send, or for nil the zero way, which leads nowhere.
func (m *Mesh) carry(send func([]byte)) way {
	if send == nil {
		return way{}
	}
	return way{carrier: &carrier{m: m, send: send}}
}

func (c *carrier) post(blob []byte) {
	if slices.ContainsFunc(c.queue, func(b []byte) bool { return bytes.Equal(b, blob) }) {
		return
	}
	if len(c.queue) == signalQueue {
		c.queue = c.queue[1:]
		c.m.stats.Overflow++
	}
	c.queue = append(c.queue, bytes.Clone(blob))
	if !c.running {
		c.running = true
		go c.run()
	}
}

func (c *carrier) run() {
	for blob := c.next(); blob != nil; blob = c.next() {
		c.send(blob)
	}
}

func (c *carrier) next() []byte {
	c.m.mu.Lock()
	defer c.m.mu.Unlock()
	if len(c.queue) == 0 || c.m.life.Err() != nil {
		c.queue, c.running = nil, false
		return nil
	}
	blob := c.queue[0]
	c.queue = c.queue[1:]
	return blob
}

// A Signal is a sealed packet that has to travel outside UDP, such as through a server.
type Signal struct {
	// Route, if it is set, was given to [Mesh.ReceiveSignal], and the signal is an answer that goes back
	// that way. Otherwise it goes to the player To, by every way that the caller knows.
	Route string
	To    Key
	// Data holds at most [MaxSignal] bytes.
	Data []byte
}

// OnSignal sets the function by which every signal leaves the mesh, for the other mesh's
// [Mesh.ReceiveSignal]. It is called in order for each destination, on a goroutine of that destination's
// own, and may block. Signals may be lost or repeated.
func (m *Mesh) OnSignal(send func(Signal)) {
	m.SetSignaler(func(to Key, blob []byte) { send(Signal{To: to, Data: blob}) })
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onSignal = send
}

func (m *Mesh) signalTo(s Signal) way {
	send := m.onSignal
	if send == nil {
		return way{}
	}
	return m.carry(func(blob []byte) { send(Signal{s.Route, s.To, blob}) })
}

// ReceiveSignal takes a signal that another mesh made for this one. It does not block. route is the caller's
// name for the way back to the sender, or empty if there is none.
func (m *Mesh) ReceiveSignal(data []byte, route string) error {
	m.mu.Lock()
	back := m.signalTo(Signal{Route: route}).carrier
	m.mu.Unlock()
	if back == nil || route == "" {
		return m.HandleSignal(data, nil)
	}
	return m.HandleSignal(data, back.send)
}

// SetSignaler gives the mesh a way to send a signal to any member, such as a mailbox at a server. The
// mesh turns to it when it has no working path to that member. send is called as [DialOptions.Signal] is,
// for each member separately. Nil removes it.
func (m *Mesh) SetSignaler(send func(to Key, blob []byte)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.signaler = send
	for _, p := range m.all {
		p.mailbox = way{}
	}
}

// byMail returns the way to p through the signaler, which is zero if there is none.
func (p *peer) byMail() way {
	if send, key := p.m.signaler, p.key; send != nil && p.mailbox.carrier == nil {
		p.mailbox = p.m.carry(func(blob []byte) { send(key, blob) })
	}
	return p.mailbox
}

// HandleSignal takes a signal that another mesh made for this one. It does not block. reply, which may be
// nil, carries signals back to the sender; it is kept, and called as [DialOptions.Signal] is.
//
// A signal that is repeated, or comes too late to matter, is no error. The errors are [ErrBadSignal],
// [*MismatchError] and [ErrClosed].
func (m *Mesh) HandleSignal(blob []byte, reply func([]byte)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(blob) == 0 || len(blob) > MaxSignal {
		return m.badSignal(handshake.ErrMalformed)
	}
	now, w := time.Now(), m.carry(reply)
	switch blob[0] {
	case handshake.TypeInitiation:
		_, err := m.receiveInitiation(now, arrival{way: w}, nil, blob)
		return m.badSignal(err)
	case handshake.TypeResponse, handshake.TypeControl, handshake.TypeNotice:
		if m.closing {
			return ErrClosed
		}
		m.receive(now, w, blob)
		return nil
	}
	return m.badSignal(handshake.ErrMalformed)
}

// badSignal counts the fault of a signal, and puts it in the caller's terms.
func (m *Mesh) badSignal(err error) error {
	if m.closing {
		return ErrClosed
	}
	if err == nil {
		return nil
	}
	m.count(err)
	if mismatch, ok := errors.AsType[*MismatchError](err); ok {
		return mismatch
	}
	if errors.Is(err, handshake.ErrReplayed) {
		return nil
	}
	return ErrBadSignal
}
