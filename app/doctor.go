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

// Run measures this player's network into View.Network.
func (d *Doctor) Run() {
	probe := d.probes.Add(1)
	d.board.update(func(v *View) { v.Network.Checking = true })
	d.board.background(func() {
		report, err := d.Measure(d.board.ctx)
		block := d.CheckFirewall()
		d.board.update(func(v *View) {
			if probe != d.probes.Load() {
				return
			}
			if v.Network = (Network{Err: err, Firewall: block, Carriers: v.Network.Carriers}); err == nil {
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
