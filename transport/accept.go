package transport

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/punch"
)

// An arrival is how an initiation came, and how many bytes may be sent back before the sender is proven.
type arrival struct {
	way    way
	credit int
}

// A Request is a dialler's wish to be linked. Answer it with [Request.Admit] or [Request.Refuse]. Until it
// is admitted, the dialler learns no address and can send nothing more.
type Request struct {
	Key   Key
	Hello []byte
	// Addr is where the request came from, which is not yet proven. It is zero for one that came as
	// a signal.
	Addr netip.AddrPort
	// Local is set if Addr is on this computer, or in the subnet of one of its interfaces and not the router's own.
	Local bool

	m         *Mesh
	key       Key                  // Key, safe from the caller
	responder *handshake.Responder // nil once answered
	offer     punch.Offer
	arrivals  []arrival
	id        handshake.SessionID
	refusal   []byte
}

// Accept waits for the next [Mesh.Dial] to this mesh. That may come from a current member, who has restarted.
func (m *Mesh) Accept(ctx context.Context) (*Request, error) {
	select {
	case r := <-m.door.requests:
		return r, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-m.life.Done():
		return nil, ErrClosed
	}
}

// Admit lets the dialler in, and gives it welcome, of at most [MaxHello] bytes. Any earlier link to that
// key ends. The new one comes up a moment later, unless there is no path: watch [Mesh.Peers]. Reliable
// messages can be sent at once.
func (r *Request) Admit(welcome []byte) error {
	if len(welcome) > MaxHello {
		return tooLarge("the welcome", len(welcome), MaxHello)
	}
	m := r.m
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closing:
		return ErrClosed
	case r.responder == nil:
		return errors.New("the request has been answered already")
	case m.peers[r.key] == nil && len(m.peers) >= maxPeers:
		return fmt.Errorf("too many players are connecting: the limit is %d", maxPeers)
	}
	return r.admit(time.Now(), welcome)
}

func (r *Request) admit(now time.Time, welcome []byte) error {
	m, responder := r.m, r.responder
	r.responder = nil
	request, p := responder.Request, m.peer(now, r.key)
	if m.sessions[r.id] != nil {
		return errors.New("the request clashes with a link that exists")
	}
	// The application and rules are known to match, and leaving them out keeps the response within a knock.
	reply := handshake.Reply{Greeting: handshake.Greeting{Serial: m.serial, Data: welcome}}
	if p.leads() && p.outdates(request.Serial) {
		// This dial crossed the leader's handshake, which both sides keep. It is only owed its welcome.
		_, response, err := responder.Respond(reply)
		r.answer(response)
		return err
	}
	p.begin(now, request.Serial, request.Purpose.Asks())
	p.search.answering = request.Purpose.OneWay()
	p.takeOffer(now, r.arrivals[0].way, r.offer)
	p.punch(now) // opens the NAT, so that the response can say so
	reply.Offer = p.currentOffer(now).Append(nil)
	session, response, err := responder.Respond(reply)
	if err != nil {
		p.fail(now, err)
		return err
	}
	p.install(session, response)
	for _, a := range r.arrivals {
		p.respond(now, a)
	}
	r.arrivals = nil
	p.maintain(now)
	return nil
}

// Refuse turns the dialler away with a [*RefusedError]. The meaning of code is the caller's.
func (r *Request) Refuse(code uint8, reason string) {
	r.m.mu.Lock()
	defer r.m.mu.Unlock()
	r.refuse(handshake.Refused, code, printable(reason, MaxReason))
}

func (r *Request) refuse(verdict handshake.Verdict, code uint8, reason string) {
	if responder := r.responder; responder != nil {
		r.responder = nil
		reply := handshake.Reply{Verdict: verdict, Code: code, Greeting: r.m.greeting([]byte(reason))}
		if _, response, err := responder.Respond(reply); err == nil {
			r.answer(response)
		}
	}
}

// answer sends a response that starts no session.
func (r *Request) answer(response []byte) {
	r.refusal = response
	for _, a := range r.arrivals {
		r.m.send(a.way, response)
	}
	r.arrivals = nil
}

func (m *Mesh) greeting(data []byte) handshake.Greeting {
	return handshake.Greeting{Serial: m.serial, App: m.config.App, Rules: m.config.Rules, Data: data}
}

// mismatch compares another mesh's software with this one's.
func (m *Mesh) mismatch(protocol int, app, rules string) error {
	switch c := &m.config; {
	case protocol != ProtocolVersion:
		return &MismatchError{"protocol", strconv.Itoa(ProtocolVersion), strconv.Itoa(protocol)}
	case app != c.App:
		return &MismatchError{"application", c.App, printable(app, handshake.MaxName)}
	case rules != c.Rules:
		return &MismatchError{"rules", c.Rules, printable(rules, handshake.MaxName)}
	}
	return nil
}

func (m *Mesh) receiveKnock(now time.Time, w way, packet []byte) error {
	cookie, initiation, err := handshake.ParseKnock(packet)
	if err == nil {
		_, err = m.receiveInitiation(now, arrival{w, len(packet)}, &cookie, initiation)
	}
	return err
}

// receiveInitiation returns the sender, if it got far enough to know. cookie is nil unless it came as a knock.
func (m *Mesh) receiveInitiation(now time.Time, from arrival, cookie *handshake.Cookie, packet []byte) (Key, error) {
	if m.closing {
		return Key{}, nil
	}
	mac, err := handshake.Screen(m.static.Public, packet)
	if err != nil {
		return Key{}, m.turnAway(now, from.way, mac, err)
	}
	if r := m.door.known[mac]; r != nil {
		// A reply code may be pasted again after its first try came to nothing.
		if retry := from == (arrival{}) && r.responder == nil && m.sessions[r.id] == nil; !retry {
			return r.key, r.repeat(now, from)
		}
	}
	if !m.affords(now, from.way, cookie, mac) {
		return Key{}, nil
	}
	responder, err := handshake.Read(m.static, packet)
	if err != nil {
		return Key{}, err
	}
	request, key := responder.Request, Key(responder.Peer)
	offer, err := punch.ParseOffer(request.Offer)
	if err != nil || key == m.Key() {
		return Key{}, handshake.ErrMalformed
	}
	r := &Request{
		Key: key, Hello: request.Data, Addr: from.way.addr, Local: from.way.addressed() && m.onLink(from.way.addr.Addr()),
		m: m, key: key, responder: responder, offer: offer, arrivals: []arrival{from}, id: responder.ID,
	}
	if m.sessions[r.id] != nil {
		return key, r.repeat(now, from) // a flood has pushed it out of known
	}
	if p := m.peers[key]; p != nil && p.hasOutlived(now, request.Serial) {
		return key, handshake.ErrReplayed
	}
	if err = m.mismatch(ProtocolVersion, request.App, request.Rules); err != nil {
		r.refuse(handshake.Mismatched, 0, "")
		return key, err
	}
	if !request.Purpose.Asks() {
		if !m.welcomesMember(now, key, request, from) {
			return key, nil
		}
		err = r.admit(now, nil)
	} else {
		select {
		case m.door.requests <- r:
		default:
			m.stats.Overflow++
			return key, nil
		}
	}
	m.door.remember(mac, r)
	return key, err
}

// turnAway answers an initiation that cannot be read, if its sender could use the reason.
func (m *Mesh) turnAway(now time.Time, w way, mac handshake.Mac, err error) error {
	notice := handshake.Notice{Kind: handshake.NoticeWrongKey, Version: ProtocolVersion, Echo: mac}
	if version, ok := errors.AsType[handshake.VersionError](err); ok {
		notice.Kind, err = handshake.NoticeVersion, m.mismatch(int(version), "", "")
	} else if !errors.Is(err, handshake.ErrWrongKey) {
		return err
	}
	if m.allow(now, m.door.answers) {
		m.send(w, notice.Append(m.packet[:0]))
	}
	return err
}

// repeat handles another copy of the request's initiation: its sender has not had the answer.
func (r *Request) repeat(now time.Time, from arrival) error {
	const mostArrivals = 4
	m := r.m
	switch p := m.sessions[r.id]; {
	case p != nil && p.key == r.key && p.response != nil:
		if m.allow(now, m.door.answers) {
			p.respond(now, from)
		}
	case p == nil && r.responder != nil:
		if len(r.arrivals) < mostArrivals && !slices.Contains(r.arrivals, from) {
			r.arrivals = append(r.arrivals, from)
		}
	case r.refusal != nil:
		if m.allow(now, m.door.answers) {
			m.send(from.way, r.refusal)
		}
	default:
		return handshake.ErrReplayed
	}
	return nil
}
