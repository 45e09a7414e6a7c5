package transport

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/crypto/cryptobyte"

	"github.com/muster/muster/transport/internal/admission"
	"github.com/muster/muster/transport/internal/path"

	"github.com/muster/muster/transport/internal/punch"
)

const (
	contactVersion = 1
	// maxContactAddrs leaves room for a caller to add a few addresses to a mesh's own.
	maxContactAddrs = 12
)

// A Contact is how to reach a mesh.
type Contact struct {
	// Key is who must answer. If it is zero, anyone at one of the addresses will do.
	Key Key
	// Addrs are its public, forwarded and LAN addresses; at most 12.
	Addrs []netip.AddrPort
	Hint  Hint
}

// A Hint is what a mesh has measured about its own NAT. It orders a dialler's attempts, and rules none
// out. The zero Hint says nothing.
type Hint uint8

// The low bits of a Hint are the punch.Mapping.
const (
	hintMapping   Hint = 7
	hintForwarded Hint = 8 // the router has agreed to forward the port
)

func (h Hint) mapping() punch.Mapping { return punch.Mapping(h & hintMapping) }

// open reports whether a stranger's packet is likely to get in.
func (h Hint) open() bool { return h&hintForwarded != 0 || h.mapping() == punch.None }

// endpoint is the contact as a punch sees it.
func (c Contact) endpoint() punch.Endpoint {
	for _, a := range c.Addrs {
		if path.BehindNAT(a) {
			return punch.Endpoint{Public: a, Mapping: c.Hint.mapping()}
		}
	}
	return punch.Endpoint{Mapping: c.Hint.mapping()}
}

func (c Contact) target() admission.Target {
	return admission.Target{Key: c.Key, Addrs: c.Addrs, NAT: c.endpoint(), Open: c.Hint.open()}
}

// MarshalBinary encodes the contact in 35 bytes, and 7 more for each IPv4 address. Zones are left out,
// as they mean nothing on another computer.
func (c Contact) MarshalBinary() ([]byte, error) {
	if len(c.Addrs) > maxContactAddrs {
		return nil, fmt.Errorf("a contact holds at most %d addresses, and this has %d", maxContactAddrs, len(c.Addrs))
	}
	for _, a := range c.Addrs {
		if !a.IsValid() {
			return nil, errors.New("a contact cannot hold an empty address")
		}
	}
	return punch.AppendAddrs(append([]byte{contactVersion, byte(c.Hint)}, c.Key[:]...), c.Addrs), nil
}

// UnmarshalBinary is the inverse of [Contact.MarshalBinary].
func (c *Contact) UnmarshalBinary(b []byte) error {
	var parsed Contact
	var version uint8
	s := cryptobyte.String(b)
	if s.ReadUint8(&version) && version != contactVersion {
		return fmt.Errorf("the contact has format %d, and this program reads format %d: update it", version, contactVersion)
	}
	if !s.ReadUint8((*uint8)(&parsed.Hint)) || !s.CopyBytes(parsed.Key[:]) ||
		!punch.ReadAddrs(&s, &parsed.Addrs, maxContactAddrs) || !s.Empty() {
		return errors.New("the contact is incomplete or damaged")
	}
	*c = parsed
	return nil
}
