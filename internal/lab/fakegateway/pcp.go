package fakegateway

import (
	"encoding/binary"
	"net/netip"
	"time"
)

// answerPCP follows RFC 6887, for ANNOUNCE and MAP.
func (g *Gateway) answerPCP(request []byte, client netip.Addr) []byte {
	const unsupportedVersion, refused, malformed, networkFailure, addressMismatch = 1, 2, 3, 7, 12
	be, response := binary.BigEndian, make([]byte, max(24, len(request)))
	copy(response[24:], request[min(24, len(request)):])
	response[0], response[1] = 2, request[1]+128
	be.PutUint32(response[8:], uint32(time.Since(g.started)/time.Second))
	switch {
	case request[0] != 2:
		response[3] = unsupportedVersion
	case len(request) != 24+36*int(request[1]) || request[1] > 1 || request[1] == 1 && request[36] != 17:
		response[3] = malformed
	case netip.AddrFrom16([16]byte(request[8:])).Unmap() != client:
		response[3] = addressMismatch
	case request[1] == 0:
	case !g.wan().IsValid():
		response[3] = networkFailure
	default:
		g.mu.Lock()
		defer g.mu.Unlock()
		inside, nonce := netip.AddrPortFrom(client, be.Uint16(request[40:])), [12]byte(request[24:])
		if l := g.leases[g.portOf(inside)]; g.options.Refuse || l != nil && l.nonce != nonce {
			response[3] = refused
			break
		}
		port, lasts := g.serve(inside, be.Uint16(request[42:]), time.Duration(be.Uint32(request[4:]))*time.Second)
		if lasts > 0 {
			g.leases[port].nonce = nonce
		}
		wan := g.wan().As16()
		be.PutUint32(response[4:], uint32(lasts/time.Second))
		be.PutUint16(response[42:], port)
		copy(response[44:], wan[:])
	}
	return response
}
