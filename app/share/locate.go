package share

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/app/share/program"
)

// A locator finds out which ports a shared game has now, and at which addresses. It may be slow.
type locator interface{ routes() []route }

// fixed ports were typed or come from a preset. They lead to whatever has them open.
type fixed struct {
	computer *computer
	ports    []Port
}

func (f fixed) routes() []route {
	routes := make([]route, len(f.ports))
	for i, p := range f.ports {
		routes[i].Port = p
		routes[i].at, routes[i].open = f.computer.locateAnywhere(p)
	}
	return routes
}

// followed ports are one program's.
type followed struct {
	*program.Follower
	computer *computer
	presets  Presets
	game     Game
	ticked   []Port
}

func (f *followed) routes() (routes []route) {
	open := slices.Clone(f.Ports())
	// IPv4 comes first, as only there can each member have an address of their own.
	slices.SortStableFunc(open, func(a, b program.Port) int { return a.Addr.Addr().Compare(b.Addr.Addr()) })
	for _, o := range open {
		r := route{portOf(o.UDP, o.Addr.Port()), o.Addr.Addr(), true}
		if o.Private && !slices.Contains(f.ticked, r.Port) || f.presets.hearsAt(r.Port) ||
			slices.ContainsFunc(routes, func(other route) bool { return other.Port == r.Port }) {
			continue
		}
		if r.at.IsUnspecified() {
			if r.at = loopback; o.Addr.Addr().Is6() && !f.computer.serves(r.Port, loopback) {
				r.at = netip.IPv6Loopback()
			}
		}
		routes = append(routes, r)
	}
	slices.SortFunc(routes, func(a, b route) int { return f.game.comparePorts(a.Port, b.Port) })
	return routes[:min(len(routes), MaxPorts)]
}

// comparePorts puts first the port that players are most likely to connect to: the preset's first, or else
// the lowest of that protocol which the preset has no other use for.
func (g Game) comparePorts(a, b Port) int {
	rank := func(p Port) int {
		switch i := slices.Index(g.Ports, p); {
		case i == 0:
			return 0
		case i < 0 && len(g.Ports) > 0 && p.Protocol == g.Ports[0].Protocol:
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Number, b.Number), cmp.Compare(a.Protocol, b.Protocol))
}

// A world is a game whose TCP port is known only from its announcements, and changes each time it is opened.
type world struct {
	computer *computer

	mu    sync.Mutex
	port  uint16
	heard time.Time
	// rival has the other ports that were announced: true if this world's was heard afterwards, so both were open.
	rival map[uint16]bool
}

// maxRivals bounds the other worlds that are remembered.
const maxRivals = 64

func newWorld(c *computer, port uint16) *world {
	return &world{computer: c, port: port, heard: time.Now(), rival: map[uint16]bool{}}
}

// hear takes a port that a game on this computer has announced, and reports whether the world has moved there.
func (w *world) hear(port uint16) (moved bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if port == w.port {
		for other := range w.rival {
			w.rival[other] = true
		}
	} else if _, open := w.computer.locate(Port{TCP, w.port}); w.rival[port] || open && time.Since(w.heard) < hearTime {
		if _, known := w.rival[port]; !known && len(w.rival) < maxRivals {
			w.rival[port] = false
		}
		return false
	}
	delete(w.rival, port)
	moved, w.port, w.heard = port != w.port, port, time.Now()
	return moved
}

// routes leads nowhere once the announcements have stopped, as whatever has the port then is not the world.
func (w *world) routes() []route {
	w.mu.Lock()
	r, silent := route{Port: Port{TCP, w.port}}, time.Since(w.heard) > 2*hearTime
	w.mu.Unlock()
	if !silent {
		r.at, r.open = w.computer.locate(r.Port)
	}
	return []route{r}
}
