package transport_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/transport"
)

func TestParseTURN(t *testing.T) {
	for text, want := range map[string]transport.TURNServer{
		"turn:ada:pw@example.org:99": {Addr: "example.org:99", Username: "ada", Password: "pw"},
		" TURN:ada:p:w@d@192.0.2.1 ": {Addr: "192.0.2.1:3478", Username: "ada", Password: "p:w@d"},
		"turns://ada:pw@[::1]":       {TLSAddr: "[::1]:5349", Username: "ada", Password: "pw"},
		"turn:example.org:3478":      {},
		"stun:ada:pw@example.org":    {},
		"turn:ada:pw@example.org:0":  {},
		"turn:ada:pw@a:b:c":          {},
		"turn:ada:pw@":               {},
	} {
		got, err := transport.ParseTURN(text)
		if got != want || (err == nil) != (want != transport.TURNServer{}) || err != nil && strings.Contains(err.Error(), "pw") {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestRelayURLsAreGroupedByHost(t *testing.T) {
	got := transport.TURNServers([]string{
		"turn:example.org?transport=udp", "turn:example.org:3478?transport=tcp", "turns:example.org:443?transport=tcp",
		"turn:[2001:db8::1]", "stun:example.org", "turn:",
	}, "u", "p")
	want := []transport.TURNServer{
		{Addr: "example.org:3478", TLSAddr: "example.org:443", Username: "u", Password: "p"},
		{Addr: "[2001:db8::1]:3478", Username: "u", Password: "p"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
