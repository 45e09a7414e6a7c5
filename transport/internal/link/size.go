package link

import (
	"time"

	"github.com/muster/muster/transport/internal/arq"
)

const (
	// safeDatagram fits the 576 bytes that every IPv4 path must carry, with headers and relay framing.
	safeDatagram = 480
	// strikes is how many losses in a row make a size suspect, or rule it out.
	strikes = 3
	// sizeStep is how closely the search pins down the limit.
	sizeStep = 16
	// A narrow path is tried at full size again, ever more rarely.
	minRecheck, maxRecheck = 5 * time.Second, 5 * time.Minute
)

// A sizer finds the largest datagram that a path carries, without ICMP. It assumes the most, and checks that
// with a padded ping. When those or other large packets keep vanishing it falls back to a safe size at once, and
// searches upwards. The first ping is always of full size, so a false alarm costs one round trip.
type sizer struct {
	size, most int
	needed     bool // a message has needed a packet larger than is safe

	// Losses of large packets since one as large arrived.
	losses, occasions, smallestLost int
	lostAt                          time.Duration

	trying, tooBig int // the search lies between size and tooBig
	tries          int
	probeAt        time.Duration
	recheck        time.Duration
}

func (s *sizer) reset(most int) { *s = sizer{size: most, most: most, trying: most, tooBig: most + 1} }

func (s *sizer) onAcked(size int) {
	if size >= s.smallestLost {
		s.losses, s.occasions = 0, 0
	}
}

// onLost counts losses that are at least apart as separate occasions, since one burst may take many packets.
func (s *sizer) onLost(sentAt, apart time.Duration, size int) {
	if size <= safeDatagram || size > s.size {
		return
	}
	if s.losses++; s.losses == 1 || size < s.smallestLost {
		s.smallestLost = size
	}
	if s.occasions == 0 || sentAt-s.lostAt >= apart {
		s.occasions, s.lostAt = s.occasions+1, sentAt
	}
	switch {
	case s.occasions >= strikes:
		s.reset(s.most)
		s.size = safeDatagram
	case s.losses == 2*strikes && (s.trying == 0 || s.recheck > 0):
		// The resends may go as small shards and arrive, which would leave the question open.
		s.trying, s.tries, s.probeAt = s.size, 0, 0
	}
}

// onProbe takes a probe's fate, and reports whether it ended a search that found the path narrow.
func (s *sizer) onProbe(now time.Duration, size int, arrived bool) (narrow bool) {
	if size != s.trying {
		return false
	}
	s.probeAt = now
	if arrived {
		s.size = size
	} else if s.tries++; s.tries < strikes {
		return false
	} else {
		if s.tooBig = min(s.tooBig, size); s.size >= size {
			s.size = safeDatagram
		}
	}
	s.tries, s.trying = 0, (s.size+s.tooBig)/2
	switch {
	case s.size == s.most:
		s.trying, s.probeAt = 0, arq.Never
	case s.tooBig-s.size <= sizeStep:
		narrow = s.recheck == 0
		s.recheck = min(max(2*s.recheck, minRecheck), maxRecheck)
		s.trying, s.probeAt = s.most, now+s.recheck
	}
	return narrow
}

// probeSpacing keeps the probes of a newcomer's many links to a seventh of a 128 kbit/s uplink.
const probeSpacing = 500 * time.Millisecond

// probeTurns is which of a mesh's links last tried its path's size, and when.
type probeTurns struct {
	by *Link
	at time.Duration
}

// next is when l may send a probe that no message waits for.
func (t probeTurns) next(l *Link) time.Duration {
	if t.by == nil || t.by == l {
		return 0
	}
	return t.at + probeSpacing
}
