package natlab

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"
)

// A Kind is how a router maps and filters UDP.
type Kind string

// The kinds of router.
const (
	Public         Kind = "public"          // no NAT; hosts have addresses in 198.51.100.0/24
	FullCone       Kind = "full-cone"       // one mapping a socket, open to anyone
	Restricted     Kind = "restricted"      // the same, open to addresses that the socket sent to
	PortRestricted Kind = "port-restricted" // the same, open to replies
	Linux          Kind = "linux"           // plain masquerade: a peer's packet that comes first moves the mapping
	Symmetric      Kind = "symmetric"       // a random port for each destination
	SymmetricSeq   Kind = "symmetric-seq"   // the next port for each destination, from 20000 to 24095
	UDPBlocked     Kind = "udp-blocked"     // only TCP passes
)

// Kinds lists every Kind, from the most open to the least.
var Kinds = []Kind{Public, FullCone, Restricted, PortRestricted, Linux, Symmetric, SymmetricSeq, UDPBlocked}

var (
	defaultSubnet = netip.MustParsePrefix("192.168.1.0/24")
	natRange      = netip.MustParsePrefix("203.0.113.0/24")
	publicRange   = netip.MustParsePrefix("198.51.100.0/24")
	carrierRange  = netip.MustParsePrefix("100.64.0.0/10")
)

// Faults apply once in each direction of a site's WAN link, and never on its LAN.
// Two sites with a Delay of 12.5 ms are 50 ms of round trip apart.
type Faults struct {
	Delay  time.Duration
	Jitter time.Duration // uniform, plus or minus; it reorders packets
	Loss   float64       // from 0 to 1
}

// SiteOptions describe a site. The zero value is one host behind a port-restricted NAT.
type SiteOptions struct {
	Kind       Kind
	Hosts      int
	Faults     Faults
	Hairpin    bool
	IPv6       bool          // 2001:db8:N::/64; only replies get in, unless the site is Public
	Behind     *Site         // a carrier, for double NAT
	UDPTimeout time.Duration // of an idle mapping, in whole seconds; 0 means 30
	Subnet     netip.Prefix  // 192.168.1.0/24 unless set; the router is .1, and hosts are .2 and up
}

// A Site is a router, its WAN link and its LAN.
type Site struct {
	Name   string
	Kind   Kind
	Router *Host
	Hosts  []*Host

	lab      *Lab
	options  SiteOptions
	link     int
	upstream *Host

	mu     sync.Mutex
	wan    netip.Addr
	faults Faults
	cut    bool
}

// Site adds a site to the lab.
func (l *Lab) Site(name string, o SiteOptions) (*Site, error) {
	o.Hosts = cmp.Or(o.Hosts, 1)
	return l.addSite(name, o)
}

// Carrier adds a carrier-grade NAT with no hosts, for sites to be Behind.
func (l *Lab) Carrier(name string, o SiteOptions) (*Site, error) {
	o.Hosts = 0
	return l.addSite(name, o)
}

func (l *Lab) addSite(name string, o SiteOptions) (*Site, error) {
	o.Kind, o.Subnet = cmp.Or(o.Kind, PortRestricted), cmp.Or(o.Subnet, defaultSubnet)
	o.UDPTimeout = max(cmp.Or(o.UDPTimeout, 30*time.Second), time.Second)
	kind := o.Kind
	if slices.Contains(Confined, kind) {
		o.Kind, o.IPv6 = PortRestricted, o.IPv6 || kind == IPv6Only
	}
	switch {
	case !slices.Contains(Kinds, o.Kind):
		return nil, fmt.Errorf("there is no kind %q: choose from %v", o.Kind, Kinds)
	case !o.Subnet.Addr().Is4():
		return nil, fmt.Errorf("the subnet %s is not IPv4", o.Subnet)
	case o.Behind != nil && (o.Behind.options.Behind != nil || o.Kind == Public || o.Behind.Kind == Public):
		return nil, errors.New("double NAT needs exactly two levels, and neither can be public")
	}
	if err := l.claim(name); err != nil {
		return nil, err
	}
	s := &Site{Name: name, Kind: kind, lab: l, options: o, upstream: l.core}
	if o.Behind != nil {
		s.upstream = o.Behind.Router
	}
	for _, step := range []func() error{s.number, s.buildWAN, s.buildLAN, s.buildNAT, s.confine} {
		if err := step(); err != nil {
			return nil, fmt.Errorf("site %s: %w", name, err)
		}
	}
	return s, nil
}

func (s *Site) number() (err error) {
	if s.link, err = s.lab.take(&s.lab.links, 9999, "sites"); err != nil {
		return err
	}
	s.link++
	if s.Kind == Public {
		n, err := s.lab.take(&s.lab.lans, 16, "public sites")
		if err != nil {
			return err
		}
		s.options.Subnet = netip.PrefixFrom(nth(publicRange, 16*n), 28)
	}
	s.wan, err = s.freshAddress()
	return err
}

func (s *Site) freshAddress() (netip.Addr, error) {
	if s.options.Behind != nil {
		n, err := s.lab.take(&s.lab.shared, 1<<16, "addresses behind carriers")
		return nth(carrierRange, 10+n), err
	}
	n, err := s.lab.take(&s.lab.natIPs, 245, "public addresses")
	return nth(natRange, 10+n), err
}

// ip6 returns an address of the site's IPv6 network; host 0 gives the network itself.
func (s *Site) ip6(host int) netip.Addr {
	return netip.MustParseAddr(fmt.Sprintf("2001:db8:%d::%d", s.link, host))
}

// when returns a command if it is wanted, and otherwise an empty line.
func when(wanted bool, command string) string {
	if wanted {
		return command
	}
	return ""
}

func (s *Site) buildWAN() (err error) {
	o, up := s.options, fmt.Sprintf("up%d", s.link)
	if s.Router, err = s.lab.newHost(s.Name+".router", true); err != nil {
		return err
	}
	s.Router.IP = nth(o.Subnet, 1)
	if err := s.lab.wire.connect(s.link, s.upstream, up, s.Router, "wan"); err != nil {
		return err
	}
	if err := s.Impair(o.Faults); err != nil {
		return err
	}
	const quiet = " multicast off addrgenmode none txqueuelen 4096"
	route6 := fmt.Sprintf("route add %s/64 dev ", s.ip6(0))
	if o.IPv6 && o.Behind != nil {
		if err := s.lab.core.ip(nil, fmt.Sprintf("%sup%d", route6, o.Behind.link)); err != nil {
			return err
		}
	}
	return errors.Join(
		s.upstream.ip(nil, "link set "+up+quiet, "link set "+up+" up", fmt.Sprintf("route add %s dev %s", s.wan, up),
			when(s.Kind == Public, fmt.Sprintf("route add %s dev %s", o.Subnet, up)), when(o.IPv6, route6+up)),
		s.Router.ip(nil, "link set lo up", "link set wan"+quiet, "link set wan up", fmt.Sprintf("addr add %s dev wan", s.wan),
			"route add default dev wan", "route add ::/0 dev wan"))
}

func (s *Site) buildLAN() (err error) {
	o := s.options
	s.Hosts, err = s.lab.plug(s.Router, s.Name, o.Hosts, o.Subnet, func(i int, h *Host) []string {
		if o.IPv6 {
			h.IP6 = s.ip6(i + 2)
		}
		return []string{
			fmt.Sprintf("route add default via %s", s.Router.IP),
			when(o.IPv6, fmt.Sprintf("addr add %s/64 dev eth0\nroute add ::/0 via %s", h.IP6, s.ip6(1))),
		}
	})
	if err != nil {
		return err
	}
	return s.Router.ip(nil, when(o.Hosts > 0, fmt.Sprintf("addr add %s/%d brd + dev lan", s.Router.IP, o.Subnet.Bits())),
		when(o.IPv6, fmt.Sprintf("addr add %s/64 dev lan", s.ip6(1))))
}

func (s *Site) buildNAT() error {
	if err := s.Router.nft(ruleset(s.options, s.wan)); err != nil {
		return err
	}
	seconds := strconv.Itoa(int(s.options.UDPTimeout.Seconds()))
	return s.Router.sysctl(map[string]string{
		"netfilter/nf_conntrack_udp_timeout": seconds, "netfilter/nf_conntrack_udp_timeout_stream": seconds,
	})
}

func (s *Site) outermost() *Site { return cmp.Or(s.options.Behind, s) }

// WANIP returns the router's outer address, which behind a carrier is in 100.64.0.0/10.
func (s *Site) WANIP() netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wan
}

// PublicIP returns the address that the server sees: at a public site, the first host's.
func (s *Site) PublicIP() netip.Addr {
	if s.Kind == Public {
		return nth(s.options.Subnet, 2)
	}
	return s.outermost().WANIP()
}

// Impair replaces the WAN link's faults.
func (s *Site) Impair(f Faults) error {
	if f.Delay < 0 || f.Jitter < 0 || !(f.Loss >= 0 && f.Loss <= 1) {
		return errors.New("delay and jitter must not be negative, and loss must be from 0 to 1")
	}
	return s.changeLink(func() { s.faults = f })
}

// Cut silently drops all WAN traffic until Restore.
func (s *Site) Cut() error { return s.changeLink(func() { s.cut = true }) }

// Restore undoes Cut.
func (s *Site) Restore() error { return s.changeLink(func() { s.cut = false }) }

func (s *Site) changeLink(change func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	f := s.faults
	if s.cut {
		f.Loss = 1
	}
	return s.lab.wire.tell(wireOrder{Link: s.link, Faults: f})
}

// Flush forgets every mapping, as a restarted router does.
func (s *Site) Flush() error {
	if err := s.Router.nft(ruleset(s.options, s.WANIP())); err != nil {
		return err
	}
	_, err := s.Router.Run("conntrack", "-F")
	return err
}

// ChangeAddress gives the router a new WAN address and flushes its mappings.
func (s *Site) ChangeAddress() (netip.Addr, error) {
	if s.Kind == Public {
		return netip.Addr{}, errors.New("a public site has no NAT address to change")
	}
	fresh, err := s.freshAddress()
	if err != nil {
		return netip.Addr{}, err
	}
	s.mu.Lock()
	old := s.wan
	s.wan = fresh
	s.mu.Unlock()
	return fresh, errors.Join(
		s.Router.ip(nil, fmt.Sprintf("addr add %s dev wan", fresh), fmt.Sprintf("addr del %s/32 dev wan", old)),
		s.Flush(),
		s.upstream.ip(nil, fmt.Sprintf("route del %s", old), fmt.Sprintf("route add %s dev up%d", fresh, s.link)))
}

// A wireOrder tells the lab's first process a link's faults.
type wireOrder struct {
	Link   int
	Faults Faults
}
