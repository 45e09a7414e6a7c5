package lobby

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// rivalDial is the hardest punch. It is also the longest pause before a rival who does not answer is tried again.
const rivalDial = 30 * time.Second

// hostGroup publishes the room under its group for as long as this member hosts it, and meanwhile looks for
// others who have opened the same group.
func (l *Lobby) hostGroup(v room.View) {
	if v.Authority == nil || v.Room.Group == nil {
		l.meeting.publishGroup(rendezvous.Group{}, nil)
		l.forgetRivals()
		return
	}
	q := groupQuery(v.Room)
	if l.meeting.publishGroup(q.Group, v.Room.Note()); l.stopRivals == nil {
		for _, old := range l.groups {
			if q.Group == rendezvous.Group(old.Group.Secret) && old.Server != "" {
				q.Server = old.Server // this player's own is looked at anyway
			}
		}
		var ctx context.Context
		ctx, l.stopRivals = context.WithCancel(l.ctx)
		l.workers.Go(func() { l.seekRivals(ctx, q) })
	}
}

// forgetRivals ends the search for them. A group's host begins another in its next turn.
func (l *Lobby) forgetRivals() {
	if l.stopRivals != nil {
		l.stopRivals()
		l.stopRivals = nil
	}
}

func (l *Lobby) seekRivals(ctx context.Context, q rendezvous.Query) {
	var latest sync.Map // of rendezvous.Lead, by key
	var dialling sync.WaitGroup
	defer dialling.Wait()
	rivals := map[transport.Key]context.CancelFunc{}
	l.meeting.Watch(ctx, q, func(hosts []rendezvous.Lead, _ bool) {
		gone := rivals
		rivals = map[transport.Key]context.CancelFunc{}
		for _, host := range hosts[:min(len(hosts), MaxMembers)] {
			key := host.Contact.Key
			latest.Store(key, host)
			if rivals[key] = gone[key]; rivals[key] == nil {
				var listed context.Context
				listed, rivals[key] = context.WithCancel(ctx)
				dialling.Go(func() { l.dialRival(listed, key, &latest) })
			}
			delete(gone, key)
		}
		for key, stop := range gone {
			stop()
			latest.Delete(key)
		}
	})
}

// dialRival links this host with another, after which the two nodes merge their rooms.
func (l *Lobby) dialRival(ctx context.Context, key transport.Key, latest *sync.Map) {
	var pace wait.Backoff
	var pause time.Duration
	if l.self.Compare(key) < 0 {
		pause = knockPause // each has seen the other, and one dial will do
	}
	for ; wait.Sleep(ctx, pause); pause = pace.Next(knockPause, rivalDial) {
		found, _ := latest.Load(key)
		lead, _ := found.(rendezvous.Lead)
		var hello []byte
		if l.inspect(func(room.View) { hello = l.node.Expect(key, lead.Lobby, lead.Note) }); hello == nil {
			continue
		}
		dialling, cancel := context.WithTimeout(ctx, rivalDial)
		_, err := l.mesh.Dial(dialling, lead.Contact, transport.DialOptions{Hello: hello, Signaled: lead.Signaled})
		cancel()
		switch refused, _ := errors.AsType[*transport.RefusedError](err); {
		case refused == nil:
		case room.Code(refused.Code) == room.Code_BANNED:
			l.post(func() { l.err = ErrBanned })
		case room.Code(refused.Code) == room.Code_KNOCKING:
			pace = wait.Backoff{}
		}
	}
}
