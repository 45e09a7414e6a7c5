package dht

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/fakedht"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

type world struct {
	*testing.T
	net   *simnet.Internet
	stun  string
	nodes []*simnet.Host
}

// simulate runs f on an internet with a DHT.
func simulate(t *testing.T, f func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, net: simnet.New(1)}
		w.stun = w.net.AddSTUN(simnet.STUNOptions{})
		w.nodes = fakedht.Start(t, w.net, 24)
		f(w)
	})
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) config(kind simnet.Kind) (lobby.Config, *simnet.Host) {
	computer := w.net.AddHost(kind, simnet.Link{Delay: 25 * time.Millisecond})
	dht, err := New("nowhere.example:1", netip.AddrPortFrom(w.nodes[0].Addr(), fakedht.Port).String())
	w.ok(err)
	return lobby.Config{
		App: "test", NoDiscovery: true, DHT: dht, DefaultSTUN: []string{w.stun},
		Transport: transport.Config{Network: computer.Network(), NoPortMap: true},
	}, computer
}

func (w *world) keep(l *lobby.Lobby, err error) *lobby.Lobby {
	w.Helper()
	w.ok(err)
	w.Cleanup(func() { l.Close() })
	return l
}

func (w *world) until(l *lobby.Lobby, what string, ok func(lobby.State) bool) lobby.State {
	w.Helper()
	for giveUp := time.After(time.Minute); ; {
		s, changed := l.State()
		if ok(s) {
			return s
		}
		select {
		case <-changed:
		case <-giveUp:
			w.Fatalf("not %s: %+v", what, s)
		}
	}
}

func registered(s lobby.State) bool { return s.IsHost() && s.Reach == lobby.ReachRegistered }

func TestFriendsMeetThroughTheDHTAlone(t *testing.T) {
	simulate(t, func(w *world) {
		for _, gone := range w.nodes[20:] {
			gone.Cut()
		}
		c, home := w.config(simnet.Linux)
		dht := c.DHT
		c.DHT = nil
		host := w.keep(lobby.Host(w.Context(), c, lobby.HostOptions{}))
		host.UseDHT(dht)
		s := w.until(host, "registered", registered)

		time.Sleep(time.Minute)
		var packets atomic.Int64
		w.net.Tap(func(p simnet.Packet) {
			if p.Sender == home && p.To.Port() == fakedht.Port {
				packets.Add(1)
			}
		})
		time.Sleep(boxLife)
		if rate := float64(packets.Load()) / boxLife.Seconds(); rate > 4.5 {
			t.Errorf("an idle host sends %.1f packets a second", rate)
		} else {
			t.Logf("an idle host sends %.1f packets a second", rate)
		}

		guests := make(chan *lobby.Lobby)
		for i, target := range []string{s.Code, s.Code, s.Invite} {
			c, _ := w.config([]simnet.Kind{simnet.Linux, simnet.PortRestricted, simnet.Linux}[i])
			go func() {
				began := time.Now()
				l, err := lobby.Join(w.Context(), c, target, lobby.JoinOptions{})
				if t.Logf("joined after %v", time.Since(began)); err != nil {
					t.Error(err)
				}
				guests <- l
			}()
		}
		all := []*lobby.Lobby{<-guests, <-guests, <-guests}
		if t.Failed() {
			t.FailNow()
		}
		for _, l := range all {
			w.until(w.keep(l, nil), "four", func(s lobby.State) bool { return len(s.Members) == 4 })
		}
		time.Sleep(5 * time.Second)
		w.ok(host.Close())
		c, _ = w.config(simnet.PortRestricted)
		w.keep(lobby.Join(w.Context(), c, s.Code, lobby.JoinOptions{}))
	})
}

func TestAnUnknownIDIsNotASilentDHT(t *testing.T) {
	simulate(t, func(w *world) {
		c, _ := w.config(simnet.PortRestricted)
		try := func(want error, within time.Duration) {
			began := time.Now()
			if _, err := lobby.Join(w.Context(), c, "7k3m-q9xd-42hf", lobby.JoinOptions{}); !errors.Is(err, want) || time.Since(began) > within {
				t.Errorf("got %v after %v, want %v", err, time.Since(began), want)
			}
			checks, err := lobby.CheckCarriers(w.Context(), c)
			if err != nil || len(checks) != 1 || (checks[0].Err != nil) != errors.Is(want, lobby.ErrNoCarrier) {
				t.Errorf("the doctor finds %+v, %v", checks, err)
			}
		}
		try(lobby.ErrNotFound, 5*time.Second)
		w.nodes[0].Cut()
		try(lobby.ErrNoCarrier, 5*time.Second)
	})
}

func TestABadNodeIsNamed(t *testing.T) {
	for _, node := range []string{"dht.example.org", ":1", "a:0", "a:b"} {
		if _, err := New(node); err == nil || !bytes.Contains([]byte(err.Error()), []byte(node)) {
			t.Errorf("%q: got %v", node, err)
		}
	}
}

func FuzzValue(f *testing.F) {
	f.Add(value{true, [][]byte{{1}, make([]byte, 900)}}.encode(), make([]byte, 200))
	f.Fuzz(func(t *testing.T, data, message []byte) {
		message = message[:min(len(message), maxMessage)]
		encoded := parseValue(data).with(message).encode()
		if got := parseValue(encoded).messages; len(encoded) > maxValue || !slices.Equal(got[len(got)-1], message) {
			t.Errorf("%d bytes end with %x", len(encoded), got[len(got)-1])
		}
	})
}

func TestAGroupWithAPasswordMeetsAgainThroughTheDHT(t *testing.T) {
	simulate(t, func(w *world) {
		config := func(id transport.Identity) lobby.Config {
			c, _ := w.config(simnet.PortRestricted)
			c.Name, c.Password, c.Transport.Identity = strings.Repeat("𠀀", 32), "sesame", id
			return c
		}
		ids := []transport.Identity{transport.NewIdentity(), transport.NewIdentity()}
		host := w.keep(lobby.Host(w.Context(), config(ids[0]), lobby.HostOptions{}))
		w.ok(host.KeepGroup(w.Context(), "Friday"))
		guest := w.keep(lobby.Join(w.Context(), config(ids[1]), w.until(host, "registered", registered).Code, lobby.JoinOptions{}))
		both := func(s lobby.State) bool { return s.Group != nil && s.Group.Online == 2 }
		groups := []lobby.Group{*w.until(host, "two", both).Group, *w.until(guest, "two", both).Group}
		w.ok(errors.Join(guest.Close(), host.Close()))

		first := w.keep(lobby.EnterGroup(w.Context(), config(ids[1]), groups[1], lobby.HostOptions{}, lobby.JoinOptions{}))
		w.until(first, "registered", registered)
		second := w.keep(lobby.EnterGroup(w.Context(), config(ids[0]), groups[0], lobby.HostOptions{}, lobby.JoinOptions{}))
		if s, _ := second.State(); s.IsHost() {
			t.Error("the second to come opened a lobby too")
		}
		w.until(first, "two", both)
	})
}

func TestTwoWhoOpenedAGroupApartMergeOnceTheyUseTheDHTAndAreSeenThere(t *testing.T) {
	simulate(t, func(w *world) {
		group, err := lobby.NewGroup("Friday")
		w.ok(err)
		var hosts []*lobby.Lobby
		for range 2 {
			c, _ := w.config(simnet.PortRestricted)
			c.DHT = nil
			hosts = append(hosts, w.keep(lobby.EnterGroup(w.Context(), c, group, lobby.HostOptions{}, lobby.JoinOptions{})))
		}
		time.Sleep(5 * time.Second)
		c, _ := w.config(simnet.PortRestricted)
		for _, l := range hosts {
			l.UseDHT(c.DHT)
		}
		for _, l := range hosts {
			w.until(l, "one lobby", func(s lobby.State) bool { return len(s.Members) == 2 })
		}
		ctx, stop := context.WithTimeout(w.Context(), time.Minute)
		defer stop()
		for g, err := range lobby.WatchGroups(ctx, c, []lobby.Group{group}) {
			if w.ok(err); g.Online == 2 {
				return
			}
		}
		t.Error("a third member does not see the two")
	})
}
