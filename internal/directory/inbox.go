package directory

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/internal/wait"
)

const (
	// PingInterval is how often a server writes to an idle inbox. It is under the 30 s after which the
	// strictest common proxies give up.
	PingInterval = 20 * time.Second
	// silenceLimit forgives one missing ping.
	silenceLimit = 2*PingInterval + requestTimeout
	// inboxDepth holds two signals from each member of a full lobby. Newer ones are dropped and counted.
	inboxDepth = 64
)

// inboxState is guarded by Client.mu.
type inboxState struct {
	started bool
	open    bool
	// opened counts the times that the stream has opened. Each may mean a server that forgot everything.
	// It also counts the server's calls to renew a registration at once.
	opened int
	// err is why the stream is not open, or nil while nothing speaks against the next attempt.
	err     error
	changed <-chan struct{}
}

// setInbox is called with c.mu held.
func (c *Client) setInbox(open bool, err error) {
	if open {
		c.inbox.opened++
	}
	c.inbox.open, c.inbox.err = open, err
	c.inboxNews.Notify()
}

func (c *Client) inboxNow() inboxState {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbox.changed = c.inboxNews.Next()
	return c.inbox
}

// Address is where others can send this client signals.
func (c *Client) Address() Address { return c.secret.Address() }

// Dropped counts the signals that arrived malformed, or while the channel from Listen was full.
func (c *Client) Dropped() uint64 { return c.dropped.Load() }

// Listen opens the inbox in the background and keeps it open until Close, which closes the channel.
// Every call returns the same channel.
func (c *Client) Listen() <-chan Signal {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.inbox.started {
		c.inbox.started = true
		c.workers.Go(c.keepInboxOpen)
	}
	return c.signals
}

func (c *Client) keepInboxOpen() {
	defer close(c.signals)
	var pace wait.Backoff
	for c.ctx.Err() == nil {
		route, began := c.currentRoute(), time.Now()
		err := c.readInbox(route)
		c.report(route, false, err)
		if err == nil && time.Since(began) > lastRetry {
			pace = wait.Backoff{}
		}
		wake := route.Done()
		if errors.Is(err, ErrBusy) {
			wake = nil
		}
		wait.SleepOr(c.ctx, retryPause(&pace, err), wake)
	}
}

// report records the state of the stream, unless Reset has disowned it.
func (c *Client) report(route context.Context, open bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if route == c.route {
		c.setInbox(open, err)
	}
}

// readInbox reads one stream to its end. It returns an error only if the stream never opened.
func (c *Client) readInbox(route context.Context) error {
	ctx, cancel := context.WithCancelCause(route)
	defer cancel(nil)
	watchdog := time.AfterFunc(requestTimeout, func() { cancel(context.DeadlineExceeded) })
	defer watchdog.Stop()
	secret := encoding.EncodeToString(c.secret[:])
	response, err := c.open(ctx, request{method: http.MethodGet, path: "/v1/inbox", authorization: "Bearer " + secret})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return c.notMusterd("something else")
	}
	c.report(route, true, nil)
	watchdog.Reset(silenceLimit)
	c.readEvents(response.Body, func() { watchdog.Reset(silenceLimit) })
	return nil
}

// readEvents delivers the signals of an event stream, each of which is one data line.
func (c *Client) readEvents(stream io.Reader, heard func()) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(make([]byte, 512), MaxBody)
	for lines.Scan() {
		heard()
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if !ok {
			continue
		}
		var s Signal
		if json.Unmarshal(data, &s) != nil || len(s.Data) > MaxSignal {
			c.dropped.Add(1)
			continue
		}
		if len(s.Data) == 0 { // only the server can send this: an heir has claimed the entry
			c.mu.Lock()
			c.setInbox(c.inbox.open, c.inbox.err)
			c.mu.Unlock()
			continue
		}
		select {
		case c.signals <- s:
		default:
			c.dropped.Add(1)
		}
	}
}

// awaitInbox waits until the inbox is open or is known not to open, and returns how often it has opened.
func (c *Client) awaitInbox(ctx context.Context) (int, error) {
	c.Listen()
	for {
		state := c.inboxNow()
		if state.open || state.err != nil {
			return state.opened, state.err
		}
		select {
		case <-state.changed:
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-c.ctx.Done():
			return 0, c.unreachable(c.ctx.Err())
		}
	}
}

// Send posts a signal to an inbox. It waits until the client's own is open, so that no reply is missed.
// Success means that someone was listening; the signal may still be lost, or arrive twice.
func (c *Client) Send(ctx context.Context, to Address, data []byte) error {
	return c.post(ctx, "/v1/inboxes/"+to.String(), data)
}

// SendToHost is Send to whoever hosts the lobby now.
func (c *Client) SendToHost(ctx context.Context, lobby Key, data []byte) error {
	return c.post(ctx, gamePath(lobby)+"/signals", data)
}

func (c *Client) post(ctx context.Context, path string, data []byte) error {
	if len(data) > MaxSignal {
		return fmt.Errorf("%w: a signal of %d bytes is over the limit of %d", ErrInvalid, len(data), MaxSignal)
	}
	body, err := json.Marshal(Signal{From: c.Address(), Data: data})
	if err != nil {
		return err
	}
	if _, err := c.awaitInbox(ctx); err != nil {
		return err
	}
	_, err = c.persist(ctx, request{method: http.MethodPost, path: path, body: body})
	return err
}
