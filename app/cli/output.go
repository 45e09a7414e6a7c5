package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster/muster/app"
)

const (
	// maxSpooled events wait for a slow reader. Past half of it, link figures and
	// chat are dropped, which leaves room for what a script waits for.
	maxSpooled = 4096
	// lastWords is how long an interrupted program waits for that reader.
	lastWords = time.Second
)

// An output is standard output. When its reader goes, as after "| head", the
// command ends with a goodbye. Any other fault is kept for the exit status.
type output struct {
	w          io.Writer
	readerGone context.CancelFunc
	fault      atomic.Pointer[error]
}

func (o *output) Write(p []byte) (int, error) {
	n, err := o.w.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		o.readerGone()
	} else if err != nil {
		o.fault.CompareAndSwap(nil, &err)
	}
	return n, err
}

func (o *output) err() error {
	if fault := o.fault.Load(); fault != nil {
		return failure{fmt.Errorf("some output was lost (%w); send it somewhere else", *fault)}
	}
	return nil
}

// A spool prints events on a goroutine of its own, so that a reader who pauses
// does not hold up the match.
type spool struct {
	queue   chan app.Event
	done    chan struct{}
	dropped atomic.Int64
}

func newSpool(out printer) *spool {
	s := &spool{queue: make(chan app.Event, maxSpooled), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		for e := range s.queue {
			if n := s.dropped.Swap(0); n > 0 {
				out.event(app.Notice{Text: fmt.Sprintf("%d events were left out, as the output was not being read", n), Problem: true})
			}
			out.event(e)
		}
	}()
	return s
}

func (s *spool) add(e app.Event) {
	switch e.(type) {
	case app.Link, app.Chat:
		if len(s.queue) >= maxSpooled/2 {
			s.dropped.Add(1)
			return
		}
	}
	select {
	case s.queue <- e:
	default:
		s.dropped.Add(1)
	}
}

// close waits until everything is printed; once ctx has ended, only briefly.
func (s *spool) close(ctx context.Context) {
	close(s.queue)
	select {
	case <-s.done:
		return
	case <-ctx.Done():
	}
	select {
	case <-s.done:
	case <-time.After(lastWords):
	}
}
