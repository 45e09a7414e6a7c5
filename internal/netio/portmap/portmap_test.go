package portmap_test

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/netio/portmap"
	"github.com/muster/muster/transport/simnet"
)

const gamePort = 49094

var routers = map[string]simnet.PortMapping{
	"UPnP": {UPnP: true}, "NAT-PMP": {NATPMP: true}, "both": {UPnP: true, NATPMP: true},
	"permanent leases only": {UPnP: true, PermanentOnly: true}, "short leases": {NATPMP: true, MaxLease: 20 * time.Second},
	"PCP": {PCP: true}, "all": {UPnP: true, NATPMP: true, PCP: true}, "renewals conflict": {UPnP: true, NoRenewal: true},
	"timed leases are invalid": {UPnP: true, VagueErrors: true}, "Latin-1": {UPnP: true, Latin1: true},
	"another address in LOCATION": {UPnP: true, WrongLocation: true},
}

// A keeper is a game whose port is kept mapped.
type keeper struct {
	conn netio.UDPConn
	stop func()

	mu   sync.Mutex
	told []netip.AddrPort
}

func keep(t *testing.T, h *simnet.Host) *keeper {
	conn, err := netio.Of(h.Network()).ListenUDP(netio.AnyPort(gamePort), netio.UDPOptions{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	k := &keeper{conn: conn, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		portmap.Keep(ctx, h.Network(), gamePort, []byte("a secret that housemates share, so that they ask for one port"), func(external netip.AddrPort) {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.told = append(k.told, external)
		})
	})
	t.Cleanup(k.stop)
	time.Sleep(2 * time.Second)
	return k
}

func (k *keeper) external() (last netip.AddrPort, changes int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.told[len(k.told)-1], len(k.told)
}

// reachable reports whether a stranger gets through to the game.
func (k *keeper) reachable(inet *simnet.Internet) bool {
	stranger, _ := netio.Of(inet.AddServer().Network()).ListenUDP(netio.AnyPort(0), netio.UDPOptions{})
	to, _ := k.external()
	_ = stranger.WriteTo([]byte("x"), to)
	_ = k.conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _, err := k.conn.ReadFrom(nil)
	return err == nil
}

func withEachRouter(t *testing.T, test func(*testing.T, *simnet.Internet, simnet.PortMapping)) {
	for name, o := range routers {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, simnet.New(1), o) }) })
	}
}

func TestHousematesPortsAreMappedRenewedAndRemoved(t *testing.T) {
	withEachRouter(t, func(t *testing.T, inet *simnet.Internet, o simnet.PortMapping) {
		site := inet.AddSite(simnet.SiteOptions{Kind: simnet.Symmetric})
		t.Cleanup(site.ServePortMapping(o))
		first, second := keep(t, site.AddHost()), keep(t, site.AddHost())
		time.Sleep(45 * time.Minute)
		for _, k := range []*keeper{first, second} {
			if at, changes := k.external(); !k.reachable(inet) || changes != 1 {
				t.Errorf("unreachable at %v, or changed %d times", at, changes)
			}
		}
		second.stop()
		if left := site.Forwards(); len(left) != 1 || !first.reachable(inet) {
			t.Errorf("after one left: %v", left)
		}
		first.stop()
		if left := site.Forwards(); len(left) != 0 {
			t.Errorf("after both left: %v", left)
		}
	})
}

func TestOutsidePortIsNotTheWellKnownOneAndOutlastsARestart(t *testing.T) {
	withEachRouter(t, func(t *testing.T, inet *simnet.Internet, o simnet.PortMapping) {
		site := inet.AddSite(simnet.SiteOptions{})
		t.Cleanup(site.ServePortMapping(o))
		h := site.AddHost()
		first := keep(t, h)
		first.stop()
		first.conn.Close()
		before, _ := first.external()
		if after, _ := keep(t, h).external(); !after.IsValid() || after != before || after.Port() == gamePort {
			t.Errorf("mapped at %v, and then at %v", before, after)
		}
	})
}

func TestMappingFollowsARouterThatRestarts(t *testing.T) {
	withEachRouter(t, func(t *testing.T, inet *simnet.Internet, o simnet.PortMapping) {
		site := inet.AddSite(simnet.SiteOptions{})
		stop := site.ServePortMapping(o)
		k := keep(t, site.AddHost())
		stop()
		time.Sleep(70 * time.Second)
		if at, _ := k.external(); at.IsValid() {
			t.Errorf("still claims %v", at)
		}
		site.ChangeAddress()
		t.Cleanup(site.ServePortMapping(o))
		time.Sleep(2 * time.Minute)
		if !k.reachable(inet) {
			t.Error("not mapped again")
		}
	})
}

func TestMappingBehindACarrierIsNotCalledPublic(t *testing.T) {
	withEachRouter(t, func(t *testing.T, inet *simnet.Internet, o simnet.PortMapping) {
		site := inet.AddSite(simnet.SiteOptions{Behind: inet.AddSite(simnet.SiteOptions{})})
		t.Cleanup(site.ServePortMapping(o))
		h := site.AddHost()
		if r := portmap.Try(t.Context(), h.Network()); r.Err != nil || r.WAN != site.WANAddr() || len(site.Forwards()) != 0 {
			t.Errorf("tried: %+v, leaving %v", r, site.Forwards())
		}
		if at, _ := keep(t, h).external(); at.IsValid() {
			t.Errorf("claims %v", at)
		}
	})
}

func TestFailuresAreQuickAndToldApart(t *testing.T) {
	withEachRouter(t, func(t *testing.T, inet *simnet.Internet, o simnet.PortMapping) {
		site, start := inet.AddSite(simnet.SiteOptions{}), time.Now()
		h := site.AddHost().Network()
		if r := portmap.Try(t.Context(), inet.AddLAN(simnet.LANOptions{}).AddHost().Network()); !errors.Is(r.Err, netio.ErrNoRoute) || time.Since(start) > 0 {
			t.Errorf("with no gateway: %+v", r)
		}
		if r := portmap.Try(t.Context(), h); !errors.Is(r.Err, portmap.ErrNoService) || time.Since(start) >= 2*time.Second {
			t.Errorf("with a silent router: %+v", r)
		}
		o.Refuse = true
		t.Cleanup(site.ServePortMapping(o))
		if r := portmap.Try(t.Context(), h); r.Err == nil || r.Protocol == "" || r.WAN != site.WANAddr() && o != (simnet.PortMapping{PCP: true, Refuse: true}) { // PCP tells it only with a mapping
			t.Errorf("with a router that refuses: %+v", r)
		}
	})
}
