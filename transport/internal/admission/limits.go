package admission

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/punch"
)

const (
	// cookieLife is the least time for which a cookie is good, and half the most.
	cookieLife = time.Minute
	// roster is the burst that lets every member of a full mesh come at once.
	roster = 32
)

// A limiter bounds what a mesh spends on strangers. Together the rates let a flood cause at most 190 key
// exchanges a second.
type limiter struct {
	secret  [32]byte // for cookies
	salt    maphash.Seed
	dropped uint64

	anonymous *rate.Limiter // knocks without a cookie; past this rate they need one
	proven    *rate.Limiter // knocks with one
	sources   [64]*rate.Limiter
	signals   *rate.Limiter
	relayed   *rate.Limiter
	answers   *rate.Limiter // queries, notices and repeated responses, which cost no key exchange
}

func newLimiter() *limiter {
	l := &limiter{
		salt: maphash.MakeSeed(), anonymous: rate.NewLimiter(10, roster), proven: rate.NewLimiter(80, 2*roster),
		signals: rate.NewLimiter(50, 2*roster), relayed: rate.NewLimiter(50, 2*roster), answers: rate.NewLimiter(500, 500),
	}
	rand.Read(l.secret[:])
	return l
}

func (l *limiter) allow(now time.Time, r *rate.Limiter) bool {
	ok := r.AllowN(now, 1)
	if !ok {
		l.dropped++
	}
	return ok
}

func (l *limiter) cookie(at time.Time, from netip.AddrPort) handshake.Cookie {
	var buf [96]byte
	b := binary.BigEndian.AppendUint64(append(buf[:0], l.secret[:]...), uint64(at.UnixNano()/int64(cookieLife)))
	sum := sha256.Sum256(punch.AppendAddr(b, from))
	return handshake.Cookie(sum[:])
}

// source returns the limiter that an address shares with its IPv6 subnet, and by chance with a few others.
func (l *limiter) source(a netip.Addr) *rate.Limiter {
	subnet, _ := a.Prefix(min(a.BitLen(), 64))
	r := &l.sources[maphash.Comparable(l.salt, subnet)%uint64(len(l.sources))]
	if *r == nil {
		*r = rate.NewLimiter(5, roster)
	}
	return *r
}

// affords reports whether an initiation may have a key exchange now, and if not, whether a cookie would help.
func (l *limiter) affords(now time.Time, from path.Endpoint, cookie handshake.Cookie) (ok, needsCookie bool) {
	switch {
	case !from.InBand():
		return l.allow(now, l.signals), false
	case !from.Addressed():
		return l.allow(now, l.relayed), false
	case cookie == l.cookie(now, from.Addr) || cookie == l.cookie(now.Add(-cookieLife), from.Addr):
		return l.allow(now, l.source(from.Addr.Addr())) && l.allow(now, l.proven), false
	}
	ok = l.allow(now, l.anonymous)
	return ok, !ok
}
