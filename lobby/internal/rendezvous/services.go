package rendezvous

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport"
)

const (
	// serverWait is how long anything that can do without the address server waits for it.
	serverWait = 1500 * time.Millisecond
	// stunWait is how long the address server's STUN has to itself. Its port may be closed, or behind a web proxy.
	stunWait = 600 * time.Millisecond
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
	silent  bool      // the offered STUN gave no address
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
	if s := *o.current; errors.Is(err, directory.ErrUnavailable) && len(s.STUN) > 0 {
		s.STUN = slices.Concat(o.config.SpareSTUN(s.STUN), s.STUN)
		o.set(s)
	}
}

// set is called with o.mu held.
func (o *offers) set(s directory.Services) {
	if reflect.DeepEqual(o.current, &s) {
		return
	}
	if o.current == nil {
		defer close(o.made)
	}
	fresh := o.current == nil || !slices.Equal(o.current.STUN, s.STUN)
	if o.current = &s; o.mesh == nil {
		return
	}
	if o.apply(); fresh {
		time.AfterFunc(stunWait, o.checkSTUN)
	}
}

func (o *offers) apply() {
	servers := o.config.servers(*o.current)
	if o.silent {
		servers.STUN = slices.Concat(servers.STUN, o.config.SpareSTUN(servers.STUN))
	}
	o.mesh.SetServers(servers)
}

// checkSTUN turns to the default servers as well, if the mesh has no public address yet.
func (o *offers) checkSTUN() {
	o.mu.Lock()
	defer o.mu.Unlock()
	public := func(a netip.AddrPort) bool { return a.Addr().Is4() && netio.IsPublic(a.Addr()) }
	if !o.silent && len(o.current.STUN) > 0 && !slices.ContainsFunc(o.mesh.Contact().Addrs, public) {
		o.silent = true
		o.apply()
	}
}

// SpareSTUN returns the default servers that may be added to these. A player who has named their own gets none.
func (c Config) SpareSTUN(to []string) []string {
	return slices.DeleteFunc(slices.Clone(c.DefaultSTUN), func(server string) bool {
		return len(c.Servers.STUN) > 0 || slices.Contains(to, server)
	})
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
		s.TURN = append(s.TURN, transport.TURNServer{WebURL: r.Web, Username: r.Username, Password: r.Password})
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
