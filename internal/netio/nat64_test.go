package netio

import (
	"net/netip"
	"testing"
)

// The examples are those of RFC 6052, section 2.4.
func TestNAT64PrefixesOfEveryLengthAreFoundAndUsed(t *testing.T) {
	four := netip.MustParseAddr("192.0.2.33")
	for text, want := range map[string]string{
		"2001:db8::/32": "2001:db8:c000:221::", "2001:db8:100::/40": "2001:db8:1c0:2:21::",
		"2001:db8:122::/48": "2001:db8:122:c000:2:2100::", "2001:db8:122:300::/56": "2001:db8:122:3c0:0:221::",
		"2001:db8:122:344::/64": "2001:db8:122:344:c0:2:2100:0", "64:ff9b::/96": "64:ff9b::192.0.2.33",
	} {
		prefix, six := netip.MustParsePrefix(text), netip.MustParseAddr(want)
		found := findPrefix([]netip.Addr{wellKnown[0], embed(prefix, wellKnown[1])})
		if found == nil || *found != prefix || embed(prefix, four) != six {
			t.Fatalf("%v: found %v, and embedded as %v", prefix, found, embed(prefix, four))
		}
		var network translator
		network.prefix.Store(found)
		// A stranger on the internet must not pass for a computer on the LAN.
		forged := embed(prefix, netip.MustParseAddr("192.168.1.2"))
		if network.original(six) != four || network.original(forged) != forged {
			t.Errorf("%v: read back as %v and %v", prefix, network.original(six), network.original(forged))
		}
	}
	if found := findPrefix([]netip.Addr{netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("::ffff:192.0.0.170")}); found != nil {
		t.Errorf("found %v in an answer that no DNS64 made", found)
	}
}
