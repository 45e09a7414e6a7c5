package admission

import (
	"bytes"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/muster/muster/transport/internal/handshake"
	"github.com/muster/muster/transport/internal/path"
)

var start = time.Unix(1e9, 0)

// A side is the cores of one mesh.
type side struct {
	key    path.Key
	addr   netip.AddrPort
	paths  *path.Table
	gate   *Gate
	dialer *Dialer
}

func newSide(host byte) *side {
	static := handshake.NewStatic()
	s := &side{key: static.Public, addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{203, 0, 113, host}), 9)}
	s.paths = path.NewTable(start, path.Config{Key: s.key, Port: 9})
	s.paths.Local.SetInterfaces(start, nil)
	s.gate = NewGate(Self{Static: static}, s.paths)
	s.dialer = NewDialer(s.gate)
	return s
}

func (s *side) target() Target { return Target{Key: s.key, Addrs: []netip.AddrPort{s.addr}} }

// sent returns the packets that the side has sent since it was last asked.
func (s *side) sent() (sent []path.Action) {
	s.paths.Drain(func(a path.Action) {
		if a.Packet = bytes.Clone(a.Packet); a.Op == path.Send {
			sent = append(sent, a)
		}
	})
	return sent
}

func (s *side) knock(at *side) []byte {
	s.dialer.Start(start, at.target(), Options{Hello: []byte("hello")})
	return s.sent()[0].Packet
}

func TestAdmissionGivesBothSidesOneSession(t *testing.T) {
	guest, host := newSide(1), newSide(2)
	r, fresh, err := host.gate.Receive(start, path.UDP(guest.addr), guest.knock(host))
	if err != nil || !fresh || r.Peer != guest.key || string(r.Data) != "hello" || len(host.sent()) > 0 {
		t.Fatalf("request %+v, fresh: %v, error: %v", r, fresh, err)
	}
	finder := host.paths.Add(start, r.Peer, path.Role{})
	if err := r.Admit(start, finder, handshake.Greeting{Data: []byte("welcome")}); err != nil {
		t.Fatal(err)
	}
	result, err := guest.dialer.Receive(start, path.UDP(host.addr), host.sent()[0].Packet)
	if err != nil || string(result.Reply.Data) != "welcome" || result.Admission().Session.SendKey != finder.Session().ReceiveKey {
		t.Fatalf("result %+v, error: %v", result, err)
	}
	if guest.dialer.Advance(start.Add(time.Second)); len(guest.sent()) > 0 {
		t.Error("the attempt goes on")
	}
}

func TestRepeatedKnockGetsTheSameRefusal(t *testing.T) {
	guest, host := newSide(1), newSide(2)
	knock := guest.knock(host)
	r, _, _ := host.gate.Receive(start, path.UDP(guest.addr), knock)
	host.gate.Remember(r)
	r.Reply(handshake.Reply{Verdict: handshake.Refused})
	_, fresh, err := host.gate.Receive(start, path.UDP(guest.addr), knock)
	if sent := host.sent(); fresh || err != nil || len(sent) != 2 || !bytes.Equal(sent[0].Packet, sent[1].Packet) {
		t.Errorf("fresh: %v, error: %v, and %d answers", fresh, err, len(sent))
	}
}

func TestBusyGateAsksForACookieAndTheDialerBringsIt(t *testing.T) {
	crowd, guest, host := newSide(1), newSide(2), newSide(3)
	for range roster {
		if _, fresh, _ := host.gate.Receive(start, path.UDP(crowd.addr), crowd.knock(host)); !fresh {
			t.Fatal("a full roster does not get in")
		}
	}
	if _, fresh, _ := host.gate.Receive(start, path.UDP(guest.addr), guest.knock(host)); fresh {
		t.Fatal("the limit was not kept")
	}
	if _, err := guest.dialer.Receive(start, path.UDP(host.addr), host.sent()[0].Packet); err != nil {
		t.Fatal(err)
	}
	knock := guest.sent()[0].Packet
	_, stolen, _ := host.gate.Receive(start, path.UDP(crowd.addr), knock)
	if _, fresh, _ := host.gate.Receive(start, path.UDP(guest.addr), knock); !fresh || stolen {
		t.Errorf("the cookie works at its own address: %v, and at another: %v", fresh, stolen)
	}
}

func TestKnockForAnotherKeyIsReported(t *testing.T) {
	guest, host, other := newSide(1), newSide(2), newSide(2)
	a := guest.dialer.Start(start, host.target(), Options{})
	if _, _, err := other.gate.Receive(start, path.UDP(guest.addr), guest.sent()[0].Packet); !errors.Is(err, handshake.ErrWrongKey) {
		t.Fatal(err)
	}
	if r, _ := guest.dialer.Receive(start, path.UDP(host.addr), other.sent()[0].Packet); r.Attempt != nil || !a.WrongKey() {
		t.Errorf("result %+v, wrong key: %v", r, a.WrongKey())
	}
}

func TestHistoryTellsLateInitiationsFromNewOnes(t *testing.T) {
	var h History
	h.Begin(start, handshake.Serial{Instance: 1, Attempt: 5}, 0)
	h.Begin(start, handshake.Serial{Instance: 2, Attempt: 5}, 0)
	for _, c := range []struct {
		serial             handshake.Serial
		after              time.Duration
		outdated, outlived bool
	}{
		{handshake.Serial{Instance: 1, Attempt: 9}, 0, false, true},
		{handshake.Serial{Instance: 2, Attempt: 5}, 0, true, false},
		{handshake.Serial{Instance: 2, Attempt: 5}, time.Minute, true, true},
		{handshake.Serial{Instance: 2, Attempt: 6}, time.Minute, false, false},
		{handshake.Serial{Instance: 3, Attempt: 1}, 0, false, false},
	} {
		if outdated, outlived := h.Outdates(c.serial), h.Outlives(start.Add(c.after), c.serial); outdated != c.outdated || outlived != c.outlived {
			t.Errorf("%+v: outdated: %v, outlived: %v", c, outdated, outlived)
		}
	}
}
