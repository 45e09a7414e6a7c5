// Package punch decides how two players open their NATs to each other, and holds the messages by which
// they agree on it. It owns no socket and no clock, and knows nothing of keys: its messages are sealed by
// the caller.
//
//	address  size:1 (0, 4 or 16) ip:size port:2 (absent if size is 0)
//	probe    01 flags:1 challenge:8 echo:8 | address seen, padded to 19 bytes
//	offer    02 serial:2 ack:2 round:2 flags:1 mapping:1 step:1 | public address |
//	         count:1 addresses | count:1 relay addresses
package punch

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/crypto/cryptobyte"
)

// The first byte of each kind of message.
const (
	TypeProbe = 1
	TypeOffer = 2
)

// An offer's limits keep it within a handshake.
const (
	MaxAddrs  = 8
	MaxRelays = 2
)

// ErrMalformed is returned for a message that cannot be parsed.
var ErrMalformed = errors.New("malformed control message")

// AppendAddr encodes an address, without its zone. The zero address takes one byte.
func AppendAddr(dst []byte, a netip.AddrPort) []byte {
	if !a.IsValid() {
		return append(dst, 0)
	}
	ip := a.Addr().Unmap().AsSlice()
	return binary.BigEndian.AppendUint16(append(append(dst, byte(len(ip))), ip...), a.Port())
}

func readAddr(s *cryptobyte.String, a *netip.AddrPort) bool {
	var raw cryptobyte.String
	if !s.ReadUint8LengthPrefixed(&raw) {
		return false
	}
	if len(raw) == 0 {
		return true
	}
	var port uint16
	ip, ok := netip.AddrFromSlice(raw)
	ok = ok && s.ReadUint16(&port)
	*a = netip.AddrPortFrom(ip.Unmap(), port)
	return ok
}

// AppendAddrs encodes a list of at most 255 addresses.
func AppendAddrs(dst []byte, list []netip.AddrPort) []byte {
	dst = append(dst, byte(len(list)))
	for _, a := range list {
		dst = AppendAddr(dst, a)
	}
	return dst
}

// ReadAddrs is the inverse of AppendAddrs. It fails on a list longer than limit.
func ReadAddrs(s *cryptobyte.String, list *[]netip.AddrPort, limit int) bool {
	var count uint8
	if !s.ReadUint8(&count) || int(count) > limit {
		return false
	}
	for range count {
		var a netip.AddrPort
		if !readAddr(s, &a) || !a.IsValid() {
			return false
		}
		*list = append(*list, a)
	}
	return true
}

// ProbeFlags describe the path that a probe is sent on, and its sender's plight.
type ProbeFlags uint8

const (
	Nominated ProbeFlags = 1 << iota // the sender leads, and sends its data this way
	TimedOut                         // the sender has stopped hearing the receiver
	ViaServer                        // the path passes a TURN server
	Overdue                          // the data that the sender expects on the active path is late
	Lossy                            // the sender leads, and wants to try the web relay
	ViaWeb                           // the server of ViaServer is the web relay
)

// A Probe tests a path. Every probe has one size, so answering one amplifies nothing.
type Probe struct {
	Flags ProbeFlags
	// Challenge, unless zero, is to be sent back as Echo on the same path.
	Challenge, Echo uint64
	// Seen is the address that the receiver's packets come from.
	Seen netip.AddrPort
}

const probeSize = 2 + 8 + 8 + 19

// Append encodes p.
func (p Probe) Append(dst []byte) []byte {
	end := len(dst) + probeSize
	dst = binary.BigEndian.AppendUint64(append(dst, TypeProbe, byte(p.Flags)), p.Challenge)
	dst = AppendAddr(binary.BigEndian.AppendUint64(dst, p.Echo), p.Seen)
	return append(dst, make([]byte, end-len(dst))...)
}

// ParseProbe is the inverse of Probe.Append.
func ParseProbe(b []byte) (p Probe, err error) {
	s := cryptobyte.String(b)
	if len(b) != probeSize || b[0] != TypeProbe || !s.Skip(1) || !s.ReadUint8((*uint8)(&p.Flags)) ||
		!s.ReadUint64(&p.Challenge) || !s.ReadUint64(&p.Echo) || !readAddr(&s, &p.Seen) {
		return Probe{}, ErrMalformed
	}
	return p, nil
}

// OfferFlags are the yes-or-no parts of an offer.
type OfferFlags uint8

const (
	// Opened says that the sender has opened its NAT for this round, so packets sent to it do no harm.
	Opened OfferFlags = 1 << iota
	// WantAck asks for an offer in return.
	WantAck
	// GamePort says that Endpoint is the game's port in spite of the round, whose punch has succeeded.
	GamePort
)

// An Offer is everything that one side currently tells the other. Each replaces the last, so they can be
// lost, repeated or reordered.
type Offer struct {
	// Serial grows when the rest changes. Ack is the newest Serial that the sender has received.
	Serial, Ack uint16
	Round       Round
	Flags       OfferFlags
	// Endpoint is the socket that the sender punches from in this round.
	Endpoint Endpoint
	// Addrs can be tried at once: LAN, IPv6 and forwarded addresses.
	Addrs []netip.AddrPort
	// Relays are the sender's addresses on TURN servers.
	Relays []netip.AddrPort
}

// Append encodes o.
func (o Offer) Append(dst []byte) []byte {
	dst = append(dst, TypeOffer)
	for _, n := range []uint16{o.Serial, o.Ack, uint16(o.Round)} {
		dst = binary.BigEndian.AppendUint16(dst, n)
	}
	dst = append(dst, byte(o.Flags), byte(o.Endpoint.Mapping), byte(o.Endpoint.Step))
	return AppendAddrs(AppendAddrs(AppendAddr(dst, o.Endpoint.Public), o.Addrs), o.Relays)
}

// ParseOffer is the inverse of Offer.Append.
func ParseOffer(b []byte) (o Offer, err error) {
	s := cryptobyte.String(b)
	var kind, step uint8
	if !s.ReadUint8(&kind) || kind != TypeOffer ||
		!s.ReadUint16(&o.Serial) || !s.ReadUint16(&o.Ack) || !s.ReadUint16((*uint16)(&o.Round)) ||
		!s.ReadUint8((*uint8)(&o.Flags)) || !s.ReadUint8((*uint8)(&o.Endpoint.Mapping)) || !s.ReadUint8(&step) ||
		o.Endpoint.Mapping > Blocked || !readAddr(&s, &o.Endpoint.Public) ||
		!ReadAddrs(&s, &o.Addrs, MaxAddrs) || !ReadAddrs(&s, &o.Relays, MaxRelays) || !s.Empty() {
		return Offer{}, ErrMalformed
	}
	o.Endpoint.Step = int8(step)
	return o, nil
}

// Newer reports whether a comes after b, in counters that wrap.
func Newer[T ~uint16](a, b T) bool { return int16(a-b) > 0 }
