package lobby

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	// tick is how often timeouts, all of which are seconds long, are looked at.
	tick = 250 * time.Millisecond
	// batch is how many messages are read before the loop turns to its other work.
	batch = 256
	// reclaimAfter leaves time for a merge before a host takes its entry back from one of its heirs.
	reclaimAfter = 10 * time.Second
)

// loop is the state that belongs to the lobby's own goroutine.
type loop struct {
	room     *room.Room // nil until admitted
	revision uint64     // counts changes to room
	expected [32]byte   // the lobby key that the first room must prove
	origin   []byte     // see room.Resume
	lateFor  uint64     // the match that was running when this member came
	chat     chat
	peers    map[transport.Key]*peer
	named    []transport.Member // as last given to the mesh

	host     transport.Key // whom this member follows
	hostLost time.Time     // since when it has not been heard; zero while it is
	vacant   time.Time     // since when no one else hears a host either
	grant    []byte        // the right to succeed it
	office   *office       // nil unless this member is the host

	requests    []*request
	lastRequest uint64
	finished    uint64 // the last match that this member finished

	contact   transport.Contact
	carriers  rendezvous.Status
	outranked time.Time // since when the address server has preferred another host
	inboxes   map[transport.Key][]byte
	stranded  stranded

	answers []func() // run once the state that they speak of is published
	err     error
}

// start runs the lobby until it ends.
func (l *Lobby) start() {
	l.workers.Go(l.accept)
	go l.run()
}

func (l *Lobby) run() {
	defer close(l.done)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		// Links are looked at before messages, so that whatever came before a goodbye is read before acting on it.
		peers, peersChanged := l.mesh.Peers()
		contact, contactChanged := l.mesh.WatchContact()
		now := time.Now()
		l.observe(peers, now)
		l.contact = contact
		if l.receive(now) {
			l.decide(now)
		}
		var carriersChanged <-chan struct{}
		if l.err == nil {
			l.nameMembers()
			carriersChanged = l.advertise(now)
			l.flush()
		}
		l.publish()
		for _, answer := range l.answers {
			answer()
		}
		l.answers = nil
		if l.err != nil {
			l.release()
			return
		}
		select {
		case call := <-l.calls:
			call()
		case <-l.mesh.Done():
			l.end(ErrClosed)
		case <-l.channel.Ready():
		case <-peersChanged:
		case <-contactChanged:
		case <-carriersChanged:
		case <-ticker.C:
		}
	}
}

func (l *Lobby) decide(now time.Time) {
	if l.room == nil || l.err != nil {
		return
	}
	l.finishAgain()
	if l.office == nil {
		l.watchHost(now)
	}
	if l.office != nil {
		l.serveOwnRequests()
		l.callRoll(now)
		l.meetRivals(now)
	}
	l.offerReplyCode(now)
}

// receive handles waiting messages, and reports whether it got to the end of them.
func (l *Lobby) receive(now time.Time) bool {
	var m transport.Message
	for range batch {
		if l.err != nil || !l.channel.TryReceive(&m) {
			return true
		}
		p := l.peers[m.From]
		if p == nil || m.Epoch < p.epoch {
			continue
		}
		if m.Epoch > p.epoch {
			p.relink(m.Epoch)
			p.linked, p.heard = true, now
		}
		var e room.Envelope
		if len(m.Data) > room.MaxMessage || proto.Unmarshal(m.Data, &e) != nil {
			l.config.Logger.Debug("dropped a malformed lobby message", "from", m.From.Short())
			continue
		}
		switch body := e.Body.(type) {
		case *room.Envelope_Stance:
			l.onStance(p, body.Stance, now)
		case *room.Envelope_Update:
			l.onUpdate(p, body.Update)
		case *room.Envelope_Request:
			l.onRequest(p, body.Request, now)
		case *room.Envelope_Claim:
			l.onClaim(p, body.Claim)
		case *room.Envelope_Overrule:
			l.onOverrule(p)
		case *room.Envelope_Yield:
			l.onYield(p, body.Yield, now)
		}
	}
	return false
}

// send reports whether the mesh took the message. What it did not take is sent again from a later turn.
func (l *Lobby) send(p *peer, e *room.Envelope) bool {
	return p.linked && l.channel.TrySend(p.key, room.Encode(e)) == nil
}

// flush brings every peer up to date.
func (l *Lobby) flush() {
	stance := l.stance()
	for _, p := range l.peers {
		if !proto.Equal(p.told, stance) {
			if !l.send(p, &room.Envelope{Body: &room.Envelope_Stance{Stance: stance}}) {
				continue
			}
			p.told = stance
		}
		switch {
		case l.office != nil:
			l.update(p)
		case p.follows(l.self) && p.stance.Fresh && p.revision == 0 && l.room != nil:
			// A restarted player who came back through this member needs the roster to find the host.
			if l.send(p, &room.Envelope{Body: &room.Envelope_Update{Update: &room.Update{Room: l.room}}}) {
				p.revision = l.revision
			}
		case p.key == l.host:
			l.sendRequests(p)
		}
	}
}

// end makes this turn of the loop the last.
func (l *Lobby) end(err error) {
	if l.err == nil {
		l.err = err
	}
}

// advertise keeps the carriers up to date, and takes the game's entry back from an heir.
func (l *Lobby) advertise(now time.Time) (changed <-chan struct{}) {
	if l.office != nil {
		l.meeting.attend(l.room, &l.office.authority, l.inboxes)
	} else if l.room != nil {
		l.meeting.attend(l.room, nil, l.inboxes)
	}
	l.carriers, changed = l.meeting.Status()
	switch {
	case l.office == nil || !l.carriers.Outranked || l.room.Present() <= len(l.room.Missing):
		l.outranked = time.Time{}
	case l.outranked.IsZero():
		l.outranked = now
	case now.Sub(l.outranked) >= reclaimAfter:
		l.outranked = now
		l.setAuthority(l.office.authority.Revoke())
	}
	return changed
}

// post runs f on the loop, unless the lobby is over.
func (l *Lobby) post(f func()) {
	select {
	case l.calls <- f:
	case <-l.ctx.Done():
	}
}

// do runs f on the loop, and returns what f or a later turn passes to answer, once State reflects it.
func (l *Lobby) do(ctx context.Context, f func(answer func(error))) error {
	result := make(chan error, 1)
	answer := func(err error) { l.answers = append(l.answers, func() { result <- err }) }
	select {
	case l.calls <- func() { f(answer) }:
	case <-ctx.Done():
		return ctx.Err()
	case <-l.ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-l.ctx.Done():
		s, _ := l.State()
		return s.Err
	}
}
