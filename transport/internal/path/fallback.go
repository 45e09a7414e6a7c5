package path

import (
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/schedule"
)

const (
	// heavyLoss is past what redundancy hides, and what a transfer causes where a bottleneck has no queue.
	heavyLoss = 0.3
	// leastRate, in bytes a second, gives enough packets to measure loss by.
	leastRate = 2000
	// lossyTime is how long the loss must last. lossWindow is how long a gap stays in the link's figure.
	lossyTime, lossWindow = 2 * time.Second, 12 * time.Second
	// trialTime is how long the web relay has to answer, and then to show what it carries.
	trialTime = 10 * time.Second
	// stayTime is how long a verdict stands, whichever way it went.
	stayTime = 10 * time.Minute
)

// A fallback is the leader's move to the web relay where a provider spoils UDP and leaves TCP alone. Loss that
// spares neither, as on bad Wi-Fi, shows there as delay, and sends the link back.
type fallback struct {
	gap   time.Time // when the active path last failed
	lossy time.Time // since when; zero if it is not
	began time.Time // zero unless the web relay is wanted
	// limit is the delay past which the web relay is worse than the path that was left.
	limit  time.Duration
	rate   float64 // what got through on that path
	barred time.Time
}

func (b *fallback) wanted() bool { return !b.began.IsZero() }

// judge decides whether the web relay is wanted, and nominates it once it has shown that it is quick enough.
func (f *Finder) judge(now time.Time, q Quality) {
	b, lossy := &f.fallback, q.Loss >= heavyLoss && q.Rate >= leastRate
	switch {
	case !f.leads || f.active == nil:
	case !b.wanted() && (!lossy || f.active.kind == LAN || f.active.avoidsUDP() || now.Sub(b.gap) < lossWindow || now.Before(b.barred)):
		b.lossy = time.Time{}
	case !b.wanted():
		if b.lossy.IsZero() {
			b.lossy = now
		}
		if f.alarm.Passed(now, b.lossy.Add(lossyTime)) {
			b.began, b.lossy, b.limit = now, time.Time{}, 2*f.active.RTT()+time.Duration(q.Loss*float64(time.Second/2))
			b.rate, f.sweeps.retry = q.Rate*(1-q.Loss), schedule.Retry{}
			f.table.out.add(Action{Op: NeedWebRelay})
		}
	case !f.active.avoidsUDP():
		for _, p := range f.paths {
			if !p.avoidsUDP() || !f.live(now, p) {
				continue
			}
			if p.sampled < len(p.samples) {
				p.nudge(now)
				f.alarm.At(now.Add(nudgeEvery))
			} else if slices.Max(p.samples[:]) < b.limit {
				f.nominated = p
			}
		}
		if f.nominated == nil && f.alarm.Passed(now, b.began.Add(trialTime)) {
			b.began, b.barred = time.Time{}, now.Add(stayTime)
		}
	case now.Sub(f.moved) >= trialTime && (lossy || q.delay() > b.limit) && q.Rate < 2*b.rate:
		b.began, b.barred = time.Time{}, now.Add(stayTime)
	case now.Sub(f.moved) >= stayTime:
		b.began = time.Time{}
	}
}
