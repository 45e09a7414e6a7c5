package transport

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/admission"
	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/link"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/schedule"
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
)

// A peer is all that a mesh holds for one other player. It goes through three states: without a session,
// with a session whose finder is looking for a first path, and with a link.
type peer struct {
	m                 *Mesh
	key               Key
	seat              Seat
	member, spectator bool
	state             State
	err               error
	epoch             uint32
	since             time.Time      // of the session, or of being without one
	alarm             schedule.Alarm // for maintain

	attempt *admission.Attempt // to a member
	history admission.History
	shunned time.Time
	// last is the peer as its latest session left it, and known where to look for it again.
	last  Peer
	known admission.Target

	farewell time.Time // when a goodbye is said at the latest; zero unless leaving
	reason   string
	backlog  map[*Channel]*backlog

	session
}

// A session is the part of a peer that a handshake begins.
type session struct {
	finder *path.Finder
	link   *link.Link
	early  [][]byte // data that came before the link was made
	ends   map[*Channel]*end
}

// peer returns the peer with that key, adding it if need be.
func (m *Mesh) peer(now time.Time, key Key) *peer {
	p := m.peers[key]
	if p == nil {
		p = &peer{m: m, key: key, seat: NoSeat, since: now, known: admission.Target{Key: key}, alarm: m.paths.Alarm()}
		m.peers[key], m.all = p, append(m.all, p)
		m.changed.Notify()
		p.alarm.At(now)
	}
	return p
}

func (p *peer) leaving() bool { return !p.farewell.IsZero() }

func (p *peer) role() path.Role {
	return path.Role{Seat: int(p.seat), Member: p.member, Leaving: p.leaving()}
}

// active returns the path that carries the link, or nil.
func (p *peer) active() *path.Path {
	if p.link == nil {
		return nil
	}
	return p.finder.Active()
}

// unflushed reports whether waiting could still deliver a reliable message.
func (p *peer) unflushed() bool { return p.link != nil && p.state == Linked && !p.link.Flushed() }

func (p *peer) snapshot() Peer {
	s := Peer{Key: p.key, Seat: p.seat, Spectator: p.spectator, State: p.state, Epoch: p.epoch, Err: p.err, Heard: p.last.Heard, Health: p.last.Health}
	if p.link != nil {
		s.Heard, s.Health = p.finder.Heard(), healthOf(p.link)
	}
	if active := p.active(); active != nil {
		if s.Path, s.Via = Path(active.Kind().Shown()), active.Via(); active.Overhead() == 0 {
			s.Addr = active.Endpoint().Addr
		}
	}
	return s
}

func (p *peer) setState(s State, err error) {
	if s != p.state || s == Down {
		p.m.log.Debug("peer", "key", p.key.Short(), "state", s, "error", err)
		p.state, p.err = s, err
		p.m.changed.Notify()
	}
}

func (p *peer) stopAttempt() {
	p.attempt.Stop()
	p.attempt = nil
}

// begin starts a session in place of any other. One that a caller asked for takes messages at once.
func (p *peer) begin(now time.Time, serial handshake.Serial, answeredAfter uint32, asked bool) {
	p.stopAttempt()
	p.disconnect(now)
	p.history.Begin(now, serial, answeredAfter)
	p.finder = p.m.paths.Add(now, p.key, p.role())
	p.m.byFinder[p.finder] = p
	if asked || p.state != Down {
		p.setState(Connecting, nil)
	}
}

// move puts the link on the path that its finder has chosen, and makes the link if this is its first.
func (p *peer) move(now time.Time) {
	m, active := p.m, p.finder.Active()
	m.log.Debug("path", "key", p.key.Short(), "path", active.Kind(), "addr", active.Endpoint().Addr, "rtt", active.RTT())
	m.changed.Notify()
	m.dialer.Introduce(now, p.finder)
	way := link.Path{RTT: active.RTT(), Overhead: active.Overhead()}
	if p.link != nil {
		p.link.SetPath(now, way)
		return
	}
	keys := p.finder.Session()
	p.link = link.New(link.Config{SendKey: keys.SendKey, ReceiveKey: keys.ReceiveKey, Path: way, Budget: m.memory}, now)
	p.epoch++
	p.ends = map[*Channel]*end{}
	for _, c := range m.channels {
		c.attach(now, p)
	}
	for _, packet := range p.early {
		m.count(p.link.Receive(now, packet))
	}
	p.early = nil
	p.alarm.At(now.Add(m.config.Timeout))
}

// remember notes where the peer is, for when nobody can pass on a handshake.
func (p *peer) remember() {
	if public, offered := p.finder.Remote(); len(p.finder.Addrs()) > 0 {
		p.known.Addrs, p.known.NAT, p.known.Open = p.finder.Addrs(), public, slices.Contains(offered, public.Public)
	}
}

// disconnect ends the session, if there is one, and frees all that it holds.
func (p *peer) disconnect(now time.Time) {
	if p.link != nil {
		p.last = p.snapshot()
		p.link.Close(0, "") // returns its share of the mesh's memory
		p.dispatch()
	}
	for _, e := range p.ends {
		e.detach()
	}
	if p.finder != nil {
		p.remember()
		p.finder.Close(now)
		delete(p.m.byFinder, p.finder)
	}
	p.history.End()
	p.session, p.since = session{}, now
}

// fail ends the session for a reason that the caller will see.
func (p *peer) fail(now time.Time, err error) {
	p.disconnect(now)
	p.dropBacklog()
	p.setState(Down, err)
	if p.leaving() {
		p.forget()
	}
	p.alarm.At(now)
}

func (p *peer) unreachable(cause error) error {
	var public punch.Endpoint
	var addrs []netip.AddrPort
	if p.finder != nil {
		public, addrs = p.finder.Remote()
	}
	return p.m.vantage().unreachable(public, addrs, false, cause)
}

// leave takes the peer off the list at once, and says goodbye when its link is flushed.
func (p *peer) leave(now time.Time, reason string) {
	if p.leaving() {
		return
	}
	delete(p.m.peers, p.key)
	p.member, p.farewell, p.reason = false, now.Add(flushTime), reason
	p.stopAttempt()
	p.dropBacklog()
	p.m.changed.Notify()
	p.maintain(now)
}

func (p *peer) sayGoodbye(now time.Time) {
	if p.active() != nil {
		p.link.Close(0, p.reason)
		p.transmit(now)
	}
	p.disconnect(now)
	p.forget()
}

func (p *peer) forget() {
	m := p.m
	p.stopAttempt()
	if m.peers[p.key] == p {
		delete(m.peers, p.key)
	}
	m.all = slices.DeleteFunc(m.all, func(q *peer) bool { return q == p })
	p.dropBacklog()
	p.member = false
	p.alarm.Clear()
	m.changed.Notify()
}

// advance is the peer's part in a turn of the timer.
func (p *peer) advance(now time.Time) {
	if p.alarm.Passed(now, p.alarm.Due) || p.finder != nil && p.m.timer.alarm.Passed(now, p.finder.Deadline()) {
		p.maintain(now)
	}
	if p.active() != nil && p.m.timer.alarm.Passed(now, p.link.Deadline()) {
		p.flush(now)
	}
}

// maintain does all that is due for the peer apart from link data. Calling it early does no harm.
func (p *peer) maintain(now time.Time) {
	p.m.noticeSleep(now)
	p.alarm.Clear()
	switch dog, timeout := &p.m.watchdog, p.m.config.Timeout; {
	case p.leaving() && (!p.unflushed() || p.alarm.Passed(now, p.farewell)):
		p.sayGoodbye(now)
	case p.finder == nil:
		p.seek(now)
	case p.link == nil && p.alarm.Passed(now, p.since.Add(connectTime)):
		p.fail(now, p.unreachable(nil))
	case p.link == nil || p.alarm.Before(now, dog.deadline(p.finder.Heard(), timeout)):
		p.follow(now)
	case dog.Ongoing() || dog.outlasted(now, timeout):
		p.fail(now, ErrCutOff)
	default:
		p.fail(now, ErrTimeout)
	}
}

// follow advances the finder, and keeps the link and the state in step with it.
func (p *peer) follow(now time.Time) {
	var quality path.Quality
	if p.link != nil {
		h := p.link.Health()
		quality = path.Quality{RTT: h.RTT, Jitter: h.Jitter, Loss: max(h.LossIn, h.LossOut), Rate: h.SendRate + h.ReceiveRate}
	}
	p.finder.Role = p.role()
	moved := p.finder.Advance(now, quality)
	if moved {
		p.move(now)
	}
	switch dog := &p.m.watchdog; {
	case p.link == nil:
	case !p.finder.Searching():
		p.setState(Linked, nil)
		p.stopAttempt()
	default:
		p.setState(Searching, nil)
		// The peer must have ended the link while this mesh slept.
		if dog.outlasted(now, p.m.config.Timeout) && p.alarm.Passed(now, dog.End.Add(beatEvery)) {
			p.remember()
			p.initiate(now)
		}
	}
	if p.link != nil {
		p.link.SetKeepalive(p.m.paths.Keepalive())
		p.flush(now)
	}
}

// seek keeps a handshake going to a member that has no session, and forgets anyone else.
func (p *peer) seek(now time.Time) {
	if !p.member {
		if p.alarm.Passed(now, p.since.Add(lingerTime)) {
			p.forget()
		}
		return
	}
	if p.state == Connecting && p.alarm.Passed(now, p.since.Add(connectTime)) {
		p.fail(now, p.unreachable(nil))
	}
	// Whoever left, or runs something else, is the one to come back.
	_, left := errors.AsType[*GoodbyeError](p.err)
	_, differs := errors.AsType[*MismatchError](p.err)
	_, refused := errors.AsType[*RefusedError](p.err)
	if !left && !differs && !refused && !p.alarm.Before(now, p.shunned) {
		p.initiate(now)
	}
}

func (p *peer) initiate(now time.Time) {
	if p.attempt == nil && p.member && !p.m.closing {
		p.attempt = p.m.dialer.Start(now, p.known, admission.Options{Member: true})
	}
}
