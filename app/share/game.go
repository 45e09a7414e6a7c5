package share

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/muster/muster/app/share/program"
	"github.com/muster/muster/internal/text"
)

// MaxPorts is the most ports in one share.
const MaxPorts = 16

// A Protocol is TCP or UDP.
type Protocol string

// The protocols that can be shared.
const (
	TCP Protocol = "tcp"
	UDP Protocol = "udp"
)

// A Port is one of a game's ports.
type Port struct {
	Protocol Protocol
	Number   uint16
}

func (p Port) String() string { return fmt.Sprintf("%s:%d", p.Protocol, p.Number) }

func listPorts(ports []Port) string {
	names := make([]string, len(ports))
	for i, p := range ports {
		names[i] = p.String()
	}
	return strings.Join(names, ", ")
}

// Discovery is how a game's clients find a server on a LAN.
type Discovery string

// The ways of being found. A Game that names none is bridged in every way that fits its ports.
const (
	ByAddress   Discovery = "none"      // players type the address
	ByBroadcast Discovery = "broadcast" // clients ask by broadcast to the game's UDP port
	ByAnnounce  Discovery = "announce"  // the server announces itself to Game.Announcement
)

// A Game is something to share.
type Game struct {
	// ID is empty unless the game is a preset.
	ID, Name string
	// Ports may be empty if the Announcement tells the TCP port. Players connect to the first.
	Ports []Port
	// Program, if set, is followed for the ports instead. Ports are then those to share although it
	// opened them to this computer alone.
	Program program.Pick
	LAN     Discovery
	// Search is the multicast group and port that clients search at, if they do.
	Search       netip.AddrPort
	Announcement Announcement
	// Hint tells a guest where in the game the address goes.
	Hint string
	// Programs are the names by which a running server is recognised.
	Programs []string
	Launch   Launch
}

// An Announcement is the datagram by which a server makes itself known.
type Announcement struct {
	// To is a multicast or broadcast address.
	To netip.AddrPort
	// Before and After are the text on either side of the server's port, where it is given in decimal.
	Before, After string
	// BeforeHost, if set, is how the datagram starts. The server's host name follows, up to Before.
	BeforeHost string
}

// portSpec matches "tcp:3979", "TCP 7000-7003" and "2342/udp", and a bare number, which is both.
var portSpec = regexp.MustCompile(`^(?:(tcp|udp)\s*[:/=]?\s*)?(\d+)(?:\s*[-–]\s*(\d+))?(?:\s*/\s*(tcp|udp))?(?:[\s,;]+|$)`)

// grouped matches a number that may have a thousands separator, such as 27,015.
var grouped = regexp.MustCompile(`\b(\d{1,2})([, ])(\d{3})\b`)

// parsePorts reads a list of ports and ranges, and drops repeats.
func parsePorts(list string) ([]Port, error) {
	list = strings.ToLower(strings.Trim(norm.NFKC.String(list), " \t\r\n,;\"'"))
	if m := grouped.FindStringSubmatch(list); m != nil {
		return nil, fmt.Errorf("%s%s%s could be one port or two: write %[1]s%[3]s, or %[1]s, %[3]s with a comma and a space", m[1], m[2], m[3])
	}
	var ports []Port
	for rest := list; rest != ""; {
		m := portSpec.FindStringSubmatch(rest)
		if m == nil || m[1] != "" && m[4] != "" {
			return nil, fmt.Errorf("%q is not a port: write 5029, tcp:3979, udp:2342 or a range such as udp:7000-7003", text.Title(rest))
		}
		rest = rest[len(m[0]):]
		if m[3] == "" {
			m[3] = m[2]
		}
		first, firstErr := strconv.ParseUint(m[2], 10, 16)
		last, lastErr := strconv.ParseUint(m[3], 10, 16)
		switch spec := text.Title(strings.Trim(m[0], " ,;")); {
		case firstErr != nil || lastErr != nil || first == 0:
			return nil, fmt.Errorf("there is no port %s: ports run from 1 to 65535", spec)
		case last < first:
			return nil, fmt.Errorf("the range %s runs backwards: put the lower port first", spec)
		}
		for n := first; n <= last; n++ {
			for _, protocol := range []Protocol{TCP, UDP} {
				if p := (Port{protocol, uint16(n)}); strings.Contains(string(protocol), m[1]+m[4]) && !slices.Contains(ports, p) {
					ports = append(ports, p)
				}
			}
			if len(ports) > MaxPorts {
				return nil, errTooManyPorts
			}
		}
	}
	return ports, nil
}

var errTooManyPorts = fmt.Errorf("one share holds at most %d ports: share only those that the game needs", MaxPorts)

func checkPorts(ports []Port) error {
	switch {
	case len(ports) == 0:
		return errors.New("there is no port to share: give one such as 5029, tcp:3979 or udp:2342")
	case len(ports) > MaxPorts:
		return errTooManyPorts
	}
	for i, p := range ports {
		if p.Number == 0 || p.Protocol != TCP && p.Protocol != UDP || slices.Contains(ports[:i], p) {
			return fmt.Errorf("%q is not a port, or is given twice", p)
		}
	}
	return nil
}
