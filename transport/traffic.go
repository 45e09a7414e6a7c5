package transport

import (
	"bytes"
	"errors"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/link"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/relay"
)

// receiveDatagram takes whatever a socket has read.
func (m *Mesh) receiveDatagram(now time.Time, from path.Endpoint, packet []byte) {
	switch {
	case !m.paths.Local.InScope(from.Addr.Addr()):
		m.stats.Unauthentic++
	case len(packet) > 0 && packet[0] >= handshake.TypeInitiation:
		m.receive(now, from, packet)
	case m.paths.ReceiveSTUN(now, from, packet):
		m.hear(now)
		m.gatherer.progress.Notify()
	case from.Socket != path.MainSocket || !m.relays.Handle(now, from.Addr, packet):
		m.stats.Malformed++
	}
}

// receive takes one of Muster's own packets.
func (m *Mesh) receive(now time.Time, from path.Endpoint, packet []byte) {
	if len(packet) == 0 || len(packet) > link.MaxDatagram {
		m.stats.Malformed++
		return
	}
	err := handshake.ErrMalformed
	switch kind := packet[0]; {
	case link.IsPacket(packet):
		err = handshake.ErrUnauthentic
		if by := m.paths.Source(from); by != nil {
			err = m.byFinder[by.Finder()].receiveData(now, by, packet)
		}
	case kind == handshake.TypeControl:
		var f *path.Finder
		if f, err = m.paths.ReceiveControl(now, from, packet); err == nil {
			m.hear(now)
			m.byFinder[f].maintain(now)
		}
	case kind == handshake.TypeResponse, kind == handshake.TypeNotice:
		err = m.receiveResult(now, from, packet)
	case kind == handshake.TypeInitiation && !from.Addressed(), kind == handshake.TypeKnock && from.Addressed():
		_, err = m.receiveInitiation(now, from, packet)
	case !from.Addressed():
	case kind == path.TypeOpener && len(packet) == 1:
		m.dialer.ReceiveOpener(now, from)
		return
	case kind == handshake.TypeQuery:
		err = m.gate.ReceiveQuery(now, from, packet)
	case kind == handshake.TypeAnswer:
		err = m.receiveAnswer(now, packet)
	case kind == relay.TypeForward, kind == relay.TypeForwarded:
		if from, packet, err = m.paths.ReceiveFrame(now, from, packet); packet != nil {
			m.receive(now, from, packet)
		}
	}
	m.count(err)
}

func (p *peer) receiveData(now time.Time, by *path.Path, packet []byte) error {
	if p.link == nil {
		const kept = 4
		if len(p.early) < kept {
			p.early = append(p.early, bytes.Clone(packet))
		}
	} else if err := p.link.Receive(now, packet); err != nil && p.link.Err() == nil {
		return err
	} else {
		p.m.hear(now)
	}
	by.Received(now, len(packet))
	p.flush(now)
	return nil
}

// transmit sends all that the link has ready.
func (p *peer) transmit(now time.Time) {
	m := p.m
	m.paths.Drain(m.perform) // a nomination goes before the data that follows it
	for active := p.active(); active != nil; {
		packet := p.link.AppendPacket(m.packet[:0], now)
		if len(packet) == 0 {
			return
		}
		to, wrapped := m.paths.Wrap(active.Endpoint(), packet)
		m.send(to, wrapped, 0)
		p.finder.Sent(now, packet)
	}
}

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
	case p.active() != nil:
		p.m.timer.alarm.At(p.link.Deadline())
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
