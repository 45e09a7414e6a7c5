package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/punch"
)

const (
	// addressWait is how long a signal waits for the first STUN answer. One without a public address still
	// works, and costs a round of signals more.
	addressWait = 300 * time.Millisecond
	// knockDelay holds back knocks at a NAT while a signal is on its way. A Linux router that is knocked
	// at before it has opened moves its mapping, and spoils the plain punch.
	knockDelay = 500 * time.Millisecond
	// replyCodeAfter is the silence after which a host is taken to be out of reach.
	replyCodeAfter = 3 * time.Second
	// renewEvery is the life of a member's initiation. Its offer ages, and its answer may have expired.
	renewEvery = 6 * time.Second
	// mailDelay gives the players in between a chance before a server is troubled.
	mailDelay = 500 * time.Millisecond
)

// DialOptions are the optional parts of [Mesh.Dial].
type DialOptions struct {
	// Hello becomes [Request.Hello]. It holds at most [MaxHello] bytes, and only the dialled key can read it.
	Hello []byte
	// Signal carries a blob to the other mesh's [Mesh.HandleSignal], and whatever comes back goes to this
	// one's. It is called in order, on a goroutine of its own, and may block. Blobs may be lost or repeated.
	// It is kept after Dial returns, for later rounds of punching. If it is nil, only addresses are tried.
	Signal func(blob []byte)
	// Signaled says that the function given to [Mesh.OnSignal] can reach the dialled key.
	Signaled bool
	// Leads, which may be nil, brings what the caller learns while Dial waits.
	Leads <-chan Lead
	// ReplyCode is called at most once, if nobody has answered after three seconds. Its blob is for a person
	// to carry to the other mesh's [Mesh.HandleReplyCode], and works for as long as Dial waits. Meanwhile,
	// Dial holds its own NAT open with packets that do not reach the other.
	ReplyCode func(blob []byte)
}

// A Lead is news for a [Mesh.Dial] that is under way. It adds to what the dial knows, and is tried at once.
type Lead struct {
	Addrs []netip.AddrPort
	// Hint, unless zero, replaces the contact's.
	Hint Hint
	// Signaled says that signals have a new way to the dialled key.
	Signaled bool
}

// A Welcome is the answer to a successful [Mesh.Dial].
type Welcome struct {
	Key Key
	// Data is what the other side gave to [Request.Admit].
	Data []byte
}

// An attempt is the initiator's side of a handshake, until a response comes.
type attempt struct {
	m       *Mesh
	contact Contact
	member  *peer // set for a link between members, and nil for a Dial
	hello   []byte
	signal  way
	started time.Time

	current, patient  *initiation
	stale             bool // the mesh's address has changed since current was made
	knocks, signals   backoff
	cookies           map[netip.AddrPort]handshake.Cookie
	turn              int // rotates the players in between
	replyCode         way
	waiting           *round     // holds the NAT open for the reply code
	codeFor           netip.Addr // the public address that it was made at
	codeAsked         time.Time
	wrongKey, wasRead bool

	done    chan struct{}
	err     error
	welcome []byte
	peer    *peer
	session *handshake.Session // of peer, when the attempt ended
}

type initiation struct {
	*handshake.Initiator
	attempt uint32
	made    time.Time
}

// Dial asks another mesh for admission, and returns once the two are linked. Dialling a key that is
// already linked makes a new link, in a new epoch. ctx bounds only the call.
//
// The errors to expect are [*RefusedError], [*MismatchError], and an [*UnreachableError] when ctx ends
// or every path has failed.
func (m *Mesh) Dial(ctx context.Context, c Contact, o DialOptions) (Welcome, error) {
	if len(o.Hello) > MaxHello {
		return Welcome{}, tooLarge("the hello", len(o.Hello), MaxHello)
	}
	if c.Key.IsZero() {
		var err error
		if c, err = m.identify(ctx, c); err != nil {
			return Welcome{}, err
		}
	}
	if c.Key == m.Key() {
		return Welcome{}, errors.New("could not connect: that is this player's own key; another copy of the game needs its own identity")
	}
	c.Addrs = slices.Clone(c.Addrs)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closing {
		return Welcome{}, ErrClosed
	}
	a := m.newAttempt(time.Now(), c)
	a.hello, a.signal, a.replyCode = bytes.Clone(o.Hello), m.carry(o.Signal), m.carry(o.ReplyCode)
	a.follow(a.started, Lead{Signaled: o.Signaled})
	a.await(ctx, o.Leads)
	if a.err == nil {
		a.err = a.awaitLink(ctx)
	}
	if a.err != nil {
		return Welcome{}, a.err
	}
	return Welcome{c.Key, a.welcome}, nil
}

// await gives up the lock until the attempt ends, and follows leads meanwhile.
func (a *attempt) await(ctx context.Context, leads <-chan Lead) {
	for m := a.m; slices.Contains(m.attempts, a); {
		m.mu.Unlock()
		select {
		case <-a.done:
			m.mu.Lock()
		case <-ctx.Done():
			m.mu.Lock()
			a.finish(m.vantage().unreachable(a.contact.endpoint(), a.contact.Addrs, a.wrongKey, ctx.Err()))
		case lead, open := <-leads:
			m.mu.Lock()
			if !open {
				leads = nil
			} else if slices.Contains(m.attempts, a) {
				a.follow(time.Now(), lead)
			}
		}
	}
}

func (a *attempt) follow(now time.Time, lead Lead) {
	if len(lead.Addrs) > 0 {
		a.contact.Addrs, a.knocks = a.m.targets(slices.Concat(lead.Addrs, a.contact.Addrs)), backoff{}
	}
	if lead.Hint != 0 {
		a.contact.Hint = lead.Hint
	}
	if lead.Signaled {
		a.signal, a.signals = a.m.signalTo(Signal{To: a.contact.Key}), backoff{}
	}
	a.advance(now)
}

// await gives up the lock until c is closed, or returns false when ctx ends.
func (m *Mesh) await(ctx context.Context, c <-chan struct{}) bool {
	m.mu.Unlock()
	defer m.mu.Lock()
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

// awaitLink waits for the admitted session to find a path.
func (a *attempt) awaitLink(ctx context.Context) error {
	for m, p := a.m, a.peer; ; {
		switch {
		case p.link != nil:
			return nil
		case m.life.Err() != nil:
			return ErrClosed
		case p.session == nil && p.err != nil:
			return p.err
		case p.session == nil:
			return ErrNoPeer
		case ctx.Err() != nil:
			err := p.unreachable(ctx.Err())
			if p.session == a.session {
				p.fail(time.Now(), err)
			}
			return err
		}
		m.await(ctx, m.changed.wait())
	}
}

func (m *Mesh) newAttempt(now time.Time, c Contact) *attempt {
	a := &attempt{m: m, contact: c, started: now, done: make(chan struct{}), cookies: map[netip.AddrPort]handshake.Cookie{}}
	m.attempts = append(m.attempts, a)
	return a
}

// finish ends the attempt, unless it has ended.
func (a *attempt) finish(err error) {
	i := slices.Index(a.m.attempts, a)
	if i < 0 {
		return
	}
	a.m.attempts = slices.Delete(a.m.attempts, i, i+1)
	a.err = err
	a.waiting.close()
	if a.member != nil {
		a.member.attempt = nil
	}
	close(a.done)
}

func (a *attempt) initiate(now time.Time, purpose handshake.Purpose, offer punch.Offer) *initiation {
	m := a.m
	m.serial.Attempt++
	request := handshake.Request{Purpose: purpose, Greeting: m.greeting(a.hello)}
	offer.Serial = 1
	request.Offer = offer.Append(nil)
	i, err := handshake.Initiate(m.static, a.contact.Key, request)
	if err != nil {
		a.finish(fmt.Errorf("could not connect: %s is not a usable key: %w", a.contact.Key, err))
		return nil
	}
	return &initiation{i, m.serial.Attempt, now}
}

// advance sends whatever is due.
func (a *attempt) advance(now time.Time) {
	m := a.m
	switch {
	case a.member != nil && (a.current == nil || a.stale || m.due(now, a.current.made.Add(renewEvery))):
		a.current, a.stale = a.initiate(now, handshake.Member, m.ownOffer()), false
	case a.current == nil:
		unknown := len(m.self.servers.STUN) > 0 && !m.self.settled && !m.self.endpoint.Public.IsValid()
		if a.signal.carrier != nil && unknown && !m.due(now, a.started.Add(addressWait)) {
			return
		}
		a.current = a.initiate(now, handshake.Dial, m.ownOffer())
	}
	if a.current == nil {
		return
	}
	if a.knocks.ready(now, 100*time.Millisecond, a.knockEvery(now)) {
		a.knockAll(now)
	}
	m.wakeAt(a.knocks.next)
	if a.member == nil || m.due(now, a.started.Add(mailDelay)) {
		w := a.signal
		if a.member != nil {
			w = a.member.byMail()
		}
		if a.signals.ready(now, 500*time.Millisecond, 3*time.Second) {
			m.send(w, a.current.Packet)
		}
		m.wakeAt(a.signals.next)
	}
	if a.waiting != nil || a.replyCode.carrier != nil && m.due(now, a.started.Add(replyCodeAfter)) {
		a.wait(now)
	}
}

// knockEvery is the longest pause between knocks: short while someone is likely to be watching.
func (a *attempt) knockEvery(now time.Time) time.Duration {
	if now.Sub(a.started) < 10*time.Second {
		return 400 * time.Millisecond
	}
	return 2 * time.Second
}

func (a *attempt) knockAll(now time.Time) {
	m := a.m
	hold := a.waiting != nil && a.member == nil || a.signal.carrier != nil && !a.contact.Hint.open() && now.Sub(a.started) < knockDelay
	for _, to := range m.targets(a.contact.Addrs) {
		if !hold || !behindNAT(to) {
			a.knock(way{socket: m.main, addr: to})
		}
	}
	if a.member != nil {
		for _, w := range a.member.goBetweens(a.turn, 3) {
			m.send(w, a.current.Packet)
		}
		a.turn++
	}
}

func (a *attempt) knock(w way) {
	if w.addressed() {
		a.m.send(w, handshake.AppendKnock(a.m.packet[:0], a.cookies[w.addr], a.current.Packet))
	} else {
		a.m.send(w, a.current.Packet)
	}
}

// pending finds the initiation that an answer refers to.
func (m *Mesh) pending(matches func(*initiation) bool) (*attempt, *initiation) {
	for _, a := range m.attempts {
		for _, i := range []*initiation{a.current, a.patient} {
			if i != nil && matches(i) {
				return a, i
			}
		}
	}
	return nil, nil
}

func (m *Mesh) receiveNotice(now time.Time, w way, packet []byte) error {
	n, err := handshake.ParseNotice(packet)
	if err != nil {
		return err
	}
	switch a, _ := m.pending(func(i *initiation) bool { return i.Mac == n.Echo }); {
	case a == nil:
	case n.Kind == handshake.NoticeWrongKey:
		a.wrongKey = true
	case n.Kind == handshake.NoticeVersion && n.Version != ProtocolVersion && a.member == nil:
		a.finish(m.mismatch(int(n.Version), "", ""))
	case n.Kind == handshake.NoticeCookie && slices.Contains(m.targets(a.contact.Addrs), w.addr):
		_, had := a.cookies[w.addr]
		if a.cookies[w.addr] = n.Cookie; !had {
			a.knock(w)
		}
	}
	return nil
}

func (m *Mesh) receiveResponse(now time.Time, w way, packet []byte) error {
	id, ok := handshake.SessionOf(packet)
	if !ok {
		return handshake.ErrMalformed
	}
	a, i := m.pending(func(i *initiation) bool { return i.ID == id })
	if a == nil {
		if m.sessions[id] != nil {
			return nil // responses are repeated until one is confirmed
		}
		return handshake.ErrUnauthentic
	}
	if m.closing || a.wasRead && !m.allow(now, m.door.relayed) {
		return nil
	}
	a.wasRead = true
	session, reply, err := i.Finish(packet)
	if err != nil {
		return err
	}
	switch reply.Verdict {
	case handshake.Admitted:
		return a.admitted(now, arrival{w, len(packet)}, i, session, reply)
	case handshake.Refused:
		err = &RefusedError{reply.Code, printable(string(reply.Data), MaxReason)}
	case handshake.Mismatched:
		if err = m.mismatch(ProtocolVersion, reply.App, reply.Rules); err == nil {
			err = &RefusedError{}
		}
	}
	a.finish(err)
	if p := a.member; p != nil {
		p.fail(now, err)
	}
	return nil
}

// admitted starts the session that a response agreed to.
func (a *attempt) admitted(now time.Time, from arrival, i *initiation, session *handshake.Session, reply handshake.Reply) error {
	m := a.m
	p := m.peer(now, a.contact.Key)
	a.peer, a.welcome = p, reply.Data
	// A handshake that the peer began after answering this one stands. Of two that crossed, the leader's
	// does; a response without an offer says so too.
	same := p.session != nil && p.serial.Instance == reply.Serial.Instance
	later, crossed := p.serial.Attempt > reply.Serial.Attempt, !p.leads() && p.answeredAfter >= i.attempt
	if same && (later || crossed || len(reply.Offer) == 0) {
		a.session = p.session
		a.finish(nil)
		return nil
	}
	offer, err := punch.ParseOffer(reply.Offer)
	if err != nil || m.sessions[session.ID] != nil {
		return handshake.ErrMalformed
	}
	waiting := a.waiting
	a.waiting, a.session = nil, session
	a.finish(nil)
	p.begin(now, reply.Serial, a.member == nil)
	p.install(session, nil)
	p.offered.Serial, p.carrier, p.dialled = 1, a.signal, m.targets(a.contact.Addrs)
	if i == a.patient {
		p.search.inherit(now, waiting)
	} else {
		defer waiting.close() // after the route has taken hold of its socket
	}
	if !from.way.addressed() && from.way.via == nil && a.signal.carrier != nil {
		from.way = a.signal
	}
	p.takeOffer(now, from.way, offer)
	p.offerChanged = true
	if r := p.heardBy(now, from); r != nil {
		r.probe(now, 0, true)
	}
	p.maintain(now)
	return nil
}
