package directory

import (
	"context"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"
)

// roundTrips holds how long the last few requests waited for the first byte of their answers.
type roundTrips struct {
	mu     sync.Mutex
	recent []time.Duration
}

// time returns a context under which a request is timed. Connecting does not count.
func (r *roundTrips) time(ctx context.Context) context.Context {
	const kept = 4 // enough to see past a slow answer, and to forget a former network in two minutes
	var sent time.Time
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) {
			r.mu.Lock()
			defer r.mu.Unlock()
			sent = time.Now()
		},
		GotFirstResponseByte: func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.recent = append(r.recent[max(len(r.recent)-kept+1, 0):], time.Since(sent))
		},
	})
}

// RTT estimates the round trip to the server, to the next millisecond. It is zero until the server has answered.
func (c *Client) RTT() time.Duration {
	c.rtt.mu.Lock()
	defer c.rtt.mu.Unlock()
	if len(c.rtt.recent) == 0 {
		return 0
	}
	return slices.Min(c.rtt.recent).Truncate(time.Millisecond) + time.Millisecond
}
