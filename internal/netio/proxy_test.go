package netio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

func TestWindowsProxyListsAreRead(t *testing.T) {
	const bypass = "*.corp.example; 10.*;<local>"
	for _, c := range []struct{ proxies, target, want string }{
		{"a:80", "https://games.example", "a:80"},
		{"a:80 b:80", "http://games.example", "a:80"},
		{"http=a:80;https=b:81", "https://games.example", "b:81"},
		{"ftp=a:80;socks=s:1080", "https://games.example", "socks5://s:1080"},
		{"http=a:80", "https://games.example", ""},
		{"a:80", "https://Games.Corp.example:8080", ""},
		{"a:80", "http://10.1.2.3", ""},
		{"a:80", "http://intranet", ""},
	} {
		target, _ := url.Parse(c.target)
		if got := pickProxy(c.proxies, bypass, target); got != c.want {
			t.Errorf("%q for %s: got %q", c.proxies, c.target, got)
		}
	}
}

func FuzzProxyLists(f *testing.F) {
	f.Add("http=a:80;socks=b", "<local>;[")
	f.Fuzz(func(t *testing.T, proxies, bypass string) {
		if got := pickProxy(proxies, bypass, &url.URL{Scheme: "https", Host: "a.example"}); strings.ContainsAny(got, "; ") {
			t.Errorf("picked %q", got)
		}
	})
}

// nameless is a network whose names only its proxy can look up.
type nameless struct{ system }

func (nameless) LookupHost(context.Context, string) ([]netip.Addr, error) {
	return nil, &net.DNSError{IsNotFound: true}
}

func TestTCPGoesThroughTheProxyInTheEnvironment(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "relay.test:3478" || r.Header.Get("Proxy-Authorization") != "Basic YWRhOnB3" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	}))
	defer proxy.Close()
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		t.Setenv(name, "")
	}
	dial := func(login string) (net.Conn, error) {
		t.Setenv("HTTPS_PROXY", "http://"+login+"@"+proxy.Listener.Addr().String())
		return DialInternet(t.Context(), Wrap(nameless{}), "https", "relay.test:3478")
	}
	conn, err := dial("ada:pw")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "echo")
	if got, err := io.ReadAll(io.LimitReader(conn, 4)); string(got) != "echo" {
		t.Errorf("got %q: %v", got, err)
	}
	if _, err := dial("ada:guess"); !errors.As(err, new(*ProxyError)) || !strings.Contains(err.Error(), "407") || strings.Contains(err.Error(), "guess") {
		t.Errorf("with a wrong password: %v", err)
	}
}

func TestTCPGoesThroughASOCKSProxy(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	const request = "\x05\x01\x00\x03\x0arelay.test\x01\xbb" // RFC 1928: connect to a name, at port 443
	go func() {
		if conn, err := l.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.CopyN(io.Discard, conn, 3)
			fmt.Fprint(conn, "\x05\x00")
			asked, _ := io.ReadAll(io.LimitReader(conn, int64(len(request))))
			fmt.Fprint(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00", string(asked))
		}
	}()
	for _, name := range []string{"NO_PROXY", "no_proxy", "HTTPS_PROXY", "https_proxy"} {
		t.Setenv(name, "")
	}
	t.Setenv("ALL_PROXY", "socks5://"+l.Addr().String())
	conn, err := DialInternet(t.Context(), Wrap(nameless{}), "https", "relay.test:443")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got, err := io.ReadAll(conn); string(got) != request {
		t.Errorf("the proxy was asked %q: %v", got, err)
	}
}
