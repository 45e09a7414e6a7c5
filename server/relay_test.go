package server_test

import (
	"crypto/tls"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/pion/logging"
	"github.com/pion/stun/v4"
	"github.com/pion/turn/v5"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server"
	"github.com/muster/muster/transport/simnet"
)

func (w *world) relayOffer() directory.Relay {
	h := w.host(game("relayed"))
	status, _ := h.Status()
	w.check(h.Remove(w.Context()))
	h.Close()
	return *status.Services.Relay
}

func (w *world) udp(h *simnet.Host) net.PacketConn {
	conn, err := netio.Of(h.Network()).ListenUDP(netio.AnyPort(0), netio.UDPOptions{})
	w.check(err)
	w.Cleanup(func() { conn.Close() })
	return netio.PacketConn(conn)
}

// allocate uses the first of the offer's URLs that matches the scheme and the transport.
func (w *world) allocate(h *simnet.Host, offer directory.Relay, scheme, transport string) (net.PacketConn, error) {
	w.Helper()
	var address string
	for _, u := range offer.URLs {
		if rest, ok := strings.CutPrefix(u, scheme+":"); ok && address == "" && strings.HasSuffix(u, transport) {
			address, _, _ = strings.Cut(rest, "?")
		}
	}
	to, err := netio.Resolve(w.Context(), h.Network(), address)
	w.check(err)
	conn := w.udp(h)
	if transport == "tcp" {
		var stream net.Conn
		stream, err = netio.Of(h.Network()).DialTCP(w.Context(), to[0])
		if w.check(err); scheme == "turns" {
			secure := tls.Client(stream, w.trust)
			w.check(secure.Handshake())
			stream = secure
		}
		conn = turn.NewSTUNConn(stream)
	}
	c, err := turn.NewClient(&turn.ClientConfig{
		TURNServerAddr: to[0].String(), Username: offer.Username, Password: offer.Password, Conn: conn,
		RequestedAddressFamily: turn.RequestedAddressFamilyIPv4, LoggerFactory: &logging.DefaultLoggerFactory{},
	})
	w.check(err)
	w.check(c.Listen())
	w.Cleanup(func() { c.Close(); conn.Close() })
	relayed, err := c.Allocate()
	if err == nil {
		w.Cleanup(func() { relayed.Close() })
	}
	return relayed, err
}

// pair returns two allocations that may send to each other.
func (w *world) pair(scheme, transport string) (a, b net.PacketConn) {
	w.Helper()
	offer := w.relayOffer()
	a, err := w.allocate(w.home(), offer, scheme, transport)
	w.check(err)
	b, err = w.allocate(w.home(), offer, "turn", "udp")
	w.check(err)
	w.passes(b, a, 1)
	return a, b
}

// passes sends n packets of 1,000 bytes at once, and returns how many arrive from the right address.
func (w *world) passes(from, to net.PacketConn, n int) (arrived int) {
	w.Helper()
	b := make([]byte, 1000)
	for range n {
		_, err := from.WriteTo(b, to.LocalAddr())
		w.check(err)
	}
	w.check(to.SetReadDeadline(time.Now().Add(time.Second)))
	for {
		size, source, err := to.ReadFrom(b)
		if err != nil {
			return arrived
		}
		if size == len(b) && source.String() == from.LocalAddr().String() {
			arrived++
		}
	}
}

func TestRelayCarriesPacketsBothWaysOverEachTransport(t *testing.T) {
	for _, way := range [][2]string{{"turn", "udp"}, {"turn", "tcp"}, {"turns", "tcp"}} {
		t.Run(way[0]+" "+way[1], func(t *testing.T) {
			simulate(t, func(w *world) {
				w.secure()
				a, b := w.pair(way[0], way[1])
				for range 3 { // the last is long after the credentials have expired
					if there, back := w.passes(a, b, 5), w.passes(b, a, 5); there != 5 || back != 5 {
						w.Fatalf("%d and %d of 5 packets arrived", there, back)
					}
					time.Sleep(time.Hour)
				}
				w.metric("musterd_relay_allocations 2")
				a.Close()
				time.Sleep(time.Second)
				w.metric("musterd_relay_allocations 1")
			})
		})
	}
}

func TestRelayWorksWhenItsPublicAddressIsOnNoInterface(t *testing.T) {
	public := netip.MustParseAddr("198.51.100.200")
	simulate(t, func(w *world) {
		offer := w.relayOffer()
		if want := "turn:198.51.100.200:3478?transport=udp"; offer.URLs[0] != want {
			w.Fatalf("the offer is %v, want %s", offer.URLs, want)
		}
		offer.URLs = []string{"turn:muster.example:3478?transport=udp"} // as the NAT would translate it
		a, err := w.allocate(w.home(), offer, "turn", "udp")
		w.check(err)
		b, err := w.allocate(w.home(), offer, "turn", "udp")
		w.check(err)
		if w.passes(b, a, 1); netio.AddrPort(a.LocalAddr()).Addr() != public || w.passes(a, b, 5) != 5 {
			w.Errorf("packets do not pass from %v to %v", a.LocalAddr(), b.LocalAddr())
		}
	}, func(c *server.Config) { c.PublicIPs = []server.PublicIP{{Public: public}} })
}

func TestRelayRefusesWrongAndExpiredCredentials(t *testing.T) {
	simulate(t, func(w *world) {
		offer := w.relayOffer()
		wrong := offer
		wrong.Username = "9" + wrong.Username
		if _, err := w.allocate(w.home(), wrong, "turn", "udp"); err == nil {
			w.Error("a password works with another expiry")
		}
		time.Sleep(time.Duration(offer.TTL-2) * time.Second)
		_, err := w.allocate(w.home(), offer, "turn", "udp")
		w.check(err)
		time.Sleep(5 * time.Second)
		if _, err := w.allocate(w.home(), offer, "turn", "udp"); err == nil {
			w.Error("expired credentials work")
		}
	})
}

func TestAllocationsAreCapped(t *testing.T) {
	simulate(t, func(w *world) {
		offer, first := w.relayOffer(), w.home()
		for i, c := range []struct {
			from *simnet.Host
			ok   bool
		}{{first, true}, {first, true}, {first, false}, {w.home(), true}, {w.home(), false}} {
			if _, err := w.allocate(c.from, offer, "turn", "udp"); (err == nil) != c.ok || !c.ok && !strings.Contains(err.Error(), "486") {
				w.Errorf("allocation %d: %v; want success %t, or else error 486", i, err, c.ok)
			}
		}
	}, limited(server.Limits{Allocations: 3, AllocationsPerAddress: 2}))
}

func TestRelayBandwidthIsCapped(t *testing.T) {
	// 160 kbit is 19 packets with their headers. The whole relay handles each twice, once for each allocation.
	for _, l := range []server.Limits{{AllocationKbit: 160}, {RelayKbit: 320}} {
		simulate(t, func(w *world) {
			a, b := w.pair("turn", "udp")
			if n := w.passes(a, b, 10); n != 10 {
				w.Errorf("%+v: %d of 10 packets within the limit arrived", l, n)
			}
			if n := w.passes(a, b, 100); n > 20 {
				w.Errorf("%+v: %d of 100 packets arrived", l, n)
			}
		}, limited(l))
	}
}

func TestTCPClientWithNoAllocationIsDropped(t *testing.T) {
	simulate(t, func(w *world) {
		conn, err := netio.Dial(w.Context(), w.home().Network(), w.server.STUN)
		w.check(err)
		defer conn.Close()
		began := time.Now()
		if _, err := conn.Read(make([]byte, 1)); err == nil || time.Since(began) > 11*time.Second {
			w.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

// exchange sends a STUN request, and returns the answer and its source, or nil.
func (w *world) exchange(conn net.PacketConn, to netip.AddrPort, parts ...stun.Setter) (*stun.Message, netip.AddrPort) {
	_, err := conn.WriteTo(stun.MustBuild(append([]stun.Setter{stun.TransactionID}, parts...)...).Raw, net.UDPAddrFromAddrPort(to))
	w.check(err)
	w.check(conn.SetReadDeadline(time.Now().Add(time.Second)))
	b, m := make([]byte, 1500), new(stun.Message)
	n, from, err := conn.ReadFrom(b)
	if err != nil {
		return nil, netip.AddrPort{}
	}
	w.check(stun.Decode(b[:n], m))
	return m, netio.AddrPort(from)
}

func TestClientIsToldThatItsAllocationIsGone(t *testing.T) {
	simulate(t, func(w *world) {
		m, _ := w.exchange(w.udp(w.home()), netip.MustParseAddrPort(w.server.STUN), stun.NewType(stun.MethodRefresh, stun.ClassRequest))
		var code stun.ErrorCodeAttribute
		if m == nil || code.GetFrom(m) != nil || code.Code != stun.CodeAllocMismatch {
			w.Errorf("the answer is %v, want error 437", m)
		}
	})
}

func TestSTUNAnswersFromTheAddressAskedFor(t *testing.T) {
	simulate(t, func(w *world) {
		pc := w.AddHost(simnet.Public, simnet.Link{})
		conn := w.udp(pc)
		at := func(i int) netip.AddrPort { return netip.AddrPortFrom(w.machine.Addrs()[i/2], 3478+uint16(i%2)) }
		for to := range 4 {
			for change := range 4 {
				m, from := w.exchange(conn, at(to), stun.BindingRequest, stun.RawAttribute{Type: stun.AttrChangeRequest, Value: []byte{0, 0, 0, byte(change << 1)}})
				var mapped stun.XORMappedAddress
				var other stun.OtherAddress
				w.check(m.Parse(&mapped, &other))
				if from != at(to^change) || other.String() != at(to^3).String() || mapped.IP.String() != pc.Addr().String() {
					w.Errorf("%v with change %d: %v says that I am %v and its other address is %v", at(to), change, from, mapped, other)
				}
			}
		}
	})
}

func TestSTUNIsRateLimitedByAddress(t *testing.T) {
	simulate(t, func(w *world) {
		conn, to := w.udp(w.home()), netip.MustParseAddrPort(w.server.STUN)
		for range 40 {
			_, err := conn.WriteTo(stun.MustBuild(stun.TransactionID, stun.BindingRequest).Raw, net.UDPAddrFromAddrPort(to))
			w.check(err)
		}
		if m, _ := w.exchange(w.udp(w.home()), to, stun.BindingRequest); m == nil {
			w.Error("another address gets no answer")
		}
		w.metric(`musterd_stun_requests_total{result="limited"} 10`)
	}, limited(server.Limits{STUNRequests: 1}))
}
