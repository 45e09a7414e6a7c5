package lobby

import (
	"flag"
	"fmt"
	"net/netip"
	"testing"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

var lossyJoins = flag.Uint64("joins", 25, "how many seeds TestJoinByAddressOutlastsHeavyLoss runs")

// The host does not know the address that is forwarded to it, so the guest has nothing else to try.
func TestJoinByAddressOutlastsHeavyLoss(t *testing.T) {
	for seed := range *lossyJoins {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateSeed(t, seed, func(w *world) {
				host, guest := w.remote("Ada", simnet.PortRestricted, ""), w.remote("Bob", simnet.PortRestricted, "")
				site := host.computer.Site()
				site.Forward(transport.DefaultPort, host.computer)
				host.c.DefaultSTUN = nil
				host.host(HostOptions{Open: true})
				guest.computer.Site().SetLink(simnet.Link{Delay: wan.Delay, Loss: 0.25})
				guest.join(netip.AddrPortFrom(site.PublicAddr(), transport.DefaultPort).String())
			})
		})
	}
}
