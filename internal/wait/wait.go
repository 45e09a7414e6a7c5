// Package wait has the three ways in which Muster waits: for a time, between attempts, and for a change.
package wait

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

// ErrNoAnswer ends a wait for a server. Unlike a refusal, it may be only packets lost.
var ErrNoAnswer = errors.New("no answer in time")

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool { return SleepOr(ctx, d, nil) }

// SleepOr is Sleep, cut short by wake.
func SleepOr(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// A Backoff spaces out attempts. The zero Backoff has seen no failure.
type Backoff struct{ pause time.Duration }

// Next returns first, and then twice as much each time, up to most.
func (b *Backoff) Next(first, most time.Duration) time.Duration {
	b.pause = min(max(2*b.pause, first), most)
	return b.pause
}

// Jitter returns between a quarter of d and d, so that a restarted server is not met by everyone at once.
func Jitter(d time.Duration) time.Duration { return d - rand.N(d*3/4+1) }

// A Change wakes any number of watchers. The zero Change is ready for use, from any goroutine.
// A watcher misses nothing if it calls Next before it reads the state, or under the state's lock.
type Change struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Notify closes.
func (c *Change) Next() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = make(chan struct{})
	}
	return c.next
}

// Notify wakes the watchers. With none, it costs no allocation.
func (c *Change) Notify() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next != nil {
		close(c.next)
		c.next = nil
	}
}
