package path

import (
	"time"

	"github.com/muster/muster/transport/internal/link"
	"github.com/muster/muster/transport/internal/schedule"
)

const (
	// warmEvery keeps a standby's NAT mappings, and warmLife leaves time to probe it twice more.
	warmEvery, warmLife = 7 * time.Second, 10 * time.Second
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

// spare returns the best path that has answered lately and is not the active one. A relay goes before another
// direct path, which is likely to fail with the first.
func (f *Finder) spare(now time.Time) (best *Path) {
	for _, p := range f.paths {
		via := p.endpoint.via
		if p == f.active || !p.proven() || p.doomed() || now.Sub(p.answered) > warmLife || via != nil && (!via.canRelay() || via.suspect) {
			continue
		}
		if best == nil || best.direct() && !p.direct() || best.direct() == p.direct() && p.cost() < best.cost() {
			best = p
		}
	}
	return best
}

// guard keeps the standby warm, and starts and stops the copies.
func (f *Finder) guard(now time.Time) {
	s := &f.standby
	if !f.table.urgent || f.active == nil {
		s.path, s.overdue, s.copying = nil, false, time.Time{}
		return
	}
	if s.path = f.spare(now); f.leads && !f.suspect {
		f.warm(now)
	}
	was := s.overdue
	if s.overdue = s.path != nil && f.alarm.Passed(now, s.rhythm.due()); s.overdue != was && s.path != nil {
		s.path.probe(now, 0, s.overdue) // asks the peer for copies, or for no more
	}
	switch wanted := s.overdue || f.suspect || f.alarm.Before(now, s.asked.Add(askedTime)); {
	case s.path == nil || !wanted:
		s.copying = time.Time{}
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

func (f *Finder) warm(now time.Time) {
	s := &f.standby
	switch {
	case s.path != nil && !s.path.direct() && f.alarm.Before(now, s.path.answered.Add(warmEvery)):
		s.warm = schedule.Retry{}
		return
	case !s.warm.Ready(now, time.Second, warmEvery):
	case s.path != nil && !s.path.direct():
		s.path.probe(now, 0, true)
	default:
		f.permit()
		for _, e := range f.relayedCandidates() {
			if e != f.active.endpoint {
				f.try(now, e)
			}
		}
		if f.sweeps.count++; s.path != nil {
			s.path.probe(now, 0, true)
		}
	}
	f.alarm.At(s.warm.Next)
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
