package authority

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/muster/muster/sync/authority/internal/bitpack"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/sync/match"
	"github.com/muster/muster/transport"
)

const (
	helloEvery = 100 * time.Millisecond
	// silenceAfter, beyond the usual wait for an update, is when a client shows Reconnecting.
	silenceAfter = time.Second
	// echoAt is how far into a frame new input is sent once more. Only new input is missed if late.
	echoAt = 0.3
)

// A client is one player's or spectator's side of a match. Like the server, it does no I/O.
type client struct {
	*schema
	post    func(data []byte)
	stats   *Stats
	w       bitpack.Writer
	session uint32

	bulletin  bulletin // version 0 until the first
	changes   []match.Event
	events    []Entity
	heard     time.Duration
	excused   time.Duration // when this computer was last away itself
	nextHello time.Duration
	result    *Result
	err       error

	stay
}

// A stay is what a client knows between being let in and being dropped.
type stay struct {
	admitted  bool
	news      bool   // there is input for the next frame that the last did not have
	echo      bool   // this frame's is still to be sent again
	header    header // the newest
	sampled   frame  // the last that was timed
	intake    intake
	replica   replica
	pace      pace
	predictor predictor
}

func newClient(s *schema, session uint32, stats *Stats, post func([]byte)) *client {
	c := &client{schema: s, post: post, stats: stats, session: session}
	c.bulletin.seat, c.bulletin.pausedBy = transport.NoSeat, transport.NoSeat
	c.restart()
	return c
}

// restart begins a new stay. Commands that were waiting are dropped, as they may have been applied.
func (c *client) restart() {
	control := c.predictor.control
	c.session++
	c.stay = stay{
		intake: new(snapshotIntake), replica: replica{schema: c.schema, stats: c.stats},
		pace: pace{schema: c.schema, spacing: float64(c.interval)}, predictor: newPredictor(c.schema, c.stats),
	}
	if c.predictor.control = control; c.Mode == State {
		c.intake = new(stateIntake)
	}
}

func (c *client) finished() bool { return c.err != nil || c.result != nil }

func (c *client) receive(now time.Duration, data []byte) {
	r, version, kind, session := open(data)
	switch {
	case session != c.session || c.finished():
	case kind == typeRefusal && version != protocolVersion:
		c.err = fmt.Errorf("%w: the authority speaks version %d and this one version %d; both need the same release", ErrMismatch, version, protocolVersion)
	case kind == typeRefusal:
		c.refused(now, refusal(r.Bits(8)))
	case kind != typeUpdate || version != protocolVersion || !c.read(now, r):
		c.stats.Malformed++
	}
}

func (c *client) refused(now time.Duration, why refusal) {
	switch why {
	case refuseMismatch:
		c.err = fmt.Errorf("%w: the authority has other rules or settings; both need the same release", ErrMismatch)
	case refuseForgotten:
		c.heard = now
		c.restart()
	default:
		c.lose("it has left")
	}
}

// lose ends the match for want of an authority, unless that had ended it anyway.
func (c *client) lose(why string) {
	c.giveUp(fmt.Errorf("%w, the computer that was running it: %s; start or join another match", ErrAuthorityLost, why))
}

func (c *client) giveUp(err error) {
	switch {
	case c.finished():
	case c.bulletin.phase == Over:
		c.finish()
	default:
		c.err = err
	}
}

// read takes an update, and reports whether it made sense.
func (c *client) read(now time.Duration, r *bitpack.Reader) bool {
	h := readHeader(r)
	if !r.Check(h.frame > 0) {
		return false
	}
	// Whatever an overtaken packet held is sent again, since it is not acknowledged.
	if h.frame < c.header.frame || c.Mode == Snapshot && h.frame == c.replica.newest || !c.admitted && (h.bulletin == nil || !h.timed) {
		return true
	}
	c.replica.now = now
	previous := c.replica.newest
	current := c.intake.read(r, h.frame, &c.replica)
	if !r.Done() {
		return false
	}
	if h.bulletin != nil && h.bulletin.version > c.bulletin.version {
		c.note(h.bulletin)
	}
	if h.timed && h.frame > c.header.frame {
		c.pace.up.add(h.offset.Seconds())
	}
	if c.admitted && h.starved != c.header.starved {
		c.pace.hurry()
	}
	if previous != 0 && c.replica.newest > previous {
		c.pace.spaced(c.replica.newest - previous)
	}
	c.admitted, c.heard, c.header = true, now, h
	if current || c.Predict == nil {
		c.predictor.confirm(h.applied)
	}
	if current && c.Predict != nil {
		c.predictor.reconcile(h.frame, &c.replica, c.bulletin.seat, now, c.bulletin.phase != Running)
	}
	return true
}

// note takes a newer bulletin. What happened before the first is not news.
func (c *client) note(b *bulletin) {
	if c.bulletin.version > 0 {
		c.changes = keepLast(append(c.changes, b.eventsAfter(c.bulletin.changeCount)...), maxChanges)
	}
	c.bulletin = *b
}

func (c *client) phase(now time.Duration) Phase {
	switch {
	case c.result != nil:
		return Over
	case c.bulletin.version == 0:
		return Loading
	case !c.admitted || now-c.heard > silenceAfter+c.duration(float64(c.interval)):
		return Reconnecting
	case c.bulletin.phase == Over:
		return Running // until the last world is here
	}
	return c.bulletin.phase
}

func (c *client) update(now time.Duration) {
	if c.bulletin.version == 0 && now-c.excused > c.LoadTimeout && !c.finished() {
		c.err = fmt.Errorf("%w: the computer that runs it did not answer in %v; join again", ErrLate, c.LoadTimeout)
	} else if c.bulletin.version > 0 && c.outOfPatience(now-max(c.heard, c.excused)) {
		c.lose(fmt.Sprintf("nothing has come from it for %v", c.Patience))
	}
	if c.finished() {
		c.predictor.look(true) // the last update may have changed what is predicted
		return
	}
	if !c.admitted {
		if now >= c.nextHello {
			begin(&c.w, typeHello, c.session)
			(&hello{c.fingerprint(), c.bulletin.instance, c.Join, now}).write(&c.w)
			c.post(c.w.Data())
			c.nextHello = now + helloEvery
		}
		return
	}
	if c.bulletin.phase == Over && c.replica.newest > c.bulletin.since && c.replica.sum() == c.bulletin.viewSum {
		c.finish()
		return
	}
	// Only the newest of the updates that were waiting says how late they come.
	if c.header.frame > c.sampled {
		c.sampled = c.header.frame
		c.pace.down.add((c.duration(float64(c.sampled)) - c.heard).Seconds())
	}
	c.pace.advance(now, c.replica.newest)
	c.events = c.replica.advance(now, c.pace.behind, c.events)
	still := c.phase(now) != Running || c.bulletin.phase == Over
	if f := frame(c.pace.ahead); f != c.predictor.frame {
		c.predictor.advanceTo(f, still)
		// Stamping it with when it was due makes the lead cover a slow frame loop too.
		c.send(now - c.duration(c.pace.ahead-float64(f)))
		c.echo, c.news = c.news, false
	} else if c.echo && c.pace.ahead-float64(f) >= echoAt {
		c.send(now)
		c.echo = false
	}
	c.predictor.look(still)
}

func (c *client) deadline(now time.Duration) time.Duration {
	if !c.admitted || !c.pace.set {
		return c.nextHello
	}
	const hair = 1e-6 // of a frame, so that rounding cannot wake us just too early
	next := math.Floor(c.pace.ahead) + 1
	if c.echo {
		next += echoAt - 1
	}
	return now + c.duration((next+hair-c.pace.ahead)/c.pace.speed)
}

func (c *client) send(stamp time.Duration) {
	p := &c.predictor
	in := input{stamp: stamp, bulletin: c.bulletin.version, ack: c.intake.acknowledgement(), frame: p.frame}
	for f := p.frame; f > p.frame-controlCopies && p.past.at(f) != nil && c.bulletin.seat >= 0; f-- {
		in.controls = append(in.controls, p.past.at(f).control)
	}
	received := min(max(c.header.received-p.applied, 0), int64(len(p.commands)))
	in.firstOrder = p.applied + received
	size := 0
	for _, command := range p.commands[received:] {
		if size += 8 + len(command.Data) + 2*len(command.Entities); size > packetBytes && len(in.commands) > 0 {
			break
		}
		in.commands = append(in.commands, command)
	}
	begin(&c.w, typeInput, c.session)
	in.write(&c.w)
	c.post(c.w.Data())
}

func (c *client) setControl(data []byte) {
	if p := &c.predictor; string(data) != string(p.control) {
		p.control, p.stale, c.news = slices.Clone(data), true, true
	}
}

func (c *client) command(now time.Duration, v verb, ids []ID, data []byte) error {
	p := &c.predictor
	if phase := c.phase(now); c.bulletin.seat < 0 || c.finished() || phase != Running && phase != Paused {
		return ErrNotPlaying
	}
	if len(p.commands) == maxWaitingCommands || v == verbGame && len(p.commands) >= maxWaitingCommands/2 {
		return ErrFull // half is kept back, so that a paused game can always be resumed
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	p.commands, p.stale = append(p.commands, command{Command: Command{Seat: c.bulletin.seat, Entities: ids, Data: slices.Clone(data)}, verb: v, frame: p.frame + 1, shown: c.replica.shown}), true
	c.news = true
	return nil
}

// finish ends the match, and shows its last world.
func (c *client) finish() {
	c.result = c.bulletin.result(c.replica.sum() == c.bulletin.viewSum)
	c.events = c.replica.advance(c.replica.now+time.Second, float64(c.replica.newest), c.events)
	c.predictor.current = nil
	c.close()
}

func (c *client) close() {
	begin(&c.w, typeBye, c.session)
	for range farewells {
		c.post(c.w.Data())
	}
}

func (c *client) sightings(dst []Sighting) []Sighting {
	r, own := &c.replica, 0
	for _, g := range r.ghosts {
		for own < len(c.predictor.current) && c.predictor.current[own].ID < g.id {
			own++
		}
		var s Sighting
		if own < len(c.predictor.current) && c.predictor.current[own].ID == g.id {
			s = c.predictor.sight(own, c.pace.ahead)
			s.Pos = s.Pos.add(g.own.now(r.now))
		} else if float64(g.born) <= r.shown && (g.gone == 0 || c.Predict == nil || !c.predicts(g.latest(), c.bulletin.seat)) {
			s = r.sight(g)
		} else {
			continue
		}
		r.face(g, &s)
		dst = append(dst, s)
	}
	return dst
}

func (c *client) status(now time.Duration) Status {
	s := Status{Status: c.bulletin.status(max(c.header.frame, c.bulletin.since)), Shown: c.bulletin.tickAt(c.replica.shown), Events: c.events}
	s.Phase, s.Seat, s.Result, s.Status.Events = c.phase(now), c.bulletin.seat, c.result, c.changes
	s.Spectating = s.Seat == transport.NoSeat && s.Phase != Loading
	c.changes, c.events = nil, nil
	if c.pace.set {
		s.Lead, s.Buffer = c.duration(c.pace.lead()), c.duration(c.pace.buffer())
		s.InputDelay = s.Lead
	}
	return s
}

func (b *bulletin) status(f frame) match.Status {
	tick := clock.Tick(b.tickAt(float64(f)))
	return match.Status{
		Phase: b.phase, Tick: tick, Confirmed: tick, Seat: transport.NoSeat,
		Playing: b.playing.seats(), Waiting: b.waiting.seats(), PausedBy: b.pausedBy, Stalled: b.stalled,
	}
}

// eventsAfter returns the comings and goings that followed the first seen, as far as b recalls them.
func (b *bulletin) eventsAfter(seen int64) (events []match.Event) {
	for _, c := range b.changes[max(int64(len(b.changes))-max(b.changeCount-seen, 0), 0):] {
		e := match.Event{Kind: match.EventLeft, Tick: c.tick, Seat: c.seat}
		if c.joined {
			e.Kind = match.EventJoined
		}
		events = append(events, e)
	}
	return events
}

func (b *bulletin) result(verified bool) *Result {
	return &Result{Ticks: b.tick, Checksum: b.checksum, Stalled: b.stalled, Verified: verified}
}
