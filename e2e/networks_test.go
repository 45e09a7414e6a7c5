package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
	"github.com/muster/muster/server/servertest"
)

// confined makes a site of one of natlab.Confined, or skips the test if its programs are missing.
func (l lab) confined(kind natlab.Kind) *natlab.Host {
	l.t.Helper()
	s, err := l.Site(string(kind), natlab.SiteOptions{Kind: kind})
	if errors.Is(err, natlab.ErrUnavailable) {
		l.t.Skip(err)
	}
	check(l.t, err)
	return s.Hosts[0]
}

func TestIPv6OnlyGuestPlaysWithAnIPv4Host(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.musterd()
	host := l.muster(l.home("home", natlab.PortRestricted).Hosts[0], "Ada", "host", "--server", serverURL, "--players", "2", "--ticks", "60")
	phone := l.confined(natlab.IPv6Only)
	doctor := l.start(phone, "doctor", program("muster"), "doctor", "--server", natlab.ServerName+":8080", "--home", t.TempDir())
	guest := l.muster(phone, "Bob", "join", host.await("hosting").Invite)
	guest.links("Ada", "direct")
	finish(t, 60, host, guest)
	doctor.prints("NAT64")
}

// The address of a plain HTTP server cannot be tunnelled to, so this is the relay's stream and posts.
func TestGuestBehindAProxyPlaysThroughAServerWithoutTLS(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.musterd()
	host := l.muster(l.home("home", natlab.Linux).Hosts[0], "Ada", "host", "--server", serverURL, "--players", "2", "--ticks", "60")
	guest := l.muster(l.confined(natlab.ProxyOnly), "Bob", "join", host.await("hosting").Invite)
	guest.links("Ada", "server-relay")
	finish(t, 60, host, guest)
}

func TestInstancesWithOnePortRelayToEachOther(t *testing.T) {
	t.Parallel()
	needs(t, "redis-server")
	l := newLab(t)
	l.start(l.Server, "store", "redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", t.TempDir())
	l.awaitTCP(l.Server, "127.0.0.1:6379")
	for _, ip := range []string{natlab.ServerIP, natlab.ServerIP2} {
		l.start(l.Server, ip, program("musterd"), "--http", ip+":80", "--http-only", "--store", "redis://127.0.0.1:6379", "--home", t.TempDir()).prints("listening")
	}
	host := l.muster(l.home("home", natlab.Linux).Hosts[0], "Ada", "host", "--server", "http://"+natlab.ServerIP, "--id", "friday", "--players", "2", "--ticks", "60")
	host.await("hosting")
	guest := l.muster(l.confined(natlab.WebOnly), "Bob", "join", "friday", "--server", "http://"+natlab.ServerIP2)
	guest.links("Ada", "server-relay")
	finish(t, 60, host, guest)
	for _, ip := range []string{natlab.ServerIP, natlab.ServerIP2} {
		if _, metrics := l.fetch("http://" + ip + "/metrics"); !strings.Contains(metrics, `route="relay",status="101"`) {
			t.Errorf("nobody relayed at %s", ip)
		}
	}
}

// nginx serves HTTPS on port 443 before the given ports, which take requests in turn. It returns the file of
// its certificate.
func (l lab) nginx(location string, ports ...string) string {
	dir := l.t.TempDir()
	certificate, err := servertest.SelfSigned(natlab.ServerIP)
	check(l.t, err)
	certFile, _, err := servertest.WritePEM(certificate, dir)
	check(l.t, err)
	check(l.t, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, `daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off; client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c; uwsgi_temp_path d; scgi_temp_path e;
			upstream instances { server 127.0.0.1:%s; }
			server { listen 443 ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; %s }
		}`, strings.Join(ports, "; server 127.0.0.1:"), strings.Replace(location, "127.0.0.1:8080", "instances", 1)), 0o600))
	l.start(l.Server, "nginx", "nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	l.awaitTCP(l.Server, natlab.ServerIP+":443")
	return certFile
}

func TestMatchFinishesThroughNginxWithOnlyPort443Open(t *testing.T) {
	t.Parallel()
	needs(t, "nginx", "redis-server")
	manual, err := os.ReadFile("../docs/server.md")
	check(t, err)
	_, location, _ := strings.Cut(string(manual), "```nginx")
	location, _, _ = strings.Cut(location, "```")
	shared := []string{"--http-only", "--store", "redis://127.0.0.1:6379"}
	for name, c := range map[string]struct {
		location    string
		ports, args []string
		route       string // that the relay's traffic must have taken
	}{
		"as in the manual": {location, []string{"8080"}, nil, `route="relay",status="101"`},
		"two instances and no WebSockets": {
			strings.Replace(location, "$http_upgrade", `""`, 1), []string{"8080", "8081"}, shared, `route="relay_post",status="204"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			check(t, l.Server.OpenOnly(443))
			l.start(l.Server, "store", "redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", t.TempDir())
			l.awaitTCP(l.Server, "127.0.0.1:6379")
			for _, port := range c.ports {
				args := append([]string{"--http", "127.0.0.1:" + port, "--trusted-proxy", "127.0.0.1", "--home", t.TempDir()}, c.args...)
				l.start(l.Server, "musterd at "+port, program("musterd"), args...).prints("listening")
			}
			l.env = []string{"SSL_CERT_FILE=" + l.nginx(c.location, c.ports...)}
			host := l.muster(l.home("home", natlab.Linux).Hosts[0], "Ada", "host", "--server", "https://"+natlab.ServerIP, "--players", "3", "--ticks", "90")
			invite := host.await("hosting").Invite
			bob, cy := l.muster(l.confined(natlab.WebOnly), "Bob", "join", invite), l.muster(l.confined(natlab.ProxyOnly), "Cy", "join", invite)
			bob.links("Ada", "server-relay")
			finish(t, 90, host, bob, cy)
			var metrics string
			for _, port := range c.ports {
				_, text := l.fetch("http://127.0.0.1:" + port + "/metrics")
				metrics += text
			}
			if !strings.Contains(metrics, c.route) {
				t.Errorf("no request was %s", c.route)
			}
		})
	}
}
