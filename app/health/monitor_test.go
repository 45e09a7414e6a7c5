package health

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport/simnet"
)

func TestEveryoneSeesEveryPairAndAMinuteOfHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 4, meshtest.Options{Seed: 1, Link: simnet.Link{Delay: 10 * time.Millisecond}})
		var members []Member
		var monitors []*Monitor
		for i, name := range []string{"Ada", "Bob", "Cy", "Dee"} {
			m, err := NewMonitor(g.Meshes[i])
			if err != nil {
				t.Fatal(err)
			}
			members, monitors = append(members, Member{g.Members[i].Key, g.Members[i].Seat, name}), append(monitors, m)
		}
		g.Sites[3].SetLink(simnet.Link{Delay: 140 * time.Millisecond})
		for range 90 {
			time.Sleep(Interval)
			for _, m := range monitors {
				m.Sample(time.Now())
			}
		}
		h := monitors[0].Health(members, nil)
		if len(h.Pairs) != 6 || len(h.Peers) != 3 || len(h.Peers[0].History) != historyLength {
			t.Fatalf("got %d pairs and the peers %+v", len(h.Pairs), h.Peers)
		}
		for _, p := range h.Pairs {
			rtt, quality := 40.0, Good
			if p.BName == "Dee" {
				rtt, quality = 300, Poor
			}
			if p.Quality != quality || math.Abs(float64(p.RTT.Milliseconds())-rtt) > rtt/10 {
				t.Errorf("%s to %s is %s at %v, want %s at %.0f ms", p.AName, p.BName, p.Quality, p.RTT, quality, rtt)
			}
		}
	})
}
