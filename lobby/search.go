package lobby

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// dhtTime is added to the time for a join, as each signal through the DHT takes seconds.
const dhtTime = 25 * time.Second

// lastCall is how long an invite's own addresses get to answer, once the carriers say that its game is gone.
const lastCall = 3 * time.Second

// errGone is a game that is known not to be there, which outweighs any failure to reach it.
var errGone = because(ErrNotFound, "that game is not there")

// A search follows every lead at once, until one ends in a welcome or a refusal.
type search struct {
	lobby   *Lobby
	options JoinOptions
	target  target
	resume  uint64 // the match to return to
	guest   *room.Guest

	// These belong to the goroutine of run. Others post to it.
	ctx       context.Context
	events    chan func()
	workers   sync.WaitGroup
	deadline  *time.Timer
	dials     map[transport.Key]*dial
	searching int // finders that have not missed
	missed    error
	outages   map[string]*rendezvous.Failure
	slow      bool // one has timed out, so it gets all the time that is left
	absent    bool // a carrier beyond the LAN works, and does not have the game
	won       *dial
	err       error
}

// A dial is the attempt to reach one host, with all that the leads to it have shown.
type dial struct {
	call
	news chan transport.Lead // holds the latest, which includes all before it
	// code is a reply code that is held back while a carrier may yet do without.
	code     []byte
	answered bool
}

func (s *search) run(ctx context.Context, finders []rendezvous.Finder) error {
	var stop context.CancelFunc
	s.ctx, stop = context.WithCancel(ctx)
	s.events, s.dials, s.searching = make(chan func()), make(map[transport.Key]*dial), len(finders)
	s.outages = make(map[string]*rendezvous.Failure)
	timeout := cmp.Or(s.options.Timeout, defaultTimeout)
	if s.lobby.config.DHT != nil && (s.options.Timeout == 0 || s.resume != 0 || s.target.group != nil) {
		timeout += dhtTime
	}
	s.deadline = time.AfterFunc(timeout, stop)
	defer s.deadline.Stop()
	for _, find := range finders {
		done := sync.OnceFunc(s.exhaust)
		miss := func(err error) { s.post(func() { s.note(err); done() }) }
		s.workers.Go(func() {
			find(s.ctx, func(lead rendezvous.Lead) { s.post(func() { s.follow(lead) }) }, miss)
			miss(nil)
		})
	}
	go func() { s.workers.Wait(); close(s.events) }()
	for event := range s.events {
		if event(); s.won != nil || s.err != nil || s.searching == 0 && len(s.dials) == 0 && (s.absent || !s.slow) {
			stop()
		}
	}
	stop()
	if s.won != nil {
		return nil
	}
	return cmp.Or(s.err, ctx.Err(), s.verdict(), ErrUnreachable)
}

// post runs event on the goroutine of run. Only the search's workers may call it.
func (s *search) post(event func()) { s.events <- event }

// exhaust counts a finder that has missed. After the last, only the invite's own addresses are left.
func (s *search) exhaust() {
	if s.searching--; s.searching > 0 || s.ctx.Err() != nil {
		return
	}
	for _, d := range s.dials {
		s.offerReply(d)
	}
	s.workers.Go(func() {
		if wait.Sleep(s.ctx, lastCall) {
			s.post(func() {
				if errors.Is(s.missed, errGone) && !s.hopeful() {
					s.err = cmp.Or(s.err, s.missed)
				}
			})
		}
	})
}

// hopeful reports whether some host has been heard of or from.
func (s *search) hopeful() bool {
	for _, d := range s.dials {
		if d.Signaled || d.answered || d.Protocol != 0 {
			return true
		}
	}
	return false
}

func (s *search) compatible(lead rendezvous.Lead) error {
	switch c := s.lobby.config; {
	case lead.Protocol == 0:
	case lead.Protocol != transport.ProtocolVersion:
		return mismatch("protocol", strconv.Itoa(transport.ProtocolVersion), strconv.Itoa(lead.Protocol))
	case lead.App != c.App:
		return mismatch("application", c.App, lead.App)
	case lead.Rules != c.Rules:
		return mismatch("rules", c.Rules, lead.Rules)
	}
	return nil
}

func (s *search) follow(lead rendezvous.Lead) {
	key := lead.Contact.Key
	d := s.dials[key]
	if g := s.target.group; g != nil && g.Read(key, lead.Note) == nil {
		return
	}
	if lead.Protocol != 0 && !key.IsZero() && errors.Is(s.missed, errGone) {
		s.missed = nil // another carrier has it after all
	}
	switch s.err = cmp.Or(s.err, s.compatible(lead)); {
	case s.err != nil, s.ctx.Err() != nil, lead.Gone, key.IsZero(), key == s.lobby.self:
	case d == nil && len(s.dials) < MaxMembers:
		if len(s.dials) == 0 && s.resume == 0 {
			s.options.report(Progress{Step: "Contacting the host"})
		}
		s.dial(s.target.call(lead))
	case d != nil && d.Lobby == lead.Lobby:
		d.learn(lead)
	}
}

// call is what to show the host that a lead names.
func (t target) call(lead rendezvous.Lead) call {
	to := call{Lead: lead}
	if v := t.invite; v != nil {
		to.ticket = v.Ticket[:]
		if lead.Contact.Key == t.contact.Key {
			to.Contact.Addrs, to.Contact.Hint = slices.Concat(lead.Contact.Addrs, t.contact.Addrs), t.contact.Hint
			to.pinned = v.Flags&invite.Listed == 0
		}
	} else if lead.ID != "" {
		ticket := room.IDTicket(lead.Lobby, lead.ID)
		to.ticket = ticket[:]
	}
	return to
}

// learn passes on what is new in a lead.
func (d *dial) learn(lead rendezvous.Lead) {
	fresh := lead.Signaled && !d.Signaled
	for _, addr := range lead.Contact.Addrs {
		if !slices.Contains(d.Contact.Addrs, addr) {
			d.Contact.Addrs, fresh = append(slices.Clip(d.Contact.Addrs), addr), true
		}
	}
	d.Signaled, d.Reply, d.Protocol = d.Signaled || lead.Signaled, d.Reply || lead.Reply, cmp.Or(d.Protocol, lead.Protocol)
	if fresh {
		select {
		case <-d.news:
		default:
		}
		d.news <- transport.Lead{Addrs: d.Contact.Addrs, Signaled: d.Signaled}
	}
}

func (s *search) dial(to call) {
	d := &dial{call: to, news: make(chan transport.Lead, 1)}
	s.dials[to.Contact.Key] = d
	s.workers.Go(func() {
		err := s.greet(to, func(hello []byte) error { return s.attempt(d, hello) })
		s.post(func() { s.dialled(d, err) })
	})
}

// attempt dials once, with all that is known by now and whatever is learned meanwhile.
func (s *search) attempt(d *dial, hello []byte) error {
	known, codes := make(chan call, 1), make(chan []byte, 1)
	s.post(func() { known <- d.call })
	to := <-known
	o := transport.DialOptions{Hello: hello, Signaled: to.Signaled, Leads: d.news}
	if to.Reply && !to.Signaled && s.options.Progress != nil {
		o.ReplyCode = func(blob []byte) { codes <- blob }
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	s.workers.Go(func() {
		select {
		case blob := <-codes:
			s.post(func() { d.code = blob; s.offerReply(d) })
		case <-ctx.Done():
		}
	})
	_, err := s.lobby.mesh.Dial(ctx, to.Contact, o)
	if _, refused := errors.AsType[*transport.RefusedError](err); refused {
		s.post(func() { d.answered = true })
	}
	return err
}

func (s *search) dialled(d *dial, err error) {
	delete(s.dials, d.Contact.Key)
	switch {
	case err == nil && s.won == nil:
		s.won = d
	case err == nil:
		if s.resume == 0 {
			s.lobby.mesh.Disconnect(d.Contact.Key, "")
		}
	case errors.Is(dialError(err), ErrNotHost):
		s.missed = graver(s.missed, because(ErrUnreachable, "that player is no longer the host: ask for a new invite"))
	case errors.Is(err, ErrUnanswered):
		s.missed = err
	case errors.Is(dialError(err), ErrUnreachable), errors.Is(dialError(err), ErrEnded): // it may go on under another host
		s.missed = graver(s.missed, dialError(err))
	default:
		s.err = cmp.Or(s.err, dialError(err))
	}
}

func (s *search) offerReply(d *dial) {
	switch {
	case d.code == nil, s.searching > 0, s.hopeful(), s.ctx.Err() != nil, errors.Is(s.missed, errGone):
		return
	case s.target.invite.Flags&invite.Locked != 0 && s.lobby.config.Password == "":
		s.err = ErrPasswordNeeded // rather than after the code has gone to the host and back
		return
	}
	p := Progress{Step: "The host cannot be reached from here. Send them this reply code, and keep waiting", ReplyCode: invite.FormatReply(d.code)}
	if obstacle := s.lobby.mesh.Diagnose(d.Contact); obstacle != transport.ObstacleUnknown {
		p.Warning = dialError(&transport.UnreachableError{Obstacle: obstacle})
	}
	s.deadline.Reset(cmp.Or(s.options.ReplyTimeout, defaultReplyTimeout))
	s.options.report(p)
}
