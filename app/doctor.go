package app

import (
	"cmp"
	"context"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

func (a *App) probeConfig() lobby.Config {
	c := a.config()
	c.Transport.Port = transport.AnyPort // the game's port stays free for a lobby
	return c
}

// Doctor measures this player's network.
func (a *App) Doctor(ctx context.Context) (transport.Report, error) {
	return lobby.Probe(ctx, a.probeConfig())
}

// CheckServer says whether the address server answers, if one is in use.
func (a *App) CheckServer(ctx context.Context) []transport.Finding {
	c := a.config()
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

// RunDoctor measures this player's network into View.Network.
func (a *App) RunDoctor() {
	var probe int
	a.update(func(v *View) {
		a.probes++
		probe, v.Network.Checking = a.probes, true
	})
	a.background(func() {
		report, err := a.Doctor(a.ctx)
		a.update(func(v *View) {
			if probe != a.probes {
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
func (a *App) MeasureNAT(ctx context.Context) (transport.Report, error) {
	c := a.probeConfig()
	v, _ := a.View()
	c.Server = cmp.Or(lobby.ServerOf(v.Attempt.Join.Target), c.Server)
	c.Transport.NoPortMap = true
	return lobby.Probe(ctx, c)
}
