package path

import (
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/schedule"
)

const (
	// The silence that makes a path suspect: in a match, and otherwise on top of the keepalive.
	urgentSilence, idleSilence = 300 * time.Millisecond, 1250 * time.Millisecond
	// An idle mesh spreads its keepalives, so that it sends about 15 a second however many peers it has.
	leastKeepalive, keepalivePerPeer = 250 * time.Millisecond, 65 * time.Millisecond
	// liveTime is how long one answered probe vouches for a path that carries no data.
	liveTime = 5 * time.Second
	// dwellTime is the least stay on a path that works, unless for a better kind. Each move costs the
	// link what it has learned about its path.
	dwellTime = 3 * time.Second
	// enoughSamples are needed on both paths before a working one is given up for its delay.
	enoughSamples = 3
)

// A choice is which of a peer's paths is used. Each side takes the first that works. After that the leader
// nominates and the other follows, so that both directions keep the same NAT mappings alive.
type choice struct {
	linked bool // there has been an active path
	active *Path
	moved  time.Time // onto active
	// nominated is the leader's choice, as of its control packet nominatedAt.
	nominated   *Path
	nominatedAt uint32
	// suspected is when the active path last stopped being trusted. What was answered before proves nothing now.
	suspected time.Time
	// suspect lasts until it answers again. timedOut says that the cause is silence here, rather than at the
	// peer, and failed that it has had its time to answer.
	suspect, timedOut, failed bool
}

func (c *choice) trust() { c.suspect, c.timedOut, c.failed = false, false, false }

// live reports whether p has recently been shown to work both ways.
func (c *choice) live(now time.Time, p *Path) bool {
	switch via := p.endpoint.via; {
	case !p.proven() || via != nil && !via.canRelay():
		return false
	case p == c.active && !c.suspect:
		return true
	}
	return p.answered.After(c.suspected) && now.Sub(p.answered) < liveTime
}

// beats reports whether p is worth leaving the working path for.
func (c *choice) beats(now time.Time, p *Path) bool {
	active := c.active
	sure := p.sampled >= enoughSamples && active.sampled >= enoughSamples
	switch {
	case p.doomed() || active.doomed():
		return !p.doomed()
	case p.kind == LAN && active.kind != LAN, p.direct() && !active.direct():
		return !sure || p.cost() < active.cost()
	case active.kind == LAN && p.kind != LAN:
		return false
	}
	return sure && now.Sub(c.moved) >= dwellTime && p.cost() < active.cost()-max(active.cost()/8, 5*time.Millisecond)
}

// better returns the path that the link should move to, or nil.
func (c *choice) better(now time.Time, paths []*Path, leads bool) (best *Path) {
	if p := c.nominated; p != nil && p != c.active && c.live(now, p) {
		return p
	}
	working := c.active != nil && !c.failed
	for _, p := range paths {
		if p != c.active && c.live(now, p) && (!working || leads && c.beats(now, p)) && (best == nil || p.cost() < best.cost()) {
			best = p
		}
	}
	return best
}

// choose moves the link to the path that should carry it, and reports whether that is another.
func (f *Finder) choose(now time.Time) bool {
	paths := f.paths
	if f.fallback.wanted() && f.active != nil && !f.failed {
		paths = nil // the fallback nominates
	}
	best := f.better(now, paths, f.leads)
	if best == nil {
		return false
	}
	if best != f.nominated {
		f.nominated = nil
	}
	f.linked, f.active, f.moved = true, best, now
	f.trust()
	f.standby.rhythm = rhythm{last: now, peak: urgentSilence}
	f.alarm.At(f.heard.Add(f.table.Silence()))
	if f.leads {
		best.probe(now, 0, true)
	}
	return true
}

// watch raises and settles suspicions of the active path, and forgets paths that have gone quiet.
func (f *Finder) watch(now time.Time, q Quality) {
	for _, p := range slices.Backward(f.paths) {
		if p != f.active && now.Sub(p.heard) > p.warmFor()+2*warmSlack {
			p.remove()
		}
	}
	if f.suspect && f.active != nil && f.live(now, f.active) {
		f.trust()
	}
	heard := f.heard
	if f.standby.overdue && f.active != nil {
		heard = f.active.heard // copies by the standby hide the silence
	}
	if t := f.table; t.urgent && t.hastened.After(heard) {
		heard = t.hastened // the link was idle, and heard less often
	}
	if f.linked && !f.suspect && (f.active == nil || f.alarm.Passed(now, heard.Add(f.table.Silence()))) {
		f.distrust(now, true)
	}
	if f.timedOut {
		f.table.Local.recheck(now)
	}
	if f.suspect && !f.failed && (f.active == nil || f.alarm.Passed(now, f.suspected.Add(f.active.grace(q)))) {
		f.failed, f.offers.changed, f.fallback.gap = true, true, now
		f.search.start(now, f.search.number.NextSearch())
	}
}

// grace is how long a suspect path has to answer. A burst of loss or a full queue should not move a link,
// so it covers a second probe and the delay of the moment.
func (p *Path) grace(q Quality) time.Duration {
	return min(max(p.RTT(), q.delay()), time.Second) + 150*time.Millisecond
}

func (f *Finder) distrust(now time.Time, timedOut bool) {
	f.suspect, f.suspected, f.timedOut, f.sweeps.retry = true, now, timedOut, schedule.Retry{}
	f.lag = 0 // it may be long out of date
}
