package desync

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/sync/lockstep/internal/history"
	"github.com/muster/muster/sync/lockstep/internal/roster"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/sync/state"
)

const (
	// evidenceWait is how long a verdict that has its majority waits for the rest.
	evidenceWait = time.Second
	// findingWait is how long a report waits for the fields.
	findingWait = 5 * time.Second
	// MaxWait is the longest that the end of a match waits for a dispute.
	MaxWait     = 2 * findingWait
	maxDisputes = 16
	// A peer that is at fault maxStrikes times within strikeSpan is dropped.
	maxStrikes, strikeSpan = 3, time.Minute
)

type dispute struct {
	window   wire.TurnNo
	opened   time.Duration
	frames   []wire.Frame // this peer's, of the window and the turns before it
	shown    wire.Seats
	evidence [wire.Slots]*wire.Evidence
	judged   wire.Seats
	findings [wire.Slots]*wire.Finding
	verdicts []*verdict // not reported yet
}

type verdict struct {
	reached         time.Duration
	bad             wire.TurnNo // the first bad turn
	inputs          bool
	majority        wire.Seats // or the largest group, if hung
	diverged, blame wire.Seats
	hung            bool
	expel           wire.Seats
}

// dispute returns the dispute over a window, and opens it if need be. It returns nil if there are too many.
func (a *Auditor) dispute(now time.Duration, window wire.TurnNo) *dispute {
	if i := slices.IndexFunc(a.disputes, func(d *dispute) bool { return d.window == window }); i >= 0 {
		return a.disputes[i]
	}
	if len(a.disputes) == maxDisputes {
		a.roster.Discard()
		return nil
	}
	a.disputes = append(a.disputes, &dispute{window: window, opened: now})
	return a.disputes[len(a.disputes)-1]
}

// Receive takes another member's evidence, request for a repair, finding, or word that it is restored.
func (a *Auditor) Receive(now time.Duration, p *roster.Peer, m wire.Message) {
	if !a.roster.InView(p) {
		return
	}
	switch m := m.(type) {
	case *wire.Evidence:
		a.onEvidence(now, p, m)
	case *wire.Repair:
		a.onRepair(p, m)
	case *wire.Finding:
		a.noteFinding(p.Seat, m)
	case *wire.Restored:
		a.Forget(wire.Only(p.Seat))
	}
}

func (a *Auditor) onEvidence(now time.Duration, p *roster.Peer, m *wire.Evidence) {
	r := a.roster
	if m.Log.From != a.windowOf(m.Log.From+1) || m.Log.From > a.log.Final()+r.Rate.Turns(wire.MaxAhead) {
		return
	}
	d := a.dispute(now, m.Log.From)
	if d == nil || d.shown.Has(p.Seat) {
		return
	}
	if a.peers[p.Seat].diverged {
		m = &wire.Evidence{}
	}
	d.shown, d.evidence[p.Seat] = d.shown|wire.Only(p.Seat), m
	if r.IsServer() && d.shown.Has(r.Seat()) {
		r.Send(p, wire.ChannelControl, d.evidence[r.Seat()])
	}
}

// Advance takes every dispute as far as the evidence allows. An error ends the match for this peer.
func (a *Auditor) Advance(now time.Duration) (err error) {
	r := a.roster
	for _, d := range a.disputes {
		if !d.shown.Has(r.Seat()) {
			a.testify(d)
		}
		if d.shown.Has(r.Seat()) {
			a.judge(now, d)
		}
		d.verdicts = slices.DeleteFunc(d.verdicts, func(v *verdict) bool {
			differences, known := d.differences(now, v)
			if known {
				err = cmp.Or(err, a.pronounce(d, v, differences))
			}
			return known
		})
	}
	open := len(a.disputes)
	if a.disputes = slices.DeleteFunc(a.disputes, func(d *dispute) bool { return now-d.opened >= history.DisputeLife }); len(a.disputes) < open {
		a.compareAfresh()
	}
	for seat := range r.Others().All() {
		if p := &a.peers[seat]; p.diverged && now-p.divergedAt > history.DisputeLife {
			a.expelled |= wire.Only(seat)
		}
	}
	return cmp.Or(err, a.requestRepair(now))
}

func (a *Auditor) compareAfresh() {
	for seat := range a.peers {
		a.peers[seat].disputed = false
	}
}

// testify shows this peer's side, once it has run the window.
func (a *Auditor) testify(d *dispute) {
	r, end := a.roster, a.endOf(d.window)
	if end > a.checkable() {
		return
	}
	e := &wire.Evidence{Log: wire.Span{From: d.window}}
	if a.frames.At(d.window) != nil && !a.diverged {
		for at := max(d.window-reportTicks, a.frames.First()); at <= end; at++ {
			f := *a.frames.At(at)
			if at > d.window {
				e.Log.Turns, e.Sums = append(e.Log.Turns, f.Turn), append(e.Sums, f.Sum)
			} else {
				f.State = nil
			}
			d.frames = append(d.frames, f)
		}
	}
	d.shown, d.evidence[r.Seat()] = d.shown|r.Self(), e
	r.SendAll(r.Others(), wire.ChannelControl, e)
}

// frame returns this peer's frame after turn t, or an empty one.
func (d *dispute) frame(t wire.TurnNo) wire.Frame {
	if i := slices.IndexFunc(d.frames, func(f wire.Frame) bool { return f.At == t+1 }); i >= 0 {
		return d.frames[i]
	}
	return wire.Frame{}
}

// firstDifference returns the index of the first turn in which a and b differ, comparing the input first.
func firstDifference(a, b *wire.Evidence) (index int, inputs, found bool) {
	for i := range min(len(a.Sums), len(b.Sums)) {
		if inputs := a.Log.Turns[i].Sum() != b.Log.Turns[i].Sum(); inputs || a.Sums[i] != b.Sums[i] {
			return i, inputs, true
		}
	}
	return 0, false, false
}

// largestGroup returns the most witnesses who agree, or those who agree with the server.
func (d *dispute) largestGroup(witnesses wire.Seats) (largest wire.Seats) {
	for seat := range witnesses.All() {
		var group wire.Seats
		for other := range witnesses.All() {
			if _, _, differ := firstDifference(d.evidence[seat], d.evidence[other]); !differ {
				group |= wire.Only(other)
			}
		}
		if group.Count() > largest.Count() || seat == wire.ServerSeat {
			largest = group
		}
	}
	return largest
}

func (a *Auditor) judge(now time.Duration, d *dispute) {
	r := a.roster
	var witnesses wire.Seats
	for seat := range d.shown.All() {
		if len(d.evidence[seat].Sums) > 0 {
			witnesses |= wire.Only(seat)
		}
	}
	awaited := r.Others() &^ d.shown &^ r.Gone()
	if d.judged != 0 && d.judged.Covers(witnesses) || awaited != 0 && now-d.opened < evidenceWait {
		return
	}
	v := &verdict{reached: now, majority: d.largestGroup(witnesses), bad: wire.MaxTurn}
	v.diverged = witnesses &^ v.majority &^ d.judged
	decisive := 2*v.majority.Count() > (witnesses | awaited).Count()
	if r.Star() {
		decisive = witnesses.Has(wire.ServerSeat)
	}
	if !decisive && awaited != 0 && (r.IsClient() || 2*(v.majority|awaited).Count() > (witnesses|awaited).Count()) {
		return
	}
	d.judged |= witnesses | r.Self()
	for seat := range (d.shown &^ v.diverged &^ r.Self()).All() {
		if p := &a.peers[seat]; !v.diverged.Has(r.Seat()) && !p.diverged {
			p.disputed = false
		}
	}
	if v.diverged == 0 || r.Star() && !decisive {
		return
	}
	v.hung, d.verdicts = !decisive, append(d.verdicts, v)
	a.findFault(d, v)
	a.sentence(now, d, v)
}

// findFault finds the first bad turn, and whom to blame for it.
func (a *Auditor) findFault(d *dispute, v *verdict) {
	right := d.evidence[v.majority.Lowest()]
	for seat := range v.diverged.All() {
		wrong := d.evidence[seat]
		i, inputs, _ := firstDifference(right, wrong)
		if bad := d.window + wire.TurnNo(i); bad < v.bad {
			v.bad, v.inputs = bad, inputs
		}
		var liars wire.Seats
		for author := range a.roster.Starters().All() {
			if inputs && right.Log.Turns[i].Of(author).Sum() != wrong.Log.Turns[i].Of(author).Sum() {
				liars |= wire.Only(author)
			}
		}
		if inputs && a.roster.Led() {
			liars = wire.Only(a.roster.View().Leader) // nobody else sends turns
		}
		v.blame |= cmp.Or(liars, wire.Only(seat))
	}
	if v.hung && !v.inputs {
		v.blame = v.diverged | v.majority
	}
}

func (a *Auditor) sentence(now time.Duration, d *dispute, v *verdict) {
	r := a.roster
	for seat := range (v.blame & wire.PlayerSeats).All() {
		recent := slices.DeleteFunc(a.strikes[seat], func(t wire.TurnNo) bool { return d.window-t >= r.Rate.Turns(strikeSpan) })
		if !slices.Contains(recent, d.window) {
			recent = append(recent, d.window)
		}
		if a.strikes[seat] = recent; len(recent) >= maxStrikes {
			v.expel |= wire.Only(seat)
		}
	}
	for seat := range (v.diverged &^ r.Self()).All() {
		// Its word that it is restored may have overtaken a late verdict.
		if d.findings[seat] == nil {
			a.peers[seat].diverged, a.peers[seat].divergedAt = true, now
		}
	}
	if v.diverged.Has(r.Seat()) {
		if !a.diverged {
			a.frames.Settle(v.bad)
		}
		a.diverged, a.repair = true, &repair{dispute: d, verdict: v}
	}
}

// differences returns the fields in which a verdict's peers differ, once they have all said, or had the time to.
func (d *dispute) differences(now time.Duration, v *verdict) (differences []state.Difference, known bool) {
	for seat := range v.diverged.All() {
		if f := d.findings[seat]; f == nil && now-v.reached < findingWait {
			return nil, false
		} else if f != nil && differences == nil {
			differences = f.Differences
		}
	}
	return differences, true
}

// pronounce reports a verdict and carries it out.
func (a *Auditor) pronounce(d *dispute, v *verdict, differences []state.Difference) error {
	report := a.describe(d, v, differences)
	a.reports, a.expelled = append(a.reports, report), a.expelled|v.expel
	where := fmt.Sprintf("at tick %d", report.Desync.Tick)
	if report.Desync.Field != "" {
		where += " in " + report.Desync.Field
	}
	const advice = "Send the desync report to the game's authors"
	if v.hung {
		return fmt.Errorf("%w: the games differ %s and no majority agrees, so the match has stopped. %s", match.ErrDesync, where, advice)
	} else if v.expel.Has(a.roster.Seat()) {
		return fmt.Errorf("%w: this game differed from the others' %d times in a minute, last %s, and was dropped. %s", match.ErrDesync, maxStrikes, where, advice)
	}
	return nil
}
