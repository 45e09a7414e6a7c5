package lobby

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

const (
	defaultTimeout = 15 * time.Second
	// defaultReplyTimeout is how long a reply code is valid.
	defaultReplyTimeout = 10 * time.Minute
	// knockTimeout gives a host who is in a match, or away from the screen, time to notice.
	knockTimeout = 2 * time.Minute
	// knockPause is between a knock and its repetition, which is how a guest learns the answer.
	knockPause = 1500 * time.Millisecond
	// rosterWait is how long the roster may take to arrive over a link that is up.
	rosterWait = 10 * time.Second
)

// JoinOptions adjust [Join]. The zero value takes a seat.
type JoinOptions struct {
	// Spectate joins to watch, which is possible in a full or running game too.
	Spectate bool
	// Timeout bounds the search and the connection; 0 means 15 seconds, and 2 minutes from a knock.
	Timeout time.Duration
	// ReplyTimeout takes its place once a reply code has been offered; 0 means 10 minutes.
	ReplyTimeout time.Duration
	// Progress may be nil. It is called on Join's own goroutine. Without it, no reply code is offered.
	Progress func(Progress)
}

// Progress is how far a [Join] has come.
type Progress struct {
	// Step is a short sentence for the player.
	Step string
	// Knocking is set once the host has been asked to let this guest in.
	Knocking bool
	// ReplyCode is set if the host cannot be reached unless it reaches out too. The guest sends it to the
	// host by any means, and the host gives it to [Lobby.AcceptReply].
	ReplyCode string
	// Warning comes with a ReplyCode that is unlikely to help. It is an [ErrNoPath], and names the network
	// that is the obstacle.
	Warning error
}

func (o JoinOptions) report(p Progress) {
	if o.Progress != nil {
		o.Progress(p)
	}
}

// Join finds a game and takes a place in it. The target is an invite, which may stand inside other text;
// a game ID; ID@SERVER; a host name or IP address, with or without a port; or a [Listing.Target]. The
// context bounds only the call.
func Join(ctx context.Context, c Config, target string, o JoinOptions) (*Lobby, error) {
	c, err := c.checked()
	if err != nil {
		return nil, err
	}
	t, err := parseTarget(target)
	if saved := parseResume(c); saved != nil && (target == "" || err == nil && t.leadsTo(saved)) {
		if l, failed := resume(ctx, c, saved, o); failed == nil {
			return l.conform(ctx, o)
		} else if target == "" {
			return nil, failed
		}
	}
	if err != nil {
		return nil, err
	}
	if v := t.invite; v != nil && v.App != invite.TagOf(c.App) {
		return nil, because(ErrOtherGame, "this invite is for a different game: open it in the one that the host is playing")
	} else if v != nil && v.Rules != c.Rules {
		return nil, mismatch("rules", c.Rules, v.Rules)
	}
	l, err := open(ctx, c)
	if err != nil {
		return nil, err
	}
	l.origin = t.origin()
	s := &search{lobby: l, options: o, target: t}
	o.report(Progress{Step: "Looking for the game"})
	if l, err = s.join(ctx, t.query()); err != nil {
		return nil, err
	}
	return l.conform(ctx, o)
}

// join starts the lobby if the search succeeds, and releases it if not.
func (s *search) join(ctx context.Context, q rendezvous.Query) (*Lobby, error) {
	l := s.lobby
	s.guest = &room.Guest{Self: l.self, Name: l.config.Name, Password: l.config.Password, Spectate: s.options.Spectate, Resume: s.resume}
	if err := s.run(ctx, l.meeting.Find(q)); err != nil {
		l.release()
		return nil, err
	}
	s.options.report(Progress{Step: "Entering the lobby"})
	l.start(room.NewGuest(time.Now(), l.self, s.won.Contact.Key, s.won.Lobby))
	entering, cancel := context.WithTimeout(ctx, rosterWait)
	defer cancel()
	if _, err := l.await(entering, func(s State) bool { return !s.Host.IsZero() }); err != nil {
		_ = l.Close() // never fails
		if entering.Err() != nil {
			return nil, cmp.Or(ctx.Err(), ErrUnreachable)
		}
		return nil, err
	}
	return l, nil
}

// A call is one host to be dialled, and what to show it.
type call struct {
	rendezvous.Lead
	ticket []byte // nil if the host was found by its address
	pinned bool   // the key is the one in an invite
}

// greet asks one host for admission, on a goroutine of its own. Each call of dial sends a hello by every
// way that is known, and returns once it is refused or the two are linked.
func (s *search) greet(to call, dial func(hello []byte) error) error {
	callee := room.Callee{Key: to.Contact.Key, Lobby: to.Lobby, Pinned: to.pinned}
	if to.pinned {
		callee.Salt = s.target.invite.Salt
	}
	if g := s.target.group; g != nil {
		callee.Lobby, callee.Tickets = directory.Key{}, g.Passes // any lobby of the group's will do
	} else if to.ticket != nil {
		callee.Tickets = [][]byte{to.ticket}
	}
	var last *room.Refusal
	for knocked := false; ; {
		hello := s.guest.Hello(callee, last)
		if hello == nil {
			return &transport.RefusedError{Code: uint8(room.Code_CHALLENGE)}
		}
		err := dial(hello)
		refused, _ := errors.AsType[*transport.RefusedError](err)
		switch {
		case refused == nil && err != nil && knocked:
			return ErrUnanswered
		case refused == nil:
			return err
		}
		switch last = (&room.Refusal{Code: room.Code(refused.Code), Reason: refused.Reason}); last.Code {
		case room.Code_CHALLENGE:
		case room.Code_KNOCKING:
			if !knocked {
				knocked = true
				s.post(s.knocking)
			}
			if !wait.Sleep(s.ctx, knockPause) {
				return ErrUnanswered
			}
		default:
			return err
		}
	}
}

func (s *search) knocking() {
	s.deadline.Reset(cmp.Or(s.options.Timeout, knockTimeout))
	s.options.report(Progress{Step: "Waiting for the host to let you in", Knocking: true})
}
