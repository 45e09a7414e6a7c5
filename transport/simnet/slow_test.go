package simnet_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/simnet"
)

func TestOnlyTheFirstListOfAdaptersWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		h := inet.AddHost(simnet.Public, simnet.Link{})
		h.SlowListing(50 * time.Millisecond)
		adapters, began := netio.Adapters{Network: h.Network()}, time.Now()
		before := len(adapters.List())
		h.Attach(inet.AddLAN(simnet.LANOptions{}))
		for range 5 {
			time.Sleep(300 * time.Millisecond)
			adapters.List()
		}
		if took, after := time.Since(began), len(adapters.List()); took != 1550*time.Millisecond || after != before+1 {
			t.Errorf("took %v, and %d interfaces became %d", took, before, after)
		}
	})
}
