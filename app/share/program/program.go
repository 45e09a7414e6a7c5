// Package program finds the programs on this computer that listen for players, and follows one as it opens
// and closes ports or is restarted. It only looks: it opens no socket, and knows nothing of sharing.
package program

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// A Socket is a TCP listener or a UDP socket.
type Socket struct {
	// PID is zero where the system hides the owner.
	PID  int32
	UDP  bool
	Addr netip.AddrPort
	// Peer is set for a UDP socket that hears only that address.
	Peer netip.AddrPort
}

// A Process is what the system says of a running program.
type Process struct {
	PID int32
	// Name is its own name for itself, and Path its executable.
	Name, Path string
	Args       []string
	Dir, User  string
}

// A Table is the system's list of processes and their sockets.
type Table interface {
	// Sockets returns those of one process, or for 0, those of all.
	Sockets(pid int32) ([]Socket, error)
	Process(pid int32) (Process, error)
	PIDs() ([]int32, error)
}

// A Program is a process and what it has open.
type Program struct {
	PID int32
	// Name is the executable's, or for Java, Python and the like, that of what they run.
	Name, Path string
	Sockets    []Socket

	// identity is the same after a restart, and differs for any other program.
	identity, user string
	command        string // what it was started as, perhaps through a link
}

// runtimes run programs that only their arguments tell apart.
var runtimes = []string{"java", "javaw", "python", "pythonw", "pypy", "node", "nodejs", "mono", "mono-sgen", "dotnet", "love", "perl", "ruby", "lua", "luajit"}

// valueFlags are the runtimes' options whose value is the next argument, and is not the program.
var valueFlags = []string{"-cp", "-classpath", "--class-path", "-p", "--module-path", "--add-modules", "--add-opens", "--add-exports", "-W", "-X", "-r"}

func base(file string) string {
	name := path.Base(strings.ReplaceAll(file, `\`, "/"))
	if ext := path.Ext(name); strings.EqualFold(ext, ".exe") {
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// script returns what a runtime was told to run, or "".
func (p Process) script() string {
	if !slices.Contains(runtimes, strings.TrimRight(strings.ToLower(base(p.Path)), "0123456789.")) {
		return ""
	}
	for i := 1; i < len(p.Args); i++ {
		if slices.Contains(valueFlags, p.Args[i]) {
			i++
		} else if !strings.HasPrefix(p.Args[i], "-") {
			return p.Args[i]
		}
	}
	return ""
}

func describe(p Process) Program {
	name, identity := base(p.Name), []string{p.User, p.Path, p.Name}
	if script := p.script(); script != "" {
		identity = append(identity, script, p.Dir)
		if flag := p.Args[slices.Index(p.Args[1:], script)]; flag != "-c" && flag != "-e" { // Code is no name, and may hold a secret.
			name = base(script)
		}
	}
	described := Program{PID: p.PID, Name: text.Title(name), Path: p.Path, identity: strings.Join(identity, "\x00"), user: p.User}
	if len(p.Args) > 0 {
		described.command = p.Args[0]
	}
	return described
}

// Is reports whether the program goes by that name, with or without an ending such as .exe or .jar.
func (p Program) Is(name string) bool {
	names := []string{p.Name, strings.TrimSuffix(p.Name, path.Ext(p.Name)), p.Path, p.command}
	return slices.ContainsFunc(names, func(own string) bool { return own != "" && text.Fold(base(own)) == text.Fold(base(name)) })
}

func look(t Table, pid int32, sockets []Socket) (Program, error) {
	process, err := t.Process(pid)
	p := describe(process)
	for _, s := range sockets {
		if s.PID == pid && s.listens() {
			p.Sockets = append(p.Sockets, s)
		}
	}
	return p, err
}

// listens leaves out the ports that many programs hold at once, for SSDP, WS-Discovery, mDNS and LLMNR.
func (s Socket) listens() bool {
	return !s.Peer.IsValid() && (!s.UDP || !slices.Contains([]uint16{1900, 3702, 5353, 5355}, s.Addr.Port()))
}

func owners(sockets []Socket) (pids []int32) {
	for _, s := range sockets {
		if s.PID != 0 && s.listens() {
			pids = append(pids, s.PID)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// survey describes those of pids that can be read, leaving out every copy of Muster.
func survey(t Table, pids []int32, sockets []Socket) (programs []Program, self Program) {
	self, _ = look(t, int32(os.Getpid()), nil)
	for _, pid := range pids {
		if p, err := look(t, pid, sockets); err == nil && p.identity != self.identity {
			programs = append(programs, p)
		}
	}
	return programs, self
}

// Listening returns this user's programs that have a port open, by name.
func Listening(t Table) ([]Program, error) {
	sockets, err := t.Sockets(0)
	if err != nil {
		return nil, err
	}
	programs, self := survey(t, owners(sockets), sockets)
	programs = slices.DeleteFunc(programs, func(p Program) bool { return p.user != self.user || len(p.Sockets) == 0 })
	slices.SortStableFunc(programs, func(a, b Program) int { return cmp.Compare(text.Fold(a.Name), text.Fold(b.Name)) })
	return programs, nil
}

// A Pick names a running program, by PID or else by name. The zero Pick names none.
type Pick struct {
	PID  int32
	Name string
}

// Find returns the program that was picked, which need not listen yet. A name must fit only one that does.
func Find(t Table, pick Pick) (Program, error) {
	sockets, err := t.Sockets(0)
	if err != nil {
		return Program{}, err
	}
	if pick.PID != 0 {
		if found, _ := survey(t, []int32{pick.PID}, sockets); len(found) == 1 {
			return found[0], nil
		}
		return Program{}, fmt.Errorf("process %d is not running, is another user's, or is Muster itself", pick.PID)
	}
	pids, err := t.PIDs()
	if err != nil {
		return Program{}, err
	}
	named, _ := survey(t, pids, sockets)
	named = slices.DeleteFunc(named, func(p Program) bool { return !p.Is(pick.Name) })
	if len(named) == 0 {
		return Program{}, fmt.Errorf("no program of yours called %q is running: start it first; `muster games --running` lists those that listen", text.Title(pick.Name))
	}
	listening := slices.DeleteFunc(slices.Clone(named), func(p Program) bool { return len(p.Sockets) == 0 })
	if len(listening) > 0 {
		named = listening
	}
	if len(listening) > 1 || slices.ContainsFunc(named, func(p Program) bool { return p.identity != named[0].identity }) {
		picks := make([]string, len(named))
		for i, p := range named {
			picks[i] = "pid:" + strconv.Itoa(int(p.PID))
		}
		return Program{}, fmt.Errorf("%d programs are called %q: choose one of %s", len(named), text.Title(pick.Name), strings.Join(picks, ", "))
	}
	return named[0], nil
}
