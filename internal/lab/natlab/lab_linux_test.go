package natlab

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLab(t *testing.T) *Lab {
	t.Helper()
	if err := Available(); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	l := must(New())
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

func socket(t *testing.T, h *Host, address string) *net.UDPConn {
	conn := must(h.ListenUDP(address))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func addressOf(c *net.UDPConn) netip.AddrPort { return c.LocalAddr().(*net.UDPAddr).AddrPort() }

// send returns the source that target sees, or zero if nothing comes within patience.
func send(source, target *net.UDPConn, to netip.AddrPort, patience time.Duration) netip.AddrPort {
	must(source.WriteToUDPAddrPort([]byte("x"), to))
	must(0, target.SetReadDeadline(time.Now().Add(patience)))
	_, from, _ := target.ReadFromUDPAddrPort(make([]byte, 8))
	return from
}

// mapped returns source's address as a server sees it.
func mapped(t *testing.T, source, server *net.UDPConn) netip.AddrPort {
	t.Helper()
	from := send(source, server, addressOf(server), runTimeout)
	if !from.IsValid() {
		t.Fatal("the server heard nothing")
	}
	return from
}

func expect(t *testing.T, what string, arrives bool, source, target *net.UDPConn, to netip.AddrPort) {
	t.Helper()
	patience := 100 * time.Millisecond
	if arrives {
		patience = runTimeout
	}
	if got := send(source, target, to, patience).IsValid(); got != arrives {
		t.Errorf("%s: arrived = %v, want %v", what, got, arrives)
	}
}

func TestKindsMapAndFilter(t *testing.T) {
	l := newLab(t)
	for kind, want := range map[Kind]struct{ stable, otherPort, otherIP, moves bool }{
		Public:         {true, true, true, false},
		FullCone:       {true, true, true, false},
		Restricted:     {true, true, false, false},
		PortRestricted: {true, false, false, false},
		Linux:          {true, false, false, true},
		Symmetric:      {false, false, false, true},
		SymmetricSeq:   {false, false, false, true},
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := must(l.Site(string(kind), SiteOptions{Kind: kind}))
			one, sibling, two := socket(t, l.Server, ServerIP+":0"), socket(t, l.Server, ServerIP+":0"), socket(t, l.Server, ServerIP2+":0")
			a := socket(t, s.Hosts[0], ":2300")
			outer := mapped(t, a, one)
			if outer.Addr() != s.PublicIP() {
				t.Errorf("seen as %v, want %v", outer, s.PublicIP())
			}
			expect(t, "reply", true, one, a, outer)
			expect(t, "other port", want.otherPort, sibling, a, outer)
			expect(t, "other address", want.otherIP, two, a, outer)
			if moved := mapped(t, a, two) != outer; moved != want.moves {
				t.Errorf("after an early packet the mapping moved = %v", moved)
			}
			b := socket(t, s.Hosts[0], ":2301")
			first, second := mapped(t, b, one), mapped(t, b, two)
			if (first == second) != want.stable || kind == SymmetricSeq && second.Port() != first.Port()+1 {
				t.Errorf("mapped to %v and then %v", first, second)
			}
		})
	}
}

func TestBlockedUDPLetsTCPThrough(t *testing.T) {
	l := newLab(t)
	h := must(l.Site("a", SiteOptions{Kind: UDPBlocked})).Hosts[0]
	server := socket(t, l.Server, ServerIP+":0")
	expect(t, "UDP", false, socket(t, h, ":0"), server, addressOf(server))
	door := must(l.Server.ListenTCP(ServerIP + ":80"))
	defer door.Close()
	check(t, must(h.DialTCP(t.Context(), ServerIP+":80")).Close())
}

func TestCarrierHairpinAndIPv6(t *testing.T) {
	l := newLab(t)
	carrier := must(l.Carrier("isp", SiteOptions{Hairpin: true}))
	s := must(l.Site("a", SiteOptions{Kind: FullCone, Hosts: 2, Behind: carrier, IPv6: true}))
	a, b := socket(t, s.Hosts[0], ":0"), socket(t, s.Hosts[1], ":0")
	outer := mapped(t, a, socket(t, l.Server, ServerIP+":0"))
	if outer.Addr() != carrier.WANIP() || !carrierRange.Contains(s.WANIP()) {
		t.Errorf("seen as %v with WAN address %v", outer, s.WANIP())
	}
	expect(t, "hairpin", true, b, a, outer)
	inside, outside := socket(t, s.Hosts[0], "["+s.Hosts[0].IP6.String()+"]:0"), socket(t, l.Server, "["+ServerIP6+"]:0")
	expect(t, "unasked IPv6", false, outside, inside, addressOf(inside))
	expect(t, "IPv6 reply", true, outside, inside, mapped(t, inside, outside))
}

func TestFaults(t *testing.T) {
	l := newLab(t)
	s, other := must(l.Site("a", SiteOptions{Kind: FullCone})), must(l.Site("b", SiteOptions{Kind: Public}))
	a, server := socket(t, s.Hosts[0], ":0"), socket(t, l.Server, ServerIP+":0")
	outer := mapped(t, a, server)
	check(t, s.Flush())
	expect(t, "flushed", false, server, a, outer)
	check(t, s.Cut())
	expect(t, "cut", false, a, server, addressOf(server))
	check(t, s.Restore())
	if fresh := must(s.ChangeAddress()); fresh == outer.Addr() || mapped(t, a, server).Addr() != fresh {
		t.Errorf("the address did not change from %v to %v", outer, fresh)
	}

	b := socket(t, other.Hosts[0], other.PublicIP().String()+":0")
	check(t, l.Block(s, other))
	expect(t, "blocked pair", false, a, b, addressOf(b))
	expect(t, "server while blocked", true, a, server, addressOf(server))
	check(t, l.Unblock(other, s))
	expect(t, "unblocked", true, a, b, addressOf(b))

	const delay = 40 * time.Millisecond
	check(t, s.Impair(Faults{Delay: delay}))
	start := time.Now()
	if mapped(t, a, server); time.Since(start) < delay {
		t.Errorf("the packet took %v, less than its delay", time.Since(start))
	}
}

func TestLANHearsBroadcastAndReachesNothingElse(t *testing.T) {
	hosts := must(newLab(t).LAN("lan", 2))
	a, b := socket(t, hosts[0], ":0"), socket(t, hosts[1], ":2300")
	expect(t, "broadcast", true, a, b, netip.MustParseAddrPort("255.255.255.255:2300"))
	if _, err := a.WriteToUDPAddrPort([]byte("x"), netip.MustParseAddrPort(ServerIP+":9")); err == nil {
		t.Error("a LAN with no gateway has a route to the server")
	}
	if out := must(hosts[0].Run("ip", "-br", "link")); strings.Count(out, "\n") != 2 {
		t.Errorf("a command sees more than lo and eth0:\n%s", out)
	}
}

func TestCoturnAgrees(t *testing.T) {
	l := newLab(t)
	if _, err := l.Coturn(); errors.Is(err, ErrUnavailable) {
		t.Skip(err)
	} else {
		check(t, err)
	}
	out := must(must(l.Site("a", SiteOptions{Kind: Symmetric})).Hosts[0].Run("turnutils_natdiscovery", "-m", ServerIP))
	if !strings.Contains(out, "Address and Port Dependent Mapping") {
		t.Errorf("coturn says:\n%s", out)
	}
}

func TestProcessesEndWhenTheOwnerIsKilled(t *testing.T) {
	if os.Getenv("NATLAB_TEST_OWNER") != "" {
		sleeper := exec.Command("sleep", "600")
		sleeper.Stdout = os.Stdout
		p := must(must(New()).Server.Start(sleeper))
		fmt.Println("started")
		t.Fatal(p.Wait())
	}
	if err := Available(); err != nil {
		t.Skip(err)
	}
	owner := exec.Command(os.Args[0], "-test.run", t.Name())
	owner.Env = append(os.Environ(), "NATLAB_TEST_OWNER=1")
	out := bufio.NewReader(must(owner.StdoutPipe()))
	check(t, owner.Start())
	if line := must(out.ReadString('\n')); line != "started\n" {
		t.Errorf("the owner said %q", line)
	}
	check(t, owner.Process.Kill())
	must(io.ReadAll(out)) // ends only when the sleeper, which shares the pipe, has gone
	if owner.Wait() == nil {
		t.Error("the owner was not killed")
	}
}
