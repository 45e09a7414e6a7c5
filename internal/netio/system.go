package netio

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackpal/gateway"
)

// loopbackDialTime is ample for a program on the same computer to answer.
const loopbackDialTime = 200 * time.Millisecond

// system is the operating system's network.
type system struct{}

// bindArgs spells local for the net package, whose "udp" and "tcp" with no host are dual-stack.
func bindArgs(protocol string, local netip.AddrPort) (network, address string) {
	switch local = unmap(local); {
	case !local.Addr().IsValid():
		return protocol, ":" + strconv.Itoa(int(local.Port()))
	case local.Addr().Is4():
		return protocol + "4", local.String()
	default:
		return protocol + "6", local.String()
	}
}

func (system) ListenTCP(local netip.AddrPort) (net.Listener, error) {
	l, err := net.Listen(bindArgs("tcp", local))
	return l, classify(err)
}

func (system) DialTCP(ctx context.Context, to netip.AddrPort) (TCPConn, error) {
	conn, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, to)
	if errors.Is(classify(err), ErrNoRoute) {
		nat64.discover(ctx)
	}
	if six, ok := nat64.detour(to, classify(err)); ok {
		conn, err = new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, six)
	}
	if err != nil {
		return nil, classify(err)
	}
	return conn, nil
}

func (system) DialTCPFrom(ctx context.Context, from netip.Addr, to netip.AddrPort) (TCPConn, error) {
	conn, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPortFrom(from, 0), to)
	if err != nil {
		return nil, classify(err)
	}
	return conn, nil
}

// A connection would be noticed: games log it, and some give it a player's slot. So the test is whether
// the port can be bound, without listening on it.
func (s system) ServesTCP(at netip.AddrPort) bool {
	taken, known := bindClashes(syscall.SOCK_STREAM, at)
	if known {
		return taken
	}
	ctx, cancel := context.WithTimeout(context.Background(), loopbackDialTime)
	defer cancel()
	conn, err := s.DialTCP(ctx, at)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func (system) ServesUDP(at netip.AddrPort) bool {
	taken, known := bindClashes(syscall.SOCK_DGRAM, at)
	return taken || !known
}

func bindClashes(kind int, at netip.AddrPort) (taken, known bool) {
	family, p := syscall.AF_INET6, int(at.Port())
	addrs := []syscall.Sockaddr{&syscall.SockaddrInet6{Port: p, Addr: at.Addr().As16()}, &syscall.SockaddrInet6{Port: p}}
	if at.Addr().Is4() {
		family = syscall.AF_INET
		addrs = []syscall.Sockaddr{&syscall.SockaddrInet4{Port: p, Addr: at.Addr().As4()}, &syscall.SockaddrInet4{Port: p}}
	}
	if runtime.GOOS == "linux" { // Elsewhere a bind clashes only with one to the very same address.
		addrs = addrs[:1]
	}
	for _, a := range addrs {
		if err := classify(tryBind(family, kind, a)); errors.Is(err, ErrAddrInUse) {
			return true, true
		} else if errors.Is(err, os.ErrPermission) {
			return false, false
		}
	}
	return false, true
}

func (system) Interfaces() ([]Interface, error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("list the network interfaces: %w", err)
	}
	var up []Interface
	sources := []netip.Addr{sourceFor(wellKnown[0]), sourceFor(anySix)}
	for _, i := range all {
		if i.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := i.Addrs()
		if err != nil {
			continue // It was unplugged between the two calls.
		}
		found := Interface{
			Index: i.Index, Name: i.Name, Loopback: i.Flags&net.FlagLoopback != 0,
			Broadcast: i.Flags&net.FlagBroadcast != 0, Multicast: i.Flags&net.FlagMulticast != 0,
		}
		for _, a := range addrs {
			if p, err := netip.ParsePrefix(a.String()); err == nil {
				found.Addrs = append(found.Addrs, p)
				if slices.Contains(sources, p.Addr()) {
					found.Sources = append(found.Sources, p.Addr())
				}
			}
		}
		up = append(up, found)
	}
	return up, nil
}

func (system) LookupHost(ctx context.Context, name string) ([]netip.Addr, error) {
	nat64.discover(ctx)
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	var addrs []netip.Addr
	for _, a := range found {
		if a = nat64.original(a); !slices.Contains(addrs, a) {
			addrs = append(addrs, a)
		}
	}
	return addrs, err
}

func (system) Gateway() (netip.Addr, error) {
	ip, err := gateway.DiscoverGateway()
	if err != nil {
		return netip.Addr{}, classified{err, ErrNoRoute}
	}
	a, ok := netip.AddrFromSlice(ip.To4())
	if !ok || a.IsUnspecified() {
		return netip.Addr{}, ErrNoRoute
	}
	return a, nil
}

// classified is a system error that also matches one of this package's.
type classified struct{ cause, class error }

func (c classified) Error() string   { return c.cause.Error() }
func (c classified) Unwrap() []error { return []error{c.cause, c.class} }

func classify(err error) error {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	if class, ok := errnoClasses[errno]; ok {
		return classified{err, class}
	}
	return err
}

func isErrno(err error, among ...syscall.Errno) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(among, errno)
}
