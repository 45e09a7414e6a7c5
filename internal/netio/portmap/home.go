package portmap

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
)

// firstOutside lies above the ports that games and services are known by.
const firstOutside = 28_000

var anyIPv4 = netip.AddrPortFrom(netip.IPv4Unspecified(), 0)

// A home is this computer, its port and its gateway.
type home struct {
	network       netio.Handle
	gateway, self netip.Addr
	lan           int // the interface's index
	port          uint16
	secret        []byte
}

func findHome(h netio.Handle, port uint16, secret []byte) (home, error) {
	gateway, err := netio.Of(h).Gateway()
	if err != nil {
		return home{}, err
	}
	interfaces, _ := netio.Of(h).Interfaces()
	lan, _ := netio.OnLink(interfaces, gateway)
	own := slices.IndexFunc(lan.Addrs, func(p netip.Prefix) bool { return p.Contains(gateway) })
	if own < 0 {
		return home{}, ErrNoService
	}
	return home{network: h, gateway: gateway, self: lan.Addrs[own].Addr(), lan: lan.Index, port: port, secret: secret}, nil
}

func (h home) derive(purpose string, n uint16) []byte {
	mac := hmac.New(sha256.New, h.secret)
	fmt.Fprint(mac, "muster port mapping ", purpose, " ", n)
	return mac.Sum(nil)
}

// outsideAfter returns the outside port to ask for when that one is taken, or after 0 the first. Strangers
// cannot guess it, and it is the same at every start, so that invites and recent games stay good.
func (h home) outsideAfter(taken uint16) uint16 {
	port := firstOutside + binary.BigEndian.Uint16(h.derive("port", taken))%(1<<16-firstOutside)
	if port == h.port {
		return port ^ 1
	}
	return port
}

// nonce is the same at every start too, as PCP lets only the nonce's holder change a mapping.
func (h home) nonce() []byte { return h.derive("nonce", h.port)[:12] }

// converse calls send until accept takes a datagram from the gateway, or ctx ends.
func (h home) converse(ctx context.Context, send func(netio.UDPConn) error, accept func([]byte) bool) error {
	conn, err := netio.Of(h.network).ListenUDP(anyIPv4, netio.UDPOptions{})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	buf := make([]byte, 2048)
	for wait := 250 * time.Millisecond; ctx.Err() == nil; wait *= 2 { // RFC 6886's schedule
		if err := errors.Join(send(conn), conn.SetReadDeadline(time.Now().Add(wait))); err != nil {
			return err
		}
		for n, from, err := conn.ReadFrom(buf); err == nil; n, from, err = conn.ReadFrom(buf) {
			if from.Addr() == h.gateway && accept(buf[:n]) {
				return nil
			}
		}
	}
	return ctx.Err()
}
