package netio

import (
	"context"
	"errors"
	"net/netip"
	"slices"
)

// A Family is IPv4 or IPv6.
type Family int

// Each is the length of its addresses in bits.
const (
	IPv4 Family = 32
	IPv6 Family = 128
)

// ErrOtherFamily means that a name has no address of the family that was asked for.
var ErrOtherFamily = errors.New("it has no address of that family")

type familyKey struct{}

// Only returns a context under which [Dial] keeps to f, however many layers lie between.
func (f Family) Only(ctx context.Context) context.Context {
	return context.WithValue(ctx, familyKey{}, f)
}

// resolveFamily is [Resolve], less the addresses that [Family.Only] rules out.
func resolveFamily(ctx context.Context, h Handle, hostPort string) ([]netip.AddrPort, error) {
	addrs, err := Resolve(ctx, h, hostPort)
	if f, only := ctx.Value(familyKey{}).(Family); only && err == nil {
		if addrs = slices.DeleteFunc(addrs, func(a netip.AddrPort) bool { return a.Addr().BitLen() != int(f) }); len(addrs) == 0 {
			return nil, ErrOtherFamily
		}
	}
	return addrs, err
}
