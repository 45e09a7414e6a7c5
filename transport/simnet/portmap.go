package simnet

import (
	"maps"
	"net/netip"
	"time"

	"github.com/muster/muster/internal/lab/fakegateway"
)

// PortMapping says how a router takes requests to forward a UDP port.
type PortMapping struct {
	UPnP, NATPMP bool
	// PermanentOnly refuses UPnP leases that expire, as old routers do.
	PermanentOnly bool
	// Refuse answers, but grants nothing.
	Refuse bool
	// MaxLease, if set, shortens NAT-PMP leases.
	MaxLease time.Duration
}

// ServePortMapping makes the router speak UPnP IGD, NAT-PMP or both, until stop is called. It must be
// called before the test ends, and ends the mappings too.
func (s *Site) ServePortMapping(o PortMapping) (stop func()) {
	g, err := fakegateway.Start(s.router.Network(), s.lan.gateway(), forwarder{s}, fakegateway.Options(o))
	if err != nil {
		panic("simnet: the site already serves port mapping: " + err.Error())
	}
	return g.Close
}

// Forwards returns the UDP ports that the router forwards, and where to.
func (s *Site) Forwards() map[uint16]netip.AddrPort {
	s.inet.lock()
	defer s.inet.unlock()
	return maps.Clone(s.nat.forwards)
}

type forwarder struct{ *Site }

func (f forwarder) Forward(port uint16, inside netip.AddrPort) {
	f.inet.lock()
	defer f.inet.unlock()
	if f.nat.forwards[port] = inside; !inside.IsValid() {
		delete(f.nat.forwards, port)
	}
}
