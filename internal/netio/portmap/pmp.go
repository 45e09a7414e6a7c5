package portmap

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/muster/muster/internal/netio"
)

// NAT-PMP (RFC 6886), big-endian, to the gateway's port 5351:
//
//	address request   version 0, op 0
//	mapping request   version 0, op 1, 0(2), inside port(2), outside port(2), seconds(4)
//	response          version 0, op+128, result(2), uptime(4), then the address(4) or the request's last 8 bytes
//
// It is written out here because go-nat-pmp can only use the operating system's sockets.
const (
	pmpPort             = 5351
	pmpAddress, pmpMap  = 0, 1
	pmpResponse         = 128
	pmpHeader           = 8
	pmpNotAuthorised    = 2
	pmpNoOutsideNetwork = 3
)

type pmpRouter struct{ home }

// A pmpRefusal is a result code other than success.
type pmpRefusal uint16

func (r pmpRefusal) Error() string {
	if r == pmpNotAuthorised {
		return "NAT-PMP is switched off in the router"
	}
	return fmt.Sprintf("the router refused with NAT-PMP result %d", uint16(r))
}

func (r pmpRefusal) Is(target error) bool { return target == ErrNoAddress && r == pmpNoOutsideNetwork }

func findPMP(ctx context.Context, h home) router {
	r := pmpRouter{h}
	if _, err := r.call(ctx, []byte{0, pmpAddress}); err != nil && !errors.As(err, new(pmpRefusal)) {
		return nil
	}
	return r
}

func (pmpRouter) protocol() string { return "NAT-PMP" }

// parsePMP returns the body of a response to op, or the router's refusal. ok is false for anything else.
func parsePMP(packet []byte, op byte) (body []byte, refusal pmpRefusal, ok bool) {
	if len(packet) < 4 || packet[0] != 0 || packet[1] != op+pmpResponse {
		return nil, 0, false
	}
	if result := binary.BigEndian.Uint16(packet[2:]); result != 0 {
		return nil, pmpRefusal(result), true
	}
	end := pmpHeader + 4 + 4*int(op)
	if len(packet) < end {
		return nil, 0, false
	}
	return packet[pmpHeader:end], 0, true
}

func (r pmpRouter) call(ctx context.Context, request []byte) (body []byte, err error) {
	var refusal pmpRefusal
	err = r.converse(ctx,
		func(conn netio.UDPConn) error { return conn.WriteTo(request, netip.AddrPortFrom(r.gateway, pmpPort)) },
		func(packet []byte) (ok bool) {
			body, refusal, ok = parsePMP(packet, request[1])
			return ok
		})
	if refusal != 0 {
		return nil, refusal
	}
	return body, err
}

func (r pmpRouter) request(ctx context.Context, outside uint16, lasts time.Duration) ([]byte, error) {
	request := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16([]byte{0, pmpMap, 0, 0}, r.port), outside)
	return r.call(ctx, binary.BigEndian.AppendUint32(request, uint32(lasts/time.Second)))
}

func (r pmpRouter) forward(ctx context.Context, wanted uint16) (grant, error) {
	body, err := r.call(ctx, []byte{0, pmpAddress})
	if err != nil {
		return grant{}, err
	}
	wan := netip.AddrFrom4([4]byte(body))
	if wan.IsUnspecified() {
		return grant{}, ErrNoAddress
	}
	if body, err = r.request(ctx, wanted, lease); err != nil {
		return grant{wan: wan}, err
	}
	return grant{wan, binary.BigEndian.Uint16(body[2:]), time.Duration(binary.BigEndian.Uint32(body[4:])) * time.Second}, nil
}

func (r pmpRouter) remove(ctx context.Context, _ uint16) error {
	_, err := r.request(ctx, 0, 0)
	return err
}
