package directory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/internal/wait"
)

// Bounds on the pace of heartbeats, whatever a server asks for.
const (
	minRenew = 1
	maxRenew = 600
)

// A Status says how a registration stands. It is zero until the first attempt has an outcome.
type Status struct {
	Registered bool
	// Err is why the game is not registered. Attempts go on whatever it is.
	Err error
	// Services are those last offered. They stay while the server is away.
	Services Services
}

// A Registration keeps one game's entry alive, through restarts of the server and of its store.
type Registration struct {
	client  *Client
	stop    context.CancelFunc
	stopped chan struct{}
	updated chan struct{}
	ticket  string // the goroutine's own

	mu        sync.Mutex
	authority Authority
	game      Game
	status    Status
	changed   wait.Change
}

// Register opens the inbox and registers the game in the background.
func (c *Client) Register(a Authority, g Game) *Registration {
	ctx, stop := context.WithCancel(c.ctx)
	r := &Registration{
		client: c, stop: stop, stopped: make(chan struct{}), updated: make(chan struct{}, 1),
		authority: a, game: g,
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil {
		close(r.stopped)
	} else {
		c.workers.Go(func() { r.run(ctx) })
	}
	return r
}

// Update changes the entry, soon. The authority must be for the same lobby.
func (r *Registration) Update(a Authority, g Game) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a.term == r.authority.term && reflect.DeepEqual(g, r.game) {
		return
	}
	r.authority, r.game = a, g
	r.Retry()
}

// Retry makes the next attempt at once.
func (r *Registration) Retry() {
	select {
	case r.updated <- struct{}{}:
	default:
	}
}

// Status returns the present status, and a channel that is closed when it changes.
func (r *Registration) Status() (s Status, changed <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status, r.changed.Next()
}

// Wait returns the status once the first attempt has an outcome, with that status's error.
func (r *Registration) Wait(ctx context.Context) (Status, error) {
	for {
		s, changed := r.Status()
		if s.Registered || s.Err != nil {
			return s, s.Err
		}
		select {
		case <-changed:
		case <-r.stopped:
			return s, context.Canceled
		case <-ctx.Done():
			return s, ctx.Err()
		}
	}
}

// Stop ends the heartbeats and leaves the entry, for a successor to take over.
func (r *Registration) Stop() {
	r.stop()
	<-r.stopped
}

// Remove ends the heartbeats and deletes the entry.
func (r *Registration) Remove(ctx context.Context) error {
	r.Stop()
	a, _ := r.wanted()
	revision := strconv.FormatUint(r.client.nextRevision(), 10)
	_, err := r.client.persist(ctx, request{
		method: http.MethodDelete, path: gamePath(a.lobby) + "?revision=" + revision,
		authorization: "Muster " + a.Sign(PurposeRemove, []byte(revision)).String(),
	})
	return err
}

func (r *Registration) wanted() (Authority, Game) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.authority, r.game
}

// nextRevision follows the clock, so that revisions also rise from one client to the next.
func (c *Client) nextRevision() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.revision = max(c.revision+1, uint64(max(time.Now().UnixMicro(), 0)))
	return c.revision
}

func (r *Registration) run(ctx context.Context) {
	defer close(r.stopped)
	var pace wait.Backoff
	for {
		opened, err := r.client.awaitInbox(ctx)
		var lease Lease
		if err == nil {
			lease, err = r.claim(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		r.publish(lease, err)
		var pause time.Duration
		if err == nil {
			pace, r.ticket = wait.Backoff{}, lease.Ticket
			renew := time.Duration(min(max(lease.Renew, minRenew), maxRenew)) * time.Second
			pause = renew - rand.N(renew/4) // so that hosts who came back together drift apart
		} else {
			pause = retryPause(&pace, err)
		}
		if errors.Is(err, ErrBusy) {
			wait.Sleep(ctx, pause)
		} else {
			r.rest(ctx, pause, opened)
		}
	}
}

// rest waits for d, an update, or the inbox to open once more.
func (r *Registration) rest(ctx context.Context, d time.Duration, opened int) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	for {
		inbox := r.client.inboxNow()
		if inbox.opened != opened {
			return
		}
		if inbox.err != nil {
			r.publish(Lease{}, inbox.err)
		}
		select {
		case <-inbox.changed:
			continue
		case <-timer.C:
		case <-r.updated:
		case <-ctx.Done():
		}
		return
	}
}

func (r *Registration) claim(ctx context.Context) (Lease, error) {
	a, g := r.wanted()
	if err := g.Validate(); err != nil {
		return Lease{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	c := r.client
	if g.Public {
		g.ServerRTT = uint16(min(c.RTT(), requestTimeout).Milliseconds())
	}
	body, err := json.Marshal(Claim{Game: g, Inbox: c.Address(), Revision: c.nextRevision(), Ticket: r.ticket})
	if err != nil {
		return Lease{}, err
	}
	route := c.currentRoute()
	answer, err := c.attempt(ctx, request{
		method: http.MethodPut, path: gamePath(a.lobby), body: body,
		authorization: "Muster " + a.Sign(PurposeRegister, body).String(),
	})
	if err != nil && route.Err() != nil && ctx.Err() == nil {
		return r.claim(ctx) // cut off by Reset
	}
	return decode[Lease](c, answer, err)
}

// publish records an outcome, and announces it if it is news.
func (r *Registration) publish(lease Lease, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := Status{Registered: err == nil, Err: err, Services: lease.Services}
	if err != nil {
		next.Services = r.status.Services
	}
	if next.Registered == r.status.Registered && fmt.Sprint(err) == fmt.Sprint(r.status.Err) &&
		reflect.DeepEqual(next.Services, r.status.Services) {
		return
	}
	r.status = next
	r.changed.Notify()
}
