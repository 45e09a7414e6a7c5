package pacing

import (
	"testing"
	"time"
)

const ms = time.Millisecond

func TestTheMarginIsSizedFromJitterAndRepairTime(t *testing.T) {
	for _, c := range []struct {
		link Link
		d    Delay
		want time.Duration
	}{
		{Link{RTT: 100 * ms}, Delay{}, 55 * ms},
		{Link{RTT: 100 * ms, Jitter: 8 * ms}, Delay{}, 62 * ms},
		{Link{RTT: 100 * ms, Loss: 0.02, Repeats: 2}, Delay{}, 68 * ms},
		{Link{RTT: 100 * ms, Loss: 0.02}, Delay{}, 92 * ms},
		{Link{RTT: 100 * ms, Loss: 0.02, Repeats: 2}, Delay{Lenient: true}, 52 * ms},
		{Link{RTT: 2 * ms}, Delay{Hidden: 300 * ms}, 6 * ms},
		{Link{RTT: 300 * ms}, Delay{Hidden: 300 * ms}, 40 * ms},
		{Link{RTT: 300 * ms}, Delay{Hidden: 300 * ms, Fixed: -1}, 0},
		{Link{RTT: 9 * time.Second}, Delay{}, time.Second},
	} {
		c.d.Rate = 25
		if c.d.Reset(0, []Link{c.link}); c.d.Value() != c.want {
			t.Errorf("%+v: %v, want %v", c.link, c.d.Value(), c.want)
		}
	}
}

func TestLatenessThatRecursRaisesTheDelayUntilItStops(t *testing.T) {
	d, links, now := Delay{Rate: 25}, []Link{{RTT: 100 * ms}}, time.Duration(0)
	d.Reset(0, links)
	report := func(times int, transit time.Duration) time.Duration {
		for range times {
			d.OnSlack(now, 0, d.Value()-transit)
			now += reportSpan
			d.Adapt(now, links)
		}
		return d.Value()
	}
	if got := report(2, 90*ms); got != 55*ms {
		t.Errorf("after two accidents: %v", got)
	}
	if got := report(20, 90*ms); got != 92*ms {
		t.Errorf("while input takes 90 ms: %v", got)
	}
	if got := report(70, 50*ms); got != 55*ms {
		t.Errorf("14 s later: %v", got)
	}
}

func TestAClockAheadEasesOffAndOneWithinTheJitterIsLeftAlone(t *testing.T) {
	for ahead, want := range map[time.Duration]time.Duration{20 * ms: 5 * ms, 4 * ms: 4 * ms, -20 * ms: -5 * ms} {
		c, links := Clock{Rate: 25}, []Link{{Jitter: 3 * ms}}
		c.Set(0, c.Rate.InTurns(ahead))
		for now := time.Duration(0); now <= 10*time.Second; now += 40 * ms {
			c.Observe(now, 0, c.Rate.InTurns(now))
			c.Advance(now, links, 1000)
		}
		if got := c.Rate.InTime(c.Pos() - 250).Round(ms); got != want {
			t.Errorf("%v ahead became %v, want %v", ahead, got, want)
		}
	}
}
