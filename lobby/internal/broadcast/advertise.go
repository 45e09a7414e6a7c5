package broadcast

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby/internal/lan"
)

const (
	// interval is the pace of adverts and of queries. Three of each can be lost within lan.Lifetime.
	interval = time.Second
	// restInterval is the pace of adverts once nothing has changed, and nobody has asked, for restAfter.
	restInterval, restAfter = 3 * time.Second, 30 * time.Second
	// minGap keeps a burst of changes from becoming a burst of broadcasts.
	minGap = 50 * time.Millisecond
	// goodbyes is how often a goodbye is sent, as Wi-Fi does not repeat a lost broadcast.
	goodbyes = 2
)

// An Advertiser keeps a game announced.
type Advertiser = lan.Advertiser

// Advertise announces a game until Close.
func Advertise(h netio.Handle, a lan.Advert) (*Advertiser, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}
	conn, err := listen(h, Port)
	if err != nil {
		// Another program has the port. Queries go unheard, but adverts still get out.
		if conn, err = listen(h, 0); err != nil {
			return nil, fmt.Errorf("open a socket for LAN broadcasts: %w", err)
		}
	}
	a.Listing = bytes.Clone(a.Listing)
	own := message{kind: advert, session: session(rand.Uint64()), advert: a}
	return lan.StartAdvertiser(&announcer{conn: conn, subnets: subnets{adapters: &netio.Adapters{Network: h}}, own: own}, conn), nil
}

type announcer struct {
	conn       netio.UDPConn
	subnets    subnets
	own        message
	last, next time.Time
	stirred    time.Time // by a change or a query
	err        error
}

func (a *announcer) Set(now time.Time, next lan.Advert) {
	if !next.Equal(a.own.advert) {
		a.own.advert = next
		a.own.revision++
		a.next, a.stirred = a.last.Add(minGap), now
	}
}

func (a *announcer) Advance(now time.Time) time.Time {
	if !now.Before(a.next) {
		a.err = a.subnets.send(a.conn, a.own.append(nil))
		a.last, a.next, a.stirred = now, now.Add(interval), cmp.Or(a.stirred, now)
		if now.Sub(a.stirred) > restAfter && a.conn.LocalAddr().Port() == Port {
			a.next = now.Add(restInterval)
		}
	}
	return a.next
}

func (a *announcer) Receive(now time.Time, p lan.Packet) {
	m, err := parse(p.Data)
	if err != nil || m.kind != query || len(p.Data) < presenceSize || !a.subnets.near(p) {
		return
	}
	if a.stirred = now; a.next.Sub(a.last) > interval {
		a.next = a.last.Add(interval)
	}
	answer := a.own
	answer.nonce = m.nonce
	packet := answer.append(nil)
	if len(packet) > len(p.Data) {
		answer.kind = presence
		packet = answer.append(packet[:0])
	}
	_ = a.conn.WriteTo(packet, p.From) // the browser asks again
}

func (a *announcer) Goodbye() {
	for range goodbyes {
		a.err = a.subnets.send(a.conn, message{kind: goodbye, session: a.own.session}.append(nil))
	}
}

func (a *announcer) Err() error { return a.err }
