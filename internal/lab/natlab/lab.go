// Package natlab builds a small internet out of Linux network namespaces and nftables, to test
// peer-to-peer programs behind real NATs.
//
// A lab has its own network, mount and process namespaces. It has no link to the machine's network
// and no DNS, several can run at once, and its processes end with it, even if its owner is killed.
// All hosts share the machine's files. It needs root and Debian's iproute2, nftables and conntrack.
//
// The lab's first process, which also delays packets, is another copy of the calling program,
// caught while this package is initialised.
//
// Every NAT kind plainly masquerades TCP. Hairpinning is for UDP only and skips the NAT's filter.
// No router speaks UPnP or NAT-PMP.
package natlab

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// The server's addresses, and the account that Coturn accepts.
const (
	ServerIP     = "203.0.113.2"
	ServerIP2    = "203.0.113.3"
	ServerIP6    = "2001:db8::2"
	TURNUser     = "natlab"
	TURNPassword = "natlab"
)

// ErrUnavailable is wrapped, with the reason, when this machine cannot run a lab.
var ErrUnavailable = errors.New("the NAT lab cannot run here")

var errClosed = errors.New("the lab is closed")

// A Lab is an internet with one server. Its methods are safe for concurrent use.
type Lab struct {
	Server *Host

	wire *wire
	core *Host // the router in the middle of everything

	// life is held for reading while anything enters the lab, so that Close leaves nothing behind.
	life   sync.RWMutex
	closed bool

	mu                          sync.Mutex
	hosts                       []*Host
	dir                         string // for servers' files; empty until one is needed
	names                       map[string]bool
	links, natIPs, lans, shared int // how many of each are taken
}

// Available returns nil if a lab can run here, or else the reason, for a test to skip with.
func Available() error { return available() }

var available = sync.OnceValue(func() error {
	if err := permitted(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	for _, need := range [][2]string{{"ip", "iproute2"}, {"nft", "nftables"}, {"conntrack", "conntrack"}} {
		if err := installed(need[0], need[1]); err != nil {
			return err
		}
	}
	return nil
})

func installed(program, debianPackage string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%w: %s is missing: install the package %s", ErrUnavailable, program, debianPackage)
	}
	return nil
}

// New starts a lab. Close it when done.
func New() (*Lab, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	w, err := startWire()
	if err != nil {
		return nil, err
	}
	l := &Lab{wire: w, names: map[string]bool{}}
	if err := l.buildCore(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) buildCore() (err error) {
	if l.core, err = l.newHost("core", true); err != nil {
		return err
	}
	if l.Server, err = l.newHost("server", false); err != nil {
		return err
	}
	l.Server.IP, l.Server.IP6 = netip.MustParseAddr(ServerIP), netip.MustParseAddr(ServerIP6)
	err = l.core.ip([]*Host{l.Server}, "link set lo up", "link add server index 999 up type veth peer eth0 netns "+peerPath(0),
		"addr add 203.0.113.1/29 dev server", "addr add 2001:db8::1/64 dev server",
		"route add blackhole default", "route add blackhole ::/0")
	if err != nil {
		return err
	}
	return l.Server.ip(nil, "link set lo up", "link set eth0 up", "addr add "+ServerIP+"/29 dev eth0",
		"addr add "+ServerIP2+"/29 dev eth0", "addr add "+ServerIP6+"/64 dev eth0",
		"route add default via 203.0.113.1", "route add ::/0 via 2001:db8::1")
}

// Close ends every process in the lab and waits until they are gone.
func (l *Lab) Close() error {
	l.life.Lock()
	defer l.life.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	err := errors.Join(l.wire.close(), os.RemoveAll(l.dir))
	for _, h := range l.hosts {
		err = errors.Join(err, h.netns.Close())
	}
	return err
}

// LAN makes hosts on one switch, from 192.168.1.2/24 up, with no gateway.
func (l *Lab) LAN(name string, hosts int) ([]*Host, error) {
	if err := l.claim(name); err != nil {
		return nil, err
	}
	hub, err := l.newHost(name+".switch", false)
	if err != nil {
		return nil, err
	}
	return l.plug(hub, name, hosts, defaultSubnet, func(int, *Host) []string {
		return []string{"route add 224.0.0.0/4 dev eth0", "route add 255.255.255.255 dev eth0"}
	})
}

// plug makes n hosts on a bridge named lan in hub. configure returns each one's further commands.
func (l *Lab) plug(hub *Host, name string, n int, subnet netip.Prefix, configure func(int, *Host) []string) ([]*Host, error) {
	if n < 0 || !subnet.Contains(nth(subnet, n+2)) {
		return nil, fmt.Errorf("%s cannot hold %d hosts", subnet, n)
	}
	hosts := make([]*Host, n)
	// With an address of its own, the bridge does not change it as ports are added.
	commands := []string{"link add lan address 02:00:00:00:00:01 up type bridge mcast_snooping 0"}
	for i := range hosts {
		h, err := l.newHost(fmt.Sprintf("%s.%d", name, i), false)
		if err != nil {
			return nil, err
		}
		hosts[i], h.IP = h, nth(subnet, i+2)
		commands = append(commands, fmt.Sprintf("link add port%d index %d up master lan type veth peer eth0 netns %s", i, firstPort+i, peerPath(i)))
	}
	if err := hub.ip(hosts, commands...); err != nil {
		return nil, err
	}
	for i, h := range hosts {
		commands := []string{"link set lo up", "link set eth0 up", fmt.Sprintf("addr add %s/%d brd + dev eth0", h.IP, subnet.Bits())}
		if err := h.ip(nil, append(commands, configure(i, h)...)...); err != nil {
			return nil, err
		}
	}
	if n == 0 {
		return nil, nil
	}
	return hosts, awaitCarrier(append([]*Host{hub}, hosts...))
}

// firstPort keeps a cable's two ends from having the same index, for which the kernel takes up to
// a second to notice that it is plugged in.
const firstPort = 1000

// awaitCarrier waits until the hosts' cables carry packets, so that the first is not lost.
func awaitCarrier(hosts []*Host) error {
	down := func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagRunning == 0 }
	deadline := time.Now().Add(runTimeout)
	for _, h := range hosts {
		err := h.Do(func() error {
			for ; time.Now().Before(deadline); time.Sleep(time.Millisecond) {
				if interfaces, err := net.Interfaces(); err != nil || !slices.ContainsFunc(interfaces, down) {
					return err
				}
			}
			return fmt.Errorf("the network of %s did not come up", h.Name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) claim(name string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.names[name] {
		return fmt.Errorf("the name %q is taken in this lab", name)
	}
	l.names[name] = true
	return nil
}

// take returns the next number from one of the lab's counters.
func (l *Lab) take(counter *int, limit int, what string) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if *counter == limit {
		return 0, fmt.Errorf("a lab holds only %d %s", limit, what)
	}
	*counter++
	return *counter - 1, nil
}

// nth returns the address n places into an IPv4 prefix.
func nth(p netip.Prefix, n int) netip.Addr {
	b := p.Masked().Addr().As4()
	v := binary.BigEndian.Uint32(b[:]) + uint32(n)
	binary.BigEndian.PutUint32(b[:], v)
	return netip.AddrFrom4(b)
}

// Coturn starts STUN (with RFC 5780) and TURN on the server's port 3478, and waits until it listens.
func (l *Lab) Coturn() (*Process, error) {
	if err := installed("turnserver", "coturn"); err != nil {
		return nil, err
	}
	p, err := l.Server.Start(exec.Command("turnserver", "-n", "-L", ServerIP, "-L", ServerIP2, "-E", ServerIP, "-m", "1",
		"-a", "-r", "natlab", "-u", TURNUser+":"+TURNPassword, "--no-cli", "--no-tls", "--no-dtls",
		"-l", "stdout", "--pidfile", "", "-b", ":memory:"))
	if err != nil {
		return nil, err
	}
	const listeners = 8 // two addresses, two ports, UDP and TCP
	for deadline := time.Now().Add(runTimeout); time.Now().Before(deadline); {
		out, err := l.Server.Run("ss", "-Hltun", "sport = 3478 or sport = 3479")
		if err != nil {
			return nil, err
		}
		distinct := map[string]bool{}
		for line := range strings.Lines(out) {
			if f := strings.Fields(line); len(f) > 4 {
				distinct[f[0]+f[4]] = true
			}
		}
		if len(distinct) >= listeners {
			return p, nil
		}
		select {
		case <-p.Done():
			return nil, errors.Join(errors.New("turnserver stopped as it started"), p.Wait())
		case <-time.After(25 * time.Millisecond):
		}
	}
	return nil, errors.Join(fmt.Errorf("turnserver did not listen: %w", os.ErrDeadlineExceeded), p.Kill())
}

// Block drops everything between two sites, while both still reach the others.
// For a site behind a carrier, it blocks the whole carrier.
func (l *Lab) Block(a, b *Site) error {
	x, y := a.outermost().link, b.outermost().link
	if x == y {
		return fmt.Errorf("%s and %s do not meet on the internet", a.Name, b.Name)
	}
	return l.core.nft(fmt.Sprintf(`table inet %s { chain through { type filter hook forward priority 0
		iifname up%[2]d oifname up%[3]d drop
		iifname up%[3]d oifname up%[2]d drop
	}; }`, blockTable(a, b), x, y))
}

// Unblock undoes Block.
func (l *Lab) Unblock(a, b *Site) error { return l.core.nft("delete table inet " + blockTable(a, b)) }

func blockTable(a, b *Site) string {
	x, y := a.outermost().link, b.outermost().link
	return fmt.Sprintf("block_%d_%d", min(x, y), max(x, y))
}
