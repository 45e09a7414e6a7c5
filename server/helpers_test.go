package server_test

import (
	"bufio"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport/simnet"
)

// rtt is the round trip from a home to the server.
const rtt = 20 * time.Millisecond

// A world is a simulated internet with one address server.
type world struct {
	*testing.T
	*simnet.Internet
	machine *simnet.Host
	server  *servertest.Server
	options []func(*server.Config)
	// trust is what clients need for a server with TLS.
	trust *tls.Config
}

func simulate(t *testing.T, test func(w *world), options ...func(*server.Config)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, Internet: simnet.New(1), options: options}
		w.machine = w.AddServer("muster.example")
		w.start()
		test(w)
	})
}

func limited(l server.Limits) func(*server.Config) { return func(c *server.Config) { c.Limits = l } }

func (w *world) start() { w.server = servertest.Start(w.T, w.machine.Network(), w.options...) }

// secure restarts the server with TLS.
func (w *world) secure() {
	certificate, err := servertest.SelfSigned("muster.example")
	w.check(err)
	w.trust = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "muster.example"}
	w.trust.RootCAs.AddCert(certificate.Leaf)
	w.options = append(w.options, func(c *server.Config) { c.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}} })
	w.server.Close()
	w.start()
	w.server.URL = "https://muster.example:8080"
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) fails(err, want error) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("the error is %v, want %v", err, want)
	}
}

func (w *world) home() *simnet.Host {
	return w.AddHost(simnet.PortRestricted, simnet.Link{Delay: rtt / 2})
}

func (w *world) transport(h *simnet.Host) *http.Transport {
	t := netio.HTTPTransport(h.Network())
	t.TLSClientConfig = w.trust.Clone()
	return t
}

func (w *world) clientOn(h *simnet.Host) *directory.Client {
	w.Helper()
	c, err := directory.NewClient(w.server.URL, directory.Options{Transport: w.transport(h)})
	w.check(err)
	w.Cleanup(c.Close)
	return c
}

func (w *world) client() *directory.Client { return w.clientOn(w.home()) }

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func game(id string) directory.Game {
	return directory.Game{App: "test", ID: id, Label: id, Title: "Title of " + id, Players: 1, MaxPlayers: 8, Data: []byte("key")}
}

type host struct {
	*directory.Client
	*directory.Registration
	authority directory.Authority
}

// try registers a game and returns the first outcome.
func (w *world) try(c *directory.Client, a directory.Authority, g directory.Game) (host, error) {
	h := host{c, c.Register(a, g), a}
	_, err := h.Wait(w.Context())
	return h, err
}

func (w *world) host(g directory.Game) host {
	w.Helper()
	h, err := w.try(w.client(), directory.NewAuthority(newKey()), g)
	w.check(err)
	return h
}

// heir returns the authority that a's heir of this order would have.
func (w *world) heir(a directory.Authority, order int) directory.Authority {
	w.Helper()
	key := newKey()
	heir, err := directory.Inherit(a.Lobby(), a.Grant(directory.KeyOf(key), order), key)
	w.check(err)
	return heir
}

func (w *world) receives(c *directory.Client, want string) directory.Address {
	w.Helper()
	select {
	case s := <-c.Listen():
		if string(s.Data) != want {
			w.Fatalf("received %q, want %q", s.Data, want)
		}
		return s.From
	case <-time.After(time.Second):
		w.Fatalf("%q did not arrive", want)
		return directory.Address{}
	}
}

// joins expects a new guest to find the game and exchange signals with h.
func (w *world) joins(id string, h host) {
	w.Helper()
	guest := w.client()
	defer guest.Close()
	found, err := guest.Lookup(w.Context(), "test", id)
	w.check(err)
	w.check(guest.SendToHost(w.Context(), found.Entry.Lobby, []byte("offer")))
	w.check(h.Send(w.Context(), w.receives(h.Client, "offer"), []byte("answer")))
	w.receives(guest, "answer")
}

func (w *world) dial(from *simnet.Host) netio.TCPConn {
	w.Helper()
	conn, err := netio.Of(from.Network()).DialTCP(w.Context(), netip.AddrPortFrom(w.machine.Addr(), 8080))
	w.check(err)
	w.Cleanup(func() { conn.Close() })
	return conn
}

type answer struct {
	status int
	header http.Header
	body   string
}

// raw sends text, with \n for the ends of lines, and reads the answer. Of a stream it reads only the head.
func (w *world) raw(from *simnet.Host, text string) answer {
	w.Helper()
	conn := w.dial(from)
	_, err := io.WriteString(conn, strings.ReplaceAll(text, "\n", "\r\n"))
	w.check(err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	w.check(err)
	a := answer{status: response.StatusCode, header: response.Header}
	if !strings.HasSuffix(a.header.Get("Content-Type"), "-stream") {
		body, err := io.ReadAll(response.Body)
		w.check(err)
		a.body = string(body)
	}
	conn.Close()
	response.Body.Close()
	return a
}

func (w *world) get(from *simnet.Host, path string, headers ...string) answer {
	w.Helper()
	return w.raw(from, strings.Join(append([]string{"GET " + path + " HTTP/1.1", "Host: muster.example"}, headers...), "\n")+"\n\n")
}

func (w *world) metric(line string) {
	w.Helper()
	client := &http.Client{Transport: w.transport(w.home())}
	defer client.CloseIdleConnections()
	response, err := client.Get(w.server.URL + "/metrics")
	w.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if w.check(err); !strings.Contains(string(body), "\n"+line+"\n") {
		_, own, _ := strings.Cut(string(body), "musterd_")
		w.Errorf("the metrics lack %q:\n%s", line, own)
	}
}
