package lockstep

import (
	"math"
	"slices"
	"time"

	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/internal/record"
	"github.com/muster/muster/sync/lockstep/internal/desync"
	"github.com/muster/muster/sync/lockstep/internal/wire"
	"github.com/muster/muster/transport"
)

// An actor is one computer in a sim. It leaves the moment that it has a result or an error.
type actor struct {
	*node
	sim   *sim
	index int
	alive bool

	drift      float64       // of its clock
	stuck      bool          // Update is not called
	tickCost   time.Duration // of its computer
	orderEvery time.Duration // 0 gives none
	join       bool
	prepare    func(*tally)

	game     *tally
	runner   *runner
	born     time.Duration
	wakeAt   time.Duration
	busyTill time.Duration
	ordered  time.Duration
	orders   uint32
	saved    []wire.Frame // what is on its disk
	recorded map[wire.TurnNo]uint64
	steps    map[clock.Tick]*record.Step // as recorded
	seen     []Event
	reports  []desync.Report
	phases   [Over + 1]bool
}

func (a *actor) localTime() time.Duration { return time.Duration(float64(a.sim.now-a.born) * a.drift) }

func (a *actor) start() {
	s := a.sim
	cfg := s.cfg
	cfg.Join = a.join
	cfg, err := cfg.normalized(keyOf(a.index))
	if err != nil {
		s.t.Fatal(err)
	}
	if a.game = newTally(); a.prepare != nil {
		a.prepare(a.game)
	}
	a.runner, err = newRunner(a.game, cfg)
	must(s.t, err)
	a.steps = map[clock.Tick]*record.Step{}
	a.node = newNode(cfg, keyOf(a.index), s.rand.Uint64(), true, append([]wire.Frame{a.runner.confirmed}, a.saved...)...)
	a.alive, a.born, a.wakeAt, a.recorded, a.seen = true, s.now, 0, map[wire.TurnNo]uint64{}, nil
	for j := range s.actors {
		for _, w := range []*strand{s.wires[a.index][j], s.wires[j][a.index]} {
			// The others learn that the old link is dead only when the new one is up.
			w.up, w.epoch = false, w.epoch+1
		}
	}
	a.act()
}

func (a *actor) isMember() bool { return a.node != nil && a.roster.Role() == wire.Member }

// shift puts its clock that many turns ahead.
func (a *actor) shift(turns float64) {
	a.advance(a.localTime())
	a.clock.Set(a.now, a.clock.Pos()+turns)
}

func (a *actor) crash() { a.alive = false }

func (a *actor) quit() {
	a.now = a.localTime()
	a.fail(ErrClosed)
	a.act()
}

func (a *actor) take(from int, l wire.Channel, data []byte) {
	if a.alive {
		a.receive(a.localTime(), keyOf(from), l, data)
		// Like a real loop, it deals with what arrives together in one pass.
		a.wakeBy(a.sim.now + time.Millisecond)
	}
}

func (a *actor) wakeBy(at time.Duration) {
	if a.wakeAt > a.sim.now && a.wakeAt <= at {
		return
	}
	a.wakeAt = at
	a.sim.at(at, func() {
		if a.wakeAt == at && a.alive {
			a.wakeAt = 0
			a.act()
		}
	})
}

// act is one pass of a Session's loop, and an Update if there is work.
func (a *actor) act() {
	s, n := a.sim, a.node
	if a.orderEvery > 0 && s.now-a.ordered >= a.orderEvery && a.isMember() && !a.stuck {
		a.give(16)
	}
	n.advance(a.localTime())
	if !a.stuck && s.now >= a.busyTill && n.hasWork(a.runner.current()) {
		a.update()
	}
	if !a.stuck && s.now >= a.busyTill {
		n.backlog.SetUpdating(n.now, false)
	}
	if n.ending.result != nil {
		n.fail(nil)
	}
	a.seen, n.events = append(a.seen, n.events...), nil
	a.reports = append(a.reports, n.auditor.TakeReports()...)
	a.phases[n.phase()] = true
	a.writeDisk()
	for _, e := range n.roster.TakeOutbox() {
		s.send(a.index, e)
	}
	if a.alive = !n.ending.left; a.alive {
		a.wakeBy(s.now + time.Duration(math.Ceil(float64(n.deadline()-n.now)/a.drift)) + 1)
	}
}

// give submits the next numbered order.
func (a *actor) give(size int) {
	if a.submit(order(a.orders+1, size), a.sim.cfg.Held) == nil {
		a.orders, a.ordered = a.orders+1, a.sim.now
	}
}

func (a *actor) update() {
	n := a.node
	w := n.takeWork()
	before := a.runner.current().At + wire.TurnNo(a.runner.rollbacks)
	o := a.runner.run(w, func() bool { return a.tickCost > 0 })
	ran := a.runner.current().At + wire.TurnNo(a.runner.rollbacks) - before
	if ran == 0 && w.load == nil && len(o.frames)+len(o.compared) == 0 && !n.ending.left {
		a.sim.t.Fatalf("peer %d was prompted with nothing to do, so a loop on Ready would spin\n%s", a.index, a.sim)
	}
	n.finishWork(o)
	n.advance(n.now)
	if a.tickCost > 0 {
		a.busyTill = a.sim.now + time.Duration(max(1, ran))*a.tickCost
		n.backlog.SetUpdating(n.now, true)
		a.sim.at(a.busyTill, func() { a.wakeBy(a.sim.now) })
	}
}

func (a *actor) writeDisk() {
	frames, _ := a.frames.TakeUnwritten()
	for _, f := range frames {
		if f.Loaded {
			for at := range a.recorded {
				if at > f.At || a.roster.View().Branch != 0 { // a fork that it joins may have split off earlier
					delete(a.recorded, at)
				}
			}
		}
		if f.Step != nil {
			a.steps[f.World.Tick-1] = f.Step
		}
		if a.recorded[f.At] = f.Sum; f.State != nil {
			a.saved = []wire.Frame{f}
		}
	}
}

func (a *actor) look() Status { return a.status(a.runner.current()) }

func (a *actor) saw(kind EventKind, seat int) []Event {
	return slices.DeleteFunc(eventsOf(a.seen, kind), func(e Event) bool { return e.Seat != transport.Seat(seat) })
}

// finish runs until everyone has stopped.
func (s *sim) finish() {
	s.t.Helper()
	s.until("the end", func() bool { return !slices.ContainsFunc(s.actors, func(a *actor) bool { return a.alive }) })
}

// agree finishes the match, and checks that the given peers, or else all, have one result and one recording.
func (s *sim) agree(peers ...int) Result {
	s.t.Helper()
	s.finish()
	if peers == nil {
		for i := range s.actors {
			peers = append(peers, i)
		}
	}
	first := s.actors[peers[0]]
	for _, i := range peers {
		a := s.actors[i]
		got, want := a.ending.result, first.ending.result
		if got == nil || got.Ticks != want.Ticks || got.Checksum != want.Checksum || got.Forked != want.Forked {
			s.t.Fatalf("peer %d does not share the result of peer %d\n%s", i, peers[0], s)
		}
		for at, sum := range a.recorded {
			if other, ok := first.recorded[at]; ok && other != sum {
				s.t.Fatalf("peers %d and %d recorded turn %d differently\n%s", i, peers[0], at, s)
			}
		}
	}
	for seat, u := range first.game.units {
		if u.disordered && !s.cfg.Held {
			s.t.Fatalf("an order of seat %d was applied twice or out of turn\n%s", seat, s)
		}
	}
	return *first.ending.result
}

// unharmed checks that the given seats were never dropped and lost no order, as the first of them saw it.
func (s *sim) unharmed(seats ...int) {
	s.t.Helper()
	for _, seat := range seats {
		u := s.actors[seats[0]].game.units[seat]
		if u.departures != 0 || u.orders != u.last && !s.cfg.Held || len(s.actors[seat].reports) > 0 {
			s.t.Fatalf("seat %d: %+v, with %d desync reports\n%s", seat, u, len(s.actors[seat].reports), s)
		}
	}
}
