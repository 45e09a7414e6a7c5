package lobby

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/transport/simnet"
)

func TestAFullLobbyBehindMixedNATsAgreesOnASuccessorInTenSeconds(t *testing.T) {
	if testing.Short() {
		t.Skip("links 496 pairs")
	}
	simulate(t, func(w *world) {
		server := w.server().URL
		kinds := []simnet.Kind{simnet.PortRestricted, simnet.Symmetric, simnet.FullCone, simnet.Linux}
		all := []*player{w.remote("P0", simnet.PortRestricted, server).host(HostOptions{Seats: MaxMembers})}
		for i := 1; i < MaxMembers; i++ {
			all = append(all, w.remote(fmt.Sprint("P", i), kinds[i%len(kinds)], server).join(all[0].now().ID))
		}
		w.agree(all...)
		all[0].crash()
		began := time.Now()
		w.within(10*time.Second, func() error {
			for _, p := range all[1:] {
				if s := p.now(); s.Host != all[1].key() || s.Reconnecting {
					return fmt.Errorf("%s: %s", p.c.Name, describe(s))
				}
			}
			return nil
		})
		w.Logf("agreed after %v", time.Since(began))
	})
}
