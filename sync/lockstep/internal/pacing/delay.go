package pacing

import (
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	// maxDelay bounds the input delay. Past it the match slows down instead.
	maxDelay = time.Second
	// leastMargin covers timers that fire late, on a link with neither jitter nor loss.
	leastMargin = 5 * time.Millisecond
	// spare is what is added to anything measured, for the error of the measurement.
	spare = 2 * time.Millisecond
	// heavyLoss is where the loss of a packet and its repeats stops being rare.
	heavyLoss = 0.05
	// maxSurplus bounds what reports of late input add to what the link's figures suggest. An outage is not worth covering.
	maxSurplus = 100 * time.Millisecond
	// The delay rises at once, and falls by delayFall a second, so that it does not flutter.
	delayFall = 15 * time.Millisecond
	// Reports are remembered for reportSpans spans of time, of which the worst ignoredSpans count as accidents.
	reportSpan, reportSpans, ignoredSpans = 200 * time.Millisecond, 48, 2
)

// A Delay is how long before its turn input is sealed: just long enough to cross every link, with a margin
// for jitter and for repairing a loss. The links' figures give a first answer, and the receivers' reports of
// how early input really came raise it where that is not enough.
type Delay struct {
	Rate wire.Rate
	// Lenient says that late input holds nobody up, as it moves to a later turn. Neither a late timer nor one loss is then provided for.
	Lenient bool
	// Hidden is how much lateness guessing hides, if any. The delay then stays within a turn for as long as it can.
	Hidden time.Duration
	// Fixed, if not zero, is the delay whatever the links do. A negative value means none.
	Fixed time.Duration

	value   time.Duration
	at      time.Duration
	reports [wire.Slots]*reports
}

// reports are the delays that one receiver would have needed.
type reports struct {
	needs  [reportSpans]time.Duration // the most in each span of time
	span   int64                      // the newest
	before time.Duration              // the delay at the last report
	need   time.Duration              // the most, but for accidents
}

func (d *Delay) Value() time.Duration { return d.value }

// Reset forgets every report, and takes what the links need now.
func (d *Delay) Reset(now time.Duration, links []Link) {
	clear(d.reports[:])
	d.at, d.value = now, d.needed(now, links)
}

// Adapt follows what the links need.
func (d *Delay) Adapt(now time.Duration, links []Link) {
	fall := time.Duration(float64(delayFall) * (now - d.at).Seconds())
	d.at, d.value = now, max(d.needed(now, links), d.value-fall)
}

// OnSlack takes a seat's report of how early, at the least, this player's input has come since its last. Late is negative.
func (d *Delay) OnSlack(now time.Duration, seat transport.Seat, slack time.Duration) {
	if d.reports[seat] == nil {
		d.reports[seat] = &reports{span: int64(now / reportSpan), before: d.value}
	}
	r := d.reports[seat]
	r.age(now)
	// A delay that has only just risen has had no effect on this report.
	newest := &r.needs[r.span%reportSpans]
	*newest, r.before = max(*newest, min(r.before, d.value)-slack), d.value
}

// age drops the spans that have run out, and ranks the rest.
func (r *reports) age(now time.Duration) {
	span := int64(now / reportSpan)
	if span == r.span {
		return
	}
	for r.span = max(r.span, span-reportSpans); r.span < span; r.span++ {
		r.needs[(r.span+1)%reportSpans] = 0
	}
	ranked := r.needs
	slices.Sort(ranked[:])
	r.need = ranked[reportSpans-1-ignoredSpans]
}

func (d *Delay) needed(now time.Duration, links []Link) (need time.Duration) {
	if d.Fixed != 0 {
		return max(d.Fixed, 0)
	}
	least := leastMargin
	if d.Lenient {
		least = 0
	}
	for _, l := range links {
		// Jitter is that of round trips, and its mean. A quarter more covers the worst of one way.
		one := l.RTT/2 + max(least, spare+l.Jitter*5/4+d.repairTime(l))
		if r := d.reports[l.Seat]; r != nil && !d.Lenient && d.Hidden == 0 {
			r.age(now)
			one = min(max(one, r.need+spare), one+maxSurplus)
		}
		need = max(need, one)
	}
	if d.Hidden > 0 {
		need = max(need-d.Hidden, min(need, d.Rate.Interval()))
	}
	return min(need, maxDelay)
}

// repairTime returns how long after the first the last copy of an input leaves that must still be in time.
func (d *Delay) repairTime(l Link) time.Duration {
	switch {
	case l.Loss == 0, d.Lenient && l.Loss < heavyLoss:
		return 0
	case l.Repeats == 0:
		return d.Rate.Interval() // the next turn's packet
	case l.Loss < heavyLoss, d.Lenient:
		return d.Rate.RepeatSpan()
	}
	return d.Rate.Interval() + d.Rate.RepeatSpan()/2
}
