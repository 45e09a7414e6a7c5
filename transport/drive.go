package transport

import (
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/relay"
	"github.com/muster/muster/transport/internal/schedule"
)

// A lock is a mutex whose holder, in letting go, does the output that it has caused. So no packet waits for
// another goroutine to wake, and nobody waits for the lock while a socket is written.
type lock struct {
	sync.Mutex
	release func(*sync.Mutex)
}

func (l *lock) Unlock() { l.release(&l.Mutex) }

// A timer wakes the mesh for the earliest deadline of all its parts.
type timer struct {
	*time.Timer
	// Both count towards the path table's deadline.
	alarm, relays schedule.Alarm
	armed         time.Time // zero if it is not running
}

func (m *Mesh) release(mu *sync.Mutex) {
	m.paths.Drain(m.perform)
	m.timer.alarm.At(m.sockets.deadline())
	if t, due := &m.timer, m.paths.Deadline(); !due.IsZero() && (t.armed.IsZero() || due.Before(t.armed)) {
		t.armed = due
		t.Reset(time.Until(due))
	}
	m.sockets.flush(mu)
}

// perform does what the path table asks.
func (m *Mesh) perform(a path.Action) {
	switch a.Op {
	case path.Send:
		direct := a.To.Socket != 0 && len(a.Packet) > 0 && a.Packet[0] == handshake.TypeControl
		if m.memory.Admits(time.Now(), len(a.Packet), direct) {
			m.send(a.To, a.Packet, a.TTL)
		}
	case path.OpenSocket:
		m.sockets.open(a.To.Socket, m.paths.SocketOpened)
	case path.CloseSocket:
		m.sockets.close(a.To.Socket)
	case path.Permit:
		m.relays.Permit(time.Now(), a.Relays, a.Addrs)
	case path.Recheck:
		m.gatherer.resurvey()
		m.relays.Check(time.Now())
	case path.Renumbered:
		m.relays.Move(time.Now())
		fallthrough
	case path.Changed:
		m.log.Debug("own addresses", "public", m.paths.Local.Offer().Endpoint, "addrs", m.paths.Local.Offer().Addrs)
		m.gatherer.changed.Notify()
		m.timer.alarm.At(time.Now()) // a dial may be waiting for an address
	case path.Returned:
		m.dialer.Returned(time.Now())
	case path.NeedWebRelay:
		m.relays.Demand(time.Now())
	}
}

func (m *Mesh) send(to path.Endpoint, packet []byte, ttl int) {
	sent := true
	switch {
	case to.Socket != 0:
		m.sockets.write(to, packet, ttl)
	case to.Allocation != nil:
		sent = to.Allocation.(*relay.Allocation).Send(time.Now(), to.Addr, packet)
	case to.Mailbox != nil:
		sent = m.signals.post(*to.Mailbox, packet)
	}
	if !sent {
		m.stats.Overflow++
	}
}

// keepTime does whatever falls due.
func (m *Mesh) keepTime() {
	defer m.timer.Stop()
	var peers []*peer
	for {
		select {
		case <-m.life.Done():
			return
		case <-m.timer.C:
		}
		netio.Awake(m.life, m.config.Network)
		m.mu.Lock()
		if now := time.Now(); m.life.Err() == nil {
			m.timer.armed = time.Time{}
			m.paths.Advance(now)
			m.watchSelf(now)
			m.sockets.advance(now)
			m.keepRelays(now)
			m.dialer.Advance(now)
			for _, d := range m.dials {
				d.advance(now)
			}
			peers = append(peers[:0], m.all...)
			for _, p := range peers {
				p.advance(now)
			}
		}
		m.mu.Unlock()
	}
}

// keepRelays does all that is due for TURN, and tells the peers if the relay addresses have changed.
func (m *Mesh) keepRelays(now time.Time) {
	if m.closing || !m.timer.relays.Passed(now, m.timer.relays.Due) {
		return
	}
	m.timer.relays.Clear()
	next, closed := m.relays.Poll(now)
	m.timer.relays.At(next)
	for _, a := range closed {
		m.paths.AllocationClosed(now, a)
	}
	if m.paths.Local.SetRelays(now, m.relays.Addrs()) {
		m.dialer.OfferChanged(now)
	}
}
