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
	// Ports may be empty if the Announcement tells the TCP port.
	Ports        []Port
	LAN          Discovery
	Announcement Announcement
	// Hint tells a guest where in the game the address goes.
	Hint string
}

// An Announcement is the datagram by which a server makes itself known.
type Announcement struct {
	// To is a multicast or broadcast address.
	To netip.AddrPort
	// Before and After are the text on either side of the server's port, where it is given in decimal.
	Before, After string
}

// portSpec matches "tcp:3979", "TCP 7000-7003" and "2342/udp", and a bare number so as to explain it.
var portSpec = regexp.MustCompile(`^(?:(tcp|udp)\s*[:/=]?\s*)?(\d+)(?:\s*[-–]\s*(\d+))?(?:\s*/\s*(tcp|udp))?(?:[\s,;]+|$)`)

// parsePorts reads a list of ports and ranges, and drops repeats.
func parsePorts(list string) ([]Port, error) {
	var ports []Port
	for rest := strings.ToLower(strings.Trim(norm.NFKC.String(list), " \t\r\n,;\"'")); rest != ""; {
		m := portSpec.FindStringSubmatch(rest)
		if m == nil || m[1] != "" && m[4] != "" {
			return nil, fmt.Errorf("%q is not a port: write tcp:3979, udp:2342 or a range such as udp:7000-7003", text.Title(rest))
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
		case m[1]+m[4] == "":
			return nil, fmt.Errorf("port %s needs a protocol: write tcp:%[1]s or udp:%[1]s, as the game's manual says", spec)
		}
		for n := first; n <= last; n++ {
			if p := (Port{Protocol(m[1] + m[4]), uint16(n)}); !slices.Contains(ports, p) {
				ports = append(ports, p)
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
		return errors.New("there is no port to share: give one such as tcp:3979 or udp:2342")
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
