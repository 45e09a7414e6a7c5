package transport_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v4"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// addFront puts a reverse proxy before s. It returns the web relay there, and a count of its requests.
func (w *world) addFront(s *servertest.Server, upgrades bool) (transport.TURNServer, *atomic.Int32) {
	h, requests := w.AddServer("front.example"), new(atomic.Int32)
	target, err := url.Parse(s.URL)
	must(w.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	back := netio.HTTPTransport(h.Network())
	proxy.Transport, proxy.ErrorLog = back, log.New(io.Discard, "", 0)
	front := &http.Server{Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if requests.Add(1); !upgrades {
			r.Header.Del("Upgrade")
		}
		proxy.ServeHTTP(rw, r)
	})}
	l, err := netio.Of(h.Network()).ListenTCP(netio.AnyPort(80))
	must(w.t, err)
	go func() { _ = front.Serve(l) }()
	w.t.Cleanup(func() {
		front.Close()
		time.Sleep(time.Second)
		back.CloseIdleConnections()
	})
	login := relayLogin(s)
	login.Addr, login.WebURL = "", "http://front.example/v1/relay"
	return login, requests
}

func (w *world) relayFinding(h *simnet.Host, servers ...transport.TURNServer) transport.Finding {
	r, err := transport.Probe(w.t.Context(), transport.Config{Network: h.Network(), NoPortMap: true, Servers: transport.Servers{TURN: servers}})
	must(w.t, err)
	return findingOn(w.t, r, "Relay")
}

func TestPlayersWhoCanOnlyOpenAWebPagePlay(t *testing.T) {
	for name, c := range map[string]struct{ upgrades, noUDP bool }{
		"WebSocket": {true, false}, "WebSocket with one port": {true, true}, "HTTP": {false, false}, "HTTP with one port": {false, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				_, s := w.addRelay(func(config *server.Config) { config.NoUDP = c.noUDP })
				web, _ := w.addFront(s, c.upgrades)
				w.servers.TURN = []transport.TURNServer{web}
				a, b := w.player(simnet.UDPBlocked), w.player(simnet.UDPBlocked)
				gathering(t, a, b)
				awaitPath(t, a, b, transport.PathServerRelay, time.Second)
				stop := talk(t, tick, a, b)
				time.Sleep(12 * time.Second) // past the server's limits on a request
				if gap := stop(); gap > 100*time.Millisecond {
					t.Errorf("a gap of %v", gap)
				}
				if got := w.relayFinding(a.host, web); got.Result != "reachable over "+strings.Fields(name)[0] {
					t.Errorf("the doctor says %+v", got)
				}
				if web.Password = "wrong"; w.relayFinding(a.host, web).Result != "refused" {
					t.Error("a wrong password is not refused")
				}
			})
		})
	}
}

func TestWebRelayIsOpenedOnlyForAPeerWhoHasNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		web, requests := w.addFront(startRelay(t, w.AddServer(), func(c *server.Config) { c.NoUDP = true }), true)
		w.addRelay()
		w.servers.TURN = append(w.servers.TURN, web)
		host, guest := w.player(simnet.Symmetric), w.player(simnet.UDPBlocked)
		gathering(t, host, guest)
		if time.Sleep(5 * time.Second); requests.Load() != 0 {
			t.Error("the web relay was opened although TURN works")
		}
		w.servers.TURN[0].Addr = "relay.example:9"
		a, b := w.player(simnet.UDPBlocked), host
		_, err := a.Dial(within(t, 5*time.Second), b.Contact(), transport.DialOptions{Signaled: signals(t, a.Mesh, b.Mesh)})
		must(t, err)
		stop := talk(t, time.Second/2, a, b)
		time.Sleep(90 * time.Second)
		if gap := stop(); gap > time.Second || requests.Load() != 2 {
			t.Errorf("a gap of %v, with %d connections", gap, requests.Load())
		}
	})
}

func TestTURNServerIsReachedOverIPv6(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		relay, _ := w.addRelay()
		w.SetName("relay.example", relay.Addrs()...)
		w.servers.TURN[0].Addr = "relay.example:3478"
		a := w.player(simnet.Symmetric)
		h := w.AddSite(simnet.SiteOptions{IPv6: true}).AddHost()
		w.Filter(func(p simnet.Packet) bool { return p.Sender != h || p.To.Addr().Is6() })
		if got := w.relayFinding(h, w.servers.TURN...); got.Result != "reachable over UDP" {
			t.Errorf("the doctor says %+v", got)
		}
		b := w.playerAt(h)
		gathering(t, a, b)
		converse(t, a, b)
	})
}

// addRedirector answers every request with "300 Try Alternate", and counts them.
func (w *world) addRedirector(to func(own netip.AddrPort) netip.AddrPort) (string, *atomic.Int32) {
	h, asked := w.AddServer(), new(atomic.Int32)
	own := netip.AddrPortFrom(h.Addr(), 3478)
	conn, err := netio.Of(h.Network()).ListenUDP(own, netio.UDPOptions{})
	must(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	go netio.EachDatagram(conn, 1500, func(data []byte, from netip.AddrPort) {
		if m := (&stun.Message{Raw: data}); m.Decode() == nil {
			asked.Add(1)
			other := &stun.AlternateServer{IP: to(own).Addr().AsSlice(), Port: int(to(own).Port())}
			_ = conn.WriteTo(stun.MustBuild(m, stun.NewType(m.Type.Method, stun.ClassErrorResponse), stun.CodeTryAlternate, other).Raw, from)
		}
	})
	return own.String(), asked
}

func TestRedirectsAreFollowedButNotInCirclesOrIntoTheLAN(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		_, s := w.addRelay()
		login, h := w.servers.TURN[0], w.AddHost(simnet.Symmetric, wan)
		login.Addr, _ = w.addRedirector(func(netip.AddrPort) netip.AddrPort { return netip.MustParseAddrPort(s.STUN) })
		if got := w.relayFinding(h, login); got.Result != "reachable over UDP" {
			t.Errorf("by way of another server: %+v", got)
		}
		var asked *atomic.Int32
		login.Addr, asked = w.addRedirector(func(own netip.AddrPort) netip.AddrPort { return own })
		if got := w.relayFinding(h, login); got.Result != "refused" || asked.Load() > 20 {
			t.Errorf("in a circle, after %d requests: %+v", asked.Load(), got)
		}
		neighbour := h.Site().AddHost().Addr()
		login.Addr, _ = w.addRedirector(func(netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(neighbour, 53) })
		w.Tap(func(p simnet.Packet) {
			if p.To.Addr() == neighbour {
				t.Error("the redirect led into the LAN")
			}
		})
		w.relayFinding(h, login)
	})
}
