package lobby

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/lobby/internal/medium"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/tracker"
	"github.com/muster/muster/transport"
)

// A DHT is what package lobby/dht makes, so that a game which does without it does not compile it.
type DHT = medium.Opener

// UseDHT is [Config.DHT] for a lobby that is open already.
func (l *Lobby) UseDHT(dht DHT) {
	l.meeting.UseDHT(dht)
	l.post(l.forgetRivals) // a search keeps to the carriers that it began with
}

// ParseTrackers turns what a person typed for WebSocket trackers into their URLs.
func ParseTrackers(typed []string) (urls []string, err error) {
	for _, s := range typed {
		switch url, err := tracker.ParseURL(s); {
		case err != nil:
			return nil, failure{ErrInvalid, err}
		case len(url) > rendezvous.MaxTrackerURL:
			return nil, because(ErrInvalid, "a tracker's address is %d bytes long and the limit is %d", len(url), rendezvous.MaxTrackerURL)
		case !slices.Contains(urls, url):
			urls = append(urls, url)
		}
	}
	if len(urls) > rendezvous.MaxTrackers {
		return nil, because(ErrInvalid, "%d trackers are named and the limit is %d", len(urls), rendezvous.MaxTrackers)
	}
	return urls, nil
}

func (c Config) carriers() rendezvous.Config {
	return rendezvous.Config{
		App: c.App, Network: c.Transport.Network, Venue: rendezvous.Venue{Server: c.Server, Trackers: c.Trackers}, DHT: c.DHT,
		LANOnly: c.LANOnly, NoDiscovery: c.NoDiscovery, NoTrackers: c.NoTrackers,
		Servers: c.Transport.Servers, DefaultSTUN: c.DefaultSTUN, Logger: c.Logger,
	}
}

// Probe examines this computer's network with the same servers that Host and Join would use.
func Probe(ctx context.Context, c Config) (transport.Report, error) {
	c, err := c.checked()
	if err != nil {
		return transport.Report{}, err
	}
	carriers := c.carriers()
	c.Transport.Servers = carriers.TrialServers(ctx)
	return transport.Probe(ctx, c.Transport, carriers.SpareSTUN(c.Transport.Servers.STUN)...)
}

// A CarrierCheck is the outcome of sending oneself a message through one carrier.
type CarrierCheck struct {
	// Name is a URL, or "the DHT".
	Name string
	// Took counts from a cold start.
	Took time.Duration
	Err  error
}

// CheckCarriers tries the address server, the trackers and the DHT that c names, all at once.
func CheckCarriers(ctx context.Context, c Config) ([]CarrierCheck, error) {
	c, err := c.checked()
	if err != nil {
		return nil, err
	}
	var checks []CarrierCheck
	for _, check := range c.carriers().Check(ctx) {
		checks = append(checks, CarrierCheck(check))
	}
	return checks, nil
}
