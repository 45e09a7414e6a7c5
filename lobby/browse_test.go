package lobby

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/lobby/internal/lan"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A window keeps the latest of what Browse yields.
type window struct {
	w     *world
	mu    sync.Mutex
	games []Listing
	hint  error
}

func (p *player) browse() *window {
	v := &window{w: p.w}
	ctx, cancel := context.WithCancel(p.w.Context())
	var browsing sync.WaitGroup
	c := p.c
	browsing.Go(func() {
		for games, hint := range Browse(ctx, c) {
			v.mu.Lock()
			v.games, v.hint = games, hint
			v.mu.Unlock()
		}
	})
	p.w.Cleanup(func() { cancel(); browsing.Wait() })
	return v
}

func (v *window) now() ([]Listing, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.games, v.hint
}

func (v *window) shows(limit time.Duration, titles ...string) []Listing {
	v.w.Helper()
	var games []Listing
	v.w.within(limit, func() error {
		games, _ = v.now()
		if !slices.EqualFunc(games, titles, func(g Listing, title string) bool { return g.Title == title }) {
			return fmt.Errorf("listed %+v, want %q", games, titles)
		}
		return nil
	})
	return games
}

func subnet(s string) simnet.LANOptions { return simnet.LANOptions{Subnet: netip.MustParsePrefix(s)} }

func TestListingFollowsTheLobby(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.net.AddLAN(simnet.LANOptions{Link: simnet.Link{Delay: 2 * time.Millisecond}})
		ada := w.player("Ada", lan.AddHost()).host(HostOptions{Seats: 2, Settings: Settings{Label: "Duel", JoinRunning: true}})
		bob := w.player("Bob", lan.AddHost())
		list := bob.browse()
		time.Sleep(time.Second)
		g := list.shows(0, "Ada's game")[0]
		if g.ID != ada.now().ID || g.Host != "Ada" || g.Label != "Duel" || g.Players != 1 || g.RTT != 4*time.Millisecond ||
			g.Sources != SourceBroadcast|SourceMDNS || g.Full() || g.Locked || g.Running || g.Incompatible || g.Unreachable {
			w.Errorf("listed as %+v", g)
		}

		w.start(ada, bob.join(g.Target))
		w.ok(ada.SetPassword(w.Context(), "secret"))
		time.Sleep(time.Second)
		if g := list.shows(0, "Ada's game")[0]; !g.Full() || !g.Locked || !g.Running || !g.JoinRunning {
			w.Errorf("listed as %+v", g)
		}
	})
}

func TestOtherVersionsAreMarkedAndOtherGamesHidden(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.net.AddLAN(simnet.LANOptions{})
		ada, bob, cy := w.player("Ada", lan.AddHost()), w.player("Bob", lan.AddHost()), w.player("Cy", lan.AddHost())
		ada.c.Rules, bob.c.App = "2", "chess"
		ada.host(HostOptions{})
		bob.host(HostOptions{})
		list := cy.browse()
		time.Sleep(3 * time.Second)
		g := list.shows(0, "Ada's game")[0]
		equal(w, "Incompatible", g.Incompatible, true)
		cy.refused(g.Target, ErrVersion, `"1"`, `"2"`)
	})
}

func TestGamesOnBothLANsAppearDespiteADeadVPN(t *testing.T) {
	simulate(t, func(w *world) {
		home, office, vpn := w.net.AddLAN(subnet("192.168.1.0/24")), w.net.AddLAN(subnet("10.1.0.0/24")), w.net.AddLAN(subnet("10.8.0.0/24"))
		w.player("Ada", home.AddHost()).host(HostOptions{})
		w.player("Bob", office.AddHost()).host(HostOptions{})
		pc := home.AddHost()
		pc.Attach(office)
		pc.Attach(vpn)
		pc.RouteVia(vpn)
		for _, g := range w.player("Cy", pc).browse().shows(2*time.Second, "Ada's game", "Bob's game") {
			w.player("Cy", pc).join(g.Target)
		}
	})
}

func TestJoinWorksWhenBothOwnTheSameDockerAddress(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.net.AddLAN(simnet.LANOptions{})
		var pcs []*simnet.Host
		for range 2 {
			pc := lan.AddHost()
			pc.AttachAs(w.net.AddLAN(subnet("172.17.0.0/16")), netip.MustParseAddr("172.17.0.1"))
			pcs = append(pcs, pc)
		}
		ada := w.player("Ada", pcs[0]).host(HostOptions{})
		w.agree(ada, w.player("Bob", pcs[1]).join(ada.now().Invite))
	})
}

func TestAnAddressThatAnswersWithTheWrongKeyIsSkipped(t *testing.T) {
	simulate(t, func(w *world) {
		ada := w.player("Ada", w.net.AddSite(simnet.SiteOptions{Kind: simnet.FullCone, Link: wan}).AddHost()).host(HostOptions{})
		otherHome := w.net.AddSite(simnet.SiteOptions{Kind: simnet.PortRestricted, Link: wan})
		sister := w.player("Sister", otherHome.AddHost()).host(HostOptions{})
		equal(w, "the sister's LAN address", sister.computer.Addr(), ada.computer.Addr())
		w.agree(ada, w.player("Bob", otherHome.AddHost()).join(ada.now().Invite))
		w.agree(sister)
	})
}

func TestTwoHostsOnOnePCAreListedOnceEach(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.net.AddLAN(simnet.LANOptions{})
		pc := lan.AddHost()
		ada, bob := w.player("Ada", pc).host(HostOptions{}), w.player("Bob", pc).host(HostOptions{})
		equal(w, "the first port", ada.now().Port, transport.DefaultPort)
		for _, computer := range []*simnet.Host{pc, lan.AddHost()} {
			list := w.player("Cy", computer).browse()
			time.Sleep(2 * time.Second)
			for _, g := range list.shows(0, "Ada's game", "Bob's game") {
				equal(w, "Sources", g.Sources, SourceBroadcast|SourceMDNS)
			}
		}
		w.agree(bob, w.player("Cy", lan.AddHost()).join(bob.now().ID))
	})
}

func TestEitherSourceAloneFindsTheGame(t *testing.T) {
	for source, options := range map[Source]simnet.LANOptions{SourceMDNS: {NoBroadcast: true}, SourceBroadcast: {NoMulticast: true}} {
		simulate(t, func(w *world) {
			lan := w.net.AddLAN(options)
			ada, bob := w.player("Ada", lan.AddHost()).host(HostOptions{}), w.player("Bob", lan.AddHost())
			list := bob.browse()
			time.Sleep(2 * time.Second)
			if g := list.shows(0, "Ada's game")[0]; g.Sources != source || g.RTT == 0 {
				w.Errorf("with only %v: %+v", source.Names(), g)
			}
			w.agree(ada, bob.join(ada.now().ID))
		})
	}
}

func TestALANWithNoWayOutIsAsQuickAsEver(t *testing.T) {
	for _, server := range []string{"games.example.org", "203.0.113.99"} {
		simulate(t, func(w *world) {
			lan := w.net.AddLAN(simnet.LANOptions{})
			ada, bob := w.player("Ada", lan.AddHost()), w.player("Bob", lan.AddHost())
			ada.c.Server, bob.c.Server = server, server
			began := time.Now()
			w.ok(ada.tryHost(HostOptions{ID: "ada"}))
			bob.join("ada")
			if took := time.Since(began); took > 200*time.Millisecond {
				w.Errorf("hosting and joining took %v", took)
			}
			s := ada.until("offline", func(s State) bool { return s.Settled && s.Reach == ReachOffline })
			w.is(s.ServerErr, ErrServer)
		})
	}
}

func TestAGameLeavesTheListWithItsHost(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.net.AddLAN(simnet.LANOptions{})
		ada, bob := w.player("Ada", lan.AddHost()).host(HostOptions{}), w.player("Bob", lan.AddHost()).host(HostOptions{})
		list := w.player("Cy", lan.AddHost()).browse()
		time.Sleep(3 * time.Second)
		list.shows(0, "Ada's game", "Bob's game")
		w.ok(ada.Close())
		list.shows(100*time.Millisecond, "Bob's game")
		bob.crash()
		list.shows(5 * time.Second)
	})
}

func TestAHintNamesTheLocalNetworkPermission(t *testing.T) {
	simulate(t, func(w *world) {
		mac := w.net.AddLAN(simnet.LANOptions{}).AddHost()
		mac.DenyMulticast()
		ada := w.player("Ada", mac)
		list := ada.browse()
		ada.host(HostOptions{})
		time.Sleep(2 * time.Second)
		_, hint := list.now()
		w.is(hint, lan.ErrNoPermission)
		w.is(ada.now().Hint, lan.ErrNoPermission)
	})
}

func TestAGameBehindAFirewallIsListedAsUnreachable(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.net.AddLAN(simnet.LANOptions{})
		w.player("Ada", lan.AddHost()).host(HostOptions{})
		w.net.Filter(func(p simnet.Packet) bool { return p.To.Port() != transport.DefaultPort })
		bob := w.player("Bob", lan.AddHost())
		list := bob.browse()
		time.Sleep(3 * time.Second)
		g := list.shows(0, "Ada's game")[0]
		equal(w, "Unreachable", g.Unreachable, true)
		err := bob.tryJoin(g.Target, JoinOptions{Progress: func(p Progress) { equal(w, "the reply code", p.ReplyCode, "") }})
		w.is(err, ErrUnreachable)
		w.mentions(err, "firewall")
	})
}

func TestFiveLobbiesShareALAN(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.net.AddLAN(simnet.LANOptions{})
		var parties [][]*player
		titles := []string{"1", "2", "3", "4", "5"}
		for _, title := range titles {
			parties = append(parties, w.lanParty(lan, 3, HostOptions{Title: title}))
		}
		for i, g := range w.player("Zoe", lan.AddHost()).browse().shows(2*time.Second, titles...) {
			equal(w, "Players", g.Players, 3)
			w.agree(parties[i]...)
		}
	})
}

func TestThePublicListHoldsOnlyThoseWhoOptIn(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		hosts := map[string]*player{}
		for _, title := range []string{"Cups", "Axes", "Bows", "Unlisted"} {
			hosts[title] = w.remote("Ada", simnet.PortRestricted, server).host(HostOptions{Title: title, Public: title != "Unlisted"})
			time.Sleep(2 * time.Second)
		}
		bob := w.remote("Bob", simnet.PortRestricted, server)
		search := func(q Query, more bool, titles ...string) []Listing {
			w.Helper()
			time.Sleep(5 * time.Second)
			page, err := Search(w.Context(), bob.c, q)
			w.ok(err)
			equal(w, "More", page.More, more)
			return (&window{w: w, games: page.Games}).shows(0, titles...)
		}
		search(Query{Order: ByTitle, PageSize: 2}, true, "Axes", "Bows")
		search(Query{Order: ByTitle, PageSize: 2, Page: 1}, false, "Cups")
		search(Query{Order: ByNewest}, false, "Bows", "Axes", "Cups")
		cups := search(Query{Text: "CUP"}, false, "Cups")
		equal(w, "games after merging a list with itself", len(Merge(cups, cups)), 1)
		w.agree(hosts["Cups"], bob.join(cups[0].Target))
		search(Query{PageSize: 1}, true, "Cups")

		w.ok(hosts["Cups"].SetPublic(w.Context(), false))
		w.ok(hosts["Unlisted"].SetPublic(w.Context(), true))
		search(Query{Order: ByTitle}, false, "Axes", "Bows", "Unlisted")
	})
}

func TestThePublicListIsFilteredAndEstimatesTheDelay(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		at := func(delay time.Duration) *player {
			p := w.remote("Ada", simnet.PortRestricted, server)
			p.computer.Site().SetLink(simnet.Link{Delay: delay})
			return p
		}
		at(10 * time.Millisecond).host(HostOptions{Title: "Near", Public: true, Settings: Settings{Label: "Doom"}})
		w.ok(at(80*time.Millisecond).host(HostOptions{Title: "Far, with Doom in its title", Public: true}).SetPassword(w.Context(), "sesame"))
		full := at(0).host(HostOptions{Title: "Full", Public: true, Seats: 2, Settings: Settings{Label: "Doom, OpenTTD"}})
		at(0).join(full.now().Invite)
		bob := at(20 * time.Millisecond)
		search := func(q Query, titles ...string) []Listing {
			w.Helper()
			time.Sleep(5 * time.Second)
			q.Order = ByTitle
			page, err := Search(w.Context(), bob.c, q)
			w.ok(err)
			return (&window{w: w, games: page.Games}).shows(0, titles...)
		}
		search(Query{Game: "doom"}, "Full", "Near")
		search(Query{NoPassword: true}, "Full", "Near")
		for i, g := range search(Query{FreeSeat: true}, "Far, with Doom in its title", "Near") {
			if want := []time.Duration{200, 60}[i] * time.Millisecond; (g.EstimatedRTT - want).Abs() > 5*time.Millisecond {
				t.Errorf("%s is estimated at %v, want %v", g.Title, g.EstimatedRTT, want)
			}
		}
	})
}
