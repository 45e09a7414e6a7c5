package relay

import (
	"net"
	"net/netip"
	"testing"

	"github.com/muster/muster/internal/netio"
)

// The tests in this file open no socket.

var client = &net.UDPAddr{IP: net.ParseIP("198.51.100.7"), Port: 4000}

func relayWithOneAllocation() (*Relay, *socket) {
	own := netip.MustParseAddr("203.0.113.2")
	r := newRelay(Config{Own: []netip.Addr{own}, Ports: Ports{50000, 50010}, Counters: &Counters{}})
	s := &socket{public: netip.AddrPortFrom(own, 50001), inside: netip.MustParseAddrPort("10.0.0.2:50001")}
	r.users[userOf(client)], r.ports[50001] = s, s
	return r, s
}

func TestPermissionIsOnlyForPublicAddresses(t *testing.T) {
	r, _ := relayWithOneAllocation()
	for want, peers := range map[bool][]string{
		true: {"198.51.100.1", "::ffff:198.51.100.1", "203.0.113.2", "2001:db8::1"},
		false: {
			"127.0.0.1", "127.255.0.9", "::1", "::ffff:127.0.0.1", "::127.0.0.1", "0.0.0.0", "0.1.2.3", "::",
			"10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.1.1", "::ffff:10.0.0.1", "100.64.0.1", "fc00::1", "fd12::1", "fec0::1",
			"169.254.0.1", "169.254.255.255", "::ffff:169.254.0.1", "fe80::1",
			"224.0.0.251", "ff02::1", "255.255.255.255", "240.0.0.1", "192.0.0.8", "198.18.0.1",
			"64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1", "not an address",
		},
	} {
		for _, peer := range peers {
			if got := r.permit(client, net.ParseIP(peer)); got != want {
				t.Errorf("permit(%s) = %t, want %t", peer, got, want)
			}
		}
	}
}

func TestPermissionsOfOneAllocationAreCapped(t *testing.T) {
	r, _ := relayWithOneAllocation()
	peer := net.ParseIP("198.51.100.1")
	events := r.events()
	for range maxGrants {
		events.OnPermissionCreated(nil, nil, "", userOf(client), "", nil, peer)
	}
	if r.permit(client, peer) {
		t.Error("a permission past the limit is granted")
	}
	if events.OnPermissionDeleted(nil, nil, "", userOf(client), "", nil, peer); !r.permit(client, peer) {
		t.Error("a permission is refused after another has expired")
	}
}

func TestOwnAddressLeadsOnlyToRelayPorts(t *testing.T) {
	r, s := relayWithOneAllocation()
	if to, ok := r.route(s.public); !ok || to != s.inside || r.origin(to) != s.public {
		t.Errorf("another allocation is reached at %v (%t), want %v and back", to, ok, s.inside)
	}
	for port, want := range map[uint16]bool{53: false, 3478: false, 49999: false, 50002: true, 50011: false} {
		if _, got := r.route(netip.AddrPortFrom(s.public.Addr(), port)); got != want {
			t.Errorf("port %d of the server itself: allowed = %t, want %t", port, got, want)
		}
	}
}

func TestVirtualRelayReachesOnlyVirtualAddresses(t *testing.T) {
	r, _ := relayWithOneAllocation()
	r.config.Virtual = NewVirtualIP()
	if !r.permit(client, NewVirtualIP().AsSlice()) || r.permit(client, net.ParseIP("198.51.100.1")) {
		t.Error("it permits the wrong kind")
	}
}

func FuzzDeliver(f *testing.F) {
	f.Add([]byte("\xc3\x51\xf0\x01\x02\x03\x00\x09hello"))
	f.Add([]byte(`{"data":"aGk="}`))
	f.Fuzz(func(t *testing.T, envelope []byte) {
		r, s := relayWithOneAllocation()
		conn := newVirtualConn(r, s.public)
		s.conn = conn
		if r.Deliver(envelope); len(conn.arrived) > 0 && !netio.VirtualRange.Contains((<-conn.arrived).from.Addr()) {
			t.Error("a packet came from an address that is not virtual")
		}
	})
}
