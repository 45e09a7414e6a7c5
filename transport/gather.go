package transport

import (
	"context"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/netio/portmap"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/transport/internal/nat"
	"github.com/muster/muster/transport/internal/path"
	"github.com/muster/muster/transport/internal/relay"
)

const (
	// gatherTime is the longest that anyone waits for servers and the router.
	gatherTime = 2 * time.Second
	// surveyEvery is how often interfaces are listed again, and names that did not resolve are retried.
	surveyEvery = 5 * time.Second
)

// A gatherer asks the system, DNS and the router where this computer is, in the background, and tells local.
type gatherer struct {
	config  *Config
	conn    netio.UDPConn // the game's port
	life    context.Context
	lock    sync.Locker
	workers *sync.WaitGroup
	poke    chan struct{}
	// changed is for the contact, and progress for anything that may settle it.
	changed, progress wait.Change

	// Under the lock.
	local     *path.Local
	gateway   netip.Addr
	stun      []string
	asked     time.Time          // when those were set
	resolving context.CancelFunc // stops their look-up
	mapping   bool               // the router has yet to answer
}

func (g *gatherer) start() {
	c := g.config
	g.poke, g.asked = make(chan struct{}, 1), time.Now()
	listed := g.survey(nil)
	g.workers.Go(func() {
		for wait.SleepOr(g.life, surveyEvery, g.poke) {
			listed = g.survey(listed)
		}
	})
	if g.mapping = !c.NoPortMap && !c.LANOnly && !c.Bind.IsLoopback() && !c.Bind.Is6(); g.mapping {
		g.workers.Go(func() {
			portmap.Keep(g.life, c.Network, uint16(c.Port), c.Identity.secret[:], func(addr netip.AddrPort) {
				g.report(g.life, func(now time.Time) {
					g.mapping = false
					g.local.SetForwarded(now, addr)
				})
			})
		})
	}
}

// report applies a finding, unless ctx has ended.
func (g *gatherer) report(ctx context.Context, apply func(now time.Time)) {
	g.lock.Lock()
	defer g.lock.Unlock()
	if ctx.Err() == nil {
		apply(time.Now())
		g.progress.Notify()
	}
}

func (g *gatherer) resurvey() {
	select {
	case g.poke <- struct{}{}:
	default:
	}
}

// survey lists the interfaces, and reports them if they are not as before.
func (g *gatherer) survey(before []netio.Interface) []netio.Interface {
	network := netio.Of(g.config.Network)
	interfaces, err := network.Interfaces()
	if before != nil && (err != nil || reflect.DeepEqual(interfaces, before)) {
		return before
	}
	netio.AnswerFrom(g.conn, netio.Aliases(interfaces))
	gateway, _ := network.Gateway() // zero if there is none
	g.report(g.life, func(now time.Time) {
		g.gateway = gateway
		g.local.SetInterfaces(now, interfaces)
	})
	return interfaces
}

// setSTUN looks the servers up until that succeeds.
func (g *gatherer) setSTUN(now time.Time, names []string) {
	if slices.Equal(names, g.stun) {
		return
	}
	if g.resolving != nil {
		g.resolving()
	}
	ctx, cancel := context.WithCancel(g.life)
	g.stun, g.asked, g.resolving = names, now, cancel
	g.local.ExpectSTUN()
	g.workers.Go(func() {
		for again := true; again; {
			addrs := nat.Resolve(ctx, g.config.Network, names)
			g.report(ctx, func(now time.Time) { g.local.SetSTUN(now, addrs) })
			again = len(addrs) == 0 && len(names) > 0 && wait.Sleep(ctx, surveyEvery)
		}
	})
}

// onLink reports whether a is this computer or a neighbour. Some routers put their own address on what they
// forward from the internet, and a server's subnet on the internet holds strangers.
func (g *gatherer) onLink(a netip.Addr) bool {
	interfaces := g.local.Interfaces()
	_, onLink := netio.OnLink(interfaces, a)
	return netio.IsLocal(interfaces, a) || onLink && a != g.gateway && (a.Is6() || !netio.IsPublic(a))
}

// SetServers replaces the servers of [Config.Servers]. Relay credentials tend to arrive late, and to expire.
func (m *Mesh) SetServers(s Servers) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closing || m.config.LANOnly {
		return
	}
	var relays []relay.Server
	for _, server := range s.TURN {
		relays = append(relays, relay.Server(server))
	}
	m.gatherer.setSTUN(time.Now(), slices.Clone(s.STUN))
	m.relays.SetServers(time.Now(), relays)
}

// Contact returns how to reach this mesh, as far as is known now.
func (m *Mesh) Contact() Contact {
	c, _ := m.WatchContact()
	return c
}

// WatchContact is [Mesh.Contact], with a channel that is closed when the contact changes.
func (m *Mesh) WatchContact() (c Contact, changed <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.contact(), m.gatherer.changed.Next()
}

func (m *Mesh) contact() Contact {
	own := m.paths.Local.Offer()
	c := Contact{Key: m.Key(), Addrs: slices.Clone(own.Addrs), Hint: Hint(own.Endpoint.Mapping)}
	if public := own.Endpoint.Public; public.IsValid() && !slices.Contains(c.Addrs, public) {
		c.Addrs = slices.Insert(c.Addrs, 0, public)
	}
	if m.paths.Local.Forwarded() {
		c.Hint |= hintForwarded
	}
	return c
}

// Gather returns the contact once the STUN servers and the router have answered, or have had two seconds.
// Their silence is no error: the contact then holds local addresses only.
func (m *Mesh) Gather(ctx context.Context) (Contact, error) {
	// The tracker also settles by giving up on a server, which is no event.
	const poll = 50 * time.Millisecond
	for g := m.gatherer; ; {
		m.mu.Lock()
		settled, progress := g.local.Settled() && !g.mapping || time.Since(g.asked) >= gatherTime, g.progress.Next()
		m.mu.Unlock()
		switch {
		case settled:
			return m.Contact(), nil
		case m.life.Err() != nil:
			return m.Contact(), ErrClosed
		case !wait.SleepOr(ctx, poll, progress):
			return m.Contact(), ctx.Err()
		}
	}
}
