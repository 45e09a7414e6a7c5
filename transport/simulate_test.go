package transport_test

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport"
)

func TestParseSimulation(t *testing.T) {
	for text, want := range map[string]transport.Simulation{
		"":                               {},
		"delay=80ms,jitter=10ms,loss=5%": {Delay: 80 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.05},
		" Loss = 100 %, rate=1.5Mbit,":   {Loss: 1, BitsPerSecond: 1_500_000},
		"delay=0,loss=0,rate=0":          {},
	} {
		if got, err := transport.ParseSimulation(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"delay=80": `"delay=80"`, "loss=5": "units", "lag=1s": `"lag=1s"`, "loss=nan%": "units", "=5": "units",
		"loss=101%": "0 to 100%", "delay=-1s": "0 to 2s", "jitter=1h": "0 to 2s", "rate=-1kbit": "units",
	} {
		if _, err := transport.ParseSimulation(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want mention of %s", text, err, want)
		}
	}
}

func FuzzParseSimulation(f *testing.F) {
	f.Add("delay=80ms,jitter=10ms,loss=5%,rate=2mbit")
	f.Add("rate=infbit")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := transport.ParseSimulation(text); err == nil {
			again, err := transport.ParseSimulation(s.String())
			if err != nil || again.Delay != s.Delay || again.BitsPerSecond != s.BitsPerSecond || math.Abs(again.Loss-s.Loss) > 1e-6 {
				t.Errorf("%v came back as %v, %v", s, again, err)
			}
		}
	})
}

func TestSimulationWorsensOnePlayersOutgoingPackets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 3, meshtest.Options{Link: wan, Config: func(i int, c *transport.Config) {
			if i == 1 {
				c.Simulate = transport.Simulation{Delay: 80 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: 0.1}
			}
		}})
		c := openWith(t, g, "inputs", transport.ChannelOptions{Delivery: transport.UnreliableNewest})
		for range 1500 {
			for i := range c {
				must(t, c[i].TrySend(g.Meshes[(i+1)%3].Key(), []byte("input")))
			}
			time.Sleep(10 * time.Millisecond)
		}
		worsened, _ := g.Meshes[1].Peer(g.Meshes[2].Key())
		if h := worsened.Health; (h.RTT-130*time.Millisecond).Abs() > 8*time.Millisecond || math.Abs(h.LossOut-0.1) > 0.05 ||
			h.Loss != 0 || h.RecoveredByFEC == 0 || h.SendRate < 3000 {
			t.Errorf("with the simulation: %+v", h)
		}
		if p, _ := g.Meshes[2].Peer(g.Meshes[0].Key()); p.Health.RTT > 51*time.Millisecond || p.Health.LossOut != 0 {
			t.Errorf("without: %+v", p.Health)
		}
	})
}

func TestSimulatedRateLimitsATransferAndTheGoodbyeGetsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := meshtest.Linked(t, 2, meshtest.Options{Config: func(_ int, c *transport.Config) {
			c.Simulate = transport.Simulation{Delay: 20 * time.Millisecond, BitsPerSecond: 800_000}
		}})
		c, start := openAll(t, g.Meshes...), time.Now()
		must(t, c[0].TrySend(g.Meshes[1].Key(), make([]byte, 500_000)))
		if receive(t, c[1]); time.Since(start) < 5*time.Second || time.Since(start) > 7*time.Second {
			t.Errorf("five seconds' worth took %v", time.Since(start))
		}
		must(t, g.Meshes[0].Close())
		await(t, g.Meshes[1], g.Meshes[0].Key(), time.Second, inState(transport.Down))
	})
}
