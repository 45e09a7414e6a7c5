package barrier

import (
	"testing"
	"time"
)

func TestTheClockIsMeasuredOnceAQueueHasDrained(t *testing.T) {
	const ms, ahead = time.Millisecond, time.Hour
	for name, c := range map[string]struct {
		oneWay        time.Duration
		queue         func(now time.Duration) time.Duration // on the way out
		within, error time.Duration
	}{
		"no queue":    {20 * ms, func(time.Duration) time.Duration { return 0 }, 200 * ms, 0},
		"a satellite": {300 * ms, func(time.Duration) time.Duration { return 0 }, 3 * time.Second, 0},
		"draining":    {20 * ms, func(now time.Duration) time.Duration { return max(0, 2*time.Second-now/2) }, 5 * time.Second, 30 * ms},
		"never calm":  {20 * ms, func(now time.Duration) time.Duration { return 300*ms + now%(700*ms) }, 12 * time.Second, 500 * ms},
	} {
		g, pongs := gauge{patience: 10 * time.Second}, map[time.Duration][][2]time.Duration{}
		for now := ms; !g.measured(); now += ms {
			if now > c.within {
				t.Fatalf("%s: not measured in %v", name, c.within)
			}
			if g.ping(now) {
				there := (now + c.queue(now) + c.oneWay).Truncate(ms)
				pongs[there+c.oneWay] = append(pongs[there+c.oneWay], [2]time.Duration{now, there + ahead})
			}
			for _, p := range pongs[now] {
				g.pong(now, p[0], p[1])
			}
		}
		if offset, _ := g.Estimate(); (offset - ahead).Abs() > c.error {
			t.Errorf("%s: the clock is off by %v", name, offset-ahead)
		}
	}
}
