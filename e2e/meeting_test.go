package e2e

import (
	"errors"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
	"github.com/muster/muster/server/servertest"
)

// meetByID seats three players behind kernel NATs, who have only the host's generated ID and these flags.
func (l lab) meetByID(ticks int, flags ...string) []*player {
	l.t.Helper()
	var players []*player
	for i, kind := range []natlab.Kind{natlab.Linux, natlab.PortRestricted, natlab.Linux} {
		command := []string{"host", "--players", "3", "--ticks", strconv.Itoa(ticks)}
		if i > 0 {
			id := players[0].awaitWhere("hosting", func(e event) bool { return e.Internet }).ID
			command = []string{"join", strings.ToUpper(strings.ReplaceAll(id, "-", " "))}
		}
		site := l.home("home"+strconv.Itoa(i), kind)
		players = append(players, l.muster(site.Hosts[0], site.Name, slices.Concat(command, flags, []string{"--stun", serverSTUN})...))
	}
	return players
}

// tracker starts WebTorrent's own behind TLS, and returns a lab whose players trust its certificate.
func (l lab) tracker() (trusting lab, url string, tracker *natlab.Process) {
	l.t.Helper()
	certificate, err := servertest.SelfSigned(natlab.ServerIP)
	check(l.t, err)
	cert, key, err := servertest.WritePEM(certificate, l.t.TempDir())
	check(l.t, err)
	if url, tracker, err = l.Tracker("..", 443, cert, key); errors.Is(err, natlab.ErrNoTracker) {
		l.t.Skip(err)
	}
	check(l.t, err)
	l.env = []string{"SSL_CERT_FILE=" + cert}
	return l, url, tracker
}

func TestPlayersMeetByIDThroughARealTrackerOverTLS(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.coturn()
	trusting, url, tracker := l.tracker()
	players := trusting.meetByID(90, "--tracker", url)
	wary := l.muster(l.home("wary", natlab.Linux).Hosts[0], "Eve", "join", players[0].await("hosting").ID, "--stun", serverSTUN, "--tracker", url)
	if message := wary.await("error").Message; !strings.Contains(message, "certificate") {
		t.Errorf("a player who does not trust the certificate is told %q", message)
	}
	players[2].await("started")
	check(t, tracker.Kill())
	finish(t, 90, players...)
}

func TestGuestsMeetByIDThroughAProxyOrNAT64(t *testing.T) {
	t.Parallel()
	l, url, _ := newLab(t).tracker()
	l.coturn()
	flags := []string{"--stun", serverSTUN, "--tracker", url}
	host := l.muster(l.home("home", natlab.Linux).Hosts[0], "Ada", append(flags, "host", "--players", "2", "--ticks", "30")...)
	id := host.awaitWhere("hosting", func(e event) bool { return e.Internet }).ID
	// With no relay this guest can have no link, but being refused shows that signals went both ways.
	locked := l.muster(l.home("locked", natlab.Linux).Hosts[0], "Cy", append(flags, "host", "--password", "sesame")...)
	proxied := l.muster(l.confined(natlab.ProxyOnly), "Dee", append(flags, "join", locked.awaitWhere("hosting", func(e event) bool { return e.Internet }).ID)...)
	if message := proxied.await("error").Message; !strings.Contains(message, "has a password") {
		t.Errorf("the guest behind a proxy is told %q", message)
	}
	finish(t, 30, host, l.muster(l.confined(natlab.IPv6Only), "Bob", append(flags, "join", id)...))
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
	finish(t, 30, l.meetByID(30, "--tracker", "none", "--dht-node", addrs[0]+":6881")...)
}
