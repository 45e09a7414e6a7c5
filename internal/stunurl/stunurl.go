// Package stunurl reads the URLs of STUN and TURN servers (RFC 7064 and RFC 7065), also as people type them.
package stunurl

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"strconv"

	"github.com/pion/stun/v4"
)

// form keeps from stun.ParseURI what is no host, and "[::1]x", on which it recurses without end.
var form = regexp.MustCompile(`^(?:((?i:stun|turns?)):(?://)?)?((?:[\pL\pN._-]+|\[[[:xdigit:]:.]+\])(?::\d+)?(?:\?.*)?|[[:xdigit:]:]+)$`)

// A URL names a server.
type URL struct{ stun.URI }

// Parse reports whether text is such a URL. Without a scheme, it names a STUN server.
func Parse(text string) (URL, bool) {
	parts := form.FindStringSubmatch(text)
	if parts == nil {
		return URL{}, false
	}
	if ip, _ := netip.ParseAddr(parts[2]); ip.Is6() {
		parts[2] = "[" + parts[2] + "]"
	}
	u, err := stun.ParseURI(cmp.Or(parts[1], "stun") + ":" + parts[2])
	if err != nil || u.Port < 1 || u.Port > 65535 {
		return URL{}, false
	}
	return URL{*u}, true
}

// Addr is the server's host:port.
func (u URL) Addr() string { return net.JoinHostPort(u.Host, strconv.Itoa(u.Port)) }

// TURN reports whether the URL names a relay.
func (u URL) TURN() bool { return u.Scheme == stun.SchemeTypeTURN || u.Scheme == stun.SchemeTypeTURNS }
