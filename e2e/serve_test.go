package e2e

import (
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
)

func TestADedicatedServerSimulatesMatchAfterMatch(t *testing.T) {
	for _, mode := range []string{"snapshot", "state"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.musterd()
			server := l.muster(l.home("rack", natlab.Public).Hosts[0], "Rack",
				"serve", "--server", serverURL, "--mode", mode, "--players", "2", "--ticks", "90")
			id := server.await("hosting").ID
			a, b := l.home("a", natlab.PortRestricted).Hosts[0], l.home("b", natlab.Symmetric).Hosts[0]
			for round, names := range [][2]string{{"Ada", "Bob"}, {"Cy", "Dee"}} {
				guests := []*player{
					l.muster(a, names[0], "join", id, "--server", serverURL),
					l.muster(b, names[1], "join", id, "--server", serverURL),
				}
				checksum := finish(t, 90, guests...)[0].Checksum
				server.until("the server's result", func() bool { return len(server.events("result")) > round })
				if got := server.events("result")[round].Checksum; got != checksum || guests[0].await("started").Mode != mode {
					t.Errorf("match %d: the server has checksum %s and its guests %s", round+1, got, checksum)
				}
				for _, link := range guests[0].events("peer") {
					if link.Name == names[1] {
						t.Fatalf("%s has a link to %s, not only to the server", names[0], names[1])
					}
				}
			}
			server.stop()
		})
	}
}

func TestPlayersJoinAndReturnUnderAnAuthorityUntilItIsLost(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.musterd()
	host := l.muster(l.home("a", natlab.PortRestricted).Hosts[0], "Ada",
		"host", "--server", serverURL, "--mode", "state", "--players", "2", "--ticks", "9000")
	id := host.await("hosting").ID
	bob := l.muster(l.home("b", natlab.PortRestricted).Hosts[0], "Bob", "join", id, "--server", serverURL)
	bob.await("started")

	cy := l.muster(l.home("c", natlab.PortRestricted).Hosts[0], "Cy", "join", id, "--server", serverURL)
	named := func(name string) func(event) bool { return func(e event) bool { return e.Name == name } }
	bob.awaitWhere("rejoined", named("Cy"))

	bob.kill()
	left := host.awaitWhere("left", named("Bob"))
	bob = bob.restart()
	if back := cy.awaitWhere("rejoined", named("Bob")); cy.awaitWhere("left", named("Bob")).Tick != left.Tick || back.Tick <= left.Tick {
		t.Errorf("Bob left at tick %d for the host; Cy saw %+v", left.Tick, cy.events("left"))
	}

	host.stop()
	for _, p := range []*player{bob, cy} {
		p.exits(1)
		p.prints("lost its authority")
	}
}
