package relay

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// maxQueued bounds the bytes that wait for a connection. Past it, packets are dropped as a router would
	// drop them, and the link slows down.
	maxQueued = 64 << 10
	dialTime  = 5 * time.Second
	// releaseTime is how long a closing connection has to write what it holds, goodbyes included.
	releaseTime = 200 * time.Millisecond
	// maxMessage is the longest message that TURN can frame.
	maxMessage = 1<<16 + 20
)

// A messageConn is a connection of the pool's own to a server.
type messageConn interface {
	// each calls take with every message that arrives, until the connection ends.
	each(take func(message []byte)) error
	// write takes whole messages, end to end.
	write(messages []byte) error
	Close() error
}

// A line queues messages for a connection, so that their sender never waits.
type line struct {
	queue   []byte
	queued  chan struct{}
	dropped int
}

func (l *line) write(message []byte) {
	if len(l.queue)+len(message) > maxQueued {
		l.dropped++
		return
	}
	l.queue = append(l.queue, message...)
	select {
	case l.queued <- struct{}{}:
	default:
	}
}

// serve writes the queue out and calls take, under lock, with what arrives, until ctx ends or conn fails.
func (l *line) serve(ctx context.Context, conn messageConn, lock sync.Locker, take func(message []byte)) error {
	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(releaseTime, func() { conn.Close() }) })()
	writer.Go(func() {
		defer conn.Close()
		var batch []byte
		for last := false; !last; {
			select {
			case <-l.queued:
			case <-ctx.Done():
				last = true
			}
			lock.Lock()
			batch, l.queue = l.queue, batch[:0]
			lock.Unlock()
			last = len(batch) > 0 && conn.write(batch) != nil || last
		}
	})
	defer conn.Close()
	return conn.each(func(message []byte) {
		lock.Lock()
		defer lock.Unlock()
		take(message)
	})
}

type stream struct{ net.Conn }

func dial(ctx context.Context, h netio.Handle, s Server, t attempt) (messageConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	switch t.over {
	case WebSocket:
		return dialWebSocket(ctx, h, s)
	case HTTP:
		return dialExchange(ctx, h, s)
	}
	plain, err := netio.DialInternet(ctx, h, "https", t.addr)
	if err != nil || t.over == TCP {
		return stream{plain}, err
	}
	name, _, _ := net.SplitHostPort(s.TLSAddr) // also after a redirect (RFC 8489, section 10)
	conn := tls.Client(plain, &tls.Config{ServerName: name, RootCAs: s.RootCAs})
	if err = conn.HandshakeContext(ctx); err != nil {
		plain.Close()
	}
	return stream{conn}, err
}

func (s stream) each(take func([]byte)) error { return eachMessage(s, take) }

func eachMessage(from io.Reader, take func([]byte)) error {
	for r := bufio.NewReaderSize(from, maxMessage); ; {
		message, err := r.Peek(4)
		if err == nil {
			message, err = r.Peek(messageSize(message, true))
		}
		if err != nil {
			return err
		}
		take(message)
		_, _ = r.Discard(len(message)) // it has been buffered
	}
}

func (s stream) write(messages []byte) error {
	_, err := s.Write(messages)
	return err
}

// A port is a UDP socket for one server.
type port struct {
	netio.UDPConn
	server netip.AddrPort
}

func dialUDP(o *Owner, server netip.AddrPort) (messageConn, error) {
	conn, err := netio.Of(o.Network).ListenUDP(netip.AddrPortFrom(o.Bind, 0), netio.UDPOptions{})
	return port{conn, server}, err
}

func (p port) each(take func([]byte)) error {
	netio.EachDatagram(p, maxMessage, func(message []byte, from netip.AddrPort) {
		if from == p.server {
			take(message)
		}
	})
	return net.ErrClosed
}

func (p port) write(messages []byte) error {
	for len(messages) > 0 {
		size := messageSize(messages, false)
		_ = p.WriteTo(messages[:size], p.server) // as if it were lost
		messages = messages[size:]
	}
	return nil
}
