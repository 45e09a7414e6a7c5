package app

import (
	"testing"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/transport/simnet"
)

// A world is a simulated internet with a STUN server. It lives in a synctest bubble.
type world struct {
	t    *testing.T
	inet *simnet.Internet
	lan  *simnet.Site
	stun string
}

func newWorld(t *testing.T) *world {
	inet := simnet.New(1)
	return &world{t, inet, inet.AddSite(simnet.SiteOptions{Kind: simnet.FullCone}), inet.AddSTUN(simnet.STUNOptions{})}
}

// A player is an App with the means to wait on it.
type player struct {
	*App
	t    *testing.T
	name string
}

// player sits on the world's one LAN.
func (w *world) player(name string) player { return w.playerAt(w.lan.AddHost(), name, w.t.TempDir()) }

func (w *world) playerAt(host *simnet.Host, name, dir string) player {
	app, err := Open(Options{Home: dir, Network: host.Network(), Overrides: home.Settings{Name: name, STUN: w.stun}})
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { _ = app.Close() })
	return player{app, w.t, name}
}

// gather seats everyone, ready, in the first player's lobby.
func gather(o HostOptions, host player, guests ...player) {
	host.t.Helper()
	host.Host(o)
	invite := host.until("an invite", func(v View) bool { return v.Room != nil && v.Room.Settled }).Room.Invite
	for _, g := range guests {
		g.Join(JoinOptions{Target: invite})
		g.reaches(InLobby)
		g.Room.SetReady(true)
	}
	host.Room.SetReady(true)
	host.until("everyone ready", func(v View) bool { return allReady(v.Room.State) == 1+len(guests) })
}

func (p player) until(what string, done func(View) bool) View {
	p.t.Helper()
	for deadline := time.After(2 * time.Minute); ; {
		v, changed := p.View()
		if done(v) {
			return v
		}
		select {
		case <-changed:
		case <-deadline:
			p.t.Fatalf("%s never saw %s: stage %d, attempt %+v, match %+v, notices %v", p.name, what, v.Stage, v.Attempt, v.Match, v.Notices)
		}
	}
}

func (p player) reaches(stage Stage) View {
	p.t.Helper()
	return p.until("the next stage", func(v View) bool { return v.Stage == stage })
}

func (p player) frame() Frame {
	p.t.Helper()
	f, ok := p.Match.Frame()
	if !ok {
		p.t.Fatalf("%s has no battlefield", p.name)
	}
	return f
}

// agree waits for the results, and returns the first if all are the same.
func agree(players ...player) (first Result) {
	for i, p := range players {
		p.t.Helper()
		r := *p.reaches(Finished).Match.Result
		if i == 0 {
			first = r
		}
		if r.Err != nil || r.Forked || r.Ticks != first.Ticks || r.Checksum != first.Checksum {
			p.t.Fatalf("%s ended with %+v, and %s with %+v", p.name, r, players[0].name, first)
		}
	}
	return first
}
