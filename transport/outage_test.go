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
