// Package nat finds out, by STUN, how a computer's router treats UDP (RFC 5780). It reports measurements
// only, and knows nothing of links or of what players are told.
package nat

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/stun/v4"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/stunurl"
)

// resolveTimeout gives up on a LAN without DNS long before the resolver would.
const resolveTimeout = 2 * time.Second

// A TransactionID pairs a response with its request.
type TransactionID = [stun.TransactionIDSize]byte

// NewRequest returns a binding request. change holds stunreply.ChangeIP, stunreply.ChangePort or neither.
func NewRequest(change byte) (TransactionID, []byte) {
	m := stun.MustBuild(stun.TransactionID, stun.BindingRequest)
	if change != 0 {
		m.Add(stun.AttrChangeRequest, []byte{0, 0, 0, change})
	}
	return m.TransactionID, m.Raw
}

// A Response answers a binding request.
type Response struct {
	ID TransactionID
	// Mapped is the address the request came from. It is zero in an error response.
	Mapped netip.AddrPort
	// Other is the server's second address, if it names one.
	Other netip.AddrPort
}

// ParseResponse returns false for anything but a binding response.
func ParseResponse(packet []byte) (Response, bool) {
	var m stun.Message
	if !stun.IsMessage(packet) || stun.Decode(packet, &m) != nil {
		return Response{}, false
	}
	r := Response{ID: m.TransactionID}
	if m.Type != stun.BindingSuccess {
		return r, m.Type == stun.BindingError
	}
	var xored stun.XORMappedAddress
	var plain stun.MappedAddress
	if xored.GetFrom(&m) == nil {
		r.Mapped = addrPort(xored.IP, xored.Port)
	} else if plain.GetFrom(&m) == nil {
		r.Mapped = addrPort(plain.IP, plain.Port)
	}
	if other := new(stun.OtherAddress); other.GetFrom(&m) == nil {
		r.Other = addrPort(other.IP, other.Port)
	}
	return r, r.Mapped.IsValid()
}

func addrPort(ip net.IP, port int) netip.AddrPort {
	a, ok := netip.AddrFromSlice(ip)
	if a = a.Unmap(); !ok || port == 0 || a.IsUnspecified() || a.IsMulticast() || a == netio.LimitedBroadcast {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(a, uint16(port))
}

// Resolve returns at most one address of each family for each server ("host" or "host:port"), in order.
// It skips those that do not resolve within two seconds.
func Resolve(ctx context.Context, h netio.Handle, servers []string) []netip.AddrPort {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	found := make([][]netip.AddrPort, len(servers))
	var lookups sync.WaitGroup
	for i, server := range servers {
		if u, ok := stunurl.Parse(server); ok {
			server = u.Addr()
		}
		lookups.Go(func() {
			all, _ := netio.Resolve(ctx, h, server)
			found[i] = slices.CompactFunc(all, func(a, b netip.AddrPort) bool { return a.Addr().Is4() == b.Addr().Is4() })
		})
	}
	lookups.Wait()
	var addrs []netip.AddrPort
	for _, a := range slices.Concat(found...) {
		if !slices.Contains(addrs, a) {
			addrs = append(addrs, a)
		}
	}
	return addrs
}
