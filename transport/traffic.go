package transport

import (
	"bytes"
	"errors"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/link"
	"github.com/muster/muster/transport/internal/punch"
)

func (p *peer) receiveData(now time.Time, r *route, packet []byte) {
	if p.link == nil {
		// The peer has proven this route and we have not: its last probe was lost, or is late.
		const kept = 4
		if len(p.early) < kept {
			p.early = append(p.early, bytes.Clone(packet))
		}
		r.earn(len(packet))
		r.nudge(now)
		return
	}
	if err := p.link.Receive(now, packet); err != nil && p.link.Err() == nil {
		p.m.count(err)
		return
	}
	p.m.hear(now)
	p.heard, r.heard = now, now
	if r != p.active || !p.doubt.IsZero() {
		p.dataBy(now, r, len(packet))
	}
	p.flush(now)
}

func (m *Mesh) receiveControl(now time.Time, w way, packet []byte) error {
	id, ok := handshake.SessionOf(packet)
	if !ok {
		return handshake.ErrMalformed
	}
	p := m.sessions[id]
	if p == nil {
		return handshake.ErrUnauthentic
	}
	message, counter, err := p.session.Open(m.message[:0], packet)
	if err != nil {
		return err
	}
	m.hear(now)
	p.response = nil
	from := arrival{w, len(packet)}
	if probe, err := punch.ParseProbe(message); err == nil {
		p.takeProbe(now, from, probe, counter)
	} else if offer, err := punch.ParseOffer(message); err == nil {
		p.receiveOffer(now, from, offer)
	} else {
		return err
	}
	p.maintain(now)
	return nil
}

// seal returns a control packet, which is good until the mesh's scratch space is next used.
func (p *peer) seal(message []byte) []byte { return p.session.Seal(p.m.packet[:0], message) }

// flush follows every call into the link: it sends, wakes readers and writers, and sets the timer.
func (p *peer) flush(now time.Time) {
	if p.link == nil {
		return
	}
	p.transmit(now)
	p.dispatch()
	switch err := p.link.Err(); {
	case err != nil:
		p.fail(now, p.explain(now, err))
	case p.leaving() && !p.unflushed():
		p.sayGoodbye(now)
	case p.active != nil:
		p.m.wakeAt(p.link.Deadline())
	}
}

// explain puts the end of a link in the caller's terms.
func (p *peer) explain(now time.Time, err error) error {
	if goodbye, ok := errors.AsType[*link.Goodbye](err); ok {
		return &GoodbyeError{printable(goodbye.Reason, MaxReason)}
	}
	if violation, ok := errors.AsType[*link.Violation](err); ok {
		p.shunned = now.Add(shunTime)
		return &ViolationError{violation.Reason}
	}
	return err
}
