package lockstep

import (
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

const (
	// clockSamples round trips leave four once the slower half is discarded.
	clockSamples = 8
	pingEvery    = 15 * time.Millisecond
	// startMargin, on top of the longest round trip, lets the order to start arrive before it is due.
	startMargin = 50 * time.Millisecond
	// blameWait is how long a peer that has seen a mismatch waits for the rest, to name everyone who differs.
	blameWait = 2 * time.Second
)

// A setup is everything that must be equal before the first tick.
type setup struct {
	version                  uint64
	rules                    string
	options, settings, state uint64
}

func newSetup(cfg Config, first frame) setup {
	options := fmt.Appendf(nil, "%d %d %d %t %x %d", cfg.Mode, cfg.TickRate, cfg.Ticks, cfg.Held, cfg.Server[:], first.world.playing)
	if cfg.Server.IsZero() {
		for _, p := range cfg.Players {
			options = append(options, p.Key[:]...)
		}
	}
	return setup{protocolVersion, cfg.Rules, xxh3.Hash(options), xxh3.Hash(cfg.Settings), first.checksum}
}

func (s *setup) walk(c *coder) {
	c.text(&s.rules, maxRules)
	c.hash(&s.options)
	c.hash(&s.settings)
	c.hash(&s.state)
}

// contrast says how theirs differs from s, and what to do about it.
func (s setup) contrast(theirs setup) string {
	const update = "; everyone needs the same version of the game"
	switch {
	case s.version != theirs.version:
		return fmt.Sprintf("the match protocol (%d there, %d here)", theirs.version, s.version) + update
	case s.rules != theirs.rules:
		return fmt.Sprintf("the rules (%q there, %q here)", text.Clean(theirs.rules, maxRules), s.rules) + update
	case s.options != theirs.options:
		return "the mode, tick rate, length or players; go back to the lobby and start again"
	case s.settings != theirs.settings:
		return "the settings; go back to the lobby and start again"
	}
	return "the initial state; check that everyone has the same game files"
}

// A barrier holds the players before the first tick. The starter, who is the server or else the lowest
// seat, ends it with the first decision, which names a moment on its own clock.
type barrier struct {
	offset       clock.Offset // of the starter's clock
	pinged       time.Duration
	ready        bool
	waiting      seatSet
	mismatch     time.Duration // when one was first seen, or 0
	late, differ seatSet       // why it failed
}

func (n *node) starters() seatSet {
	var seats seatSet
	for _, p := range n.cfg.Players {
		seats |= only(p.Seat)
	}
	return seats
}

func (n *node) starter() transport.Seat {
	if n.star() {
		return serverSeat
	}
	return n.cfg.Players[0].Seat
}

func (n *node) awaitStart() {
	b := &n.barrier
	var absent, unready, differ, left seatSet
	for _, p := range n.peers {
		switch {
		case p.seat == transport.NoSeat:
		case p.said.setup.version != 0 && p.said.setup != n.setup:
			differ |= only(p.seat)
		case p.farewell != nil || p.hungUp:
			left |= only(p.seat)
		case !n.present(p):
			absent |= only(p.seat)
		case !p.said.ready && p.said.role == loading:
			unready |= only(p.seat)
		}
	}
	if b.waiting = absent; absent == 0 {
		b.waiting = unready &^ only(n.starter())
	}
	if n.isClient() && absent == 0 {
		b.waiting = n.bySeat[serverSeat].said.waiting &^ only(n.seat)
	}
	if differ != 0 && b.mismatch == 0 {
		b.mismatch = n.now
	}
	switch {
	case differ != 0:
		if absent == 0 || n.now-b.mismatch >= blameWait {
			n.refuseStart(0, differ)
		}
	case left != 0:
		n.startCalledOff(left)
	case n.now >= n.cfg.LoadTimeout:
		if b.waiting == 0 {
			b.waiting = only(n.starter())
		}
		n.refuseStart(b.waiting, 0)
	case n.seat != n.starter():
		b.ready = absent == 0 && b.offset.Samples() >= clockSamples
		if p := n.bySeat[n.starter()]; n.present(p) && b.offset.Samples() < clockSamples && n.now-b.pinged >= pingEvery {
			b.pinged = n.now
			n.post(p, laneTick, &ping{n.now})
		}
	case absent|unready == 0:
		n.start()
	}
}

func (n *node) onPong(p *peer, m *pong) {
	if n.role == loading && p.seat == n.starter() {
		n.barrier.offset.Add(m.sent, m.answered, m.answered, n.now)
	}
}

func (n *node) start() {
	d := &decision{view: view{epoch: 1, members: n.starters(), decider: n.seat}}
	d.view.lives[n.seat] = n.life
	var rtt time.Duration
	for seat := range (d.view.members &^ only(n.seat)).all() {
		p := n.bySeat[seat]
		d.view.lives[seat] = p.said.life
		rtt = max(rtt, p.quality.rtt)
	}
	d.startAt = n.now + rtt + startMargin
	n.install(d)
}

// startCalledOff passes on the reason of someone who gave up, or else blames them for leaving.
func (n *node) startCalledOff(left seatSet) {
	for seat := range left.all() {
		if f := n.bySeat[seat].farewell; f != nil && f.late|f.differ != 0 {
			n.refuseStart(f.late, f.differ)
			return
		}
	}
	if n.isClient() {
		n.fail(fmt.Errorf("%w, the server: it stopped before the match began; join again once it is back", ErrServerLost))
		return
	}
	n.barrier.late = left
	n.fail(fmt.Errorf("%w: %s left while it was loading; go back to the lobby and start again", ErrLate, n.names(left)))
}

func (n *node) refuseStart(late, differ seatSet) {
	n.barrier.late, n.barrier.differ = late, differ
	if differ == 0 {
		n.fail(fmt.Errorf("%w: it waited in vain for %s to load; go back to the lobby and start again", ErrLate, n.names(late)))
		return
	}
	what := "the rules, settings or initial state; everyone needs the same version of the game"
	if p := n.bySeat[differ.lowest()]; p != nil && p.said.setup != n.setup {
		what = n.setup.contrast(p.said.setup)
	}
	n.fail(fmt.Errorf("%w: this game and that of %s disagree on %s", ErrMismatch, n.names(differ), what))
}
