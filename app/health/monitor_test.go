package health

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// A party is a linked group in which everyone has a monitor.
type party struct {
	*meshtest.Group
	members  []Member
	monitors []*Monitor
}

func newParty(t *testing.T, n int, o meshtest.Options) party {
	p := party{Group: meshtest.Linked(t, n, o)}
	for i, name := range []string{"Ada", "Bob", "Cy", "Dee", "Eve"}[:n] {
		m, err := NewMonitor(p.Meshes[i])
		if err != nil {
			t.Fatal(err)
		}
		p.monitors = append(p.monitors, m)
		p.members = append(p.members, Member{Key: p.Members[i].Key, Seat: p.Members[i].Seat, Name: name, Hub: o.Star && i == 0})
	}
	return p
}

// pass lets time go by, and shows look what each player but the sleeper sees, on samples and between them.
func (p party) pass(d time.Duration, sleeper int, look func(player int, h Health)) {
	for half := range 2 * d / Interval {
		time.Sleep(Interval / 2)
		for i, m := range p.monitors {
			if i == sleeper {
				continue
			}
			if int(half)%2 == i%2 {
				m.Sample(time.Now(), p.members, Match{})
			}
			look(i, m.Health(p.members))
		}
	}
}

func TestOnlyThePlayerWhoDroppedIsEverBlamed(t *testing.T) {
	for seed := range uint64(16) {
		r := rand.New(rand.NewPCG(seed, 0))
		n, star, asleep := 2+int(seed%4), seed%5 == 4, r.IntN(3) == 0
		victim, outage := r.IntN(n), []time.Duration{5, 15, 15, 40, 120}[r.IntN(5)]*time.Second
		if seed == 1 {
			outage = 10 * time.Minute
		}
		t.Run(fmt.Sprintf("seed %d: %d of %d for %v, star %t, asleep %t", seed, victim, n, outage, star, asleep), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newParty(t, n, meshtest.Options{Seed: seed, Star: star, Link: simnet.Link{Delay: time.Duration(5+r.IntN(20)) * time.Millisecond}})
				culprit, told := p.members[victim], make([]string, n)
				look := func(i int, h Health) {
					if c := h.Verdict.Culprit; c == culprit.Key {
						told[i] = h.Verdict.Text
					} else if c != (transport.Key{}) {
						t.Fatalf("%s is told %q, but it was %s", p.members[i].Name, h.Verdict.Text, culprit.Name)
					}
					for _, incident := range h.Timeline {
						if incident.Kind == Dropped && incident.Who != culprit {
							t.Fatalf("%s's timeline has %q, but it was %s", p.members[i].Name, incident.Text, culprit.Name)
						}
					}
				}
				p.pass(6*time.Second, -1, look)
				sleeper, begin, end := -1, p.Hosts[victim].Cut, p.Hosts[victim].Restore
				if asleep {
					sleeper, begin, end = victim, p.Hosts[victim].Suspend, p.Hosts[victim].Resume
				}
				begin()
				p.pass(outage, sleeper, look)
				end()
				p.pass(80*time.Second, -1, look)
				for i, text := range told {
					// It takes a third party to tell which end failed, and in a star only the hub has one.
					want, certain := culprit.Name+"'s connection dropped", n > 2 && (!star || victim != 0)
					if i == victim {
						want, certain = "Your connection dropped", asleep || n > 2 && !star
					}
					if certain && !strings.HasPrefix(text, want) {
						t.Errorf("%s was told %q, want %q", p.members[i].Name, text, want)
					}
					if v := p.monitors[i].Health(p.members).Verdict; v.Quality != Good {
						t.Errorf("long after, %s is still told %q", p.members[i].Name, v.Text)
					}
				}
			})
		})
	}
}

func TestEveryoneSeesEveryPairAndAMinuteOfHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newParty(t, 4, meshtest.Options{Seed: 1, Link: simnet.Link{Delay: 10 * time.Millisecond}})
		p.Sites[3].SetLink(simnet.Link{Delay: 140 * time.Millisecond})
		p.pass(90*time.Second, -1, func(int, Health) {})
		h := p.monitors[0].Health(p.members)
		if len(h.Pairs) != 6 || len(h.Peers) != 3 || len(h.Peers[0].History) != historyLength {
			t.Fatalf("got %d pairs and the peers %+v", len(h.Pairs), h.Peers)
		}
		for _, p := range h.Pairs {
			rtt, quality := 40.0, Good
			if p.BName == "Dee" {
				rtt, quality = 300, Poor
			}
			if p.Quality != quality || math.Abs(float64(p.RTT.Milliseconds())-rtt) > rtt/10 {
				t.Errorf("%s to %s is %s at %v, want %s at %.0f ms", p.AName, p.BName, p.Quality, p.RTT, quality, rtt)
			}
		}
	})
}
