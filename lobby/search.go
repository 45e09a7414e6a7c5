package lobby

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

var errGone = because(ErrNotFound, "that game is no longer open: ask the host for a new invite")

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
	won       *dial
	err       error
}

// A dial is the attempt to reach one host, with all that the leads to it have shown.
type dial struct {
	call
	news chan transport.Lead // holds the latest, which includes all before it
}

func (s *search) run(ctx context.Context, finders []rendezvous.Finder) error {
	var stop context.CancelFunc
	s.ctx, stop = context.WithCancel(ctx)
	s.events, s.dials, s.searching = make(chan func()), make(map[transport.Key]*dial), len(finders)
	s.deadline = time.AfterFunc(cmp.Or(s.options.Timeout, defaultTimeout), stop)
	defer s.deadline.Stop()
	for _, find := range finders {
		done := sync.OnceFunc(func() { s.searching-- })
		miss := func(err error) { s.post(func() { done(); s.missed = graver(s.missed, s.explain(err)) }) }
		s.workers.Go(func() {
			find(s.ctx, func(lead rendezvous.Lead) { s.post(func() { s.follow(lead) }) }, miss)
			miss(nil)
		})
	}
	go func() { s.workers.Wait(); close(s.events) }()
	for event := range s.events {
		if event(); s.won != nil || s.err != nil || s.searching == 0 && len(s.dials) == 0 {
			stop()
		}
	}
	stop()
	if s.won != nil {
		return nil
	}
	return cmp.Or(s.err, ctx.Err(), s.missed, ErrUnreachable)
}

// post runs event on the goroutine of run. Only the search's workers may call it.
func (s *search) post(event func()) { s.events <- event }

// explain puts the reason why a finder missed in the guest's terms.
func (s *search) explain(miss error) error {
	t := s.target
	failure, failed := errors.AsType[*rendezvous.Failure](miss)
	switch absent := errors.Is(miss, rendezvous.ErrAbsent); {
	case failed:
		return serverError(failure.URL, failure.Err)
	case errors.Is(miss, rendezvous.ErrNotHosting):
		return because(errGone, "the player at %s is not hosting: ask them for an invite", t.address)
	case errors.Is(miss, rendezvous.ErrNoName) && !t.bare:
		return because(errGone, "%q is neither the ID of an open game nor a computer's name: check it, or ask the host for an invite", t.ids[0])
	case errors.Is(miss, rendezvous.ErrSilent) && !t.bare:
		return because(ErrUnreachable, "no game answers at %s: check the address and the host's firewall, or ask for an invite", t.address)
	case s.lobby.config.LANOnly && t.server != "" && len(t.contact.Addrs) == 0:
		return ErrLANOnly
	case absent && t.invite != nil:
		return ErrEnded
	case len(t.ids) == 0:
		return nil
	case s.lobby.config.Server != "" || t.server != "":
		return because(ErrNotFound, "no game has the ID %q: check it with the host, and that you both use the same address server", t.ids[len(t.ids)-1])
	}
	return because(ErrNotFound, "no game on this LAN has the ID %q: check it, or ask the host for an invite, which works from anywhere", t.ids[0])
}

// graver picks the failure that tells the guest more.
func graver(a, b error) error {
	weight := func(err error) int {
		return slices.IndexFunc([]error{ErrUnanswered, ErrNoPath, errGone, ErrUnreachable, ErrLANOnly, ErrServer, ErrNotFound, err},
			func(kind error) bool { return errors.Is(err, kind) })
	}
	if a == nil || b != nil && weight(b) < weight(a) {
		return b
	}
	return a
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
	switch s.err = cmp.Or(s.err, s.compatible(lead)); {
	case s.err != nil, s.ctx.Err() != nil, key.IsZero(), key == s.lobby.self:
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
	if d.Signaled, d.Reply = d.Signaled || lead.Signaled, d.Reply || lead.Reply; fresh {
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
			s.post(func() { s.offerReply(d, blob) })
		case <-ctx.Done():
		}
	})
	_, err := s.lobby.mesh.Dial(ctx, to.Contact, o)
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

func (s *search) offerReply(d *dial, blob []byte) {
	switch {
	case d.Signaled, s.ctx.Err() != nil, errors.Is(s.missed, errGone):
		return
	case s.target.invite.Flags&invite.Locked != 0 && s.lobby.config.Password == "":
		s.err = ErrPasswordNeeded // rather than after the code has gone to the host and back
		return
	}
	p := Progress{Step: "The host cannot be reached from here. Send them this reply code, and keep waiting", ReplyCode: invite.FormatReply(blob)}
	if obstacle := s.lobby.mesh.Diagnose(d.Contact); obstacle != transport.ObstacleUnknown {
		p.Warning = dialError(&transport.UnreachableError{Obstacle: obstacle})
	}
	s.deadline.Reset(cmp.Or(s.options.ReplyTimeout, defaultReplyTimeout))
	s.options.report(p)
}
