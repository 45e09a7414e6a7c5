package relay

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
)

// An Allocation is an address on a TURN server, and the connection that it belongs to.
type Allocation struct {
	owner *Owner
	attempt
	cancel  context.CancelFunc
	client  *Client        // nil until connected
	shared  netip.AddrPort // the server's address, if it is reached from the game's port
	line    line           // otherwise
	err     error          // of the connection
	retired time.Time      // when it is closed; zero while it is wanted
	used    time.Time      // for a virtual address
	closed  bool
}

// allocate connects in the background.
func (p *Pool) allocate(s Server, t attempt, ownPort bool) *Allocation {
	ctx, cancel := context.WithCancel(context.Background())
	a := &Allocation{owner: &p.owner, attempt: t, cancel: cancel}
	p.allocations = append(p.allocations, a)
	p.workers.Go(func() {
		err := a.run(ctx, s, ownPort)
		a.update(func(time.Time) { a.err = err })
	})
	return a
}

// update lets the background change an allocation that is still open.
func (a *Allocation) update(change func(now time.Time)) {
	a.owner.Lock.Lock()
	defer a.owner.Lock.Unlock()
	if !a.closed {
		change(time.Now())
		a.owner.Wake()
	}
}

// run connects and, unless the game's port is used, serves the connection until ctx ends or it fails.
func (a *Allocation) run(ctx context.Context, s Server, ownPort bool) error {
	o, login := a.owner, Credentials{s.Username, s.Password}
	var conn messageConn
	var err error
	if a.Stream() {
		conn, err = dial(ctx, o.Network, s, a.attempt)
	} else if server, unknown := a.resolve(ctx); unknown != nil {
		return unknown
	} else if ownPort {
		conn, err = dialUDP(o, server)
	} else {
		a.update(func(now time.Time) {
			a.shared = server
			a.client = NewClient(now, login, false, func(message []byte) { o.Send(message, a.shared) })
		})
		return nil
	}
	if err != nil {
		return err
	}
	a.line.queued = make(chan struct{}, 1)
	a.update(func(now time.Time) { a.client = NewClient(now, login, a.Stream(), a.line.write) })
	return a.line.serve(ctx, conn, o.Lock, func(message []byte) { a.handle(time.Now(), message) })
}

// errOneFamily ends the attempt by IPv6 on a server that has no such address beside its first.
var errOneFamily = errors.New("the server has addresses of one family only")

func (a *Allocation) resolve(ctx context.Context) (netip.AddrPort, error) {
	addrs, err := netio.Resolve(ctx, a.owner.Network, a.addr)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if !a.six {
		return addrs[0], nil
	}
	if i := slices.IndexFunc(addrs, func(a netip.AddrPort) bool { return a.Addr().Is6() }); i > 0 {
		return addrs[i], nil
	}
	return netip.AddrPort{}, errOneFamily
}

// Send relays a packet. It reports false if the connection is too far behind to take it.
func (a *Allocation) Send(now time.Time, to netip.AddrPort, packet []byte) bool {
	dropped := a.line.dropped
	if Virtual(to) {
		a.used = now
	}
	if !a.closed && a.client.Send(now, to, packet) {
		a.owner.Wake()
	}
	return a.line.dropped == dropped
}

// Stream reports whether the server is reached by anything but UDP.
func (a *Allocation) Stream() bool { return a.over != UDP }

// Web reports whether it is reached on an address server's HTTP port, which is the last resort.
func (a *Allocation) Web() bool { return a.over == WebSocket || a.over == HTTP }

// Virtual reports whether a relay address exists only inside an address server. No socket can send to it.
func Virtual(a netip.AddrPort) bool { return netio.VirtualRange.Contains(a.Addr()) }

// Retired reports whether the allocation has been given up, and carries only until links have moved off it.
func (a *Allocation) Retired() bool { return !a.retired.IsZero() }

// Closed reports whether it carries nothing any more.
func (a *Allocation) Closed() bool { return a.closed }

func (a *Allocation) answered() bool { return a.client != nil && a.client.Answered() }

func (a *Allocation) fault() error {
	if a.client != nil && a.client.Err() != nil {
		return a.client.Err()
	}
	return a.err
}

// handle takes a message from the server, and reports whether it was for this allocation.
func (a *Allocation) handle(now time.Time, message []byte) bool {
	if a.closed {
		return false
	}
	from, packet, mine := a.client.Handle(now, message)
	if mine && from.IsValid() {
		a.owner.Receive(now, a, from, packet)
	} else if mine {
		a.owner.Wake()
	}
	return mine
}

func (a *Allocation) close() {
	if !a.closed && a.client != nil {
		a.client.Release()
	}
	a.closed = true
	a.cancel()
}
