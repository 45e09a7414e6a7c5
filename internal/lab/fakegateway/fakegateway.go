// Package fakegateway is the port-mapping side of a home router, for tests: NAT-PMP, PCP and UPnP IGD over a
// simulated or a kernel NAT. miniupnpd cannot serve, as it refuses documentation addresses; upnpc and
// natpmpc check this one instead. It shares no code with the client that it tests.
package fakegateway

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
)

// A NAT is what the gateway controls.
type NAT interface {
	WANAddr() netip.Addr
	// Forward sends what arrives at a UDP port to inside, or stops that if inside is zero.
	Forward(port uint16, inside netip.AddrPort)
}

// Options say what the router offers, and which habits of real ones it has.
type Options struct {
	UPnP, NATPMP, PCP bool
	// PermanentOnly refuses UPnP leases that expire, as old routers do, and VagueErrors does so with error 402.
	PermanentOnly, VagueErrors bool
	// NoRenewal answers a UPnP request for a mapping that exists with a conflict, whoever holds it.
	NoRenewal bool
	// Latin1 puts a byte that is not UTF-8 in the UPnP description.
	Latin1 bool
	// WrongLocation names another address for the description than the router's.
	WrongLocation bool
	// HidePrivate reports no address, and maps nothing, behind a second NAT, as miniupnpd does.
	HidePrivate bool
	// ReportWAN, if set, is given as the router's address, as 192.0.0.2 is with DS-Lite.
	ReportWAN netip.Addr
	// Refuse answers, but grants nothing.
	Refuse bool
	// MaxLease, if set, shortens NAT-PMP and PCP leases.
	MaxLease time.Duration
}

// A Gateway serves until Close.
type Gateway struct {
	options Options
	nat     NAT
	started time.Time
	closers []io.Closer
	serving sync.WaitGroup

	mu     sync.Mutex
	leases map[uint16]*lease // by outside port
}

type lease struct {
	inside netip.AddrPort
	nonce  [12]byte    // of PCP
	expiry *time.Timer // nil if permanent
}

// Start serves at lan, the router's inside address on h. It opens all its sockets before it returns.
func Start(h netio.Handle, lan netip.Addr, nat NAT, o Options) (*Gateway, error) {
	g := &Gateway{options: o, nat: nat, started: time.Now(), leases: map[uint16]*lease{}}
	var err error
	if o.NATPMP || o.PCP {
		_, err = g.serveUDP(h, netip.AddrPortFrom(lan, 5351), g.answerPMP)
	}
	if o.UPnP {
		err = errors.Join(err, g.serveUPnP(h, lan))
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Close stops serving, and ends every mapping.
func (g *Gateway) Close() {
	for _, c := range g.closers {
		c.Close()
	}
	g.serving.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	for port := range g.leases {
		g.end(port)
	}
}

// Mappings returns the inside address for each outside port.
func (g *Gateway) Mappings() map[uint16]netip.AddrPort {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := map[uint16]netip.AddrPort{}
	for port, l := range g.leases {
		all[port] = l.inside
	}
	return all
}

func (g *Gateway) serveUDP(h netio.Handle, local netip.AddrPort, answer func([]byte, netip.Addr) []byte) (netio.UDPConn, error) {
	conn, err := netio.Of(h).ListenUDP(local, netio.UDPOptions{})
	if err != nil {
		return nil, err
	}
	g.closers = append(g.closers, conn)
	g.serving.Go(func() {
		buf := make([]byte, 2048)
		for n, from, err := conn.ReadFrom(buf); err == nil; n, from, err = conn.ReadFrom(buf) {
			if response := answer(buf[:n], from.Addr()); response != nil {
				_ = conn.WriteTo(response, from)
			}
		}
	})
	return conn, nil
}

// grant, like end, is called with mu held. It fails if port is another's.
func (g *Gateway) grant(port uint16, inside netip.AddrPort, lasts time.Duration) bool {
	if old := g.leases[port]; port == 0 || (old != nil && old.inside != inside) {
		return false
	}
	l := &lease{inside: inside}
	if lasts > 0 {
		l.expiry = time.AfterFunc(lasts, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			if g.leases[port] == l {
				g.end(port)
			}
		})
	}
	g.leases[port] = l
	g.nat.Forward(port, inside)
	return true
}

func (g *Gateway) end(port uint16) {
	if l := g.leases[port]; l.expiry != nil {
		l.expiry.Stop()
	}
	delete(g.leases, port)
	g.nat.Forward(port, netip.AddrPort{})
}

// wan is the address that the router admits to, or zero.
func (g *Gateway) wan() netip.Addr {
	if a := cmp.Or(g.options.ReportWAN, g.nat.WANAddr()); !g.options.HidePrivate || netio.IsPublic(a) {
		return a
	}
	return netip.Addr{}
}

func (g *Gateway) portOf(inside netip.AddrPort) uint16 {
	for port, l := range g.leases {
		if l.inside == inside {
			return port
		}
	}
	return 0
}

// serve grants, renews or ends the one mapping that NAT-PMP and PCP allow an inside port.
func (g *Gateway) serve(inside netip.AddrPort, wanted uint16, lasts time.Duration) (uint16, time.Duration) {
	if g.options.MaxLease > 0 {
		lasts = min(lasts, g.options.MaxLease)
	}
	held := g.portOf(inside)
	if lasts == 0 {
		if held != 0 {
			g.end(held)
		}
		return 0, 0
	}
	port := cmp.Or(held, wanted)
	for !g.grant(port, inside, lasts) {
		port++
	}
	return port, lasts
}

// answerPMP follows RFC 6886.
func (g *Gateway) answerPMP(request []byte, client netip.Addr) []byte {
	const unsupportedVersion, refused, networkFailure, unsupportedOpcode = 1, 2, 3, 5
	if len(request) < 2 || request[1] >= 128 {
		return nil
	}
	if g.options.PCP && (request[0] != 0 || !g.options.NATPMP) {
		return g.answerPCP(request, client)
	}
	be := binary.BigEndian
	header := func(result byte) []byte {
		return be.AppendUint32([]byte{0, request[1] + 128, 0, result}, uint32(time.Since(g.started)/time.Second))
	}
	switch {
	case request[0] != 0:
		return header(unsupportedVersion)
	case !g.wan().IsValid():
		return header(networkFailure)
	case request[1] == 0:
		return append(header(0), g.wan().AsSlice()...)
	case request[1] != 1 || len(request) < 12:
		return header(unsupportedOpcode)
	case g.options.Refuse:
		return append(header(refused), request[4], request[5], 0, 0, 0, 0, 0, 0)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	inside := netip.AddrPortFrom(client, be.Uint16(request[4:]))
	port, lasts := g.serve(inside, be.Uint16(request[6:]), time.Duration(be.Uint32(request[8:]))*time.Second)
	return be.AppendUint32(be.AppendUint16(be.AppendUint16(header(0), inside.Port()), port), uint32(lasts/time.Second))
}
