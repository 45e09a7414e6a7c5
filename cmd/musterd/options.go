package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/crypto/acme"

	"github.com/muster/muster/internal/stunurl"
	"github.com/muster/muster/server"
	"github.com/muster/muster/server/relay"
	"github.com/muster/muster/server/store"
)

const usage = `musterd is Muster's address server: game IDs, a public list, STUN and relaying.

Usage: musterd [flags]

Every flag is also an environment variable: --public-ip is MUSTERD_PUBLIC_IP. Repeat a flag marked
"..." for several values, or join them with commas.

%s`

type options struct {
	config                 server.Config
	json, verbose, version bool
	home                   string
	certFile, keyFile      string
	domains                []string
	acmeURL                string
}

// A parsed flag hands each of its values to a function.
type parsed struct {
	set     func(string) error
	several bool
}

func (parsed) String() string { return "" }
func (parsed) Type() string   { return "string" }

func (p parsed) Set(text string) error {
	if !p.several {
		return p.set(text)
	}
	for item := range strings.SplitSeq(text, ",") {
		if err := p.set(strings.TrimSpace(item)); err != nil {
			return err
		}
	}
	return nil
}

func one[T any](into *T, parse func(string) (T, error)) parsed {
	return parsed{set: func(text string) (err error) {
		*into, err = parse(text)
		return err
	}}
}

func several[T any](into *[]T, parse func(string) (T, error)) parsed {
	return parsed{several: true, set: func(text string) error {
		v, err := parse(text)
		*into = append(*into, v)
		return err
	}}
}

func (o *options) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("musterd", pflag.ContinueOnError)
	f.SortFlags = false
	c := &o.config
	f.Var(one(&c.HTTP, parseListen), "http", "serve the API at this `ADDRESS` (default :8080, or :443 with --domain)")
	f.Var(several(&o.domains, parseDomain), "domain", "serve HTTPS for `NAME...`, with a certificate from Let's Encrypt, whose terms you accept")
	f.StringVar(&o.acmeURL, "acme-url", acme.LetsEncryptURL, "`URL` of the certificate authority for --domain")
	f.StringVar(&o.certFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	f.StringVar(&o.keyFile, "tls-key", "", "the `FILE` with its key")
	f.Var(several(&c.TrustedProxies, parseProxy), "trusted-proxy", "believe X-Forwarded-For from `IP-OR-SUBNET...`")

	f.Var(several(&c.PublicIPs, server.ParsePublicIP), "public-ip",
		"`IP...` for STUN and relaying, or PUBLIC/LOCAL behind a 1:1 NAT; a second enables RFC 5780")
	f.Uint16Var(&c.STUNPort, "stun-port", 3478, "`PORT` for STUN and TURN; RFC 5780 also uses the next")
	f.Uint16Var(&c.TURNTLSPort, "turn-tls-port", 5349, "`PORT` for TURN over TLS, when there is a certificate")
	f.Var(one(&c.RelayPorts, parsePorts), "relay-ports", "relay from the UDP ports `FIRST-LAST` (default 49152-65535)")
	f.BoolVar(&c.NoRelay, "no-relay", false, "run no relay")
	f.BoolVar(&c.NoUDP, "http-only", false, "open no port but that of --http, and relay there")
	f.Var(several(&c.OfferSTUN, parseSTUN), "offer-stun", "send players to the STUN servers `HOST:PORT...` instead")
	f.Var(several(&c.OfferTURN, parseTURN), "offer-turn", "send players to the TURN servers `URL...` instead, which share --secret")

	f.StringVar(&c.Store, "store", "", "share games with other instances through Valkey or Redis at this `URL` (default: in memory)")
	f.StringVar(&c.Secret, "secret", "", "`TEXT` that signs relay credentials (default: made, and kept in --home)")
	f.StringVar(&o.home, "home", "", "`DIR` for the secret and certificates (default: musterd in the user's config folder)")

	l, d := &c.Limits, server.DefaultLimits
	limit := func(into *int, name string, fallback int, help string) {
		f.Var(one(into, parseLimit), name, fmt.Sprintf("at most `N` %s (default %d)", help, fallback))
	}
	limit(&l.Games, "max-games", d.Games, "games in the store")
	limit(&l.GamesPerAddress, "max-games-per-address", d.GamesPerAddress, "games from one address")
	limit(&l.Connections, "max-connections", d.Connections, "HTTP connections")
	limit(&l.ConnectionsPerAddress, "max-connections-per-address", d.ConnectionsPerAddress, "HTTP connections from one address")
	limit(&l.Requests, "max-requests-per-address", d.Requests, "HTTP requests a second from one address")
	limit(&l.STUNRequests, "max-stun-per-address", d.STUNRequests, "STUN and TURN requests a second from one address")
	limit(&l.Allocations, "max-allocations", d.Allocations, "relay allocations")
	limit(&l.AllocationsPerAddress, "max-allocations-per-address", d.AllocationsPerAddress, "relay allocations from one address")
	limit(&l.RelayKbit, "max-relay-kbit", d.RelayKbit, "kbit/s through the relay")
	limit(&l.AllocationKbit, "max-allocation-kbit", d.AllocationKbit, "kbit/s through one allocation")

	f.BoolVar(&o.json, "json", false, "log one JSON object a line")
	f.BoolVar(&o.verbose, "verbose", false, "log every request")
	f.BoolVar(&o.version, "version", false, "print the version")
	return f
}

func environmentName(flag string) string {
	return "MUSTERD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func parseOptions(args []string, getenv func(string) string, help io.Writer) (*options, error) {
	o := &options{}
	f := o.flags()
	f.Usage = func() { fmt.Fprintf(help, usage, f.FlagUsagesWrapped(120)) }
	err := f.Parse(args)
	if err == nil && f.NArg() > 0 {
		err = errors.New("every argument must be a flag, such as --http :8080")
	}
	f.VisitAll(func(flag *pflag.Flag) {
		name := environmentName(flag.Name)
		// MUSTERD_VERSION is a likely name in scripts that install musterd, and means something else there.
		if value := getenv(name); err == nil && value != "" && !flag.Changed && flag.Name != "version" {
			if err = f.Set(flag.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	if !f.Changed("http") {
		if o.config.HTTP = netip.AddrPortFrom(netip.Addr{}, 8080); len(o.domains) > 0 {
			o.config.HTTP = netip.AddrPortFrom(netip.Addr{}, 443)
		}
	}
	if dir, err := os.UserConfigDir(); err == nil {
		o.home = cmp.Or(o.home, filepath.Join(dir, "musterd"))
	}
	return o, o.check()
}

// check refuses flags that do not go together. It never repeats a value that may hold a secret.
func (o *options) check() error {
	c := o.config
	switch {
	case (o.certFile == "") != (o.keyFile == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case o.certFile != "" && len(o.domains) > 0:
		return errors.New("give either --domain or --tls-cert, not both")
	case len(o.domains) > 0 && o.home == "":
		return errors.New("--domain needs --home, to keep its certificate in")
	case c.Secret != "" && len(c.Secret) < minSecret:
		return fmt.Errorf("--secret must have at least %d characters", minSecret)
	case len(c.OfferTURN) > 0 && c.Secret == "":
		return errors.New("--offer-turn needs the --secret that those servers have")
	case c.STUNPort == 65535 && len(c.PublicIPs) > 1:
		return errors.New("--stun-port must leave room for the next port, which RFC 5780 needs")
	case c.Store != "":
		if err := store.CheckURL(c.Store); err != nil {
			return fmt.Errorf("--store: %w", err)
		}
	}
	return nil
}

// parseListen reads "8080", ":8080", "localhost:8080" or "IP:8080".
func parseListen(text string) (netip.AddrPort, error) {
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		host, digits = "", text
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	var ip netip.Addr
	port, err := strconv.ParseUint(digits, 10, 16)
	if err == nil && host != "" {
		ip, err = netip.ParseAddr(host)
	}
	if err != nil {
		return netip.AddrPort{}, errors.New("write it like :8080 or 127.0.0.1:8080")
	}
	return netip.AddrPortFrom(ip, uint16(port)), nil
}

func parseDomain(text string) (string, error) {
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	if _, err := netip.ParseAddr(name); err == nil || !strings.Contains(name, ".") || strings.ContainsAny(name, ":/* ") {
		return "", errors.New("write a bare name, like games.example.org")
	}
	return name, nil
}

func parseProxy(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()), nil
	}
	p, err := netip.ParsePrefix(text)
	if err != nil {
		return p, errors.New("write it like 127.0.0.1 or 10.0.0.0/8")
	}
	return p, nil
}

func parsePorts(text string) (relay.Ports, error) {
	from, to, _ := strings.Cut(text, "-")
	first, err := strconv.ParseUint(from, 10, 16)
	last, err2 := strconv.ParseUint(to, 10, 16)
	if err != nil || err2 != nil || first == 0 || first > last {
		return relay.Ports{}, errors.New("write it like 49152-65535")
	}
	return relay.Ports{First: uint16(first), Last: uint16(last)}, nil
}

func parseSTUN(text string) (string, error) {
	u, ok := stunurl.Parse(text)
	if !ok || u.TURN() {
		return "", errors.New("write it like stun.example.org:3478")
	}
	return u.Addr(), nil
}

// parseTURN returns the URL with its port and transport spelt out.
func parseTURN(text string) (string, error) {
	u, ok := stunurl.Parse(text)
	if !ok || !u.TURN() {
		return "", errors.New("write it like turn:relay.example.org:3478?transport=udp")
	}
	return u.String(), nil
}

func parseLimit(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > 1e9 {
		return 0, errors.New("it must be a whole number from 1 to 1000000000")
	}
	return n, nil
}
