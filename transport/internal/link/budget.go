package link

import (
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/arq"
	"github.com/muster/muster/transport/internal/congestion"
)

// A pool is one use of receive memory. Each has its own bound, so that none can starve another.
type pool int

const (
	// standing backs the credit that reliable channels hold ready.
	standing pool = iota
	// oversize backs credit for a message that does not fit its channel's window.
	oversize
	// loose holds what arrives without credit: unreliable messages and parity.
	loose
	pools
)

// The pools add up to 32 MiB for a link and 128 MiB for a mesh.
var (
	linkLimits = [pools]int64{12<<20 - messageOverhead, MaxReliable + messageOverhead, 4 << 20}
	meshLimits = [pools]int64{48<<20 - 4*messageOverhead, 4 * (MaxReliable + messageOverhead), 16 << 20}
)

// messageOverhead is what a message costs in credit and memory beyond its bytes.
const messageOverhead = 128

func cost(size int) int64 { return int64(size) + messageOverhead }

// A Budget is what the links of one mesh share: their receive memory, and the uplink that they send by. Those links
// must not be used concurrently.
type Budget struct {
	used [pools]int64
	line []place // the links that wait for oversize memory, in the order that they first asked

	uplink congestion.Uplink
	probes probeTurns
	clock  arq.Clock
	start  time.Time // of the first link; all keep time from it
}

// A place in line lapses unless its link keeps asking.
type place struct {
	*memory
	until time.Duration
}

// placeLife is many times starvedRetry, so that a late timer costs no link its turn.
const placeLife = time.Second

// NewBudget returns a Budget of 128 MiB.
func NewBudget() *Budget { return new(Budget) }

// Admits reports whether the uplink has room for a packet that is no link's, such as a probe of a path.
func (b *Budget) Admits(now time.Time, size int, direct bool) bool {
	return b.uplink.Admits(now.Sub(b.start), size, direct)
}

// memory is one link's share of a Budget.
type memory struct {
	shared *Budget
	used   [pools]int64
	closed bool
}

// reserve takes n bytes if the pool has them.
func (m *memory) reserve(p pool, n int64) bool { return m.reserveWithin(p, n, 1) }

// reserveSpare is reserve for what is not needed: it leaves half of the pool alone.
func (m *memory) reserveSpare(p pool, n int64) bool { return m.reserveWithin(p, n, 2) }

func (m *memory) reserveWithin(p pool, n, divisor int64) bool {
	if m.closed || m.used[p]+n > linkLimits[p]/divisor {
		return false
	}
	// A link that holds little may use the whole mesh's pool and others only three quarters, so that a few
	// greedy peers cannot keep the rest from receiving.
	limit := meshLimits[p] / divisor
	if !m.modest(p, n) {
		limit -= limit / 4
	}
	if m.shared.used[p]+n > limit {
		return false
	}
	m.shared.used[p] += n
	m.used[p] += n
	return true
}

// modest reports whether the link would still hold little with n bytes more.
func (m *memory) modest(p pool, n int64) bool { return m.used[p]+n <= meshLimits[p]/128 }

// reserveInTurn takes n bytes of the oversize pool, or keeps a place in line for them. Only a modest link
// passes the line, so peers that ask again and again cannot overtake one that waits.
func (m *memory) reserveInTurn(now time.Duration, n int64) bool {
	if m.closed || m.used[oversize]+n > linkLimits[oversize] {
		return false // it waits for its own messages, not for others'
	}
	b := m.shared
	b.line = slices.DeleteFunc(b.line, func(p place) bool { return p.until < now })
	i := slices.IndexFunc(b.line, func(p place) bool { return p.memory == m })
	first := i == 0 || len(b.line) == 0
	if (first || m.modest(oversize, n)) && m.reserve(oversize, n) {
		if i == 0 {
			b.line = slices.Delete(b.line, 0, 1)
		}
		return true
	}
	if i < 0 {
		i, b.line = len(b.line), append(b.line, place{})
	}
	b.line[i] = place{m, now + placeLife}
	return false
}

// contested reports whether another link waits for oversize memory.
func (m *memory) contested(now time.Duration) bool {
	return slices.ContainsFunc(m.shared.line, func(p place) bool { return p.memory != m && p.until >= now })
}

func (m *memory) release(p pool, n int64) {
	if !m.closed && n != 0 {
		m.used[p] -= n
		m.shared.used[p] -= n
	}
}

func (m *memory) close() {
	for p := range pools {
		m.release(p, m.used[p])
	}
	m.closed = true
}
