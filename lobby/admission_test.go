package lobby

import (
	"bytes"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// knock starts a join that must wait for the host, and returns the ticket and the join's outcome.
func (p *player) knock(host *player, target string) (string, <-chan error) {
	p.w.Helper()
	knocking, joined := make(chan bool, 1), make(chan error, 1)
	go func() {
		joined <- p.tryJoin(target, JoinOptions{Progress: func(step Progress) {
			if step.Knocking {
				knocking <- true
			}
		}})
	}()
	select {
	case <-knocking:
	case err := <-joined:
		p.w.Fatalf("%s did not have to knock: %v", p.c.Name, err)
	}
	for _, k := range host.now().Knocks {
		if k.Name == p.c.Name {
			return k.Ticket, joined
		}
	}
	return "", joined
}

func TestAStrangerWithTheAddressKnocksAndLearnsNothing(t *testing.T) {
	simulate(t, func(w *world) {
		ctx, ada := w.Context(), w.remote("Ada", simnet.Public, w.server().URL).host(HostOptions{Title: "Ours"})
		address := ada.computer.Addr().String()
		bob, cy, dee := w.remote("Bob", simnet.PortRestricted, ""), w.remote("Cy", simnet.PortRestricted, ""), w.remote("Dee", simnet.Public, "")
		ticket, joined := bob.knock(ada, address)
		time.Sleep(time.Minute)
		if peers, _ := ada.Mesh().Peers(); len(peers) != 0 || len(ada.now().Members) != 1 || len(ada.now().Knocks) != 1 {
			w.Fatalf("while Bob knocks: %v, %s, %v", peers, describe(ada.now()), ada.now().Knocks)
		}
		w.ok(ada.Admit(ctx, ticket))
		w.ok(<-joined)
		w.agree(ada, bob)
		w.is(bob.Admit(ctx, ticket), ErrNotHost)

		ticket, joined = cy.knock(ada, address)
		w.ok(ada.Decline(ctx, ticket))
		w.is(<-joined, ErrDeclined)
		cy.refused(address, ErrDeclined)

		ticket, joined = dee.knock(ada, address)
		w.is(<-joined, ErrUnanswered)
		ada.until("rid of the knock", func(s State) bool { return len(s.Knocks) == 0 })
		w.is(ada.Admit(ctx, ticket), ErrInvalid)

		asker, err := transport.Listen(ctx, dee.c.Transport)
		w.ok(err)
		defer asker.Close()
		answer, err := asker.Query(ctx, transport.Contact{Addrs: []netip.AddrPort{netip.AddrPortFrom(ada.computer.Addr(), transport.DefaultPort)}})
		if w.ok(err); !bytes.Equal(answer.Info, room.Encode(&room.Listing{Version: room.Version})) {
			w.Errorf("a query was told %q", answer.Info)
		}
	})
}

func TestWhoGetsInWithTheAddressAlone(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		for name, o := range map[string]HostOptions{"open": {Open: true}, "public": {Public: true}, "locked": {}, "neighbour": {}} {
			ada, bob := w.remote("Ada", simnet.Public, server), w.remote("Bob", simnet.PortRestricted, "")
			switch lan := w.lan(); name {
			case "locked":
				ada.c.Password, bob.c.Password = "secret", "secret"
			case "neighbour":
				ada, bob = w.player("Ada", lan.AddHost()), w.player("Bob", lan.AddHost())
			}
			w.agree(ada.host(o), bob.join(ada.computer.Addr().String()))
		}
	})
}

func TestAFloodOfKnocksIsBoundedAndKeepsNoFriendOut(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		ada := w.remote("Ada", simnet.Public, server).host(HostOptions{})
		w.ok(ada.Kick(w.Context(), w.remote("Pest", simnet.Public, server).join(ada.now().ID).key()))
		var outcomes []<-chan error
		for i := range 10 {
			_, joined := w.remote(fmt.Sprint("Stranger ", i), simnet.Public, "").knock(ada, ada.computer.Addr().String())
			outcomes = append(outcomes, joined)
		}
		equal(w, "knocks shown", len(ada.now().Knocks), 4)
		ticket, joined := w.remote("Bob", simnet.PortRestricted, server).knock(ada, ada.now().ID)
		w.ok(ada.Admit(w.Context(), ticket))
		w.ok(<-joined)
		w.ok(ada.Close())
		for _, joined := range outcomes {
			w.is(<-joined, ErrUnanswered)
		}
	})
}

func TestAfterAKickOnlyALaterInviteSparesTheKnock(t *testing.T) {
	simulate(t, func(w *world) {
		lan, ctx := w.lan(), w.Context()
		all := w.lanParty(lan, 3, HostOptions{ID: "ours", Open: true})
		ada, bob := all[0], all[1]
		w.ok(ada.SetPassword(ctx, "secret"))
		earlier := ada.now().Invite
		w.ok(ada.Kick(ctx, all[2].key()))
		quit(ada) // the rule passes to a successor
		bob.until("the host", State.IsHost)
		copyOfCy := func() *player {
			p := w.player("Cy", lan.AddHost())
			p.c.Password = "secret"
			return p
		}
		for _, target := range []string{"ours", earlier, bob.computer.Addr().String()} {
			ticket, joined := copyOfCy().knock(bob, target)
			w.ok(bob.Decline(ctx, ticket))
			w.is(<-joined, ErrDeclined)
		}
		w.agree(bob, copyOfCy().join(bob.now().Invite))
	})
}

func TestAKickedFormerHostCannotTouchTheEntry(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server().URL
		all := w.party(3, server, HostOptions{ID: "ours"})
		ada, bob, cy := all[0], all[1], all[2]
		founder := ada.meeting.refound(ada.meeting.salt)
		w.ok(ada.HandOver(w.Context(), bob.key()))
		bob.until("registered as the host", func(s State) bool { return s.IsHost() && s.Reach == ReachRegistered })
		w.ok(bob.Kick(w.Context(), ada.key()))
		time.Sleep(time.Minute)
		ada.cannotTakeTheEntry(server, founder.Revoke())
		ticket, joined := w.remote("Dee", simnet.PortRestricted, server).knock(bob, "ours")
		w.ok(bob.Admit(w.Context(), ticket))
		w.ok(<-joined)
		cy.hears("", "Dee joined")
	})
}

func TestHandingOverKeepsEveryoneAndTheID(t *testing.T) {
	simulate(t, func(w *world) {
		server, ctx := w.server().URL, w.Context()
		all := w.party(4, server, HostOptions{ID: "ours"})
		w.is(all[1].HandOver(ctx, all[2].key()), ErrNotHost)
		w.is(all[0].HandOver(ctx, all[0].key()), ErrInvalid)
		for _, step := range [][2]int{{0, 2}, {2, 0}, {0, 3}} {
			w.ok(all[step[0]].HandOver(ctx, all[step[1]].key()))
			w.agree(all...)
			equal(w, "the host", all[1].now().Host, all[step[1]].key())
			time.Sleep(5 * time.Second)
			w.ok(w.remote("Eve", simnet.PortRestricted, server).join("ours").Close())
			w.agree(all...)
		}
		equal(w, "notices of the last", all[1].heard("", "Dee is the host now"), 1)
	})
}

func TestAnInviteToALobbyThatHasClosedSaysSo(t *testing.T) {
	simulate(t, func(w *world) {
		for _, server := range []string{"", w.server().URL} {
			ada := w.remote("Ada", simnet.Public, server).host(HostOptions{})
			old := ada.now().Invite
			w.ok(ada.Close())
			ada.host(HostOptions{})
			w.remote("Bob", simnet.PortRestricted, "").refused(old, ErrEnded, "that game has ended")
		}
	})
}
