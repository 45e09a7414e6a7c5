package netio_test

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
	"github.com/muster/muster/internal/netio"
)

// These tests hold the real kernel to the contract that simnet implements.

var system = netio.Of(netio.Handle{})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newLab(t *testing.T) *natlab.Lab {
	if err := natlab.Available(); err != nil {
		t.Skip(err)
	}
	lab := must(natlab.New())
	t.Cleanup(func() { lab.Close() })
	return lab
}

func on(t *testing.T, h *natlab.Host, f func() error) {
	t.Helper()
	if err := h.Do(f); err != nil {
		t.Fatal(err)
	}
}

func listenOn(t *testing.T, h *natlab.Host, local netip.AddrPort) (conn netio.UDPConn) {
	t.Helper()
	on(t, h, func() (err error) {
		conn, err = system.ListenUDP(local, netio.UDPOptions{Shared: true})
		return err
	})
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	return conn
}

func ethernet(t *testing.T, h *natlab.Host) (index int) {
	on(t, h, func() error {
		found, _ := netio.OnLink(must(system.Interfaces()), h.IP)
		index = found.Index
		return nil
	})
	return index
}

func TestTTLAppliesToOneDatagramOnADualStackSocket(t *testing.T) {
	lab := newLab(t)
	host := must(lab.Site("a", natlab.SiteOptions{IPv6: true})).Hosts[0]
	client, server := listenOn(t, host, netio.AnyPort(0)), listenOn(t, lab.Server, netio.AnyPort(7))
	for _, ip := range []netip.Addr{lab.Server.IP, lab.Server.IP6} {
		to, buf := netip.AddrPortFrom(ip, 7), make([]byte, 8)
		if err := errors.Join(
			client.WriteWith([]byte("2"), to, netio.WriteOptions{TTL: 2}), client.WriteTo([]byte("usual"), to),
			client.WriteWith([]byte("3"), to, netio.WriteOptions{TTL: 3}),
		); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"usual", "3"} {
			if n, from, err := server.ReadFrom(buf); string(buf[:n]) != want || from.Addr().Is4() != ip.Is4() {
				t.Errorf("at %v: got %q from %v, want %q: %v", ip, buf[:n], from, want, err)
			}
		}
	}
}

func TestBatchServesBothFamiliesOnADualStackSocket(t *testing.T) {
	lab := newLab(t)
	host := must(lab.Site("a", natlab.SiteOptions{IPv6: true})).Hosts[0]
	client, server := listenOn(t, host, netio.AnyPort(0)), netio.NewBatch(listenOn(t, lab.Server, netio.AnyPort(7)), 4)
	for _, ip := range []netip.Addr{lab.Server.IP, lab.Server.IP6} {
		buf := make([]byte, 16)
		if err := client.WriteTo([]byte("too long"), netip.AddrPortFrom(ip, 7)); err != nil {
			t.Fatal(err)
		}
		n, from, err := server.ReadFrom(buf)
		if string(buf[:n]) != "too " || from.Addr().Is4() != ip.Is4() {
			t.Fatalf("at %v: got %q from %v: %v", ip, buf[:n], from, err)
		}
		server.Queue([]byte("an answer"), from)
		server.Flush()
		if n, from, err := client.ReadFrom(buf); string(buf[:n]) != "an answer" || from.Addr() != ip {
			t.Errorf("from %v: got %q from %v: %v", ip, buf[:n], from, err)
		}
	}
}

func TestBroadcastAndMulticastNeedNoRouteAndReachEverySharer(t *testing.T) {
	hosts := must(newLab(t).LAN("lan", 2))
	port, group := netip.MustParseAddrPort("0.0.0.0:5353"), netip.MustParseAddr("224.0.0.251")
	sender := listenOn(t, hosts[0], netip.MustParseAddrPort("0.0.0.0:9"))
	listeners := []netio.UDPConn{listenOn(t, hosts[1], port), listenOn(t, hosts[1], port)}
	out, in := ethernet(t, hosts[0]), ethernet(t, hosts[1])
	for _, l := range append(listeners, listeners...) {
		on(t, hosts[1], func() error { return l.JoinGroup(group, in) })
	}
	for _, to := range []netip.Addr{netio.LimitedBroadcast, group, netip.MustParseAddr("192.168.1.255")} {
		on(t, hosts[0], func() error {
			return sender.WriteWith([]byte("x"), netip.AddrPortFrom(to, 5353), netio.WriteOptions{Interface: out, TTL: 255})
		})
		want := netio.PacketInfo{From: netip.AddrPortFrom(hosts[0].IP, 9), To: to, Interface: in}
		for _, l := range listeners {
			if _, got, err := l.ReadPacket(make([]byte, 8)); got != want {
				t.Errorf("got %+v, want %+v: %v", got, want, err)
			}
		}
	}
	if err := sender.WriteTo([]byte("x"), netip.MustParseAddrPort("203.0.113.2:9")); !errors.Is(err, netio.ErrNoRoute) {
		t.Errorf("sending off a LAN with no gateway gave %v", err)
	}
}

func TestSocketBoundToAGroupLeavesUnicastToOthers(t *testing.T) {
	h := must(newLab(t).LAN("lan", 1))[0]
	serves := func() (tcp, udp bool) {
		at := netip.MustParseAddrPort("127.0.0.1:4445")
		on(t, h, func() error { tcp, udp = system.ServesTCP(at), system.ServesUDP(at); return nil })
		return tcp, udp
	}
	for _, group := range []string{"224.0.2.60:4445", "255.255.255.255:4445", "192.168.1.255:4445"} {
		listenOn(t, h, netip.MustParseAddrPort(group))
	}
	if tcp, udp := serves(); tcp || udp {
		t.Errorf("with only groups bound: TCP %v, UDP %v", tcp, udp)
	}
	listenOn(t, h, netio.AnyPort(4445))
	defer must(h.ListenTCP(":4445")).Close()
	if tcp, udp := serves(); !tcp || !udp {
		t.Errorf("with the wildcard bound: TCP %v, UDP %v", tcp, udp)
	}
}
