package transport

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/muster/muster/transport/internal/admission"
	"github.com/muster/muster/transport/internal/path"

	"github.com/muster/muster/transport/internal/handshake"
)

const (
	// requestQueue bounds the requests that wait for Accept. One more is dropped, and its dialler repeats it.
	requestQueue = 64
	// maxPeers leaves room for a full roster, and as many newcomers and leavers again.
	maxPeers = 2 * MaxMembers
)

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

	m       *Mesh
	request *admission.Request
}

// Accept waits for the next [Mesh.Dial] to this mesh. That may come from a current member, who has restarted.
func (m *Mesh) Accept(ctx context.Context) (*Request, error) {
	select {
	case r := <-m.requests:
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
	case r.request.Answered():
		return errors.New("the request has been answered already")
	case m.peers[r.request.Peer] == nil && len(m.peers) >= maxPeers:
		return fmt.Errorf("too many players are connecting: the limit is %d", maxPeers)
	case r.request.Clashes():
		return errors.New("the request clashes with a link that exists")
	}
	return m.peer(time.Now(), r.request.Peer).admit(time.Now(), r.request, welcome)
}

func (p *peer) admit(now time.Time, r *admission.Request, welcome []byte) error {
	// The application and rules are known to match, and leaving them out keeps the response within a knock.
	greeting := handshake.Greeting{Serial: p.m.dialer.Greeting(nil).Serial, Data: welcome}
	if p.m.paths.Leads(p.key) && p.history.Outdates(r.Serial) {
		// This dial crossed the leader's handshake, which both sides keep. It is only owed its welcome.
		r.Reply(handshake.Reply{Greeting: greeting})
		return nil
	}
	p.begin(now, r.Serial, greeting.Serial.Attempt, r.Purpose.Asks())
	if err := r.Admit(now, p.finder, greeting); err != nil {
		p.fail(now, err)
		return err
	}
	p.maintain(now)
	return nil
}

// Refuse turns the dialler away with a [*RefusedError]. The meaning of code is the caller's.
func (r *Request) Refuse(code uint8, reason string) {
	r.m.mu.Lock()
	defer r.m.mu.Unlock()
	if !r.request.Answered() {
		r.request.Reply(handshake.Reply{Verdict: handshake.Refused, Code: code, Greeting: r.m.dialer.Greeting([]byte(printable(reason, MaxReason)))})
	}
}

// mismatch compares another mesh's software with this one's.
func (c *Config) mismatch(protocol int, app, rules string) error {
	switch {
	case protocol != ProtocolVersion:
		return &MismatchError{"protocol", strconv.Itoa(ProtocolVersion), strconv.Itoa(protocol)}
	case app != c.App:
		return &MismatchError{"application", c.App, printable(app, handshake.MaxName)}
	case rules != c.Rules:
		return &MismatchError{"rules", c.Rules, printable(rules, handshake.MaxName)}
	}
	return nil
}

// receiveInitiation returns the sender, if it got far enough to know.
func (m *Mesh) receiveInitiation(now time.Time, from path.Endpoint, packet []byte) (Key, error) {
	if m.closing {
		return Key{}, nil
	}
	r, fresh, err := m.gate.Receive(now, from, packet)
	if version, ok := errors.AsType[handshake.VersionError](err); ok {
		err = m.config.mismatch(int(version), "", "")
	}
	if r == nil {
		return Key{}, err
	}
	switch p, mismatch := m.peers[r.Peer], m.config.mismatch(ProtocolVersion, r.App, r.Rules); {
	case !fresh:
	case p != nil && p.history.Outlives(now, r.Serial):
		err = handshake.ErrReplayed
	case mismatch != nil:
		r.Reply(handshake.Reply{Verdict: handshake.Mismatched, Greeting: m.dialer.Greeting(nil)})
		err = mismatch
	case r.Purpose.Asks():
		select {
		case m.requests <- &Request{r.Peer, r.Data, from.Addr, from.Addressed() && m.gatherer.onLink(from.Addr.Addr()), m, r}:
			m.gate.Remember(r)
		default:
			m.stats.Overflow++
		}
	case p == nil || !p.member || now.Before(p.shunned) || m.dialer.Dialling(p.key):
	case p.history.Outdates(r.Serial):
		err = handshake.ErrReplayed
	case p.attempt != nil && m.paths.Leads(p.key) && !r.Purpose.OneWay():
		p.attempt.Insist(now, from) // both began at once, and the leader's handshake stands
	default:
		m.gate.Remember(r)
		err = p.admit(now, r, nil)
	}
	return r.Peer, err
}
