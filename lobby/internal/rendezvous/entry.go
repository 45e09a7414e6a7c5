package rendezvous

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/room"
)

// removeTimeout is all that a dead server may add to leaving. The entry expires by itself.
const removeTimeout = time.Second

// An entry is a host's game at the address server.
type entry struct {
	up           *uplink
	registration *directory.Registration
	cancel       context.CancelFunc
	status       atomic.Pointer[directory.Status] // lags while an old entry is being cleared
}

func (e *env) register(u *uplink, a *Advert) *entry {
	ctx, cancel := context.WithCancel(u.ctx)
	n := &entry{up: u, registration: u.Register(a.Authority, a.game()), cancel: cancel}
	n.status.Store(new(directory.Status))
	e.workers.Go(func() {
		for first := true; ctx.Err() == nil; {
			status, changed := n.registration.Status()
			if first && errors.Is(status.Err, directory.ErrTaken) && n.clearOwn(ctx, a) {
				n.registration.Retry()
				wait.SleepOr(ctx, serverWait, changed)
				status, changed = n.registration.Status()
			}
			first = first && status.Err == nil
			if n.status.Store(&status); status.Registered {
				e.offers.take(status.Services)
			} else if status.Err != nil {
				e.offers.failed(status.Err)
			}
			e.changed.Notify()
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	return n
}

func (a *Advert) game() directory.Game {
	return directory.Game{
		App: a.App, ID: text.Fold(a.Id), Label: a.Id, Title: a.Title, Game: a.Label, Keys: a.Keys, Host: a.HostName, Rules: a.Rules,
		Protocol: int(a.TransportVersion), Players: int(a.Players), MaxPlayers: int(a.Seats), Locked: a.Locked,
		Running: a.Running, Public: a.Public, Dedicated: a.Dedicated, JoinRunning: a.JoinRunning,
		Data: room.Encode(&room.Entry{Host: a.Host, Salt: a.Salt}),
	}
}

// clearOwn removes the game that has the ID, if it is this player's own from before a crash.
func (n *entry) clearOwn(ctx context.Context, a *Advert) bool {
	found, err := n.up.Lookup(ctx, a.App, text.Fold(a.Id))
	var data room.Entry
	if err != nil || proto.Unmarshal(found.Entry.Data, &data) != nil {
		return false
	}
	old := a.Refound(data.Salt)
	return old.Lobby() == found.Entry.Lobby && n.up.Register(old, found.Entry.Game).Remove(ctx) == nil
}

func (n *entry) update(a *Advert) { n.registration.Update(a.Authority, a.game()) }

func (n *entry) failure() error { return n.status.Load().Err }

func (n *entry) report(s *Status) {
	switch status := n.status.Load(); {
	case status.Registered:
		s.Published = true
	case status.Err == nil:
		s.Pending, s.Claiming = true, true
	default:
		s.Failure, s.Outranked = &Failure{Name: n.up.URL(), Err: status.Err}, errors.Is(status.Err, directory.ErrOutranked)
	}
}

func (n *entry) stop() {
	n.cancel()
	n.registration.Stop()
}

func (n *entry) remove() {
	n.cancel()
	remove(n.registration)
}

func remove(r *directory.Registration) {
	ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
	defer cancel()
	_ = r.Remove(ctx) // see removeTimeout
}
