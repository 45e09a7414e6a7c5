package netio

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// A Proxier is a Network on which TCP to the internet may have to go through a proxy.
type Proxier interface {
	// Proxy returns the proxy for an http or https URL, or nil for none.
	Proxy(ctx context.Context, target *url.URL) (*url.URL, error)
}

// Proxy follows the environment or, if that names none, the system's settings.
func (system) Proxy(ctx context.Context, target *url.URL) (*url.URL, error) {
	c, all := httpproxy.FromEnvironment(), cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	c.HTTPProxy, c.HTTPSProxy = cmp.Or(c.HTTPProxy, all), cmp.Or(c.HTTPSProxy, all)
	if c.HTTPProxy == "" && c.HTTPSProxy == "" {
		named := settingsProxy(ctx, target)
		c.HTTPProxy, c.HTTPSProxy = named, named
	}
	return c.ProxyFunc()(target)
}

// pickProxy reads Windows' lists: proxies such as "a:80" or "http=a:80;https=b:80", and the hosts that bypass
// them, such as "*.example.org;10.*;<local>".
func pickProxy(proxies, bypass string, target *url.URL) (picked string) {
	entries := func(list string) []string {
		return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ';' || unicode.IsSpace(r) })
	}
	host := strings.ToLower(target.Hostname())
	for _, pattern := range entries(bypass) {
		if match, _ := path.Match(pattern, host); match || pattern == "<local>" && !strings.ContainsAny(host, ".:") {
			return ""
		}
	}
	for _, entry := range entries(proxies) {
		switch scheme, addr, some := strings.Cut(entry, "="); {
		case !some:
			picked = cmp.Or(picked, entry)
		case scheme == target.Scheme:
			return addr
		case scheme == "socks":
			picked = cmp.Or(picked, "socks5://"+addr)
		}
	}
	return picked
}

// A ProxyError says that the system's proxy did not make a connection.
type ProxyError struct {
	// Proxy is its host:port.
	Proxy string
	Err   error
}

func (e *ProxyError) Error() string {
	return fmt.Sprintf("the proxy %s did not connect: %v", e.Proxy, e.Err)
}

func (e *ProxyError) Unwrap() error { return e.Err }

// DialInternet connects to "host:port" through the proxy that the system has for scheme, http or https.
// With none, or one that refuses, it dials directly: proxies often allow only the web's ports.
func DialInternet(ctx context.Context, h Handle, scheme, hostPort string) (net.Conn, error) {
	var via *url.URL
	var err error
	if p, ok := Of(h).(Proxier); ok {
		via, err = p.Proxy(ctx, &url.URL{Scheme: scheme, Host: hostPort})
	}
	if via != nil {
		conn, refusal := tunnel(ctx, h, via, hostPort)
		if refusal == nil {
			return conn, nil
		}
		err = &ProxyError{via.Host, refusal}
	}
	conn, direct := Dial(ctx, h, hostPort)
	if direct != nil {
		return nil, cmp.Or(err, direct)
	}
	return conn, nil
}

func tunnel(ctx context.Context, h Handle, via *url.URL, hostPort string) (net.Conn, error) {
	usual := cmp.Or(map[string]string{"http": "80", "https": "443"}[via.Scheme], "1080")
	tcp, err := Dial(ctx, h, net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), usual)))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { tcp.Close() })
	var conn net.Conn
	switch via.Scheme {
	case "http":
		conn, err = connect(tcp, via.User, hostPort)
	case "https":
		conn, err = connect(tls.Client(tcp, &tls.Config{ServerName: via.Hostname()}), via.User, hostPort)
	default:
		var socks proxy.Dialer
		if socks, err = proxy.FromURL(via, dialled{tcp}); err == nil {
			conn, err = socks.Dial("tcp", hostPort)
		}
	}
	if !stop() || err != nil {
		tcp.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return conn, nil
}

type dialled struct{ net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.Conn, nil }

// connect asks an HTTP proxy for a tunnel. The client speaks first in every protocol that Muster tunnels, so
// nothing follows the proxy's answer.
func connect(conn net.Conn, user *url.Userinfo, hostPort string) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostPort}, Host: hostPort, Header: http.Header{}}
	if password, _ := user.Password(); user != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // its body is the tunnel
	if err != nil {
		return nil, err
	}
	if code := response.StatusCode; code/100 != 2 {
		return nil, fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	}
	return conn, nil
}
