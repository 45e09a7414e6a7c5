package broadcast

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby/internal/lan"
)

// hurry is the least time between queries while a listing is missing.
const hurry = 250 * time.Millisecond

// Browse calls report with each change in the games on the LAN, until ctx ends. It fails only if it
// cannot open a socket.
func Browse(ctx context.Context, h netio.Handle, report func(lan.View)) error {
	// Answers come to a port of this browser's own: on the shared one, another copy might get them.
	conn, err := listen(h, 0)
	if err != nil {
		return fmt.Errorf("open a socket for LAN broadcasts: %w", err)
	}
	sockets := []netio.UDPConn{conn}
	if shared, err := listen(h, Port); err == nil { // without it, answers alone must do
		sockets = append(sockets, shared)
	}
	lan.Run(ctx, &browser{
		conn: conn, subnets: subnets{adapters: &netio.Adapters{Network: h}}, reporter: lan.Reporter{Report: report},
		hosts: map[session]*host{}, wantListings: true,
	}, sockets...)
	return nil
}

type browser struct {
	conn     netio.UDPConn
	subnets  subnets
	reporter lan.Reporter
	hosts    map[session]*host
	err      error
	dropped  int

	nonce        uint64
	asked        time.Time
	wantListings bool
	// review is when the view must next be worked out.
	review time.Time
}

type host struct {
	advert   lan.Advert
	revision uint32
	// addrs says when each address expires.
	addrs      map[netip.Addr]time.Time
	firstHeard time.Time
	rtt        time.Duration
	timed      uint64 // the nonce that rtt belongs to
	// gone is set by a goodbye, so that an answer still on its way does not bring the game back.
	gone bool
}

func (b *browser) Receive(now time.Time, p lan.Packet) {
	m, err := parse(p.Data)
	if err != nil || !b.subnets.near(p) {
		b.dropped++
		return
	}
	if m.kind == query {
		return
	}
	h := b.hosts[m.session]
	if m.kind == presence && (h == nil || m.revision > h.revision) {
		b.wantListings = true
	}
	if h == nil {
		if m.kind != advert {
			return
		}
		if len(b.hosts) >= lan.MaxHosts {
			b.dropped++
			return
		}
		h = &host{addrs: map[netip.Addr]time.Time{}, firstHeard: now}
		b.hosts[m.session] = h
	}
	if h.gone {
		return
	}
	b.review = now
	h.gone = m.kind == goodbye
	if m.kind == advert && m.revision >= h.revision {
		h.advert, h.revision = m.advert, m.revision
	}
	if from := p.From.Addr(); len(h.addrs) < lan.MaxAddrs || !h.addrs[from].IsZero() {
		h.addrs[from] = now.Add(lan.Lifetime)
	}
	if m.nonce == b.nonce && h.timed != m.nonce {
		h.rtt, h.timed = now.Sub(b.asked), m.nonce
	}
}

func (b *browser) nextQuery() time.Time {
	if b.wantListings {
		return b.asked.Add(hurry)
	}
	return b.asked.Add(interval)
}

func (b *browser) Advance(now time.Time) time.Time {
	if !now.Before(b.nextQuery()) {
		b.ask(now)
	}
	if !now.Before(b.review) {
		b.update(now)
	}
	return lan.Earliest(b.nextQuery(), b.review)
}

func (b *browser) ask(now time.Time) {
	size := presenceSize
	if b.wantListings {
		size = maxAdvert
	}
	b.nonce, b.asked, b.wantListings, b.review = rand.Uint64()|1, now, false, now
	packet := make([]byte, size)
	message{kind: query, nonce: b.nonce}.append(packet[:0])
	b.err = b.subnets.send(b.conn, packet)
}

// update forgets what has expired, and reports the rest.
func (b *browser) update(now time.Time) {
	b.review = now.Add(interval)
	var live []lan.Host
	for id, h := range b.hosts {
		maps.DeleteFunc(h.addrs, func(_ netip.Addr, expires time.Time) bool { return !now.Before(expires) })
		if len(h.addrs) == 0 {
			delete(b.hosts, id)
		}
		if len(h.addrs) == 0 || h.gone {
			continue
		}
		s := lan.Sighting{Instance: h.advert.Instance, Listing: h.advert.Listing, RTT: h.rtt}
		for a, expires := range h.addrs {
			s.Addrs = append(s.Addrs, netip.AddrPortFrom(a, h.advert.Port))
			b.review = lan.Earliest(b.review, expires)
		}
		slices.SortFunc(s.Addrs, netip.AddrPort.Compare)
		live = append(live, lan.Host{Sighting: s, FirstHeard: h.firstHeard})
	}
	b.reporter.Update(live, b.err, b.dropped)
}
