package congestion

import "time"

const (
	// A round is the shortest time, and the fewest samples, whose least delay is taken to be free of jitter.
	roundTime, roundSamples = 100 * time.Millisecond, 3
	// standingAbove is the least delay, on top of the jitter, that counts as a queue or as its growth.
	standingAbove = 2 * time.Millisecond
	// routeTime is how long a delay that came in one step must stay level to be the route's own.
	routeTime = 400 * time.Millisecond
	// overflowBelow is the share of the usual arrivals below which a level queue is a full one.
	overflowBelow = 0.75
)

// A mark is a packet that arrived, as one end of a stretch of traffic.
type mark struct {
	Sent
	arrival time.Duration
}

// A verdict is what a round of samples says of the path.
type verdict uint8

const (
	pending  verdict = iota // the round is not over
	empty                   // nothing queues
	standing                // packets are late, which proves nothing yet
	growing                 // they arrive more slowly than they leave, so the bottleneck's rate shows
	draining                // they arrive faster than they leave, which shows it too
	longer                  // the route is
)

// A queueWatch tells a queue that this end builds from a route that has become longer. A queue grows for as long
// as too much is sent, and falls when less is. A route's delay changes in one step and then stays level.
type queueWatch struct {
	jitter, last time.Duration

	// The round in progress, and its packet with the least delay.
	start    time.Duration
	samples  int
	low      time.Duration
	lowest   mark
	all, got float64 // packets since the queue was last empty or measured
	usual    float64 // the share that arrive while it is empty

	// The delay that stands, if from is set.
	from           mark
	level, levelAt time.Duration
	rises          int
	stepped        bool // it came in one step, to a sender that was not pushing
	grown          bool // it is this end's queue
}

func (w *queueWatch) standing() bool { return w.level > 0 }

// add takes how much later than on an empty path a packet arrived. A pushing sender is one that its window limits.
func (w *queueWatch) add(now time.Duration, m mark, late time.Duration, pushing bool) verdict {
	// A step moves the jitter no more than a sample of noise would.
	w.jitter += (min((late-w.last).Abs(), 3*w.jitter+2*standingAbove) - w.jitter) / 16
	if w.last = late; w.samples == 0 || late <= w.low {
		w.low, w.lowest = late, m
	}
	if w.samples++; w.samples < roundSamples || now-w.start < roundTime {
		return pending
	}
	w.start, w.samples = now, 0
	switch margin := standingAbove + 3*w.jitter/2; {
	case w.low <= margin:
		w.usual += (w.got - w.usual*w.all) / (w.all + 200)
		w.clear()
		return empty
	case !w.standing():
		w.from, w.level, w.levelAt, w.stepped = w.lowest, w.low, now, !pushing
		w.all, w.got = 0, 0
	case w.low > w.level+margin:
		w.level, w.levelAt = w.low, now
		if w.rises++; w.rises >= 2 {
			w.grown, w.stepped = true, false
			return growing
		}
		w.from = w.lowest // the first rise may be the rest of a step
	case w.kept() < overflowBelow:
		w.grown, w.stepped = true, false
		return growing
	case w.low < w.level-margin:
		if w.level, w.levelAt, w.rises = w.low, now, 0; w.grown && w.low > 2*margin+relapse {
			return draining
		}
		w.from = w.lowest
	case w.stepped && now-w.levelAt >= routeTime:
		return longer
	}
	return standing
}

// kept is the share of the usual arrivals that a queue let through. Too few packets to tell count as all.
func (w *queueWatch) kept() float64 {
	if w.all < minTrial {
		return 1
	}
	return w.got / w.all / w.usual
}

// rates is the bytes a second that passed the bottleneck while the queue stood: this link's, and the whole uplink's.
func (w *queueWatch) rates() (own, shared float64) {
	from, to := w.from, w.lowest
	perByte := min(1.1*w.kept(), 1) / max(to.arrival-from.arrival, time.Millisecond).Seconds()
	if to.arrival-from.arrival > time.Second/4 {
		w.from, w.all, w.got = to, 0, 0
	}
	return float64(to.total-from.total) * perByte, float64(to.shared-from.shared) * perByte
}

func (w *queueWatch) clear() {
	w.level, w.rises, w.stepped, w.grown, w.all, w.got = 0, 0, false, false, 0, 0
}
