package transport

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/link"
)

const (
	// connectTime is how long a first path may take: enough for every stage of punching.
	connectTime = 15 * time.Second
	// flushTime is how long a goodbye waits for reliable messages.
	flushTime = time.Second
	// lingerTime is how long a peer that is no member stays listed after its link ends, to show why.
	lingerTime = 5 * time.Second
	// shunTime keeps a peer that broke the protocol from linking again at once.
	shunTime = 30 * time.Second
	// A player relays at most this many bytes a second for each peer, in bursts of relayBurst.
	relayRate, relayBurst = 4 << 20, 1 << 20
)

// A peer is all that a mesh holds for one other player. It goes through three states: without a session,
// with a session that is looking for its first path, and with a link.
type peer struct {
	m         *Mesh
	key       Key
	seat      Seat
	member    bool
	spectator bool
	state     State
	err       error
	epoch     uint32
	since     time.Time // of the session, or of being without one
	heard     time.Time
	due       time.Time // for maintain

	attempt *attempt
	shunned time.Time
	serial  handshake.Serial // the newest known of the peer's; nothing older is answered
	retired []uint32         // its earlier instances
	// known is where the peer was last, for when nobody can pass on a handshake.
	known   Contact
	mailbox way

	farewell   time.Time // when a goodbye is said at the latest; zero unless leaving
	reason     string
	sweepRate  *rate.Limiter // a peer's offers prompt sweeps, and must not turn them into a flood
	forwards   *rate.Limiter
	backlog    map[*Channel]*backlog
	lastHealth Health

	connection
}

// A connection is the part of a peer that ends with its session.
type connection struct {
	session *handshake.Session
	// response is repeated until the initiator shows that it has arrived.
	response []byte
	// answeredAfter is, for a responder, how many initiations this mesh had made when it answered.
	answeredAfter uint32
	link          *link.Link
	early         [][]byte // data that came before the link was made
	ends          map[*Channel]*end
	paths
	offers
	search search
}

// peer returns the peer with that key, adding it if need be.
func (m *Mesh) peer(now time.Time, key Key) *peer {
	p := m.peers[key]
	if p == nil {
		p = &peer{
			m: m, key: key, known: Contact{Key: key}, seat: NoSeat, since: now,
			forwards: rate.NewLimiter(relayRate, relayBurst), sweepRate: rate.NewLimiter(10, 20),
		}
		m.peers[key], m.all = p, append(m.all, p)
		m.changed.fire()
		p.wakeAt(now)
	}
	return p
}

// leads reports whether this mesh has the last word on which handshake stands and which path is used.
func (p *peer) leads() bool { return p.m.Key().Compare(p.key) < 0 }

func (p *peer) leaving() bool { return !p.farewell.IsZero() }

func (p *peer) relayed() bool { return p.active != nil && p.active.way.via != nil }

// canRelay reports whether frames can be sent to p. They never nest.
func (p *peer) canRelay() bool { return p.link != nil && p.active != nil && p.active.way.via == nil }

// unflushed reports whether waiting could still deliver a reliable message.
func (p *peer) unflushed() bool { return p.link != nil && p.state == Linked && !p.link.Flushed() }

// outdates reports whether the peer made the initiation s before the handshake that now stands was answered.
func (p *peer) outdates(s handshake.Serial) bool {
	return p.session != nil && s.Instance == p.serial.Instance && s.Attempt <= p.serial.Attempt
}

// hasOutlived reports whether s is too old even to have crossed the handshake that now stands.
func (p *peer) hasOutlived(now time.Time, s handshake.Serial) bool {
	return slices.Contains(p.retired, s.Instance) || p.outdates(s) && now.Sub(p.since) > connectTime
}

func (p *peer) snapshot() Peer {
	s := Peer{Key: p.key, Seat: p.seat, Spectator: p.spectator, State: p.state, Epoch: p.epoch, Heard: p.heard, Err: p.err, Health: p.lastHealth}
	if p.link != nil {
		s.Health = healthOf(p.link)
	}
	if r := p.active; r != nil {
		switch s.Path = r.path; r.path {
		case PathLAN, PathDirect:
			s.Addr = r.way.addr
		case PathPlayerRelay:
			s.Via = r.way.via.key
		}
	}
	return s
}

func (p *peer) setState(s State, err error) {
	if s != p.state || s == Down {
		p.m.log.Debug("peer", "key", p.key.Short(), "state", s, "error", err)
		p.state, p.err = s, err
		p.m.changed.fire()
	}
}

func (p *peer) wakeAt(t time.Time) {
	if !t.IsZero() && (p.due.IsZero() || t.Before(p.due)) {
		p.due = t
		p.m.wakeAt(t)
	}
}

// after reports whether t has come, and otherwise arranges for maintain to run when it does.
func (p *peer) after(now, t time.Time) bool {
	if t.After(now) {
		p.wakeAt(t)
		return false
	}
	return true
}

// begin clears the ground for a new session. One that a caller asked for takes messages at once.
func (p *peer) begin(now time.Time, serial handshake.Serial, asked bool) {
	if p.attempt != nil {
		p.attempt.finish(nil)
	}
	p.disconnect(now)
	if old := p.serial.Instance; old != serial.Instance && p.serial != (handshake.Serial{}) {
		const kept = 8
		p.retired = append(p.retired[max(0, len(p.retired)-kept+1):], old)
	}
	p.serial = serial
	p.search.start(now, 0)
	if asked || p.state != Down {
		p.setState(Connecting, nil)
	}
}

// install completes begin. A responder gives its response.
func (p *peer) install(s *handshake.Session, response []byte) {
	p.session, p.response = s, response
	if response != nil {
		p.answeredAfter = p.m.serial.Attempt
	}
	p.m.sessions[s.ID] = p
}

// respond sends the response back the way that the initiation came, and starts to prove that way.
func (p *peer) respond(now time.Time, from arrival) {
	if r := p.heardBy(now, from); r != nil {
		r.send(p.response)
		r.probe(now, 0, true)
	} else if from.way.carrier != nil {
		p.m.send(from.way, p.response)
	} else if p.member && !p.search.answering {
		p.m.send(p.byMail(), p.response)
	}
}

// connect makes the link, once its first route is proven.
func (p *peer) connect(now time.Time, path link.Path) {
	p.link = link.New(link.Config{
		SendKey: p.session.SendKey, ReceiveKey: p.session.ReceiveKey, Path: path, Budget: p.m.memory,
	}, now)
	p.epoch++
	p.ends = map[*Channel]*end{}
	for _, c := range p.m.channels {
		c.attach(now, p)
	}
	for _, packet := range p.early {
		if err := p.link.Receive(now, packet); err != nil {
			p.m.count(err)
		}
	}
	p.early = nil
}

// disconnect ends the session, if there is one, and frees all that it holds.
func (p *peer) disconnect(now time.Time) {
	if p.session != nil {
		delete(p.m.sessions, p.session.ID)
		if known := p.addresses(); len(known) > 0 {
			p.known.Addrs, p.known.Hint = known, Hint(p.public.Mapping)
		}
	}
	if p.link != nil {
		p.lastHealth = healthOf(p.link)
		p.link.Close(0, "") // returns its share of the mesh's memory
		p.dispatch()
	}
	for _, e := range p.ends {
		e.detach()
	}
	for len(p.routes) > 0 {
		p.routes[0].remove()
	}
	p.search.round.close()
	p.connection, p.since = connection{}, now
	for _, q := range p.m.all {
		q.loseRelay(now, p)
	}
}

// fail ends the session for a reason that the caller will see.
func (p *peer) fail(now time.Time, err error) {
	p.disconnect(now)
	p.dropBacklog()
	p.setState(Down, err)
	if p.leaving() {
		p.forget()
	}
	p.wakeAt(now)
}

func (p *peer) unreachable(cause error) error {
	return p.m.vantage().unreachable(p.public, p.theirs.Addrs, false, cause)
}

// leave takes the peer off the list at once, and says goodbye when its link is flushed.
func (p *peer) leave(now time.Time, reason string) {
	if p.leaving() {
		return
	}
	delete(p.m.peers, p.key)
	p.member, p.farewell, p.reason = false, now.Add(flushTime), reason
	if p.attempt != nil {
		p.attempt.finish(nil)
	}
	p.dropBacklog()
	p.m.changed.fire()
	p.maintain(now)
}

func (p *peer) sayGoodbye(now time.Time) {
	if p.link != nil && p.active != nil {
		p.link.Close(0, p.reason)
		p.transmit(now)
	}
	p.disconnect(now)
	p.forget()
}

func (p *peer) forget() {
	m := p.m
	if p.attempt != nil {
		p.attempt.finish(nil)
	}
	if m.peers[p.key] == p {
		delete(m.peers, p.key)
	}
	m.all = slices.DeleteFunc(m.all, func(q *peer) bool { return q == p })
	p.dropBacklog()
	p.member, p.due = false, time.Time{}
	m.changed.fire()
}

// maintain does all that is due for the peer apart from link data, and sets when it must next be called.
// Calling it early does no harm.
func (p *peer) maintain(now time.Time) {
	p.m.noticeSleep(now)
	p.due = time.Time{}
	switch dog, timeout := &p.m.watchdog, p.m.config.Timeout; {
	case p.leaving() && (!p.unflushed() || p.after(now, p.farewell)):
		p.sayGoodbye(now)
	case p.session == nil:
		p.seek(now)
	case p.link == nil && p.after(now, p.since.Add(connectTime)):
		p.fail(now, p.unreachable(nil))
	case p.link != nil && p.after(now, dog.deadline(p.heard, timeout)):
		if dog.Ongoing() || dog.outlasted(now, timeout) {
			p.fail(now, ErrCutOff)
		} else {
			p.fail(now, ErrTimeout)
		}
	default:
		p.rejoin(now)
		p.watch(now)
		p.choose(now)
		if p.session == nil {
			return // sending on a new path found the link at its end
		}
		p.punch(now)
		p.sweep(now)
		p.sendOffer(now)
	}
}

// rejoin starts a handshake beside a silent link that the peer must have ended while this mesh slept.
func (p *peer) rejoin(now time.Time) {
	dog := &p.m.watchdog
	switch {
	case p.attempt != nil && p.state == Linked:
		p.attempt.finish(nil)
	case p.attempt == nil && p.member && p.state == Searching && dog.outlasted(now, p.m.config.Timeout) && p.after(now, dog.End.Add(beatEvery)):
		p.attempt = p.m.newAttempt(now, Contact{Key: p.key, Addrs: p.addresses(), Hint: Hint(p.public.Mapping)})
		p.attempt.member = p
		p.attempt.advance(now)
	}
}

// seek keeps a handshake going to a member that has no session, and forgets anyone else.
func (p *peer) seek(now time.Time) {
	if !p.member {
		if p.after(now, p.since.Add(lingerTime)) {
			p.forget()
		}
		return
	}
	if p.state == Connecting && p.after(now, p.since.Add(connectTime)) {
		p.fail(now, p.unreachable(nil))
	}
	// Whoever left, or runs something else, is the one to come back.
	_, left := errors.AsType[*GoodbyeError](p.err)
	_, differs := errors.AsType[*MismatchError](p.err)
	_, refused := errors.AsType[*RefusedError](p.err)
	if p.attempt == nil && !left && !differs && !refused && !p.m.closing && p.after(now, p.shunned) {
		p.attempt = p.m.newAttempt(now, p.known)
		p.attempt.member = p
		p.attempt.advance(now)
	}
}
