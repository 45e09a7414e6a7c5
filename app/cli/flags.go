package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/home"
	"github.com/muster/muster/lobby/dht"
	"github.com/muster/muster/transport"
)

// commonFlags are taken by the window and by every command.
type commonFlags struct {
	settings               home.Settings
	dht                    bool
	trackers, dhtNodes     []string
	stun                   []string
	home, bind, simulate   string
	json, verbose, lan     bool
	noPortMap, noDiscovery bool
}

func (f *commonFlags) register(root *cobra.Command) {
	set := root.PersistentFlags()
	set.StringVar(&f.settings.Name, "name", "", "this player's `name`")
	set.IntVar(&f.settings.Port, "port", 0, "UDP `port` for the game (default 49094, or any free one if that is taken)")
	set.BoolVar(&f.json, "json", false, "print one JSON object a line")
	set.BoolVar(&f.verbose, "verbose", false, "log details to standard error")
	set.StringVar(&f.home, "home", "", "`folder` for settings, keys, replays and reports (default: the user's config folder)")
	set.StringVar(&f.settings.Server, "server", "", "address server's `URL`")
	set.BoolVar(&f.lan, "lan", false, "LAN only: no STUN, tracker, DHT, registration or port mapping, and only local players")
	set.StringArrayVar(&f.stun, "stun", nil, "STUN server as `HOST:PORT` (repeatable), or none; replaces the public ones")
	set.StringArrayVar(&f.trackers, "tracker", nil, "WebSocket tracker's `URL` (repeatable), or none; replaces "+app.PublicTracker)
	set.BoolVar(&f.dht, "dht", false, "also meet through the BitTorrent DHT")
	set.StringArrayVar(&f.dhtNodes, "dht-node", nil, "DHT node as `HOST:PORT` (repeatable); implies --dht, and replaces the public starting nodes")
	set.StringVar(&f.settings.TURN, "turn", "", "TURN `server` as turn:USER:PASSWORD@HOST:PORT; $"+turnVariable+" hides it from other users")
	set.StringVar(&f.simulate, "simulate", "", "worsen this player's outgoing packets, such as `delay=80ms,jitter=10ms,loss=5%`")
	set.BoolVar(&f.noPortMap, "no-port-map", false, "do not ask the router to forward the port")
	set.BoolVar(&f.noDiscovery, "no-discovery", false, "neither announce nor look for games by broadcast and mDNS")
	set.StringVar(&f.bind, "bind", "", "use this local `IP` address only")
}

func (f *commonFlags) apply(o *app.Options, env Env) (err error) {
	f.settings.STUN, f.settings.Trackers = strings.Join(f.stun, ","), strings.Join(f.trackers, ",")
	if _, err := dht.New(f.dhtNodes...); err != nil {
		return fmt.Errorf("--dht-node: %w", err)
	}
	if o.DHTNodes = f.dhtNodes; f.dht || len(f.dhtNodes) > 0 {
		f.settings.DHT = home.Yes
	}
	f.settings.TURN = cmp.Or(f.settings.TURN, env.variable(turnVariable))
	if o.Overrides, err = f.settings.Clean(); err != nil {
		return fmt.Errorf("--%w", err)
	}
	if f.bind != "" {
		if o.Bind, err = netip.ParseAddr(f.bind); err != nil {
			return fmt.Errorf("--bind: %q is not an IP address", f.bind)
		}
	}
	if f.simulate != "" {
		if o.Simulate, err = transport.ParseSimulation(f.simulate); err != nil {
			return fmt.Errorf("--simulate: %w", err)
		}
	}
	if f.verbose {
		o.Logger = slog.New(slog.NewTextHandler(env.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	o.Home, o.Defaults, o.Network = f.home, env.ProgramDir, env.Network
	o.LAN, o.NoPortMap, o.NoDiscovery = f.lan, f.noPortMap, f.noDiscovery
	return nil
}
