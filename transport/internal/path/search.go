package path

import (
	"net/netip"
	"time"

	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
)

const (
	// plainTime is how long a plain punch is given, once both sides are sending.
	plainTime = 800 * time.Millisecond
	// openWait is how long a plain punch waits to hear that the peer has opened. Past it, the word is
	// taken to be lost, and sending is better than not.
	openWait = time.Second
	// roundTime is how long a later round is given: its signals, and two passes of a birthday punch.
	roundTime = 2500 * time.Millisecond
	// The pause between searches that fail grows between these bounds.
	leastPause, mostPause = 20 * time.Second, 5 * time.Minute
)

// A search punches a direct path to one peer: a plain punch, and then rounds from fresh ports.
//
// In each round, a side first opens its own NAT with packets whose TTL is too low to reach the other, and
// says so in its offer. Only then does the other send in earnest. Linux routers need that order.
type search struct {
	table  *Table
	offers *offers
	alarm  *schedule.Alarm
	leads  bool

	number punch.Round
	began  time.Time
	round  *round // nil in a plain punch, and once it is over
	opened bool
	// mayFire lets sweeps include the peer's public address. fired is when this round's sending began.
	mayFire bool
	fired   time.Time
	// answering is set for the host of a reply code, who hears nothing until the punch succeeds.
	answering bool
	waves     int
	over, won bool
	pause     schedule.Retry
}

func (s *search) start(now time.Time, number punch.Round) {
	s.round.close()
	s.number, s.began, s.round = number, now, nil
	s.opened, s.fired, s.over, s.won = false, time.Time{}, false, false
	s.mayFire = s.mayFire && number.Stage() > 0
}

func (s *search) succeed() {
	s.round.close()
	// The peer needs the game's port to find this mesh again, and a round has told it only of a fresh one.
	s.offers.changed = s.offers.changed || !s.won && s.number.Stage() > 0
	s.round, s.over, s.won, s.answering, s.pause = nil, true, true, false, schedule.Retry{}
}

// inherit takes over the round in which a guest waited for the answer to its reply code.
func (s *search) inherit(now time.Time, r *round) {
	s.start(now, 1)
	s.round, s.opened, s.fired = r, true, now
}

// describe fills in the search's part of an offer.
func (s *search) describe(o punch.Offer) punch.Offer {
	o.Round = s.number
	if s.won {
		o.Flags |= punch.GamePort
	} else if s.number.Stage() > 0 && !s.answering {
		if s.round != nil && s.round.measured {
			o.Endpoint = s.round.own
		} else {
			o.Endpoint.Public = netip.AddrPort{}
		}
	}
	if s.opened {
		o.Flags |= punch.Opened
	}
	return o
}

// advance calls try for each flow of a hard punch that is due, and reports whether a plain punch has just begun
// to send, which is the sweeps' work. direct says that some direct path works.
func (s *search) advance(now time.Time, lag time.Duration, direct, linked bool, try func(Endpoint)) (fire bool) {
	switch {
	case !s.over && s.number.Stage() == 0:
		return s.plainPunch(now, lag, direct)
	case !s.over:
		s.hardPunch(now, direct, try)
	case s.leads && linked && !direct && !s.alarm.Before(now, s.pause.Next):
		s.start(now, s.number.NextSearch())
		s.offers.changed = true
		s.alarm.At(now)
	}
	return false
}

func (s *search) peerOpened() bool {
	return s.offers.theirs.Round == s.number && s.offers.theirs.Flags&punch.Opened != 0
}

func (s *search) plainPunch(now time.Time, lag time.Duration, direct bool) (fire bool) {
	to := s.offers.public
	if !s.table.Local.worthTrying(to.Public) {
		return false
	}
	safe := s.peerOpened() || to.Mapping == punch.None
	if !s.opened {
		s.opened, s.offers.changed = true, true
		if !safe {
			s.table.open(UDP(to.Public), 0)
		}
	}
	if fire = s.fired.IsZero(); fire {
		if !safe && s.alarm.Before(now, s.began.Add(openWait+lag)) {
			return false
		}
		s.fired, s.mayFire = now, true
	}
	if s.alarm.Passed(now, s.fired.Add(max(plainTime, 3*lag))) {
		s.nextRound(now, direct)
	}
	return fire
}

func (s *search) hardPunch(now time.Time, direct bool, try func(Endpoint)) {
	if s.round == nil {
		s.round = s.table.newRound(now, s.alarm)
	}
	r, stage, theirs := s.round, s.number.Stage(), s.offers.theirs
	if !r.measured {
		if r.measure(now); !r.measured {
			return
		}
		s.offers.changed = true
	}
	if !s.opened && r.grant == nil && theirs.Round == s.number && s.table.Local.worthTrying(theirs.Endpoint.Public) {
		plan := punch.Choose(r.own, theirs.Endpoint, stage, s.leads, s.table.rng)
		// Hundreds of sockets are opened only for a peer who has the budget to look for them.
		if (plan.Fire || s.peerOpened()) && !r.adopt(now, plan) {
			s.alarm.At(now.Add(250 * time.Millisecond))
		}
	}
	if !s.opened && r.ready() {
		r.open(stage)
		s.opened, s.offers.changed = true, true
	}
	from := s.began
	if s.opened && s.peerOpened() {
		if s.fired.IsZero() {
			s.fired = now
		}
		s.alarm.At(r.fire(now, try))
	}
	if !s.fired.IsZero() {
		from = s.fired
	}
	if s.alarm.Passed(now, from.Add(r.patience)) {
		s.nextRound(now, direct)
	}
}

// nextRound follows a round that failed.
func (s *search) nextRound(now time.Time, direct bool) {
	hopeless := !s.table.Local.offer.Endpoint.Public.IsValid() || !s.offers.public.Public.IsValid()
	if r := s.round; r != nil && r.measured && s.offers.theirs.Round == s.number {
		ours, theirs := r.own.Mapping, s.offers.theirs.Endpoint.Mapping
		hopeless = ours.Hard() && theirs.Hard() && (ours == punch.Random || theirs == punch.Random)
	}
	if hopeless || s.number.Stage() >= punch.LastStage || direct {
		s.round.close()
		s.round, s.over, s.pause.Next = nil, true, time.Time{}
		s.pause.Ready(now, leastPause, mostPause)
	} else {
		s.start(now, s.number+1)
	}
	s.alarm.At(now)
}

// answer sends the response at a guest who has been holding its NAT open since it made a reply code. Sweeps
// send it from the game's port; this adds what a hard NAT on either side calls for.
func (s *search) answer(now, since time.Time, response []byte) {
	t := s.table
	s.mayFire, s.opened = true, true
	if response == nil || s.over || !t.Local.worthTrying(s.offers.public.Public) || s.alarm.Before(now, since.Add(plainTime/2)) {
		return
	}
	if s.round == nil {
		r := &round{table: t, alarm: s.alarm, measured: true, own: t.Local.offer.Endpoint}
		plan := punch.Answer(r.own, s.offers.public, s.waves+1, t.rng)
		if s.over = len(plan.Targets) == 0; s.over {
			return
		}
		if !r.adopt(now, plan) {
			s.alarm.At(now.Add(time.Second))
			return
		}
		s.round, s.fired = r, now
		s.waves++
	}
	if s.round.ready() {
		s.alarm.At(s.round.fire(now, func(e Endpoint) { t.Send(e, response) }))
	}
	if s.alarm.Passed(now, s.fired.Add(roundTime)) {
		s.round.close()
		s.round = nil
		s.alarm.At(now)
	}
}
