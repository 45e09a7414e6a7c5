package transport

import (
	"cmp"
	"crypto/x509"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/stunurl"
)

// A TURNServer is a relay and the credentials for it.
type TURNServer struct {
	// Addr is its host:port. It is tried over UDP, and over TCP where UDP is blocked.
	Addr string
	// TLSAddr is its host:port for TLS, if it has one.
	TLSAddr            string
	Username, Password string
	// RootCAs vouch for the server's certificate. Nil means the system's.
	RootCAs *x509.CertPool
}

var turnLogin = regexp.MustCompile(`(?s)^(\w+:)(?://)?([^:]+):(.*)@([^@]*)$`)

// ParseTURN reads "turn:USER:PASSWORD@HOST:PORT", or the same with "turns:" for TLS. The port may be left
// out, and the password may hold any character.
func ParseTURN(s string) (TURNServer, error) {
	if parts := turnLogin.FindStringSubmatch(strings.TrimSpace(s)); parts != nil {
		if servers := TURNServers([]string{parts[1] + parts[4]}, parts[2], parts[3]); len(servers) > 0 {
			return servers[0], nil
		}
	}
	// The error does not quote s, which holds a password.
	return TURNServer{}, errors.New("a TURN server is written turn:USER:PASSWORD@HOST:PORT, or with turns: for TLS")
}

// TURNServers groups the URLs (RFC 7065) that come with one login by host. It skips those that it cannot use.
func TURNServers(urls []string, username, password string) (servers []TURNServer) {
	var hosts []string
	for _, text := range urls {
		u, ok := stunurl.Parse(text)
		if !ok || !u.TURN() {
			continue
		}
		if !slices.Contains(hosts, u.Host) {
			hosts, servers = append(hosts, u.Host), append(servers, TURNServer{Username: username, Password: password})
		}
		if s := &servers[slices.Index(hosts, u.Host)]; u.IsSecure() {
			s.TLSAddr = u.Addr()
		} else {
			s.Addr = cmp.Or(s.Addr, u.Addr())
		}
	}
	return servers
}
