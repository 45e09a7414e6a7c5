package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
)

// startMatch has the first of the named players host, each behind a NAT, and waits until all have played a little.
func (l lab) startMatch(mode string, ticks int, names ...string) (players []*player) {
	l.t.Helper()
	l.musterd()
	for i, name := range names {
		host := l.home(name, natlab.PortRestricted).Hosts[0]
		if i == 0 {
			players = append(players, l.muster(host, name, "host", "--server", serverURL, "--mode", mode,
				"--players", fmt.Sprint(len(names)), "--ticks", fmt.Sprint(ticks)))
		} else {
			players = append(players, l.muster(host, name, "join", players[0].await("hosting").ID, "--server", serverURL))
		}
	}
	for _, p := range players {
		p.await("started")
	}
	for _, p := range players {
		// Each link is reported once a second.
		before := len(p.events("peer"))
		p.until("a second of play", func() bool { return len(p.events("peer")) >= before+len(names)-1 })
	}
	return players
}

// sameTick expects each player to report this event about the named one, all at one tick.
func sameTick(t *testing.T, kind, name string, players ...*player) {
	t.Helper()
	about := func(e event) bool { return e.Name == name }
	for _, p := range players {
		if got, want := p.awaitWhere(kind, about).Tick, players[0].awaitWhere(kind, about).Tick; got != want {
			t.Errorf("%s has %s %s at tick %d, and %s at %d", p.name, name, kind, got, players[0].name, want)
		}
	}
}

// replays expects a result's recording to play to its checksum.
func (l lab) replays(result event) {
	l.t.Helper()
	p := l.muster(l.Server, "Viewer", "replay", result.Replay)
	if got := p.await("result"); got.Checksum != result.Checksum || got.Ticks != result.Ticks {
		l.t.Errorf("the replay ends with %+v, and the match with %+v", got, result)
	}
	p.exits(0)
}

func TestTheRestFinishWhenTheHostIsKilled(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"lockstep", "bucket", "rollback"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			l, ticks := newLab(t), 120
			if mode == "bucket" {
				ticks = 300 // it does not stop for the five seconds before the drop
			}
			players := l.startMatch(mode, ticks, "Ada", "Bob", "Cy")
			players[0].kill()
			sameTick(t, "left", "Ada", players[1:]...)
			l.replays(finish(t, ticks, players[1:]...)[0])
		})
	}
}

func TestAKilledGuestRejoinsAndFinishes(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	players := l.startMatch("lockstep", 360, "Ada", "Bob", "Cy")
	players[2].kill()
	sameTick(t, "left", "Cy", players[:2]...)
	players[2] = players[2].restart()
	sameTick(t, "rejoined", "Cy", players...)
	results := finish(t, 360, players...)
	l.replays(results[2])

	whole, err := os.ReadFile(results[0].Replay)
	check(t, err)
	play := func(data []byte) *player {
		path := filepath.Join(t.TempDir(), "copy.replay")
		check(t, os.WriteFile(path, data, 0o600))
		return l.muster(l.Server, "Viewer", "replay", path)
	}
	cut := play(whole[:len(whole)*2/3])
	if cut.exits(0); cut.await("result").Ticks >= 360 {
		t.Errorf("two thirds of a replay played %d ticks", cut.await("result").Ticks)
	}
	whole[len(whole)/2]++
	damaged := play(whole)
	if damaged.exits(1); !strings.Contains(damaged.await("error").Message, "damaged") {
		t.Errorf("a damaged replay got %q", damaged.await("error").Message)
	}
}

func TestADedicatedServerOrdersInputsForTwoClientsBehindNATs(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"lockstep", "bucket"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.musterd()
			server := l.muster(l.home("hub", natlab.PortRestricted).Hosts[0], "Hub",
				"serve", "--server", serverURL, "--mode", mode, "--players", "2", "--ticks", "90")
			homes := []*natlab.Site{l.home("Ada", natlab.PortRestricted), l.home("Bob", natlab.PortRestricted)}
			join := func() (clients []*player) {
				for _, home := range homes {
					clients = append(clients, l.muster(home.Hosts[0], home.Name, "join", server.await("hosting").ID, "--server", serverURL))
				}
				return clients
			}
			if got, want := finish(t, 90, join()...)[0].Checksum, server.await("result").Checksum; got != want {
				t.Errorf("the clients end with %s, and the server with %s", got, want)
			}

			clients := join()
			clients[0].await("started")
			clients[1].await("started")
			server.stop()
			for _, c := range clients {
				if c.exits(1); !strings.Contains(c.await("error").Message, "server") {
					t.Errorf("losing the server got %q", c.await("error").Message)
				}
			}
		})
	}
}
