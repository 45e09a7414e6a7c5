package simnet

import (
	"maps"
	"net/netip"
	"time"

	"github.com/muster/muster/internal/lab/fakegateway"
)

// PortMapping says how a router takes requests to forward a UDP port.
type PortMapping struct {
	UPnP, NATPMP, PCP bool
	// PermanentOnly refuses UPnP leases that expire, as old routers do, and VagueErrors does so with error 402.
	PermanentOnly, VagueErrors bool
	// NoRenewal answers a UPnP request for a mapping that exists with a conflict, whoever holds it.
	NoRenewal bool
	// Latin1 puts a byte that is not UTF-8 in the UPnP description.
	Latin1 bool
	// WrongLocation names another address for the description than the router's.
	WrongLocation bool
	// HidePrivate reports no address, and maps nothing, behind a second NAT, as miniupnpd does.
	HidePrivate bool
	// ReportWAN, if set, is given as the router's address, as 192.0.0.2 is with DS-Lite.
	ReportWAN netip.Addr
	// Refuse answers, but grants nothing.
	Refuse bool
	// MaxLease, if set, shortens NAT-PMP and PCP leases.
	MaxLease time.Duration
}

// ServePortMapping makes the router speak any of UPnP IGD, NAT-PMP and PCP, until stop is called. It must be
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

// Forward forwards a UDP port to the same port of a host, as the router's owner would by hand.
func (s *Site) Forward(port uint16, to *Host) {
	forwarder{s}.Forward(port, netip.AddrPortFrom(to.Addr(), port))
}
