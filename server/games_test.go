package server_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/server"
	"github.com/muster/muster/transport/simnet"
)

func TestGameIsKeptAliveUpdatedAndRemoved(t *testing.T) {
	simulate(t, func(w *world) {
		g := game("red fox/..?#")
		h, guest := w.host(g), w.client()
		time.Sleep(time.Hour)
		w.joins(g.ID, h)
		g.Players = 3
		h.Update(h.authority, g)
		time.Sleep(5 * rtt)
		found, err := guest.Lookup(w.Context(), "test", g.ID)
		if w.check(err); !reflect.DeepEqual(found.Entry.Game, g) || found.Entry.Lobby != h.authority.Lobby() {
			w.Errorf("found %+v, want %+v", found.Entry, g)
		}
		_, err = guest.Lookup(w.Context(), "another app", g.ID)
		w.fails(err, directory.ErrNotFound)
		w.check(h.Remove(w.Context()))
		_, err = guest.Lookup(w.Context(), "test", g.ID)
		w.fails(err, directory.ErrNotFound)
		w.joins(g.ID, w.host(g))
	})
}

func TestEverythingWorksOverHTTPS(t *testing.T) {
	simulate(t, func(w *world) {
		w.secure()
		h := w.host(game("a"))
		time.Sleep(5 * time.Minute)
		w.joins("a", h)
		if a := w.get(w.home(), "/healthz"); a.status != 400 || !strings.Contains(a.body, "https://") {
			w.Errorf("plain HTTP is answered with %+v, want 400 and advice", a)
		}
	})
}

func TestOfferAndAnswerTakeFourRoundTripsFromAColdStart(t *testing.T) {
	simulate(t, func(w *world) {
		h, guest := w.host(game("a")), w.client()
		time.Sleep(10 * time.Minute)
		began := time.Now()
		guest.Listen()
		found, err := guest.Lookup(w.Context(), "test", "a")
		w.check(err)
		go guest.SendToHost(w.Context(), found.Entry.Lobby, []byte("offer")) //nolint:errcheck // its arrival is checked
		w.check(h.Send(w.Context(), w.receives(h.Client, "offer"), []byte("answer")))
		w.receives(guest, "answer")
		if took := time.Since(began); took > 4*rtt+rtt/4 {
			w.Errorf("it took %v of simulated time, with round trips of %v", took, rtt)
		}
	})
}

func TestTakenIDIsRefusedUntilItsHostHasGone(t *testing.T) {
	for name, c := range map[string]struct {
		leave func(h host, pc *simnet.Host)
		wait  time.Duration
	}{
		"its process died":  {func(h host, _ *simnet.Host) { h.Close() }, 20 * time.Second},
		"its computer died": {func(_ host, pc *simnet.Host) { pc.Crash() }, 105 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				pc := w.home()
				first, err := w.try(w.clientOn(pc), directory.NewAuthority(newKey()), game("a"))
				w.check(err)
				second, err := w.try(w.client(), directory.NewAuthority(newKey()), game("a"))
				w.fails(err, directory.ErrTaken)
				time.Sleep(3 * time.Minute)
				w.joins("a", first)
				c.leave(first, pc)
				time.Sleep(c.wait)
				w.joins("a", second)
			})
		})
	}
}

func TestSuccessorTakesOver(t *testing.T) {
	for _, quits := range []bool{false, true} {
		simulate(t, func(w *world) {
			pc := w.home()
			first, err := w.try(w.clientOn(pc), directory.NewAuthority(newKey()), game("a"))
			w.check(err)
			if quits {
				w.check(first.Remove(w.Context()))
			}
			pc.Cut()
			second, err := w.try(w.client(), w.heir(first.authority, 0), game("a"))
			w.check(err)
			pc.Restore()
			time.Sleep(2 * time.Minute)
			w.fails(first.Remove(w.Context()), directory.ErrOutranked)
			w.joins("a", second)
		})
	}
}

func TestNoHeirTakesTheEntryFromAHostWhoIsThere(t *testing.T) {
	simulate(t, func(w *world) {
		h := w.host(game("a"))
		heir, err := w.try(w.client(), w.heir(h.authority, 0), game("a"))
		w.fails(err, directory.ErrHeld)
		for range 10 {
			time.Sleep(7 * time.Second)
			w.joins("a", h)
		}
		w.fails(heir.Remove(w.Context()), directory.ErrOutranked)
		w.joins("a", h)
	})
}

func TestAFormerHostAndItsOtherHeirsHaveNoPowerOverTheEntry(t *testing.T) {
	simulate(t, func(w *world) {
		former := w.host(game("a"))
		w.check(former.Remove(w.Context()))
		h, err := w.try(w.client(), w.heir(former.authority, 5), game("a"))
		w.check(err)
		for _, between := range []bool{false, true} {
			if between {
				w.check(h.Remove(w.Context()))
			}
			for _, a := range []directory.Authority{former.authority.Revoke(), w.heir(former.authority, 0), w.heir(former.authority.Revoke(), 0)} {
				kicked, err := w.try(w.client(), a, game("a"))
				w.fails(err, directory.ErrOutranked)
				w.fails(kicked.Remove(w.Context()), directory.ErrOutranked)
			}
		}
		next, err := w.try(w.client(), w.heir(h.authority, 0), game("a"))
		w.check(err)
		w.joins("a", next)
	})
}

func TestKickedPlayerCannotChangeOrRemoveTheEntry(t *testing.T) {
	simulate(t, func(w *world) {
		h := w.host(game("a"))
		stale := w.heir(h.authority, 0)
		h.Update(h.authority.Revoke(), game("a"))
		time.Sleep(time.Second)
		for _, a := range []directory.Authority{stale, stale.Revoke(), w.heir(stale, 0)} {
			kicked, err := w.try(w.client(), a, game("a"))
			w.fails(err, directory.ErrOutranked)
			w.fails(kicked.Remove(w.Context()), directory.ErrOutranked)
		}
		w.joins("a", h)
		w.check(h.Remove(w.Context()))
		_, err := w.try(w.client(), stale, game("a"))
		w.fails(err, directory.ErrOutranked)
	})
}

func TestHostWinsItsEntryBackAfterARestartFromWhoeverCameFirst(t *testing.T) {
	for name, rival := range map[string]func(*world, directory.Authority) directory.Authority{
		"a kicked heir": func(w *world, a directory.Authority) directory.Authority { return w.heir(a, 0) },
		"a new lobby":   func(*world, directory.Authority) directory.Authority { return directory.NewAuthority(newKey()) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				pc, a := w.home(), directory.NewAuthority(newKey())
				h, err := w.try(w.clientOn(pc), a.Revoke(), game("a"))
				w.check(err)
				w.server.Close()
				time.Sleep(time.Second)
				pc.Cut()
				w.start()
				_, err = w.try(w.client(), rival(w, a), game("a"))
				w.check(err)
				pc.Restore()
				for range 10 {
					time.Sleep(10 * time.Second)
					w.joins("a", h)
				}
			})
		})
	}
}

func TestThousandHostsAreBackWithinTenSecondsAndNotAllAtOnce(t *testing.T) {
	simulate(t, func(w *world) {
		var hosts []*directory.Registration
		for range 5 {
			party := w.home()
			for range 200 {
				hosts = append(hosts, w.clientOn(party).Register(directory.NewAuthority(newKey()), game(fmt.Sprint(len(hosts)))))
			}
		}
		registeredAfter := func(d time.Duration) (n int) {
			time.Sleep(d)
			for _, h := range hosts {
				if s, _ := h.Status(); s.Registered {
					n++
				}
			}
			return n
		}
		if n := registeredAfter(time.Second); n != 1000 {
			w.Fatalf("%d hosts at five LAN parties are registered, want all", n)
		}
		w.server.Close()
		if n := registeredAfter(6 * time.Second); n != 0 {
			w.Errorf("%d hosts believe that they are registered with a dead server", n)
		}
		w.start()
		if n := registeredAfter(time.Second); n > 600 {
			w.Errorf("%d hosts came back in the first second", n)
		}
		time.Sleep(9 * time.Second)
		w.metric("musterd_games 1000")
	})
}

func TestResetReopensTheInboxAfterAChangeOfAddress(t *testing.T) {
	simulate(t, func(w *world) {
		laptop := w.home()
		roamer, peer := w.clientOn(laptop), w.client()
		peer.Listen()
		time.Sleep(time.Second)
		w.check(roamer.Send(w.Context(), peer.Address(), []byte("before")))
		w.receives(peer, "before")
		laptop.Site().ChangeAddress()
		began := time.Now()
		roamer.Reset()
		w.check(roamer.Send(w.Context(), peer.Address(), []byte("moved")))
		w.check(peer.Send(w.Context(), w.receives(peer, "moved"), []byte("seen")))
		if w.receives(roamer, "seen"); time.Since(began) > 6*rtt {
			w.Errorf("it took %v of simulated time", time.Since(began))
		}
	})
}

func TestHostNoticesADeadStreamByItself(t *testing.T) {
	simulate(t, func(w *world) {
		pc := w.home()
		h, err := w.try(w.clientOn(pc), directory.NewAuthority(newKey()), game("a"))
		w.check(err)
		pc.Site().ChangeAddress()
		time.Sleep(50 * time.Second)
		w.joins("a", h)
	})
}

func TestSignalsAreBoundedAndNeedAListener(t *testing.T) {
	simulate(t, func(w *world) {
		h, guest := w.host(game("a")), w.client()
		w.fails(guest.Send(w.Context(), directory.Address{1}, []byte("x")), directory.ErrNobody)
		w.fails(guest.SendToHost(w.Context(), directory.Key{1}, []byte("x")), directory.ErrNotFound)
		largest := strings.Repeat("\n", directory.MaxSignal)
		w.fails(guest.Send(w.Context(), h.Address(), []byte(largest+"x")), directory.ErrInvalid)
		for range 70 {
			w.check(guest.Send(w.Context(), h.Address(), []byte(largest)))
		}
		time.Sleep(time.Second)
		if w.receives(h.Client, largest); h.Dropped() != 6 {
			w.Errorf("%d signals were counted as dropped, want the 6 past the queue", h.Dropped())
		}
	})
}

func TestPublicListIsSearchedSortedAndPaged(t *testing.T) {
	simulate(t, func(w *world) {
		hidden := w.host(game("secret"))
		for _, g := range []directory.Game{
			{App: "test", ID: "a", Title: "beta ÜBER", Players: 2}, {App: "test", ID: "b", Title: "Gamma", Host: "über", Players: 5},
			{App: "test", ID: "c", Title: "Alpha", Players: 3}, {App: "other", ID: "d", Title: "Delta", Players: 1},
		} {
			g.Public, g.Data = true, []byte("private")
			w.host(g)
		}
		time.Sleep(time.Minute)
		c := w.client()
		for q, want := range map[directory.Query]string{
			{}:                               "bcad of 4",
			{App: "test"}:                    "bca of 3",
			{Sort: directory.SortTitle}:      "cadb of 4",
			{Sort: directory.SortNewest}:     "dcba of 4",
			{Search: "Über"}:                 "ba of 2",
			{Search: " über  gam"}:           "b of 1",
			{Search: "secret"}:               " of 0",
			{Offset: 1, Limit: 2}:            "ca of 4",
			{Offset: 1 << 30, Search: "lph"}: " of 1",
		} {
			page, err := c.List(w.Context(), q)
			w.check(err)
			var ids string
			for _, e := range page.Games {
				ids += e.ID + string(e.Data)
			}
			if got := fmt.Sprint(ids, " of ", page.Total); got != want {
				w.Errorf("%+v lists %q, want %q", q, got, want)
			}
		}
		found, err := c.Get(w.Context(), hidden.authority.Lobby())
		if w.check(err); found.Entry.ID != "" || found.Entry.Label != "" {
			w.Errorf("an invite's key gives away the unlisted ID: %+v", found.Entry)
		}
	})
}

func TestServicesOffered(t *testing.T) {
	fleet := []string{"turn:a.example", "turns:a.example:443?transport=tcp", "turn:b.example", "turns:b.example", "turn:c.example", "turns:c.example"}
	for name, c := range map[string]struct {
		change       func(*server.Config)
		stun, relays int
	}{
		"public addresses": {func(*server.Config) {}, 2, 4},
		"no flags":         {func(c *server.Config) { c.PublicIPs = nil }, 1, 2},
		"no relay":         {func(c *server.Config) { c.NoRelay = true }, 2, 0},
		"HTTP only":        {func(c *server.Config) { c.NoUDP = true }, 0, 0},
		"a fleet":          {func(c *server.Config) { c.NoUDP, c.OfferSTUN, c.OfferTURN = true, []string{"a.example:3478"}, fleet }, 1, 4},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				status, _ := w.host(game("a")).Status()
				var urls []string
				if status.Services.Relay != nil {
					urls = status.Services.Relay.URLs
				}
				if len(status.Services.STUN) != c.stun || len(urls) != c.relays {
					w.Errorf("a host is offered %v and %v", status.Services.STUN, urls)
				}
				anyone, err := w.client().Services(w.Context())
				if w.check(err); anyone.Relay != nil || !slices.Equal(anyone.STUN, status.Services.STUN) {
					w.Errorf("someone with no game is offered %+v", anyone)
				}
			}, c.change)
		})
	}
}

func TestClientsAreSpreadOverAFleet(t *testing.T) {
	simulate(t, func(w *world) {
		first := map[string]int{}
		for range 60 {
			offer, err := w.client().Services(w.Context())
			w.check(err)
			first[offer.STUN[0]]++
		}
		if min(first["a.example:1"], first["b.example:1"], first["c.example:1"]) < 10 {
			w.Errorf("the first choices are %v", first)
		}
	}, func(c *server.Config) { c.OfferSTUN = []string{"a.example:1", "b.example:1", "c.example:1"} })
}
