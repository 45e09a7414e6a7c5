package directory

import (
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wait"
)

// The ways in which a request fails. Test for them with errors.Is.
var (
	ErrNotFound    = errors.New("the address server knows no such game")
	ErrTaken       = errors.New("another game has this ID")
	ErrOutranked   = errors.New("another player now hosts this game")
	ErrHeld        = fmt.Errorf("%w, and still answers the address server", ErrOutranked)
	ErrNobody      = errors.New("that player is not connected to the address server")
	ErrBusy        = errors.New("the address server is busy")
	ErrUnavailable = errors.New("the address server is not available")
	ErrInvalid     = errors.New("the address server refused the request")
)

// A Code tells programs what a Problem is.
type Code string

// The codes of the API.
const (
	CodeInvalid      Code = "invalid"
	CodeUnauthorized Code = "unauthorized"
	CodeNotFound     Code = "not_found"
	CodeTaken        Code = "taken"
	CodeOutranked    Code = "outranked"
	CodeHeld         Code = "held"
	CodeNobody       Code = "nobody"
	CodeBusy         Code = "busy"
	CodeUnavailable  Code = "unavailable"
)

// A Problem is the body of every answer that is not a success.
type Problem struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// maxMessage bounds how much of a server's own words is shown to a player.
const maxMessage = 200

func (p Problem) err() error {
	var kind error
	switch p.Code {
	case CodeNotFound:
		return ErrNotFound
	case CodeTaken:
		return ErrTaken
	case CodeOutranked:
		return ErrOutranked
	case CodeHeld:
		return ErrHeld
	case CodeNobody:
		return ErrNobody
	case CodeBusy:
		kind = ErrBusy
	case CodeUnavailable:
		kind = ErrUnavailable
	default:
		kind = ErrInvalid
	}
	return fmt.Errorf("%w: %s", kind, text.Clean(p.Message, maxMessage))
}

// A delayedError came with a Retry-After.
type delayedError struct {
	error
	after time.Duration
}

func (e delayedError) Unwrap() error { return e.error }

const (
	firstRetry = 500 * time.Millisecond
	// lastRetry is short enough that every host is back within ten seconds of its server.
	lastRetry = 4 * time.Second
)

// retryPause is the wait after an attempt that ended with err. It is never less than the server asked for.
func retryPause(pace *wait.Backoff, err error) time.Duration {
	limit := pace.Next(firstRetry, lastRetry)
	asked, _ := errors.AsType[delayedError](err)
	return max(asked.after-limit/4, 0) + wait.Jitter(limit)
}
