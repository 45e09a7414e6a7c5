package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/transport/internal/admission"
	"github.com/muster/muster/transport/internal/path"

	"github.com/muster/muster/transport/internal/handshake"
)

// DialOptions are the optional parts of [Mesh.Dial].
type DialOptions struct {
	// Hello becomes [Request.Hello]. It holds at most [MaxHello] bytes, and only the dialled key can read it.
	Hello []byte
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

// A dial is a call to Dial that waits for its answer.
type dial struct {
	m         *Mesh
	contact   Contact
	attempt   *admission.Attempt
	replyCode func([]byte)

	done    chan struct{}
	err     error
	welcome []byte
	peer    *peer
	finder  *path.Finder // of peer, when the attempt ended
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
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closing {
		return Welcome{}, ErrClosed
	}
	c.Addrs = slices.Clone(c.Addrs)
	d := &dial{m: m, contact: c, replyCode: o.ReplyCode, done: make(chan struct{})}
	d.attempt = m.dialer.Start(time.Now(), c.target(), admission.Options{Hello: bytes.Clone(o.Hello), Signaled: o.Signaled, ReplyCode: o.ReplyCode != nil})
	m.dials[d.attempt] = d
	d.advance(time.Now())
	if d.awaitAnswer(ctx, o.Leads); d.err == nil {
		d.err = d.awaitLink(ctx)
	}
	if d.err != nil {
		return Welcome{}, d.err
	}
	return Welcome{c.Key, d.welcome}, nil
}

// advance passes on what the attempt has come to by itself.
func (d *dial) advance(now time.Time) {
	if err := d.attempt.Err(); err != nil {
		d.m.endAttempt(d.attempt, fmt.Errorf("could not connect: %s is not a usable key: %w", d.contact.Key, err))
	} else if code := d.attempt.ReplyCode(now); code != nil && d.replyCode != nil {
		go d.replyCode(code)
		d.replyCode = nil
	}
}

// awaitAnswer gives up the lock until the attempt ends, and follows leads meanwhile.
func (d *dial) awaitAnswer(ctx context.Context, leads <-chan Lead) {
	for m, c := d.m, &d.contact; m.dials[d.attempt] != nil; {
		var lead Lead
		m.mu.Unlock()
		select {
		case <-d.done:
		case <-ctx.Done():
		case next, open := <-leads:
			if lead = next; !open {
				leads = nil
			}
		}
		m.mu.Lock()
		switch {
		case m.dials[d.attempt] == nil:
		case ctx.Err() != nil:
			m.endAttempt(d.attempt, m.vantage().unreachable(c.endpoint(), c.Addrs, d.attempt.WrongKey(), ctx.Err()))
		default:
			c.Addrs, c.Hint = m.paths.Local.Targets(slices.Concat(c.Addrs, lead.Addrs)), cmp.Or(lead.Hint, c.Hint)
			d.attempt.Retarget(time.Now(), c.target(), lead.Signaled)
		}
	}
}

// awaitLink gives up the lock until the admitted session has found a path.
func (d *dial) awaitLink(ctx context.Context) error {
	for m, p := d.m, d.peer; ; {
		switch {
		case p.link != nil:
			return nil
		case m.life.Err() != nil:
			return ErrClosed
		case p.finder == nil:
			return cmp.Or(p.err, ErrNoPeer)
		case ctx.Err() != nil:
			err := p.unreachable(ctx.Err())
			if p.finder == d.finder {
				p.fail(time.Now(), err)
			}
			return err
		}
		changed := m.changed.Next()
		m.mu.Unlock()
		wait.SleepOr(ctx, connectTime, changed)
		m.mu.Lock()
	}
}

// endAttempt stops an attempt, and tells the dial or the member that it was for.
func (m *Mesh) endAttempt(a *admission.Attempt, err error) {
	if d := m.dials[a]; d != nil {
		a.Stop()
		delete(m.dials, a)
		d.err = err
		close(d.done)
	} else if p := m.peers[a.Key()]; p.attempt == a {
		if p.stopAttempt(); err != nil {
			p.fail(time.Now(), err)
		}
	}
}

// receiveResult takes a response or a notice, and starts the session if it admits this mesh.
func (m *Mesh) receiveResult(now time.Time, from path.Endpoint, packet []byte) error {
	r, err := m.dialer.Receive(now, from, packet)
	if r.Attempt == nil || m.closing {
		return err
	}
	switch reply := r.Reply; reply.Verdict {
	case handshake.Refused:
		err = &RefusedError{reply.Code, printable(string(reply.Data), MaxReason)}
	case handshake.Mismatched:
		err = cmp.Or(m.config.mismatch(r.Version, reply.App, reply.Rules), error(&RefusedError{}))
	case handshake.Admitted:
		p, d := m.peer(now, r.Attempt.Key()), m.dials[r.Attempt]
		if !p.history.Overrules(r, m.paths.Leads(p.key)) {
			if len(reply.Offer) == 0 {
				return handshake.ErrMalformed
			}
			admitted := r.Admission()
			p.begin(now, reply.Serial, 0, d != nil)
			p.finder.Connect(now, admitted)
			defer p.maintain(now)
		}
		if d != nil {
			d.peer, d.finder, d.welcome = p, p.finder, reply.Data
		}
	}
	m.endAttempt(r.Attempt, err)
	return nil
}
