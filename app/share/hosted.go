package share

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/app/share/program"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/transport"
)

// A followed game's ports are looked for as often as a fiftieth of one core allows, within these bounds.
const lookSoonest, lookLatest, lookRest = 250 * time.Millisecond, 2 * time.Second, 50

// A hosted share is one of this member's.
type hosted struct {
	share
	again  string
	routes []route
	life   context.Context
	end    context.CancelFunc

	// looking is held, before t.mu, while the locator is at work.
	looking sync.Mutex
	locator locator
	looked  time.Time
}

// A route is a shared port, and where on this computer it leads. It leads nowhere if at is zero.
type route struct {
	Port
	at   netip.Addr
	open bool
}

func (h *hosted) ports() []Port {
	ports := make([]Port, len(h.routes))
	for i, r := range h.routes {
		ports[i] = r.Port
	}
	return ports
}

// target returns where a port leads, if it is shared.
func (h *hosted) target(p Port) (netip.AddrPort, bool) {
	for _, r := range h.routes {
		if r.Port == p {
			return netip.AddrPortFrom(r.at, p.Number), r.at.IsValid()
		}
	}
	return netip.AddrPort{}, false
}

func (t *Tunnel) hostedAs(number uint32) *hosted {
	if i := slices.IndexFunc(t.mine, func(h *hosted) bool { return h.id.Number == number }); i >= 0 {
		return t.mine[i]
	}
	return nil
}

func (t *Tunnel) sharerOf(port Port) *hosted {
	if i := slices.IndexFunc(t.mine, func(h *hosted) bool { return slices.Contains(h.ports(), port) }); i >= 0 {
		return t.mine[i]
	}
	return nil
}

// Share offers a game on this computer to every member. The game need not be running yet, unless it is a
// Program, or has no fixed port: then Share waits a few seconds to hear it announce one.
func (t *Tunnel) Share(ctx context.Context, g Game) (ID, error) {
	t.computer.survey()
	h := &hosted{share: share{id: ID{t.mesh.Key(), rand.Uint32()}, follows: true}, again: cmp.Or(g.ID, listPorts(g.Ports))}
	switch {
	case g.Program != program.Pick{}:
		p, err := program.Find(t.config.Programs, g.Program)
		if err != nil {
			return ID{}, err
		}
		known := t.config.Presets.recognise(p)
		h.locator = &followed{program.Follow(t.config.Programs, p), t.computer, t.config.Presets, known, g.Ports}
		h.again = withPorts("program:"+p.Name, g.Ports)
		known.Name = cmp.Or(g.Name, known.Name)
		g = known
	case len(g.Ports) == 0 && g.Announcement.Before != "":
		port, err := t.hearPort(ctx, g)
		if err != nil {
			return ID{}, err
		}
		h.locator = newWorld(t.computer, port)
	default:
		if err := checkPorts(g.Ports); err != nil {
			return ID{}, err
		}
		h.locator, h.follows = fixed{t.computer, slices.Clone(g.Ports)}, false
	}
	h.name, h.preset = cmp.Or(text.Title(g.Name), listPorts(g.Ports)), t.config.Presets.ByID(g.ID)
	h.broadcast, h.routes = g.LAN == ByBroadcast || g.LAN == "", h.locator.routes()

	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.mayShare(h); err != nil {
		return ID{}, err
	}
	h.life, h.end = context.WithCancel(t.life)
	t.mine = append(t.mine, h)
	for _, a := range t.config.Presets.announcementsOf(g) {
		t.relayAnnouncements(h, a)
	}
	t.workers.Go(func() {
		soonest := tendEvery
		if h.follows {
			soonest = lookSoonest
		}
		for pause := soonest; wait.Sleep(h.life, pause); {
			start := time.Now()
			t.look(h)
			pause = min(max(lookRest*time.Since(start), soonest), lookLatest)
		}
	})
	t.publish()
	return h.id, nil
}

func (t *Tunnel) mayShare(h *hosted) error {
	switch {
	case t.life.Err() != nil:
		return transport.ErrClosed
	case len(t.mine) == MaxShares:
		return fmt.Errorf("you can share at most %d games at once: stop sharing one first", MaxShares)
	}
	for _, port := range h.ports() {
		if other := t.sharerOf(port); other != nil {
			return fmt.Errorf("you are already sharing %v, as %s", port, other.name)
		}
		if err := t.mayLeadTo(port); err != nil {
			return err
		}
	}
	return nil
}

// mayLeadTo refuses the ports that are Muster's own. One of a guest's would lead on to another member's
// computer, and perhaps round in a circle.
func (t *Tunnel) mayLeadTo(port Port) error {
	if port.Protocol == UDP && int(port.Number) == t.mesh.Port() {
		return fmt.Errorf("%v is Muster's own port: give the port of the game", port)
	}
	for _, r := range t.offered() {
		for shared, d := range r.doors {
			if (Port{shared.Protocol, d.number}) == port {
				return fmt.Errorf("%v leads to another member's %s: disconnect from that first, and start your game", port, r.name)
			}
		}
	}
	return nil
}

// look brings the routes up to date. Callers that come together are served by one look.
func (t *Tunnel) look(h *hosted) {
	asked := time.Now()
	h.looking.Lock()
	defer h.looking.Unlock()
	if h.looked.After(asked) {
		return
	}
	h.looked = time.Now()
	routes := h.locator.routes()

	t.mu.Lock()
	defer t.mu.Unlock()
	if h.follows {
		routes = slices.DeleteFunc(routes, func(r route) bool { return t.mayLeadTo(r.Port) != nil })
	}
	if len(routes) == 0 { // Guests keep their addresses while the game restarts.
		for _, r := range h.routes {
			routes = append(routes, route{Port: r.Port})
		}
	}
	if !slices.Equal(routes, h.routes) {
		h.routes = routes
		t.publish()
	}
}

// Rename changes what one of this member's shares is called. An empty name changes nothing.
func (t *Tunnel) Rename(id ID, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.hostedAs(id.Number); h != nil && h.id == id {
		h.name = cmp.Or(text.Title(name), h.name)
		t.publish()
	}
}

// Unshare ends one of this member's shares, and its connections.
func (t *Tunnel) Unshare(id ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.hostedAs(id.Number); h != nil && h.id == id {
		t.unshare(h)
	}
}

func (t *Tunnel) unshare(h *hosted) {
	h.end()
	t.release(&h.share)
	t.mine = slices.DeleteFunc(t.mine, func(other *hosted) bool { return other == h })
	t.publish()
}
