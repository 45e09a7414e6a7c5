package home

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// A field ties a key of the settings file to its place in Settings.
type field struct {
	name    string
	aliases []string // folded; the window's label for it, where that differs
	get     func(Settings) string
	set     func(*Settings, string) error
}

func (f field) matches(foldedKey string) bool {
	return foldedKey == foldKey(f.name) || slices.Contains(f.aliases, foldedKey)
}

var fields = []field{
	{"name", nil, func(s Settings) string { return s.Name }, setName},
	{"port", nil, getPort, setPort},
	{"server", []string{"addressserver"}, func(s Settings) string { return s.Server }, setServer},
	{"stun", []string{"stunserver", "stunservers"}, func(s Settings) string { return s.STUN }, setSTUN},
	{"turn", []string{"turnserver"}, func(s Settings) string { return s.TURN }, setTURN},
	{"tracker", []string{"trackers"}, func(s Settings) string { return s.Trackers }, setTrackers},
	{"dht", nil, func(s Settings) string { return s.DHT }, setDHT},
	{"port_mapping", nil, getPortMapping, setPortMapping},
	{"theme", nil, func(s Settings) string { return s.Theme }, setTheme},
}

func getPort(s Settings) string {
	if s.Port == 0 {
		return ""
	}
	return strconv.Itoa(s.Port)
}

func setPort(s *Settings, value string) error {
	if value == "" {
		value = "0"
	}
	port, err := strconv.ParseUint(value, 10, 16)
	if err != nil {
		return fmt.Errorf("%q is not a port; use a number from 1 to 65535, or nothing for the usual one", value)
	}
	s.Port = int(port)
	return nil
}

func getPortMapping(s Settings) string {
	if s.PortMapping {
		return "on"
	}
	return "off"
}

func setPortMapping(s *Settings, value string) (err error) {
	s.PortMapping, err = parseSwitch(value)
	return err
}

func setDHT(s *Settings, value string) error {
	if s.DHT = ""; value == "" || strings.EqualFold(value, "ask") {
		return nil
	}
	on, err := parseSwitch(value)
	if s.DHT = No; on {
		s.DHT = Yes
	}
	return err
}

func parseSwitch(value string) (on bool, err error) {
	switch strings.ToLower(value) {
	case "on", "true", "yes", "y", "1", "enabled":
		return true, nil
	case "off", "false", "no", "n", "0", "disabled":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither on nor off", value)
}

func setTheme(s *Settings, value string) error {
	switch theme := strings.ToLower(value); theme {
	case "", "system", "auto":
		s.Theme = "system"
	case "light", "dark":
		s.Theme = theme
	default:
		return fmt.Errorf("%q is not a theme; use system, light or dark", value)
	}
	return nil
}

func setName(s *Settings, value string) error {
	s.Name = text.Name(value)
	return text.Check("name", value, text.MaxName)
}
