// Package limit shares a server out among network addresses. It knows nothing of what is being limited.
package limit

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Source is what an address is counted as: itself for IPv4, and its /64 for IPv6, since every IPv6
// customer has at least that many addresses.
func Source(a netip.Addr) netip.Addr {
	if a = a.Unmap(); a.Is6() {
		return netip.PrefixFrom(a.WithZone(""), 64).Masked().Addr()
	}
	return a
}

// generation is how many sources a Rate remembers before it forgets those that it has not seen since the
// last time, who then start afresh. Twice as many take about 20 MB.
const generation = 1 << 16

// A Rate gives each source a token bucket. It is safe for concurrent use.
type Rate struct {
	perSecond, burst int

	mu            sync.Mutex
	recent, older map[netip.Addr]*rate.Limiter
	turned        time.Time
}

// NewRate returns a Rate that allows each source burst events at once, and perSecond in the long run.
func NewRate(perSecond, burst int) *Rate {
	return &Rate{perSecond: perSecond, burst: burst, recent: map[netip.Addr]*rate.Limiter{}}
}

// Allow takes one token from the bucket of a's source, if it has one.
func (r *Rate) Allow(now time.Time, a netip.Addr) bool {
	source := Source(a)
	r.mu.Lock()
	defer r.mu.Unlock()
	// A bucket that has had time to fill is as good as a new one.
	refill := time.Duration(r.burst/r.perSecond+1) * time.Second
	if len(r.recent) >= generation || now.Sub(r.turned) > refill {
		r.recent, r.older, r.turned = map[netip.Addr]*rate.Limiter{}, r.recent, now
	}
	bucket := r.recent[source]
	if bucket == nil {
		if bucket = r.older[source]; bucket == nil {
			bucket = rate.NewLimiter(rate.Limit(r.perSecond), r.burst)
		}
		r.recent[source] = bucket
	}
	return bucket.AllowN(now, 1)
}

// A Quota counts things that are held, such as connections. It is safe for concurrent use.
type Quota struct {
	total, each int

	mu       sync.Mutex
	held     int
	bySource map[netip.Addr]int
}

// NewQuota returns a Quota of total things, and each for any one source.
func NewQuota(total, each int) *Quota {
	return &Quota{total: total, each: each, bySource: map[netip.Addr]int{}}
}

// Take reports whether a may hold one more, and if so counts it. The zero address counts only towards
// the total.
func (q *Quota) Take(a netip.Addr) bool {
	source := Source(a)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held >= q.total || a.IsValid() && q.bySource[source] >= q.each {
		return false
	}
	q.held++
	q.bySource[source]++
	return true
}

// Release undoes a successful Take.
func (q *Quota) Release(a netip.Addr) {
	source := Source(a)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held--
	if q.bySource[source]--; q.bySource[source] == 0 {
		delete(q.bySource, source)
	}
}

// Held is how many are held in all.
func (q *Quota) Held() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.held
}
