package relay

import (
	"context"
	"net/netip"
	"time"

	"github.com/muster/muster/internal/netio"
)

// An Allocation is an address on a TURN server, and the connection that it belongs to.
type Allocation struct {
	owner    *Owner
	protocol Protocol
	cancel   context.CancelFunc
	client   *Client        // nil until connected
	shared   netip.AddrPort // the server's address, if it is reached from the game's port
	line     line           // otherwise
	err      error          // of the connection
	retired  time.Time      // when it is closed; zero while it is wanted
	closed   bool
}

// allocate connects in the background.
func (p *Pool) allocate(s Server, over Protocol, ownPort bool) *Allocation {
	ctx, cancel := context.WithCancel(context.Background())
	a := &Allocation{owner: &p.owner, protocol: over, cancel: cancel}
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
	if a.protocol != UDP {
		conn, err = dialStream(ctx, o.Network, s, a.protocol)
	} else if addrs, unknown := netio.Resolve(ctx, o.Network, s.Addr); unknown != nil {
		return unknown
	} else if ownPort {
		conn, err = dialUDP(o, addrs[0])
	} else {
		a.update(func(now time.Time) {
			a.shared = addrs[0]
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

// Send relays a packet. It reports false if the connection is too far behind to take it.
func (a *Allocation) Send(now time.Time, to netip.AddrPort, packet []byte) bool {
	dropped := a.line.dropped
	if !a.closed && a.client.Send(now, to, packet) {
		a.owner.Wake()
	}
	return a.line.dropped == dropped
}

// Stream reports whether the server is reached by anything but UDP.
func (a *Allocation) Stream() bool { return a.protocol != UDP }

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
