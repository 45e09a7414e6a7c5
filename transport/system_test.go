package transport_test

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A silent peer makes the mesh list its interfaces four times a second, and write to an address that has gone.
func TestSlowSystemHoldsUpNoOtherPeer(t *testing.T) {
	for name, slow := range map[string]func(h, gone *simnet.Host){
		"listing takes 50 ms": func(h, _ *simnet.Host) { h.SlowListing(50 * time.Millisecond) },
		"a write hangs":       func(h, gone *simnet.Host) { h.StallWrites(gone.Addr()) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				host, other, gone := w.player(simnet.Public), w.player(simnet.Public), w.player(simnet.Public)
				gathering(t, host, other, gone)
				stop := talk(t, tick, host, other)
				time.Sleep(time.Second)
				gone.host.Cut()
				slow(host.host, gone.host)
				time.Sleep(8 * time.Second)
				if gap := stop(); gap > tick+21*time.Millisecond {
					t.Errorf("a gap of %v", gap)
				}
				gone.host.Restore()
				host.host.StallWrites(netip.Addr{})
				awaitPath(t, host, gone, transport.PathDirect, 5*time.Second)
			})
		})
	}
}
