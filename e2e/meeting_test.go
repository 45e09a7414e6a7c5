package e2e

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
	"github.com/muster/muster/server/servertest"
)

// meetByID seats three players behind kernel NATs, who have only the host's generated ID and these flags.
func (l lab) meetByID(ticks int, env []string, flags ...string) []*player {
	l.t.Helper()
	var players []*player
	for i, kind := range []natlab.Kind{natlab.Linux, natlab.PortRestricted, natlab.Linux} {
		command := []string{"host", "--players", "3", "--ticks", strconv.Itoa(ticks)}
		if i > 0 {
			id := players[0].awaitWhere("hosting", func(e event) bool { return e.Internet }).ID
			command = []string{"join", strings.ToUpper(strings.ReplaceAll(id, "-", " "))}
		}
		site := l.home("home"+strconv.Itoa(i), kind)
		cmd := exec.Command(program("muster"), slices.Concat(command, flags, []string{"--stun", serverSTUN, "--json", "--name", site.Name, "--home", l.t.TempDir()})...)
		cmd.Env = append(os.Environ(), env...)
		players = append(players, &player{process: l.startCommand(site.Hosts[0], site.Name, cmd), lab: l})
	}
	return players
}

func TestPlayersMeetByIDThroughARealTrackerOverTLS(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.coturn()
	certificate, err := servertest.SelfSigned(natlab.ServerIP)
	check(t, err)
	cert, key, err := servertest.WritePEM(certificate, t.TempDir())
	check(t, err)
	url, tracker, err := l.Tracker("..", 443, cert, key)
	if errors.Is(err, natlab.ErrNoTracker) {
		t.Skip(err)
	}
	check(t, err)

	players := l.meetByID(90, []string{"SSL_CERT_FILE=" + cert}, "--tracker", url)
	wary := l.muster(l.home("wary", natlab.Linux).Hosts[0], "Eve", "join", players[0].await("hosting").ID, "--stun", serverSTUN, "--tracker", url)
	if message := wary.await("error").Message; !strings.Contains(message, "certificate") {
		t.Errorf("a player who does not trust the certificate is told %q", message)
	}
	players[2].await("started")
	check(t, tracker.Kill())
	finish(t, 90, players...)
}

func TestPlayersMeetByIDThroughRealDHTNodes(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3" // Debian's own, which has its libtorrent
	l := newLab(t)
	if exec.Command(python, "-c", "import libtorrent").Run() != nil {
		t.Skip("python3-libtorrent is not installed; make test installs it")
	}
	l.coturn()
	machine := l.site("dht", natlab.SiteOptions{Kind: natlab.Public}).Hosts[0]
	addrs := []string{machine.IP.String()}
	for addr := machine.IP.Next(); len(addrs) < 12; addr = addr.Next() {
		_, err := machine.Run("ip", "addr", "add", addr.String()+"/32", "dev", "eth0")
		check(t, err)
		addrs = append(addrs, addr.String())
	}
	l.start(machine, "libtorrent", python, append([]string{"-B", "testdata/dht.py"}, addrs...)...).prints("ready")
	finish(t, 30, l.meetByID(30, nil, "--tracker", "none", "--dht-node", addrs[0]+":6881")...)
}
