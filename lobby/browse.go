package lobby

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/transport"
)

// pingInterval also bounds the wait for one answer.
const pingInterval = 2 * time.Second

// Browse yields the games on the LAN, sorted by title: first at once, then whenever the list changes, until
// ctx ends or the loop does. An error is a hint for the player, such as a permission to grant, and comes
// with a list that is still good; only an error in c ends the sequence.
func Browse(ctx context.Context, c Config) iter.Seq2[[]Listing, error] {
	return func(yield func([]Listing, error) bool) {
		c, err := c.checked()
		if !yield(nil, err) || err != nil {
			return
		}
		if c.NoDiscovery {
			<-ctx.Done()
			return
		}
		// The game port itself is pinged, from a port that leaves the usual one free.
		mesh, err := transport.Listen(ctx, transport.Config{
			Network: c.Transport.Network, Bind: c.Transport.Bind, App: c.App, Rules: c.Rules, Port: transport.AnyPort,
			NoPortMap: true, LANOnly: c.LANOnly,
		})
		if err != nil {
			yield(nil, err)
			return
		}
		defer mesh.Close()
		b := &browser{config: c, mesh: mesh, events: make(chan func()), pings: make(map[transport.Key]*ping)}
		b.run(ctx, yield)
	}
}

type browser struct {
	config  Config
	mesh    *transport.Mesh
	events  chan func()
	workers sync.WaitGroup
	games   []rendezvous.Sighting
	hint    error
	pings   map[transport.Key]*ping
}

type ping struct {
	sent           time.Time
	busy, answered bool
	rtt            time.Duration
	missed         int // in a row
}

func (b *browser) run(ctx context.Context, yield func([]Listing, error) bool) {
	defer b.workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b.workers.Go(func() {
		rendezvous.WatchLAN(ctx, b.config.carriers(), func(games []rendezvous.Sighting, hint error) { b.post(ctx, func() { b.games, b.hint = games, hint }) })
	})
	ticker := time.NewTicker(pingInterval / 2)
	defer ticker.Stop()
	var shown []Listing
	var hinted error
	for {
		select {
		case event := <-b.events:
			event()
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		b.ping(ctx)
		if list := b.list(); !slices.Equal(list, shown) || (b.hint == nil) != (hinted == nil) {
			if shown, hinted = list, b.hint; !yield(slices.Clone(list), b.hint) {
				return
			}
		}
	}
}

func (b *browser) post(ctx context.Context, event func()) {
	select {
	case b.events <- event:
	case <-ctx.Done():
	}
}

func (b *browser) ping(ctx context.Context) {
	maps.DeleteFunc(b.pings, func(key transport.Key, _ *ping) bool {
		return !slices.ContainsFunc(b.games, func(g rendezvous.Sighting) bool { return g.Contact.Key == key })
	})
	for _, g := range b.games {
		p := b.pings[g.Contact.Key]
		if p == nil {
			p = new(ping)
			b.pings[g.Contact.Key] = p
		}
		if p.busy || time.Since(p.sent) < pingInterval {
			continue
		}
		p.busy, p.sent = true, time.Now()
		b.workers.Go(func() {
			wait, cancel := context.WithTimeout(ctx, pingInterval)
			defer cancel()
			answer, err := b.mesh.Query(wait, g.Contact)
			b.post(ctx, func() {
				if p.busy = false; err != nil {
					p.missed++
				} else {
					p.rtt, p.missed, p.answered = answer.RTT, 0, true
				}
			})
		})
	}
}

// list shows each game once. While a game has two hosts, it is under the one that answered last.
func (b *browser) list() []Listing {
	games := slices.Clone(b.games)
	doubt := func(g rendezvous.Sighting) int {
		if p := b.pings[g.Contact.Key]; p.busy && time.Since(p.sent) >= tick {
			return p.missed + 1
		}
		return b.pings[g.Contact.Key].missed
	}
	slices.SortStableFunc(games, func(x, y rendezvous.Sighting) int { return doubt(x) - doubt(y) })
	var list []Listing
	for _, g := range games {
		p, listing := b.pings[g.Contact.Key], listingOf(g, b.config)
		listing.RTT = cmp.Or(p.rtt, g.RTT)
		// A host that never answered is behind a firewall. One that stops has more likely crashed, and will
		// be off the list before it has missed three.
		listing.Unreachable = !listing.Incompatible && (p.missed >= 3 || p.missed >= 1 && !p.answered)
		list = Merge(list, []Listing{listing})
	}
	slices.SortFunc(list, byTitle)
	return list
}
