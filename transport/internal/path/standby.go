package path

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/link"
	"github.com/muster/muster/transport/internal/schedule"
)

const (
	// warmEvery keeps most NAT mappings. A path through a player needs none, as both its legs are links.
	warmEvery, warmPlayerEvery = 24 * time.Second, 2 * time.Minute
	// warmSlack leaves time to probe a standby twice more.
	warmSlack = 4 * time.Second
	// warmSpacing, for each peer, spreads the first probes of a match, which would fill a thin uplink.
	warmSpacing = 400 * time.Millisecond
	// lateBy is how far past its longest recent gap data must be to be overdue. It lets one packet at 30 Hz go missing.
	lateBy = 45 * time.Millisecond
	// askedTime is how long copies are sent on the peer's word: until its suspicion can have reached this end.
	askedTime = 2 * urgentSilence
	// replayPackets are kept, to be sent again by the standby.
	replayPackets = 16
)

// A standby is a second path that is kept proven during a match. Giving up the active path takes half a second,
// so that a burst of loss does not move a link. Meanwhile, from the moment that data is overdue, the standby
// carries a copy of every packet.
type standby struct {
	path   *Path
	warm   schedule.Retry
	tries  int
	rhythm rhythm
	// overdue says that data is late here, and asked is when the peer last said so.
	overdue bool
	asked   time.Time
	copying time.Time // since when; zero if it is not
	recent  [replayPackets]sentPacket
	sent    int
}

type sentPacket struct {
	at   time.Time
	data []byte
}

// A rhythm is how often data arrives on the active path.
type rhythm struct {
	last time.Time
	peak time.Duration // the longest recent gap; it halves in about a second
}

func (r *rhythm) note(now time.Time) {
	gap := min(now.Sub(r.last), urgentSilence)
	r.last, r.peak = now, max(gap, r.peak-r.peak*(gap/time.Microsecond)/1_500_000)
}

func (r *rhythm) due() time.Time { return r.last.Add(r.peak + lateBy) }

// spare returns the best path that has answered lately and is not the active one.
func (f *Finder) spare(now time.Time) (best *Path) {
	for _, p := range f.paths {
		via := p.endpoint.via
		if p == f.active || !p.proven() || p.doomed() || now.Sub(p.answered) > p.warmFor()+warmSlack || via != nil && (!via.canRelay() || via.suspect) {
			continue
		}
		if best == nil || p.sparesBetter(best) {
			best = p
		}
	}
	return best
}

// sparesBetter puts a relay before another direct path, which is likely to fail with the first, and then a path
// that has been proven since, as the peer may have found the other broken.
func (p *Path) sparesBetter(other *Path) bool {
	switch newer := p.answered.Sub(other.answered); {
	case p.direct() != other.direct():
		return other.direct()
	case newer.Abs() > time.Second:
		return newer > 0
	}
	return p.cost() < other.cost()
}

// late reports whether the path leads through a player whose own data should have come by now.
func (p *Path) late(now time.Time) bool {
	via := p.endpoint.via
	return via != nil && now.Sub(via.standby.rhythm.last) > via.standby.rhythm.peak+lateBy/4
}

// warmFor is how long one answered probe keeps the path fit to be a standby.
func (p *Path) warmFor() time.Duration {
	if p.kind == PlayerRelay {
		return warmPlayerEvery
	}
	return warmEvery
}

// guard keeps the standby warm, and starts and stops the copies.
func (f *Finder) guard(now time.Time, q Quality) {
	s := &f.standby
	if !f.table.urgent || f.active == nil {
		s.path, s.overdue, s.copying, s.warm = nil, false, time.Time{}, schedule.Retry{}
		return
	}
	if s.path = f.spare(now); !f.suspect {
		f.warm(now)
	}
	was := s.overdue
	if s.overdue = s.path != nil && f.alarm.Passed(now, s.rhythm.due()); s.overdue && !was && s.path.late(now) {
		s.overdue = false // it may be this end that is silent, and then copies would only add to a queue
		f.alarm.At(now.Add(lateBy / 2))
	}
	if s.overdue != was && s.path != nil {
		s.path.probe(now, 0, s.overdue) // asks the peer for copies, or for no more
	}
	switch wanted := s.overdue || f.suspect && !s.copying.IsZero() || f.alarm.Before(now, s.asked.Add(askedTime)); {
	case s.path == nil || !wanted:
		s.copying = time.Time{}
	case s.copying.IsZero() && q.RTT > f.active.RTT()+2*q.Jitter+lateBy: // data is late for a queue, which copies would join
	case s.copying.IsZero():
		// What was sent since the path last worked may have been lost unnoticed.
		since := now.Add(-s.rhythm.peak - lateBy - f.active.RTT())
		if s.copying = now; !s.overdue {
			since = since.Add(-s.path.RTT() / 2)
			s.path.probe(now, 0, true)
		}
		for i := max(0, s.sent-replayPackets); i < s.sent; i++ {
			if p := s.recent[i%replayPackets]; p.at.After(since) {
				s.path.send(p.data)
			}
		}
		s.sent = 0
	}
}

// warm is the leader's work. The other side joins in only when it has no standby.
func (f *Finder) warm(now time.Time) {
	s, t := &f.standby, f.table
	relayed := s.path != nil && !s.path.direct()
	if relayed && (!f.leads || f.alarm.Before(now, s.path.answered.Add(s.path.warmFor()))) {
		s.warm, s.tries = schedule.Retry{}, 0
		return
	}
	if s.warm.Next.IsZero() && !relayed {
		spread := time.Duration(len(t.finders)) * warmSpacing
		if s.warm.Next = now.Add(time.Duration(t.rng.Int64N(int64(spread)))); !f.leads {
			s.warm.Next = s.warm.Next.Add(spread + time.Second)
		}
	}
	ready := s.warm.Ready(now, time.Second, warmEvery)
	if f.alarm.At(s.warm.Next); !ready {
		return
	}
	if s.path != nil {
		s.path.probe(now, 0, true)
	}
	if s.tries++; relayed {
		return
	}
	// One of the nearest players is tried alone at first, as that standby costs the least to keep.
	candidates := t.Intermediaries(f.key, 0, maxPaths)
	if len(candidates) > 0 && s.tries == 1 {
		t.rng.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
		distance := func(e Endpoint) time.Duration { return e.via.active.cost().Truncate(10 * time.Millisecond) }
		f.try(now, slices.MinFunc(candidates, func(a, b Endpoint) int { return cmp.Compare(distance(a), distance(b)) }))
		return
	}
	f.permit()
	f.sweeps.count++
	for _, e := range f.relayedCandidates() {
		if e != f.active.endpoint {
			f.try(now, e)
		}
	}
}

// Sent takes each packet of the link's once it has left by the active path.
func (f *Finder) Sent(now time.Time, packet []byte) {
	switch s := &f.standby; {
	case s.path == nil || len(packet)+s.path.Overhead() > link.MaxDatagram:
	case s.copying.IsZero():
		p := &s.recent[s.sent%replayPackets]
		p.at, p.data = now, append(p.data[:0], packet...)
		s.sent++
	case s.path.heard.After(s.copying) || now.Sub(s.copying) < s.path.RTT()+lateBy: // else it is as silent
		s.path.send(packet)
	}
}
