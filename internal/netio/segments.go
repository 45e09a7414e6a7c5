package netio

import "net/netip"

// MaxSegments is the most datagrams that one call to WriteSegments takes.
const MaxSegments = 32

// WriteSegments sends b as datagrams of size bytes each, of which the last may be shorter. Where the system
// can, that takes one call into it, which is most of what a bulk transfer costs. It does not allocate.
func WriteSegments(c UDPConn, b []byte, size int, to netip.AddrPort) error {
	if s, ok := c.(*udpSocket); ok && len(b) > size && s.pins.Load().control(to) == nil && s.writeSegments(b, size, to) {
		return nil
	}
	for ; len(b) > 0; b = b[min(size, len(b)):] {
		if failure := c.WriteTo(b[:min(size, len(b))], to); failure != nil {
			return failure
		}
	}
	return nil
}
