package transport

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/internal/punch"
	"github.com/muster/muster/transport/internal/relay"
)

func TestFailureNamesWhatWasObservedAndWhatBecameOfTheRelay(t *testing.T) {
	on := func(prefix string) []netio.Interface {
		return []netio.Interface{{Name: "eth0", Addrs: []netip.Prefix{netip.MustParsePrefix(prefix)}}}
	}
	four, six := netip.MustParseAddrPort("198.51.100.7:9"), netip.MustParseAddrPort("[2001:db8:2::7]:9")
	silent, hard := punch.Endpoint{Mapping: punch.Blocked}, punch.Endpoint{Public: netip.MustParseAddrPort("203.0.113.9:9"), Mapping: punch.Random}
	for _, c := range []struct {
		own  vantage
		peer netip.AddrPort
		says string
	}{
		{vantage{silent, on("10.0.0.2/24"), relay.Status{}, false}, four, "no STUN server answered.*none is on offer"},
		{vantage{silent, on("10.0.0.2/24"), relay.Status{Offered: true}, false}, four, "no STUN server answered.*has not answered"},
		{vantage{silent, on("10.0.0.2/24"), relay.Status{Offered: true, Held: true, Over: relay.UDP}, false}, four, "^could not connect: nothing answered"},
		{vantage{hard, on("10.0.0.2/24"), relay.Status{Offered: true, Err: &relay.Refusal{Code: 486}}, false}, four, "symmetric NAT.*server is full"},
		{vantage{silent, on("2001:db8:1::2/64"), relay.Status{}, false}, four, "your network has only IPv6"},
		{vantage{hard, on("2001:db8:1::2/64"), relay.Status{}, true}, four, "symmetric NAT"},
		{vantage{hard, on("10.0.0.2/24"), relay.Status{}, false}, six, "player's network has only IPv6"},
	} {
		got := c.own.unreachable(punch.Endpoint{}, []netip.AddrPort{c.peer}, false, nil).Error()
		if !regexp.MustCompile(c.says).MatchString(got) || strings.Contains(got, "probably") || strings.Contains(got, "address server") {
			t.Errorf("wanted %q, got %q", c.says, got)
		}
	}
}
