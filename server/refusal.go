package server

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/server/store"
)

// A refusal is an error as a client is told it.
type refusal struct {
	directory.Problem
	status int
	// retryAfter is in seconds.
	retryAfter int
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, code directory.Code, message string) *refusal {
	return &refusal{Problem: directory.Problem{Code: code, Message: message}, status: status}
}

func (r *refusal) after(seconds int) *refusal {
	r.retryAfter = seconds
	return r
}

func invalid(message string) *refusal {
	return refuse(http.StatusBadRequest, directory.CodeInvalid, message)
}

func unauthorized(message string) *refusal {
	return refuse(http.StatusUnauthorized, directory.CodeUnauthorized, message)
}

func busy(message string) *refusal {
	return refuse(http.StatusTooManyRequests, directory.CodeBusy, message)
}

var (
	errRate        = busy("too many requests from your address; wait a moment").after(1)
	errConnections = busy("too many connections are open, from your address or in all; wait a moment").after(5)
	errStore       = refuse(http.StatusServiceUnavailable, directory.CodeUnavailable, "its store is down; try again in a moment").after(1)
	errSlow        = refuse(http.StatusRequestTimeout, directory.CodeInvalid, fmt.Sprintf("a request must arrive within %v", readTimeout))
	errTooLarge    = refuse(http.StatusRequestEntityTooLarge, directory.CodeInvalid,
		fmt.Sprintf("the body is over the limit of %d bytes", directory.MaxBody))
	errNoRoute = refuse(http.StatusNotFound, directory.CodeInvalid,
		"this server has no such path: check the server's address, and see /v1/openapi.json")
)

// refusalFor translates a handler's error. What it does not know comes from the store.
func (s *Server) refusalFor(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	switch {
	case errors.Is(err, directory.ErrNotFound):
		return refuse(http.StatusNotFound, directory.CodeNotFound, err.Error())
	case errors.Is(err, directory.ErrNobody):
		return refuse(http.StatusNotFound, directory.CodeNobody, err.Error())
	case errors.Is(err, directory.ErrTaken):
		return refuse(http.StatusConflict, directory.CodeTaken, err.Error())
	case errors.Is(err, directory.ErrHeld):
		return refuse(http.StatusForbidden, directory.CodeHeld, err.Error())
	case errors.Is(err, directory.ErrOutranked):
		return refuse(http.StatusForbidden, directory.CodeOutranked, err.Error())
	case errors.Is(err, store.ErrFull):
		return busy(fmt.Sprintf("it holds its limit of %d games; try again later", s.config.Limits.Games)).after(30)
	case errors.Is(err, store.ErrOwnerFull):
		return busy(fmt.Sprintf("your address hosts its limit of %d games; close one", s.config.Limits.GamesPerAddress)).after(30)
	}
	s.log.Debug("the store failed a request", "error", err)
	return errStore
}
