package rendezvous

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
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

// offers gives the mesh what address servers offer: STUN, and a relay with credentials that expire.
type offers struct {
	config Config
	mesh   *transport.Mesh
	made   chan struct{} // closed once the mesh has been given servers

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

func (o *offers) hasRelay() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.config.Servers.TURN) > 0 || o.current != nil && o.current.Relay != nil
}

func (o *offers) take(s directory.Services) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.renew = time.Now().Add(idleRenewal); s.Relay != nil {
		o.renew = time.Now().Add(min(time.Duration(s.Relay.TTL)*time.Second/2, idleRenewal))
	}
	o.set(s)
}

// fallBack gives the mesh these STUN servers, or else the default ones, unless it has been offered any.
func (o *offers) fallBack(stun []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current == nil {
		o.set(directory.Services{STUN: stun})
	}
}

// failed adds the default STUN servers if err means that the address server is gone, since its
// STUN has probably gone with it. Its next offer removes them.
func (o *offers) failed(err error) {
	o.fallBack(nil)
	o.mu.Lock()
	defer o.mu.Unlock()
	if s, c := *o.current, o.config; errors.Is(err, directory.ErrUnavailable) && len(s.STUN) > 0 && len(c.Servers.STUN) == 0 {
		s.STUN = slices.Concat(c.DefaultSTUN, slices.DeleteFunc(slices.Clone(s.STUN), func(server string) bool {
			return slices.Contains(c.DefaultSTUN, server)
		}))
		o.set(s)
	}
}

// set is called with o.mu held.
func (o *offers) set(s directory.Services) {
	if reflect.DeepEqual(o.current, &s) {
		return
	}
	if o.mesh != nil {
		o.mesh.SetServers(o.config.servers(s))
	}
	if o.current == nil {
		close(o.made)
	}
	o.current = &s
}

// services asks c's server what it offers to anyone. A server that is slow offers nothing.
func (c Config) services(ctx context.Context) directory.Services {
	client, err := NewClient(c.Network, c.Server)
	if err != nil {
		return directory.Services{}
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, serverWait)
	defer cancel()
	s, _ := client.Services(ctx) // zero on failure
	return s
}

func (c Config) servers(offered directory.Services) transport.Servers {
	s := transport.Servers{STUN: slices.Concat(c.Servers.STUN, offered.STUN), TURN: slices.Clone(c.Servers.TURN)}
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
	client, err := NewClient(c.Network, c.Server)
	if err != nil {
		return directory.Services{}
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*serverWait)
	defer cancel()
	trial := client.Register(throwaway(), directory.Game{App: c.App, ID: rand.Text(), Title: "Network check"})
	status, err := trial.Wait(ctx)
	if err != nil {
		return c.services(ctx)
	}
	_ = trial.Remove(ctx) // or else it expires
	return status.Services
}

// TrialServers returns the STUN and TURN servers that a host would use.
func (c Config) TrialServers(ctx context.Context) transport.Servers {
	return c.servers(c.trialServices(ctx))
}

// throwaway is the authority over an entry that no lobby stands behind.
func throwaway() directory.Authority {
	_, key, _ := ed25519.GenerateKey(nil) // never fails
	return directory.NewAuthority(key)
}
