// Package portmap asks the home router to forward a UDP port, by NAT-PMP, PCP or UPnP IGD. It talks to the
// default gateway and to nothing else, whatever other devices on the LAN claim.
package portmap

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	// lease is how long a mapping outlives a crash.
	lease = 20 * time.Minute
	// renewEvery is far within the lease, as renewing is also what mends a rebooted router.
	renewEvery = time.Minute
	// searchTime is how long a router has to show itself; UPnP lets it delay its answer by a second.
	searchTime = 1500 * time.Millisecond
	// requestTime allows for routers that rewrite their whole firewall for one mapping.
	requestTime = 5 * time.Second
	// removeTime is the most that a silent router delays an exit.
	removeTime = time.Second
	// firstRetry and lastRetry bound the wait before searching again: soon, for a router that is
	// restarting, and then seldom, for one that will never answer.
	firstRetry, lastRetry = 15 * time.Second, 5 * time.Minute
)

var (
	// ErrNoService means that the router answered no protocol.
	ErrNoService = errors.New("the router answers none of UPnP, NAT-PMP and PCP")
	// ErrNoAddress means that the router says it has no outside address. Many do so behind a second NAT.
	ErrNoAddress = errors.New("the router reports no outside address")
)

// A router is the gateway, spoken to in one protocol.
type router interface {
	protocol() string
	// forward maps or renews the port, at the wanted outside port if it can. It gives the router's own
	// address, if that was told, even when it fails.
	forward(ctx context.Context, wanted uint16) (grant, error)
	remove(ctx context.Context, outside uint16) error
}

type grant struct {
	wan     netip.Addr
	outside uint16
	lasts   time.Duration
}

// A Result is what one attempt found out.
type Result struct {
	// Protocol is "NAT-PMP", "PCP" or "UPnP", or empty if the router answers none.
	Protocol string
	// WAN is the router's own outside address, if it told. Behind a second NAT it is not public.
	WAN netip.Addr
	// Err is nil if the port was mapped.
	Err error
}

// A mapping is a port that a router has agreed to forward.
type mapping struct {
	router router
	grant
}

func (m *mapping) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	g, err := m.router.forward(ctx, m.outside)
	if err == nil && (g.outside == 0 || g.lasts == 0) {
		err = errors.New("the router granted an empty mapping")
	}
	if m.wan = g.wan; err == nil {
		m.grant = g
	}
	return err
}

// remove works even though ctx has ended, which is when it is called.
func (m *mapping) remove(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTime)
	defer cancel()
	_ = m.router.remove(ctx, m.outside) // If it fails, the lease runs out.
}

var finders = []func(context.Context, home) router{findPMP, findPCP, findUPnP}

// open maps port by whichever protocol answers first, or by another if that one refuses.
func open(ctx context.Context, h netio.Handle, port uint16, secret []byte) (*mapping, Result) {
	home, err := findHome(h, port, secret)
	if err != nil {
		return nil, Result{Err: err}
	}
	search, stop := context.WithTimeout(ctx, searchTime)
	found := make(chan router)
	for _, find := range finders {
		go func() { found <- find(search, home) }()
	}
	defer stop()
	var mapped *mapping
	result := Result{Err: ErrNoService}
	for range finders {
		r := <-found
		if r == nil || mapped != nil || ctx.Err() != nil {
			continue
		}
		m := &mapping{router: r, grant: grant{outside: home.outsideAfter(0)}}
		err := m.renew(ctx)
		if err == nil {
			mapped = m
			stop()
		} else if ctx.Err() != nil {
			m.remove(ctx) // The request may have been granted as it was abandoned.
		}
		if err == nil || !result.WAN.IsValid() && (m.wan.IsValid() || !errors.Is(result.Err, ErrNoAddress)) {
			result = Result{Protocol: r.protocol(), WAN: m.wan, Err: err}
		}
	}
	return mapped, result
}

// Try maps a port that it holds itself, and removes the mapping again.
func Try(ctx context.Context, h netio.Handle) Result {
	conn, err := netio.Of(h).ListenUDP(anyIPv4, netio.UDPOptions{})
	if err != nil {
		return Result{Err: err}
	}
	defer conn.Close()
	m, result := open(ctx, h, conn.LocalAddr().Port(), []byte(rand.Text()))
	if m != nil {
		m.remove(ctx)
	}
	return result
}

// Keep has port forwarded until ctx ends, then removes the mapping and returns. It calls changed after the
// first attempt, and whenever the address changes after that. The address is zero while there is no mapping,
// and also behind a second NAT, where the mapping helps a punch but cannot be reached from the internet.
// The outside port is drawn from secret.
func Keep(ctx context.Context, h netio.Handle, port uint16, secret []byte, changed func(external netip.AddrPort)) {
	var m, last *mapping // a router that has failed to renew may still hold the last
	var told netip.AddrPort
	for first, retry := true, firstRetry; ; first = false {
		if m == nil || (m.renew(ctx) != nil && ctx.Err() == nil) {
			m, _ = open(ctx, h, port, secret)
			last = cmp.Or(m, last)
		}
		var external netip.AddrPort
		wait := retry
		if retry = min(2*retry, lastRetry); m != nil {
			wait, retry = min(max(m.lasts/2, time.Second), renewEvery), firstRetry
			if netio.IsPublic(m.wan) {
				external = netip.AddrPortFrom(m.wan, m.outside)
			}
		}
		if ctx.Err() == nil && (first || external != told) {
			told = external
			changed(external)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			if last != nil {
				last.remove(ctx)
			}
			return
		}
	}
}
