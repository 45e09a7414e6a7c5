package lobby

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/transport/simnet"
)

var (
	chaosSeeds = flag.Uint64("chaos.seeds", 4, "how many seeds TestChaos runs")
	chaosFirst = flag.Uint64("chaos.first", 1, "the first of them")
)

// chaos does at random what can happen to a lobby, over lossy links.
type chaos struct {
	*world
	rng      *rand.Rand
	id       string
	newcomer func() *player
	in       []*player // those who should end up in one lobby
	finished map[*Lobby]MatchID
	crashed  []*player
	kicked   []*player
	// anchors stay until the sides of a partition have merged, which takes two who know each other.
	anchors []*player
	heal    func() // nil while the network is whole
}

// TestChaos checks that whatever has happened, once the network is whole everyone who neither left nor was
// kicked is in one lobby, with one host, that can be joined by its ID and can start a match.
func TestChaos(t *testing.T) {
	for seed := *chaosFirst; seed < *chaosFirst+*chaosSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateSeed(t, seed, func(w *world) {
				c := newChaos(w, seed)
				for range 14 {
					c.step()
					time.Sleep([]time.Duration{0, 100 * time.Millisecond, time.Second, 6 * time.Second, 25 * time.Second}[c.rng.IntN(5)])
				}
				c.check()
			})
		})
	}
}

func newChaos(w *world, seed uint64) *chaos {
	c := &chaos{world: w, finished: map[*Lobby]MatchID{}, rng: rand.New(rand.NewPCG(seed, 0))}
	link := simnet.Link{Delay: 10 * time.Millisecond, Jitter: 3 * time.Millisecond, Loss: 0.03}
	count := 0
	name := func() string { count++; return fmt.Sprint("P", count) }
	if seed%2 == 0 {
		lan := w.net.AddLAN(simnet.LANOptions{Link: link})
		c.newcomer = func() *player { return w.player(name(), lan.AddHost()) }
	} else {
		var server string
		var trackers []string
		if seed%4 == 1 {
			server = w.server().URL
		} else {
			trackers = []string{w.tracker("tracker.example").url}
		}
		c.newcomer = func() *player {
			p := w.player(name(), w.net.AddHost(simnet.PortRestricted, link))
			p.c.Server, p.c.Trackers, p.c.NoDiscovery = server, trackers, true
			return p
		}
	}
	c.in = []*player{c.newcomer().host(HostOptions{ID: "chaos", Seats: 16})}
	c.id = c.in[0].now().Code
	for range 3 + c.rng.IntN(3) {
		c.in = append(c.in, c.newcomer().join(c.id))
	}
	w.agree(c.in...)
	return c
}

// briefly gives a request a moment; one that the host has not answered by then stays queued.
func (c *chaos) briefly(f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.Context(), time.Second)
	defer cancel()
	return f(ctx)
}

func (c *chaos) step() {
	p := c.in[c.rng.IntN(len(c.in))]
	host := p
	if i := slices.IndexFunc(c.in, func(p *player) bool { return p.now().IsHost() }); i >= 0 {
		host = c.in[i]
	}
	if c.rng.IntN(2) == 0 {
		p = host
	}
	log := func(what string, p *player) {
		c.Logf("%s %s %s: %s", time.Now().Format("04:05.0"), what, p.c.Name, describe(p.now()))
	}
	drop := func(p *player) { c.in = slices.DeleteFunc(c.in, func(o *player) bool { return o == p }) }
	if c.heal == nil && agreement(c.in) == nil {
		c.anchors = nil
	}
	mayGo := len(c.in) > 2 && !slices.Contains(c.anchors, p)
	switch action := c.rng.IntN(10); {
	case action == 0 && mayGo:
		log("quit", p)
		quit(p)
		drop(p)
	case action == 1 && mayGo:
		log("crash", p)
		p.crash()
		drop(p)
		c.crashed = append(c.crashed, p)
	case action == 2 && len(c.crashed) > 0:
		p, c.crashed = c.crashed[0], c.crashed[1:]
		c.enter(p)
	case action == 3:
		c.enter(c.newcomer())
	case action == 4 && len(c.in) > 2 && p != host && c.heal == nil && agreement(c.in) == nil:
		log("kick", p)
		c.ok(host.Kick(c.Context(), p.key()))
		drop(p)
		c.kicked = append(c.kicked, p)
		c.agree(c.in...) // a ban that only the host knows of dies with it
	case (action == 5 || action == 6) && c.heal != nil:
		log("heal", p)
		c.heal()
		c.heal = nil
	case action == 5:
		log("cut off", p)
		p.computer.Cut()
		c.anchors = append(c.anchors, c.in[(slices.Index(c.in, p)+1)%len(c.in)])
		c.heal = p.computer.Restore
	case action == 6:
		c.rng.Shuffle(len(c.in), func(i, j int) { c.in[i], c.in[j] = c.in[j], c.in[i] })
		n := 1 + c.rng.IntN(len(c.in)-1)
		for _, p := range c.in[:n] {
			log("split off", p)
		}
		c.anchors = append(c.anchors, c.in[0], c.in[n])
		c.heal = c.split(slices.Clone(c.in[:n]), slices.Clone(c.in[n:]))
	case action == 7:
		for _, p := range c.in {
			_ = c.briefly(func(ctx context.Context) error { return p.SetReady(ctx, true) })
		}
		log(fmt.Sprint("start ", c.briefly(host.Start)), host)
	case action == 8:
		log("finish", p)
		c.finish()
	default:
		_ = c.briefly(func(ctx context.Context) error { return p.SetColour(ctx, c.rng.IntN(Colours)) })
	}
}

// join has the hosts answer a knock, which there is after a kick.
func (c *chaos) join(p *player, spectate bool) error {
	return p.tryJoin(c.id, JoinOptions{Spectate: spectate, Progress: func(Progress) {
		for _, host := range c.in {
			for _, k := range host.now().Knocks {
				_ = host.Admit(c.Context(), k.Ticket) // it may have yielded since
			}
		}
	}})
}

// enter may fail, as the network is in trouble.
func (c *chaos) enter(p *player) {
	err := c.join(p, c.rng.IntN(3) == 0)
	c.Logf("%s join %s: %v", time.Now().Format("04:05.0"), p.c.Name, err)
	if err == nil {
		c.in = append(c.in, p)
		time.Sleep(2 * time.Second) // someone whom only the host has heard of is lost with it
	}
}

func (c *chaos) finish() {
	for _, p := range c.in {
		// A game finishes each match once.
		if m := p.now().Match; m != nil && c.finished[p.Lobby] != m.ID {
			c.finished[p.Lobby] = m.ID
			_ = c.briefly(func(ctx context.Context) error { return p.Finish(ctx, m.ID) })
		}
	}
}

func (c *chaos) check() {
	if c.heal != nil {
		c.heal()
	}
	defer func() {
		for _, p := range c.in {
			if c.Failed() {
				peers, _ := p.Mesh().Peers()
				c.Logf("at the end %s (%s): %s", p.c.Name, p.key().Short(), describe(p.now()))
				for _, peer := range peers {
					c.Logf("  %s: %v, epoch %d, %v", peer.Key.Short(), peer.State, peer.Epoch, peer.Err)
				}
			}
		}
	}()
	// Sides that play different matches merge only once one has finished.
	c.within(2*time.Minute, func() error {
		time.Sleep(5 * time.Second)
		c.finish()
		if s := c.in[0].now(); s.Match != nil {
			return fmt.Errorf("the match does not end: %s", describe(s))
		}
		return agreement(c.in)
	})
	// An entry that a dead host left behind may outrank this one until it expires.
	c.within(3*time.Minute, func() error {
		time.Sleep(5 * time.Second)
		for _, p := range c.in {
			if s := p.now(); s.Reach == ReachRegistering || s.Reach == ReachOffline {
				return fmt.Errorf("%s is not registered: %w", p.c.Name, s.ServerErr)
			}
		}
		return nil
	})
	last := c.newcomer()
	c.ok(c.join(last, false))
	c.in = append(c.in, last)
	c.agree(c.in...)
	for _, p := range c.kicked {
		c.is(p.now().Err, ErrKicked)
		c.is(p.tryJoin(c.id, JoinOptions{}), ErrBanned)
	}

	slices.SortStableFunc(c.in, func(a, b *player) int {
		return map[bool]int{true: 1}[b.now().IsHost()] - map[bool]int{true: 1}[a.now().IsHost()]
	})
	colours := map[int]bool{}
	for _, m := range c.start(c.in...).Players {
		if colours[m.Colour] {
			c.Errorf("colour %d is used twice", m.Colour)
		}
		colours[m.Colour] = true
	}
	c.ok(c.in[1].Say(c.Context(), "all well"))
	for _, p := range c.in {
		p.hears(c.in[1].now().Me().Name, "all well")
		if chat := p.now().Chat; len(chat) > 80 {
			c.Errorf("%s was flooded with notices, such as %q", p.c.Name, chat[70].Text)
		}
	}
}
