package program

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"testing"
)

func TestSystemTellsListenersFromConnections(t *testing.T) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	server, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for _, to := range []net.Addr{l.Addr(), server.LocalAddr()} {
		client, err := net.Dial(to.Network(), to.String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
	}
	pid := int32(os.Getpid())
	got, err := System{}.Sockets(pid)
	tcp, udp := Socket{PID: pid, Addr: l.Addr().(*net.TCPAddr).AddrPort()}, Socket{PID: pid, UDP: true, Addr: server.LocalAddr().(*net.UDPAddr).AddrPort()}
	// Wine lists a listener, but under no process.
	if all, _ := (System{}).Sockets(0); runtime.GOOS == "windows" && slices.Contains(all, Socket{Addr: tcp.Addr}) {
		got = append(got, tcp)
	}
	// Windows does not say whom a UDP socket is connected to.
	client := runtime.GOOS == "windows" || slices.ContainsFunc(got, func(s Socket) bool { return s.Peer == udp.Addr })
	if len(got) != 3 || !client || !slices.Contains(got, tcp) || !slices.Contains(got, udp) {
		t.Errorf("got %v, want %v, %v and its client: %v", got, tcp, udp, err)
	}
	if p, err := (System{}).Process(pid); !describe(p).Is(os.Args[0]) || p.User == "" {
		t.Errorf("this process is %+v: %v", p, err)
	}
}

func TestPortThatAnotherProgramCouldTakeIsLeftOut(t *testing.T) {
	socket := func(pid int32, at string) Socket {
		return Socket{PID: pid, UDP: true, Addr: netip.MustParseAddrPort(at)}
	}
	own := []Socket{socket(1, "0.0.0.0:1"), socket(1, "[::]:2"), socket(1, "10.0.0.2:3")}
	others := []Socket{socket(2, "127.0.0.1:1"), socket(2, "0.0.0.0:2"), socket(2, "127.0.0.1:3")}
	if got := fmt.Sprint(exclusive(own, slices.Concat(own, others))); got != "[{true [::1]:2 false} {true 10.0.0.2:3 false}]" {
		t.Errorf("got %s", got)
	}
}
