package e2e

import (
	"slices"
	"strconv"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
)

// seatAll starts a player behind each kind of router. The first hosts, and the rest join by its invite.
func (l lab) seatAll(ticks int, kinds []natlab.Kind, args ...string) (players []*player, sites []*natlab.Site) {
	l.t.Helper()
	for i, kind := range kinds {
		sites = append(sites, l.home("home"+strconv.Itoa(i), kind))
	}
	for i, site := range sites {
		command := []string{"host", "--players", strconv.Itoa(len(kinds)), "--ticks", strconv.Itoa(ticks)}
		if i > 0 {
			command = []string{"join", players[0].await("hosting").Invite}
		}
		players = append(players, l.muster(site.Hosts[0], site.Name, append(command, args...)...))
	}
	return players, sites
}

// took reports whether the link to the other player was ever on one of the paths.
func (p *player) took(other *player, paths ...string) bool {
	return slices.ContainsFunc(p.events("peer"), func(e event) bool { return e.Name == other.name && slices.Contains(paths, e.Path) })
}

func TestOnePlayerBehindEachKindOfNATFinishesAMatch(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.musterd()
	kinds := natlab.Kinds
	players, _ := l.seatAll(240, kinds, "--server", serverURL)
	finish(t, 240, players...)
	for j, b := range kinds {
		for i, a := range kinds[:j] {
			want := []string{"direct"}
			switch {
			case b == natlab.UDPBlocked, a == natlab.Symmetric:
				want = []string{"player-relay", "server-relay"}
			case b == natlab.Symmetric && (a == natlab.PortRestricted || a == natlab.Linux):
				want = []string{"direct", "player-relay", "server-relay"} // a birthday punch takes luck
			}
			if !players[i].took(players[j], want...) {
				t.Errorf("%s and %s never linked by %v", a, b, want)
			}
		}
	}
}

func TestSymmetricPlayersRelayThroughAFullConeHost(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.coturn()
	players, _ := l.seatAll(90, []natlab.Kind{natlab.FullCone, natlab.Symmetric, natlab.Symmetric}, "--stun", serverSTUN)
	finish(t, 90, players...)
	if !players[1].took(players[2], "player-relay") || !players[1].took(players[0], "direct") {
		t.Errorf("the links were %+v", players[1].events("peer"))
	}
}

func TestCoturnRelaysAMatch(t *testing.T) {
	for name, kind := range map[string]natlab.Kind{"over UDP": natlab.Symmetric, "over TCP": natlab.UDPBlocked} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.coturn()
			// musterd only introduces the players. Its own STUN and relay are off.
			l.musterd("--http-only")
			turn := "turn:" + natlab.TURNUser + ":" + natlab.TURNPassword + "@" + serverSTUN
			players, _ := l.seatAll(90, []natlab.Kind{kind, kind}, "--server", serverURL, "--stun", serverSTUN, "--turn", turn)
			finish(t, 90, players...)
			if !players[0].took(players[1], "server-relay") {
				t.Errorf("the link was %+v", players[0].events("peer"))
			}
		})
	}
}

func TestMatchRidesOutAChangeOfPath(t *testing.T) {
	for name, change := range map[string]func(l lab, sites []*natlab.Site) error{
		"one pair is cut": func(l lab, sites []*natlab.Site) error { return l.Block(sites[1], sites[2]) },
		"a guest's address changes": func(_ lab, sites []*natlab.Site) error {
			_, err := sites[1].ChangeAddress()
			return err
		},
		"the host's address changes": func(_ lab, sites []*natlab.Site) error {
			_, err := sites[0].ChangeAddress()
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.musterd()
			players, sites := l.seatAll(240, slices.Repeat([]natlab.Kind{natlab.PortRestricted}, 3), "--server", serverURL)
			players[1].links(players[2].name, "direct")
			players[1].await("started")
			// Each of two peers is reported once a second, so this is well past the countdown.
			reports := len(players[1].events("peer")) + 6
			players[1].until("three seconds of play", func() bool { return len(players[1].events("peer")) >= reports })
			check(t, change(l, sites))
			if len(players[1].events("result")) > 0 {
				t.Fatal("the match was over before the change")
			}
			// How long the stall may last is held on the simulated clock, in package transport.
			for i, result := range finish(t, 240, players...) {
				t.Logf("%s stalled for %.0f ms", players[i].name, result.Stalled)
				if left := players[i].events("left"); len(left) > 0 {
					t.Errorf("%s dropped %s", players[i].name, left[0].Name)
				}
			}
		})
	}
}
