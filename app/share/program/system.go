package program

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"
)

// System is the operating system's table.
type System struct{}

// Sockets implements Table.
func (System) Sockets(pid int32) ([]Socket, error) {
	var all []net.ConnectionStat
	var err error
	if runtime.GOOS == "windows" { // where the library has only this form, which takes 0 for all
		all, err = net.ConnectionsPidWithContext(context.Background(), "inet", pid)
	} else if pid == 0 {
		all, err = net.ConnectionsWithoutUidsWithContext(context.Background(), "inet")
	} else {
		all, err = net.ConnectionsPidWithoutUidsWithContext(context.Background(), "inet", pid)
	}
	if err != nil {
		return nil, fmt.Errorf("list this computer's open ports: %w", err)
	}
	var sockets []Socket
	for _, c := range all {
		addr, err := netip.ParseAddr(c.Laddr.IP)
		if err != nil { // macOS writes "*".
			if addr = netip.IPv6Unspecified(); c.Family == syscall.AF_INET {
				addr = netip.IPv4Unspecified()
			}
		}
		s := Socket{PID: c.Pid, UDP: c.Type == syscall.SOCK_DGRAM, Addr: netip.AddrPortFrom(addr.Unmap(), uint16(c.Laddr.Port))}
		if peer, err := netip.ParseAddr(c.Raddr.IP); err == nil && s.UDP && c.Raddr.Port != 0 {
			s.Peer = netip.AddrPortFrom(peer.Unmap(), uint16(c.Raddr.Port))
		}
		if c.Laddr.Port != 0 && (addr.Is4() || !addr.IsLinkLocalUnicast()) && (s.UDP || c.Status == "LISTEN") {
			sockets = append(sockets, s)
		}
	}
	slices.SortStableFunc(sockets, func(a, b Socket) int {
		return cmp.Or(cmp.Compare(a.Addr.Port(), b.Addr.Port()), a.Addr.Compare(b.Addr))
	})
	return sockets, nil
}

// Process implements Table.
func (System) Process(pid int32) (Process, error) {
	p, source := Process{PID: pid}, &process.Process{Pid: pid}
	var err error
	if p.Path, err = source.Exe(); err != nil {
		return p, err
	}
	p.Path = strings.TrimSuffix(p.Path, " (deleted)") // as Linux marks a program that was updated while it ran
	p.Args, _ = source.CmdlineSlice()
	p.Dir, _ = source.Cwd()
	if uids, err := source.Uids(); err == nil && len(uids) > 0 {
		p.User = strconv.Itoa(int(uids[0]))
	} else { // Windows has names alone.
		p.User, _ = source.Username()
	}
	// Programs rename themselves, so the executable's name is the steady one. Under Wine it is Wine's.
	if p.Name = p.Path; strings.HasPrefix(base(p.Path), "wine") {
		p.Name, err = source.Name()
	}
	return p, err
}

// PIDs implements Table.
func (System) PIDs() ([]int32, error) { return process.Pids() }
