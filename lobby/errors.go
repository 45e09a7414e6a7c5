package lobby

import (
	"errors"
	"fmt"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// The text of every error names the cause and the next step, and is fit to show to a player. Tell them
// apart with errors.Is.
var (
	ErrBadTarget     = errors.New("that is not an invite, a game ID or an address: paste what the host sent you")
	ErrBadInvite     = errors.New("this invite is incomplete or damaged: copy all of it, or ask the host to send it again")
	ErrInviteExpired = errors.New("the host has renewed the invite: ask for the new one")
	ErrNotFound      = errors.New("no such game was found: check the ID, and that the game is still open")
	ErrUnreachable   = errors.New("the host does not answer: check that the game is still open, or ask for a new invite")
	ErrServer        = errors.New("the address server is not available: check its address, or use an invite")
	ErrNoCarrier     = errors.New("no tracker answers: use an invite, an address server or the DHT")
	// ErrUnknownCode is an [ErrNotFound] for a generated ID that the trackers or the DHT were asked about.
	ErrUnknownCode    = because(ErrNotFound, "no open game answers to that ID: check it with the host")
	ErrIDTaken        = errors.New("another game has this ID: choose another, or leave it empty to have one made up")
	ErrVersion        = errors.New("the host runs another version: update whichever is older")
	ErrOtherGame      = errors.New("that is a different game: start the same one as the host")
	ErrFull           = errors.New("the lobby is full: try again when someone has left")
	ErrPasswordNeeded = errors.New("this game has a password: ask the host for it")
	ErrWrongPassword  = errors.New("the password is wrong: check it with the host")
	ErrThrottled      = errors.New("too many tries in a short time: wait a little and try again")
	ErrRunning        = errors.New("a match is running: wait for it to end, or join to watch")
	ErrBanned         = errors.New("the host has barred you from this game: find another, or host your own")
	ErrDeclined       = errors.New("the host did not let you in: ask them for an invite")
	ErrUnanswered     = errors.New("the host has not let you in: ask them to answer your knock, or for an invite")
	// ErrEnded is an [ErrNotFound] for a game that is known to have been there.
	ErrEnded    = because(errGone, "that game has ended: ask the host for a new invite")
	ErrLANOnly  = errors.New("that game is on the internet and you are set to LAN only: turn that off to join")
	ErrKicked   = errors.New("the host removed you from the game: find another, or host your own")
	ErrHostLost = errors.New("the server has stopped or can no longer be reached: join again when it is back")
	ErrClosed   = errors.New("you have left the lobby")
	ErrNotHost  = errors.New("only the host can do that")
	ErrNotReady = errors.New("the match cannot start until every player is ready")
	// ErrInvalid is for an argument that is wrong or past a limit.
	ErrInvalid  = errors.New("that is not allowed")
	ErrBadReply = errors.New("this reply code is incomplete or damaged: copy all of it, or ask the guest to send it again")
	// ErrNoPath says that the two networks cannot be linked. It wraps a [*transport.UnreachableError].
	ErrNoPath = errors.New("there is no path between the two networks")
)

// A failure is one of the errors above, in words that fit the occasion.
type failure struct {
	kind error
	error
}

func (f failure) Unwrap() []error { return []error{f.kind, f.error} }

func because(kind error, format string, args ...any) error {
	return failure{kind, fmt.Errorf(format, args...)}
}

func checkText(what, s string, limit int) error {
	if err := text.Check(what, s, limit); err != nil {
		return failure{ErrInvalid, err}
	}
	return nil
}

var refusals = map[room.Code]error{
	room.Code_INVALID:         ErrInvalid,
	room.Code_VERSION:         ErrVersion,
	room.Code_FULL:            ErrFull,
	room.Code_PASSWORD_NEEDED: ErrPasswordNeeded,
	room.Code_WRONG_PASSWORD:  ErrWrongPassword,
	room.Code_THROTTLED:       ErrThrottled,
	room.Code_RUNNING:         ErrRunning,
	room.Code_BANNED:          ErrBanned,
	room.Code_EXPIRED:         ErrInviteExpired,
	room.Code_NOT_HOST:        ErrNotHost,
	room.Code_NOT_READY:       ErrNotReady,
	room.Code_DECLINED:        ErrDeclined,
	room.Code_ENDED:           ErrEnded,
	room.Code_KICKED:          ErrKicked,
	room.Code_HOST_LOST:       ErrHostLost,
	room.Code_IMPOSTOR:        because(ErrUnreachable, "whoever answered is not this game's host: ask for a new invite"),
}

// errorOf turns a refusal, which may be nil or come from a peer, into an error.
func errorOf(r *room.Refusal) error {
	if r == nil || r.Code == room.Code_OK {
		return nil
	}
	kind, known := refusals[r.Code]
	reason := text.Chat(r.Reason)
	switch {
	case r.Code == room.Code_CHALLENGE:
		return because(ErrUnreachable, "the password could not be checked with the host: try again, or ask for a new invite")
	case !known:
		return because(ErrVersion, "the host refused for a reason that this version does not know (%s): update the game", reason)
	case reason == "":
		return kind
	case r.Code == room.Code_INVALID:
		return because(kind, "%s", reason)
	}
	return because(kind, "%v (%s)", kind, reason)
}

func mismatch(what, ours, theirs string) error {
	return dialError(&transport.MismatchError{What: what, Ours: ours, Theirs: text.Title(theirs)})
}

// dialError sorts the transport's errors into this package's.
func dialError(err error) error {
	if e, ok := errors.AsType[*transport.RefusedError](err); ok {
		if e.Code == uint8(room.Code_OK) {
			return failure{ErrUnreachable, err}
		}
		return errorOf(&room.Refusal{Code: room.Code(e.Code), Reason: e.Reason})
	}
	if e, ok := errors.AsType[*transport.MismatchError](err); ok {
		if e.What == "application" {
			return failure{ErrOtherGame, err}
		}
		return failure{ErrVersion, err}
	}
	if e, ok := errors.AsType[*transport.UnreachableError](err); ok && e.Obstacle != transport.ObstacleUnknown {
		err = failure{ErrNoPath, err}
	}
	return failure{ErrUnreachable, err}
}

func serverError(url string, err error) error {
	return because(ErrServer, "%w; games on this LAN and invites work without %s", err, url)
}
