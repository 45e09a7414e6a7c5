package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport/simnet"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func environment(pairs map[string]string) func(string) string {
	return func(name string) string { return pairs[name] }
}

// start runs musterd on a simulated host. stop returns its exit status and what it logged.
func start(t *testing.T, h *simnet.Host, home string, args ...string) (stop func() (int, string)) {
	ctx, cancel := context.WithCancel(t.Context())
	var log bytes.Buffer
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, h.Network(), args, environment(map[string]string{"MUSTERD_HOME": home}), &log, &log)
	}()
	time.Sleep(time.Second)
	return func() (int, string) {
		cancel()
		return <-status, log.String()
	}
}

func get(from *simnet.Host, url string, trusted ...tls.Certificate) (string, error) {
	transport := netio.HTTPTransport(from.Network())
	defer transport.CloseIdleConnections()
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	for _, c := range trusted {
		transport.TLSClientConfig.RootCAs.AddCert(c.Leaf)
	}
	response, err := (&http.Client{Transport: transport}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return strings.TrimSpace(string(body)), err
}

func TestServesWithNoFlagsAndNamesABusyPort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		machine, home := inet.AddServer("muster.example"), t.TempDir()
		stop := start(t, machine, home)
		for path, want := range map[string]string{
			"/healthz": `{"status":"ok"}`, "/v1/games": `{"games":[],"total":0}`, "/v1/services": `{"stun":["muster.example:3478"]}`,
		} {
			if got, err := get(inet.AddServer(), "http://muster.example:8080"+path); got != want {
				t.Errorf("%s is %s (%v), want %s", path, got, err, want)
			}
		}
		if status, log := start(t, machine, home)(); status != 1 || !strings.Contains(log, "3478") || !strings.Contains(log, "--stun-port") {
			t.Errorf("a second copy exits with %d and says %q", status, log)
		}
		secret, err := keptSecret(home)
		if status, log := stop(); status != 0 || !strings.Contains(log, "relay=true") || err != nil || strings.Contains(log, secret) {
			t.Errorf("it exits with %d and says %q", status, log)
		}
	})
}

func TestSecretIsKeptFromOneRunToTheNext(t *testing.T) {
	home := t.TempDir() + "/new"
	first, err := keptSecret(home)
	check(t, err)
	if second, _ := keptSecret(home); second != first || len(first) < minSecret {
		t.Errorf("the secrets are %q and %q", first, second)
	}
}

func TestRenewedCertificateIsServedWithoutARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet, dir := simnet.New(1), t.TempDir()
		issue := func() tls.Certificate {
			c, err := servertest.SelfSigned("muster.example")
			check(t, err)
			_, _, err = servertest.WritePEM(c, dir)
			check(t, err)
			return c
		}
		serves := func(c tls.Certificate) {
			t.Helper()
			_, err := get(inet.AddServer(), "https://muster.example:8080/healthz", c)
			check(t, err)
		}
		old := issue()
		defer start(t, inet.AddServer("muster.example"), dir, "--tls-cert", dir+"/cert.pem", "--tls-key", dir+"/key.pem")()
		serves(old)
		check(t, os.WriteFile(dir+"/key.pem", []byte("half written"), 0o600))
		time.Sleep(reloadInterval)
		serves(old)
		renewed := issue()
		time.Sleep(reloadInterval)
		serves(renewed)
	})
}

func TestEveryFlagIsAnEnvironmentVariableAndIsDocumented(t *testing.T) {
	values := map[string]string{
		"http": "127.0.0.1:9", "domain": "a.example,b.example", "trusted-proxy": "10.0.0.0/8,::1", "public-ip": "192.0.2.1/10.0.0.1",
		"relay-ports": "5-6", "offer-stun": "a.example", "offer-turn": "turn:a.example", "store": "redis://a.example",
		"secret": strings.Repeat("s", 16),
	}
	manual, err := os.ReadFile("../../docs/server.md")
	check(t, err)
	defaults, err := parseOptions(nil, environment(nil), io.Discard)
	check(t, err)
	new(options).flags().VisitAll(func(f *pflag.Flag) {
		if !bytes.Contains(manual, []byte("`--"+f.Name)) {
			t.Errorf("docs/server.md does not mention --%s", f.Name)
		}
		value, ok := values[f.Name]
		if !ok {
			value = "1"
		}
		byFlag, _ := parseOptions([]string{"--" + f.Name + "=" + value}, environment(nil), io.Discard)
		byName, _ := parseOptions(nil, environment(map[string]string{environmentName(f.Name): value}), io.Discard)
		if f.Name != "version" && (byFlag == nil || !reflect.DeepEqual(byFlag, byName) || reflect.DeepEqual(byFlag, defaults)) {
			t.Errorf("--%s gives %+v, and its variable %+v", f.Name, byFlag, byName)
		}
	})
	o, err := parseOptions([]string{"--public-ip", "192.0.2.1"}, environment(map[string]string{"MUSTERD_PUBLIC_IP": "192.0.2.2"}), io.Discard)
	if check(t, err); len(o.config.PublicIPs) != 1 || o.config.PublicIPs[0].Public.String() != "192.0.2.1" {
		t.Errorf("the flag does not replace the variable: %v", o.config.PublicIPs)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct {
		args, says string
		status     int
	}{
		{"--nonsense", "nonsense", 2}, {"8080", "must be a flag", 2}, {"--http x:y", "like :8080", 2},
		{"--public-ip example.org", "like 203.0.113.2", 2}, {"--relay-ports 9-1", "like 49152-65535", 2},
		{"--max-games 0", "from 1", 2}, {"--tls-cert a", "go together", 2}, {"--domain https://a.example", "bare name", 2},
		{"--secret sesame", "16 characters", 2}, {"--offer-turn turn:a.example", "--secret", 2},
		{"--store redis://:sesame@a:b:c/x", "like redis://", 2},
		{"--tls-cert missing.pem --tls-key missing.pem", "missing.pem", 1},
		{"--public-ip 192.0.2.1,192.0.2.2", "PUBLIC/LOCAL", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			status, log := start(t, simnet.New(1).AddServer(), t.TempDir(), strings.Fields(c.args)...)()
			if status != c.status || !strings.Contains(log, c.says) || strings.Contains(log, "sesame") {
				t.Errorf("%s: status %d and %q; want %d and %q", c.args, status, log, c.status, c.says)
			}
		})
	}
}
