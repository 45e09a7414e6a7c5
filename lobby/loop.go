package lobby

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// tick is how often the mesh is asked about a reply code, of which it gives no notice.
	tick = 250 * time.Millisecond
	// batch is how many messages are read before the loop turns to its other work.
	batch = 256
)

// loop is the state that belongs to the lobby's own goroutine, which drives a [room.Node].
type loop struct {
	node          *room.Node
	origin, asked []byte             // see room.Resume
	named         []transport.Member // as last given to the mesh
	carriers      rendezvous.Status
	stopRivals    context.CancelFunc // nil unless hosting a group
	answers       []func()           // run once the state that they speak of is published
	err           error              // once set, this turn is the last
}

// start runs the lobby until it ends.
func (l *Lobby) start(node *room.Node) {
	l.node = node
	for _, saved := range l.groups {
		node.Remember(saved.Group)
	}
	l.workers.Go(l.accept)
	go l.run()
}

func (l *Lobby) run() {
	defer close(l.done)
	defer l.release()
	for call := func() {}; ; {
		netio.Awake(l.ctx, l.config.Transport.Network)
		links, linksChanged := l.mesh.Peers()
		contact, contactChanged := l.mesh.WatchContact()
		var carriersChanged <-chan struct{}
		l.carriers, carriersChanged = l.meeting.Status()
		outage := l.mesh.Outage()
		l.node.Observe(time.Now(), room.Surroundings{
			Links: links, Outage: outage, Addrs: contact.Addrs,
			Contact: encodeContact(contact), Inbox: l.carriers.Inbox, Outranked: l.carriers.Outranked,
			Contested: l.carriers.Claiming || l.held(),
		})
		call()
		due := l.turn()
		if call = func() {}; l.err != nil {
			return
		}
		select {
		case call = <-l.calls:
		case <-l.mesh.Done():
			l.err = ErrClosed
		case <-l.channel.Ready():
		case <-linksChanged:
		case <-contactChanged:
		case <-carriersChanged:
		case <-due:
		}
	}
}

// turn gives the node its messages and carries out what it decides. It returns when the next turn is due.
func (l *Lobby) turn() (due <-chan time.Time) {
	var m transport.Message
	for range batch {
		if !l.channel.TryReceive(&m) {
			l.node.Advance()
			break
		}
		l.node.Receive(m)
	}
	send := func(to transport.Key, data []byte) bool { return l.channel.TrySend(to, data) == nil }
	for _, key := range l.node.Drop(send) {
		l.mesh.Disconnect(key, "")
	}
	l.node.Amend(l.meeting.note)
	v := l.node.View()
	if l.err = cmp.Or(l.err, errorOf(v.Ended)); l.err == nil && v.Room != nil {
		l.hostGroup(v)
		l.meeting.attend(v.Room, v.Authority, v.Inboxes)
		if !slices.Equal(v.Links, l.named) {
			l.named = v.Links
			if err := l.mesh.SetMembers(v.Links); err != nil {
				l.config.Logger.Warn("the mesh refused the roster", "err", err)
			}
		}
	}
	if deadline := l.node.Flush(send); l.stranded(v) {
		due = time.After(tick)
	} else if !deadline.IsZero() {
		due = time.After(time.Until(deadline))
	}
	l.publish(v)
	for _, answer := range l.answers {
		answer()
	}
	l.answers = nil
	return due
}

func (l *Lobby) accept() {
	for {
		req, err := l.mesh.Accept(l.ctx)
		if err != nil {
			return
		}
		l.post(func() { l.judge(req) })
	}
}

func (l *Lobby) judge(req *transport.Request) {
	refusal := l.node.Judge(room.Applicant{
		Key: req.Key, Hello: req.Hello, Addr: req.Addr.Addr(), Local: req.Local, Vouched: l.meeting.vouches(req.Key),
	})
	if refusal != nil {
		l.config.Logger.Debug("refused a guest", "key", req.Key.Short(), "why", refusal.Code)
		req.Refuse(uint8(refusal.Code), refusal.Reason)
		l.meeting.refused(req.Key, errorOf(refusal))
	} else if err := req.Admit(nil); err != nil {
		l.meeting.refused(req.Key, dialError(err))
	}
}

// post runs f on the loop, unless the lobby is over.
func (l *Lobby) post(f func()) {
	select {
	case l.calls <- f:
	case <-l.ctx.Done():
	}
}

// inspect shows look the node, on the loop, unless the lobby is over.
func (l *Lobby) inspect(look func(room.View)) {
	done := make(chan struct{})
	select {
	case l.calls <- func() { look(l.node.View()); close(done) }:
		<-done
	case <-l.ctx.Done():
	}
}

// ask puts a request to the node, and returns its answer once State reflects it.
func (l *Lobby) ask(ctx context.Context, r *room.Request) error {
	result := make(chan error, 1)
	answer := func(refusal *room.Refusal) { l.answers = append(l.answers, func() { result <- errorOf(refusal) }) }
	for calls := l.calls; ; calls = nil {
		select {
		case calls <- func() { l.node.Ask(r, answer) }:
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-l.ctx.Done():
			s, _ := l.State()
			return s.Err
		}
	}
}

func encodeContact(c transport.Contact) []byte {
	data, _ := c.MarshalBinary() // nil on failure
	return data
}
