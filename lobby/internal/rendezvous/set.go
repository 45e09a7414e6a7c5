package rendezvous

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/medium"
	"github.com/muster/muster/transport"
)

// env is what a Set's carriers share.
type env struct {
	Config
	mesh    *transport.Mesh
	ctx     context.Context // ends once the carriers are closed
	workers sync.WaitGroup
	changed wait.Change // of Status
	offers  offers
	dht     atomic.Pointer[medium.Opener]
}

// receive hands the mesh a signal. An answer to it comes to every carrier's Signal, with route.
func (e *env) receive(data []byte, route string) {
	if e.mesh == nil {
		return
	}
	if err := e.mesh.ReceiveSignal(data, route); err != nil {
		e.Logger.Debug("dropped a signal", "err", err)
	}
}

// A Set is all the carriers of one mesh. It is safe for concurrent use.
type Set struct {
	env      *env
	carriers []Carrier
	cancel   context.CancelFunc
	settled  atomic.Bool
}

// New takes over the mesh's signals and its servers. Nothing is contacted before Attend or Find. With a nil
// mesh, the Set can only look.
func New(c Config, mesh *transport.Mesh) *Set {
	e := &env{Config: c, mesh: mesh, offers: offers{config: c, mesh: mesh, made: make(chan struct{})}}
	s := &Set{env: e}
	e.ctx, s.cancel = context.WithCancel(context.Background())
	s.carriers = carriers(e)
	s.UseDHT(c.DHT)
	if mesh == nil {
		return s
	}
	mesh.OnSignal(func(signal transport.Signal) { s.each(func(c Carrier) { c.Signal(signal) }) })
	e.workers.Go(s.settle)
	e.workers.Go(s.watchMesh)
	return s
}

// UseDHT sets [Config.DHT] for the next Attend or Find.
func (s *Set) UseDHT(dht medium.Opener) {
	s.env.dht.Store(&dht)
	s.env.changed.Notify()
}

func (s *Set) each(f func(Carrier)) {
	for _, c := range s.carriers {
		f(c)
	}
}

// Attend is [Carrier.Attend] for all.
func (s *Set) Attend(a Attendance) {
	if s.env.LANOnly {
		a.Venue = Venue{}
	}
	s.each(func(c Carrier) { c.Attend(a) })
}

// Find is [Carrier.Find] for all.
func (s *Set) Find(q Query) (finders []Finder) {
	if s.env.LANOnly {
		q.Venue, q.Reply = Venue{}, false
	}
	s.each(func(c Carrier) { finders = append(finders, c.Find(q)...) })
	return finders
}

// Status returns a channel too, which is closed when there may be news.
func (s *Set) Status() (Status, <-chan struct{}) {
	changed := s.env.changed.Next()
	status := Status{Settled: s.settled.Load(), Relay: s.env.offers.hasRelay()}
	s.each(func(c Carrier) { c.Report(&status) })
	return status, changed
}

// Stranded says that no member can be reached, so the address server's STUN may be gone with it.
func (s *Set) Stranded() { s.env.offers.failed(directory.ErrUnavailable) }

// Claim attends, and waits a moment to learn whether the game's ID is taken.
func (s *Set) Claim(ctx context.Context, a Attendance) (taken bool) {
	s.Attend(a)
	ctx, cancel := context.WithTimeout(ctx, serverWait)
	defer cancel()
	status := s.await(ctx, func(s Status) bool { return !s.Claiming })
	return status.Failure != nil && errors.Is(status.Failure, directory.ErrTaken)
}

// await returns a status that satisfies ok, or the one when ctx ends.
func (s *Set) await(ctx context.Context, ok func(Status) bool) Status {
	for {
		if status, changed := s.Status(); ok(status) || !wait.SleepOr(ctx, serverWait, changed) {
			return status
		}
	}
}

// Close withdraws the game, and waits for all that the Set started.
func (s *Set) Close() {
	var closing sync.WaitGroup
	s.each(func(c Carrier) { closing.Go(c.Close) })
	closing.Wait()
	s.cancel()
	s.env.workers.Wait()
}

func (s *Set) settle() {
	e := s.env
	ctx, cancel := context.WithTimeout(e.ctx, serverWait)
	defer cancel()
	if wait.SleepOr(e.ctx, serverWait, e.offers.made) {
		e.offers.fallBack(nil)
		_, _ = e.mesh.Gather(e.ctx) // only to wait for it
		s.await(ctx, func(s Status) bool { return s.Published || !s.Pending })
		s.settled.Store(true)
		e.changed.Notify()
	}
}

// watchMesh resets the carriers when one of this computer's addresses is gone, or when every link fails at
// once, which probably means the same.
func (s *Set) watchMesh() {
	var had []netip.AddrPort
	for wasSilent := false; ; {
		contact, contactChanged := s.env.mesh.WatchContact()
		peers, peersChanged := s.env.mesh.Peers()
		gone := slices.ContainsFunc(had, func(old netip.AddrPort) bool {
			return !slices.ContainsFunc(contact.Addrs, func(a netip.AddrPort) bool { return a.Addr() == old.Addr() })
		})
		some := func(state transport.State) bool {
			return slices.ContainsFunc(peers, func(p transport.Peer) bool { return p.State == state })
		}
		silent := some(transport.Searching) && !some(transport.Linked)
		if gone || silent && !wasSilent {
			s.each(Carrier.Reset)
		}
		had, wasSilent = contact.Addrs, silent
		select {
		case <-contactChanged:
		case <-peersChanged:
		case <-s.env.ctx.Done():
			return
		}
	}
}
