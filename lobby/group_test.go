package lobby

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/transport/simnet"
)

// eachCarrier runs a test once for each way to meet, with a maker of players who have that one alone.
func eachCarrier(t *testing.T, test func(w *world, player func(name string) *player)) {
	for _, carrier := range []string{"LAN", "server", "tracker"} {
		t.Run(carrier, func(t *testing.T) {
			simulate(t, func(w *world) {
				switch carrier {
				case "LAN":
					lan := w.lan()
					test(w, func(name string) *player { return w.player(name, lan.AddHost()) })
				case "server":
					server := w.server().URL
					test(w, func(name string) *player { return w.remote(name, simnet.PortRestricted, server) })
				default:
					tracker := w.tracker("tracker.example")
					test(w, func(name string) *player { return w.tracked(name, tracker) })
				}
			})
		})
	}
}

// group returns the members of a new group, who have all gone home.
func (w *world) group(n int, newPlayer func(string) *player) []*player {
	w.Helper()
	all := []*player{newPlayer(names[0]).host(HostOptions{Settings: Settings{Label: "Hills"}})}
	w.ok(all[0].KeepGroup(w.Context(), "Friday"))
	for _, name := range names[1:n] {
		all = append(all, newPlayer(name).join(all[0].now().Invite))
	}
	w.agree(all...)
	goHome(all...)
	return all
}

// goHome stores each player's group, and leaves.
func goHome(all ...*player) {
	time.Sleep(time.Second)
	for _, p := range all {
		p.c.Groups = []Group{*p.now().Group}
	}
	for _, p := range slices.Backward(all) {
		quit(p)
	}
}

func (p *player) tryEnter() error {
	return p.adopt(EnterGroup(p.w.Context(), p.c, p.c.Groups[0], HostOptions{}, JoinOptions{}))
}

func (p *player) enter() *player {
	p.w.Helper()
	p.w.ok(p.tryEnter())
	time.Sleep(time.Second) // whoever comes before a new lobby is published opens a second
	return p
}

func (w *world) enterAtOnce(all ...*player) {
	var entering sync.WaitGroup
	for _, p := range all {
		entering.Go(func() {
			if err := p.tryEnter(); err != nil {
				w.Error(err)
			}
		})
	}
	entering.Wait()
}

func memberNames(g *Group) string {
	var all []string
	for _, m := range g.Members {
		all = append(all, m.Name+map[bool]string{true: "*"}[m.Online])
	}
	slices.Sort(all)
	return fmt.Sprint(all)
}

func TestThreeMembersReturnOnNewAddressesInAnyOrderWithoutTheFounder(t *testing.T) {
	eachCarrier(t, func(w *world, newPlayer func(string) *player) {
		all := w.group(4, newPlayer)
		for _, order := range [][]int{{1, 2, 3}, {1, 3, 2}, {2, 1, 3}, {2, 3, 1}, {3, 1, 2}, {3, 2, 1}, nil} {
			for _, p := range all[1:] {
				moved := newPlayer(p.c.Name)
				p.computer, p.c.Transport.Network = moved.computer, moved.computer.Network()
			}
			for _, i := range order {
				equal(w, fmt.Sprint("in the order ", order, ", that ", names[i], " hosts"), all[i].enter().now().IsHost(), i == order[0])
			}
			if order == nil {
				w.enterAtOnce(all[1:]...)
			}
			w.agree(all[1:]...)
			s := all[2].now()
			equal(w, "the members", memberNames(s.Group), "[Ada Bob* Cy* Dee*]")
			equal(w, "the settings", s.Settings.Label, "Hills")
			goHome(all[1:]...)
		}
	})
}

func TestAGroupsLobbyThatMergedCanBeJoinedAndOutlivesItsHost(t *testing.T) {
	eachCarrier(t, func(w *world, newPlayer func(string) *player) {
		all := w.group(3, newPlayer)
		w.enterAtOnce(all...)
		w.agree(all...)
		host := slices.IndexFunc(all, func(p *player) bool { return p.now().IsHost() })
		all[host].crash()
		all = slices.Delete(all, host, host+1)
		w.agree(all...)
		time.Sleep(5 * time.Second)
		w.agree(append(all, newPlayer("Eve").join(all[0].now().Code))...)
	})
}

func TestMembersSeeWhoIsThere(t *testing.T) {
	eachCarrier(t, func(w *world, newPlayer func(string) *player) {
		all := w.group(3, newPlayer)
		ctx, stop := context.WithCancel(w.Context())
		defer stop()
		seen := make(chan string, 64)
		go func() {
			for g, err := range WatchGroups(ctx, all[0].c, all[0].c.Groups) {
				seen <- fmt.Sprint(g.Online, memberNames(&g), err)
			}
		}()
		shows := func(want string) {
			for deadline, got := time.After(time.Minute), ""; got != want; {
				select {
				case got = <-seen:
				case <-deadline:
					w.Fatalf("the group shows as %s, want %s", got, want)
				}
			}
		}
		shows("0[Ada Bob Cy]<nil>")
		all[1].enter()
		shows("1[Ada Bob* Cy]<nil>")
		all[2].enter()
		shows("2[Ada Bob* Cy*]<nil>")
		goHome(all[1:]...)
		shows("0[Ada Bob Cy]<nil>")
	})
}

func TestARemovedMemberIsRefusedAndNeverDialled(t *testing.T) {
	eachCarrier(t, func(w *world, newPlayer func(string) *player) {
		all := w.group(4, newPlayer)
		ada, bob, cy, dee := all[0], all[1], all[2], all[3]
		w.agree(ada.enter(), bob.enter())
		w.ok(ada.Kick(w.Context(), dee.key())) // who is away, as Cy is
		w.is(dee.tryEnter(), ErrBanned)
		eve := newPlayer("Eve").join(ada.now().Invite)
		goHome(ada, bob, eve)

		// Dee opens the group first. Bob knows better than to go there, and in the end Dee is told.
		dee.enter()
		equal(w, "that Bob opens his own", bob.enter().now().IsHost(), true)
		dee.until("turned away", func(s State) bool {
			if link, _ := dee.Mesh().Peer(bob.key()); link.Addr.IsValid() || len(s.Members) > 1 {
				w.Fatalf("Dee has %+v", link)
			}
			return s.Err != nil
		})
		w.is(dee.now().Err, ErrBanned)

		// Under a new key, Dee's copy of the group is good for a knock and no more.
		disguised := newPlayer("Dee")
		disguised.c.Groups = dee.c.Groups
		disguised.enter()
		bob.until("knocked at", func(s State) bool { return len(s.Knocks) == 1 })
		equal(w, "Bob's members", len(bob.now().Members), 1)
		quit(disguised)
		goHome(bob)

		// Cy has heard of neither the removal nor Eve, and learns of both from her.
		time.Sleep(5 * time.Second)
		w.agree(cy.enter(), eve.enter())
		cy.until("up to date", func(s State) bool { return memberNames(s.Group) == "[Ada Bob Cy* Eve*]" })
		w.is(dee.tryEnter(), ErrBanned)
	})
}

func TestAGroupKeepsItsPasswordSeatsLatecomersToWatchAndCanBeLeft(t *testing.T) {
	simulate(t, func(w *world) {
		lan, ctx := w.lan(), w.Context()
		all := w.group(3, func(name string) *player { return w.player(name, lan.AddHost()) })
		ada, bob, cy := all[0], all[1], all[2]
		ada.c.Password = "secret"
		w.agree(ada.enter(), bob.enter())
		goHome(ada, bob)

		cy.c.Password = "other"
		eve := w.player("Eve", lan.AddHost())
		eve.refused(bob.enter().now().Invite, ErrPasswordNeeded)
		w.mentions(cy.tryEnter(), "not with that password")
		eve.c.Password, cy.c.Password = "secret", ""
		w.start(bob, eve.join(bob.now().Invite))
		equal(w, "that a latecomer watches", cy.enter().now().Me().Spectator, true)

		eve.c.Groups = []Group{*eve.now().Group}
		eve.crash()
		if me := eve.enter().now().Me(); !me.Playing || !eve.now().Match.Late {
			w.Errorf("came back as %+v", me)
		}
		w.ok(cy.LeaveGroup(ctx))
		quit(cy)
		bob.until("without Cy", func(s State) bool { return memberNames(s.Group) == "[Ada Bob* Eve*]" })
	})
}

func FuzzGroup(f *testing.F) {
	g, err := NewGroup("Friday")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(g.Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if g, err := ParseGroup(data); err == nil {
			if again, err := ParseGroup(g.Data); err != nil || again.ID != g.ID || memberNames(&again) != memberNames(&g) {
				t.Errorf("%+v reads back as %+v (%v)", g, again, err)
			}
		}
	})
}
