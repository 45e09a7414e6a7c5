package relay

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/pion/stun/v4"
)

func seconds(d time.Duration) stun.RawAttribute {
	return stun.RawAttribute{Type: stun.AttrLifetime, Value: binary.BigEndian.AppendUint32(nil, uint32(d/time.Second))}
}

type peerAddress netip.AddrPort

func (a peerAddress) AddTo(m *stun.Message) error {
	addr := netip.AddrPort(a)
	return stun.XORMappedAddress{IP: addr.Addr().AsSlice(), Port: int(addr.Port())}.AddToAs(m, stun.AttrXORPeerAddress)
}

func addressIn(m *stun.Message, attribute stun.AttrType) netip.AddrPort {
	var a stun.XORMappedAddress
	if a.GetFromAs(m, attribute) != nil {
		return netip.AddrPort{}
	}
	ip, _ := netip.AddrFromSlice(a.IP)
	return netip.AddrPortFrom(ip.Unmap(), uint16(a.Port))
}

// messageSize returns the length of the message that starts with header. Only streams pad a channel's data.
func messageSize(header []byte, stream bool) int {
	switch size := int(binary.BigEndian.Uint16(header[2:])); {
	case header[0]&0xC0 != 0x40:
		return 20 + size
	case stream:
		return 4 + (size+3)&^3
	default:
		return 4 + size
	}
}
