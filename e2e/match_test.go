package e2e

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

func TestFourPlayersBehindNATsFinishAMatch(t *testing.T) {
	for name, serverDies := range map[string]bool{"with the server": false, "with the server killed at the start": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			server := l.musterd()
			// A packet crosses two sites' links: 25 ms and 2% loss each way.
			faults := natlab.Faults{Delay: 12500 * time.Microsecond, Loss: 1 - math.Sqrt(0.98)}
			var players []*player
			for i, name := range []string{"Ada", "Bob", "Cy", "Dee"} {
				host := l.site(name, natlab.SiteOptions{Kind: natlab.PortRestricted, Faults: faults}).Hosts[0]
				if i == 0 {
					players = append(players, l.muster(host, name, "host", "--server", serverURL, "--players", "4", "--ticks", "600"))
				} else {
					players = append(players, l.muster(host, name, "join", players[0].await("hosting").ID, "--server", serverURL))
				}
			}
			if players[0].await("started"); serverDies {
				server.kill()
			}
			finish(t, 600, players...)
			checkHealth(t, players)
		})
	}
}

// checkHealth holds every link's figures against what the lab injects.
func checkHealth(t *testing.T, players []*player) {
	var losses float64
	for _, p := range players {
		for _, other := range players {
			if other == p {
				continue
			}
			samples := slices.DeleteFunc(p.events("peer"), func(e event) bool { return e.Name != other.name })
			if len(samples) < 15 {
				t.Fatalf("%s reported on %s %d times in a match of 20 s", p.name, other.name, len(samples))
			}
			last := samples[len(samples)-2]
			rtts := make([]float64, len(samples))
			for i, s := range samples {
				rtts[i] = s.RTT
			}
			slices.Sort(rtts)
			// A busy machine adds real delay, so the lower quartile stands for the link's own.
			if rtt := rtts[len(rtts)/4]; last.Path != "direct" || rtt < 45 || rtt > 55 {
				t.Errorf("%s to %s: %s at %.1f ms, want direct at 50 ms", p.name, other.name, last.Path, rtt)
			}
			t.Logf("%s to %s: median RTT %.1f ms, loss %.1f%%", p.name, other.name, rtts[len(rtts)/2], 100*last.Loss)
			losses += last.Loss
		}
	}
	// Twelve windows of 300 packets or more: these bounds are over four standard deviations out.
	if mean := losses / 12; mean < 0.009 || mean > 0.032 {
		t.Errorf("the mean loss is %.3f, want about 0.02", mean)
	}
}

func TestALANWithNoInternetHostsListsAndPlays(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	hosts, err := l.LAN("party", 3)
	check(t, err)
	host := l.muster(hosts[0], "Ada", "host", "--title", "Friday", "--players", "3", "--ticks", "60", "--password", "sesame")
	hosting := host.await("hosting")

	list := l.muster(hosts[1], "Bob", "list")
	list.exits(0)
	if games := list.events("game"); len(games) != 1 || games[0].ID != hosting.ID || games[0].Title != "Friday" ||
		!slices.Equal(games[0].Sources, []string{"broadcast", "mdns"}) {
		t.Errorf("listed %+v, want Friday once, from broadcast and mDNS", games)
	}

	stranger := l.muster(hosts[1], "Eve", "join", hosting.ID, "--password", "guess")
	stranger.exits(1)
	if message := stranger.await("error").Message; !strings.Contains(message, "password") {
		t.Errorf("a wrong password got %q", message)
	}

	byID := l.muster(hosts[1], "Bob", "join", strings.ToUpper(hosting.ID), "--password", "sesame")
	byAddress := l.muster(hosts[2], "Cy", "join", hosts[0].IP.String(), "--password", "sesame")
	finish(t, 60, host, byID, byAddress)
	byID.links("Cy", "lan")
}
