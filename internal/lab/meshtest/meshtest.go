// Package meshtest gives tests a group of linked meshes on a simulated internet. Call it inside
// a testing/synctest bubble.
package meshtest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

// linkTime is the simulated time that linking may take, on however bad a network.
const linkTime = time.Minute

// Options describe a group. The zero value is a full mesh of public hosts on a perfect network.
type Options struct {
	Seed uint64
	// Link is each site's WAN link, so a packet between two players crosses it twice.
	Link simnet.Link
	// Kinds are the players' routers, by seat. Those past its end are public. Seat 0 introduces the others.
	Kinds []simnet.Kind
	// Star links every other seat to seat 0 only.
	Star bool
	// Config may change a player's configuration before it listens.
	Config func(i int, c *transport.Config)
}

// A Group is players in seats 0 and up, each at a site of its own. Every slice is indexed by seat.
type Group struct {
	Net     *simnet.Internet
	Meshes  []*transport.Mesh
	Hosts   []*simnet.Host
	Sites   []*simnet.Site
	Members []transport.Member

	t       testing.TB
	options Options
	stun    []string
	configs []transport.Config
	crashed map[int]bool
}

// Linked returns n meshes with every pair linked: directly, unless Kinds is set. The test's cleanup closes them.
func Linked(t testing.TB, n int, o Options) *Group {
	t.Helper()
	g := &Group{Net: simnet.New(o.Seed), t: t, options: o, crashed: map[int]bool{}}
	if len(o.Kinds) > 0 {
		g.stun = []string{g.Net.AddSTUN(simnet.STUNOptions{})}
	}
	for range n {
		g.seat()
	}
	for i := 1; i < n; i++ {
		g.introduce(i, 0)
	}
	g.setMembers()
	g.Settle()
	return g
}

// Add seats one more player, and returns its mesh once it is linked to all who have not crashed.
func (g *Group) Add() *transport.Mesh {
	g.t.Helper()
	g.seat()
	return g.enter(len(g.Meshes) - 1)
}

// Crash silences a player without a goodbye. Its mesh stays open until Restart or the end of the test.
func (g *Group) Crash(i int) {
	g.crashed[i] = true
	g.Hosts[i].Crash()
}

// Restart crashes a player, if need be, and returns its new mesh, linked again under the same identity.
func (g *Group) Restart(i int) *transport.Mesh {
	g.t.Helper()
	g.Crash(i)
	g.Meshes[i].Close()
	delete(g.crashed, i)
	g.Meshes[i] = g.listen(i)
	return g.enter(i)
}

func (g *Group) enter(i int) *transport.Mesh {
	g.t.Helper()
	for host := range g.Meshes {
		if host != i && g.running(host) && g.paired(i, host) {
			g.introduce(i, host)
			break
		}
	}
	g.setMembers()
	g.Settle()
	return g.Meshes[i]
}

func (g *Group) seat() {
	g.t.Helper()
	i, kind := len(g.Meshes), simnet.Public
	if i < len(g.options.Kinds) {
		kind = g.options.Kinds[i]
	}
	host := g.Net.AddHost(kind, g.options.Link)
	c := transport.Config{Identity: transport.NewIdentity(), NoPortMap: true, Servers: transport.Servers{STUN: g.stun}}
	if g.options.Config != nil {
		g.options.Config(i, &c)
	}
	g.Hosts, g.Sites, g.configs = append(g.Hosts, host), append(g.Sites, host.Site()), append(g.configs, c)
	g.Meshes = append(g.Meshes, g.listen(i))
	g.Members = append(g.Members, transport.Member{Key: g.Meshes[i].Key(), Seat: transport.Seat(i)})
}

func (g *Group) listen(i int) *transport.Mesh {
	g.t.Helper()
	c := g.configs[i]
	c.Network = g.Hosts[i].Network()
	m, err := transport.Listen(context.Background(), c)
	if err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() { m.Close() })
	return m
}

// introduce has guest dial host, with signals that are passed by hand until they are linked.
func (g *Group) introduce(guest, host int) {
	g.t.Helper()
	if err := Introduce(g.Meshes[guest], g.Meshes[host]); err != nil {
		g.t.Fatalf("seat %d dialling seat %d (seed %d): %v", guest, host, g.options.Seed, err)
	}
}

// Introduce links two meshes, carrying their signals until it returns.
func Introduce(guest, host *transport.Mesh) error {
	ctx, cancel := context.WithTimeout(context.Background(), linkTime)
	var admitting sync.WaitGroup
	defer admitting.Wait()
	defer cancel()
	admitting.Go(func() {
		for r, err := host.Accept(ctx); err == nil; r, err = host.Accept(ctx) {
			if r.Admit(nil) != nil {
				cancel()
			}
		}
	})
	for from, to := range map[*transport.Mesh]*transport.Mesh{guest: host, host: guest} {
		defer from.OnSignal(nil)
		from.OnSignal(func(s transport.Signal) {
			if (s.Route != "" || s.To == to.Key()) && to.ReceiveSignal(s.Data, "back") != nil {
				cancel()
			}
		})
	}
	contact, err := host.Gather(ctx)
	if err == nil {
		_, err = guest.Dial(ctx, contact, transport.DialOptions{Signaled: true})
	}
	return err
}

func (g *Group) paired(i, j int) bool { return !g.options.Star || i == 0 || j == 0 || i == j }

func (g *Group) running(i int) bool {
	select {
	case <-g.Meshes[i].Done():
		return false
	default:
		return !g.crashed[i]
	}
}

func (g *Group) setMembers() {
	g.t.Helper()
	for i, m := range g.Meshes {
		var members []transport.Member
		for j, member := range g.Members {
			if g.paired(i, j) {
				members = append(members, member)
			}
		}
		if err := m.SetMembers(members); err != nil && g.running(i) {
			g.t.Fatal(err)
		}
	}
}

// Settle waits until every pair of running players is linked: directly, unless Options.Kinds is set.
func (g *Group) Settle() {
	g.t.Helper()
	deadline := time.Now().Add(linkTime)
	for i, m := range g.Meshes {
		for j, member := range g.Members {
			for i != j && g.paired(i, j) && g.running(i) && g.running(j) {
				p, _ := m.Peer(member.Key)
				if p.State == transport.Linked && (p.Path == transport.PathDirect || len(g.options.Kinds) > 0) {
					break
				}
				if time.Now().After(deadline) {
					g.t.Fatalf("seat %d did not link to seat %d (seed %d): %v by %v, %v", i, j, g.options.Seed, p.State, p.Path, p.Err)
				}
				time.Sleep(10 * time.Millisecond)
			}
		}
	}
}
