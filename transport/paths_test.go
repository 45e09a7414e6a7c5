package transport_test

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// bestPath is the path that two kinds of router allow, given the relay.
func bestPath(a, b simnet.Kind, relay transport.Path) transport.Path {
	symmetric := func(k simnet.Kind) bool { return k == simnet.Symmetric || k == simnet.SymmetricSeq }
	if a == simnet.UDPBlocked || b == simnet.UDPBlocked || symmetric(a) && symmetric(b) && (a == simnet.Symmetric || b == simnet.Symmetric) {
		return relay
	}
	return transport.PathDirect
}

// punchTime is the target of ten seconds, with room for the one birthday punch in 3,000 that misses twice
// to be tried again once the flow budget allows.
func punchTime(kinds ...simnet.Kind) time.Duration {
	for _, k := range kinds {
		if k == simnet.Symmetric {
			return 5 * time.Minute
		}
	}
	return 10 * time.Second
}

func TestEveryPairOfNATsConnects(t *testing.T) {
	direct, quick := 0, 0
	for i, a := range simnet.Kinds() {
		for j, b := range simnet.Kinds() {
			t.Run(fmt.Sprintf("%s dials %s", a, b), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, uint64(8*i+j))
					w.addRelay()
					guest, host := w.player(a), w.player(b)
					admitAll(t, host.Mesh)
					start := time.Now()
					join(t, guest, host)
					t.Logf("linked after %v", time.Since(start))
					stop, want := talk(t, tick, guest, host), bestPath(a, b, transport.PathServerRelay)
					awaitPath(t, guest, host, want, punchTime(a, b))
					if want == transport.PathDirect && i <= j {
						direct++
						if time.Since(start) < 10*time.Second {
							quick++
						}
					}
					time.Sleep(3 * time.Second)
					awaitPath(t, guest, host, want, 0)
					if gap := stop(); gap > 150*time.Millisecond {
						t.Errorf("a change of path left a gap of %v", gap)
					}
				})
			})
		}
	}
	// One of the two birthday pairs may be unlucky.
	if !t.Failed() && direct == 26 && quick < 25 {
		t.Errorf("only %d pairs were direct within 10 s", quick)
	}
}

func TestOnePlayerBehindEachKindOfNAT(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.addRelay()
		var players []player
		kinds := simnet.Kinds()
		for _, kind := range kinds {
			players = append(players, w.player(kind))
		}
		gathering(t, players...)
		for i, a := range players {
			for j, b := range players[:i] {
				if bestPath(kinds[i], kinds[j], transport.PathNone) == transport.PathDirect {
					awaitPath(t, a, b, transport.PathDirect, punchTime(kinds[i], kinds[j]))
				}
			}
		}
		converse(t, players...)
	})
}

func TestPunchingThroughHarderNetworks(t *testing.T) {
	site := func(kind simnet.Kind) func(*world) *simnet.Site {
		return func(w *world) *simnet.Site { return w.AddSite(simnet.SiteOptions{Kind: kind, Link: wan}) }
	}
	double := func(home, carrier simnet.Kind) func(*world) *simnet.Site {
		return func(w *world) *simnet.Site {
			return w.AddSite(simnet.SiteOptions{Kind: home, Behind: site(carrier)(w)})
		}
	}
	six := func(w *world) *simnet.Site {
		return w.AddSite(simnet.SiteOptions{Kind: simnet.Symmetric, Link: wan, IPv6: true})
	}
	lossy := func(kind simnet.Kind) func(*world) *simnet.Site {
		return func(w *world) *simnet.Site {
			return w.AddSite(simnet.SiteOptions{Kind: kind, Link: simnet.Link{Delay: 40 * time.Millisecond, Loss: 0.05}})
		}
	}
	for name, c := range map[string]struct {
		a, b  func(*world) *simnet.Site
		limit time.Duration
	}{
		"public addresses behind firewalls": {site(simnet.Firewalled), site(simnet.Firewalled), time.Second},
		"double NAT on one side":            {double(simnet.Linux, simnet.Linux), site(simnet.Linux), time.Second},
		"double NAT on the other":           {site(simnet.Linux), double(simnet.Linux, simnet.Linux), time.Second},
		"double NAT on both":                {double(simnet.Linux, simnet.Linux), double(simnet.Linux, simnet.Linux), time.Second},
		"a symmetric carrier":               {double(simnet.FullCone, simnet.Symmetric), site(simnet.Linux), punchTime(simnet.Symmetric)},
		"a sequential carrier":              {double(simnet.FullCone, simnet.SymmetricSeq), site(simnet.SymmetricSeq), 3 * time.Second},
		"IPv6 between symmetric NATs":       {six, six, time.Second},
		"Linux routers with loss":           {lossy(simnet.Linux), lossy(simnet.Linux), time.Minute},
		"sequential NATs with loss":         {lossy(simnet.SymmetricSeq), lossy(simnet.SymmetricSeq), time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				a, b := w.playerAt(c.a(w).AddHost()), w.playerAt(c.b(w).AddHost())
				gathering(t, w.player(simnet.Public), a, b)
				awaitPath(t, a, b, transport.PathDirect, c.limit)
				converse(t, a, b)
			})
		})
	}
}

func TestOnePlainSTUNServerIsEnough(t *testing.T) {
	for _, kinds := range [][2]simnet.Kind{
		{simnet.Linux, simnet.Linux}, {simnet.SymmetricSeq, simnet.SymmetricSeq},
		{simnet.PortRestricted, simnet.SymmetricSeq}, {simnet.PortRestricted, simnet.Symmetric},
	} {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				w.servers.STUN = []string{w.AddSTUN(simnet.STUNOptions{Plain: true})}
				w.addRelay()
				a, b := w.player(kinds[0]), w.player(kinds[1])
				gathering(t, a, b)
				awaitPath(t, a, b, transport.PathDirect, punchTime(kinds[:]...))
			})
		})
	}
}

func TestLinuxRouterThatWasKnockedAtIsPunchedFromAFreshPort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		host, guest := w.player(simnet.Linux), w.player(simnet.Linux)
		serve(t, host.Mesh, func(r *transport.Request) {
			time.Sleep(2 * time.Second) // the guest's knocks move the mapping meanwhile
			must(t, r.Admit(nil))
		})
		contact := host.gather(t)
		_, err := guest.Dial(within(t, 6*time.Second), contact, transport.DialOptions{Signaled: signals(t, guest.Mesh, host.Mesh)})
		must(t, err)
		if p, _ := guest.Peer(host.Key()); p.Path != transport.PathDirect || p.Addr == contact.Addrs[0] {
			t.Errorf("linked by %v at %v", p.Path, p.Addr)
		}
	})
}

func TestHousematesWithoutHairpinUseTheLAN(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		home := w.AddSite(simnet.SiteOptions{Kind: simnet.Linux, Link: wan})
		remote, a, b := w.player(simnet.PortRestricted), w.playerAt(home.AddHost()), w.playerAt(home.AddHost())
		gathering(t, remote, a, b)
		awaitPath(t, a, b, transport.PathLAN, time.Second)
		awaitPath(t, a, remote, transport.PathDirect, 0)
		awaitPath(t, b, remote, transport.PathDirect, 0)
	})
}

func (w *world) neighbours() (a, b player) {
	carrier := w.AddSite(simnet.SiteOptions{Link: wan})
	home := func() player { return w.playerAt(w.AddSite(simnet.SiteOptions{Behind: carrier}).AddHost()) }
	return home(), home()
}

func TestHomesBehindOneCarrierNATUseARelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.addRelay()
		a, b := w.neighbours()
		gathering(t, a, b)
		time.Sleep(20 * time.Second)
		awaitPath(t, a, b, transport.PathServerRelay, 0)
		converse(t, a, b)
	})
}

func TestBothSidesAreToldWhichNetworkIsTheObstacle(t *testing.T) {
	pair := func(a, b simnet.Kind) func(*world) (player, player) {
		return func(w *world) (player, player) { return w.player(a), w.player(b) }
	}
	for name, c := range map[string]struct {
		players     func(*world) (guest, host player)
		guest, host transport.Obstacle
	}{
		"two symmetric NATs": {pair(simnet.Symmetric, simnet.Symmetric), transport.ObstacleBothNATs, transport.ObstacleBothNATs},
		"UDP blocked":        {pair(simnet.UDPBlocked, simnet.Public), transport.ObstacleOurUDPBlocked, transport.ObstacleTheirUDPBlocked},
		"one carrier":        {(*world).neighbours, transport.ObstacleSharedNAT, transport.ObstacleSharedNAT},
		"client isolation": {func(w *world) (player, player) {
			cafe := w.AddSite(simnet.SiteOptions{Link: wan, LAN: simnet.LANOptions{Isolated: true}})
			return w.playerAt(cafe.AddHost()), w.playerAt(cafe.AddHost())
		}, transport.ObstacleLANFirewall, transport.ObstacleLANFirewall},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guest, host := c.players(newWorld(t, 1))
				admitAll(t, host.Mesh)
				_, err := guest.Dial(t.Context(), transport.Contact{Key: host.Key()}, transport.DialOptions{Signaled: signals(t, guest.Mesh, host.Mesh)})
				atHost := await(t, host.Mesh, guest.Key(), time.Second, inState(transport.Down)).Err
				for err, want := range map[error]transport.Obstacle{err: c.guest, atHost: c.host} {
					if e, ok := errors.AsType[*transport.UnreachableError](err); !ok || e.Obstacle != want {
						t.Errorf("got %q, want %q", err, want)
					}
				}
			})
		})
	}
}

func TestBirthdayPunchesStayWithinTheFlowBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		easy, a, b := w.player(simnet.PortRestricted), w.player(simnet.Symmetric), w.player(simnet.Symmetric)
		// No probe gets through, so with no budget each search would make 4,096 flows.
		w.Partition(easy.host, a.host)
		w.Partition(easy.host, b.host)
		gathering(t, w.player(simnet.Public), easy, a, b)
		time.Sleep(55 * time.Second)
		if flows := easy.host.Site().Counters().Flows; flows > 2048 || flows < 1024 {
			t.Errorf("%d new flows in a minute", flows)
		}
		awaitPath(t, easy, a, transport.PathPlayerRelay, 0)
		w.Heal(easy.host, a.host)
		w.Heal(easy.host, b.host)
		awaitPath(t, easy, a, transport.PathDirect, time.Hour)
		awaitPath(t, easy, b, transport.PathDirect, time.Hour)
	})
}

func TestIdleLinksAndJoinabilityOutliveShortMappings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		forgetful := func(kind simnet.Kind) player {
			return w.playerAt(w.AddSite(simnet.SiteOptions{Kind: kind, Link: wan, UDPTimeout: 10 * time.Second}).AddHost())
		}
		alone, a, b := forgetful(simnet.FullCone), forgetful(simnet.Linux), forgetful(simnet.SymmetricSeq)
		invite := alone.gather(t)
		admitAll(t, alone.Mesh)
		gathering(t, a, b)
		time.Sleep(10 * time.Minute)
		converse(t, a, b)
		_, err := b.Dial(within(t, time.Second), invite, transport.DialOptions{})
		must(t, err)
	})
}

func TestMappedPortMakesAnInviteEnough(t *testing.T) {
	for name, gateway := range map[string]simnet.PortMapping{"UPnP": {UPnP: true}, "NAT-PMP": {NATPMP: true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				inet := simnet.New(1)
				home := inet.AddSite(simnet.SiteOptions{Kind: simnet.Symmetric, Link: wan})
				t.Cleanup(home.ServePortMapping(gateway))
				shy := player{Mesh: listen(t, home.AddHost(), transport.Config{NoPortMap: true})}
				host := player{Mesh: listen(t, home.AddHost(), transport.Config{})}
				guest := player{Mesh: listen(t, inet.AddHost(simnet.Symmetric, wan), transport.Config{})}
				admitAll(t, host.Mesh)
				_, err := guest.Dial(within(t, 3*time.Second), host.gather(t), transport.DialOptions{})
				must(t, err)
				awaitPath(t, host, guest, transport.PathDirect, time.Second)
				if n := len(home.Forwards()); n != 1 || len(shy.gather(t).Addrs) != 1 {
					t.Errorf("%d ports are forwarded", n)
				}
				if host.Close(); len(home.Forwards()) != 0 {
					t.Error("the mapping outlived the mesh")
				}
			})
		})
	}
}
func TestNarrowPathCarriesHandshakeAndLargeMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		narrow := func(kind simnet.Kind) player {
			return w.playerAt(w.AddHost(kind, simnet.Link{Delay: wan.Delay, MTU: 900 - 28}))
		}
		host, a, b := narrow(simnet.FullCone), narrow(simnet.Symmetric), narrow(simnet.Symmetric)
		admitAll(t, host.Mesh)
		_, err := a.Dial(within(t, time.Second), transport.Contact{Addrs: []netip.AddrPort{host.gather(t).Addrs[0]}}, transport.DialOptions{Hello: make([]byte, transport.MaxHello)})
		must(t, err)
		gathering(t, host, a, b)
		channels := openAll(t, host.Mesh, a.Mesh, b.Mesh)
		for i, to := range []player{host, b} {
			must(t, channels[1].Send(t.Context(), to.Key(), make([]byte, 200_000)))
			if m := receive(t, channels[2*i]); len(m.Data) != 200_000 {
				t.Errorf("got %d bytes", len(m.Data))
			}
		}
	})
}
