//go:build games

package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/app/share"
	"github.com/muster/muster/internal/lab/natlab"
)

// A realGame is how to run a game's own server and clients, and how to tell that they have met.
type realGame struct {
	preset, program, server string
	guests                  int
	display, unprivileged   bool
	files                   map[string]string // in every home folder
	// The server prints ready when it listens, joined for each guest, and then once play is under way.
	ready, joined, then string
	clientsPrint        string
	byAddress, bySearch func(guest)
}

// A computer runs a game's programs in a lab.
type computer struct {
	realGame
	lab     lab
	on      *natlab.Host
	wrapper []string
}

// A guest is a computer whose Muster has accepted the share.
type guest struct {
	*player
	computer
	server    netip.AddrPort
	clients   *[]*process
	screen    *process
	hasJoined func() bool
}

var guestNames = []string{"Bob", "Cy", "Dee", "Eve", "Flo"}

func (game realGame) play(t *testing.T) {
	l := newLab(t)
	l.musterd()
	ada := computer{realGame: game, lab: l, on: l.home("Ada", natlab.PortRestricted).Hosts[0]}
	server := ada.run(strings.Fields(game.server))
	server.prints(game.ready)
	sharer := l.muster(ada.on, "Ada", "host", "--server", serverURL, "--share", "program:"+game.program)
	presets, err := share.LoadPresets("")
	check(t, err)
	if name := sharer.await("sharing").Name; name != presets.ByID(game.preset).Name && (game.preset != "" || name != game.program) {
		t.Errorf("it is shared as %q", name)
	}
	said := func(text string) int { return strings.Count(server.stdout.String()+server.stderr.String(), text) }
	before := said(game.joined)

	var clients []*process
	kinds := []natlab.Kind{natlab.PortRestricted, natlab.Linux, natlab.Symmetric, natlab.FullCone, natlab.UDPBlocked}
	for i, name := range guestNames[:game.guests] {
		g := guest{computer: computer{realGame: game, lab: l, on: l.home(name, kinds[i]).Hosts[0]}, clients: &clients}
		g.player = l.muster(g.on, name, "join", sharer.await("hosting").ID, "--server", serverURL, "--accept-shares")
		g.server = netip.MustParseAddrPort(g.await("sharing").Local)
		g.hasJoined = func() bool { return game.joined == "" || said(game.joined) > before+i }
		if game.display {
			g.screen = g.openDisplay()
		}
		if i == 1 && game.bySearch != nil {
			game.bySearch(g)
		} else {
			game.byAddress(g)
		}
		server.until(name+" in the game", g.hasJoined)
	}
	server.prints(game.then)
	for _, client := range clients {
		client.prints(game.clientsPrint)
	}
	// Everyone is still there a while later.
	time.Sleep(5 * time.Second)
	connected := map[string]bool{}
	for _, e := range sharer.events("share_use") {
		connected[e.Name] = e.Connected
	}
	for i, name := range guestNames[:game.guests] {
		select {
		case <-clients[i].Done():
			t.Errorf("%s's game has ended: %v", name, clients[i].Wait())
		default:
			if !connected[name] && game.preset != "dosbox" { // which is silent until a DOS game runs
				t.Errorf("%s is no longer connected", name)
			}
		}
	}
}

// run starts a program with a scratch home folder.
func (c computer) run(argv []string) *process {
	t := c.lab.t
	home, err := os.MkdirTemp("", "muster-game") // t.TempDir is closed to other users.
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	for name, content := range c.files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(home, name), []byte(content), 0o600))
	}
	if !filepath.IsAbs(argv[0]) {
		if _, err := os.Stat(games + argv[0]); err == nil {
			argv[0] = games + argv[0]
		}
	}
	name, command := filepath.Base(argv[0]), slices.Concat(c.wrapper, []string{"stdbuf", "-oL"}, argv)
	if c.unprivileged {
		const nobody = 65534
		check(t, os.Chown(home, nobody, nobody))
		command = slices.Concat([]string{"setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups"}, command)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "SDL_AUDIODRIVER=dummy", "DISPLAY=:1", "LP_NUM_THREADS=1"}
	if !c.display {
		cmd.Env = append(cmd.Env, "SDL_VIDEODRIVER=dummy")
	}
	return c.lab.startCommand(c.on, c.on.Name+"'s "+name, cmd)
}

func (g guest) start(command string) *process { return g.client(strings.Fields(command)) }

func (g guest) client(argv []string) *process {
	*g.clients = append(*g.clients, g.run(argv))
	if g.screen != nil {
		g.t.Cleanup(g.screen.kill) // first, so that its picture still shows the game
	}
	return (*g.clients)[len(*g.clients)-1]
}

// launch starts the game as Muster would, with more options.
func (g guest) launch(more string) {
	presets, _ := share.LoadPresets("")
	cmd, err := share.Launcher{}.Command(presets.ByID(g.preset), share.Share{Accepted: true, Ports: []share.SharedPort{{Local: g.server}}})
	check(g.t, err)
	g.client(append(cmd.Args, strings.Fields(more)...))
}

// openDisplay starts an X server that only this host can reach. With -artifacts, a failure leaves a picture of it.
func (g guest) openDisplay() *process {
	screen := g.computer.lab.start(g.on, "Xvfb", "Xvfb", ":1", "-nolisten", "unix", "-nolock", "-noreset", "-screen", "0", "640x480x24", "-fbdir", g.pictures())
	g.until("a display", func() bool { return g.xdotool("getmouselocation") == nil })
	return screen
}

func (g guest) pictures() string {
	dir := filepath.Join(g.t.ArtifactDir(), g.name)
	check(g.t, os.MkdirAll(dir, 0o700))
	return dir
}

func (g guest) xdotool(script string) error {
	_, err := g.on.Run("timeout", append([]string{fmt.Sprint(patience.Seconds()), "env", "DISPLAY=:1", "xdotool"}, strings.Fields(script)...)...)
	return err
}

func (g guest) input(script string) { check(g.t, g.xdotool(script)) }

// keys presses them at a person's pace. "sleep N" among them waits.
func (g guest) keys(keys string) {
	for words := strings.Fields(keys); len(words) > 0; words = words[1:] {
		if words[0] == "sleep" {
			words = words[1:]
			g.input("sleep " + words[0])
		} else {
			g.input("key " + words[0] + " sleep 1")
		}
	}
}

// untilJoined repeats what has no effect until the game has drawn its list.
func (g guest) untilJoined(script string) {
	g.until("joining from the list", func() bool { return g.hasJoined() || g.xdotool(script) != nil })
}
