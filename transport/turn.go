package transport

import (
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/transport/internal/relay"
)

func (m *Mesh) newRelays() *relay.Pool {
	return relay.NewPool(relay.Owner{
		Network: m.config.Network, Bind: m.config.Bind, Log: m.log, Lock: &m.mu,
		Send: func(message []byte, to netip.AddrPort) { m.main.write(message, to, 0) },
		Receive: func(now time.Time, at *relay.Allocation, from netip.AddrPort, packet []byte) {
			m.receive(now, way{allocation: at, addr: from}, packet)
		},
		Wake: func() {
			m.relaysDue = time.Now()
			m.wakeAt(m.relaysDue)
		},
	})
}

func relayServers(servers []TURNServer) (converted []relay.Server) {
	for _, s := range servers {
		converted = append(converted, relay.Server(s))
	}
	return converted
}

// keepRelays does all that is due for TURN, and tells the peers if the relay addresses have changed.
func (m *Mesh) keepRelays(now time.Time) {
	if m.closing {
		return
	}
	var closed []*relay.Allocation
	m.relaysDue, closed = m.relays.Poll(now)
	m.wakeAt(m.relaysDue)
	for _, a := range closed {
		for _, p := range m.all {
			for _, r := range slices.Clone(p.routes) {
				if r.way.allocation == a {
					r.remove()
					p.wakeAt(now)
				}
			}
		}
	}
	addrs := m.relays.Addrs()
	if slices.Equal(addrs, m.self.relays) {
		return
	}
	m.self.relays = addrs
	for _, a := range m.attempts {
		a.stale = true
	}
	for _, p := range m.all {
		if p.session != nil {
			p.permit(now)
			p.offerChanged, p.sweeps = true, backoff{}
			p.wakeAt(now)
		}
	}
}

// permit lets the peer's packets in at this mesh's relay addresses.
func (p *peer) permit(now time.Time) {
	p.m.relays.Permit(now, p.theirs.Relays, slices.Concat([]netip.AddrPort{p.public.Public}, p.theirs.Addrs))
}
