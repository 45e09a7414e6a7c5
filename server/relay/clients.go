package relay

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/pion/stun/v4"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/reflector"
)

const (
	// allocateTimeout is how long a TCP client may be without an allocation.
	allocateTimeout = 10 * time.Second
	// silenceTimeout outlasts an allocation that is not refreshed.
	silenceTimeout = 11 * time.Minute
	// writeTimeout ends a TCP client that has stopped reading.
	writeTimeout = 10 * time.Second
)

// A front is the clients' side over UDP: all that reaches a STUN socket and is no binding request.
type front struct {
	net.PacketConn
	relay     *Relay
	reflector *reflector.Reflector
	local     net.Addr
}

func newFront(r *Relay, f *reflector.Reflector) *front {
	conn := netio.PacketConn(f.Conn())
	return &front{PacketConn: conn, relay: r, reflector: f, local: conn.LocalAddr()}
}

// LocalAddr is asked for with each packet.
func (f *front) LocalAddr() net.Addr { return f.local }

func (f *front) ReadFrom(b []byte) (int, net.Addr, error) {
	for {
		n, from, err := f.reflector.ReadOther(b)
		if err != nil {
			return 0, nil, err
		}
		if client := net.UDPAddrFromAddrPort(from); f.screen(b[:n], client) {
			return n, client, nil
		}
	}
}

// screen reports whether pion should see a packet.
func (f *front) screen(packet []byte, client *net.UDPAddr) bool {
	if !stun.IsMessage(packet) {
		return true
	}
	var t stun.MessageType
	if t.ReadValue(binary.BigEndian.Uint16(packet)); t.Class != stun.ClassRequest {
		return true
	}
	if !f.relay.config.Rate.Allow(time.Now(), netio.AddrPort(client).Addr()) {
		return false
	}
	if t.Method == stun.MethodAllocate || f.relay.socketOf(userOf(client)) != nil {
		return true
	}
	// Pion would be silent, and a client whose allocation a restart has lost would wait for a timeout.
	id := stun.NewTransactionIDSetter([stun.TransactionIDSize]byte(packet[8:]))
	if m, err := stun.Build(id, stun.NewType(t.Method, stun.ClassErrorResponse), stun.CodeAllocMismatch); err == nil {
		_, _ = f.WriteTo(m.Raw, client) // the client asks again
	}
	return false
}

// A listener is the clients' side over TCP, TLS or the web.
type listener struct {
	net.Listener
	relay *Relay
	tls   *tls.Config

	mu   sync.Mutex
	open map[*stream]struct{} // nil after Close
}

func newListener(r *Relay, tcp net.Listener, secure *tls.Config) *listener {
	if secure = secure.Clone(); secure != nil {
		secure.NextProtos = nil // those of HTTPS would turn away a client that names TURN's
	}
	return &listener{Listener: tcp, relay: r, tls: secure, open: map[*stream]struct{}{}}
}

// Accept fails only after Close, since pion would stop for good.
func (l *listener) Accept() (net.Conn, error) {
	for {
		tcp, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // such as a shortage of file descriptors
			continue
		}
		s := &stream{Conn: tcp, tcp: tcp, listener: l, user: userOf(tcp.RemoteAddr())}
		s.client = addressOf(s.user)
		if l.tls != nil {
			s.Conn = tls.Server(tcp, l.tls)
		}
		if s.deadline = time.Now().Add(allocateTimeout); l.add(s) {
			_ = tcp.SetDeadline(s.deadline)
			return s, nil
		}
		tcp.Close()
	}
}

func (l *listener) add(s *stream) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil || !l.relay.streams.Take(s.client) {
		return false
	}
	l.open[s] = struct{}{}
	return true
}

func (l *listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := range l.open {
		s.tcp.Close()
	}
	l.open = nil
	return l.Listener.Close()
}

// A stream is one client's connection.
type stream struct {
	net.Conn
	tcp      net.Conn
	listener *listener
	client   netip.Addr
	user     string
	deadline time.Time // the reader's own
	closed   sync.Once
}

func (s *stream) Read(b []byte) (int, error) {
	until := s.deadline
	if now := time.Now(); s.listener.relay.socketOf(s.user) != nil {
		until, s.deadline = now.Add(silenceTimeout), now.Add(allocateTimeout)
	}
	_ = s.tcp.SetReadDeadline(until)
	return s.Conn.Read(b)
}

func (s *stream) Write(b []byte) (int, error) {
	_ = s.tcp.SetWriteDeadline(time.Now().Add(writeTimeout))
	n, err := s.Conn.Write(b)
	if err != nil {
		s.tcp.Close() // half a message may have gone, so the rest would be garbage
	}
	return n, err
}

func (s *stream) Close() error {
	s.closed.Do(func() {
		l := s.listener
		l.relay.streams.Release(s.client)
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, s)
	})
	return s.tcp.Close()
}
