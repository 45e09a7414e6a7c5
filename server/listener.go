package server

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/limit"
)

const (
	// maxWarm is how many connections are kept between requests. Each saves a client a handshake, and costs
	// several times the memory of an inbox.
	maxWarm = 1000
	// maxRefusing is how many connections past a limit are told so at one time. More are just closed.
	maxRefusing = 256
)

// A listener counts connections, and does TLS itself so that it can answer where net/http would hang up.
// That also rules out HTTP/2, whose streams cost far more memory than a connection taken over.
type listener struct {
	net.Listener
	server          *Server
	quota, refusing *limit.Quota
	// tended is the number of connections that net/http looks after, which inboxes are not.
	tended atomic.Int64
}

func newListener(s *Server, tcp net.Listener) *listener {
	limits := s.config.Limits
	return &listener{
		Listener: tcp, server: s,
		quota:    limit.NewQuota(limits.Connections, limits.ConnectionsPerAddress),
		refusing: limit.NewQuota(maxRefusing, maxRefusing/8),
	}
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		tcp, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: tcp, tcp: tcp, quota: l.quota, peer: netio.AddrPort(tcp.RemoteAddr()).Addr()}
		if l.server.trusts(c.peer) {
			c.peer = netip.Addr{}
		}
		if config := l.server.config.TLS; config != nil {
			c.Conn = tls.Server(tcp, config)
		}
		if l.quota.Take(c.peer) {
			return c, nil
		}
		l.server.metrics.refused.WithLabelValues("connections").Inc()
		if c.quota = l.refusing; c.quota.Take(c.peer) {
			l.server.workers.Go(c.turnAway)
		} else {
			tcp.Close()
		}
	}
}

func (l *listener) onState(nc net.Conn, state http.ConnState) {
	c := nc.(*conn)
	switch state {
	case http.StateNew:
		l.tended.Add(1)
		l.server.workers.Add(1)
	case http.StateHijacked, http.StateClosed:
		l.tended.Add(-1)
		l.server.workers.Done()
	case http.StateIdle:
		c.timedOut.Store(false)
	case http.StateActive: // net/http has finished with the head of a request, or has given up on it
		if c.timedOut.Load() {
			l.server.metrics.refused.WithLabelValues("slow").Inc()
			answerRaw(c, errSlow)
			c.Close()
		}
	}
}

// A conn is a client's connection, above TLS.
type conn struct {
	net.Conn
	tcp      net.Conn
	quota    *limit.Quota
	peer     netip.Addr
	release  sync.Once
	timedOut atomic.Bool
}

func (c *conn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if err == nil {
		return n, nil
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.timedOut.Store(true)
	} else if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		answerRaw(c.tcp, invalid("this port speaks HTTPS: start the server's address with https://"))
		c.tcp.Close()
	}
	return n, err
}

// SetReadDeadline also limits writes, since the TLS handshake makes them from inside Read.
func (c *conn) SetReadDeadline(t time.Time) error {
	if time.Until(t) > 0 {
		_ = c.tcp.SetWriteDeadline(t.Add(writeTimeout))
	}
	return c.Conn.SetReadDeadline(t)
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error { return c.Conn.(netio.TCPConn).CloseWrite() }

func (c *conn) Close() error {
	c.release.Do(func() { c.quota.Release(c.peer) })
	return c.Conn.Close()
}

// turnAway answers 429 to a connection that is past a limit.
func (c *conn) turnAway() {
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(time.Second))
	// Closing with the request unread would reset the connection, and lose the answer.
	if _, err := c.Read(make([]byte, maxHeader+maxHeader)); err == nil {
		answerRaw(c, errConnections)
	}
}

// answerRaw writes a refusal to a connection that net/http will not write to.
func answerRaw(c net.Conn, r *refusal) {
	body, _ := json.Marshal(r.Problem)
	head := fmt.Sprintf("HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\nConnection: close\r\n",
		r.status, http.StatusText(r.status), len(body))
	if r.retryAfter > 0 {
		head += fmt.Sprintf("Retry-After: %d\r\n", r.retryAfter)
	}
	_ = c.SetWriteDeadline(time.Now().Add(time.Second))
	fmt.Fprintf(c, "%s\r\n%s", head, body)
}
