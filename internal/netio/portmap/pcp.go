package portmap

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
)

// PCP (RFC 6887), big-endian, to NAT-PMP's port. Addresses have 16 bytes, with IPv4 mapped into IPv6:
//
//	request    version 2, op, 0(2), seconds(4), the client's address
//	response   version 2, op+128, 0, result, seconds(4), uptime(4), 0(12)
//	MAP adds   nonce(12), protocol, 0(3), inside port(2), outside port(2), outside address
const (
	pcpVersion            = 2
	pcpAnnounce, pcpMap   = 0, 1
	pcpHeader, pcpMapSize = 24, 36
	pcpNetworkFailure     = 7
	protocolUDP           = 17
)

type pcpRouter struct{ home }

func findPCP(ctx context.Context, h home) router {
	r := pcpRouter{h}
	if _, err := r.call(ctx, pcpAnnounce, 0, nil); err != nil && !errors.As(err, new(pcpRefusal)) {
		return nil
	}
	return r
}

func (pcpRouter) protocol() string { return "PCP" }

// A pcpRefusal is a result code other than success.
type pcpRefusal uint8

func (r pcpRefusal) Error() string {
	return fmt.Sprintf("the router refused with PCP result %d", uint8(r))
}

func (r pcpRefusal) Is(target error) bool { return target == ErrNoAddress && r == pcpNetworkFailure }

// answersPCP reports whether packet is the response to request. A refusal may be only a header.
func answersPCP(packet, request []byte) bool {
	const nonceEnd = pcpHeader + 12
	switch {
	case len(packet) < pcpHeader || packet[0] != pcpVersion || packet[1] != request[1]+pmpResponse:
		return false
	case len(request) > pcpHeader && len(packet) >= len(request):
		return bytes.Equal(packet[pcpHeader:nonceEnd], request[pcpHeader:nonceEnd])
	}
	return len(request) == pcpHeader || packet[3] != 0
}

func (r pcpRouter) call(ctx context.Context, op byte, lasts time.Duration, payload []byte) (response []byte, err error) {
	self := r.self.As16()
	request := slices.Concat(binary.BigEndian.AppendUint32([]byte{pcpVersion, op, 0, 0}, uint32(lasts/time.Second)), self[:], payload)
	err = r.converse(ctx,
		func(conn netio.UDPConn) error { return conn.WriteTo(request, netip.AddrPortFrom(r.gateway, pmpPort)) },
		func(packet []byte) bool {
			response = packet
			return answersPCP(packet, request)
		})
	if err == nil && response[3] != 0 {
		err = pcpRefusal(response[3])
	}
	return response, err
}

func (r pcpRouter) request(ctx context.Context, wanted uint16, lasts time.Duration) (grant, error) {
	payload := binary.BigEndian.AppendUint16(append(r.nonce(), protocolUDP, 0, 0, 0), r.port)
	anyAddress := netip.IPv4Unspecified().As16()
	response, err := r.call(ctx, pcpMap, lasts, append(binary.BigEndian.AppendUint16(payload, wanted), anyAddress[:]...))
	if err != nil {
		return grant{}, err
	}
	outside := response[pcpHeader+18 : pcpHeader+pcpMapSize]
	return grant{
		wan: netip.AddrFrom16([16]byte(outside[2:])).Unmap(), outside: binary.BigEndian.Uint16(outside),
		lasts: time.Duration(binary.BigEndian.Uint32(response[4:])) * time.Second,
	}, nil
}

func (r pcpRouter) forward(ctx context.Context, wanted uint16) (grant, error) {
	return r.request(ctx, wanted, lease)
}

func (r pcpRouter) remove(ctx context.Context, _ uint16) error {
	_, err := r.request(ctx, 0, 0)
	return err
}
