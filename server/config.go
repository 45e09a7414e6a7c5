package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/reflector"
	"github.com/muster/muster/server/relay"
)

// Config describes a server. The zero Config serves HTTP and STUN on free ports of every interface.
type Config struct {
	Network netio.Handle
	// HTTP is where the API is served; over TLS if that is set.
	HTTP netip.AddrPort
	TLS  *tls.Config
	// TrustedProxies are believed when they name a client in X-Forwarded-For.
	TrustedProxies []netip.Prefix

	// PublicIPs are the addresses for STUN and relaying. Two of one family enable RFC 5780. With none,
	// every interface is used.
	PublicIPs []PublicIP
	STUNPort  uint16
	// NoUDP turns STUN off, and leaves only the relay on the HTTP port. NoRelay turns every relay off.
	NoUDP   bool
	NoRelay bool
	// TURNTLSPort is used if TLS is set.
	TURNTLSPort uint16
	// RelayPorts is relay.DefaultPorts if zero.
	RelayPorts relay.Ports
	// OfferSTUN, as host:port, and OfferTURN, as URLs of servers that share Secret, replace the server's own
	// in what clients are told.
	OfferSTUN, OfferTURN []string

	// Store is the URL of a Valkey or Redis to share with other instances. Empty means memory.
	Store string
	// Secret signs tickets and relay credentials. If it is empty, the instances of one store agree on the
	// OwnSecret of the first, which is random if that is empty too.
	Secret, OwnSecret string
	Limits            Limits
	// Log is silent if nil.
	Log *slog.Logger
}

// A PublicIP is an address that clients reach. Local is set when a 1:1 NAT maps it to another.
type PublicIP = reflector.IP

// ParsePublicIP reads "PUBLIC" or "PUBLIC/LOCAL".
func ParsePublicIP(s string) (PublicIP, error) {
	public, local, mapped := strings.Cut(s, "/")
	var ip PublicIP
	var err error
	if ip.Public, err = netip.ParseAddr(public); err == nil && mapped {
		ip.Local, err = netip.ParseAddr(local)
	}
	ip = PublicIP{Public: ip.Public.Unmap(), Local: ip.Local.Unmap()}
	if err != nil || ip.Public.IsUnspecified() || mapped && ip.Public.Is4() != ip.Local.Is4() {
		return PublicIP{}, fmt.Errorf("%q is not an address like 203.0.113.2, or 203.0.113.2/10.0.0.2 behind a 1:1 NAT", s)
	}
	return ip, nil
}

// Limits bound what a server gives out. A zero field means that of DefaultLimits. "Per address" counts
// an IPv6 /64 as one.
type Limits struct {
	Games, GamesPerAddress             int
	Connections, ConnectionsPerAddress int
	// Requests and STUNRequests are a second, per address.
	Requests, STUNRequests             int
	Allocations, AllocationsPerAddress int
	// RelayKbit is for the whole relay and AllocationKbit for one allocation: kbit/s, both ways together.
	RelayKbit, AllocationKbit int
}

// DefaultLimits suit a machine with 2 GB of memory, and let a LAN party of 200 share one address.
var DefaultLimits = Limits{
	Games: 20_000, GamesPerAddress: 250,
	Connections: 40_000, ConnectionsPerAddress: 1000,
	Requests: 200, STUNRequests: 500,
	Allocations: 5000, AllocationsPerAddress: 500,
	RelayKbit: 200_000, AllocationKbit: 10_000,
}

// burstSeconds is how many seconds' worth of requests an address may make at once, as when a whole LAN
// party joins its games together.
const burstSeconds = 30

func (l Limits) withDefaults() Limits {
	d := DefaultLimits
	return Limits{
		Games: cmp.Or(l.Games, d.Games), GamesPerAddress: cmp.Or(l.GamesPerAddress, d.GamesPerAddress),
		Connections:           cmp.Or(l.Connections, d.Connections),
		ConnectionsPerAddress: cmp.Or(l.ConnectionsPerAddress, d.ConnectionsPerAddress),
		Requests:              cmp.Or(l.Requests, d.Requests), STUNRequests: cmp.Or(l.STUNRequests, d.STUNRequests),
		Allocations:           cmp.Or(l.Allocations, d.Allocations),
		AllocationsPerAddress: cmp.Or(l.AllocationsPerAddress, d.AllocationsPerAddress),
		RelayKbit:             cmp.Or(l.RelayKbit, d.RelayKbit), AllocationKbit: cmp.Or(l.AllocationKbit, d.AllocationKbit),
	}
}
