package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
)

// fetch returns the status and body of a GET from the server's own machine, or 0 if nothing answers.
func (l lab) fetch(url string) (int, string) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, to string) (net.Conn, error) { return l.Server.DialTCP(ctx, to) },
	}}
	response, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestGameIsJoinableAcrossInstancesAndTheirRestarts(t *testing.T) {
	t.Parallel()
	needs(t, "redis-server")
	l := newLab(t)
	startStore := func() *process {
		p := l.start(l.Server, "store", "redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", t.TempDir())
		l.awaitTCP(l.Server, "127.0.0.1:6379")
		return p
	}
	startInstance := func(ip string) *process {
		p := l.start(l.Server, "musterd at "+ip, program("musterd"),
			"--http", ip+":8080", "--public-ip", ip, "--store", "redis://127.0.0.1:6379", "--home", t.TempDir())
		p.prints("listening")
		return p
	}
	const otherURL = "http://" + natlab.ServerIP2 + ":8080"
	store, hosts, guests := startStore(), startInstance(natlab.ServerIP), startInstance(natlab.ServerIP2)
	host := l.muster(l.home("host", natlab.PortRestricted).Hosts[0], "host", "host", "--server", serverURL, "--id", "friday", "--public")
	host.await("hosting")
	joins := 0
	joinable := func() {
		t.Helper()
		host.until("its game being listed, and its inbox open", func() bool {
			_, list := l.fetch(otherURL + "/v1/games")
			_, metrics := l.fetch(serverURL + "/metrics")
			return strings.Contains(list, "friday") && strings.Contains(metrics, "\nmusterd_inboxes 1\n")
		})
		joins++
		name := fmt.Sprint("guest", joins)
		guest := l.muster(l.home(name, natlab.PortRestricted).Hosts[0], name, "join", "friday", "--server", otherURL)
		guest.await("joined")
		guest.links("host", "direct")
		guest.kill()
	}
	joinable()

	hosts.kill()
	startInstance(natlab.ServerIP)
	joinable()

	guests.kill()
	startInstance(natlab.ServerIP2)
	joinable()

	store.kill()
	if status, body := l.fetch(otherURL + "/v1/lookup?app=a&id=friday"); status != http.StatusServiceUnavailable {
		t.Errorf("with the store down a look-up gets %d %s, want 503", status, body)
	}
	startStore()
	joinable()
}

// relayedPair links two players who have no way to each other but a TURN server.
func (l lab) relayedPair(hostArgs ...string) (host, guest *player) {
	host = l.muster(l.home("host", natlab.UDPBlocked).Hosts[0], "host", append([]string{"host", "--server", serverURL, "--id", "friday"}, hostArgs...)...)
	host.await("hosting")
	guest = l.muster(l.home("guest", natlab.Symmetric).Hosts[0], "guest", "join", "friday", "--server", serverURL)
	guest.links("host", "server-relay")
	return host, guest
}

func TestRelayedMatchOutlivesARestartOfMusterd(t *testing.T) {
	t.Parallel()
	l, home := newLab(t), t.TempDir()
	server := l.musterd("--home", home)
	host, guest := l.relayedPair("--players", "2", "--ticks", "120")
	guest.await("started")
	server.kill()
	l.musterd("--home", home)
	finish(t, 120, host, guest)
}

func TestCoturnRelaysBySharedSecret(t *testing.T) {
	t.Parallel()
	needs(t, "turnserver")
	const secret = "shared with the fleet"
	l := newLab(t)
	relay := natlab.ServerIP2 + ":4478"
	l.start(l.Server, "coturn", "turnserver", "-n", "-L", natlab.ServerIP2, "-p", "4478", "-m", "1", "-r", "fleet", "--use-auth-secret",
		"--static-auth-secret", secret, "--no-cli", "--no-tls", "--no-dtls", "-l", "stdout", "--pidfile", "", "-b", ":memory:")
	l.awaitTCP(l.Server, relay)
	l.musterd("--no-relay", "--secret", secret, "--offer-turn", "turn:"+relay+"?transport=udp,turn:"+relay+"?transport=tcp")
	l.relayedPair()
}
