package app

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

// A Doctor measures the player's network.
type Doctor struct {
	board   *board
	profile *Profile
	probes  atomic.Int64 // started so far; only the latest may report
}

func (d *Doctor) probeConfig() lobby.Config {
	c := d.profile.config()
	c.Transport.Port = transport.AnyPort // the game's port stays free for a lobby
	return c
}

// Measure examines this player's network.
func (d *Doctor) Measure(ctx context.Context) (transport.Report, error) {
	return lobby.Probe(ctx, d.probeConfig())
}

// CheckServer says whether the address server answers, if one is in use.
func (d *Doctor) CheckServer(ctx context.Context) []transport.Finding {
	c := d.profile.config()
	if c.Server == "" || c.LANOnly {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, serverWait)
	defer cancel()
	f := transport.Finding{Topic: "Address server", Result: "reachable", Advice: "Game IDs work across the internet."}
	if _, err := lobby.Search(ctx, c, lobby.Query{PageSize: 1}); err != nil {
		f.Result, f.Advice, f.Problem = "not reachable", err.Error(), true
	}
	return []transport.Finding{f}
}

// Run measures this player's network into View.Network.
func (d *Doctor) Run() {
	probe := d.probes.Add(1)
	d.board.update(func(v *View) { v.Network.Checking = true })
	d.board.background(func() {
		report, err := d.Measure(d.board.ctx)
		d.board.update(func(v *View) {
			if probe != d.probes.Load() {
				return
			}
			if v.Network = (Network{Err: err}); err == nil {
				v.Network.Report = &report
			}
		})
	})
}

// MeasureNAT finds the external address and the NAT's type, with the servers that
// the present game uses. It leaves port mapping to the lobby, which is doing that
// at the same time, and may outlast the App.
func (d *Doctor) MeasureNAT(ctx context.Context) (transport.Report, error) {
	c := d.probeConfig()
	v, _ := d.board.View()
	c.Server = cmp.Or(lobby.ServerOf(v.Attempt.Join.Target), c.Server)
	c.Transport.NoPortMap = true
	return lobby.Probe(ctx, c)
}
