package natlab

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The kinds of network that confine their hosts further than any router in Kinds.
const (
	WebOnly   Kind = "web-only"   // only TCP to ports 80 and 443 passes
	ProxyOnly Kind = "proxy-only" // nothing passes; the hosts' environment names a tinyproxy, which tunnels to port 443 alone
	IPv6Only  Kind = "ipv6-only"  // the hosts have no IPv4; tayga is their NAT64, and dnsmasq their DNS64
)

// Confined lists those kinds.
var Confined = []Kind{WebOnly, ProxyOnly, IPv6Only}

// ServerName resolves to ServerIP, and to its place in the NAT64's prefix, at an IPv6Only site.
const ServerName = "server.test"

const nat64Prefix = "2001:db8:6464::"

func (s *Site) confine() error {
	switch s.Kind {
	case WebOnly:
		return s.Router.drop("forward", "oifname wan meta l4proto != tcp", "oifname wan tcp dport != { 80, 443 }")
	case ProxyOnly:
		return s.confineToProxy()
	case IPv6Only:
		return s.confineToIPv6()
	}
	return nil
}

func (h *Host) drop(hook string, matches ...string) error {
	return h.nft(fmt.Sprintf("table inet confine { chain %s { type filter hook %[1]s priority -5; %s drop; }; }", hook, strings.Join(matches, " drop; ")))
}

// OpenOnly shuts every port of the host to others, but for one of TCP.
func (h *Host) OpenOnly(port int) error {
	return h.drop("input", "iifname != lo meta l4proto udp", fmt.Sprintf("iifname != lo tcp dport != %d ct state new", port))
}

func (s *Site) confineToProxy() error {
	config, err := s.lab.writeFile(s.Name+".proxy", fmt.Sprintf("Listen %s\nPort 3128\nTimeout 600\nConnectPort 443\n", s.Router.IP))
	if err != nil {
		return err
	}
	proxy := fmt.Sprintf("http://%s:3128", s.Router.IP)
	for _, h := range s.Hosts {
		h.env = []string{"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy}
	}
	return errors.Join(s.Router.drop("forward", ""), s.Router.Serve("tinyproxy-bin", ":3128", "tinyproxy", "-d", "-c", config))
}

func (s *Site) confineToIPv6() error {
	embed := func(ip string) netip.Addr { return netip.MustParseAddr(nat64Prefix + ip) }
	tayga, err := s.lab.writeFile(s.Name+".tayga", "tun-device nat64\nipv4-addr 192.168.255.1\nipv6-addr 2001:db8:ffff::1\n"+
		"prefix "+nat64Prefix+"/96\ndynamic-pool 192.168.255.0/24\n")
	resolver, err2 := s.lab.writeFile(s.Name+".resolver", fmt.Sprintln("nameserver", s.ip6(1)))
	if err = errors.Join(err, err2, installed("tayga", "tayga")); err != nil {
		return err
	}
	err = s.Router.ip(nil, "tuntap add nat64 mode tun", "link set nat64 up", "route add 192.168.255.0/24 dev nat64", "route add "+nat64Prefix+"/96 dev nat64")
	if err == nil {
		_, err = s.Router.Start(exec.Command("tayga", "-c", tayga, "--nodetach"))
	}
	for _, h := range s.Hosts {
		err = errors.Join(err, h.ip(nil, fmt.Sprintf("addr del %s/%d dev eth0", h.IP, s.options.Subnet.Bits())))
		h.IP, h.resolver = netip.Addr{}, resolver
	}
	return errors.Join(err, s.Router.Serve("dnsmasq-base", ":53", "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
		fmt.Sprint("--host-record=ipv4only.arpa,192.0.0.170,", embed("192.0.0.170")),
		fmt.Sprint("--host-record=", ServerName, ",", ServerIP, ",", embed(ServerIP))), awaitCarrier([]*Host{s.Router}))
}

// Serve starts a program from a Debian package, and waits until it listens for TCP at an address such as ":53".
func (h *Host) Serve(debianPackage, address, program string, args ...string) error {
	if err := installed(program, debianPackage); err != nil {
		return err
	}
	_, err := h.Start(exec.Command(program, args...))
	for deadline := time.Now().Add(runTimeout); err == nil && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		var listening string
		if listening, err = h.Run("ss", "-Hltn", "src "+address); listening != "" {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("%s did not listen", program), err)
}

// prepare gives a program the host's proxy and name server, and none of the machine's proxies.
func (h *Host) prepare(cmd *exec.Cmd) {
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasSuffix(strings.ToUpper(name), "_PROXY")
	}), h.env...)
	if h.resolver != "" && cmd.Err == nil {
		cmd.Args = append([]string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/resolv.conf && exec "$@"`, h.resolver, cmd.Path}, cmd.Args[1:]...)
		cmd.Path, cmd.Err = exec.LookPath("unshare")
	}
}

// writeFile returns the path of a new file, which goes with the lab.
func (l *Lab) writeFile(name, text string) (path string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dir == "" {
		if l.dir, err = os.MkdirTemp("", "natlab"); err != nil {
			return "", err
		}
	}
	path = filepath.Join(l.dir, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}
