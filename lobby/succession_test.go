package lobby

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

func quit(p *player) { p.Close() }

// split cuts every link between two groups, and returns what mends them.
func (w *world) split(a, b []*player) (heal func()) {
	each := func(f func(x, y *simnet.Host)) {
		for _, x := range a {
			for _, y := range b {
				f(x.computer, y.computer)
			}
		}
	}
	each(w.net.Partition)
	return func() { each(w.net.Heal) }
}

func TestTheLobbyOutlivesItsHost(t *testing.T) {
	for name, leave := range map[string]func(*player){"quit": quit, "crash": (*player).crash} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				server, ctx := w.server().URL, w.Context()
				all := w.party(4, server, HostOptions{Title: "Ours", Public: true, Settings: Settings{Data: []byte{7}}})
				ada, bob, cy, dee := all[0], all[1], all[2], all[3]
				w.ok(ada.SetPassword(ctx, "secret"))
				w.ok(ada.Kick(ctx, dee.key()))
				w.agree(ada, bob, cy)
				before := ada.now()

				leave(ada)
				began := time.Now()
				w.ok(cy.Say(ctx, "anyone there?"))
				if took, limit := time.Since(began), map[string]time.Duration{"quit": time.Second, "crash": 6 * time.Second}[name]; took > limit {
					w.Errorf("the succession took %v", took)
				}
				s := bob.until("registered as the host", func(s State) bool { return s.IsHost() && s.Reach == ReachRegistered })
				if s.ID != before.ID || s.Title != "Ours" || !s.Locked || !s.Public || !bytes.Equal(s.Settings.Data, []byte{7}) {
					w.Errorf("inherited %+v", s)
				}
				cy.hears("", "Bob is the host now")
				bob.hears("Cy", "anyone there?")

				eve, fay := w.remote("Eve", simnet.PortRestricted, server), w.remote("Fay", simnet.PortRestricted, "")
				eve.refused(before.ID, ErrPasswordNeeded)
				dee.c.Password, eve.c.Password, fay.c.Password = "secret", "secret", "secret"
				dee.refused(before.ID, ErrBanned)
				ticket, joined := eve.knock(bob, before.ID)
				w.ok(bob.Admit(ctx, ticket))
				w.ok(<-joined)
				w.agree(bob, cy, eve, fay.join(before.Invite))
			})
		})
	}
}

func TestTheLANListingPassesFromHostToHost(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.lan()
		all := w.lanParty(lan, 5, HostOptions{Title: "Ours"})
		invite, zoe := all[0].now().Invite, w.player("Zoe", lan.AddHost())
		list := zoe.browse()
		all[0].crash()
		all[1].crash()
		w.agree(all[2:]...)
		equal(w, "the host after two crashes", list.shows(0, "Ours")[0].Host, "Cy")
		quit(all[2])
		w.agree(all[3:]...)
		time.Sleep(time.Second)
		equal(w, "the host after a quit", list.shows(0, "Ours")[0].Host, "Dee")
		w.agree(all[3], all[4], zoe.join(invite))
	})
}

func TestAHostThatLeftIsNotSoughtOnADeadMembersWord(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.lanParty(w.lan(), 4, HostOptions{})
		w.start(all...)
		all[1].crash()
		quit(all[0])
		time.Sleep(time.Minute)
		equal(w, "notices that Ada left", all[3].heard("", "Ada left"), 1)
		equal(w, "notices that a stranger left", all[3].heard("", "Player left"), 0)
	})
}

func TestAKickedPlayersGrantIsWorthless(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		all := w.party(3, server, HostOptions{ID: "ours"})
		ada, bob, cy := all[0], all[1], all[2]
		w.ok(ada.Kick(w.Context(), bob.key()))
		<-bob.done
		authority, err := bob.node.Inheritance()
		w.ok(err)
		for _, handOver := range []func(){func() {}, ada.crash} {
			handOver()
			time.Sleep(10 * time.Second)
			bob.cannotTakeTheEntry(server, authority)
		}
		w.agree(cy, w.remote("Dee", simnet.PortRestricted, server).join(cy.now().Invite))
	})
}

func (p *player) cannotTakeTheEntry(server string, a directory.Authority) {
	p.w.Helper()
	client, err := rendezvous.NewClient(p.computer.Network(), server)
	p.w.ok(err)
	defer client.Close()
	entry := client.Register(a, directory.Game{App: "test", ID: "ours", Title: "Mine now"})
	_, err = entry.Wait(p.w.Context())
	p.w.is(err, directory.ErrOutranked)
	p.w.is(entry.Remove(p.w.Context()), directory.ErrOutranked)
}

func TestLobbiesMergeWhenAPartitionHeals(t *testing.T) {
	simulate(t, func(w *world) {
		lan, ctx := w.lan(), w.Context()
		all := w.lanParty(lan, 6, HostOptions{ID: "ours"})
		left, right := all[1:3], all[3:]
		all[0].crash()
		heal := w.split(left, right)
		w.agree(left...)
		w.agree(right...)

		// Each side gives one free seat to a newcomer of one name, and the smaller bans someone.
		left, right = slices.Clone(left), slices.Clone(right)
		x, y := w.player("New", lan.AddHost()), w.player("New", lan.AddHost())
		heals := []func(){heal, w.split([]*player{x}, append(right, y)), w.split([]*player{y}, left)}
		left, right = append(left, x.join("ours")), append(right, y.join("ours"))
		pest := w.player("Pest", lan.AddHost())
		pest.c.NoDiscovery = true
		w.ok(left[0].Kick(ctx, pest.join(left[0].now().Invite).key()))
		equal(w, "the newcomers share a seat", x.now().Me().Seat, y.now().Me().Seat)

		for _, heal := range heals {
			heal()
		}
		w.agree(slices.Concat(left, right)...)
		equal(w, "the larger side's host stays", right[0].now().IsHost(), true)
		equal(w, "the second newcomer's name", x.now().Me().Name, "New (2)")
		pest.refused(x.now().Invite, ErrBanned)
		list := pest.w.player("Zoe", lan.AddHost()).browse()
		equal(w, "players listed", list.shows(2*time.Second, "Ada's game")[0].Players, 7)
	})
}

func TestWhoeverWasOfflineComesBackAsAMember(t *testing.T) {
	for offline, host := range []int{1, 0, 0} {
		simulate(t, func(w *world) {
			server := w.server().URL
			all := w.party(3, server, HostOptions{ID: "ours"})
			all[offline].computer.Cut()
			w.agree(slices.Delete(slices.Clone(all), offline, offline+1)...)
			time.Sleep(20 * time.Second)
			all[offline].computer.Restore()
			w.agree(all...)
			time.Sleep(2 * time.Second)
			equal(w, "the host", all[0].now().Host, all[host].key())
			equal(w, "notices of a new host", all[offline].heard("", names[host]+" is the host now"), host)
			w.agree(append(all, w.remote("Dee", simnet.PortRestricted, server).join("ours"))...)
		})
	}
}

func TestAMatchSurvivesAMerge(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.lanParty(w.lan(), 4, HostOptions{})
		match, seats := w.start(all...), all[0].now().Members
		heal := w.split(all[:2], all[2:])
		all[2].until("the host of its side", State.IsHost)
		time.Sleep(20 * time.Second)
		heal()
		w.agree(all...)
		if s := all[3].now(); s.Match.ID != match.ID || s.Match.Late || !slices.Equal(s.Members, seats) {
			w.Errorf("after the merge: %s", describe(s))
		}
	})
}

func TestAPlayerWhoFinishedWhileCutOffDoesNotHoldUpTheMatch(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.lanParty(w.lan(), 3, HostOptions{})
		match, cy := w.start(all...), all[2]
		cy.computer.Cut()
		w.ok(cy.Finish(w.Context(), match.ID))
		cy.computer.Restore()
		w.agree(all...)
		w.ok(all[0].Finish(w.Context(), match.ID))
		w.ok(all[1].Finish(w.Context(), match.ID))
		all[0].until("between matches", func(s State) bool { return s.Match == nil })
	})
}

func TestACrashedPlayerGetsTheirSeatBack(t *testing.T) {
	for _, c := range []struct {
		name   string
		who    int
		down   time.Duration
		server bool
	}{
		{"guest", 2, time.Second, true}, {"guest, much later", 2, 2 * time.Minute, true}, {"guest on a LAN", 1, 20 * time.Second, false},
		{"host, unnoticed", 0, time.Second, true}, {"host, later", 0, 20 * time.Second, true}, {"host on a LAN", 0, 0, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			simulate(t, func(w *world) {
				var all []*player
				if c.server {
					all = w.party(3, w.server().URL, HostOptions{ID: "ours"})
				} else {
					all = w.lanParty(w.lan(), 3, HostOptions{ID: "ours"})
				}
				match, p := w.start(all...), all[c.who]
				p.crash()
				time.Sleep(c.down)
				if c.who == 0 {
					w.ok(p.tryHost(HostOptions{ID: "ours"}))
				} else {
					p.join("ours")
				}
				got, err := p.NextMatch(w.Context())
				w.ok(err)
				w.agree(all...)
				if me := p.now().Me(); got.ID != match.ID || !got.Late || me.Seat != transport.Seat(c.who) || !me.Playing || me.Host {
					w.Errorf("came back as %+v to %+v", me, got)
				}
				for _, p := range all {
					w.ok(p.Finish(w.Context(), match.ID))
				}
				p.until("between matches", func(s State) bool { return s.Match == nil })
			})
		})
	}
}

func TestAnySurvivorLetsACrashedPlayerBackInAndNoOneElse(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.lanParty(w.lan(), 4, HostOptions{ID: "ours"})
		match, dee := w.start(all...), all[3]
		all[0].crash()
		all[1].crash()
		dee.crash()
		time.Sleep(time.Second)

		thief := w.player("Dee", dee.computer)
		thief.c.Resume = dee.c.Resume
		w.is(thief.tryJoin("", JoinOptions{}), ErrBadTarget)
		saved := parseResume(dee.c)
		c, err := thief.c.checked()
		w.ok(err)
		_, err = resume(w.Context(), c, saved, JoinOptions{})
		w.is(err, ErrNotFound)

		dee.c.NoDiscovery = true
		s := dee.join("").until("back", func(s State) bool { return s.Host == all[2].key() && !s.Me().Away })
		if s.Match.ID != match.ID || s.Me().Seat != 3 {
			w.Errorf("came back to %s", describe(s))
		}
	})
}

func TestAPlayerWhoRestartedWithTheHostGoneLetsAnotherSucceed(t *testing.T) {
	simulate(t, func(w *world) {
		lan := w.lan()
		all := w.lanParty(lan, 3, HostOptions{})
		w.start(all...)
		invite, bob, cy := all[0].now().Invite, all[1], all[2]
		all[0].crash()
		bob.crash()
		bob.join("").until("following Cy", func(s State) bool { return s.Host == cy.key() })
		w.ok(w.player("Dee", lan.AddHost()).tryJoin(invite, JoinOptions{Spectate: true}))
	})
}

func TestALobbyGoesOnUnderANewKeyAfterTooManySuccessions(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		host := w.remote("Ada", simnet.FullCone, server).host(HostOptions{ID: "ours"})
		first := host.now().Invite
		for range 34 {
			next := w.remote("Bob", simnet.FullCone, server).join("ours")
			quit(host)
			host = next
			host.until("registered as the host", func(s State) bool { return s.IsHost() && s.Reach == ReachRegistered })
		}
		w.is(w.remote("Cy", simnet.FullCone, server).tryJoin(first, JoinOptions{}), ErrNotFound)
	})
}

func TestAStaleResumeIsIgnored(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.lanParty(w.lan(), 3, HostOptions{})
		match, ada := w.start(all...), all[0]
		ada.crash()
		w.ok(all[1].Finish(w.Context(), match.ID))
		w.ok(all[2].Finish(w.Context(), match.ID))
		for _, stored := range [][]byte{ada.c.Resume, ada.c.Resume[:40], {0xff}} {
			ada.c.Resume = stored
			w.agree(ada.host(HostOptions{}))
			quit(ada)
		}
	})
}

func TestARoamingMemberIsFoundThroughTheServer(t *testing.T) {
	simulate(t, func(w *world) {
		all := w.party(2, w.server().URL, HostOptions{})
		for _, movers := range [][]*player{all[:1], all[1:], all} {
			time.Sleep(10 * time.Second)
			release := []func(){all[0].Mesh().Urgent(), all[1].Mesh().Urgent()}
			for _, p := range movers {
				p.computer.Site().ChangeAddress()
			}
			began := time.Now()
			w.ok(all[1].Say(w.Context(), "still here"))
			if took := time.Since(began); took > 2*time.Second {
				w.Errorf("after %d moved, the link was out for %v", len(movers), took)
			}
			release[0]()
			release[1]()
		}
		equal(w, "the host", all[1].now().Host, all[0].key())
	})
}
