package lobby

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/transport"
)

const (
	// serverWait is how long anything that can do without the address server waits for it.
	serverWait = 1500 * time.Millisecond
	// idleRenewal is how often a server that offered no relay is asked again.
	idleRenewal = 10 * time.Minute
)

// offers is what address servers have offered: STUN, and a relay with credentials that expire.
type offers struct {
	made chan struct{} // closed once the mesh has been given servers

	mu      sync.Mutex
	current *directory.Services
	renew   time.Time // zero until a server has answered
}

// freshFor is the time until the offer should be renewed.
func (o *offers) freshFor() time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	return max(0, time.Until(o.renew))
}

// offer gives the mesh what a server offers.
func (l *Lobby) offer(s directory.Services) {
	o := &l.offers
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.Relay != nil {
		o.renew = time.Now().Add(min(time.Duration(s.Relay.TTL)*time.Second/2, idleRenewal))
	} else {
		o.renew = time.Now().Add(idleRenewal)
	}
	l.setServices(s)
}

// offerNothing gives the mesh the default servers, unless it has been offered any.
func (l *Lobby) offerNothing() { l.offerSTUN(nil) }

func (l *Lobby) offerSTUN(stun []string) {
	l.offers.mu.Lock()
	defer l.offers.mu.Unlock()
	if l.offers.current == nil {
		l.setServices(directory.Services{STUN: stun})
	}
}

// serverFailed adds the default STUN servers if err means that the address server is gone, since its
// STUN has probably gone with it. Its next offer removes them.
func (l *Lobby) serverFailed(err error) {
	l.offerNothing()
	if !errors.Is(err, directory.ErrUnavailable) {
		return
	}
	l.offers.mu.Lock()
	defer l.offers.mu.Unlock()
	s := *l.offers.current
	if len(s.STUN) > 0 && len(l.config.Transport.Servers.STUN) == 0 {
		s.STUN = slices.Concat(l.config.DefaultSTUN, slices.DeleteFunc(slices.Clone(s.STUN), func(server string) bool {
			return slices.Contains(l.config.DefaultSTUN, server)
		}))
		l.setServices(s)
	}
}

// setServices is called with l.offers.mu held.
func (l *Lobby) setServices(s directory.Services) {
	o := &l.offers
	if reflect.DeepEqual(o.current, &s) {
		return
	}
	l.mesh.SetServers(l.config.servers(s))
	if o.current == nil {
		close(o.made)
	}
	o.current = &s
}

// askForSTUN gets STUN from this player's own server, for a game that names none. If the server is being
// asked for the game anyway, its answer will do.
func (l *Lobby) askForSTUN(asked bool) {
	switch {
	case l.config.Server == "":
		l.offerNothing()
	case !asked:
		l.workers.Go(func() { l.offerSTUN(l.config.services(l.ctx).STUN) })
	}
}

// services asks c's server what it offers to anyone. A server that is slow offers nothing.
func (c Config) services(ctx context.Context) directory.Services {
	client, err := newClient(c, c.Server)
	if err != nil {
		return directory.Services{}
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, serverWait)
	defer cancel()
	s, _ := client.Services(ctx) // zero on failure
	return s
}

// fallBack turns to the default servers if the address server is slow to offer its own.
func (l *Lobby) fallBack() {
	if sleep(l.ctx, serverWait) {
		l.offerNothing()
	}
}

// settle sets State.Settled.
func (l *Lobby) settle() {
	select {
	case <-l.offers.made:
	case <-l.ctx.Done():
		return
	}
	_, _ = l.mesh.Gather(l.ctx) // the loop reads the contact; this only waits for it
	l.post(func() { l.settled = true })
}

func (c Config) servers(offered directory.Services) transport.Servers {
	s := transport.Servers{STUN: slices.Concat(c.Transport.Servers.STUN, offered.STUN), TURN: slices.Clone(c.Transport.Servers.TURN)}
	if len(s.STUN) == 0 {
		s.STUN = c.DefaultSTUN
	}
	if r := offered.Relay; r != nil {
		s.TURN = append(s.TURN, transport.TURNServers(r.URLs, r.Username, r.Password)...)
	}
	return s
}

// trialServices is what c's server offers a host. Only a game gets a relay, so one is registered, unlisted,
// for a moment.
func (c Config) trialServices(ctx context.Context) directory.Services {
	client, err := newClient(c, c.Server)
	if err != nil {
		return directory.Services{}
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*serverWait)
	defer cancel()
	authority := directory.NewAuthority(ed25519.NewKeyFromSeed(randomBytes(ed25519.SeedSize)))
	trial := client.Register(authority, directory.Game{App: c.App, ID: hex.EncodeToString(randomBytes(16)), Title: "Network check"})
	status, err := trial.Wait(ctx)
	if err != nil {
		return c.services(ctx)
	}
	_ = trial.Remove(ctx) // or else it expires
	return status.Services
}

// Probe examines this computer's network with the same servers that Host and Join would use.
func Probe(ctx context.Context, c Config) (transport.Report, error) {
	c, err := c.checked()
	if err != nil {
		return transport.Report{}, err
	}
	c.Transport.Servers = c.servers(c.trialServices(ctx))
	return transport.Probe(ctx, c.Transport)
}
