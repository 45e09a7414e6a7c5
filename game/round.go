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
			unrecorded := <-recorded
			r.saved, r.err = a.end(m, result) // first: the engine has removed its snapshot, and closing waits for peers
			if r.err = errors.Join(unrecorded, r.err); r.session != nil {
				r.err = errors.Join(r.err, r.session.Close())
			} else if m.engine != nil { // the Starter failed after it had started one
				r.err = errors.Join(r.err, m.engine.Close())
			}
			return
		}
	}
}
