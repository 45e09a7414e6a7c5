package home

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/stunurl"
	"github.com/muster/muster/lobby"
	"github.com/muster/muster/transport"
)

// The words that some settings hold.
const (
	None    = "none"
	Yes, No = "yes", "no"
)

// Servers returns the STUN and TURN servers that clean settings name.
func (s Settings) Servers() (servers transport.Servers) {
	if s.STUN != None {
		servers.STUN = splitList(s.STUN)
	}
	if turn, err := transport.ParseTURN(s.TURN); err == nil {
		servers.TURN = append(servers.TURN, turn)
	}
	return servers
}

// TrackerURLs returns the trackers that clean settings name.
func (s Settings) TrackerURLs() []string {
	if s.Trackers == None {
		return nil
	}
	return splitList(s.Trackers)
}

func setTrackers(s *Settings, value string) error {
	typed := splitList(value)
	if slices.ContainsFunc(typed, isNone) {
		if s.Trackers = None; len(typed) > 1 {
			return errors.New("use either URLs, or none by itself")
		}
		return nil
	}
	urls, err := lobby.ParseTrackers(typed)
	s.Trackers = strings.Join(urls, ", ")
	return err
}

func isNone(s string) bool { return strings.EqualFold(s, None) || strings.EqualFold(s, "off") }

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
	if len(servers) == 1 && isNone(servers[0]) {
		s.STUN = None
		return nil
	}
	for i, server := range servers {
		u, ok := stunurl.Parse(server)
		if !ok || u.TURN() || strings.EqualFold(u.Host, None) {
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
