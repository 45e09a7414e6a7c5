package limit

import (
	"net/netip"
	"testing"
	"time"
)

func TestRateRemembersABusySourceAmongAnyNumberOfOthers(t *testing.T) {
	r, now, busy := NewRate(1, 1), time.Unix(1000, 0), netip.MustParseAddr("192.0.2.1")
	r.Allow(now, busy)
	for i := range 3 * generation {
		r.Allow(now, netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}))
		if i%1000 == 0 && r.Allow(now, busy) {
			t.Fatalf("the busy source starts afresh after %d others", i)
		}
	}
	if n := len(r.recent) + len(r.older); n > 2*generation {
		t.Errorf("%d sources are remembered", n)
	}
	if !r.Allow(now.Add(time.Second), busy) {
		t.Error("its bucket does not refill")
	}
}

func TestQuotaCountsEveryFormOfASourceAsOne(t *testing.T) {
	for _, pair := range [][2]string{{"192.0.2.1", "::ffff:192.0.2.1"}, {"2001:db8::1", "2001:db8::ffff:0:0:2"}, {"fe80::1%a", "fe80::2%b"}} {
		q, a, b := NewQuota(9, 1), netip.MustParseAddr(pair[0]), netip.MustParseAddr(pair[1])
		if !q.Take(a) || q.Take(b) {
			t.Errorf("%v and %v are counted apart", a, b)
		}
		if q.Release(a); len(q.bySource) > 0 || !q.Take(b) {
			t.Errorf("%v is still counted after its release", a)
		}
	}
}
