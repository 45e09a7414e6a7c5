package transport

import (
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/handshake"
)

const (
	// ProtocolVersion is the version of the wire protocol. Meshes of different versions do not link.
	ProtocolVersion = handshake.Version
	// DefaultPort is the UDP port that a mesh tries first.
	DefaultPort = 49094
	// AnyPort as [Config.Port] leaves the choice of port to the system.
	AnyPort = -1
)

// Limits. Sizes are in bytes.
const (
	MaxMembers    = 32       // members of a mesh, its owner included
	MaxHello      = 400      // a dialler's hello, and the welcome that answers it
	MaxReason     = 200      // the reason for a refusal or a goodbye; a longer one is cut short
	MaxSignal     = 1200     // one signal
	MaxInfo       = 400      // the public description given to [Mesh.SetInfo]
	MaxReliable   = 16 << 20 // a message on a reliable channel
	MaxUnreliable = 64 << 10 // a message on an unreliable channel
)

// A Network is the network that a mesh runs on. The zero Network is the operating system's; package simnet
// makes simulated ones.
type Network = netio.Handle

// Config describes one end of a mesh. The zero Config listens on [DefaultPort] as a new player, and asks
// no server.
type Config struct {
	// Identity is who this player is. Zero makes a fresh one.
	Identity Identity
	Network  Network
	// App names the game, and Rules the version of its rules, in at most 64 bytes of printable text each.
	// A peer with different ones is refused with a [*MismatchError].
	App, Rules string
	// Port is the UDP port: zero for [DefaultPort], or [AnyPort]. If it is taken, a free one is used
	// instead, which [Mesh.Port] reports.
	Port int
	// Bind is the address to listen on. Zero is every interface, in IPv4 and IPv6.
	Bind    netip.Addr
	Servers Servers
	// NoPortMap keeps the mesh from asking the router, by UPnP or NAT-PMP, to forward its port.
	NoPortMap bool
	// NoRelay keeps the mesh from forwarding between its peers, which then cannot meet through it.
	// The hub of a star sets it.
	NoRelay bool
	// LANOnly confines the mesh to local networks: it uses no server, maps no port, and ignores
	// packets from the internet.
	LANOnly bool
	// Timeout is the silence that ends a link. Zero is 10 seconds.
	Timeout time.Duration
	// Simulate worsens the packets that this mesh sends.
	Simulate Simulation
	// Logger receives the details of handshakes and path changes, at debug level. Nil is silent.
	Logger *slog.Logger
}

// withDefaults checks c, and fills in what was left zero.
func (c Config) withDefaults() (Config, error) {
	switch {
	case len(c.App) > handshake.MaxName:
		return c, tooLarge("the application ID", len(c.App), handshake.MaxName)
	case len(c.Rules) > handshake.MaxName:
		return c, tooLarge("the rules version", len(c.Rules), handshake.MaxName)
	case printable(c.App, handshake.MaxName) != c.App || printable(c.Rules, handshake.MaxName) != c.Rules:
		return c, fmt.Errorf("the application ID %q and rules version %q must be printable text: write a hash in hexadecimal", c.App, c.Rules)
	case c.Port < AnyPort || c.Port > 65535:
		return c, fmt.Errorf("there is no port %d: choose one from 1 to 65535", c.Port)
	case c.Timeout < 0:
		return c, fmt.Errorf("the timeout of %v is negative", c.Timeout)
	}
	if err := c.Simulate.check(); err != nil {
		return c, err
	}
	if c.Identity.IsZero() {
		c.Identity = NewIdentity()
	}
	if c.Timeout == 0 {
		c.Timeout = 10 * time.Second
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	switch c.Port {
	case 0:
		c.Port = DefaultPort
	case AnyPort:
		c.Port = 0
	}
	c.Bind = c.Bind.Unmap()
	return c, nil
}

// Servers are the outside helpers that a mesh may use.
type Servers struct {
	// STUN servers, as host:port, tell the mesh its public address.
	STUN []string
	// TURN servers relay for peers that have no better path. The first two are used.
	TURN []TURNServer
}
