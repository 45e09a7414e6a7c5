package lobby

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// maxRequests is how many requests may wait for the host. More are refused with ErrThrottled.
const maxRequests = 64

// A request waits for the host's answer. It is sent again to each new host, which knows from the room
// whether it has been carried out.
type request struct {
	*room.Request
	answer func(error)
}

// SetReady says whether this player agrees to start. Like the other requests, it returns once the host
// has decided and State shows the outcome, waiting for a new host if need be. A request whose context ends
// may still be carried out.
func (l *Lobby) SetReady(ctx context.Context, ready bool) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Ready{Ready: ready}})
}

// SetColour takes a colour that no other player has.
func (l *Lobby) SetColour(ctx context.Context, colour int) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Colour{Colour: narrow(colour)}})
}

// SetTeam joins a team from 1 to [MaxPlayers], or none with 0.
func (l *Lobby) SetTeam(ctx context.Context, team int) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Team{Team: narrow(team)}})
}

// narrow keeps a number that is out of range so.
func narrow(n int) int32 { return int32(min(max(n, -1), 1<<16)) }

// SetSpectator gives up this member's place among the players, or takes one.
func (l *Lobby) SetSpectator(ctx context.Context, on bool) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Spectator{Spectator: on}})
}

// Say sends a line of chat of at most 500 characters. A blank one is ignored.
func (l *Lobby) Say(ctx context.Context, line string) error {
	if err := checkText("chat line", line, text.MaxChat); err != nil {
		return err
	}
	return l.ask(ctx, &room.Request{Action: &room.Request_Say{Say: text.Chat(line)}})
}

// NextMatch waits for a running match that it has not returned before.
func (l *Lobby) NextMatch(ctx context.Context) (Match, error) {
	s, err := l.await(ctx, func(s State) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if s.Match == nil || s.Match.ID == l.returned {
			return false
		}
		l.returned = s.Match.ID
		return true
	})
	if err != nil {
		return Match{}, err
	}
	return *s.Match, nil
}

// Finish says that this member is done with a match, which may be over already. A match ends when every
// player who is still there has finished it, or when a dedicated server has.
func (l *Lobby) Finish(ctx context.Context, id MatchID) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Finish{Finish: uint64(id)}})
}

func (l *Lobby) ask(ctx context.Context, r *room.Request) error {
	return l.do(ctx, func(answer func(error)) {
		if len(l.requests) == maxRequests {
			answer(ErrThrottled)
			return
		}
		l.enqueue(r, answer)
	})
}

func (l *Lobby) enqueue(r *room.Request, answer func(error)) {
	l.lastRequest++
	r.Id, l.finished = l.lastRequest, cmp.Or(r.GetFinish(), l.finished)
	l.requests = append(l.requests, &request{r, answer})
}

// finishAgain repeats a Finish that this side of a merge never saw. The match would wait for it for ever.
func (l *Lobby) finishAgain() {
	if len(l.requests) == 0 && l.room.Member(l.self).GetPlaying() && l.room.GetMatch().GetId() == l.finished {
		l.enqueue(&room.Request{Action: &room.Request_Finish{Finish: l.finished}}, func(error) {})
	}
}

func (l *Lobby) sendRequests(host *peer) {
	if l.room == nil || !l.hostLost.IsZero() || !host.follows(host.key) {
		return
	}
	for _, r := range l.requests {
		if r.Id <= host.asked {
			continue
		}
		if !l.send(host, &room.Envelope{Body: &room.Envelope_Request{Request: r.Request}}) {
			return
		}
		host.asked = r.Id
	}
}

func (l *Lobby) onUpdate(p *peer, u *room.Update) {
	if p.key != l.host {
		return
	}
	if u.Room != nil && !l.adopt(u.Room) {
		return
	}
	if len(u.Grant) > 0 {
		l.grant = u.Grant
	}
	for _, line := range u.Lines {
		l.chat.add(line)
	}
	for _, result := range u.Results {
		err := errorOf(&room.Refusal{Code: result.Code, Reason: result.Reason})
		switch i := slices.IndexFunc(l.requests, func(r *request) bool { return r.Id == result.Id }); {
		case i >= 0:
			l.requests[i].answer(err)
			l.requests = slices.Delete(l.requests, i, i+1)
		case result.Id == 0 && result.Code == room.Code_BANNED:
			l.end(ErrKicked)
		case result.Id == 0:
			l.end(err)
		}
	}
}

// adopt replaces this member's copy of the room, and reports whether r was sound.
func (l *Lobby) adopt(r *room.Room) bool {
	err := r.Clean()
	if err != nil || r.Known(l.self) == nil || r.Known(transport.Key(r.Host)) == nil {
		l.config.Logger.Warn("dropped a roster that makes no sense", "err", err)
		return false
	}
	if l.room == nil {
		if !bytes.Equal(r.Lobby, l.expected[:]) || standingOf(l.expected, transport.Key(r.Host), r.Proof).rank == nil {
			l.end(because(ErrUnreachable, "whoever answered is not this game's host: ask for a new invite"))
			return false
		}
	}
	// A match is news either at its start, or because this member was elsewhere then.
	if id := r.GetMatch().GetId(); id != l.room.GetMatch().GetId() && (l.room == nil || r.Starter(l.self) == nil && !bytes.Equal(r.Host, l.room.Host)) {
		l.lateFor = id
	}
	if l.room == nil && r.Member(l.self) == nil {
		// Back after a long absence: the host will seat this player again once they are linked.
		if me := r.Known(l.self); !r.Readmit(me) {
			l.end(ErrFull)
		}
	}
	l.room = r
	l.revision++
	l.follow(transport.Key(r.Host))
	return true
}
