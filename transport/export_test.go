package transport

import (
	"time"

	"github.com/muster/muster/transport/internal/admission"
	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/link"
)

// SendFalseAck acknowledges, with the true keys, packets that the peer never sent.
func (m *Mesh) SendFalseAck(to Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, now := m.peers[to], time.Now()
	s := p.finder.Session()
	liar := link.New(link.Config{SendKey: s.SendKey, ReceiveKey: s.ReceiveKey}, now)
	ghost := link.New(link.Config{SendKey: s.ReceiveKey, ReceiveKey: s.SendKey}, now)
	pass := func(from, to *link.Link) (last []byte) {
		for packet := from.AppendPacket(nil, now); len(packet) > 0; packet = from.AppendPacket(nil, now) {
			last, _ = packet, to.Receive(now, packet)
		}
		return last
	}
	// The two run ahead of the true link, and then the liar joins in.
	for i := 0; i < 100; i++ {
		now = now.Add(time.Second)
		pass(ghost, liar)
		if packet := pass(liar, ghost); i > 50 {
			m.paths.Send(p.active().Endpoint(), packet)
		}
	}
}

// SendControl seals any message for a peer, as its path probes are.
func (m *Mesh) SendControl(to Key, message []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[to]; p != nil && p.active() != nil {
		m.paths.Send(p.active().Endpoint(), p.finder.Session().Seal(nil, message))
	}
}

// ForgetInitiations empties the table of those seen, as a long flood would.
func (m *Mesh) ForgetInitiations() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gate = admission.NewGate(admission.Self{Static: handshake.Static{Secret: m.config.Identity.secret, Public: m.Key()}}, m.paths)
}

// Holdings counts what the mesh keeps that others could make grow.
func (m *Mesh) Holdings() (peers, paths, requests, sockets int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.all), m.paths.Len(), m.gate.Remembered(), 1 + len(m.sockets.fresh)
}
