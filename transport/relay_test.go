package transport_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/server"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func (w *world) playerAway(kind simnet.Kind, delay time.Duration) player {
	return w.playerAt(w.AddHost(kind, simnet.Link{Delay: delay}))
}

func through(relay player) func(transport.Peer) bool {
	return func(p transport.Peer) bool { return p.Path == transport.PathPlayerRelay && p.Via == relay.Key() }
}

func TestNearestPlayerRelaysAndAnotherTakesOver(t *testing.T) {
	for name, c := range map[string]struct {
		leave func(player)
		gap   time.Duration
	}{
		"quits":   {func(p player) { p.Close() }, 600 * time.Millisecond},
		"crashes": {func(p player) { p.host.Crash() }, 1200 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				far, near := w.playerAway(simnet.FullCone, 30*time.Millisecond), w.playerAway(simnet.FullCone, 5*time.Millisecond)
				a, b := w.player(simnet.Symmetric), w.player(simnet.Symmetric)
				gathering(t, far, a, b, near)
				stop := talk(t, tick, a, b)
				await(t, a.Mesh, b.Key(), 10*time.Second, through(near))
				await(t, b.Mesh, a.Key(), time.Second, through(near))
				c.leave(near)
				await(t, a.Mesh, b.Key(), 2*time.Second, through(far))
				time.Sleep(time.Second)
				if gap := stop(); gap > c.gap {
					t.Errorf("a gap of %v", gap)
				}
			})
		})
	}
}

func TestRelaysSeeOnlyCiphertext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		host, a, b := w.player(simnet.FullCone), w.player(simnet.Symmetric), w.player(simnet.Symmetric)
		secret := []byte("attack at dawn")
		w.Tap(func(p simnet.Packet) {
			if bytes.Contains(p.Data, secret) {
				t.Error("the message crossed the network in the clear")
			}
		})
		gathering(t, host, a, b)
		channels := openAll(t, host.Mesh, a.Mesh, b.Mesh)
		must(t, channels[1].Send(t.Context(), b.Key(), secret))
		if m := receive(t, channels[2]); !bytes.Equal(m.Data, secret) || channels[0].TryReceive(&m) || host.Stats().Relayed == 0 {
			t.Errorf("got %q, with %d packets relayed", m.Data, host.Stats().Relayed)
		}
	})
}

func TestPlayerRelayIsUsedOnlyWhenClearlyFaster(t *testing.T) {
	for detour, want := range map[time.Duration]transport.Path{
		35 * time.Millisecond:  transport.PathDirect, // each way: 120 ms of round trip, against 100
		100 * time.Millisecond: transport.PathPlayerRelay,
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, 1)
			host, a, b := w.player(simnet.Public), w.player(simnet.Public), w.player(simnet.Public)
			w.Detour(a.host, b.host, detour)
			gathering(t, host, a, b)
			stop := talk(t, tick, a, b)
			time.Sleep(20 * time.Second)
			awaitPath(t, a, b, want, 0)
			w.Detour(a.host, b.host, 0)
			time.Sleep(10 * time.Second)
			awaitPath(t, a, b, transport.PathDirect, 0)
			if gap := stop(); gap > 200*time.Millisecond {
				t.Errorf("a gap of %v", gap)
			}
		})
	}
}

func TestTURNOverTLS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		certificate, err := servertest.SelfSigned("relay.example")
		must(t, err)
		w.addRelay(func(c *server.Config) { c.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}} })
		login := &w.servers.TURN[0]
		login.Addr, login.TLSAddr = "relay.example:9", "relay.example:5349" // nothing answers on the first
		distrustful := w.player(simnet.UDPBlocked)
		leaf, err := x509.ParseCertificate(certificate.Certificate[0])
		must(t, err)
		login.RootCAs = x509.NewCertPool()
		login.RootCAs.AddCert(leaf)
		a, b := w.player(simnet.UDPBlocked), w.player(simnet.UDPBlocked)
		gathering(t, a, b)
		converse(t, a, b)
		if _, err := distrustful.Dial(t.Context(), a.Contact(), transport.DialOptions{Signaled: signals(t, distrustful.Mesh, a.Mesh)}); err == nil {
			t.Error("a certificate that nobody vouched for was accepted")
		}
	})
}

func TestLinkSurvivesARestartOfTheTURNServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		h, s := w.addRelay()
		a, b := w.player(simnet.Symmetric), w.player(simnet.UDPBlocked)
		gathering(t, a, b)
		mailboxes(t, a, b)
		stop := talk(t, tick, a, b)
		time.Sleep(5 * time.Second)
		s.Close()
		startRelay(t, h)
		time.Sleep(5 * time.Second)
		if gap := stop(); gap > 2*time.Second {
			t.Errorf("a gap of %v", gap)
		}
	})
}

func TestLinkMovesToANewTURNServerWithoutAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.addRelay()
		a, b := w.player(simnet.Symmetric), w.player(simnet.Symmetric)
		gathering(t, a, b)
		stop := talk(t, tick, a, b)
		time.Sleep(5 * time.Second)
		w.addRelay()
		a.SetServers(w.servers)
		b.SetServers(w.servers)
		time.Sleep(30 * time.Second)
		if gap := stop(); gap > 100*time.Millisecond {
			t.Errorf("a gap of %v", gap)
		}
	})
}
