package link

import (
	"slices"
	"testing"
	"time"
)

func TestRepairDoesNotFloodAThinLink(t *testing.T) {
	for _, c := range []struct {
		size      int
		loss      float64
		allowance time.Duration
		p99       time.Duration
	}{
		{400, 0.01, 0, 280 * ms},
		{300, 0.07, 0, 400 * ms},
		{200, 0.07, 0, 280 * ms},
		{250, 0.07, 100 * ms, 400 * ms},
	} {
		w := weather{delay: 60 * ms, loss: c.loss, rate: 32e3, queue: 200 * ms, allowance: c.allowance}
		p := newPair(t, 1, w)
		g := p.play(Options{}, c.size, time.Second/60)
		p.run(5 * time.Second)
		p99, _ := p.watch(g, 30*time.Second, 0.99)
		if rate := p.a.Health().AvailableRate / w.rate; p99 > c.p99 || rate < 0.7 || rate > 1.2 || c.allowance == 0 && rate > 1 {
			t.Errorf("%+v: p99 is %v, and the link reports %.2f of its rate", c, p99, rate)
		}
	}
}

func TestLongerRouteIsNotTakenForAQueue(t *testing.T) {
	for _, c := range []struct {
		size   int
		jitter time.Duration
		steps  int
	}{{32, 0, 1}, {200, 0, 1}, {1000, 0, 1}, {32, 4 * ms, 1}, {200, 0, 50}} {
		p := newPair(t, 1, weather{delay: 10 * ms, jitter: c.jitter})
		g := p.play(Options{}, c.size, time.Second/60)
		p.run(5 * time.Second)
		p.a.loss, p.b.loss = 0.05, 0.05
		for range c.steps {
			p.a.delay += 50 * ms / time.Duration(c.steps)
			p.b.delay = p.a.delay
			p.run(40 * ms)
		}
		p.run(3 * time.Second)
		if p99, _ := p.watch(g, 15*time.Second, 0.99); p99 > p.a.delay+25*ms {
			t.Errorf("%+v: p99 is %v", c, p99)
		}
	}
}

func TestLinksOfOneUplinkAreBudgetedTogether(t *testing.T) {
	// Sent as they come, the messages would take 1.1 times the uplink.
	for _, allowance := range []time.Duration{0, 200 * ms} {
		const rate = 13e3
		budget := NewBudget()
		var pairs []*pair
		var games []*game
		for i := range 7 {
			p := newPair(t, uint64(i), weather{delay: 20 * ms})
			p.a.memory.shared = budget
			p.a.SetPath(p.now(), Path{})
			pairs, games = append(pairs, p), append(games, p.play(Options{}, 14, time.Second/30))
			p.a.rate, p.a.queue, p.a.allowance, p.a.behind = rate, 2*time.Second, allowance, pairs[0].a
		}
		for pairs[0].elapsed < 30*time.Second {
			for i, p := range pairs {
				if p.run(2 * ms); p.elapsed == 10*time.Second {
					games[i].delays = nil
				}
			}
		}
		available := 0.0
		for i, g := range games {
			available += pairs[i].a.Health().AvailableRate
			if slices.Sort(g.delays); len(g.delays) < 590 || g.delays[len(g.delays)*99/100] > 200*ms {
				t.Errorf("allowance %v, link %d: %d messages came, with a p99 of %v", allowance, i, len(g.delays), g.delays[len(g.delays)*99/100])
			}
		}
		if available > rate {
			t.Errorf("allowance %v: the links together claim %.0f bytes a second", allowance, available)
		}
	}
}

func TestLossThatComesAndGoesFindsRedundancyReady(t *testing.T) {
	p := newPair(t, 1, weather{delay: 60 * ms})
	g := p.play(Options{}, 200, time.Second/60)
	spell := func() time.Duration {
		p.a.loss, p.b.loss = 0, 0
		p.run(15 * time.Second)
		p.a.loss, p.b.loss = 0.1, 0.1
		delay, _ := p.watch(g, 2*time.Second, 0.97)
		return delay
	}
	spell()
	for i := range 3 {
		if delay := spell(); delay > 90*ms {
			t.Errorf("spell %d: p97 is %v", i+2, delay)
		}
	}
	p.a.loss, p.b.loss = 0, 0
	p.run(40 * time.Second)
	if _, bytes := p.watch(g, 2*time.Second, 1); bytes > 260 {
		t.Errorf("long after the last spell a message costs %d bytes", bytes)
	}
}

func TestMiddleSizedMessagesTakeThreePacketsAtMost(t *testing.T) {
	for _, mode := range []Mode{ReliableOrdered, Unreliable} {
		for _, size := range []int{100, 250, 500} {
			p := newPair(t, 1, weather{delay: 60 * ms, loss: 0.07})
			g := p.play(Options{Mode: mode}, size, time.Second/60)
			p.run(3 * time.Second)
			p.a.packets = 0
			if delay, _ := p.watch(g, 15*time.Second, 0.98); p.a.packets > 3*g.sent+g.sent/20 || delay > 80*ms {
				t.Errorf("mode %d: %d messages of %d bytes took %d packets, and p98 is %v", mode, g.sent, size, p.a.packets, delay)
			}
		}
	}
}

// Windows' clock may move in steps of up to 15.6 ms, which is more than the queue that a transfer steers to.
func TestCoarseClockCostsNeitherThroughputNorRedundancy(t *testing.T) {
	for _, step := range []time.Duration{ms, 4 * ms, 10 * ms, 15625 * time.Microsecond} {
		for _, w := range []weather{{delay: 25 * ms, rate: 1e6, queue: 200 * ms}, {delay: ms / 2, rate: 2e6, queue: 100 * ms}} {
			w.clockStep = step
			p := newPair(t, 1, w)
			arrived := p.flood("file", Options{})
			p.run(2 * time.Second)
			*arrived = 0
			if p.run(4 * time.Second); float64(*arrived) < 0.85*4*w.rate {
				t.Errorf("steps of %v, %v away: a transfer filled %.2f of the path", step, w.delay, float64(*arrived)/4/w.rate)
			}
		}
		for _, size := range []int{32, 200, 1000} {
			p := newPair(t, 1, weather{delay: 53 * ms, loss: 0.05, clockStep: step})
			g := p.play(Options{}, size, time.Second/60)
			p.run(3 * time.Second)
			if delay, bytes := p.watch(g, 12*time.Second, 0.97); delay > 73*ms || bytes > 5*size/2+250 {
				t.Errorf("steps of %v: %d bytes cost %d, and p97 is %v", step, size, bytes, delay)
			}
		}
	}
}
