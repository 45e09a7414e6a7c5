package congestion

import (
	"slices"
	"time"
)

// An Uplink is the bottleneck that all of one computer's links share. A queue that stands on most of them at once is
// there, and then they are budgeted together. The zero value is ready for use.
type Uplink struct {
	pipe
	total int64 // bytes sent
	links []*Controller

	floodedUntil        time.Duration
	directAt, relayedAt time.Duration // when the packets that Admits let through will have passed
}

// uplinkMemory is how long a link that gives no samples still has a say and a share.
const uplinkMemory = 2 * time.Second

func (u *Uplink) report(now time.Duration, c *Controller) {
	u.links = slices.DeleteFunc(u.links, func(o *Controller) bool { return o == c || now-o.queue.start > uplinkMemory })
	u.links = append(u.links, c)
}

func (u *Uplink) queued() bool {
	n := 0
	for _, c := range u.links {
		if c.queue.standing() {
			n++
		}
	}
	return n >= 2 && 3*n >= 2*len(u.links)
}

// Admits reports whether a packet that is no link's may leave. Behind a long queue probes go unanswered and bring on
// more probes, which would keep it full. So once most links have met one, such packets get a trickle for a while. Those
// of direct paths have one of their own, as an answer there ends the search.
func (u *Uplink) Admits(now time.Duration, size int, direct bool) bool {
	const trickle, burst, floodMemory = 1500, time.Second / 2, 30 * time.Second // trickle is bytes a second
	slow := 0
	for _, c := range u.links {
		if c.rtt.Latest > longestRoute && now-c.queue.start < 2*uplinkMemory {
			slow++
		}
	}
	if slow >= 2 && 2*slow >= len(u.links) {
		u.floodedUntil = now + floodMemory
	}
	at := &u.relayedAt
	if direct {
		at = &u.directAt
	}
	switch {
	case now >= u.floodedUntil:
	case *at > now+burst:
		return false
	default:
		*at = max(*at, now) + time.Duration(size+Headers)*time.Second/trickle
	}
	// Unless they count, the queue that they make is taken for someone else's.
	u.total += int64(size + Headers)
	u.add(now, size+Headers, u.limit(now))
	return true
}
