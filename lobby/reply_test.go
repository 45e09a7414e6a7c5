package lobby

import (
	"testing"
	"time"

	"github.com/muster/muster/transport/simnet"
)

// callBack starts a join that needs a reply code, and returns the code and the join's outcome.
func (p *player) callBack(invite string) (Progress, <-chan error) {
	p.w.Helper()
	offered, joined := make(chan Progress, 1), make(chan error, 1)
	go func() {
		joined <- p.tryJoin(invite, JoinOptions{Progress: func(step Progress) {
			if step.ReplyCode != "" {
				offered <- step
			}
		}})
	}()
	select {
	case step := <-offered:
		return step, joined
	case err := <-joined:
		p.w.Fatalf("no reply code was offered: %v", err)
		return Progress{}, nil
	}
}

func TestAReplyCodeWorksFiveMinutesLater(t *testing.T) {
	for _, kinds := range [][2]simnet.Kind{
		{simnet.PortRestricted, simnet.PortRestricted}, {simnet.Linux, simnet.Linux}, {simnet.PortRestricted, simnet.Symmetric},
	} {
		t.Run(string(kinds[0]+" "+kinds[1]), func(t *testing.T) {
			simulate(t, func(w *world) {
				ada, bob := w.remote("Ada", kinds[0], "").host(HostOptions{}), w.remote("Bob", kinds[1], "")
				step, joined := bob.callBack(ada.now().Invite)
				if !IsReplyCode(step.ReplyCode) || IsInvite(step.ReplyCode) || len(step.ReplyCode) > 280 || step.Warning != nil {
					w.Errorf("offered %+v, of %d characters", step, len(step.ReplyCode))
				}
				time.Sleep(5 * time.Minute)
				w.ok(ada.AcceptReply(w.Context(), "here you go: "+step.ReplyCode+"\n"))
				w.ok(<-joined)
				w.agree(ada, bob)
			})
		})
	}
}

func TestOnlyTheFirstLinkNeedsAReplyCode(t *testing.T) {
	simulate(t, func(w *world) {
		w.serverlessParty(4)
	})
}

func TestBothAreToldWhenNoPathExists(t *testing.T) {
	simulate(t, func(w *world) {
		ada, bob := w.remote("Ada", simnet.Symmetric, "").host(HostOptions{}), w.remote("Bob", simnet.Symmetric, "")
		step, joined := bob.callBack(ada.now().Invite)
		for _, err := range []error{step.Warning, ada.AcceptReply(w.Context(), step.ReplyCode), <-joined} {
			w.is(err, ErrNoPath)
			w.mentions(err, "both routers", "relay")
		}
		w.agree(ada)
	})
}

func TestTheHostIsToldWhyAReplyCodeFails(t *testing.T) {
	simulate(t, func(w *world) {
		ada, other := w.remote("Ada", simnet.PortRestricted, ""), w.remote("Cy", simnet.PortRestricted, "").host(HostOptions{})
		ada.c.Password = "secret"
		invite, ctx := ada.host(HostOptions{}).now().Invite, w.Context()
		bob := w.remote("Bob", simnet.PortRestricted, "")
		w.is(bob.tryJoin(invite, JoinOptions{Progress: func(Progress) {}}), ErrPasswordNeeded)

		bob.c.Password = "wrong"
		step, joined := bob.callBack(invite)
		w.is(ada.AcceptReply(ctx, step.ReplyCode[:60]), ErrBadReply)
		w.mentions(ada.AcceptReply(ctx, invite), "not a reply code")
		w.is(other.AcceptReply(ctx, step.ReplyCode), ErrBadReply)
		w.is(ada.AcceptReply(ctx, step.ReplyCode), ErrWrongPassword)
		if err := <-joined; err == nil {
			w.Error("the guest got in")
		}

		bob.c.Password = "secret"
		step, joined = bob.callBack(invite)
		w.is(<-joined, ErrUnreachable)
		w.mentions(ada.AcceptReply(ctx, step.ReplyCode), "ask for a new one")
	})
}

func TestAMemberWithNoGoBetweenIsOfferedAReplyCode(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.server()
		all := w.party(3, server.URL, HostOptions{})
		server.Close()
		ada, cy := all[0], all[2]
		cy.computer.Site().ChangeAddress()
		cy.until("offered a code", func(s State) bool { return s.ReplyCode != "" })
		time.Sleep(time.Minute)
		equal(w, "ReplyTo", cy.now().ReplyTo, "Ada")
		equal(w, "the host's own code", ada.now().ReplyCode, "")
		w.ok(ada.AcceptReply(w.Context(), cy.now().ReplyCode))
		w.agree(all...)
		equal(w, "the code afterwards", cy.now().ReplyCode, "")
	})
}

func TestReplyCodesPastedTogetherAllJoin(t *testing.T) {
	simulate(t, func(w *world) {
		all := []*player{w.remote("Ada", simnet.PortRestricted, "").host(HostOptions{})}
		var chat string
		var joins []<-chan error
		for _, name := range names[1:4] {
			p := w.remote(name, simnet.PortRestricted, "")
			step, joined := p.callBack(all[0].now().Invite)
			all, joins = append(all, p), append(joins, joined)
			chat += name + ": " + step.ReplyCode + "\n> " + step.ReplyCode + "\n"
		}
		err := all[0].AcceptReply(w.Context(), chat+"Eve: muster-reply:cut")
		w.is(err, ErrBadReply)
		equal(w, "the error", err.Error(), "code 4 of 4: "+ErrBadReply.Error())
		for _, joined := range joins {
			w.ok(<-joined)
		}
		w.agree(all...)
	})
}

func TestAGroupsRememberedPasswordWorksByReplyCode(t *testing.T) {
	simulate(t, func(w *world) {
		ada, bob := w.remote("Ada", simnet.PortRestricted, ""), w.remote("Bob", simnet.PortRestricted, "")
		ada.c.Password, bob.c.Password = "secret", "secret"
		w.ok(ada.host(HostOptions{}).KeepGroup(w.Context(), "Friday"))
		goHome(ada)
		ada.c.Password = ""
		invite, cy := ada.enter().now().Invite, w.remote("Cy", simnet.PortRestricted, "")
		cy.c.Password = "changed"
		for _, guest := range []*player{bob, cy} {
			step, joined := guest.callBack(invite)
			w.ok(ada.AcceptReply(w.Context(), step.ReplyCode))
			w.ok(<-joined)
			w.ok(ada.SetPassword(w.Context(), "changed"))
		}
		w.agree(ada, bob, cy)
	})
}
