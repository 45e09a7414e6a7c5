package path

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/relay"
)

// A world is tables on public addresses, and the packets between them. It jumps from deadline to deadline.
type world struct {
	t      *testing.T
	now    time.Time
	nodes  []*node
	flying []flight
	// delay is the one-way time, or negative where packets are lost.
	delay func(from, to *node) time.Duration
}

type node struct {
	*Table
	static handshake.Static
	addr   netip.AddrPort
	asked  []Action // without their packets
}

type flight struct {
	at       time.Time
	from, to *node
	packet   []byte
}

const hop = 20 * time.Millisecond

func newWorld(t *testing.T, nodes int) *world {
	w := &world{t: t, now: time.Unix(1e9, 0), delay: func(_, _ *node) time.Duration { return hop }}
	for i := range nodes {
		n := &node{static: handshake.NewStatic(), addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{203, 0, 113, byte(i + 1)}), 9)}
		n.Table = NewTable(w.now, Config{Key: n.static.Public, Port: 9, Timeout: 10 * time.Second, AllocationFor: func(netip.AddrPort, bool) Allocation { return nil }})
		n.Local.SetInterfaces(w.now, []netio.Interface{{Name: "eth0", Addrs: []netip.Prefix{netip.PrefixFrom(n.addr.Addr(), 32)}}})
		w.nodes = append(w.nodes, n)
	}
	return w
}

// link makes a session as if a's initiation had come from its address, and b's response gone back.
func (w *world) link(a, b *node) (atA, atB *Finder) {
	w.t.Helper()
	initiator, _ := handshake.Initiate(a.static, b.static.Public, handshake.Request{})
	responder, _ := handshake.Read(b.static, initiator.Packet)
	ours, admission := a.Local.Offer(), Admission{Arrival: Arrival{UDP(b.addr), handshake.KnockSize}}
	ours.Serial = 1
	atA, atB = a.Add(w.now, b.static.Public, Role{}), b.Add(w.now, a.static.Public, Role{})
	err := atB.Accept(w.now, ours, []Arrival{{UDP(a.addr), handshake.KnockSize}}, false, func(o punch.Offer) (*handshake.Session, []byte, error) {
		session, response, err := responder.Respond(handshake.Reply{})
		admission.Session, _, _ = initiator.Finish(response)
		admission.Offer = o
		return session, response, err
	})
	if err != nil {
		w.t.Fatal(err)
	}
	atA.Connect(w.now, admission)
	atA.Advance(w.now, Quality{})
	atB.Advance(w.now, Quality{})
	return atA, atB
}

// run passes the time. Each link sends data on its active path every 20 ms.
func (w *world) run(d time.Duration) {
	for end, data := w.now.Add(d), w.now; w.now.Before(end); {
		sending := !w.now.Before(data)
		if sending {
			data = w.now.Add(20 * time.Millisecond)
		}
		next := data
		for len(w.flying) > 0 && !w.flying[0].at.After(w.now) {
			f := w.flying[0]
			w.flying = w.flying[1:]
			w.receive(f.to, UDP(f.from.addr), f.packet)
		}
		for _, n := range w.nodes {
			w.advance(n, sending)
			if due := n.Deadline(); !due.IsZero() && due.Before(next) {
				next = due
			}
		}
		if len(w.flying) > 0 && w.flying[0].at.Before(next) {
			next = w.flying[0].at
		}
		if next.After(w.now) {
			w.now = next
		}
	}
}

func (w *world) advance(n *node, sending bool) {
	n.Advance(w.now)
	for _, f := range n.finders {
		if due := f.Deadline(); !due.IsZero() && !due.After(w.now) {
			f.Advance(w.now, Quality{})
		}
		if sending && f.Active() != nil {
			n.Send(f.Active().Endpoint(), []byte{0xE0})
		}
	}
	n.Drain(func(a Action) {
		i := slices.IndexFunc(w.nodes, func(to *node) bool { return to.addr == a.To.Addr })
		if a.Op == Send && a.TTL == 0 && i >= 0 && w.delay(n, w.nodes[i]) >= 0 {
			w.flying = append(w.flying, flight{w.now.Add(w.delay(n, w.nodes[i])), n, w.nodes[i], bytes.Clone(a.Packet)})
		}
		a.Packet = nil
		n.asked = append(n.asked, a)
	})
	slices.SortStableFunc(w.flying, func(a, b flight) int { return a.at.Compare(b.at) })
}

func (w *world) receive(n *node, from Endpoint, packet []byte) {
	switch packet[0] {
	case handshake.TypeControl:
		if f, err := n.ReceiveControl(w.now, from, packet); err == nil {
			f.Advance(w.now, Quality{})
		}
	case relay.TypeForward, relay.TypeForwarded:
		if from, packet, _ := n.ReceiveFrame(w.now, from, packet); packet != nil {
			w.receive(n, from, packet)
		}
	case 0xE0:
		if p := n.Source(from); p != nil {
			p.Received(w.now, len(packet))
		}
	}
}

// between sets the delay of one pair, in both directions.
func (w *world) between(a, b *node, d time.Duration) {
	others := w.delay
	w.delay = func(from, to *node) time.Duration {
		if from == a && to == b || from == b && to == a {
			return d
		}
		return others(from, to)
	}
}

func (w *world) expect(want Kind, finders ...*Finder) {
	w.t.Helper()
	for i, f := range finders {
		got := None
		if f.Active() != nil && !f.Searching() {
			got = f.Active().Kind()
		}
		if got != want {
			w.t.Fatalf("end %d is on a path of kind %v, want %v", i, got, want)
		}
	}
}

// triangle links three nodes, and returns the two ends of the first pair.
func triangle(t *testing.T) (w *world, ab, ba *Finder) {
	w = newWorld(t, 3)
	ab, ba = w.link(w.nodes[0], w.nodes[1])
	w.link(w.nodes[0], w.nodes[2])
	w.link(w.nodes[1], w.nodes[2])
	w.run(time.Second)
	w.expect(Direct, ab, ba)
	return w, ab, ba
}
