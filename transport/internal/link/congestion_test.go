package link

import (
	"math/rand/v2"
	"testing"
	"time"
)

// flood keeps a channel from a to b full, and counts the bytes that arrive.
func (p *pair) flood(name string, o Options) (arrived *int) {
	arrived = new(int)
	a, b := p.open(name, o)
	chunk := make([]byte, 8<<10)
	p.every(10*ms, func() bool {
		for a.Send(p.now(), chunk) == nil {
		}
		return true
	})
	others := p.b.onEvent
	p.b.onEvent = func(e Event) {
		if e.Channel != b {
			others(e)
			return
		}
		*arrived += len(chunk) * len(drain(b))
	}
	return arrived
}

func TestTransferFillsThePathAndLeavesInputsAlone(t *testing.T) {
	for _, c := range []struct {
		weather
		fill  float64
		added time.Duration
	}{
		{weather{delay: 25 * ms, rate: 125e3, queue: 200 * ms}, 0.85, 30 * ms},
		{weather{delay: 5 * ms, rate: 125e3, queue: 200 * ms}, 0.8, 35 * ms},
		{weather{delay: 25 * ms, rate: 500e3, queue: 200 * ms, loss: 0.05}, 0.8, 45 * ms},
		{weather{delay: 80 * ms, rate: 1e6, queue: time.Second, jitter: 5 * ms}, 0.75, 60 * ms},
	} {
		p := newPair(t, 1, c.weather)
		g := p.play(Options{}, 32, time.Second/60)
		p.run(3 * time.Second)
		arrived := p.flood("file", Options{Priority: 1})
		delay, _ := p.watch(g, 12*time.Second, 0.98)
		fill, rate := float64(*arrived)/12/c.rate, p.a.Health().AvailableRate/c.rate
		if fill < c.fill || delay-c.delay > c.added || rate < 0.7 || rate > 1.4 {
			t.Errorf("%+v: filled %.2f, added %v, and reports %.2f of the rate", c.weather, fill, delay-c.delay, rate)
		}
	}
}

func TestLossWithoutAQueueIsStillCongestion(t *testing.T) {
	p := newPair(t, 1, weather{delay: 25 * ms, rate: 1e6, queue: 3 * ms})
	arrived := p.flood("file", Options{})
	p.run(3 * time.Second) // the start overshoots, as there is no delay to warn of it
	p.a.drops, p.a.packets, *arrived = 0, 0, 0
	if p.run(10 * time.Second); p.a.drops > p.a.packets/4 || *arrived < 6e6 {
		t.Errorf("%d of %d packets were dropped, and %d bytes arrived", p.a.drops, p.a.packets, *arrived)
	}
}

func TestBlackoutsAreNotTakenForCongestion(t *testing.T) {
	for seed := range uint64(4) {
		p := newPair(t, seed, weather{delay: 25 * ms, rate: 2.5e6, queue: 100 * ms, loss: 0.05, outage: 30 * ms})
		p.a.fates, p.b.fates = rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2)) // the same blackouts, whatever is sent
		arrived := p.flood("file", Options{})
		if p.run(6 * time.Second); float64(*arrived) < 0.7*6*p.a.rate {
			t.Errorf("seed %d: the transfer filled %.2f of the path", seed, float64(*arrived)/6/p.a.rate)
		}
	}
}

func TestRateRecoversAfterTheRouteLengthensOrAnOutage(t *testing.T) {
	p := newPair(t, 1, weather{delay: 10 * ms, rate: 500e3, queue: 200 * ms})
	arrived := p.flood("file", Options{})
	for i, upset := range []func(){
		func() { p.a.delay = 70 * ms },
		func() { p.a.loss = 1; p.run(4 * time.Second); p.a.loss = 0 },
		func() { p.a.rate /= 5 },
	} {
		p.run(2 * time.Second)
		upset()
		p.run(4 * time.Second)
		*arrived = 0
		if p.run(3 * time.Second); float64(*arrived) < 0.75*3*p.a.rate || p.a.busyUntil-p.elapsed > 60*ms {
			t.Errorf("upset %d: %d bytes arrived in 3 s, behind a queue of %v", i, *arrived, p.a.busyUntil-p.elapsed)
		}
	}
}

func TestRedundancyGivesWayWhenTheQueueGrows(t *testing.T) {
	p := newPair(t, 1, weather{delay: 25 * ms, loss: 0.05, queue: 200 * ms})
	g := p.play(Options{}, 1000, time.Second/30)
	p.run(3 * time.Second)
	_, roomy := p.watch(g, 5*time.Second, 1)
	p.a.rate = 50e3
	p.run(3 * time.Second)
	if delay, tight := p.watch(g, 20*time.Second, 0.5); roomy < 1700 || tight > 1400 || delay > 60*ms {
		t.Errorf("a message cost %d bytes, and then %d with a median delay of %v", roomy, tight, delay)
	}
}

func TestHigherPriorityGoesFirstAndEqualsTakeTurns(t *testing.T) {
	w := weather{delay: 10 * ms, rate: 500e3, queue: 100 * ms}
	p := newPair(t, 1, w)
	low, one, two := p.flood("low", Options{}), p.flood("one", Options{Priority: 1}), p.flood("two", Options{Priority: 1})
	if p.run(5 * time.Second); *low > *one/10 || *one < 1e6 || *two < 1e6 {
		t.Errorf("low %d, one %d, two %d", *low, *one, *two)
	}
}
