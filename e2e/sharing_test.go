package e2e

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

// games is where Debian installs them, off root's PATH.
const games = "/usr/games/"

const doomOptions = "-iwad freedoom1.wad -nodes 2 -nosound -nogui -nodraw -warp 1 1"

// OpenTTD 13 marks a connection as resolving after starting the thread that resolves it. If that thread
// finishes first, the game never connects. With no room for a thread's stack, it resolves in line.
var openTTDWrapper = []string{"prlimit", "--stack=4294967296", "--as=3221225472"}

// A party is a sharer, and guests who have accepted all it shares, each behind a NAT of its own.
type party struct {
	lab
	sharer *player
	guests []*player
}

func newParty(t *testing.T, kind natlab.Kind, path string, guests int, shares ...string) party {
	p := party{lab: newLab(t)}
	p.musterd()
	args := []string{"host", "--server", serverURL}
	for _, share := range shares {
		args = append(args, "--share", share)
	}
	p.sharer = p.muster(p.home("Ada", kind).Hosts[0], "Ada", args...)
	for _, name := range []string{"Bob", "Cy"}[:guests] {
		host := p.home(name, kind).Hosts[0]
		p.guests = append(p.guests, p.muster(host, name, "join", p.sharer.await("hosting").ID, "--server", serverURL, "--accept-shares"))
	}
	for _, guest := range p.guests {
		guest.links("Ada", path)
	}
	return p
}

// address returns what a guest is told to give its game.
func (p *player) address(protocol string, port int) string {
	p.t.Helper()
	return p.awaitWhere("sharing", func(e event) bool { return e.Protocol == protocol && e.Port == port }).Local
}

// game runs one with no display and a scratch home folder, which holds the given files.
func (l lab) game(on *player, command string, files map[string]string) *process {
	l.t.Helper()
	home := l.t.TempDir()
	for name, content := range files {
		check(l.t, os.WriteFile(filepath.Join(home, name), []byte(content), 0o600))
	}
	argv := strings.Fields("stdbuf -oL " + games + command)
	if strings.HasPrefix(command, "openttd -v") { // the client; the server needs its threads
		argv = slices.Concat(openTTDWrapper, argv)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "SDL_VIDEODRIVER=dummy", "SDL_AUDIODRIVER=dummy"}
	return l.startCommand(on.host, on.name+"'s "+command, cmd)
}

func TestRealGamesPlayThroughShares(t *testing.T) {
	t.Parallel()
	needs(t, games+"chocolate-doom", games+"openttd")
	for path, kind := range map[string]natlab.Kind{"direct": natlab.PortRestricted, "server-relay": natlab.Symmetric} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			p := newParty(t, kind, path, 2, "udp:2342", "tcp:3979")
			p.playDoom()
			p.playOpenTTD()
		})
	}
}

// playDoom has one client join by address, and one by searching its LAN.
func (p party) playDoom() {
	server := p.game(p.sharer, "chocolate-server -privateserver -port 2342", nil)
	defer server.kill()
	p.sharer.until("Doom's server listening", func() bool {
		out, _ := p.sharer.host.Run("ss", "-Hlun", "sport", "=", ":2342")
		return out != ""
	})
	const client = "chocolate-doom " + doomOptions + " "
	byAddress := p.game(p.guests[0], client+"-connect "+p.guests[0].address("udp", 2342), nil)
	defer byAddress.kill()
	p.guests[1].address("udp", 2342)
	bySearch := p.game(p.guests[1], client+"-autojoin", nil)
	defer bySearch.kill()
	byAddress.prints(" of 2 (2 nodes)")
	bySearch.prints(" of 2 (2 nodes)")
}

func (p party) playOpenTTD() {
	files := map[string]string{
		"openttd.cfg": "[network]\nserver_game_type = local\nuse_relay_service = never\n[version]\nini_version = 2\n",
		"private.cfg": "[network]\nclient_name = Bob\n",
	}
	server := p.game(p.sharer, "openttd -D 127.0.0.1:3979 -c ./openttd.cfg -x", files)
	server.prints("Map generated")
	p.game(p.guests[0], "openttd -v null:ticks=100000000 -s null -m null -c ./openttd.cfg -x -n "+p.guests[0].address("tcp", 3979), files)
	server.prints("joined as")
	server.prints("has joined the game") // which it says once the client has loaded the map
}

func TestAnnouncedWorldIsListedOnTheGuestsComputerAlone(t *testing.T) {
	t.Parallel()
	p := newParty(t, natlab.PortRestricted, "direct", 1, "tcp:41000", "udp:2342")
	guest, group := p.guests[0], net.UDPAddrFromAddrPort(netip.MustParseAddrPort("224.0.2.60:4445"))
	guest.address("udp", 2342)
	want := fmt.Sprintf("[MOTD]World[/MOTD][AD]%d[/AD]", netip.MustParseAddrPort(guest.address("tcp", 41000)).Port())

	var list *net.UDPConn
	check(t, guest.host.Do(func() (err error) {
		list, err = net.ListenMulticastUDP("udp4", nil, group)
		return err
	}))
	defer list.Close()
	world, err := p.sharer.host.ListenUDP("0.0.0.0:0")
	check(t, err)
	defer world.Close()
	guest.until("an announcement", func() bool {
		_, _ = world.WriteTo([]byte("[MOTD]World[/MOTD][AD]41000[/AD]"), group)
		_ = list.SetReadDeadline(time.Now().Add(500 * time.Millisecond))
		buf := make([]byte, 100)
		n, from, err := list.ReadFromUDP(buf)
		if err == nil && (string(buf[:n]) != want || !from.IP.IsLoopback()) {
			t.Errorf("heard %q from %v", buf[:n], from)
		}
		return err == nil
	})

	sockets, err := guest.host.Run("ss", "-Hlntu", "sport = :41000 or sport = :2342")
	check(t, err)
	var bound []string
	for line := range strings.Lines(sockets) {
		bound = append(bound, strings.Fields(line)[4])
	}
	slices.Sort(bound)
	if got := strings.Join(bound, " "); got != "127.0.0.1:2342 127.0.0.1:41000 127.0.1.1:2342 127.0.1.1:41000 192.168.1.255:2342 255.255.255.255:2342 [::1]:2342 [::1]:41000" {
		t.Errorf("the guest listens on %s", got)
	}
}

func TestFiveLobbiesOnOneLANShareOnePortAndOneHasTwentyMembers(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	free, err := l.LAN("party", 20+4*2)
	check(t, err)
	lobbyOf := map[*player]string{}
	for i, size := range []int{20, 2, 2, 2, 2} {
		id, hosts := fmt.Sprint("table-", i), free[:size]
		free = free[size:]
		game, err := hosts[0].ListenTCP("127.0.0.1:7777")
		check(t, err)
		defer game.Close()
		go func() {
			for conn, err := game.Accept(); err == nil; conn, err = game.Accept() {
				fmt.Fprint(conn, id)
				conn.Close()
			}
		}()
		l.muster(hosts[0], id, "host", "--lan", "--id", id, "--seats", "20", "--share", "terraria").await("hosting")
		for _, host := range hosts[1:] {
			lobbyOf[l.muster(host, host.Name, "join", id, "--lan", "--accept-shares", "--timeout", "1m")] = id
		}
	}
	for guest, id := range lobbyOf {
		conn, err := guest.host.DialTCP(t.Context(), guest.address("tcp", 7777))
		check(t, err)
		check(t, conn.SetDeadline(time.Now().Add(patience)))
		if said, err := io.ReadAll(conn); string(said) != id {
			t.Errorf("a guest of %s reached %q: %v", id, said, err)
		}
		conn.Close()
	}
}
