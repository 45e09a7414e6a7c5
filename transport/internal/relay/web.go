package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/netio"
)

const (
	// maxPost is the longest request body that an address server takes.
	maxPost = 8 << 10
	// maxPosts are under way at once, so that a packet seldom waits for the answer to an earlier one.
	maxPosts = 4
)

// A socket carries TURN in a WebSocket.
type socket struct{ *websocket.Conn }

func dialWebSocket(ctx context.Context, h netio.Handle, s Server) (messageConn, error) {
	conn, err := netio.DialWebSocket(ctx, h, s.WebURL, nil, s.RootCAs)
	return socket{conn}, err
}

func (s socket) each(take func([]byte)) error {
	return eachMessage(websocket.NetConn(context.Background(), s.Conn, websocket.MessageBinary), take)
}

func (s socket) write(messages []byte) error {
	return s.Write(context.Background(), websocket.MessageBinary, messages)
}

func (s socket) Close() error { return s.CloseNow() }

// An exchange carries TURN where no WebSocket gets through: down one endless response, and up in short
// requests. A secret ties them together.
type exchange struct {
	url, secret string
	client      *http.Client
	down        io.Reader
	life        context.Context
	end         context.CancelCauseFunc
	turns       chan struct{}
	closing     sync.Once
}

func dialExchange(ctx context.Context, h netio.Handle, s Server) (messageConn, error) {
	t := netio.HTTPTransport(h)
	t.TLSClientConfig = &tls.Config{RootCAs: s.RootCAs, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	t.MaxIdleConnsPerHost, t.DisableCompression = maxPosts, true
	var secret [32]byte
	rand.Read(secret[:])
	e := &exchange{
		url: s.WebURL, secret: base64.RawURLEncoding.EncodeToString(secret[:]), client: &http.Client{Transport: t},
		turns: make(chan struct{}, maxPosts),
	}
	e.life, e.end = context.WithCancelCause(context.Background())
	defer context.AfterFunc(ctx, func() { e.end(ctx.Err()) })()
	response, err := e.do(http.MethodGet, nil) //nolint:bodyclose // the end of life closes it
	if err != nil {
		e.Close()
		return nil, err
	}
	e.down = response.Body
	return e, nil
}

func (e *exchange) do(method string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(e.life, method, e.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// The empty key is not sent. It lets net/http repeat a post whose idle connection had just been closed.
	request.Header = http.Header{"Authorization": {"Bearer " + e.secret}, "Idempotency-Key": nil}
	response, err := e.client.Do(request)
	// A post that is over a limit is a lost packet, and no more.
	if err == nil && response.StatusCode/100 != 2 && (body == nil || response.StatusCode != http.StatusTooManyRequests) {
		response.Body.Close()
		return nil, fmt.Errorf("the web relay answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return response, err
}

func (e *exchange) each(take func([]byte)) error {
	e.end(eachMessage(e.down, take))
	return context.Cause(e.life)
}

func (e *exchange) write(messages []byte) error {
	for len(messages) > 0 && e.life.Err() == nil {
		size := messageSize(messages, true)
		for size < len(messages) && size+messageSize(messages[size:], true) <= maxPost {
			size += messageSize(messages[size:], true)
		}
		body := bytes.Clone(messages[:size])
		messages = messages[size:]
		e.turns <- struct{}{}
		go func() {
			defer func() { <-e.turns }()
			if response, err := e.do(http.MethodPost, body); err != nil {
				e.end(err)
			} else {
				response.Body.Close()
			}
		}()
	}
	return e.life.Err()
}

// Close gives the posts that are under way, which may hold goodbyes, releaseTime to arrive.
func (e *exchange) Close() error {
	e.closing.Do(func() {
		defer time.AfterFunc(releaseTime, func() { e.end(net.ErrClosed) }).Stop()
		for range maxPosts {
			e.turns <- struct{}{}
		}
		e.end(net.ErrClosed)
		e.client.CloseIdleConnections()
		for range maxPosts {
			<-e.turns
		}
	})
	return nil
}
