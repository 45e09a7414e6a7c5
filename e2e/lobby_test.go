package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
)

func (p *player) notices(text string) {
	p.t.Helper()
	p.awaitWhere("chat", func(e event) bool { return e.Text == text })
}

func TestTheLobbyOutlivesTwoHostsBehindNATs(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.musterd()
	enter := func(name string, args ...string) *player {
		return l.muster(l.home(name, natlab.PortRestricted).Hosts[0], name, args...)
	}
	ada := enter("Ada", "host", "--server", serverURL, "--password", "sesame")
	hosting := ada.await("hosting")
	var guests []*player
	for _, name := range []string{"Bob", "Cy"} {
		p := enter(name, "join", hosting.ID, "--server", serverURL, "--password", "sesame")
		p.await("joined")
		guests = append(guests, p)
	}
	bob, cy := guests[0], guests[1]
	cy.links("Bob", "direct")

	ada.kill()
	cy.notices("Bob is the host now")
	dee := enter("Dee", "join", hosting.ID, "--server", serverURL, "--password", "sesame")
	dee.links("Cy", "direct")

	check(t, bob.Signal(syscall.SIGTERM))
	dee.awaitWhere("chat", func(e event) bool { return e.Text == "Bob left" })
	eve := enter("Eve", "join", hosting.Invite, "--stun", "none", "--password", "guess")
	eve.exits(1)
	if message := eve.await("error").Message; !strings.Contains(message, "password is wrong") {
		t.Errorf("a wrong password got %q", message)
	}
	fay := enter("Fay", "join", hosting.Invite, "--stun", "none", "--password", "sesame")
	fay.links("Cy", "direct")
	fay.links("Dee", "direct")
}

func TestAReplyCodeLinksTwoNATsWithNoServer(t *testing.T) {
	t.Parallel()
	for _, kind := range []natlab.Kind{natlab.PortRestricted, natlab.Linux} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.coturn()
			ada := l.muster(l.home("ada", kind).Hosts[0], "Ada", "host", "--stun", serverSTUN, "--players", "2", "--ticks", "30")
			bob := l.muster(l.home("bob", kind).Hosts[0], "Bob", "join", ada.await("hosting").Invite, "--stun", serverSTUN)
			ada.paste("Bob says: " + bob.await("reply").Code)
			finish(t, 30, ada, bob)
			bob.links("Ada", "direct")
		})
	}
}

func TestBothEndsOfAReplyCodeLearnThatNoPathExists(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.coturn()
	ada := l.muster(l.home("ada", natlab.Symmetric).Hosts[0], "Ada", "host", "--stun", serverSTUN)
	bob := l.muster(l.home("bob", natlab.Symmetric).Hosts[0], "Bob", "join", ada.await("hosting").Invite, "--stun", serverSTUN)
	ada.paste(bob.await("reply").Code)
	bob.prints("both routers")
	ada.prints("both routers")
}
