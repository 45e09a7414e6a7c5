package share_test

import (
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/app/share/program"
	"github.com/muster/muster/internal/lab/meshtest"
	"github.com/muster/muster/internal/netio"
)

// processes is a simulated computer's table.
type processes struct {
	mu      sync.Mutex
	all     map[int32]program.Process
	sockets []program.Socket
	closers map[program.Socket]io.Closer
	last    int32
}

func newProcesses() *processes {
	self := int32(os.Getpid())
	return &processes{
		all: map[int32]program.Process{self: {PID: self, Name: "muster", Path: "/bin/muster"}}, closers: map[program.Socket]io.Closer{}, last: self,
	}
}

func (ps *processes) Sockets(pid int32) ([]program.Socket, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(ps.sockets), func(s program.Socket) bool { return pid != 0 && s.PID != pid }), nil
}

func (ps *processes) Process(pid int32) (program.Process, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p, ok := ps.all[pid]; ok {
		return p, nil
	}
	return program.Process{}, os.ErrNotExist
}

func (ps *processes) PIDs() ([]int32, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return slices.Sorted(maps.Keys(ps.all)), nil
}

func (ps *processes) start(command string) int32 {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	args := strings.Fields(command)
	ps.last++
	ps.all[ps.last] = program.Process{PID: ps.last, Name: args[0], Path: args[0], Args: args}
	return ps.last
}

func (ps *processes) open(pid int32, udp bool, at string, socket io.Closer) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	s := program.Socket{PID: pid, UDP: udp, Addr: netip.MustParseAddrPort(at)}
	ps.sockets, ps.closers[s] = append(ps.sockets, s), socket
}

// close closes one of a process's ports, or for 0, ends the process.
func (ps *processes) close(pid int32, port uint16) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.sockets = slices.DeleteFunc(ps.sockets, func(s program.Socket) bool {
		return s.PID == pid && (port == 0 || s.Addr.Port() == port) && ps.closers[s].Close() == nil
	})
	if port == 0 {
		delete(ps.all, pid)
	}
}

func (m member) listens(pid int32, at string, handle func(netio.TCPConn)) {
	m.ps.open(pid, false, at, m.serveAt(netip.MustParseAddrPort(at), handle))
}

func (m member) binds(pid int32, at string) socket {
	s := m.udpAt(at)
	m.ps.open(pid, true, at, s)
	return s
}

func (m member) ports(id share.ID) string {
	settle()
	var ports []share.Port
	for _, p := range m.view(id).Ports {
		ports = append(ports, p.Port)
	}
	return fmt.Sprint(ports)
}

func TestShareFollowsItsProgramAndNoOther(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		ada, forbidden := m[0], func(netio.TCPConn) { t.Error("something other than the game was reached") }
		game, twin := ada.ps.start("/opt/java -cp lib -jar arena.jar"), ada.ps.start("/opt/java -cp lib -jar arena.jar")
		ada.listens(game, "0.0.0.0:7000", echo)
		ada.listens(game, "127.0.0.1:7100", forbidden)
		ada.listens(twin, "0.0.0.0:7200", forbidden)
		_, err := ada.try("program:arena")
		mentions(t, err, fmt.Sprintf("pid:%d, pid:%d", game, twin))
		id := ada.share(must(presets.Running(ada.ps))[0].Pick(nil))
		equal(t, "name", m[1].view(id).Name, "arena.jar")
		equal(t, "ports", m[1].ports(id), "[tcp:7000]")

		ada.binds(game, "0.0.0.0:7001")
		equal(t, "after opening one", m[1].ports(id), "[tcp:7000 udp:7001]")
		conn := m[1].dial(id)
		equal(t, "echo", echoes(conn), true)
		ada.ps.close(game, 7000)
		equal(t, "after closing one", m[1].ports(id), "[udp:7001]")
		equal(t, "a connection outlives its listener", echoes(conn), true)

		ada.listens(game, "0.0.0.0:7000", echo)
		client := m[1].udp(0)
		client.say("x", m[1].local(id))
		settle()
		ada.ps.close(game, 0)
		other := ada.ps.start("/opt/java -cp lib -jar bank.jar")
		ada.listens(other, "0.0.0.0:7000", forbidden)
		usurper := ada.binds(other, "0.0.0.0:7001")
		equal(t, "echo from the port's next owner", echoes(m[1].dial(id)), false)
		client.say("x", m[1].view(id).Ports[1].Local)
		equal(t, "datagram to the port's next owner", usurper.silent(), true)
		equal(t, "running", m[1].view(id).Running(), false)

		ada.listens(ada.ps.start("/opt/java -cp lib -jar arena.jar"), ada.host.Addr().String()+":7300", echo)
		equal(t, "after a restart", m[1].ports(id), "[tcp:7300]")
		equal(t, "echo after a restart", echoes(m[1].dial(id)), true)
	})
}

func TestOnlyTheFollowedProgramMayAnswer(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		ada, client := m[0], m[1].udp(0)
		game := ada.ps.start("/opt/quake")
		door := ada.binds(game, "0.0.0.0:26000")
		client.say("hello", m[1].local(ada.share("program:Quake")))
		_, player := door.hear()
		ada.binds(ada.ps.start("/opt/other"), "0.0.0.0:9000").say("not the game", player)
		own := ada.binds(game, "0.0.0.0:40000")
		own.say("welcome", player)
		client.say(client.hear())
		said, _ := own.hear()
		equal(t, "answer", said, "welcome")

		connected := ada.udpAt("127.0.0.1:40001")
		ada.ps.mu.Lock()
		ada.ps.sockets = append(ada.ps.sockets, program.Socket{PID: game, UDP: true, Addr: connected.LocalAddr(), Peer: player})
		ada.ps.mu.Unlock()
		ada.binds(game, "127.0.0.1:40002").say("from its console", player)
		connected.say("for you alone", player)
		client.say(client.hear())
		said, _ = connected.hear()
		equal(t, "answer from a connected socket", said, "for you alone")
	})
}

func TestRunningProgramsAreListedWithGamesFirstAndPrivatePortsAreSharedOnlyIfTicked(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		ada := m[0]
		ada.listens(ada.ps.start("/bin/backup"), "0.0.0.0:8000", echo)
		ada.listens(ada.ps.start("/bin/agent"), "127.0.0.1:8001", echo)
		ada.binds(ada.ps.start("/bin/browser"), "0.0.0.0:5353")
		ada.binds(ada.ps.start(`D:\steamapps\common\Zap.exe`), "0.0.0.0:9000")
		game := ada.ps.start("/bin/freeciv-server")
		ada.binds(game, "0.0.0.0:4555")
		ada.listens(game, "0.0.0.0:6000", echo)
		ada.listens(game, "127.0.0.1:6001", echo)
		running := must(presets.Running(ada.ps))
		var listed []string
		for _, r := range running {
			listed = append(listed, fmt.Sprint(r.Title, r.Ports, r.Private))
		}
		equal(t, "listed", strings.Join(listed, " "), "Freeciv[tcp:6000 udp:4555] [tcp:6001] Zap[udp:9000] [] backup[tcp:8000] [] agent[] [tcp:8001]")
		id := ada.share(running[0].Pick(running[0].Private))
		equal(t, "remembered", ada.view(id).Again, "program:freeciv-server, tcp:6001")
		equal(t, "ports", m[1].ports(id), "[tcp:6000 tcp:6001 udp:4555]")
		equal(t, "preset", m[1].view(id).Preset, "freeciv")
		for typed, want := range map[string]string{"program:nothing": "start it first", fmt.Sprint("pid:", os.Getpid()): "Muster itself"} {
			_, err := ada.try(typed)
			mentions(t, err, want)
		}
	})
}

func TestProgramCanBePickedBeforeItListens(t *testing.T) {
	play(t, 3, meshtest.Options{}, func(t *testing.T, _ *meshtest.Group, m []member) {
		game := m[0].ps.start("/opt/arena")
		id := m[0].share("program:arena")
		time.Sleep(time.Minute)
		m[0].listens(game, "[::]:7000", echo)
		settle()
		equal(t, "echo", echoes(m[1].dial(id)), true)
	})
}

func TestLaunchTakesOnlyTheLocalAddressFromAShare(t *testing.T) {
	file, self := filepath.Join(t.TempDir(), "paths.json"), must(os.Executable())
	game := share.Game{ID: "arena", Name: "Arena", Launch: share.Launch{Args: []string{"+connect", "{address}", "--at={host}/{port}"}}}
	offered := share.Share{Name: "--evil {port}", Accepted: true, Ports: []share.SharedPort{{Local: netip.MustParseAddrPort("127.0.0.1:7000")}}}
	launcher := share.Launcher{File: file}
	_, err := launcher.Command(game, offered)
	mentions(t, err, "--locate arena=FILE")
	mentions(t, launcher.Choose(game, filepath.Dir(file)), "not a program")
	equal(t, "choose", launcher.Choose(game, `"`+self+`"`), nil)
	cmd := must(launcher.Command(game, offered))
	equal(t, "command", strings.Join(cmd.Args, " "), self+" +connect 127.0.0.1:7000 --at=127.0.0.1/7000")

	equal(t, "write", os.WriteFile(file, []byte(`{"version": 2}`), 0o600), nil)
	mentions(t, launcher.Choose(game, self), "newer Muster")
}
