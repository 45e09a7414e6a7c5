package barrier

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTheClockIsMeasuredOnceAQueueHasDrained(t *testing.T) {
	const ms, ahead = time.Millisecond, time.Hour
	rng := rand.New(rand.NewPCG(1, 0))
	for name, c := range map[string]struct {
		oneWay        time.Duration
		queue         func(now time.Duration) time.Duration // on the way out
		within, error time.Duration
	}{
		"no queue":    {20 * ms, func(time.Duration) time.Duration { return 0 }, 200 * ms, 0},
		"a satellite": {300 * ms, func(time.Duration) time.Duration { return 0 }, 4 * time.Second, 0},
		"draining":    {20 * ms, func(now time.Duration) time.Duration { return max(0, 2*time.Second-now/2) }, 5 * time.Second, 30 * ms},
		"jittery":     {120 * ms, func(time.Duration) time.Duration { return time.Duration(rng.IntN(120)) * ms }, 4 * time.Second, 30 * ms},
		"growing":     {150 * ms, func(now time.Duration) time.Duration { return now / 4 }, 12 * time.Second, 2 * time.Second},
	} {
		g, pongs := gauge{}, map[time.Duration][][2]time.Duration{}
		for now := ms; !g.measured(); now += ms {
			if now > c.within {
				t.Fatalf("%s: not measured in %v", name, c.within)
			}
			if g.ping(now) {
				there := (now + c.queue(now) + c.oneWay).Truncate(ms)
				pongs[there+c.oneWay] = append(pongs[there+c.oneWay], [2]time.Duration{now, there + ahead})
			}
			for _, p := range pongs[now] {
				g.pong(now, p[0], p[1], now >= 10*time.Second)
			}
		}
		if offset, _ := g.Estimate(); (offset - ahead).Abs() > c.error {
			t.Errorf("%s: the clock is off by %v", name, offset-ahead)
		}
	}
}
