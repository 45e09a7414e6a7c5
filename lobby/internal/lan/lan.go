// Package lan holds what the ways of finding games on a LAN have in common. It does not know what a
// listing says.
package lan

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// MaxListing leaves room for headers in a datagram of 1,200 bytes.
	MaxListing = 900
	// MaxInstance is the length of the longest Advert.Instance.
	MaxInstance = 32
	// MaxHosts is how many advertisers a browser keeps track of. Further ones are ignored and counted.
	MaxHosts = 512
	// MaxAddrs is how many addresses a browser keeps for one advertiser.
	MaxAddrs = 16
	// Lifetime is how long a silent host stays listed: several announcements, and under five seconds.
	Lifetime = 4 * time.Second
)

// ErrNoPermission means that the system finds no route for anything sent on the local network.
var ErrNoPermission = errors.New(Refusal(runtime.GOOS))

// Refusal is what that means on a system. It is how macOS refuses a program that may not use the local network.
func Refusal(goos string) string {
	if goos == "darwin" {
		return "this program may not use the local network: allow it under System Settings > Privacy & Security > Local Network"
	}
	return "this computer refuses to send on the local network: check whether a VPN or firewall blocks it"
}

// ErrNoNetwork means that no interface can carry discovery.
var ErrNoNetwork = errors.New("this computer is on no local network: connect it to Wi-Fi or a cable")

// An Advert is what a host says about its game.
type Advert struct {
	// Instance names the lobby, whoever hosts it, in 1 to MaxInstance characters of a-z and 0-9.
	Instance string
	// Port is the game's UDP port.
	Port    uint16
	Listing []byte
	// Title is for people who browse with other tools.
	Title string
}

// Validate names the limit that a is past.
func (a Advert) Validate() error {
	foreign := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	switch {
	case a.Instance == "" || len(a.Instance) > MaxInstance || strings.ContainsFunc(a.Instance, foreign):
		return fmt.Errorf("an instance name is 1 to %d characters of a-z and 0-9, not %q", MaxInstance, a.Instance)
	case a.Port == 0:
		return errors.New("an advert needs a port")
	case len(a.Listing) > MaxListing:
		return fmt.Errorf("a listing of %d bytes is over the limit of %d", len(a.Listing), MaxListing)
	}
	return nil
}

// A Sighting is a game that was heard of. Nothing in it is authenticated.
type Sighting struct {
	Instance string
	// Addrs are the game's port at each address of its host. A link-local address has its zone.
	Addrs   []netip.AddrPort
	Listing []byte
	// RTT is zero if it is not known.
	RTT time.Duration
}

// A View is all that a browser knows. Its receiver may keep it, but not change it.
type View struct {
	// Sightings are sorted by Instance, each of which comes once.
	Sightings []Sighting
	// Err is set while nothing can be sent.
	Err error
	// Dropped counts the packets that were malformed or past a limit. A change in it alone is not reported.
	Dropped int
}

// A Host is a sighting of one advertiser. A lobby has two for a while when it changes hosts.
type Host struct {
	Sighting
	FirstHeard time.Time
}

// A Reporter passes views on when they differ from the last.
type Reporter struct {
	Report func(View)
	last   View
}

// Update makes a view of hosts, which it reorders. Of a lobby's hosts it shows the newest.
func (r *Reporter) Update(hosts []Host, err error, dropped int) {
	slices.SortFunc(hosts, func(a, b Host) int {
		if a.Instance != b.Instance {
			return strings.Compare(a.Instance, b.Instance)
		}
		if !a.FirstHeard.Equal(b.FirstHeard) {
			return b.FirstHeard.Compare(a.FirstHeard)
		}
		return slices.CompareFunc(a.Addrs, b.Addrs, netip.AddrPort.Compare)
	})
	view := View{Err: err, Dropped: dropped}
	for i, h := range hosts {
		if i == 0 || h.Instance != hosts[i-1].Instance {
			view.Sightings = append(view.Sightings, h.Sighting)
		}
	}
	if fmt.Sprint(err) != fmt.Sprint(r.last.Err) || !reflect.DeepEqual(view.Sightings, r.last.Sightings) {
		r.last = view
		r.Report(view)
	}
}

// Usable returns the interfaces that have an address and pass the test. With none it returns loopback, so
// that two copies on a computer with no network still find each other.
func Usable(all []netio.Interface, test func(netio.Interface) bool) []netio.Interface {
	var usable, loopback []netio.Interface
	for _, i := range all {
		if i.Loopback {
			loopback = append(loopback, i)
		} else if len(i.Addrs) > 0 && test(i) {
			usable = append(usable, i)
		}
	}
	if len(usable) == 0 {
		return loopback
	}
	return usable
}

// An Outcome sums up the attempts to send one packet on every interface. The zero Outcome has seen none.
type Outcome struct {
	sent bool
	err  error
}

// Add records an attempt.
func (o *Outcome) Add(on netio.Interface, err error) {
	if err == nil {
		o.sent = true
	} else if !on.Loopback && (o.err == nil || errors.Is(err, netio.ErrNoRoute)) {
		o.err = err
	}
}

// Err is nil if any attempt worked: one dead interface, such as a VPN's, is no fault.
func (o *Outcome) Err() error {
	switch {
	case o.sent:
		return nil
	case o.err == nil:
		return ErrNoNetwork
	case errors.Is(o.err, netio.ErrNoRoute):
		return ErrNoPermission
	}
	return fmt.Errorf("nothing can be sent on the local network; check the firewall: %w", o.err)
}
