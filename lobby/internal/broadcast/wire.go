// Package broadcast finds games by IPv4 broadcast on every interface. It does not know what a listing says.
//
// Every packet starts with "MSTR", a version and a kind. Numbers are big-endian.
//
//	query    (1)  nonce (8) | zeros
//	presence (2)  nonce (8) | session (8) | revision (4)
//	advert   (3)  nonce (8) | session (8) | revision (4) | port (2) | length (1) | instance | listing
//	goodbye  (4)  nonce (8) | session (8) | revision (4)
//
// A host broadcasts its advert regularly, with a zero nonce. It also answers each query directly, which
// times the round trip and passes firewalls that admit only replies. An answer is never longer than its
// query: it is the advert if that fits, and a presence otherwise. A session is one run of one advertiser.
package broadcast

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby/internal/lan"
)

// Port is shared by every copy on a computer. It is next to the game's.
const Port = 49095

const (
	prefix       = "MSTR\x01"
	querySize    = len(prefix) + 1 + 8
	presenceSize = querySize + 8 + 4
	maxAdvert    = presenceSize + 3 + lan.MaxInstance + lan.MaxListing
)

type kind byte

const (
	query kind = 1 + iota
	presence
	advert
	goodbye
)

type session uint64

type message struct {
	kind     kind
	nonce    uint64
	session  session
	revision uint32
	advert   lan.Advert // without its title
}

var errMalformed = errors.New("not a discovery packet of this version")

func (m message) append(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(append(append(b, prefix...), byte(m.kind)), m.nonce)
	if m.kind == query {
		return b
	}
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(b, uint64(m.session)), m.revision)
	if m.kind != advert {
		return b
	}
	b = append(binary.BigEndian.AppendUint16(b, m.advert.Port), byte(len(m.advert.Instance)))
	return append(append(b, m.advert.Instance...), m.advert.Listing...)
}

// parse returns a message whose listing is part of b.
func parse(b []byte) (message, error) {
	if len(b) < querySize || string(b[:len(prefix)]) != prefix {
		return message{}, errMalformed
	}
	m := message{kind: kind(b[len(prefix)]), nonce: binary.BigEndian.Uint64(b[len(prefix)+1:])}
	if m.kind == query {
		return m, nil
	}
	if m.kind < query || m.kind > goodbye || len(b) < presenceSize {
		return message{}, errMalformed
	}
	m.session, m.revision = session(binary.BigEndian.Uint64(b[querySize:])), binary.BigEndian.Uint32(b[querySize+8:])
	if m.kind != advert {
		return m, nil
	}
	if b = b[presenceSize:]; len(b) < 3 || len(b) < 3+int(b[2]) {
		return message{}, errMalformed
	}
	end := 3 + int(b[2])
	m.advert = lan.Advert{Port: binary.BigEndian.Uint16(b), Instance: string(b[3:end]), Listing: b[end:]}
	return m, m.advert.Validate()
}

func listen(h netio.Handle, port uint16) (netio.UDPConn, error) {
	return netio.Of(h).ListenUDP(netip.AddrPortFrom(netip.IPv4Unspecified(), port), netio.UDPOptions{Shared: port != 0})
}

// subnets are the computer's IPv4 networks as they were last seen.
type subnets struct {
	adapters   *netio.Adapters
	interfaces []netio.Interface
}

// send broadcasts on each subnet by its own address and interface, so that the default route has no say.
func (s *subnets) send(conn netio.UDPConn, packet []byte) error {
	s.interfaces = lan.Usable(s.adapters.List(), func(i netio.Interface) bool {
		return i.Broadcast && slices.ContainsFunc(i.Addrs, func(p netip.Prefix) bool { return p.Addr().Is4() })
	})
	var outcome lan.Outcome
	for _, i := range s.interfaces {
		for _, p := range i.Addrs {
			if !p.Addr().Is4() {
				continue
			}
			to, ok := netio.BroadcastAddr(p)
			if !ok {
				to = netio.LimitedBroadcast
			}
			outcome.Add(i, conn.WriteWith(packet, netip.AddrPortFrom(to, Port), netio.WriteOptions{Interface: i.Index}))
		}
	}
	return outcome.Err()
}

// near reports whether a packet comes from a neighbour, and not from beyond a router: a listing holds the game's ID.
func (s *subnets) near(p lan.Packet) bool {
	_, onLink := netio.OnLink(s.interfaces, p.From.Addr())
	return onLink || p.From.Addr().IsLoopback() || p.To == netio.LimitedBroadcast
}
