package netio

import (
	"net/netip"
	"slices"
	"testing"
	"time"
)

func TestAliasesAreTheOtherAddressesOfTheRoutedNetwork(t *testing.T) {
	p, a := netip.MustParsePrefix, netip.MustParseAddr
	got := Aliases([]Interface{
		{Index: 1, Name: "docker0", Addrs: []netip.Prefix{p("172.17.0.1/16")}},
		{Index: 2, Name: "wlan0", Addrs: []netip.Prefix{p("192.168.1.9/24")}},
		{
			Index: 3, Name: "eth0", Sources: []netip.Addr{a("192.168.1.2"), a("2001:db8::b")},
			Addrs: []netip.Prefix{p("192.168.1.2/24"), p("2001:db8::a/64"), p("2001:db8::b/64"), p("fe80::1/64")},
		},
	})
	if want := []netip.Addr{a("192.168.1.9"), a("2001:db8::a")}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnswerLeavesFromTheAliasThatWasAsked(t *testing.T) {
	usual, alias := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2")
	listen := func(at netip.Addr) UDPConn {
		c, err := system{}.ListenUDP(netip.AddrPortFrom(at, 0), UDPOptions{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { c.Close() })
		_ = c.SetReadDeadline(time.Now().Add(time.Minute))
		return c
	}
	server, client, buf := listen(netip.Addr{}), listen(usual), make([]byte, 8)
	AnswerFrom(server, []netip.Addr{alias})
	for _, at := range []netip.Addr{alias, usual} {
		to := netip.AddrPortFrom(at, server.LocalAddr().Port())
		_ = client.WriteTo(buf[:1], to)
		_, from, _ := server.ReadFrom(buf)
		_ = WriteSegments(server, buf, 4, from)
		for range 2 {
			if _, from, err := client.ReadFrom(buf); from != to {
				t.Fatalf("asked at %v, answered from %v: %v", to, from, err)
			}
		}
	}
}

func TestAnsweringFromAnAliasDoesNotAllocate(t *testing.T) {
	c, err := system{}.ListenUDP(AnyPort(0), UDPOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	usual := netip.MustParseAddr("127.0.0.1")
	AnswerFrom(c, []netip.Addr{usual})
	to, buf := netip.AddrPortFrom(usual, c.LocalAddr().Port()), make([]byte, 8)
	if n := testing.AllocsPerRun(20, func() {
		if c.WriteTo(buf, to) == nil {
			_, _, _ = c.ReadFrom(buf)
		}
	}); n > 0 {
		t.Errorf("%g allocations a packet", n)
	}
}
