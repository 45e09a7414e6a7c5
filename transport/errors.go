package transport

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
)

var (
	// ErrClosed is returned by a mesh or channel that has been closed.
	ErrClosed = errors.New("the connection is closed")
	// ErrTimeout is why a link ends when its peer falls silent.
	ErrTimeout = errors.New("nothing more was heard from the player")
	// ErrCutOff is why a link ends on account of an [Outage]. It is also an [ErrTimeout].
	ErrCutOff error = cutOffError{}
	// ErrFull is returned by [Channel.TrySend] when the peer has not yet taken earlier messages.
	ErrFull = errors.New("the send queue is full")
	// ErrNoPeer is returned for a key that is unknown or [Down].
	ErrNoPeer = errors.New("there is no link to that player")
	// ErrTooLarge is wrapped by errors that name the limit that was passed.
	ErrTooLarge = errors.New("too large")
	// ErrBadSignal is returned by [Mesh.ReceiveSignal].
	ErrBadSignal = errors.New("the signal is damaged, or was made for another player")
	// ErrChannelOpen is returned by [Mesh.Open] for a name that is in use.
	ErrChannelOpen = errors.New("a channel of that name is already open")
)

type cutOffError struct{}

func (cutOffError) Error() string { return "this computer was out of touch with everyone for too long" }
func (cutOffError) Unwrap() error { return ErrTimeout }

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%s is %w: %d bytes, and the limit is %d", what, ErrTooLarge, size, limit)
}

// A RefusedError carries what the other side gave to [Request.Refuse].
type RefusedError struct {
	Code   uint8
	Reason string
}

func (e *RefusedError) Error() string {
	if e.Reason == "" {
		return "the host refused to let you in"
	}
	return e.Reason
}

// A MismatchError says that the other side runs different software.
type MismatchError struct {
	// What differs: "protocol", "application" or "rules".
	What         string
	Ours, Theirs string
}

func (e *MismatchError) Error() string {
	if e.What == "application" {
		return fmt.Sprintf("the other side runs a different game: %q, and this is %q; start the same game on both", e.Theirs, e.Ours)
	}
	return fmt.Sprintf("the other side has %s version %q, and this is version %q; update whichever is older", e.What, e.Theirs, e.Ours)
}

// A GoodbyeError says that the peer ended the link. Reason is what it gave to [Mesh.Disconnect], and empty
// if it simply left.
type GoodbyeError struct{ Reason string }

func (e *GoodbyeError) Error() string {
	if e.Reason == "" {
		return "the player left"
	}
	return "the other side disconnected: " + e.Reason
}

// A ViolationError says that the peer broke the protocol, and was disconnected for it.
type ViolationError struct{ Reason string }

func (e *ViolationError) Error() string {
	return "the player was disconnected for breaking the protocol: " + e.Reason
}

// printable makes text from a peer safe to show, and cuts it to at most limit bytes.
func printable(s string, limit int) string {
	for s = text.Printable(s, "", -1); len(s) > limit; {
		_, size := utf8.DecodeLastRuneInString(s)
		s = s[:len(s)-size]
	}
	return s
}
