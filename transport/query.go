package transport

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"time"

	"github.com/muster/muster/transport/internal/path"

	"github.com/muster/muster/transport/internal/handshake"
)

// An Answer says who listens at an address. It is not authenticated: only a link proves a key.
type Answer struct {
	Key        Key
	Protocol   int
	App, Rules string
	// Info is what the other mesh gave to [Mesh.SetInfo].
	Info []byte
	RTT  time.Duration
	Addr netip.AddrPort
}

// A query is one packet that awaits an answer. Each repeat has a nonce of its own, so that RTT is exact.
type query struct {
	to      netip.AddrPort
	sent    time.Time
	answers chan<- Answer
}

// SetInfo sets what the mesh tells anyone who queries it: at most [MaxInfo] bytes.
func (m *Mesh) SetInfo(info []byte) error {
	if len(info) > MaxInfo {
		return tooLarge("the public information", len(info), MaxInfo)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gate.Info = bytes.Clone(info)
	return nil
}

// Query pings c's addresses without making a link, and returns the first answer that bears c's key, or any
// key if that is zero. It keeps trying until ctx ends, and then returns an [*UnreachableError].
func (m *Mesh) Query(ctx context.Context, c Contact) (Answer, error) {
	const outstanding = 64 // an answer to an older query than this is ignored
	answers := make(chan Answer, maxContactAddrs)
	var nonces []handshake.Nonce
	forget := func(keep int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for ; len(nonces) > keep; nonces = nonces[1:] {
			delete(m.queries, nonces[0])
		}
	}
	defer forget(0)
	timer := time.NewTimer(0)
	defer timer.Stop()
	wait, wrongKey := 100*time.Millisecond, false
	for {
		select {
		case <-timer.C:
			forget(outstanding)
			nonces = append(nonces, m.ask(c.Addrs, answers)...)
			timer.Reset(wait)
			wait = min(2*wait, time.Second)
		case a := <-answers:
			if c.Key.IsZero() || a.Key == c.Key {
				return a, nil
			}
			wrongKey = true
		case <-ctx.Done():
			m.mu.Lock()
			defer m.mu.Unlock()
			return Answer{}, m.vantage().unreachable(c.endpoint(), c.Addrs, wrongKey, ctx.Err())
		case <-m.life.Done():
			return Answer{}, ErrClosed
		}
	}
}

func (m *Mesh) ask(addrs []netip.AddrPort, answers chan<- Answer) (nonces []handshake.Nonce) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, to := range m.paths.Local.Targets(addrs) {
		var nonce handshake.Nonce
		rand.Read(nonce[:])
		nonces = append(nonces, nonce)
		m.queries[nonce] = &query{to, time.Now(), answers}
		m.send(path.UDP(to), handshake.AppendQuery(nil, nonce), 0)
	}
	return nonces
}

// identify finds out whose a bare address is.
func (m *Mesh) identify(ctx context.Context, c Contact) (Contact, error) {
	m.mu.Lock()
	usable := len(m.paths.Local.Targets(c.Addrs)) > 0
	m.mu.Unlock()
	if !usable {
		return c, errors.New("could not connect: that is this player's own address, or not one that can be dialled from here")
	}
	a, err := m.Query(ctx, c)
	if err != nil {
		return c, err
	}
	return Contact{Key: a.Key, Addrs: []netip.AddrPort{a.Addr}, Hint: hintForwarded}, m.config.mismatch(a.Protocol, a.App, a.Rules)
}

func (m *Mesh) receiveAnswer(now time.Time, packet []byte) error {
	a, err := handshake.ParseAnswer(packet)
	if err != nil {
		return err
	}
	// The nonce says which address was asked. A computer with several may answer from another.
	if q := m.queries[a.Nonce]; q != nil {
		delete(m.queries, a.Nonce)
		app, rules := printable(a.App, handshake.MaxName), printable(a.Rules, handshake.MaxName)
		select {
		case q.answers <- Answer{a.Key, int(a.Version), app, rules, a.Info, now.Sub(q.sent), q.to}:
		default:
			m.stats.Overflow++
		}
	}
	return nil
}
