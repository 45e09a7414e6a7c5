package path

import (
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
)

const (
	// measureTime is how long a fresh port waits for STUN. After that the game's port stands in.
	measureTime = time.Second
	// A punch sends burst packets each burstEvery: 2,000 a second, about 1.4 Mbit/s.
	burst, burstEvery = 20, 10 * time.Millisecond
	// passEvery is the least time between two packets on one flow.
	passEvery = 200 * time.Millisecond
	// holdEvery keeps mappings that last ten seconds.
	holdEvery = 7 * time.Second
)

// TypeOpener is the one byte of the packet that opens a NAT.
const TypeOpener = 0xDF

var opener = []byte{TypeOpener}

// Open sends an opener from the game's port. Unless it is to arrive, it gets no further than this mesh's own NAT.
func (t *Table) Open(to netip.AddrPort, arrive bool) {
	if arrive {
		t.out.send(UDP(to), opener, 0)
	} else {
		t.open(UDP(to), 0)
	}
}

// open makes a mapping in this mesh's own NAT, with a TTL that suits the stage of a search.
func (t *Table) open(to Endpoint, stage int) {
	t.out.send(to, opener, punch.OpeningTTL(t.Local.ruler.Reach, stage))
}

// A round is the sockets of one hard punch, and its progress through the plan.
type round struct {
	table *Table
	alarm *schedule.Alarm
	began time.Time
	// gauges are two fresh sockets, whose public ports show how the NAT hands them out. The first punches.
	gauges   []*socket
	measured bool
	own      punch.Endpoint
	patience time.Duration

	plan    punch.Plan
	grant   *punch.Grant
	sockets []*socket
	cursor  int // through sockets × targets
	used    int // the furthest that it has got
	passes  int
	next    time.Time
}

// newRound starts to measure a fresh port.
func (t *Table) newRound(now time.Time, alarm *schedule.Alarm) *round {
	// The jitter keeps the rounds for several peers from taking each other's predicted ports every time.
	r := &round{table: t, alarm: alarm, began: now, patience: roundTime + time.Duration(t.rng.Int64N(int64(roundTime/5)))}
	const gauges = 2
	if server := t.Local.tracker.View().Server; server.IsValid() && t.flows.Take(now, gauges) != nil {
		for range gauges {
			s := t.sockets.open(alarm)
			s.tracker = new(punch.Tracker)
			s.tracker.SetServers(now, []netip.AddrPort{server})
			r.gauges = append(r.gauges, s)
		}
	}
	return r
}

// track keeps the gauges asking, and returns the public addresses that they have.
func (r *round) track(now time.Time) (seen []netip.AddrPort) {
	for _, s := range r.gauges {
		if s.port != 0 {
			r.alarm.At(r.table.out.track(now, s.tracker, s.id))
		}
		if public := s.tracker.View().Public; public.IsValid() {
			seen = append(seen, public)
		}
	}
	return seen
}

func (r *round) measure(now time.Time) {
	if seen := r.track(now); len(seen) == 2 {
		r.own, r.measured = r.classify(seen[0], seen[1]), true
		r.dropGauges(1)
	} else if len(r.gauges) == 0 || r.alarm.Passed(now, r.began.Add(measureTime)) {
		r.own, r.measured = r.table.Local.offer.Endpoint, true
		r.dropGauges(0)
	}
}

// classify combines what the gauges saw with what is known of the game's port.
func (r *round) classify(first, second netip.AddrPort) punch.Endpoint {
	known, e := r.table.Local.offer.Endpoint, punch.Classify(first, second)
	switch {
	case known.Mapping == punch.None || known.Mapping == punch.Stable:
		return punch.Endpoint{Public: first, Mapping: known.Mapping}
	case known.Mapping == punch.Unknown && first.Port() == r.gauges[0].port:
		return punch.Endpoint{Public: first, Mapping: punch.Stable} // a NAT that keeps the port has no other to give
	case e.Mapping == punch.Sequential, known.Mapping.Hard():
		return e
	}
	return punch.Endpoint{Public: first}
}

func (r *round) dropGauges(keep int) {
	for _, s := range r.gauges[keep:] {
		s.tracker = nil
		r.table.sockets.release(s)
	}
	r.gauges = r.gauges[:keep]
}

// adopt takes on a plan and asks for its sockets, if the flow budget allows.
func (r *round) adopt(now time.Time, plan punch.Plan) bool {
	t := r.table
	plan = plan.Within(t.flows.Left(now))
	if r.grant = t.flows.Take(now, plan.Flows()); r.grant == nil {
		return false
	}
	if r.plan = plan; plan.Flows() < punch.BirthdaySockets {
		r.patience -= roundTime / 2 // a few packets either get through at once or never
	}
	for range plan.Sockets {
		r.sockets = append(r.sockets, t.sockets.open(r.alarm))
	}
	if plan.Sockets == 0 {
		s := t.sockets.byID[MainSocket]
		if len(r.gauges) > 0 {
			s = r.gauges[0]
		}
		s.users++
		r.sockets = append(r.sockets, s)
	}
	return true
}

// ready reports whether the plan has its sockets. Any that could not be opened only lengthen the odds.
func (r *round) ready() bool {
	return r.grant != nil && !slices.ContainsFunc(r.sockets, func(s *socket) bool { return s.pending })
}

func (r *round) flows() int { return len(r.sockets) * len(r.plan.Targets) }

func (r *round) flow(i int) Endpoint {
	r.used = max(r.used, i+1)
	return Endpoint{Socket: r.sockets[i%len(r.sockets)].id, Addr: r.plan.Targets[i/len(r.sockets)]}
}

// open makes every mapping at once, before anything else can take a predicted port.
func (r *round) open(stage int) {
	for i := 0; r.plan.Open && i < r.flows(); i++ {
		r.table.open(r.flow(i), stage)
	}
}

// pace calls send for the flows that are due, pausing between passes, and returns when more will be.
func (r *round) pace(now time.Time, pause time.Duration, send func(Endpoint)) time.Time {
	if r.flows() > 0 && !r.next.After(now) {
		for end := min(r.cursor+burst, r.flows()); r.cursor < end; r.cursor++ {
			send(r.flow(r.cursor))
		}
		r.next = now.Add(burstEvery)
		if r.cursor == r.flows() {
			r.cursor, r.next = 0, now.Add(pause)
			r.passes++
		}
	}
	return r.next
}

// fire sends in earnest, a few times over in case of loss, and returns when to call it again.
func (r *round) fire(now time.Time, send func(Endpoint)) time.Time {
	passes := 6
	if r.flows() >= punch.BirthdaySockets {
		passes = 2
	}
	if !r.plan.Fire || r.passes >= passes {
		return time.Time{}
	}
	return r.pace(now, passEvery, send)
}

// close frees the sockets that no path has taken, and the unused budget. A nil round is closed.
func (r *round) close() {
	if r == nil {
		return
	}
	r.dropGauges(0)
	for _, s := range r.sockets {
		r.table.sockets.release(s)
	}
	if r.sockets = nil; r.grant != nil {
		r.grant.Flows = r.used
	}
}

// A Hold keeps a NAT open for the answer to a reply code. It uses a fresh port, as initiations from the game's
// own may have spoiled the other router for that one.
type Hold struct{ round *round }

// Hold starts one, which rings the alarm when it must be advanced.
func (t *Table) Hold(now time.Time, alarm *schedule.Alarm) *Hold {
	return &Hold{t.newRound(now, alarm)}
}

// Advance does what is due, and returns the offer for the reply code once there is one.
func (h *Hold) Advance(now time.Time, host punch.Endpoint) (o punch.Offer, ready bool) {
	r, t := h.round, h.round.table
	if !r.measured {
		r.measure(now)
	}
	if !t.Local.worthTrying(host.Public) {
		host = punch.Endpoint{}
	}
	if r.measured && r.grant == nil && !r.adopt(now, punch.Wait(r.own, host, t.rng)) {
		r.alarm.At(now.Add(time.Second)) // until the flow budget has room
	}
	if r.track(now); !r.ready() {
		return o, false
	}
	r.alarm.At(r.pace(now, holdEvery, func(e Endpoint) { t.open(e, 0) }))
	o = t.Local.offer
	o.Round, o.Endpoint, o.Flags = 1, r.own, punch.Opened
	return o, true
}

// Close lets the mappings lapse. A nil Hold is closed.
func (h *Hold) Close() {
	if h != nil {
		h.round.close()
	}
}
