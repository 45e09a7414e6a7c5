package lobby

import (
	"bytes"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func (w *world) lan() *simnet.LAN { return w.net.AddLAN(simnet.LANOptions{}) }

func TestRosterColoursTeamsAndChatReachEveryone(t *testing.T) {
	simulate(t, func(w *world) {
		all, ctx := w.lanParty(w.lan(), 3, HostOptions{}), w.Context()
		ada, bob, cy := all[0], all[1], all[2]
		w.is(bob.SetColour(ctx, cy.now().Me().Colour), ErrInvalid)
		w.is(bob.SetColour(ctx, 1<<32), ErrInvalid)
		w.is(bob.SetTeam(ctx, -1), ErrInvalid)
		w.ok(bob.SetColour(ctx, 7))
		w.ok(bob.SetTeam(ctx, 2))
		w.ok(bob.SetReady(ctx, true))
		equal(w, "Bob", bob.now().Me(), Member{Key: bob.key(), Seat: 1, Name: "Bob", Colour: 7, Team: 2, Ready: true})
		w.agree(all...)

		w.ok(bob.Say(ctx, "hello"))
		w.ok(ada.Say(ctx, "welcome"))
		w.mentions(cy.Say(ctx, strings.Repeat("x", 501)), "500")
		for _, p := range all {
			p.hears("Bob", "hello")
			p.hears("Ada", "welcome")
			p.hears("", "Cy joined")
		}
		equal(w, "lines from before Cy came", cy.heard("", "Bob joined"), 0)
		w.ok(cy.Close())
		bob.hears("", "Cy left")
		w.agree(ada, bob)
		w.is(cy.Say(ctx, "gone"), ErrClosed)

		for _, err := range []error{bob.Start(ctx), bob.Kick(ctx, ada.key()), bob.RenewInvite(ctx), bob.SetPassword(ctx, "x"), bob.SetSettings(ctx, Settings{})} {
			w.is(err, ErrNotHost)
		}
	})
}

func TestMatchFollowsMatch(t *testing.T) {
	simulate(t, func(w *world) {
		all, ctx := w.lanParty(w.lan(), 3, HostOptions{}), w.Context()
		ada, bob := all[0], all[1]
		w.ok(bob.SetReady(ctx, true))
		w.ok(ada.SetSettings(ctx, Settings{Label: "Hills", Data: []byte{1, 2}}))
		err := ada.Start(ctx)
		w.is(err, ErrNotReady)
		w.mentions(err, "Bob, Cy")

		seen := map[MatchID]bool{}
		for range 3 {
			want := w.start(all...)
			w.is(ada.Start(ctx), ErrRunning)
			if seen[want.ID] || want.Late || len(want.Players) != 3 || !bytes.Equal(want.Settings.Data, []byte{1, 2}) {
				w.Fatalf("started %+v", want)
			}
			seen[want.ID] = true
			for _, p := range all {
				got, err := p.NextMatch(ctx)
				if w.ok(err); !reflect.DeepEqual(got, want) || p.now().Resume == nil {
					w.Fatalf("%s got %+v, want %+v", p.c.Name, got, want)
				}
			}
			for _, p := range all {
				equal(w, "the match runs on", ada.now().Match != nil, true)
				w.ok(p.Finish(ctx, want.ID))
				equal(w, "a claim to resume from", p.now().Resume != nil, p == ada)
			}
			bob.until("back in the lobby", func(s State) bool { return s.Match == nil })
			w.ok(bob.Finish(ctx, want.ID))
		}
	})
}

func TestNamesakesAreToldApartAndAKickHitsTheRightOne(t *testing.T) {
	simulate(t, func(w *world) {
		lan, name := w.lan(), strings.Repeat("名", 32)
		ada := w.player("Ada", lan.AddHost()).host(HostOptions{ID: "ada"})
		first, second := w.player(name, lan.AddHost()).join("ada"), w.player(name, lan.AddHost()).join("ada")
		equal(w, "the first name", first.now().Me().Name, name)
		equal(w, "the second name", second.now().Me().Name, strings.Repeat("名", 28)+" (2)")
		w.agree(ada, first, second)

		w.ok(ada.Kick(w.Context(), second.key()))
		w.is(second.until("out", func(s State) bool { return s.Err != nil }).Err, ErrKicked)
		w.agree(ada, first)
		second.refused("ada", ErrBanned)
		second.refused(ada.now().Invite, ErrBanned)
		w.is(ada.Kick(w.Context(), ada.key()), ErrInvalid)
	})
}

func TestHostileTextArrivesAsPlainText(t *testing.T) {
	simulate(t, func(w *world) {
		const typed, shown = "\x1b[2J<b>\u202egnp\n.exe", "[2J<b>gnp .exe"
		lan := w.lan()
		ada := w.player("Ada", lan.AddHost()).host(HostOptions{Title: typed, ID: "ada"})
		bob := w.player(typed, lan.AddHost())
		bob.browse().shows(time.Second, shown)
		bob.join("ada")
		// This goes round the check in Say, as another program could.
		w.ok(bob.ask(w.Context(), &room.Request{Action: &room.Request_Say{Say: typed}}))
		ada.hears(shown, shown)
	})
}

func TestRulesThatAListingWouldAlterAreRefused(t *testing.T) {
	simulate(t, func(w *world) {
		ada := w.player("Ada", w.lan().AddHost())
		for _, rules := range []string{"\xff\xfe", "1.0\n", "build  7", "e\u0301"} {
			ada.c.Rules = rules
			w.is(ada.tryHost(HostOptions{}), ErrInvalid)
		}
		ada.c.Rules = "1.0 bêta+3f9a"
		w.ok(ada.tryHost(HostOptions{}))
	})
}

func TestAFloodOfChatIsThrottledAndTheLogIsBounded(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.lanParty(w.lan(), 2, HostOptions{})
		var err error
		for i := 0; err == nil && i < 100; i++ {
			err = all[1].Say(w.Context(), "spam")
		}
		w.is(err, ErrThrottled)
		for i := range 2 * room.ChatLines {
			w.ok(all[0].Say(w.Context(), fmt.Sprint(i)))
		}
		all[1].hears("Ada", fmt.Sprint(2*room.ChatLines-1))
		equal(w, "lines kept", len(all[1].now().Chat), room.ChatLines)
	})
}

func TestRenewingVoidsTheOldInviteAndID(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		ada := w.remote("Ada", simnet.Public, server).host(HostOptions{Open: true})
		old := ada.now()
		bob, cy := w.remote("Bob", simnet.PortRestricted, server).join(old.Invite), w.remote("Cy", simnet.PortRestricted, server)
		w.ok(ada.RenewInvite(w.Context()))
		time.Sleep(time.Second)
		cy.refused(old.Invite, ErrInviteExpired)
		cy.refused(old.ID, ErrNotFound)
		w.is(cy.tryJoin(ada.computer.Addr().String(), JoinOptions{Timeout: 5 * time.Second}), ErrUnanswered)
		w.agree(ada, bob, cy.join(bob.now().Invite), w.remote("Dee", simnet.PortRestricted, server).join(ada.now().ID))
	})
}

func TestSpectatorsComeAndGoWithoutHoldingUpAnyone(t *testing.T) {
	simulate(t, func(w *world) {
		lan, ctx := w.lan(), w.Context()
		all := w.lanParty(lan, 3, HostOptions{Seats: 3, ID: "ada"})
		ada, bob, cy := all[0], all[1], all[2]
		w.ok(cy.SetSpectator(ctx, true))
		match := w.start(ada, bob)
		equal(w, "players", len(match.Players), 2)
		w.is(bob.SetSpectator(ctx, true), ErrInvalid)

		dee := w.player("Dee", lan.AddHost())
		w.ok(dee.tryJoin("ada", JoinOptions{Spectate: true}))
		got, err := dee.NextMatch(ctx)
		if w.ok(err); got.ID != match.ID || !got.Late || dee.now().Resume != nil {
			w.Errorf("the spectator got %+v", got)
		}
		w.agree(ada, bob, cy, dee)
		cy.crash()
		w.agree(ada, bob, dee)
		w.ok(ada.Finish(ctx, match.ID))
		w.ok(bob.Finish(ctx, match.ID))
		dee.until("between matches", func(s State) bool { return s.Match == nil })
		w.ok(dee.SetSpectator(ctx, false))
		equal(w, "players", len(w.start(ada, bob, dee).Players), 3)
	})
}

func TestTwentyJoinAtOnce(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.lan()
		all := []*player{w.player("Ada", lan.AddHost()).host(HostOptions{Seats: 20})}
		var joining sync.WaitGroup
		for range 19 {
			p := w.player("Guest", lan.AddHost())
			p.c.NoDiscovery = true
			all = append(all, p)
			invite := all[0].now().Invite
			joining.Go(func() {
				if err := p.tryJoin(invite, JoinOptions{}); err != nil {
					w.Error(err)
				}
			})
		}
		if joining.Wait(); w.Failed() {
			return
		}
		w.agree(all...)
		w.mentions(all[0].Start(w.Context()), "at most 16")
	})
}

func TestADedicatedGameIsAStarThatCanBeJoinedWhileItRuns(t *testing.T) {
	simulate(t, func(w *world) {
		url, ctx := w.server().URL, w.Context()
		server := w.remote("Server", simnet.Public, url).host(HostOptions{ID: "arena", Dedicated: true, Settings: Settings{JoinRunning: true}})
		w.is(server.Start(ctx), ErrNotReady)
		ada, bob, cy := w.remote("Ada", simnet.Public, url), w.remote("Bob", simnet.Public, url), w.remote("Cy", simnet.Public, url)
		clients := map[netip.Addr]bool{ada.computer.Addr(): true, bob.computer.Addr(): true, cy.computer.Addr(): true}
		w.net.Tap(func(p simnet.Packet) {
			if clients[p.From.Addr()] && clients[p.To.Addr()] && p.To.Addr() != p.From.Addr() {
				w.Errorf("%v sent to %v", p.From, p.To)
			}
		})
		match := w.start(server, ada.join("arena"), bob.join("arena"))
		if !match.Dedicated || match.Host != server.key() || len(match.Players) != 2 || match.Players[0].Seat != 0 {
			w.Errorf("started %+v", match)
		}
		w.ok(bob.Close())
		ada.hears("", "Bob left")
		if s := cy.join("arena").now(); !s.Match.Late || !s.Me().Playing || s.Me().Seat != 2 {
			w.Errorf("the latecomer has %s", describe(s))
		}
		ada.hears("", "Cy joined")
		ada.inspect(func(v room.View) {
			_, noGrant := ada.node.Inheritance()
			if m := v.Room.Member(cy.key()); m.Contact != nil || m.Inbox != nil || noGrant == nil {
				w.Errorf("a client was told %v", m)
			}
		})
		if peers, _ := ada.Mesh().Peers(); len(peers) != 1 || peers[0].Seat != ServerSeat {
			w.Errorf("a client's peers are %+v", peers)
		}

		cy.crash()
		time.Sleep(30 * time.Second)
		equal(w, "the seat after a crash", cy.join("arena").now().Me().Seat, transport.Seat(2))
		w.ok(server.Finish(ctx, match.ID))
		ada.until("between matches", func(s State) bool { return s.Match == nil })
		w.start(server, ada, cy)

		server.crash()
		for _, p := range []*player{ada, cy} {
			w.is(p.until("over", func(s State) bool { return s.Err != nil }).Err, ErrHostLost)
		}
	})
}

func TestALobbyIdlesBehindShortLivedMappings(t *testing.T) {
	simulate(t, func(w *world) {
		forgetful := func(name string, kind simnet.Kind) *player {
			p := w.player(name, w.net.AddSite(simnet.SiteOptions{Kind: kind, Link: wan, UDPTimeout: 10 * time.Second}).AddHost())
			p.c.NoDiscovery = true
			return p
		}
		ada := forgetful("Ada", simnet.FullCone).host(HostOptions{})
		invite := ada.now().Invite
		time.Sleep(3 * time.Minute)
		bob := forgetful("Bob", simnet.PortRestricted).join(invite)
		time.Sleep(3 * time.Minute)
		equal(w, "lines of chat", len(bob.now().Chat), 1)
		w.agree(ada, bob, forgetful("Cy", simnet.PortRestricted).join(invite))
	})
}
