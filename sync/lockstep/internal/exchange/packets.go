package exchange

import (
	"math"
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

const (
	// heartbeatEvery trades three bytes against how soon a lead is noticed.
	heartbeatEvery = 190 * time.Millisecond
	// tightSlack is the margin in milliseconds below which a sender is told what it is. The modes that do not wait never say.
	tightSlack = 4
	// waryFor is how long everything is repeated after an acknowledgement was overdue.
	waryFor = 10 * time.Second
)

// A flow is the traffic with one member in one view.
type flow struct {
	inputs, turns      Outflow
	ackedAt            time.Duration // when inputs.Acked last grew
	waryUntil          time.Duration
	sentAt, beatSentAt time.Duration
	repeats, repeated  int            // of the last packet: planned, and sent
	slack              int            // for the next heartbeat
	heads              [2]wire.TurnNo // in the last packet and the one before
	final              wire.TurnNo    // at least this much of its log is final
}

// untilRepeat returns how long it is until the last packet is to be sent again, or a turn if it is not.
func (f *flow) untilRepeat(now time.Duration, rate wire.Rate) time.Duration {
	if f.repeated >= f.repeats {
		return rate.Interval()
	}
	return f.sentAt + rate.RepeatSpan()*time.Duration(f.repeated+1)/time.Duration(f.repeats) - now
}

// A Standing is what packets tell of this peer besides its input.
type Standing struct {
	Pos                    float64 // of its clock
	Busy, Blocked, Unhappy bool    // as in a heartbeat
	Over                   bool
	Late                   wire.Seats // whose input a leader lacks
}

// Send sends the packets that are due.
func (e *Exchange) Send(now time.Duration, s Standing) {
	r := e.roster
	for seat := range r.Others().All() {
		p, f := r.At(seat), &e.flows[seat]
		if !e.due.Has(seat) && now-f.sentAt < min(wire.MaxSilence, r.Rate.Interval()*3/2) {
			if f.untilRepeat(now, r.Rate) <= 0 {
				f.repeated++
				e.send(now, p, s, r.Led())
			}
			continue
		}
		// Near a stall or the end, the others need to know at once how far this peer has come.
		beats := r.Led() || now-f.beatSentAt >= heartbeatEvery || s.Blocked || s.Over
		e.send(now, p, s, beats)
		if f.sentAt, f.heads = now, [2]wire.TurnNo{e.Head(), f.heads[0]}; beats {
			f.beatSentAt = now
		}
		f.repeats, f.repeated = e.Repeats(now, p), 0
	}
	e.due = 0
}

// Repeats returns how many more times each packet is sent to p. At first the links gain them one by one, as an idle
// uplink has shown no limit, and three times a match's packets could fill it before it does.
func (e *Exchange) Repeats(now time.Duration, p *roster.Peer) int {
	const firstAfter, nextEvery = 500 * time.Millisecond, 200 * time.Millisecond
	others := e.roster.Others()
	gained, links := int((now-e.began-firstAfter)/nextEvery), max(others.Count(), 1)
	return max(0, min(p.Link.Repeats(e.roster.Rate), (gained+links-1-others.Rank(p.Seat))/links))
}

// Until returns how long it is until Send has a packet to repeat, or else a turn.
func (e *Exchange) Until(now time.Duration) time.Duration {
	wait := e.roster.Rate.Interval()
	for seat := range e.roster.Others().All() {
		wait = min(wait, max(e.flows[seat].untilRepeat(now, e.roster.Rate), 0))
	}
	return wait
}

func (e *Exchange) send(now time.Duration, p *roster.Peer, s Standing, beats bool) {
	r, head, f, channel := e.roster, e.Head(), &e.flows[p.Seat], wire.ChannelTick
	m := wire.Packet{View: r.View().Number, Head: uint64(head)}
	if r.MakesLog() {
		m.Ack = e.streams[p.Seat].Next - head
	}
	if r.InputTakers().Has(p.Seat) {
		from := e.repeatFrom(now, p)
		m.Count, m.Parts = head-from, slices.Clone(wire.Since(e.sent, from))
		for i := range m.Parts {
			m.Parts[i].At = head - m.Parts[i].At
		}
		if wire.Weight(m.Parts) > repeatable {
			channel, f.inputs.reliableTo = wire.ChannelControl, head
		}
	}
	if beats {
		m.Heartbeat = &wire.Heartbeat{
			Pos: int(math.Round((s.Pos - float64(head)) * wire.PosUnits)), Final: e.log.Final() - head,
			Tight: f.slack < tightSlack && !r.OnTime && !r.Predicts, Slack: f.slack,
			Busy: s.Busy, Blocked: s.Blocked, Unhappy: s.Unhappy,
		}
		f.slack = wire.MaxSlack
	}
	if r.Led() {
		m.Log = &wire.LogNews{Held: e.log.End()}
	}
	if r.Leads() {
		m.Log.Late = s.Late
		m.Log.Turns, channel = f.turns.Batch(e.log, e.log.End())
	}
	r.Send(p, channel, &m)
}

// repeatFrom returns the first turn to put in a packet for p. That is the first unacknowledged one,
// except that a link which has been losing nothing gets each part only twice.
func (e *Exchange) repeatFrom(now time.Duration, p *roster.Peer) wire.TurnNo {
	f := &e.flows[p.Seat]
	from := f.inputs.Next()
	if from < f.heads[1] && now-f.ackedAt > 3*e.roster.Rate.Interval() {
		f.waryUntil = now + waryFor
	}
	if p.Link.Loss > 0 || now < f.waryUntil {
		return from
	}
	for _, sent := range wire.Since(e.sent, from) {
		if sent.At < f.heads[1] {
			from = sent.At + 1
		}
	}
	return from
}

// Relink notes that whatever was sent reliably to seats may have been lost.
func (e *Exchange) Relink(seats wire.Seats) {
	for seat := range seats.All() {
		e.flows[seat].inputs.reliableTo, e.flows[seat].turns.reliableTo = 0, 0
	}
}

// OnHeader takes a packet's acknowledgements, and returns its head. It reports false if the packet is not of this view.
func (e *Exchange) OnHeader(now time.Duration, p *roster.Peer, m *wire.Packet) (head wire.TurnNo, ok bool) {
	r := e.roster
	if !r.InView(p) || m.View != r.View().Number {
		return 0, false
	}
	head, f := wire.Widen(m.Head, e.log.Final()), &e.flows[p.Seat]
	if head < 0 || head > e.log.Final()+r.Rate.Turns(wire.MaxAhead) {
		r.Discard()
		return 0, false
	}
	if ack := head + m.Ack; r.InputTakers().Has(p.Seat) && ack > f.inputs.Acked && ack <= e.Head() {
		f.inputs.Acked, f.ackedAt = ack, now
	}
	if m.Heartbeat != nil {
		f.final = max(f.final, head+m.Heartbeat.Final)
	}
	return head, true
}

// OnInput takes the input in a packet whose header was good, and reports whether any was new.
// pos is where this peer's clock stands.
func (e *Exchange) OnInput(seat transport.Seat, head wire.TurnNo, m *wire.Packet, pos float64) bool {
	for i := range m.Parts {
		m.Parts[i].Seat, m.Parts[i].At = seat, head-m.Parts[i].At
	}
	s, f := &e.streams[seat], &e.flows[seat]
	early := e.roster.Rate.InTime(float64(s.Next+1) - pos) // of the first turn that is missing
	if !e.roster.MakesLog() || wire.Weight(s.Parts) >= wire.MaxQueued*8 || !s.Extend(head-m.Count, head, m.Parts) {
		return false
	}
	f.slack = max(min(f.slack, int(early.Round(time.Millisecond).Milliseconds())), -wire.MaxSlack)
	return true
}

// OnLog takes how much a member holds and, from the leader, turns up to limit. It reports whether any was new.
func (e *Exchange) OnLog(seat transport.Seat, m *wire.LogNews, limit wire.TurnNo) bool {
	f, before := &e.flows[seat], e.log.End()
	if f.turns.Acked = max(f.turns.Acked, m.Held); seat == e.roster.View().Leader && m.Turns.End() <= limit {
		e.log.Extend(m.Turns)
	}
	if e.log.End() == before {
		return false
	}
	// The others are waiting to hear that this peer holds the turn. The leader hears so with its next input.
	e.due |= e.roster.Others() &^ wire.Only(seat)
	return true
}
