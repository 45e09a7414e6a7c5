package lan_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby/internal/broadcast"
	"github.com/muster/muster/lobby/internal/lan"
	"github.com/muster/muster/lobby/internal/mdns"
	"github.com/muster/muster/transport/simnet"
)

// A world is a simulated LAN and one way of finding games on it.
type world struct {
	*testing.T
	*simnet.Internet
	lan       *simnet.LAN
	method    string
	advertise func(netio.Handle, lan.Advert) (*lan.Advertiser, error)
	browse    func(context.Context, netio.Handle, func(lan.View)) error
}

func eachMethod(t *testing.T, test func(w world)) {
	for _, w := range []world{
		{method: "broadcast", advertise: broadcast.Advertise, browse: broadcast.Browse},
		{method: "mdns", advertise: mdns.Advertise, browse: mdns.Browse},
	} {
		t.Run(w.method, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w.T, w.Internet = t, simnet.New(1)
				w.lan = w.AddLAN(simnet.LANOptions{})
				test(w)
			})
		})
	}
}

func advert(instance, listing string) lan.Advert {
	return lan.Advert{Instance: instance, Port: 49094, Listing: []byte(listing), Title: "Friday night"}
}

func (w world) host(h *simnet.Host, a lan.Advert) *lan.Advertiser {
	w.Helper()
	v, err := w.advertise(h.Network(), a)
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(func() { v.Close() })
	return v
}

type watcher struct {
	*testing.T
	mu    sync.Mutex
	views []lan.View
}

func (w world) watch(h *simnet.Host) *watcher {
	v := &watcher{T: w.T, views: []lan.View{{}}}
	done := make(chan error)
	go func() {
		done <- w.browse(w.Context(), h.Network(), func(view lan.View) {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.views = append(v.views, view)
		})
	}()
	w.Cleanup(func() {
		if err := <-done; err != nil {
			w.Error(err)
		}
	})
	return v
}

func (v *watcher) after(d time.Duration) lan.View {
	time.Sleep(d)
	synctest.Wait()
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.views[len(v.views)-1]
}

// sees expects exactly these games, as instance=listing, after d.
func (v *watcher) sees(d time.Duration, want ...string) []lan.Sighting {
	v.Helper()
	view := v.after(d)
	var got []string
	for _, s := range view.Sightings {
		got = append(got, s.Instance+"="+string(s.Listing))
	}
	if !slices.Equal(got, want) {
		v.Fatalf("after %v the list is %q (error %v), want %q", d, got, view.Err, want)
	}
	return view.Sightings
}

func TestRunningGameIsFoundWithItsAddress(t *testing.T) {
	eachMethod(t, func(w world) {
		h := w.lan.AddHost()
		w.host(h, advert("a", "one"))
		time.Sleep(time.Minute + 300*time.Millisecond)
		s := w.watch(w.lan.AddHost()).sees(150*time.Millisecond, "a=one")[0]
		if want := netip.AddrPortFrom(h.Addr(), 49094); !slices.Contains(s.Addrs, want) {
			w.Errorf("addresses are %v, want %v among them", s.Addrs, want)
		}
		if w.method == "broadcast" && s.RTT != 400*time.Microsecond {
			w.Errorf("RTT is %v, want the LAN's 400µs", s.RTT)
		}
	})
}

func TestStartChangeAndQuitShowAtOnce(t *testing.T) {
	eachMethod(t, func(w world) {
		v := w.watch(w.lan.AddHost())
		v.sees(time.Minute)
		a := w.host(w.lan.AddHost(), advert("a", "one"))
		v.sees(10*time.Millisecond, "a=one")
		if err := a.Update(advert("a", "two")); err != nil {
			w.Fatal(err)
		}
		v.sees(150*time.Millisecond, "a=two")
		a.Close()
		v.sees(10 * time.Millisecond)
		v.sees(10 * time.Second)
	})
}

func TestCrashedHostGoesWithinFiveSeconds(t *testing.T) {
	eachMethod(t, func(w world) {
		h := w.lan.AddHost()
		w.host(h, advert("a", "one"))
		v := w.watch(w.lan.AddHost())
		v.sees(time.Minute, "a=one")
		h.Crash()
		v.sees(5 * time.Second)
	})
}

func TestHostReturnsAfterAnOutage(t *testing.T) {
	eachMethod(t, func(w world) {
		h := w.lan.AddHost()
		w.host(h, advert("a", "one"))
		v := w.watch(w.lan.AddHost())
		v.sees(time.Minute, "a=one")
		h.Cut()
		v.sees(20 * time.Second)
		h.Restore()
		v.sees(9*time.Second, "a=one")
	})
}

func TestListStaysSteadyUnderLoss(t *testing.T) {
	eachMethod(t, func(w world) {
		wifi := w.AddLAN(simnet.LANOptions{Link: simnet.Link{Delay: 2 * time.Millisecond, Loss: 0.02}})
		w.host(wifi.AddHost(), advert("a", "one"))
		v := w.watch(wifi.AddHost())
		v.sees(5*time.Second, "a=one")
		for range 1200 {
			v.sees(250*time.Millisecond, "a=one")
		}
	})
}

func TestGamesOnBothLANsAppearPastADeadVPN(t *testing.T) {
	eachMethod(t, func(w world) {
		second := w.AddLAN(simnet.LANOptions{Subnet: netip.MustParsePrefix("10.1.0.0/16")})
		vpn := w.AddLAN(simnet.LANOptions{Subnet: netip.MustParsePrefix("10.8.0.0/24")})
		pc := w.lan.AddHost()
		pc.Attach(second)
		pc.Attach(vpn)
		pc.RouteVia(vpn)
		neighbour := second.AddHost()
		w.host(w.lan.AddHost(), advert("a", "one"))
		w.host(neighbour, advert("b", "two"))
		w.host(pc, advert("c", "own"))
		w.watch(pc).sees(2*time.Second, "a=one", "b=two", "c=own")
		w.watch(neighbour).sees(2*time.Second, "b=two", "c=own")
	})
}

func TestTwoHostsOnOnePCAreEachListedOnce(t *testing.T) {
	eachMethod(t, func(w world) {
		pc := w.lan.AddHost()
		w.host(pc, advert("a", "one"))
		w.host(pc, advert("b", "two"))
		for _, h := range []*simnet.Host{pc, pc, w.lan.AddHost()} {
			w.watch(h).sees(2*time.Second, "a=one", "b=two")
		}
	})
}

func TestEachMethodWorksWhereTheOtherIsFiltered(t *testing.T) {
	eachMethod(t, func(w world) {
		l := w.AddLAN(simnet.LANOptions{NoBroadcast: w.method == "mdns", NoMulticast: w.method == "broadcast"})
		w.host(l.AddHost(), advert("a", "one"))
		w.watch(l.AddHost()).sees(2*time.Second, "a=one")
	})
}

func TestGameIsListedWhenClientsAreIsolated(t *testing.T) {
	eachMethod(t, func(w world) {
		l := w.AddLAN(simnet.LANOptions{Isolated: true})
		w.host(l.AddHost(), advert("a", "one"))
		w.watch(l.AddHost()).sees(2*time.Second, "a=one")
	})
}

func TestNetworkJoinedLaterIsUsed(t *testing.T) {
	eachMethod(t, func(w world) {
		other := w.AddLAN(simnet.LANOptions{Subnet: netip.MustParsePrefix("10.1.0.0/16")})
		laptop := other.AddHost()
		w.host(laptop, advert("a", "one"))
		w.host(w.lan.AddHost(), advert("b", "two"))
		mine, theirs := w.watch(laptop), w.watch(w.lan.AddHost())
		mine.sees(time.Minute, "a=one")
		laptop.Detach(other)
		laptop.Attach(w.lan)
		mine.sees(4*time.Second, "a=one", "b=two")
		theirs.sees(0, "a=one", "b=two")
	})
}

func TestSuccessorOutlivesTheOldHostsGoodbye(t *testing.T) {
	eachMethod(t, func(w world) {
		old := w.host(w.lan.AddHost(), advert("a", "old"))
		v := w.watch(w.lan.AddHost())
		v.sees(2*time.Second, "a=old")
		w.host(w.lan.AddHost(), advert("a", "new"))
		v.sees(10*time.Millisecond, "a=new")
		old.Close()
		v.sees(10*time.Millisecond, "a=new")
	})
}

func TestAdviceOnThePermissionIsOnlyForMacOS(t *testing.T) {
	for goos, want := range map[string]bool{"darwin": true, "windows": false, "linux": false} {
		if strings.Contains(lan.Refusal(goos), "Local Network") != want {
			t.Errorf("on %s: %s", goos, lan.Refusal(goos))
		}
	}
}

func TestNoRouteToHostNamesThePermission(t *testing.T) {
	eachMethod(t, func(w world) {
		mac := w.lan.AddHost()
		mac.DenyMulticast()
		a := w.host(mac, advert("a", "one"))
		for _, err := range []error{w.watch(mac).after(time.Second).Err, a.Err()} {
			if !errors.Is(err, lan.ErrNoPermission) {
				w.Errorf("the error is %v, want the hint", err)
			}
		}
	})
}

func TestLongestListingArrivesAndALongerIsRefused(t *testing.T) {
	eachMethod(t, func(w world) {
		a := lan.Advert{Instance: strings.Repeat("z", lan.MaxInstance), Port: 1, Title: strings.Repeat("戦", 64)}
		for i := range lan.MaxListing {
			a.Listing = append(a.Listing, byte(i))
		}
		advertiser := w.host(w.lan.AddHost(), a)
		w.watch(w.lan.AddHost()).sees(2*time.Second, a.Instance+"="+string(a.Listing))
		a.Listing = append(a.Listing, 0)
		if err := advertiser.Update(a); err == nil || !strings.Contains(err.Error(), "900") {
			w.Errorf("the error is %v, want one that names the limit", err)
		}
	})
}

func TestALANPartyIsListedWhole(t *testing.T) {
	eachMethod(t, func(w world) {
		var want []string
		for i := range 25 {
			w.host(w.lan.AddHost(), advert(fmt.Sprintf("g%02d", i), "x"))
			want = append(want, fmt.Sprintf("g%02d=x", i))
		}
		v := w.watch(w.lan.AddHost())
		v.sees(2*time.Second, want...)
		v.sees(6*time.Second, want...)
	})
}

func TestGarbageIsDroppedAndCounted(t *testing.T) {
	eachMethod(t, func(w world) {
		pc := w.lan.AddHost()
		v := w.watch(pc)
		v.sees(time.Second)
		conn, err := netio.Of(w.lan.AddHost().Network()).ListenUDP(netip.MustParseAddrPort("0.0.0.0:0"), netio.UDPOptions{})
		if err != nil {
			w.Fatal(err)
		}
		defer conn.Close()
		for _, port := range []uint16{broadcast.Port, 5353} {
			for _, size := range []int{1, 30, 1200} {
				if err := conn.WriteTo(bytes.Repeat([]byte{0xff}, size), netip.AddrPortFrom(pc.Addr(), port)); err != nil {
					w.Fatal(err)
				}
			}
		}
		v.sees(time.Second)
		w.host(w.lan.AddHost(), advert("a", "one"))
		v.sees(time.Second, "a=one")
		if got := v.after(0).Dropped; got != 3 {
			w.Errorf("%d packets were counted as dropped, want 3", got)
		}
	})
}
