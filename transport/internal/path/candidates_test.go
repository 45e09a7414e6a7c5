package path

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster/muster/internal/netio"
)

// adapter makes an interface from its addresses, of which a starred one is a source.
func adapter(addrs string) (i netio.Interface) {
	for text := range strings.FieldsSeq(addrs) {
		text, source := strings.CutPrefix(text, "*")
		p := netip.MustParsePrefix(text)
		if i.Addrs = append(i.Addrs, p); source {
			i.Sources = append(i.Sources, p.Addr())
		}
	}
	return i
}

func TestOfferedAddressesAreTheOnesInUse(t *testing.T) {
	var bridges []string
	for i := range 12 {
		bridges = append(bridges, fmt.Sprintf("172.%d.0.1/16 fe80::%d/64", 17+i, i+1))
	}
	for _, c := range []struct {
		name     string
		adapters []string
		want     string
	}{
		{"bridges first", append(bridges, "*192.168.1.2/24"), "192.168.1.2 172.17.0.1 172.18.0.1 172.19.0.1"},
		{"bridges and no way out", append(bridges, "192.168.1.2/24"), "192.168.1.2 172.17.0.1 172.18.0.1 172.19.0.1"},
		{"a VPN", append(bridges, "192.168.1.2/24", "*10.8.0.6/24"), "10.8.0.6 192.168.1.2 172.17.0.1 172.18.0.1"},
		{"temporary addresses", []string{"*10.0.0.2/8 2001:db8::a/64 *2001:db8::b/64 2001:db8::c/64 fd00::5/64 fd00::6/64"}, "10.0.0.2 2001:db8::b fd00::5"},
		{"no network", []string{"127.0.0.1/8 ::1/128"}, "127.0.0.1"},
	} {
		w := newWorld(t, 1)
		var interfaces []netio.Interface
		for _, addrs := range c.adapters {
			interfaces = append(interfaces, adapter(addrs))
		}
		w.nodes[0].Local.SetInterfaces(w.now, interfaces)
		var got []string
		for _, a := range w.nodes[0].Local.Offer().Addrs {
			got = append(got, a.Addr().String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: offered %v, want %s", c.name, got, c.want)
		}
	}
}
