package transport_test

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/transport"
)

// The secret and key are Alice's, from RFC 7748.
const (
	storedIdentity = "muster-identity-1:dwdtCnMYpX08FsFyUbJmRd9ML4frwJkqsXf7pR25LCqFIPAJiTCnVHSLfdy0PvdaDb86DSY4GvTrpKmOqptOag"
	storedKey      = "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"
	storedContact  = "0102" + storedKey + "0204cb007107bfc61020010db80000000000000000000000010001"
)

func TestStoredIdentityStillLoads(t *testing.T) {
	var id transport.Identity
	must(t, id.UnmarshalText([]byte(storedIdentity+"\r\n")))
	key := id.Key()
	text, err := id.MarshalText()
	parsed, _ := transport.ParseKey(key.String())
	if hex.EncodeToString(key[:]) != storedKey || string(text) != storedIdentity || err != nil || parsed != key {
		t.Errorf("key %x, stored again as %q, %v", key, text, err)
	}
	if shown := fmt.Sprintf("%v %+v", id, transport.Config{Identity: id}); strings.Contains(shown, "119 7 109") || id.Derive("a") == id.Derive("b") {
		t.Errorf("the secret shows in %s, or labels derive the same", shown)
	}
}

func TestDamagedIdentityIsNotAnotherPlayer(t *testing.T) {
	for _, text := range []string{"", storedIdentity[:80], strings.Replace(storedIdentity, "CnMY", "CnMZ", 1), strings.Replace(storedIdentity, "-1:", "-2:", 1)} {
		if err := new(transport.Identity).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzIdentity(f *testing.F) {
	f.Add(storedIdentity)
	f.Fuzz(func(t *testing.T, text string) {
		var id, again transport.Identity
		if id.UnmarshalText([]byte(text)) == nil {
			stored, err := id.MarshalText()
			if err != nil || again.UnmarshalText(stored) != nil || again != id {
				t.Errorf("stored again as %q, %v", stored, err)
			}
		}
	})
}

func TestStoredContactStillLoads(t *testing.T) {
	b, _ := hex.DecodeString(storedContact)
	var c transport.Contact
	must(t, c.UnmarshalBinary(b))
	want := []netip.AddrPort{netip.MustParseAddrPort("203.0.113.7:49094"), netip.MustParseAddrPort("[2001:db8::1]:1")}
	if hex.EncodeToString(c.Key[:]) != storedKey || c.Hint != 2 || !reflect.DeepEqual(c.Addrs, want) {
		t.Errorf("got %+v", c)
	}
}

func FuzzContact(f *testing.F) {
	b, _ := hex.DecodeString(storedContact)
	f.Add(b)
	f.Fuzz(func(t *testing.T, b []byte) {
		var c, again transport.Contact
		if c.UnmarshalBinary(b) == nil {
			b, err := c.MarshalBinary()
			if err != nil || again.UnmarshalBinary(b) != nil || !reflect.DeepEqual(c, again) {
				t.Errorf("%+v became %+v, %v", c, again, err)
			}
		}
	})
}
