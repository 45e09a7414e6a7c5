package lobby

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport"
	"github.com/muster/muster/transport/simnet"
)

var wan = simnet.Link{Delay: 12500 * time.Microsecond}

// A world is a simulated internet with a public STUN server, on a virtual clock.
type world struct {
	*testing.T
	net  *simnet.Internet
	stun string
}

func simulate(t *testing.T, f func(w *world)) {
	t.Helper()
	simulateSeed(t, 1, f)
}

func simulateSeed(t *testing.T, seed uint64, f func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		net := simnet.New(seed)
		f(&world{T: t, net: net, stun: net.AddSTUN(simnet.STUNOptions{})})
	})
}

func (w *world) server() *servertest.Server {
	return servertest.Start(w.T, w.net.AddServer().Network())
}

// A player is a computer, and the lobby that it is in, if any.
type player struct {
	*Lobby
	w        *world
	computer *simnet.Host
	c        Config
}

func (w *world) player(name string, computer *simnet.Host) *player {
	return &player{w: w, computer: computer, c: Config{
		App: "test", Rules: "1", Name: name, DefaultSTUN: []string{w.stun},
		Transport: transport.Config{Identity: transport.NewIdentity(), Network: computer.Network(), NoPortMap: true},
	}}
}

// remote returns a player at a site of their own, whose LAN holds nothing to discover.
func (w *world) remote(name string, kind simnet.Kind, server string) *player {
	p := w.player(name, w.net.AddHost(kind, wan))
	p.c.Server, p.c.NoDiscovery = server, true
	return p
}

var names = strings.Fields("Ada Bob Cy Dee Eve Fay Gus Hal")

// party returns a host and guests behind port-restricted NATs, who met through a server.
func (w *world) party(n int, server string, o HostOptions) []*player {
	w.Helper()
	all := []*player{w.remote(names[0], simnet.PortRestricted, server).host(o)}
	for _, name := range names[1:n] {
		all = append(all, w.remote(name, simnet.PortRestricted, server).join(all[0].now().ID))
	}
	w.agree(all...)
	return all
}

// lanParty is the same on a LAN with no way out.
func (w *world) lanParty(lan *simnet.LAN, n int, o HostOptions) []*player {
	w.Helper()
	all := []*player{w.player(names[0], lan.AddHost()).host(o)}
	for _, name := range names[1:n] {
		all = append(all, w.player(name, lan.AddHost()).join(all[0].now().ID))
	}
	w.agree(all...)
	return all
}

func (p *player) adopt(l *Lobby, err error) error {
	if err == nil {
		p.Lobby = l
		p.w.Cleanup(func() { l.Close() })
	}
	return err
}

func (p *player) tryHost(o HostOptions) error { return p.adopt(Host(p.w.Context(), p.c, o)) }

func (p *player) host(o HostOptions) *player {
	p.w.Helper()
	p.w.ok(p.tryHost(o))
	p.until("settled", func(s State) bool { return s.Settled && s.Reach != ReachRegistering })
	return p
}

func (p *player) tryJoin(target string, o JoinOptions) error {
	return p.adopt(Join(p.w.Context(), p.c, target, o))
}

func (p *player) join(target string) *player {
	p.w.Helper()
	p.w.ok(p.tryJoin(target, JoinOptions{}))
	return p
}

// refused checks that joining fails for the given reason, and without waiting for a timeout.
func (p *player) refused(target string, want error, words ...string) {
	p.w.Helper()
	began := time.Now()
	err := p.tryJoin(target, JoinOptions{})
	p.w.is(err, want)
	if took := time.Since(began); took > 3*time.Second {
		p.w.Errorf("%q took %v", err, took)
	}
	p.w.mentions(err, words...)
}

// crash stops the player's program without a word, and keeps what it had stored.
func (p *player) crash() {
	p.c.Resume = p.now().Resume
	p.computer.Crash()
	p.c.Transport.Network = p.computer.Network()
	go p.Close()
}

func (p *player) key() transport.Key { return p.c.Transport.Identity.Key() }

func (p *player) now() State {
	s, _ := p.State()
	return s
}

func (p *player) until(what string, ok func(State) bool) State {
	p.w.Helper()
	p.w.within(time.Minute, func() error {
		if s := p.now(); !ok(s) {
			return fmt.Errorf("%s: not %s: %s", p.c.Name, what, describe(s))
		}
		return nil
	})
	return p.now()
}

func (p *player) heard(from, text string) int {
	return len(slices.DeleteFunc(slices.Clone(p.now().Chat), func(l Line) bool { return l.From != from || l.Text != text }))
}

func (p *player) hears(from, text string) {
	p.w.Helper()
	p.until("hearing "+text, func(State) bool { return p.heard(from, text) == 1 })
}

func describe(s State) string {
	flags := func(set map[string]bool) string {
		maps.DeleteFunc(set, func(_ string, on bool) bool { return !on })
		return strings.Join(slices.Sorted(maps.Keys(set)), ",")
	}
	out := flags(map[string]bool{"reconnecting": s.Reconnecting, "match": s.Match != nil, "offline": s.Reach == ReachOffline, fmt.Sprint(s.Err): s.Err != nil})
	for _, m := range s.Members {
		out += fmt.Sprintf(" %d:%s(%s)", m.Seat, m.Name, flags(map[string]bool{"host": m.Host, "away": m.Away, "playing": m.Playing}))
	}
	return out
}

// within waits until check passes.
func (w *world) within(limit time.Duration, check func() error) {
	w.Helper()
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(began) > limit {
			w.Fatalf("after %v: %v", limit, err)
		}
	}
}

// agree waits until exactly these players are one lobby with one host, and every pair is linked.
func (w *world) agree(all ...*player) {
	w.Helper()
	w.within(time.Minute, func() error { return agreement(all) })
}

func agreement(all []*player) error {
	first := all[0].now()
	for _, p := range all {
		s := p.now()
		if s.Err != nil || s.Reconnecting || len(s.Members) != len(all) || !slices.Equal(s.Members, first.Members) ||
			slices.ContainsFunc(s.Members, func(m Member) bool { return m.Away }) {
			return fmt.Errorf("\n%s: %s\n%s: %s", all[0].c.Name, describe(first), p.c.Name, describe(s))
		}
		for _, o := range all {
			m, _ := s.Member(o.key())
			if link, _ := p.Mesh().Peer(o.key()); o != p && (link.State != transport.Linked || link.Seat != m.Seat) {
				return fmt.Errorf("%s is not linked to %s in seat %d: %+v", p.c.Name, o.c.Name, m.Seat, link)
			}
		}
	}
	return nil
}

// start begins a match that the first player hosts.
func (w *world) start(all ...*player) Match {
	w.Helper()
	for _, p := range all[1:] {
		w.ok(p.SetReady(w.Context(), true))
	}
	w.ok(all[0].Start(w.Context()))
	for _, p := range all {
		p.until("in the match", func(s State) bool { return s.Match != nil })
	}
	return *all[0].now().Match
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) is(err, want error) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("got %v, want %v", err, want)
	}
}

func (w *world) mentions(err error, words ...string) {
	w.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			w.Errorf("%v does not mention %q", err, word)
		}
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Errorf("%s is %v, want %v", what, got, want)
	}
}
