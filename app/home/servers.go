package home

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/stunurl"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

const noSTUN = "none"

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
		u, ok := stunurl.Parse(server)
		if !ok || u.TURN() || strings.EqualFold(u.Host, noSTUN) {
			return fmt.Errorf("%q is not a STUN server; use HOST:PORT, or none by itself", server)
		}
		servers[i] = u.Addr()
	}
	s.STUN = strings.Join(servers, ", ")
	return nil
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"'`, r) })
}
