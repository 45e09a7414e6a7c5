package game

import (
	"errors"

	"github.com/muster/muster/sync/match"
)

// A round is one match from its start until its session is closed and its save is stored. It has a goroutine of its
// own for all that would hold up a frame: the disk, and waiting for peers.
type round[R match.Report] struct {
	session match.Session[R] // nil if it could not start
	over    chan *match.Result
	done    chan struct{}
	// These may be read once done is closed.
	saved bool
	err   error
}

func (r *round[R]) run(m *Match, a archive, wake func()) {
	var ready <-chan struct{}
	if r.session != nil {
		ready = r.session.Ready()
	}
	recorded := make(chan error, 1)
	go func() { recorded <- a.begin(m) }()
	for {
		select {
		case <-ready:
			wake()
		case result := <-r.over:
			if r.session != nil {
				r.err = r.session.Close()
			}
			r.err = errors.Join(r.err, <-recorded)
			var err error
			r.saved, err = a.end(m, result)
			r.err = errors.Join(r.err, err)
			return
		}
	}
}
