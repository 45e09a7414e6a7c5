package transport_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func TestMatchGoesOnWhenTheNetworkChanges(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(w *world, a, b player)
		after  transport.Path
	}{
		{"the direct path is cut", func(w *world, a, b player) { w.Partition(a.host, b.host) }, transport.PathPlayerRelay},
		{"one direction is cut", func(w *world, a, b player) { w.Block(a.host, b.host) }, transport.PathPlayerRelay},
		{"one address changes", func(_ *world, a, _ player) { a.host.Site().ChangeAddress() }, transport.PathDirect},
		{"both addresses change", func(_ *world, a, b player) { a.host.Site().ChangeAddress(); b.host.Site().ChangeAddress() }, transport.PathDirect},
		{"one router forgets", func(_ *world, a, _ player) { a.host.Site().Flush() }, transport.PathDirect},
		{"both routers forget", func(_ *world, a, b player) { a.host.Site().Flush(); b.host.Site().Flush() }, transport.PathDirect},
		{"a laptop moves in with the other", func(_ *world, a, b player) {
			a.host.Detach(a.host.Site().LAN())
			a.host.Attach(b.host.Site().LAN())
		}, transport.PathLAN},
	} {
		for _, kind := range []simnet.Kind{simnet.PortRestricted, simnet.Linux, simnet.SymmetricSeq} {
			t.Run(fmt.Sprintf("%s, %s", c.name, kind), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, 1)
					host, a, b := w.player(simnet.PortRestricted), w.player(kind), w.player(kind)
					gathering(t, host, a, b)
					mailboxes(t, host, a, b)
					stop := talk(t, tick, host, a, b)
					time.Sleep(10 * time.Second)
					c.change(w, a, b)
					time.Sleep(9 * time.Second)
					awaitPath(t, a, b, c.after, 0)
					limit := time.Second
					if kind != simnet.PortRestricted {
						limit = 2 * time.Second // a round from fresh ports
					}
					if gap := stop(); gap > limit {
						t.Errorf("a gap of %v", gap)
					}
				})
			})
		}
	}
}

func TestRoamingNeedsOnlyAReachablePlayer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		host, a, b := w.player(simnet.FullCone), w.player(simnet.PortRestricted), w.player(simnet.PortRestricted)
		gathering(t, host, a, b)
		stop := talk(t, tick, host, a, b)
		time.Sleep(5 * time.Second)
		a.host.Site().ChangeAddress()
		b.host.Site().ChangeAddress()
		time.Sleep(3 * time.Second)
		awaitPath(t, a, b, transport.PathDirect, 0)
		if gap := stop(); gap > 1200*time.Millisecond {
			t.Errorf("a gap of %v", gap)
		}
	})
}

func TestRelayedLinkSurvivesANewAddress(t *testing.T) {
	for _, kind := range []simnet.Kind{simnet.Symmetric, simnet.UDPBlocked} {
		t.Run(string(kind), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				w.addRelay()
				a, b := w.player(kind), w.player(kind)
				gathering(t, a, b)
				mailboxes(t, a, b)
				stop := talk(t, tick, a, b)
				time.Sleep(5 * time.Second)
				a.host.Site().ChangeAddress()
				time.Sleep(5 * time.Second)
				if gap := stop(); gap > 2*time.Second {
					t.Errorf("a gap of %v", gap)
				}
			})
		})
	}
}

func TestHealthRestartsWithThePathAndDirectReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		host, a, b := w.playerAway(simnet.Public, 40*time.Millisecond), w.player(simnet.PortRestricted), w.player(simnet.PortRestricted)
		gathering(t, host, a, b)
		stop := talk(t, tick, a, b)
		defer stop()
		expect := func(path transport.Path, rtt time.Duration) {
			t.Helper()
			awaitPath(t, a, b, path, 3*time.Second)
			time.Sleep(time.Second)
			if p, _ := a.Peer(b.Key()); (p.Health.RTT-rtt).Abs() > rtt/10 || p.Health.Loss > 0.01 {
				t.Errorf("%v: RTT %v and loss %.3f, want %v and none", path, p.Health.RTT, p.Health.Loss, rtt)
			}
		}
		expect(transport.PathDirect, 50*time.Millisecond)
		w.Partition(a.host, b.host)
		expect(transport.PathPlayerRelay, 210*time.Millisecond)
		w.Heal(a.host, b.host)
		expect(transport.PathDirect, 50*time.Millisecond)
	})
}

func TestHeavyLossDoesNotShakeALinkOffItsPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		lossy := simnet.Link{Delay: 25 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: 0.13}
		var players []player
		for range 3 {
			players = append(players, w.playerAt(w.AddHost(simnet.PortRestricted, lossy)))
		}
		gathering(t, players...)
		awaitPath(t, players[1], players[2], transport.PathDirect, time.Minute)
		stop := talk(t, tick, players...)
		defer stop()
		off := 0
		for range 600 {
			time.Sleep(100 * time.Millisecond)
			if p, _ := players[1].Peer(players[2].Key()); p.Path != transport.PathDirect || p.State != transport.Linked {
				off++
			}
		}
		if off > 30 {
			t.Errorf("off the direct path for %d tenths of a second in a minute", off)
		}
	})
}

// eightWithARelay returns players behind ordinary routers, who have yet to meet.
func eightWithARelay(t *testing.T) (*world, []player) {
	w := newWorld(t, 1)
	w.addRelay()
	var players []player
	for range 8 {
		players = append(players, w.player(simnet.PortRestricted))
	}
	return w, players
}

func TestLookingForPathsDoesNotFloodASilentUplink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, players := eightWithARelay(t)
		gathering(t, players...)
		stop := talk(t, tick, players...)
		defer stop()
		sent := func() int {
			before := players[1].host.Counters().SentPackets
			time.Sleep(2 * time.Second)
			return players[1].host.Counters().SentPackets - before
		}
		time.Sleep(3 * time.Second)
		usual := sent()
		var probes atomic.Int32
		w.Tap(func(p simnet.Packet) {
			if p.Sender == players[1].host && p.Data[0] < 0xE0 {
				probes.Add(1)
			}
		})
		players[1].host.Site().Cut()
		sent()
		w.Tap(nil)
		players[1].host.Site().Restore()
		if t.Logf("%d probes, against %d packets of play", probes.Load(), usual); int(probes.Load()) > usual {
			t.Error("the search outweighs the match")
		}
	})
}

func TestMeetingSevenMembersSparesAThinUplink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, players := eightWithARelay(t)
		var sent atomic.Int64
		w.Tap(func(p simnet.Packet) {
			if p.Sender == players[7].host {
				sent.Add(int64(len(p.Data)) + 28)
			}
		})
		gathering(t, players...)
		time.Sleep(500 * time.Millisecond)
		if t.Logf("%d bytes", sent.Load()); sent.Load() > 24_000 {
			t.Error("that takes over a second and a half at 128 kbit/s")
		}
	})
}

func TestStandbyHidesACutInAMatch(t *testing.T) {
	for name, c := range map[string]struct {
		relay transport.Path
		cut   func(w *world, a, b *simnet.Host)
	}{
		"a player":          {transport.PathPlayerRelay, (*world).Partition},
		"a player, one way": {transport.PathPlayerRelay, (*world).Block},
		"a server":          {transport.PathServerRelay, (*world).Partition},
		"a server, one way": {transport.PathServerRelay, (*world).Block},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				size := 3
				if c.relay == transport.PathServerRelay {
					w.addRelay()
					size = 2
				}
				players := []player{w.player(simnet.PortRestricted), w.player(simnet.PortRestricted), w.player(simnet.PortRestricted)}[:size]
				gathering(t, players...)
				stop := talk(t, tick, players...)
				time.Sleep(45 * time.Second)
				awaitPath(t, players[0], players[1], transport.PathDirect, 0)
				c.cut(w, players[0].host, players[1].host)
				time.Sleep(3 * time.Second)
				awaitPath(t, players[0], players[1], c.relay, 0)
				if gap := stop(); gap > 200*time.Millisecond {
					t.Errorf("a gap of %v", gap)
				}
			})
		})
	}
}

func TestWebRelayTakesOverOnlyWhereTCPFaresBetter(t *testing.T) {
	for want, spoil := range map[transport.Path]func(*world, player){
		transport.PathServerRelay: func(w *world, p player) {
			rng := rand.New(rand.NewPCG(1, 1))
			w.Filter(func(x simnet.Packet) bool { return x.Sender != p.host && x.Receiver != p.host || rng.Float64() > 0.4 })
		},
		transport.PathDirect: func(_ *world, p player) { p.host.Site().SetLink(simnet.Link{Delay: wan.Delay, Loss: 0.35}) },
	} {
		t.Run(want.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				_, s := w.addRelay()
				web, _ := w.addFront(s, true)
				w.servers.TURN[0].WebURL = web.WebURL
				a, b := w.player(simnet.PortRestricted), w.player(simnet.PortRestricted)
				gathering(t, a, b)
				stop := talk(t, tick, a, b)
				defer stop()
				time.Sleep(2 * time.Second)
				spoil(w, b)
				time.Sleep(45 * time.Second)
				awaitPath(t, a, b, want, time.Second)
				if p, _ := a.Peer(b.Key()); want == transport.PathServerRelay && p.Health.Loss > 0.01 {
					t.Errorf("the relay loses %.2f", p.Health.Loss)
				}
			})
		})
	}
}
