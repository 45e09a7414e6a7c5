package netio

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"
)

var anyLoopbackPort = netip.MustParseAddrPort("127.0.0.1:0")

func listenUDP(t *testing.T, local netip.AddrPort, o UDPOptions) UDPConn {
	t.Helper()
	conn, err := Of(Handle{}).ListenUDP(local, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	return conn
}

func TestDatagramsCostNoAllocation(t *testing.T) {
	conn, buf := listenUDP(t, anyLoopbackPort, UDPOptions{}), make([]byte, 32)
	allocations := testing.AllocsPerRun(100, func() {
		if err := conn.WriteTo(buf, conn.LocalAddr()); err != nil {
			t.Fatal(err)
		}
		if n, from, err := conn.ReadFrom(buf); n != 32 || from != conn.LocalAddr() {
			t.Fatal(n, from, err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for a write and a read", allocations)
	}
}

func TestReadsOutliveICMPErrors(t *testing.T) {
	reads := 0
	err := readPastICMP(func() error {
		if reads++; reads > 1000 {
			return nil
		}
		return &net.OpError{Op: "read", Err: os.NewSyscallError("recvfrom", icmpErrnos[reads%len(icmpErrnos)])}
	})
	if err != nil || reads != 1001 {
		t.Errorf("gave up after %d reads: %v", reads, err)
	}
	if err := readPastICMP(func() error { return net.ErrClosed }); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a closed socket gave %v", err)
	}
}

func TestBusyPortIsNamedAndSharedPortIsNot(t *testing.T) {
	first := listenUDP(t, anyLoopbackPort, UDPOptions{Shared: true})
	listenUDP(t, first.LocalAddr(), UDPOptions{Shared: true})
	if _, err := Of(Handle{}).ListenUDP(first.LocalAddr(), UDPOptions{}); !errors.Is(err, ErrAddrInUse) {
		t.Errorf("got %v", err)
	}
}

func TestStreamHalfClosesAndClosedPortRefuses(t *testing.T) {
	l, err := Of(Handle{}).ListenTCP(anyLoopbackPort)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if conn, err := l.Accept(); err == nil {
			data, _ := io.ReadAll(conn)
			_, _ = conn.Write(data)
			conn.Close()
		}
	}()
	conn, err := Dial(t.Context(), Handle{}, l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "hello")
	_ = conn.CloseWrite()
	if echo, err := io.ReadAll(conn); string(echo) != "hello" {
		t.Errorf("echo %q, %v", echo, err)
	}
	l.Close()
	if _, err := Dial(t.Context(), Handle{}, l.Addr().String()); !errors.Is(err, ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestServesSeesAnOpenPort(t *testing.T) {
	l, err := Of(Handle{}).ListenTCP(anyLoopbackPort)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	conn := listenUDP(t, anyLoopbackPort, UDPOptions{Shared: true})
	if tcp, udp := Of(Handle{}).ServesTCP(AddrPort(l.Addr())), Of(Handle{}).ServesUDP(conn.LocalAddr()); !tcp || !udp {
		t.Errorf("TCP %v, UDP %v", tcp, udp)
	}
}

func TestAddressClasses(t *testing.T) {
	for addr, want := range map[string]bool{
		"203.0.113.9": true, "2001:db8::1": true, "::ffff:10.0.0.1": false, "100.64.0.1": false, "100.128.0.1": true,
		"fd00::1": false, "169.254.1.1": false, "127.0.0.1": false, "224.0.0.251": false, "0.0.0.0": false,
	} {
		if IsPublic(netip.MustParseAddr(addr)) != want {
			t.Errorf("IsPublic(%s) is not %v", addr, want)
		}
	}
	for subnet, want := range map[string]string{"10.1.2.3/12": "10.15.255.255", "192.168.1.2/24": "192.168.1.255", "10.0.0.1/31": "invalid IP"} {
		if got, _ := BroadcastAddr(netip.MustParsePrefix(subnet)); got.String() != want {
			t.Errorf("the broadcast address of %s is %v, not %s", subnet, got, want)
		}
	}
}
