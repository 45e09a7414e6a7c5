package congestion

import (
	"math"
	"time"
)

const (
	// minTrial is the fewest packets that a loss rate is taken from.
	minTrial = 32
	// longestRun is the most losses in a row that count. A bottleneck lets some packets through, so a longer run is a
	// blackout, which no cut would cure.
	longestRun = 6
	// maxUsual is the most loss that is ever put down to chance.
	maxUsual = 0.4
	// glaring is a rise in loss that needs no second look.
	glaring = 0.25
	// Usual loss above doubtful is tested again every retestEvery trials.
	doubtful, retestEvery = 0.08, 12
	// For waryTime after loss proved to be congestion, the window grows by waryGain at most.
	waryTime, waryGain = 5 * time.Second, 1.05
)

// A lossWatch catches the bottlenecks that drop packets without delaying any, such as policers and tiny
// buffers. When loss rises well above its usual level, the window is cut as a test. If the loss then falls,
// it was congestion and the cut stands. If not, the cut is undone and that loss is the usual level.
type lossWatch struct {
	from, start time.Duration // packets sent before from belong to a window that is gone
	all, lost   float64
	usual       float64
	trials      int // since the last test
	waryUntil   time.Duration
	suspect     bool // the last trial lost too much

	testing        bool
	verdict        float64 // less loss than this means congestion
	before, window float64 // the loss and the window before the cut
}

func (w *lossWatch) gainLimit(now time.Duration) float64 {
	if now < w.waryUntil {
		return waryGain
	}
	return maxGain
}

func (c *Controller) judgeLoss(now, sentAt time.Duration, lost bool) {
	w := &c.loss
	if sentAt < w.from {
		return
	}
	if w.all == 0 {
		w.start = sentAt
	}
	if w.all++; lost {
		w.lost++
	}
	if lost || w.all < minTrial || sentAt-w.start < c.roundTrip() {
		return
	}
	loss := w.lost / w.all
	margin := 0.02 + 2.5*math.Sqrt(max(w.usual, 0.02)/w.all)
	// One bad trial among many is luck, unless it is far worse than any path that is worth playing on.
	suspect, before := loss > w.usual+margin, w.suspect
	w.suspect = suspect && !before
	w.all, w.lost, w.trials = 0, 0, w.trials+1
	switch {
	case w.testing && loss < w.verdict:
		if w.testing, c.starting = false, false; w.before > doubtful+w.usual {
			w.waryUntil = now + waryTime
			if w.before > 2*doubtful+w.usual {
				c.startRest(now)
			}
		}
		w.usual = min(w.usual, loss)
		if loss > doubtful {
			c.test(now, loss, 0)
		}
	case w.testing:
		w.testing, w.from, w.usual = false, now, min((loss+w.before)/2, maxUsual)
		if loss < 2*maxUsual-w.before {
			c.resize(w.window)
		}
	case min(c.blockedAt, c.usedAt) < w.start: // the window had no part in it
		w.usual += (min(loss, maxUsual) - w.usual) / 8
	case w.trials == 1 && w.from == 0 && loss < glaring: // nor, very likely, had the first
		w.usual, w.suspect = max(w.usual, loss), false
	case suspect && before || loss > w.usual+glaring:
		c.test(now, loss, w.usual)
	case w.usual > doubtful && w.trials >= retestEvery:
		c.test(now, (loss+w.usual)/2, 0)
	case !suspect:
		w.usual += (loss - w.usual) / 32
	}
}

// test cuts the window to a little under what got through, supposing that only chance of the loss is not congestion.
func (c *Controller) test(now time.Duration, loss, chance float64) {
	w := &c.loss
	cut := 0.85 * max((1-loss)/(1-chance), 0.4)
	expected := max(chance, 1-(1-loss)/cut)
	w.testing, w.suspect, w.trials, w.from = true, false, 0, now
	w.verdict, w.before, w.window = (loss+expected)/2, loss, c.window
	c.resize(c.window * cut)
	c.calmSince = now
}
