package home

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

const (
	noSTUN   = "none"
	stunPort = "3478"
)

// Servers returns the STUN and TURN servers that clean settings name.
func (s Settings) Servers() (servers transport.Servers) {
	if s.STUN != noSTUN {
		servers.STUN = splitList(s.STUN)
	}
	if turn, err := transport.ParseTURN(s.TURN); err == nil {
		servers.TURN = append(servers.TURN, turn)
	}
	return servers
}

func setServer(s *Settings, value string) (err error) {
	if s.Server = ""; value != "" && !strings.EqualFold(value, "none") {
		s.Server, err = lobby.ParseServer(value)
	}
	return err
}

func setTURN(s *Settings, value string) (err error) {
	if s.TURN = value; value != "" {
		_, err = transport.ParseTURN(value)
	}
	return err
}

func setSTUN(s *Settings, value string) error {
	servers := splitList(value)
	if len(servers) == 1 && (strings.EqualFold(servers[0], noSTUN) || strings.EqualFold(servers[0], "off")) {
		s.STUN = noSTUN
		return nil
	}
	for i, server := range servers {
		var err error
		if servers[i], err = parseSTUN(server); err != nil {
			return err
		}
	}
	s.STUN = strings.Join(servers, ", ")
	return nil
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"'`, r) })
}

// parseSTUN also takes the "stun:" form that lists of servers use, and adds the usual port.
func parseSTUN(server string) (string, error) {
	bare := strings.TrimPrefix(strings.TrimPrefix(server, "stun:"), "//")
	host, port, err := net.SplitHostPort(bare)
	if err != nil {
		host, port = strings.Trim(bare, "[]"), stunPort
	}
	_, notIP := netip.ParseAddr(host)
	notName := host == "" || strings.EqualFold(host, noSTUN) || strings.ContainsFunc(host, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
	})
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || notIP != nil && notName {
		return "", fmt.Errorf("%q is not a STUN server; use HOST:PORT, or none by itself", server)
	}
	return net.JoinHostPort(host, port), nil
}
