// Package faketracker is a WebSocket tracker for tests and benchmarks, with the rules of aquatic 0.9, which
// public trackers run: IPv4 and IPv6 peers never meet; a payload is {type, sdp}; ten offers at most; one peer
// ID for a torrent on a connection; an ID that another connection holds is ignored; leaving is not
// answered; and a peer or a connection that is idle for three minutes is dropped. It refuses every answer,
// where aquatic passes on one for each offer.
package faketracker

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/netio"
)

const (
	// Port is where a Tracker listens.
	Port       = 8000
	maxOffers  = 10
	maxIdle    = 3 * time.Minute
	maxMessage = 64 << 10
)

// A Tracker is safe for concurrent use.
type Tracker struct {
	server *http.Server
	cancel context.CancelFunc

	mu     sync.Mutex
	conns  map[*conn]bool
	swarms map[swarm]map[string]peer // by peer ID
	log    []Record
	sent   []delivery
}

// A Record is one message that a client sent.
type Record struct {
	At   time.Time
	From netip.Addr
	Data []byte
}

type swarm struct {
	v6   bool
	hash string
}

type peer struct {
	conn   *conn
	seeder bool
	seen   time.Time
}

type conn struct {
	from netip.Addr
	ids  map[string]string // by info hash
	out  chan []byte
}

type delivery struct {
	to   swarm
	data []byte
}

type announce struct {
	Action   string `json:"action"`
	InfoHash string `json:"info_hash"`
	PeerID   string `json:"peer_id"`
	Left     *uint  `json:"left"`
	Event    string `json:"event"`
	NumWant  uint   `json:"numwant"`
	Offers   []struct {
		ID    string  `json:"offer_id"`
		Offer payload `json:"offer"`
	} `json:"offers"`
}

type payload struct {
	Type string `json:"type"`
	SDP  string `json:"sdp"`
}

type reply struct {
	Action     string   `json:"action,omitempty"`
	InfoHash   string   `json:"info_hash,omitempty"`
	PeerID     string   `json:"peer_id,omitempty"`
	OfferID    string   `json:"offer_id,omitempty"`
	Offer      *payload `json:"offer,omitempty"`
	Complete   *int     `json:"complete,omitempty"`
	Incomplete *int     `json:"incomplete,omitempty"`
	Interval   int      `json:"interval,omitempty"`
	Failure    string   `json:"failure reason,omitempty"`
}

// Start serves ws:// on every address of a host.
func Start(host netio.Handle) (*Tracker, error) {
	listener, err := netio.Of(host).ListenTCP(netio.AnyPort(Port))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	t := &Tracker{cancel: cancel, conns: make(map[*conn]bool), swarms: make(map[swarm]map[string]peer)}
	t.server = &http.Server{Handler: http.HandlerFunc(t.serve), BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = t.server.Serve(listener) }() // until Close
	return t, nil
}

// Close hangs up on everyone.
func (t *Tracker) Close() {
	t.cancel()
	_ = t.server.Close()
}

// Log returns all that clients have sent.
func (t *Tracker) Log() []Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.log)
}

// Connections counts those that are open.
func (t *Tracker) Connections() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.conns)
}

// Inject sends every client a message, and waits for room to.
func (t *Tracker) Inject(data []byte) {
	t.mu.Lock()
	conns := slices.Collect(maps.Keys(t.conns))
	t.mu.Unlock()
	for _, c := range conns {
		c.out <- data
	}
}

// Replay delivers every offer so far again, to whoever is in its swarm now.
func (t *Tracker) Replay() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, d := range t.sent {
		for _, p := range t.swarms[d.to] {
			p.conn.send(d.data)
		}
	}
}

func (t *Tracker) serve(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(maxMessage)
	c := &conn{netip.MustParseAddrPort(r.RemoteAddr).Addr().Unmap(), make(map[string]string), make(chan []byte, 1024)}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		for ctx.Err() == nil {
			select {
			case data := <-c.out:
				_ = socket.Write(ctx, websocket.MessageText, data) // reading fails too
			case <-ctx.Done():
			}
		}
	}()
	t.mu.Lock()
	t.conns[c] = true
	t.mu.Unlock()
	defer t.forget(c)
	for {
		idle, stop := context.WithTimeout(ctx, maxIdle)
		_, data, err := socket.Read(idle)
		if stop(); err != nil || !t.handle(c, data) {
			return
		}
	}
}

func (t *Tracker) forget(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.conns, c)
	for hash := range c.ids {
		maps.DeleteFunc(t.swarms[swarm{c.from.Is6(), hash}], func(_ string, p peer) bool { return p.conn == c })
	}
}

func (c *conn) send(data []byte) {
	select {
	case c.out <- data:
	default:
	}
}

func (c *conn) reply(r reply) []byte {
	data, _ := json.Marshal(r) // never fails
	c.send(data)
	return data
}

func (a announce) valid() bool {
	twenty := func(s string) bool { return utf8.RuneCountInString(s) == 20 }
	for _, o := range a.Offers {
		if !twenty(o.ID) || o.Offer.Type != "offer" {
			return false
		}
	}
	return a.Action == "announce" && twenty(a.InfoHash) && twenty(a.PeerID) &&
		slices.Contains([]string{"", "started", "stopped", "completed", "update"}, a.Event)
}

// handle reports whether the connection may stay.
func (t *Tracker) handle(c *conn, data []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.log = append(t.log, Record{time.Now(), c.from, data})
	var a announce
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.DisallowUnknownFields(); decoder.Decode(&a) != nil || !a.valid() {
		c.reply(reply{Failure: "Invalid request"})
		return true
	}
	if id, known := c.ids[a.InfoHash]; known && id != a.PeerID {
		return false
	}
	c.ids[a.InfoHash] = a.PeerID
	key := swarm{c.from.Is6(), a.InfoHash}
	if t.swarms[key] == nil {
		t.swarms[key] = make(map[string]peer)
	}
	peers := t.swarms[key]
	maps.DeleteFunc(peers, func(_ string, p peer) bool { return time.Since(p.seen) > maxIdle })
	if p, held := peers[a.PeerID]; held && p.conn != c {
		return true
	}
	if delete(peers, a.PeerID); a.Event == "stopped" {
		return true
	}
	others := slices.Collect(maps.Values(peers))
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	for i, o := range a.Offers[:min(len(a.Offers), maxOffers, len(others))] {
		sent := others[i].conn.reply(reply{Action: "announce", InfoHash: a.InfoHash, PeerID: a.PeerID, OfferID: o.ID, Offer: &o.Offer})
		t.sent = append(t.sent, delivery{key, sent})
	}
	peers[a.PeerID] = peer{c, a.Left != nil && *a.Left == 0, time.Now()}
	var seeders, leechers int
	for _, p := range peers {
		if p.seeder {
			seeders++
		} else {
			leechers++
		}
	}
	c.reply(reply{Action: "announce", InfoHash: a.InfoHash, Complete: &seeders, Incomplete: &leechers, Interval: 120})
	return true
}
