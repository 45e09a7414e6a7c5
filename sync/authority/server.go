package authority

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/sync/authority/internal/bitpack"
	"github.com/muster/muster/sync/clock"
	"github.com/muster/muster/transport"
)

const (
	// dropAfter is the silence after which a player is taken out of the game, until they speak again.
	dropAfter = 5 * time.Second
	// maxCatchUp is how much lost time the authority makes up. The rest is a stall.
	maxCatchUp = 250 * time.Millisecond
	// endWait is how long clients get to receive the last world.
	endWait = 10 * time.Second
	// doomWait is how long a restarted authority stays, to tell every client that their world is gone.
	doomWait = 3 * time.Second
	// farewells is how often a last word is sent, since nothing acknowledges it.
	farewells = 3
)

// A server is the authority: it takes messages and the time, and posts messages. It does no I/O.
type server struct {
	*schema
	game  Game
	post  func(to transport.Key, data []byte)
	stats *Stats

	world    world
	past     *past // nil if the game does not rewind
	bulletin bulletin
	remotes  []*remote // in order of seat
	seating  seating
	tick     clock.Tick
	lost     time.Duration // by which the frames are behind the time
	lonely   time.Duration // when a player was last there
	excused  time.Duration // when this computer was last away itself
	ended    time.Duration
	doomed   time.Duration // when to give up, having learnt that this match began before a restart
	done     bool
	err      error
}

func newServer(s *schema, game Game, instance uint32, stats *Stats, post func(transport.Key, []byte)) *server {
	sv := &server{schema: s, game: game, post: post, stats: stats, world: world{schema: s}, past: newPast(s), seating: seating{}}
	sv.bulletin = bulletin{version: 1, instance: instance, pausedBy: transport.NoSeat}
	for _, p := range s.Players {
		sv.seating[p.Seat] = &holder{key: p.Key}
		sv.bulletin.playing = sv.bulletin.playing.with(p.Seat)
	}
	return sv
}

// A sender is what the mesh knows of whoever sent a message.
type sender struct {
	key       transport.Key
	seat      transport.Seat
	spectator bool
}

func (s *server) receive(now time.Duration, who sender, data []byte) {
	from := who.key
	r, version, kind, session := open(data)
	i := slices.IndexFunc(s.remotes, func(c *remote) bool { return c.key == from && c.out.session == session })
	switch {
	case version != protocolVersion && kind == typeHello:
		s.refuse(from, session, refuseMismatch)
	case version != protocolVersion:
		s.stats.Malformed++
	case kind == typeHello:
		if h := readHello(r); !r.Done() {
			s.stats.Malformed++
		} else if i < 0 {
			s.admit(now, who, session, h)
		} else {
			s.remotes[i].heard = now
			s.remotes[i].clocked(now - s.lost - h.stamp)
		}
	case kind == typeBye:
		if i >= 0 {
			s.forget(from, true)
		}
	case kind == typeInput && i < 0:
		s.refuse(from, session, refuseForgotten)
	default:
		in := readInput(r)
		if kind != typeInput || !r.Done() {
			s.stats.Malformed++
			return
		}
		c := s.remotes[i]
		c.heard, c.bulletin = now, max(c.bulletin, in.bulletin)
		c.clocked(now - s.lost - in.stamp)
		if c.feed.acknowledge(in.ack); c.out.seat >= 0 {
			c.take(&in, s.world.frame+frame(s.frames(maxLead)))
		}
	}
}

func (s *server) refuse(to transport.Key, session uint32, why refusal) {
	var w bitpack.Writer
	begin(&w, typeRefusal, session)
	w.Bits(uint64(why), 8)
	s.post(to, w.Data())
}

func (s *server) admit(now time.Duration, who sender, session uint32, h hello) {
	key := who.key
	switch {
	case h.fingerprint != s.fingerprint():
		s.refuse(key, session, refuseMismatch)
		return
	case h.instance != 0 && h.instance != s.bulletin.instance:
		s.refuse(key, session, refuseEnded)
		if s.bulletin.phase == Loading && s.seating.of(key) >= 0 {
			s.doomed = cmp.Or(s.doomed, now+doomWait)
		}
		return
	}
	s.forget(key, false)
	seat := s.seating.of(key)
	if who.spectator {
		seat = transport.NoSeat
	} else if seat < 0 && h.join && s.seating.give(who.seat, key, s.present()|s.bulletin.playing) {
		seat = who.seat // which changes hands only once the game has been told that its player left
	}
	c := &remote{key: key, heard: now, feed: new(snapshotFeed)}
	c.out = outbox{seat: seat, session: session, stats: s.stats, post: func(data []byte) { s.post(key, data) }}
	if s.Mode == State {
		c.feed = newStateFeed()
	}
	c.clocked(now - s.lost - h.stamp)
	s.remotes = append(s.remotes, c)
	slices.SortStableFunc(s.remotes, func(a, b *remote) int { return cmp.Compare(a.out.seat, b.out.seat) })
}

// present returns the seats whose players are there.
func (s *server) present() (set seatSet) {
	for _, c := range s.remotes {
		if c.out.seat >= 0 {
			set = set.with(c.out.seat)
		}
	}
	return set
}

// forget drops a client, which may come back.
func (s *server) forget(key transport.Key, onPurpose bool) {
	s.remotes = slices.DeleteFunc(s.remotes, func(c *remote) bool { return c.key == key })
	if seat := s.seating.of(key); seat >= 0 && onPurpose {
		s.seating[seat].left = true
	}
}

// deadline returns when the next frame is due.
func (s *server) deadline() time.Duration { return s.lost + s.duration(float64(s.world.frame+1)) }

// excuse notes that this computer has been away until now. If it still is, no frame is run for the moment.
func (s *server) excuse(now time.Duration, still bool) {
	s.excused, s.lonely = now, now
	if ahead := s.deadline() - now; still && ahead < s.duration(1) {
		s.stall(s.duration(1) - ahead)
	}
}

func (s *server) stall(d time.Duration) {
	if s.lost += d; s.bulletin.phase == Running {
		s.bulletin.stalled += d
		s.bulletin.version++
	}
}

// update runs the frames that are due.
func (s *server) update(now time.Duration) {
	if behind := now - s.deadline(); behind > maxCatchUp {
		s.stall(behind)
	}
	s.remotes = slices.DeleteFunc(s.remotes, func(c *remote) bool { return now-max(c.heard, s.excused) > dropAfter })
	for s.err == nil && !s.done && now >= s.deadline() {
		s.step(now, s.world.frame+1)
	}
}

func (s *server) step(now time.Duration, f frame) {
	present := s.present()
	for seat, h := range s.seating {
		if present.has(seat) {
			h.seen, h.left, s.lonely = now, false, now
		}
	}
	s.changePhase(now, f, present)
	step := Step{Tick: s.tick}
	running := s.bulletin.phase == Running
	for _, c := range s.remotes {
		if c.out.seat < 0 {
			continue
		}
		control, late := c.steer(f)
		if step.Controls = append(step.Controls, Control{c.out.seat, control}); running {
			step.Commands = s.vet(step.Commands, c.due(f))
		}
		if late && running {
			s.stats.Repeated++
		}
	}
	if running {
		step.Joined, step.Left = s.reseat(present)
		s.game.Advance(step)
		s.tick++
	}
	if err := s.world.update(s.game, f); err != nil {
		s.err = err
		return
	}
	if s.past != nil {
		s.past.add(f, s.world.described.Entities)
	}
	for _, c := range s.remotes {
		if running {
			s.gatherEvents(c)
		}
		if f%s.interval == 0 {
			s.send(c)
		}
	}
}

func (s *server) enter(p Phase, f frame) {
	b := &s.bulletin
	b.phase, b.since, b.tick, b.waiting = p, f-1, s.tick, 0
	b.version++
}

func (s *server) changePhase(now time.Duration, f frame, present seatSet) {
	b := &s.bulletin
	switch b.phase {
	case Loading:
		s.load(now, f, present)
	case Over:
		s.done = len(s.remotes) == 0 || now-s.ended > endWait
	default:
		if s.Ticks > 0 && s.tick >= s.Ticks || s.Ticks == 0 && s.world.described.Over {
			s.enter(Over, f)
			s.ended, b.checksum = now, s.world.checksum()
			return
		}
		if s.Dedicated && present == 0 && (s.seating.goodbyes() == s.seating.all() || s.outOfPatience(now-s.lonely)) {
			s.err = fmt.Errorf("%w: all its players have left", ErrAbandoned)
		}
		for _, c := range s.remotes {
			c.pauseRequests(func(v verb) {
				if v == verbPause && b.phase == Running {
					s.enter(Paused, f)
					b.pausedBy = c.out.seat
				} else if v == verbResume && b.phase == Paused {
					s.enter(Running, f)
				}
			})
		}
	}
}

// load starts the game once every player holds a bulletin. After LoadTimeout it starts without the
// rest, who may still join, unless that is all of the others.
func (s *server) load(now time.Duration, f frame, present seatSet) {
	b := &s.bulletin
	waiting := b.playing &^ s.seating.goodbyes()
	for _, c := range s.remotes {
		if c.out.seat >= 0 && c.bulletin > 0 {
			waiting &^= 1 << c.out.seat
		}
	}
	if waiting != b.waiting {
		b.waiting = waiting
		b.version++
	}
	switch {
	case s.doomed != 0:
		if now >= s.doomed {
			s.err = fmt.Errorf("%w: this computer was running it, and its world ended with the program; start a new match", ErrAuthorityLost)
		}
	case waiting != 0 && now-s.excused < s.LoadTimeout, len(s.seating) == 0:
	case waiting == 0 || slices.ContainsFunc(present.seats(), func(seat transport.Seat) bool { return s.seating[seat].key != s.Authority }):
		s.enter(Running, f)
	default:
		var names []string
		for _, p := range s.Players {
			if waiting.has(p.Seat) {
				names = append(names, cmp.Or(p.Name, fmt.Sprint("seat ", p.Seat)))
			}
		}
		s.err = fmt.Errorf("%w: nothing came from %s in %v; check their connection and start again", ErrLate, strings.Join(names, ", "), s.LoadTimeout)
	}
}

// reseat makes those present the players, and returns the difference.
func (s *server) reseat(present seatSet) (joined, left []transport.Seat) {
	b := &s.bulletin
	for _, seat := range (present ^ b.playing).seats() {
		b.changes = keepLast(append(b.changes, change{seat, s.tick, present.has(seat)}), maxChanges)
		b.changeCount++
		b.version++
	}
	joined, left = (present &^ b.playing).seats(), (b.playing &^ present).seats()
	b.playing = present
	return joined, left
}

// vet appends commands, less the entities that their senders do not own.
func (s *server) vet(dst []Command, commands []command) []Command {
	for _, c := range commands {
		named := len(c.Entities)
		c.Entities = slices.DeleteFunc(c.Entities, func(id ID) bool { return !s.world.owns(c.Seat, id) })
		if len(c.Entities) < named {
			s.stats.Rejected++
		}
		if c.verb == verbGame && (named == 0 || len(c.Entities) > 0) {
			c.Saw = Sight{s.past, c.shown}
			dst = append(dst, c.Command)
		}
	}
	return dst
}

func (s *server) gatherEvents(c *remote) {
	for i := range s.world.described.Events {
		switch e := &s.world.described.Events[i]; {
		case s.weight(c.out.seat, e) == 0:
		case len(c.out.events) == maxEvents:
			s.stats.LostEvents++
		default:
			c.out.events = append(c.out.events, s.redact(s.quantise(e), c.out.seat))
		}
	}
}

func (s *server) send(c *remote) {
	c.out.header.frame = s.world.frame
	if c.bulletin < s.bulletin.version {
		b := s.bulletin
		if b.seat = c.out.seat; b.phase == Over {
			b.viewSum = s.world.viewSum(b.seat)
		}
		c.out.header.bulletin = &b
	}
	c.out.earn(s.schema)
	c.feed.send(&s.world, &c.out)
	c.out.header.timed = false
}

func (s *server) close() {
	for _, c := range s.remotes {
		for range farewells {
			s.refuse(c.key, c.out.session, refuseEnded)
		}
	}
	s.remotes = nil
}
