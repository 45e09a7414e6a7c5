package app

import (
	"cmp"
	"log/slog"
	"net/netip"
	"time"

	"github.com/muster/muster/app/home"
	"github.com/muster/muster/transport"
)

// PublicSTUN are the servers asked for this player's address when neither the
// settings nor an address server name any.
var PublicSTUN = []string{"stun.l.google.com:19302", "stun.cloudflare.com:3478"}

// Options are what holds for one run of the program.
type Options struct {
	Home     string // empty: the user's configuration folder
	Defaults string // a folder whose settings file supplies defaults; empty for none

	// Overrides win over the stored settings where they are not empty, and are not saved.
	Overrides home.Settings
	NoPortMap bool
	DHTNodes  []string // where the DHT starts, if it is on; empty for the public ones

	Network     transport.Network    // zero: the operating system's
	Bind        netip.Addr           // zero: all interfaces
	LAN         bool                 // LAN only, whatever is hosted or joined
	NoDiscovery bool                 // no broadcast or mDNS
	Simulate    transport.Simulation // worsens this player's outgoing packets
	Patience    time.Duration        // 0: the match's default

	// Autopilot seats a computer player that is always ready.
	Autopilot bool
	// OneMatch keeps that player from getting ready for a second match, which it would leave.
	OneMatch bool
	// Fresh starts a new match even where the same players have left the same one unfinished.
	Fresh bool
	// Onlooker takes no identity, which a restarting player might need just then.
	// Such an App is for List and Doctor, and must not host or join.
	Onlooker bool

	// Shares are offered in every lobby: presets' IDs, programs, or ports such as "tcp:3979".
	Shares        []string
	SharePublicly bool // even in a public lobby with no password
	AcceptShares  bool // everyone else's
	Launch        bool // accept them, and start each one's game once
	FreePorts     bool // accept them at other port numbers than the game's own

	// OnEvent, if set, is called with one event at a time, and never once Close has returned. It must not block for long.
	OnEvent func(Event)
	Logger  *slog.Logger // nil: silent
}

func (o Options) over(s home.Settings) home.Settings {
	s.Name = cmp.Or(o.Overrides.Name, s.Name)
	s.Port = cmp.Or(o.Overrides.Port, s.Port)
	s.Server = cmp.Or(o.Overrides.Server, s.Server)
	s.STUN = cmp.Or(o.Overrides.STUN, s.STUN)
	s.TURN = cmp.Or(o.Overrides.TURN, s.TURN)
	s.Trackers = cmp.Or(o.Overrides.Trackers, s.Trackers)
	s.DHT = cmp.Or(o.Overrides.DHT, s.DHT)
	s.PortMapping = s.PortMapping && !o.NoPortMap
	return s
}
