package transport_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/transport"
)

func TestParseTURN(t *testing.T) {
	for text, want := range map[string]transport.TURNServer{
		"turn:ada:pw@example.org:99":                                 {Addr: "example.org:99", Username: "ada", Password: "pw"},
		" TURN:ada:p:w@d@192.0.2.1 ":                                 {Addr: "192.0.2.1:3478", Username: "ada", Password: "p:w@d"},
		"turns://ada:pw@[::1]":                                       {TLSAddr: "[::1]:5349", Username: "ada", Password: "pw"},
		"turn:1798000000:ada:c2ln/+=@example.org:3478?transport=udp": {Addr: "example.org:3478", Username: "1798000000:ada", Password: "c2ln/+="},
		"turn:1798000000%3Aada:p%3A@example.org:443?transport=tcp":   {TCPAddr: "example.org:443", Username: "1798000000:ada", Password: "p%3A"},
		"turns:1798000000:pw@example.org:443?transport=tcp":          {TLSAddr: "example.org:443", Username: "1798000000", Password: "pw"},
		"turns:ada:pw@example.org?transport=udp":                     {},
		"turn:example.org:3478":                                      {},
		"stun:ada:pw@example.org":                                    {},
		"turn:ada:pw@example.org:0":                                  {},
		"turn:ada:pw@a:b:c":                                          {},
		"turn:ada:pw@":                                               {},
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
		"turn:b.example:3478?transport=udp", "turn:b.example:3478?transport=tcp", "turn:b.example:80?transport=tcp", "turns:b.example:443", "turns:b.example",
	}, "u", "p")
	want := []transport.TURNServer{
		{Addr: "example.org:3478", TLSAddr: "example.org:443", Username: "u", Password: "p"},
		{Addr: "[2001:db8::1]:3478", Username: "u", Password: "p"},
		{Addr: "b.example:3478", TCPAddr: "b.example:80", TLSAddr: "b.example:443", Username: "u", Password: "p"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseTURN(f *testing.F) {
	f.Add("turn:1798000000:ada:pw@[::1]:9?transport=tcp")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := transport.ParseTURN(text); err == nil && (s.Username == "" || s.Addr+s.TCPAddr+s.TLSAddr == "") {
			t.Errorf("%q gives %+v", text, s)
		}
	})
}
