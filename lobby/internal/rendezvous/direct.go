package rendezvous

import (
	"context"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// headStart is how long a likelier way of finding the game gets before another is tried too.
	headStart = 700 * time.Millisecond
	// Stagger spaces the calls to a lobby's members, since one who answers is enough.
	Stagger = 400 * time.Millisecond
)

// direct is the carrier that people are: they publish by passing on an invite or an address, and carry one
// signal back as a reply code. That leaves it nothing to do but find.
type direct struct{ *env }

func (direct) Attend(Attendance)       {}
func (direct) Signal(transport.Signal) {}
func (direct) Report(*Status)          {}
func (direct) Reset()                  {}
func (direct) Close()                  {}

func (d direct) Find(q Query) []Finder {
	finders := []Finder{func(ctx context.Context, found func(Lead), _ func(error)) {
		// Packets that come to a Linux router before a signal has opened it spoil the punch.
		if (q.Server != "" || q.Published && !d.NoTrackers) && !wait.Sleep(ctx, headStart) {
			return
		}
		found(Lead{Lobby: q.Lobby, Contact: q.Host, Reply: q.Reply})
		for _, m := range q.Members {
			if found(Lead{Lobby: q.Lobby, Contact: m.Contact}); !wait.Sleep(ctx, Stagger) {
				return
			}
		}
	}}
	if q.Address != "" && (!q.Bare || !d.NoDiscovery) {
		finders = append(finders, d.byAddress(q))
	}
	return finders
}

func (d direct) byAddress(q Query) Finder {
	return func(ctx context.Context, found func(Lead), miss func(error)) {
		if q.Bare {
			// Most such words are game IDs, which need not be shown to a name server.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, headStart+lanSearch)
			defer cancel()
			if !wait.Sleep(ctx, headStart) {
				return
			}
		}
		addrs, err := netio.Resolve(ctx, d.Network, q.Address)
		if err != nil {
			miss(ErrNoName)
			return
		}
		answer, err := d.mesh.Query(ctx, transport.Contact{Addrs: addrs})
		if err == nil && len(answer.Info) == 0 && wait.Sleep(ctx, headStart) { // it may be about to host
			answer, err = d.mesh.Query(ctx, transport.Contact{Addrs: addrs})
		}
		lead, info := Lead{Protocol: answer.Protocol, App: answer.App, Rules: answer.Rules}, new(room.Listing)
		switch {
		case err != nil:
			miss(ErrSilent)
			return
		case len(answer.Info) == 0 || proto.Unmarshal(answer.Info, info) != nil:
			miss(ErrNotHosting) // unless the lead shows that it is another game altogether
		default:
			lead.Contact = transport.Contact{Key: answer.Key, Addrs: []netip.AddrPort{answer.Addr}}
		}
		found(lead)
	}
}
