package directory

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/wait"
)

const (
	// requestTimeout allows a lost SYN to be sent again twice, and no more: a player is waiting.
	requestTimeout = 5 * time.Second
	// maxPatience is the longest that one call waits in all for a busy server.
	maxPatience = 30 * time.Second
	// maxRetryAfter keeps a misconfigured proxy from silencing a client for good.
	maxRetryAfter = 10 * time.Minute
	// maxAnswer is above the size of the largest page of the public list.
	maxAnswer = 2 << 20
	// resetInterval is the least time between two resets, so that a connection can be made between them.
	resetInterval = time.Second
)

// Options configure a Client.
type Options struct {
	// Transport is required, and the client takes it over.
	Transport *http.Transport
	// InboxSecret decides the client's Address. Zero means a random one.
	InboxSecret Secret
}

// A Client talks to one address server. It is safe for concurrent use.
type Client struct {
	url     string
	http    *http.Client
	secret  Secret
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
	signals chan Signal
	dropped atomic.Uint64
	rtt     roundTrips

	mu         sync.Mutex
	route      context.Context // ends with Reset, and with it every connection made under it
	leaveRoute context.CancelFunc
	lastReset  time.Time
	inbox      inboxState
	inboxNews  wait.Change
	revision   uint64
}

// NewClient returns a client of the server, whose address may be in any form that ParseURL takes.
// It does no I/O.
func NewClient(server string, o Options) (*Client, error) {
	base, err := ParseURL(server)
	if err != nil {
		return nil, err
	}
	if o.Transport == nil || o.Transport.DialContext == nil {
		return nil, errors.New("directory: Options.Transport must say how to dial")
	}
	c := &Client{url: base, secret: o.InboxSecret, signals: make(chan Signal, inboxDepth)}
	if c.secret == (Secret{}) {
		rand.Read(c.secret[:])
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.route, c.leaveRoute = context.WithCancel(c.ctx)

	t := o.Transport
	t.DialContext = c.dialOnRoute(t.DialContext)
	if t.TLSClientConfig == nil {
		t.TLSClientConfig = &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	}
	c.http = &http.Client{Transport: t, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse // a redirect would turn a PUT into a GET, or lose its proof
	}}
	return c, nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func (c *Client) dialOnRoute(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		route := c.currentRoute()
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		defer context.AfterFunc(route, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return routedConn{conn, context.AfterFunc(route, func() { conn.Close() })}, nil
	}
}

type routedConn struct {
	net.Conn
	release func() bool
}

func (c routedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c *Client) currentRoute() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.route
}

// Reset drops every connection and reopens the inbox at once. Call it when this computer's address may have
// changed, which TCP would take minutes to notice. Calls within a second of the last are ignored.
func (c *Client) Reset() {
	c.mu.Lock()
	if time.Since(c.lastReset) < resetInterval {
		c.mu.Unlock()
		return
	}
	c.lastReset = time.Now()
	leave := c.leaveRoute
	c.route, c.leaveRoute = context.WithCancel(c.ctx)
	c.setInbox(false, nil)
	c.mu.Unlock()
	c.http.CloseIdleConnections()
	leave()
}

// Close stops the inbox and every registration, without removing their entries.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	if !c.inbox.started {
		c.inbox.started = true
		close(c.signals)
	}
	c.mu.Unlock()
	c.workers.Wait()
	c.http.CloseIdleConnections()
}

// URL is the server's canonical URL.
func (c *Client) URL() string { return c.url }

// Services asks what the server offers to someone who has no game yet.
func (c *Client) Services(ctx context.Context) (Services, error) {
	return call[Services](ctx, c, request{method: http.MethodGet, path: "/v1/services"})
}

// Lookup finds a game by its folded ID.
func (c *Client) Lookup(ctx context.Context, app, id string) (Found, error) {
	query := url.Values{"app": {app}, "id": {id}}
	return call[Found](ctx, c, request{method: http.MethodGet, path: "/v1/lookup?" + query.Encode()})
}

// Get finds a game by its lobby's key. It is also how a guest renews its relay credentials.
func (c *Client) Get(ctx context.Context, lobby Key) (Found, error) {
	return call[Found](ctx, c, request{method: http.MethodGet, path: gamePath(lobby)})
}

// List returns a page of the public list.
func (c *Client) List(ctx context.Context, q Query) (Page, error) {
	query := url.Values{}
	for name, value := range map[string]string{"app": q.App, "search": q.Search, "game": q.Game, "keys": q.Keys, "sort": string(q.Sort)} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, set := range map[string]bool{"free_seat": q.FreeSeat, "no_password": q.NoPassword} {
		if set {
			query.Set(name, "true")
		}
	}
	for name, value := range map[string]int{"offset": q.Offset, "limit": q.Limit} {
		if value != 0 {
			query.Set(name, strconv.Itoa(value))
		}
	}
	return call[Page](ctx, c, request{method: http.MethodGet, path: "/v1/games?" + query.Encode()})
}

func gamePath(lobby Key) string { return "/v1/games/" + lobby.String() }

type request struct {
	method, path, authorization string
	body                        []byte
}

// call makes a request and decodes its answer.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	body, err := c.persist(ctx, r)
	return decode[T](c, body, err)
}

func decode[T any](c *Client, body []byte, err error) (T, error) {
	var answer T
	if err == nil && json.Unmarshal(body, &answer) != nil {
		err = c.notMusterd("something else")
	}
	if offer, ok := any(answer).(interface{ relay() *Relay }); ok && offer.relay() != nil && offer.relay().Web != "" {
		offer.relay().Web = c.url + RelayPath
	}
	return answer, err
}

func (f Found) relay() *Relay { return f.Services.Relay }
func (l Lease) relay() *Relay { return l.Services.Relay }

// persist makes a request, and again for as long as a busy server asks it to wait and ctx allows.
func (c *Client) persist(ctx context.Context, r request) ([]byte, error) {
	giveUp := time.Now().Add(maxPatience)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(giveUp) {
		giveUp = deadline
	}
	var pace wait.Backoff
	for {
		route := c.currentRoute()
		body, err := c.attempt(ctx, r)
		if errors.Is(err, ErrUnavailable) && route.Err() != nil && c.ctx.Err() == nil && time.Now().Before(giveUp) {
			continue // cut off by Reset
		}
		if !errors.Is(err, ErrBusy) {
			return body, err
		}
		if pause := retryPause(&pace, err); pause > time.Until(giveUp) || !wait.SleepOr(ctx, pause, c.ctx.Done()) {
			return nil, err
		}
	}
}

// attempt makes a request once.
func (c *Client) attempt(ctx context.Context, r request) ([]byte, error) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := c.open(limited, r)
	var body []byte
	if err == nil {
		defer response.Body.Close()
		if body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer)); err != nil {
			err = c.unreachable(err)
		}
	}
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	return body, err
}

// open returns a successful response, whose body the caller must close.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	if c.ctx.Err() != nil {
		return nil, c.unreachable(net.ErrClosed)
	}
	req, err := http.NewRequestWithContext(c.rtt.time(ctx), r.method, c.url+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	// Lets net/http repeat the request when a kept connection turns out to be closed. It is not sent.
	req.Header["Idempotency-Key"] = nil
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.authorization != "" {
		req.Header.Set("Authorization", r.authorization)
	}
	response, err := c.http.Do(req)
	if err != nil {
		c.http.CloseIdleConnections() // whatever broke this one has probably broken them
		return nil, c.unreachable(err)
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	return nil, delayedError{c.refusal(response), parseRetryAfter(response.Header.Get("Retry-After"))}
}

// refusal explains an answer that is no success, whether it comes from musterd or from a proxy before it.
func (c *Client) refusal(response *http.Response) error {
	var p Problem
	if json.NewDecoder(io.LimitReader(response.Body, MaxBody)).Decode(&p) == nil && p.Code != "" {
		return p.err()
	}
	status := strconv.Itoa(response.StatusCode) + " " + http.StatusText(response.StatusCode)
	if to, err := response.Location(); err == nil {
		return fmt.Errorf("%w: %s redirects to %q; set that server instead", ErrUnavailable, c.url, to.Scheme+"://"+to.Host)
	}
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		return fmt.Errorf("%w: try again in a moment", ErrBusy)
	case response.StatusCode >= 500:
		return fmt.Errorf("%w: %s answers %s; try again in a moment", ErrUnavailable, c.url, status)
	}
	return c.notMusterd(status)
}

func (c *Client) notMusterd(answer string) error {
	return fmt.Errorf("%w: %s answers with %s, not as musterd does; check the server's address", ErrUnavailable, c.url, answer)
}

func (c *Client) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // its text repeats the request, which may hold an unlisted ID
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = wait.ErrNoAnswer
	}
	return fmt.Errorf("%w: cannot reach %s (%w); check its address and your connection", ErrUnavailable, c.url, err)
}

func parseRetryAfter(header string) time.Duration {
	var d time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		d = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		d = time.Until(at)
	}
	return min(max(d, 0), maxRetryAfter)
}
