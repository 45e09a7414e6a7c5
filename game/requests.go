package game

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/lobby"
)

const (
	// maxRequests is more than a person can click while one request waits. Past it, requests are refused.
	maxRequests = 64
	// requestWait outlasts a change of host.
	requestWait = 20 * time.Second
	// finishWait bounds telling the host that the match is over; a successor finds out by itself.
	finishWait = 2 * time.Second
)

var errBusy = errors.New("the lobby is not answering, so that was not sent; wait a moment and try again")

// A Request is a call to the lobby that waits for the host's answer.
type Request func(context.Context, *lobby.Lobby) error

// requests keeps the lobby's calls out of the frame, in the player's order.
type requests struct {
	lobby    *lobby.Lobby
	queue    chan Request
	problems chan error // when it is full, the newest is dropped
	ready    chan struct{}
}

func newRequests(l *lobby.Lobby) *requests {
	return &requests{l, make(chan Request, maxRequests), make(chan error, maxRequests), make(chan struct{}, 1)}
}

// Lobby returns the lobby, for its mesh and for calls that may wait. Close the Game and not the lobby.
func (r *requests) Lobby() *lobby.Lobby { return r.lobby }

// Ready receives when Update has something to do. It is for programs that have no frame loop.
func (r *requests) Ready() <-chan struct{} { return r.ready }

// Ask queues a request. If it fails, the error is in [Status.Problems].
func (r *requests) Ask(request Request) {
	select {
	case r.queue <- request:
	default:
		r.report(errBusy)
	}
}

// SetSettings changes the settings for the next match. It is for the host.
func (r *requests) SetSettings(s lobby.Settings) {
	r.Ask(func(ctx context.Context, l *lobby.Lobby) error { return l.SetSettings(ctx, s) })
}

func (r *requests) serve(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case request := <-r.queue:
			asking, cancel := context.WithTimeout(ctx, requestWait)
			err := request(asking, r.lobby)
			cancel()
			if errors.Is(err, context.DeadlineExceeded) {
				err = errBusy
			}
			r.report(err)
			r.wake()
		}
	}
}

func (r *requests) finish(ctx context.Context, id lobby.MatchID) {
	ctx, cancel := context.WithTimeout(ctx, finishWait)
	defer cancel()
	_ = r.lobby.Finish(ctx, id) // see finishWait
}

func (r *requests) report(err error) {
	if err == nil {
		return
	}
	select {
	case r.problems <- err:
	default:
	}
	r.wake()
}

func (r *requests) takeProblems() (problems []error) {
	for len(r.problems) > 0 {
		problems = append(problems, <-r.problems)
	}
	return problems
}

func (r *requests) wake() {
	select {
	case r.ready <- struct{}{}:
	default:
	}
}
