package natlab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"time"
)

// runTimeout bounds a command that should be over at once, however busy the machine is.
const runTimeout = 30 * time.Second

// A Host is one network namespace.
type Host struct {
	Name    string
	IP, IP6 netip.Addr // IP6 is zero unless the site has IPv6

	lab      *Lab
	netns    *os.File
	env      []string
	resolver string // a file to stand in for /etc/resolv.conf
}

func (l *Lab) newHost(name string, forwards bool) (*Host, error) {
	l.life.RLock()
	defer l.life.RUnlock()
	if l.closed {
		return nil, errClosed
	}
	netns, err := newNetwork()
	if err != nil {
		return nil, fmt.Errorf("making host %s: %w", name, err)
	}
	h := &Host{Name: name, lab: l, netns: netns}
	l.mu.Lock()
	l.hosts = append(l.hosts, h)
	l.mu.Unlock()
	forward := "0"
	if forwards {
		forward = "1"
	}
	return h, h.sysctl(map[string]string{
		"ipv6/conf/default/accept_dad": "0", "ipv6/conf/all/accept_dad": "0",
		"ipv4/conf/default/rp_filter": "0", "ipv4/conf/all/rp_filter": "0",
		"ipv4/ip_forward": forward, "ipv6/conf/all/forwarding": forward,
		"bridge/bridge-nf-call-iptables": "0", "bridge/bridge-nf-call-ip6tables": "0",
	})
}

// sysctl sets those of the settings under /proc/sys/net that this kernel has.
func (h *Host) sysctl(settings map[string]string) error {
	return onOwnThread(func() error {
		// The lab's /proc is writable even where a container's is not.
		if err := h.lab.wire.enter(h.netns); err != nil {
			return err
		}
		for key, value := range settings {
			if err := os.WriteFile("/proc/sys/net/"+key, []byte(value), 0); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
		return nil
	})
}

// Do runs f in the host's network. Sockets that f opens stay there, whoever uses them afterwards;
// goroutines that it starts are outside.
func (h *Host) Do(f func() error) error {
	return onOwnThread(func() error {
		if err := enterNetwork(h.netns); err != nil {
			return fmt.Errorf("entering host %s: %w", h.Name, err)
		}
		return f()
	})
}

// ListenUDP opens a socket on the host, at an address such as "0.0.0.0:0".
func (h *Host) ListenUDP(address string) (conn *net.UDPConn, err error) {
	at, err := literal(address)
	if err != nil {
		return nil, err
	}
	err = h.Do(func() (err error) {
		conn, err = net.ListenUDP("udp"+family(at), net.UDPAddrFromAddrPort(at))
		return err
	})
	return conn, err
}

// ListenTCP listens on the host.
func (h *Host) ListenTCP(address string) (l net.Listener, err error) {
	at, err := literal(address)
	if err != nil {
		return nil, err
	}
	err = h.Do(func() (err error) {
		l, err = net.Listen("tcp"+family(at), at.String())
		return err
	})
	return l, err
}

// DialTCP connects from the host.
func (h *Host) DialTCP(ctx context.Context, address string) (conn net.Conn, err error) {
	to, err := literal(address)
	if err != nil {
		return nil, err
	}
	err = h.Do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp"+family(to), to.String())
		return err
	})
	return conn, err
}

// literal refuses names: package net would look them up on other threads, outside the lab.
func literal(address string) (netip.AddrPort, error) {
	if strings.HasPrefix(address, ":") {
		address = "0.0.0.0" + address
	}
	return netip.ParseAddrPort(address)
}

func family(a netip.AddrPort) string {
	if a.Addr().Is4() {
		return "4"
	}
	return "6"
}

// A Process is a program running in a lab.
type Process struct {
	os   *os.Process
	done chan struct{}
	err  error
}

// Start starts cmd on the host. The lab cannot end until its processes are reaped, so it calls
// cmd.Wait itself: use the Process to wait, and set cmd.Stdout instead of calling cmd.StdoutPipe.
func (h *Host) Start(cmd *exec.Cmd) (*Process, error) {
	h.lab.life.RLock()
	defer h.lab.life.RUnlock()
	if h.lab.closed {
		return nil, errClosed
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	h.prepare(cmd)
	p, started := &Process{done: make(chan struct{})}, make(chan error)
	go func() {
		defer close(p.done)
		p.err = onOwnThread(func() error {
			err := h.lab.wire.enter(h.netns)
			if err == nil {
				err = os.Chdir(dir) // of this thread alone, which entering sent to the root
			}
			if err == nil {
				err = cmd.Start()
			}
			if started <- err; err != nil {
				return err
			}
			return cmd.Wait()
		})
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s on %s: %w", cmd.Path, h.Name, err)
	}
	p.os = cmd.Process
	return p, nil
}

// Pid returns the process's ID outside the lab.
func (p *Process) Pid() int { return p.os.Pid }

// Signal sends the program a signal.
func (p *Process) Signal(s os.Signal) error { return p.os.Signal(s) }

// Kill ends the program at once.
func (p *Process) Kill() error { return p.os.Kill() }

// Done is closed when the program has ended and its output is written.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done and returns what cmd.Wait did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Run runs a short command to its end and returns its standard output.
func (h *Host) Run(name string, args ...string) (string, error) { return h.run("", nil, name, args...) }

func (h *Host) run(input string, peers []*Host, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), runTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(input), &stdout, &stderr, runTimeout
	for _, peer := range peers {
		cmd.ExtraFiles = append(cmd.ExtraFiles, peer.netns)
	}
	p, err := h.Start(cmd)
	if err != nil {
		return "", err
	}
	if err := p.Wait(); err != nil {
		return stdout.String(), fmt.Errorf("%s on %s: %w: %s", strings.Join(cmd.Args, " "), h.Name, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

// ip runs commands of ip(8), in which peerPath(i) names the network of peers[i].
func (h *Host) ip(peers []*Host, commands ...string) error {
	_, err := h.run(strings.Join(commands, "\n")+"\n", peers, "ip", "-batch", "-")
	return err
}

func peerPath(i int) string { return fmt.Sprintf("/proc/self/fd/%d", 3+i) }

func (h *Host) nft(rules string) error {
	_, err := h.run(rules+"\n", nil, "nft", "-f", "-")
	return err
}
