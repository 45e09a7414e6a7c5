package room

import (
	"net/netip"
	"slices"
	"time"
)

// An absence tells whether this member is the one who is out of touch. While it is, it concludes nothing
// from the others' silence.
type absence struct {
	cutOff bool
	moved  bool             // it has lost an address since it last heard anyone
	began  time.Time        // of the latest absence
	ended  time.Time        // likewise
	addrs  []netip.AddrPort // this member's, when it last heard anyone
}

// observe reports whether an absence has just ended. silent says that no one is heard who should be.
func (a *absence) observe(t *timer, s Surroundings, silent bool) (ended bool) {
	o, was := s.Outage, a.cutOff
	if !silent {
		a.addrs = s.Addrs
	}
	a.moved = slices.ContainsFunc(a.addrs, func(old netip.AddrPort) bool {
		return !slices.ContainsFunc(s.Addrs, func(now netip.AddrPort) bool { return now.Addr() == old.Addr() })
	})
	fresh := o.Ongoing() || o.End.After(a.ended) // a sleep is heard of only once it is over
	switch {
	case was:
	case fresh:
		a.began = o.Start
	default:
		a.began = t.now
	}
	// Links and carriers take the longer to recover, the longer the network was away.
	a.cutOff = silent && ((o.Ongoing() || a.moved) && !t.elapsed(a.began, remembered) ||
		!o.End.IsZero() && !t.elapsed(o.End, min(2*o.End.Sub(o.Start), hearsay)))
	if ended = !a.cutOff && (was || o.End.After(a.ended)); ended {
		a.ended, a.addrs = t.now, s.Addrs
	}
	return ended
}

// excuse moves the start of a silence forward by the length of the absence that has just ended.
func (a *absence) excuse(since time.Time) time.Time {
	return a.ended.Add(-max(0, a.began.Sub(since)))
}
