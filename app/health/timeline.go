package health

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/transport"
)

const (
	// timelineSpan is how long after its end an incident can be asked about.
	timelineSpan = 10 * time.Minute
	// maxIncidents is one every six seconds; past it the oldest gives way.
	maxIncidents = 100
	// relapse is how soon after its end the same trouble counts as one incident with it.
	relapse = 5 * time.Second
	// noticeable is how much of one Interval a match must stand still for players to remark on it.
	noticeable = 200 * time.Millisecond
)

// A Kind is a kind of incident.
type Kind string

// The kinds.
const (
	Dropped     Kind = "dropped"      // one player's connection
	LinkDown    Kind = "link_down"    // one of this player's links, with nothing to say at which end
	PoorLink    Kind = "poor_link"    // the worst link was Poor
	PathChanged Kind = "path_changed" // of one of this player's links; it takes no time
	Stalled     Kind = "stalled"      // the match
)

// An Incident is something that players may have felt, and want explained afterwards.
type Incident struct {
	Kind     Kind
	Who      Member // zero for a stall, or a poor link with no one to blame
	From, To time.Time
	Ongoing  bool
	Text     string // for this player to read; it leaves out the times

	asleep bool
}

// Lasted returns how long the incident went on, or has so far.
func (i Incident) Lasted() time.Duration { return i.To.Sub(i.From) }

// A judge keeps what one moment's survey cannot show: what the links were, and what has happened to them.
type judge struct {
	self     transport.Key
	now      time.Time // of the last sample
	match    Match
	last     lastPaths
	timeline []Incident // replaced, never written to: pictures hold it
}

// observe extends the timeline by one sample.
func (j *judge) observe(now time.Time, s survey, match Match) {
	now = now.Round(0) // only the wall clock runs on while a computer sleeps
	found := slices.Concat(j.pathChanges(now, s), j.drops(now, s))
	j.now = now
	if len(s.pairs) > 0 && len(found) == 0 {
		if _, recent := j.latestDrop(); !recent && s.worst().Quality == Poor {
			v := j.weakLink(s)
			found = append(found, Incident{Kind: PoorLink, Who: s.member(v.Culprit), From: now, Text: v.Text})
		}
	}
	if stalled := match.Stalled - j.match.Stalled; stalled >= noticeable {
		found = append(found, Incident{Kind: Stalled, From: now.Add(-stalled), Text: "The match was held up."})
	}
	j.match = match
	j.record(found)
}

// pathChanges also brings j.last up to date.
func (j *judge) pathChanges(now time.Time, s survey) (found []Incident) {
	if j.last == nil {
		j.last = lastPaths{}
	}
	maps.DeleteFunc(j.last, func(k pairKey, _ transport.Path) bool {
		return s.member(k[0]) == Member{} || s.member(k[1]) == Member{}
	})
	for _, p := range s.pairs {
		if p.Quality == Down {
			continue
		}
		if was := j.last.of(p); was != transport.PathNone && was != p.Path && (p.A == j.self || p.B == j.self) {
			who := s.member(p.other(j.self))
			found = append(found, Incident{Kind: PathChanged, Who: who, From: now, Text: fmt.Sprintf("Your link to %s now runs %s.", who.Name, pathWords[p.Path])})
		}
		j.last[keyOf(p.A, p.B)] = p.Path
	}
	return found
}

var pathWords = map[transport.Path]string{
	transport.PathLAN: "over the LAN", transport.PathDirect: "directly",
	transport.PathPlayerRelay: "through another player", transport.PathServerRelay: "through a server",
}

// drops lists whose connections are gone. A player who was asleep or cut off has no evidence against anyone else.
func (j *judge) drops(now time.Time, s survey) (found []Incident) {
	own := Incident{Kind: Dropped, Who: s.member(j.self), From: now, Text: "Your connection dropped."}
	heard := map[transport.Key]time.Time{}
	for _, p := range s.peers {
		heard[p.Key] = p.Heard.Round(0)
	}
	switch o := s.outage; {
	case len(s.peers) == 0:
		return nil
	case o.Ongoing() || !j.now.IsZero() && o.End.After(j.now):
		if own.From, own.asleep = o.Start.Round(0), o.Asleep; o.Asleep {
			own.Text = "Your connection dropped while this computer was asleep or frozen."
		}
		return []Incident{own}
	case j.stillGone(j.self, s), s.guilty(j.self, j.last, isDown):
		return []Incident{own}
	}
	for _, m := range s.members {
		since, known := heard[m.Key]
		if !known || since.IsZero() {
			since = now
		}
		switch lost := j.last[keyOf(j.self, m.Key)] != transport.PathNone; {
		case m.Key == j.self, s.saidGoodbye(m.Key):
		case j.stillGone(m.Key, s), s.guilty(m.Key, j.last, isDown):
			found = append(found, Incident{Kind: Dropped, Who: m, From: since, Text: m.Name + "'s connection dropped."})
		case lost && slices.ContainsFunc(s.peers, func(p Peer) bool { return p.Key == m.Key && p.Quality == Down }):
			found = append(found, Incident{Kind: LinkDown, Who: m, From: since, Text: fmt.Sprintf("Your link to %s went down.", m.Name)})
		}
	}
	return found
}

// stillGone reports whether a member who was found to have dropped has no link yet.
func (j *judge) stillGone(k transport.Key, s survey) bool {
	return slices.ContainsFunc(j.timeline, func(i Incident) bool { return i.Kind == Dropped && i.Who.Key == k && i.Ongoing }) &&
		!slices.ContainsFunc(s.linksOf(k), func(p Pair) bool { return !isDown(p) })
}

// record continues the incidents that were found again, ends the others, and adds the new ones.
func (j *judge) record(found []Incident) {
	timeline := slices.DeleteFunc(slices.Clone(j.timeline), func(i Incident) bool { return j.now.Sub(i.To) > timelineSpan })
	for i := range timeline {
		timeline[i].Ongoing = false
	}
	for _, f := range found {
		f.To, f.Ongoing = j.now, f.Kind != PathChanged
		near := func(i Incident) bool { return f.From.Sub(i.To) <= relapse }
		// Links go down, and come back, one by one; those around a drop are part of it.
		explains := func(drop, link Incident) bool {
			return drop.Kind == Dropped && link.Kind == LinkDown && (drop.Who.Key == j.self || drop.Who.Key == link.Who.Key)
		}
		timeline = slices.DeleteFunc(timeline, func(i Incident) bool { return explains(f, i) && near(i) && i.From.After(f.From.Add(-relapse)) })
		if slices.ContainsFunc(timeline, func(i Incident) bool { return explains(i, f) && j.now.Sub(i.To) <= relapse }) {
			continue
		}
		same := slices.IndexFunc(timeline, func(i Incident) bool { return f.Ongoing && i.Kind == f.Kind && i.Who.Key == f.Who.Key && near(i) })
		if same < 0 {
			timeline = append(timeline, f)
			continue
		}
		old := &timeline[same]
		if old.To, old.Ongoing = f.To, true; f.asleep {
			old.asleep, old.Text = true, f.Text
		}
	}
	slices.SortStableFunc(timeline, func(a, b Incident) int { return a.From.Compare(b.From) })
	j.timeline = timeline[max(0, len(timeline)-maxIncidents):]
}
