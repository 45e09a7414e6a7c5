// Package relay is a TURN server (RFC 8656) on pion/turn, for UDP peers and for clients on UDP, TCP, TLS or
// the web. It adds what pion leaves out: limits, and a refusal to send into private networks. It knows nothing of
// what it relays.
package relay

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pion/logging"
	"github.com/pion/turn/v5"
	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/limit"
	"github.com/muster/muster/server/reflector"
)

// maxPacket is the size of pion's buffers.
const maxPacket = 1600

// Ports is a range that includes both ends.
type Ports struct{ First, Last uint16 }

// DefaultPorts is the range that RFC 8656 suggests.
var DefaultPorts = Ports{49152, 65535}

func (p Ports) contains(port uint16) bool { return p.First <= port && port <= p.Last }

// Counters count packets to and from peers. Forbidden also counts refused permissions.
type Counters struct{ Packets, Bytes, Limited, Forbidden atomic.Uint64 }

// Config describes a Relay. It needs either Fronts, IPs and Own, or Virtual and Forward.
type Config struct {
	Network netio.Handle
	// Fronts share their first sockets with the relay, which also listens for TCP at their addresses.
	Fronts []*reflector.Reflector
	// TLS, if set, is served on TLSPort.
	TLS     *tls.Config
	TLSPort uint16
	// IPs are the addresses to relay from, at most one of each family, and Own all that lead to this machine.
	IPs   []reflector.IP
	Own   []netip.Addr
	Ports Ports
	// Virtual, from NewVirtualIP, is the address of a relay that has no UDP. Forward passes a packet to the
	// Deliver of the instance that has another.
	Virtual netip.Addr
	Forward func(instance netip.Addr, envelope []byte)
	// Secret returns the present secret for Credentials.
	Secret func() string

	// The limits on allocations also hold for TCP connections.
	Allocations, AllocationsPerAddress int
	// Bandwidth is for the whole relay, and BandwidthEach for one allocation: bytes a second, both ways together.
	Bandwidth, BandwidthEach int
	// Rate limits requests over UDP, whose source may be forged.
	Rate     *limit.Rate
	Counters *Counters
}

// A Relay is a running TURN server.
type Relay struct {
	config               Config
	turn                 *turn.Server
	allocations, streams *limit.Quota
	bandwidth            *rate.Limiter
	tlsPort              uint16
	web                  *webListener
	// binding keeps two allocations from taking one virtual port.
	binding sync.Mutex

	mu    sync.RWMutex
	users map[string]*socket
	ports map[uint16]*socket
}

func newRelay(c Config) *Relay {
	if c.Virtual.IsValid() {
		c.IPs = []reflector.IP{{Public: c.Virtual, Local: c.Virtual}}
	}
	return &Relay{
		web:    &webListener{conns: make(chan net.Conn), closed: make(chan struct{})},
		config: c, bandwidth: newBandwidth(c.Bandwidth), users: map[string]*socket{}, ports: map[uint16]*socket{},
		allocations: limit.NewQuota(c.Allocations, c.AllocationsPerAddress),
		streams:     limit.NewQuota(c.Allocations, c.AllocationsPerAddress),
	}
}

// Start serves until Close.
func Start(c Config) (_ *Relay, err error) {
	r := newRelay(c)
	config := turn.ServerConfig{
		Realm: realm, AuthHandler: r.authenticate, QuotaHandler: r.hasRoom, EventHandler: r.events(), InboundMTU: maxPacket,
		// Anyone can make pion log, so it does not.
		LoggerFactory:       &logging.DefaultLoggerFactory{DefaultLogLevel: logging.LogLevelDisabled},
		StrictAddressFamily: slices.ContainsFunc(r.config.IPs, func(ip reflector.IP) bool { return ip.Public.Is4() }),
	}
	defer func() {
		if err != nil {
			for _, l := range config.ListenerConfigs {
				l.Listener.Close()
			}
		}
	}()
	accept := func(l net.Listener, secure *tls.Config) {
		config.ListenerConfigs = append(config.ListenerConfigs, turn.ListenerConfig{
			Listener: newListener(r, l, secure), RelayAddressGenerator: allocator{r}, PermissionHandler: r.permit,
		})
	}
	accept(r.web, nil)
	listen := func(local netip.AddrPort, secure *tls.Config) (uint16, error) {
		l, err := netio.Of(c.Network).ListenTCP(local)
		if err != nil {
			return 0, fmt.Errorf("open TCP port %d for relaying: %w", local.Port(), err)
		}
		accept(l, secure)
		return netio.AddrPort(l.Addr()).Port(), nil
	}
	r.tlsPort = c.TLSPort
	for i, f := range c.Fronts {
		config.PacketConnConfigs = append(config.PacketConnConfigs, turn.PacketConnConfig{
			PacketConn: newFront(r, f), RelayAddressGenerator: allocator{r}, PermissionHandler: r.permit,
		})
		local := f.Conn().LocalAddr()
		if i > 0 && local == c.Fronts[i-1].Conn().LocalAddr() {
			continue
		}
		if _, err = listen(local, nil); err == nil && c.TLS != nil {
			r.tlsPort, err = listen(netip.AddrPortFrom(local.Addr(), r.tlsPort), c.TLS)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.turn, err = turn.NewServer(config); err != nil {
		return nil, err
	}
	return r, nil
}

// hasRoom gets a client the error that names a quota. The allocator has the last word.
func (r *Relay) hasRoom(user, _ string, _ net.Addr) bool {
	client := addressOf(user)
	if !r.allocations.Take(client) {
		return false
	}
	r.allocations.Release(client)
	return true
}

func (r *Relay) events() turn.EventHandler {
	grant := func(user string, n int32) {
		if s := r.socketOf(user); s != nil {
			s.grants.Add(n)
		}
	}
	return turn.EventHandler{
		OnPermissionCreated: func(_, _ net.Addr, _, user, _ string, _ net.Addr, _ net.IP) { grant(user, 1) },
		OnPermissionDeleted: func(_, _ net.Addr, _, user, _ string, _ net.Addr, _ net.IP) { grant(user, -1) },
		OnChannelCreated:    func(_, _ net.Addr, _, user, _ string, _, _ net.Addr, _ uint16) { grant(user, 1) },
		OnChannelDeleted:    func(_, _ net.Addr, _, user, _ string, _, _ net.Addr, _ uint16) { grant(user, -1) },
	}
}

// TLSPort is the port that TLS is served on.
func (r *Relay) TLSPort() uint16 { return r.tlsPort }

// OnlyWeb reports whether the relay has no ports of its own.
func (r *Relay) OnlyWeb() bool { return r.config.Virtual.IsValid() }

// Allocations is how many there are now.
func (r *Relay) Allocations() int { return r.allocations.Held() }

// Close ends every allocation, and closes the sockets shared with the fronts.
func (r *Relay) Close() { r.turn.Close() }
