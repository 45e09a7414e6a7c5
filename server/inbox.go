package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/server/limit"
)

const (
	// maxBacklog is how many bytes may wait for a client that reads slowly. Further signals are dropped
	// and counted.
	maxBacklog = 64 << 10
	// abandonAfter is how long a game keeps its ID once its host's inbox has closed. It outlasts a client's
	// longest back-off and the wait for a successor.
	abandonAfter = 15 * time.Second

	// The stream ends when the connection does. X-Accel-Buffering makes nginx pass events on at once, and
	// the comment moves proxies that hold a head back until some body follows.
	streamHead = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-store, no-transform\r\n" +
		"X-Accel-Buffering: no\r\nConnection: close\r\n\r\n" + ping
	ping = ":\n\n"
)

// An inbox is one client's event stream. Its connection is taken over from net/http, so that a waiting
// game costs one small goroutine and no buffers. A writer runs only while there is something to write.
type inbox struct {
	server  *Server
	address directory.Address
	client  netip.Addr

	mu      sync.Mutex
	conn    *conn // nil until the subscription stands
	backlog []byte
	writing bool
	lost    bool
}

// inboxes are the open streams of a server.
type inboxes struct {
	quota *limit.Quota

	mu      sync.Mutex
	open    map[*inbox]struct{} // nil once the server is closing
	readers sync.WaitGroup
}

// start runs b's reader, unless the server is closing.
func (all *inboxes) start(b *inbox) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open == nil {
		return false
	}
	all.open[b] = struct{}{}
	all.readers.Go(b.watch)
	return true
}

func (all *inboxes) closeAll() {
	all.mu.Lock()
	open := all.open
	all.open = nil
	all.mu.Unlock()
	for b := range open {
		b.Lost()
	}
	all.readers.Wait()
}

// inboxAddress is the address that the request's secret gives it the right to.
func (c *call) inboxAddress() (directory.Address, error) {
	text, err := c.credentials("Bearer")
	if err != nil {
		return directory.Address{}, err
	}
	var secret directory.Secret
	if err := secret.UnmarshalText([]byte(text)); err != nil {
		return directory.Address{}, unauthorized(err.Error())
	}
	return secret.Address(), nil
}

func (s *Server) listen(c *call) error {
	address, err := c.inboxAddress()
	if err != nil {
		return err
	}
	// Behind a proxy, the listener cannot tell whose connections these are.
	if !s.inboxes.quota.Take(c.client) {
		s.metrics.refused.WithLabelValues("connections").Inc()
		return errConnections
	}
	b := &inbox{server: s, address: address, client: c.client, backlog: []byte(streamHead)}
	var taken net.Conn
	if err = s.store.Subscribe(c.ctx, b.address, b); err == nil {
		taken, _, err = http.NewResponseController(c.w).Hijack()
	}
	if err != nil {
		b.release()
		return err
	}
	b.mu.Lock()
	b.conn = taken.(*conn)
	lost := b.lost
	b.mu.Unlock()
	if lost || !s.inboxes.start(b) {
		b.release()
		taken.Close()
	}
	return nil
}

func (b *inbox) release() {
	b.server.unsubscribe(b.address, b)
	b.server.inboxes.quota.Release(b.client)
}

// watch pings the client until the stream ends.
func (b *inbox) watch() {
	b.write("")
	for b.idle() {
		b.write(ping)
	}
	b.Lost()
	b.conn.Close()
	b.release()
	s := b.server
	s.inboxes.mu.Lock()
	delete(s.inboxes.open, b)
	s.inboxes.mu.Unlock()
	address := b.address
	time.AfterFunc(abandonAfter, func() { s.abandon(address) })
}

// idle waits one ping interval, and reports whether the stream is still open. A client has nothing to say
// on it, so anything that arrives, such as the end of TLS, ends it.
func (b *inbox) idle() bool {
	var scrap [1]byte
	_ = b.conn.tcp.SetReadDeadline(time.Now().Add(directory.PingInterval))
	_, err := b.conn.tcp.Read(scrap[:])
	timeout, ok := err.(net.Error) //nolint:errorlint // errors.As would double the stack of every waiting game
	return ok && timeout.Timeout()
}

func (s *Server) abandon(address directory.Address) {
	ctx, cancel := context.WithTimeout(s.ctx, storeTimeout)
	defer cancel()
	if ctx.Err() == nil {
		_ = s.store.Abandon(ctx, address) // failing that, the lease runs out
	}
}

// Deliver implements store.Listener.
func (b *inbox) Deliver(payload []byte) {
	if !b.write("data: " + string(payload) + "\n\n") {
		b.server.metrics.dropped.Inc()
	}
}

// Lost implements store.Listener.
func (b *inbox) Lost() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lost = true; b.conn != nil {
		b.conn.tcp.Close()
	}
}

// write queues text, and reports whether there was room.
func (b *inbox) write(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lost || len(b.backlog)+len(text) > maxBacklog {
		return false
	}
	b.backlog = append(b.backlog, text...)
	if b.conn != nil && !b.writing {
		b.writing = true
		go b.flush()
	}
	return true
}

func (b *inbox) flush() {
	for {
		b.mu.Lock()
		next := b.backlog
		b.backlog, b.writing = nil, len(next) > 0
		b.mu.Unlock()
		if len(next) == 0 {
			return
		}
		_ = b.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := b.conn.Write(next); err != nil {
			b.Lost()
			return
		}
	}
}

func (s *Server) signal(c *call) error {
	var to directory.Address
	if err := to.UnmarshalText([]byte(c.PathValue("address"))); err != nil {
		return invalid(err.Error())
	}
	payload, err := c.signalPayload()
	if err != nil {
		return err
	}
	return s.publish(c, to, payload)
}

func (s *Server) signalHost(c *call) error {
	payload, err := c.signalPayload()
	if err != nil {
		return err
	}
	r, err := s.game(c)
	if err != nil {
		return err
	}
	return s.publish(c, r.Inbox, payload)
}

// signalPayload encodes the signal anew, so that nothing of the sender's own JSON reaches a stream.
func (c *call) signalPayload() ([]byte, error) {
	signal, err := decode[directory.Signal](c)
	if err != nil {
		return nil, err
	}
	if len(signal.Data) == 0 || len(signal.Data) > directory.MaxSignal {
		return nil, invalid(fmt.Sprintf("data must be from 1 to %d bytes", directory.MaxSignal))
	}
	return json.Marshal(signal)
}

func (s *Server) publish(c *call, to directory.Address, payload []byte) error {
	if err := s.store.Publish(c.ctx, to, payload); err != nil {
		return err
	}
	return c.noContent()
}
