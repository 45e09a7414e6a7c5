package program

import (
	"net/netip"
	"slices"
	"time"
)

// surveyEvery is how often a follower reads the whole table although its program's sockets have not changed.
// That costs some tens of milliseconds on a busy desktop, and one process's sockets far less.
const surveyEvery = 10 * time.Second

// A Port is where a program can be reached and no other program can.
type Port struct {
	UDP  bool
	Addr netip.AddrPort
	// Private says that the program opened it to this computer alone.
	Private bool
}

// A Follower keeps track of one program. It is not safe for concurrent use.
type Follower struct {
	table    Table
	program  Program
	rivals   []int32 // the processes that listened while it did: a second copy is not a restart
	seen     []Socket
	surveyed time.Time
	ports    []Port
}

// Follow starts from a program that Find returned.
func Follow(t Table, p Program) *Follower {
	all, _ := t.Sockets(0)
	return &Follower{table: t, program: p, rivals: owners(all)}
}

// Ports returns what the program has open now. It has nothing while it is not running, or if the table cannot be read.
func (f *Follower) Ports() []Port {
	own, _ := f.table.Sockets(f.program.PID)
	own = slices.DeleteFunc(own, func(s Socket) bool { return !s.listens() })
	if len(own) > 0 && slices.Equal(own, f.seen) && time.Since(f.surveyed) < surveyEvery {
		return f.ports
	}
	all, err := f.table.Sockets(0)
	if f.seen, f.ports, f.surveyed = own, nil, time.Now(); err != nil {
		return nil
	}
	p, ok := f.same(f.program.PID, own)
	for _, pid := range owners(all) {
		if !ok && !slices.Contains(f.rivals, pid) {
			p, ok = f.same(pid, all)
		}
	}
	if ok {
		f.program, f.ports, f.rivals = p, exclusive(p.Sockets, all), owners(all)
	}
	return f.ports
}

// Talks reports whether the program has a UDP socket at that port for peer alone, as some servers have for each player.
func (f *Follower) Talks(port uint16, peer netip.AddrPort) bool {
	own, _ := f.table.Sockets(f.program.PID)
	return slices.ContainsFunc(own, func(s Socket) bool { return s.Addr.Port() == port && s.Peer == peer })
}

// same reports whether a process is the followed program, and listens.
func (f *Follower) same(pid int32, sockets []Socket) (Program, bool) {
	p, err := look(f.table, pid, sockets)
	return p, err == nil && p.identity == f.program.identity && len(p.Sockets) > 0
}

// exclusive leaves out what another program's socket could take instead.
func exclusive(own, all []Socket) (ports []Port) {
	for _, s := range own {
		contested := func(at netip.Addr) bool {
			return slices.ContainsFunc(all, func(other Socket) bool {
				a := other.Addr.Addr()
				mine := slices.ContainsFunc(own, func(o Socket) bool { return o.UDP == other.UDP && o.Addr == other.Addr })
				return !mine && other.listens() && other.UDP == s.UDP && other.Addr.Port() == s.Addr.Port() && (a == at || a.IsUnspecified() && a.Is4() == at.Is4())
			})
		}
		v4, v6 := netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()
		at := s.Addr.Addr()
		switch {
		case at == netip.IPv4Unspecified() && contested(v4), at == netip.IPv6Unspecified() && contested(v6):
			continue
		case at == netip.IPv6Unspecified() && contested(v4): // It may take IPv4 too, but there it has company.
			at = v6
		}
		ports = append(ports, Port{s.UDP, netip.AddrPortFrom(at, s.Addr.Port()), s.Addr.Addr().IsLoopback()})
	}
	return ports
}
