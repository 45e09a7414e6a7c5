package relay

import (
	"bytes"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/pion/stun/v4"
)

var (
	relayed = netip.MustParseAddrPort("203.0.113.2:50000")
	friend  = netip.MustParseAddrPort("198.51.100.7:49094")
)

// A bench plays the server's part by hand.
type bench struct {
	*Client
	now  time.Time
	last []byte // what the client sent last
}

func newBench(stream bool) *bench {
	b := &bench{now: time.Unix(1, 0)}
	b.Client = NewClient(b.now, Credentials{"old", "secret"}, stream, func(m []byte) { b.last = bytes.Clone(m) })
	return b
}

func (b *bench) request() *stun.Message {
	m := &stun.Message{Raw: b.last}
	if err := m.Decode(); err != nil {
		panic(err)
	}
	return m
}

func (b *bench) response(class stun.MessageClass, attributes ...stun.Setter) []byte {
	r := b.request()
	return stun.MustBuild(append([]stun.Setter{stun.NewTransactionIDSetter(r.TransactionID), stun.NewType(r.Type.Method, class)}, attributes...)...).Raw
}

func (b *bench) refuse(code stun.ErrorCode) {
	b.Handle(b.now, b.response(stun.ClassErrorResponse, code, stun.NewRealm("realm"), stun.NewNonce("nonce")))
}

func (b *bench) address() stun.Setter {
	address := stun.MustBuild(stun.NewTransactionIDSetter(b.request().TransactionID), peerAddress(relayed)).Attributes[0]
	address.Type = stun.AttrXORRelayedAddress
	return address
}

func signature(password string) stun.Setter {
	return stun.NewLongTermIntegrity("old", "realm", password)
}

func (b *bench) grant(password string) []byte {
	return b.response(stun.ClassSuccessResponse, b.address(), signature(password))
}

func allocated(stream bool) *bench {
	b := newBench(stream)
	b.refuse(stun.CodeUnauthorized)
	b.Handle(b.now, b.grant("secret"))
	return b
}

func TestGrantNeedsTheRightSignatureAndLeavesItsNeighbourAlone(t *testing.T) {
	b := newBench(false)
	b.refuse(stun.CodeUnauthorized)
	if b.Handle(b.now, b.grant("guess")); b.Relayed().IsValid() {
		t.Fatal("a forged grant was believed")
	}
	grant, next := b.grant("secret"), strings.Repeat("next", 20)
	stream := append(bytes.Clone(grant), next...)
	if b.Handle(b.now, stream[:len(grant)]); b.Relayed() != relayed || string(stream[len(grant):]) != next {
		t.Errorf("granted %v, and the next message became %q", b.Relayed(), stream[len(grant):])
	}
}

func TestNoUnsignedSuccessIsBelieved(t *testing.T) {
	for name, forge := range map[string]func(*bench) []byte{
		"before the challenge": func(b *bench) []byte { return b.response(stun.ClassSuccessResponse, b.address()) },
		"after it": func(b *bench) []byte {
			b.refuse(stun.CodeUnauthorized)
			return b.response(stun.ClassSuccessResponse, b.address())
		},
		"with the address after the signature": func(b *bench) []byte {
			b.refuse(stun.CodeUnauthorized)
			return b.response(stun.ClassSuccessResponse, signature("secret"), b.address())
		},
	} {
		for _, stream := range []bool{false, true} {
			b := newBench(stream)
			b.Handle(b.now, forge(b))
			for next := b.now; !next.IsZero() && !b.Relayed().IsValid(); {
				next = b.Poll(next)
			}
			if b.Relayed().IsValid() || !errors.As(b.Err(), new(*Refusal)) {
				t.Errorf("%s, stream %t: granted %v, with error %v", name, stream, b.Relayed(), b.Err())
			}
		}
	}
	b := allocated(false)
	b.Send(b.now, friend, []byte("hello"))
	b.last = b.requests[0].message.Raw
	if b.Handle(b.now, b.response(stun.ClassSuccessResponse)); b.peers[friend].bound {
		t.Error("an unsigned answer bound a channel")
	}
	b.Poll(b.now.Add(refreshEvery))
	if _, _, mine := b.Handle(b.now, b.response(stun.ClassSuccessResponse)); mine {
		t.Error("an unsigned answer counted as a sign of life")
	}
}

func TestServerWithOnlyIPv6IsAskedForThat(t *testing.T) {
	b := newBench(false)
	b.refuse(stun.CodeUnauthorized)
	b.refuse(stun.CodeAddrFamilyNotSupported)
	if family, _ := b.request().Get(stun.AttrRequestedAddressFamily); len(family) != 4 || family[0] != 2 || b.Err() != nil {
		t.Errorf("asked for family %v: %v", family, b.Err())
	}
	if b.refuse(stun.CodeAddrFamilyNotSupported); b.Err() == nil {
		t.Error("it goes on asking")
	}
}

func TestWrongPasswordFailsWithTheServersCode(t *testing.T) {
	b := newBench(false)
	b.refuse(stun.CodeUnauthorized)
	b.refuse(stun.CodeUnauthorized)
	if err := b.Err(); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("got %v", err)
	}
}

func TestExpiredCredentialsGiveWayToTheNext(t *testing.T) {
	b := allocated(false)
	b.SetCredentials(Credentials{"new", "secret"})
	b.Poll(b.now.Add(refreshEvery))
	before, _ := b.request().Get(stun.AttrUsername)
	b.refuse(stun.CodeUnauthorized)
	if after, _ := b.request().Get(stun.AttrUsername); string(before) != "old" || string(after) != "new" || b.Err() != nil {
		t.Errorf("refreshed as %s, then as %s: %v", before, after, b.Err())
	}
}

func TestSilentServerFailsTheAllocation(t *testing.T) {
	b := allocated(false)
	for next := b.Poll(b.now); b.Err() == nil; next = b.Poll(next) {
		if next.IsZero() || next.Sub(b.now) > 15*time.Second {
			t.Fatalf("still waiting at %v", next)
		}
	}
	if !errors.Is(b.Err(), ErrSilent) {
		t.Errorf("got %v", b.Err())
	}
}

func TestAFullTableGivesUpOnlyAnIdleAddress(t *testing.T) {
	b := allocated(false)
	visitor := func(i int) netip.AddrPort { return netip.AddrPortFrom(friend.Addr(), uint16(1+i)) }
	for i := range maxPeers {
		b.Send(b.now.Add(time.Duration(i)), visitor(i), []byte("hello"))
	}
	if b.Send(b.now.Add(time.Second), friend, []byte("hello")) {
		t.Fatal("an address in use was displaced")
	}
	later := b.now.Add(2 * spareAfter)
	b.Send(later, visitor(0), []byte("hello"))
	if !b.Send(later, friend, []byte("hello")) || len(b.peers) != maxPeers || b.peers[visitor(0)] == nil || b.peers[visitor(1)] != nil {
		t.Errorf("the newcomer did not take the idlest address's place among %d", len(b.peers))
	}
}

func TestOverheadCoversAFrameInAnIndication(t *testing.T) {
	b := allocated(false)
	b.relayed = netip.MustParseAddrPort("[2001:db8::1]:1")
	b.Send(b.now, b.relayed, AppendFrame(nil, TypeForward, Tag{}, make([]byte, 100)))
	if added := len(b.last) - 100; added > Overhead || added < 48 {
		t.Errorf("relaying adds %d bytes", added)
	}
}

func FuzzServerMessage(f *testing.F) {
	f.Add([]byte("\x40\x00\x00\x02hi\x00\x00"))
	f.Add(stun.MustBuild(stun.NewType(stun.MethodData, stun.ClassIndication), peerAddress(friend), stun.RawAttribute{Type: stun.AttrData, Value: []byte("hi")}).Raw)
	f.Add(newBench(false).grant("secret"))
	f.Add(newBench(false).response(stun.ClassErrorResponse, stun.CodeStaleNonce, stun.NewNonce("n")))
	f.Add(AppendFrame(nil, TypeForwarded, Tag{1}, []byte("hi")))
	f.Fuzz(func(t *testing.T, input []byte) {
		if tag, packet, ok := ParseFrame(input); ok && !bytes.Equal(AppendFrame(nil, input[0], tag, packet), input) {
			t.Error("the frame does not encode as it was read")
		}
		for _, b := range []*bench{newBench(false), allocated(true)} {
			b.Send(b.now, friend, []byte("hello"))
			message := bytes.Clone(input)
			if len(message) >= 20 { // make it the answer to a request
				copy(message[8:], b.requests[0].message.TransactionID[:])
			}
			if _, packet, _ := b.Handle(b.now, message); len(packet) > len(message) {
				t.Errorf("%d bytes came out of %d", len(packet), len(message))
			}
			b.Poll(b.now.Add(time.Minute))
		}
	})
}
