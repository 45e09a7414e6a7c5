package transport_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func TestSleeperBlamesNobodyAndComesBack(t *testing.T) {
	for _, sleep := range []time.Duration{5 * time.Second, 40 * time.Second} {
		t.Run(sleep.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				host, guest := w.player(simnet.Public), w.player(simnet.PortRestricted)
				gathering(t, host, guest)
				time.Sleep(time.Second)
				guest.host.Suspend()
				time.Sleep(sleep)
				guest.host.Resume()
				for range 300 {
					time.Sleep(10 * time.Millisecond)
					if p, _ := guest.Peer(host.Key()); p.State == transport.Down {
						t.Fatalf("the sleeper ended its link: %v", p.Err)
					}
				}
				if o := guest.Outage(); !o.Asleep || o.Ongoing() || (o.End.Sub(o.Start)-sleep).Abs() > time.Second {
					t.Errorf("the sleeper reports %+v", o)
				}
				if o := host.Outage(); o != (transport.Outage{}) {
					t.Errorf("the host reports %+v", o)
				}
				awaitPath(t, host, guest, transport.PathDirect, 0)
				converse(t, host, guest)
			})
		})
	}
}

func TestOnlyThePlayerWhoIsCutOffReportsAnOutage(t *testing.T) {
	for _, c := range []struct {
		players int
		stun    bool
	}{{2, true}, {3, false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				if !c.stun {
					w.servers = transport.Servers{}
				}
				var players []player
				for range c.players {
					players = append(players, w.player(simnet.Public))
				}
				gathering(t, players...)
				host, guest := players[0], players[1]
				time.Sleep(time.Second)
				guest.host.Cut()
				time.Sleep(15 * time.Second)
				ours, _ := guest.Peer(host.Key())
				theirs, _ := host.Peer(guest.Key())
				if !guest.Outage().Ongoing() || !errors.Is(ours.Err, transport.ErrCutOff) {
					t.Errorf("the guest reports %+v and %v", guest.Outage(), ours.Err)
				}
				if host.Outage() != (transport.Outage{}) || !errors.Is(theirs.Err, transport.ErrTimeout) || errors.Is(theirs.Err, transport.ErrCutOff) {
					t.Errorf("the host reports %+v and %v", host.Outage(), theirs.Err)
				}
				guest.host.Restore()
				if awaitPath(t, host, guest, transport.PathDirect, 3*time.Second); guest.Outage().Ongoing() {
					t.Error("the outage goes on")
				}
			})
		})
	}
}

func TestMemberWhoKeptItsAddressReturnsWithOnlySTUN(t *testing.T) {
	faults := map[string]func(*simnet.Host) (leave, back func()){
		"asleep":      func(h *simnet.Host) (_, _ func()) { return h.Suspend, h.Resume },
		"unplugged":   func(h *simnet.Host) (_, _ func()) { return h.Cut, h.Restore },
		"uplink down": func(h *simnet.Host) (_, _ func()) { return h.Site().Cut, h.Site().Restore },
	}
	for name, fault := range faults {
		for _, kind := range []simnet.Kind{simnet.PortRestricted, simnet.Linux} {
			// At 155 s the one who stayed has just knocked, and has spoiled a Linux router.
			for away, limit := range map[time.Duration]time.Duration{15: 60, 55: 6, 155: 60, 600: 6} {
				if kind != simnet.Linux {
					limit = 6
				}
				t.Run(fmt.Sprintf("%s for %d s behind %s", name, away, kind), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						w := newWorld(t, 1)
						host, guest := w.player(kind), w.player(kind)
						gathering(t, host, guest)
						time.Sleep(20 * time.Second)
						leave, back := fault(guest.host)
						leave()
						time.Sleep(away * time.Second)
						back()
						awaitPath(t, host, guest, transport.PathDirect, limit*time.Second)
						converse(t, host, guest)
					})
				})
			}
		}
	}
}

func TestSearchForAnAbsentMemberIsFaintAndStillFindsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		w.servers = transport.Servers{}
		lan := w.AddLAN(simnet.LANOptions{})
		host, guest := w.playerAt(lan.AddHost()), w.playerAt(lan.AddHost())
		gathering(t, host, guest)
		guest.host.Cut() // neither can tell which of them it is
		time.Sleep(time.Minute)
		before := host.host.Counters().SentBytes
		time.Sleep(2 * time.Minute)
		if rate := (host.host.Counters().SentBytes - before) / 120; rate > 300/7 {
			t.Errorf("the search sends %d bytes a second", rate)
		}
		guest.host.Restore()
		awaitPath(t, host, guest, transport.PathLAN, 5*time.Second)
	})
}
