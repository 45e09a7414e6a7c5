package lobby

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/transport"
)

// replyWait is how long a pasted code gets to produce a link: the hardest punch, and a second try.
const replyWait = 30 * time.Second

// IsReplyCode reports whether text holds a reply code, sound or damaged.
func IsReplyCode(text string) bool {
	_, err := invite.ParseReply(text)
	return !errors.Is(err, invite.ErrAbsent)
}

// AcceptReply takes a reply code from a guest who could not reach this host, or from a member who is cut
// off. It returns when they are linked, or with the reason why not: [ErrBadReply], [ErrNoPath], or whatever
// keeps the guest out, such as [ErrWrongPassword]. That can take half a minute.
func (l *Lobby) AcceptReply(ctx context.Context, code string) error {
	blob, err := invite.ParseReply(code)
	switch {
	case errors.Is(err, invite.ErrNewer):
		return because(ErrVersion, "this reply code was made by a newer version: update the game")
	case err != nil && IsInvite(code):
		return because(ErrBadReply, "that is an invite, not a reply code: the guest gets a reply code by trying to join with it")
	case err != nil:
		return ErrBadReply
	}
	began, refusal := time.Now(), make(chan error, 1)
	m := l.meeting
	m.mu.Lock() // held until the sender is known, as the refusal can come at once
	from, err := l.mesh.HandleReplyCode(blob)
	if err == nil {
		m.pasted[from] = refusal
	}
	m.mu.Unlock()
	if _, other := errors.AsType[*transport.MismatchError](err); other {
		return dialError(err)
	} else if err != nil {
		return because(ErrBadReply, "this reply code is meant for another player: give it to them, or ask for a new one")
	}
	for giveUp := time.After(replyWait); ; {
		s, changed := l.State()
		_, seated := s.Member(from)
		link, _ := l.mesh.Peer(from)
		if blocked := dialError(link.Err); errors.Is(blocked, ErrNoPath) && time.Since(began) > tick {
			return blocked
		} else if s.Err != nil || seated && link.State == transport.Linked {
			return s.Err
		}
		select {
		case <-changed:
		case <-time.After(tick):
		case err := <-refusal:
			return because(err, "that player was not let in, and may not know it; tell them: %q", err.Error())
		case <-giveUp:
			return because(ErrUnreachable, "that player does not answer: they must keep waiting to join while you paste their code; ask for a new one")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// vouches reports whether this member has pasted the player's reply code.
func (m *meeting) vouches(key transport.Key) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pasted[key] != nil
}

// refused says why a player was not let in, in case they came by a reply code. It may never reach them.
func (m *meeting) refused(key transport.Key, why error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if refusal := m.pasted[key]; refusal != nil {
		refusal <- why
		delete(m.pasted, key)
	}
}

// replyCodeFor returns a code that restores the link to a member, or "" until there is one.
func (m *meeting) replyCodeFor(member transport.Key) string {
	m.Stranded()
	if blob := m.mesh.ReplyCodeFor(member); blob != nil {
		return invite.FormatReply(blob)
	}
	return ""
}
