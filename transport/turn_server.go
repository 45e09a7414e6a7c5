package transport

import (
	"crypto/x509"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/pion/stun/v4"

	"github.com/muster/muster/internal/stunurl"
)

// A TURNServer is a relay and the credentials for it.
type TURNServer struct {
	// Addr is its host:port. It is tried over UDP, and over TCP where UDP is blocked.
	Addr string
	// TCPAddr is its host:port for TCP, if that is not Addr.
	TCPAddr string
	// TLSAddr is its host:port for TLS, if it has one.
	TLSAddr string
	// WebURL is where an address server relays on its HTTP port. It is used only when no other relay can be had.
	WebURL             string
	Username, Password string
	// RootCAs vouch for the server's certificate. Nil means the system's.
	RootCAs *x509.CertPool
}

// turnLogin takes a Unix time and a colon for the start of the user name, as in the logins that providers issue.
var turnLogin = regexp.MustCompile(`(?s)^(\w+:)(?://)?((?:\d{10,13}:)?[^:]+):(.*)@([^@]*)$`)

// ParseTURN reads "turn:USER:PASSWORD@HOST:PORT", or the same with "turns:" for TLS. The port may be left
// out, "?transport=udp" or "?transport=tcp" may follow, USER may be EXPIRY:NAME, and the password may hold
// any character.
func ParseTURN(s string) (TURNServer, error) {
	if parts := turnLogin.FindStringSubmatch(strings.TrimSpace(s)); parts != nil {
		if servers := TURNServers([]string{parts[1] + parts[4]}, strings.Replace(parts[2], "%3A", ":", 1), parts[3]); len(servers) > 0 {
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
		if !ok || !u.TURN() || u.IsSecure() && u.Proto != stun.ProtoTypeTCP {
			continue
		}
		if !slices.Contains(hosts, u.Host) {
			hosts, servers = append(hosts, u.Host), append(servers, TURNServer{Username: username, Password: password})
		}
		s := &servers[slices.Index(hosts, u.Host)]
		addr := &s.Addr
		if u.IsSecure() {
			addr = &s.TLSAddr
		} else if u.Proto == stun.ProtoTypeTCP {
			addr = &s.TCPAddr
		}
		// Where only TCP gets out, the web's ports are the likeliest to.
		if *addr == "" || addr != &s.Addr && (u.Port == 443 || u.Port == 80) {
			*addr = u.Addr()
		}
		if s.TCPAddr == s.Addr {
			s.TCPAddr = ""
		}
	}
	return servers
}
