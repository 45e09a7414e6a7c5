package netio

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coder/websocket"
)

// HTTPTransport returns a new transport that dials through h, and through its proxy if it has one.
// Call CloseIdleConnections when done with it.
func HTTPTransport(h Handle) *http.Transport {
	t := &http.Transport{
		DialContext:         func(ctx context.Context, _, to string) (net.Conn, error) { return Dial(ctx, h, to) },
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
	}
	if p, ok := Of(h).(Proxier); ok {
		t.Proxy = func(r *http.Request) (*url.URL, error) { return p.Proxy(r.Context(), r.URL) }
	}
	return t
}

// HTTPClient returns a client on a new HTTPTransport. It has no timeout: give each request a context.
func HTTPClient(h Handle) *http.Client { return &http.Client{Transport: HTTPTransport(h)} }

// DialWebSocket connects to a ws, wss, http or https URL. Like a browser, it asks a proxy for a tunnel even
// without TLS, since proxies drop the upgrade. roots vouch for the server; nil means the system's.
func DialWebSocket(ctx context.Context, h Handle, address string, header http.Header, roots *x509.CertPool) (*websocket.Conn, error) {
	scheme := "http"
	if strings.HasPrefix(address, "wss:") || strings.HasPrefix(address, "https:") {
		scheme = "https"
	}
	t := &http.Transport{
		// The request's context lends the dial its values, but not its end.
		DialContext:     func(_ context.Context, _, to string) (net.Conn, error) { return DialInternet(ctx, h, scheme, to) },
		TLSClientConfig: &tls.Config{RootCAs: roots},
	}
	defer t.CloseIdleConnections()
	conn, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: &http.Client{Transport: t}, HTTPHeader: header}) //nolint:bodyclose // the library closes it
	return conn, err
}
