package lobby

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/transport"
)

// replyWait is how long a pasted code gets to produce a link: the hardest punch, and a second try.
const replyWait = 30 * time.Second

// IsReplyCode reports whether text holds a reply code, sound or damaged.
func IsReplyCode(text string) bool {
	for range invite.ParseReplies(text) { //nolint:errcheck // a damaged one counts
		return true
	}
	return false
}

// AcceptReply takes the reply codes in text, each from a guest who could not reach this host or from
// a member who is cut off. It returns when all are linked, or with the reasons why some are not:
// [ErrBadReply], [ErrNoPath], or whatever keeps a guest out, such as [ErrWrongPassword]. That can take half
// a minute.
func (l *Lobby) AcceptReply(ctx context.Context, text string) error {
	var outcomes []chan error
	seen := make(map[string]bool) // chat programs quote what they answer
	for blob, err := range invite.ParseReplies(text) {
		if err == nil && seen[string(blob)] {
			continue
		}
		outcome := make(chan error, 1)
		seen[string(blob)], outcomes = true, append(outcomes, outcome)
		switch {
		case errors.Is(err, invite.ErrNewer):
			outcome <- because(ErrVersion, "this reply code was made by a newer version: update the game")
		case err != nil:
			outcome <- ErrBadReply
		default:
			go func() { outcome <- l.acceptReply(ctx, blob) }()
		}
	}
	switch {
	case len(outcomes) == 1:
		return <-outcomes[0]
	case len(outcomes) == 0 && IsInvite(text):
		return because(ErrBadReply, "that is an invite, not a reply code: the guest gets a reply code by trying to join with it")
	case len(outcomes) == 0:
		return ErrBadReply
	}
	var errs []error
	for i, outcome := range outcomes {
		if err := <-outcome; err != nil {
			errs = append(errs, fmt.Errorf("code %d of %d: %w", i+1, len(outcomes), err))
		}
	}
	return errors.Join(errs...)
}

func (l *Lobby) acceptReply(ctx context.Context, blob []byte) error {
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
