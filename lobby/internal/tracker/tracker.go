// Package tracker makes a [medium.Medium] of a WebSocket tracker, as WebTorrent uses them. It keeps to the
// rules of aquatic, the strictest, which most public ones run.
package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/medium"
)

const (
	// The pause before connecting again grows between these bounds.
	firstRetry, lastRetry = 2 * time.Second, time.Minute
	// straggler is how long a message waits for one address family once the other has answered.
	straggler = time.Second
	// delay is two trips through the tracker, with a lost segment sent again.
	delay = 3 * time.Second
)

// ParseURL returns the canonical form of what a person typed for a tracker. With no scheme it is wss.
func ParseURL(s string) (string, error) {
	text := strings.Trim(strings.TrimSpace(s), `"'<>`)
	if !strings.Contains(text, "://") {
		text = "wss://" + text
	}
	u, err := url.Parse(text)
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if err != nil || u.Scheme != "ws" && u.Scheme != "wss" || u.Hostname() == "" || u.User != nil ||
		strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) {
		return "", fmt.Errorf("%q is not a WebSocket tracker: write it like wss://tracker.example.org", s)
	}
	if u.Host = strings.ToLower(u.Host); u.Path == "/" {
		u.Path = ""
	}
	return u.String(), nil
}

// A tracker has a connection for each address family, since aquatic keeps their peers apart.
type tracker struct {
	medium.Config
	url      string
	families [2]family
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	changed  wait.Change // of topics

	mu     sync.Mutex
	topics []medium.Topic
}

type family struct {
	netio.Family
	requests chan request
	probe    chan struct{}
	ready    bool // guarded by tracker.mu, like err
	err      error
}

// A request is a message to send. Its result has room for the outcome.
type request struct {
	to      medium.Topic
	message []byte
	result  chan<- error
}

// At returns the opener of the tracker at a canonical URL.
func At(url string) medium.Opener {
	return func(c medium.Config) medium.Medium {
		ctx, cancel := context.WithCancel(context.Background())
		t := &tracker{Config: c, url: url, cancel: cancel}
		for i, f := range []netio.Family{netio.IPv4, netio.IPv6} {
			t.families[i] = family{Family: f, requests: make(chan request), probe: make(chan struct{}, 1)}
			t.workers.Go(func() { t.stayConnected(ctx, &t.families[i]) })
		}
		return t
	}
}

func (t *tracker) Delay() time.Duration { return delay }

func (t *tracker) Listen(topics []medium.Topic) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Equal(topics, t.topics) {
		t.topics = slices.Clone(topics)
		t.changed.Notify()
	}
}

func (t *tracker) wanted() ([]medium.Topic, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.topics, t.changed.Next()
}

func (t *tracker) Send(ctx context.Context, to medium.Topic, message []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var errs [2]error
	var sending sync.WaitGroup
	for i := range t.families {
		sending.Go(func() {
			if errs[i] = t.families[i].send(ctx, to, message); errs[i] == nil || errors.Is(errs[i], medium.ErrNobody) {
				time.AfterFunc(straggler, cancel)
			}
		})
	}
	sending.Wait()
	switch {
	case errs[0] == nil, errs[1] == nil:
		return nil
	case errors.Is(errors.Join(errs[:]...), medium.ErrNobody):
		return medium.ErrNobody
	}
	return telling(errs[0], errs[1])
}

func (f *family) send(ctx context.Context, to medium.Topic, message []byte) error {
	result := make(chan error, 1)
	for requests := f.requests; ; requests = nil {
		select {
		case requests <- request{to, message, result}:
		case err := <-result:
			return err
		case <-ctx.Done():
			return wait.ErrNoAnswer
		}
	}
}

// telling picks the IPv4 failure, unless it only says that the tracker has no such address.
func telling(v4, v6 error) error {
	if errors.Is(v4, netio.ErrOtherFamily) {
		return cmp.Or(v6, v4)
	}
	return v4
}

func (t *tracker) Status() (ready bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	v4, v6 := &t.families[0], &t.families[1]
	if v4.ready || v6.ready || v4.err == nil || v6.err == nil {
		return v4.ready || v6.ready, nil
	}
	return false, telling(v4.err, v6.err)
}

func (t *tracker) report(f *family, ready bool, err error) {
	t.mu.Lock()
	f.ready, f.err = ready, err
	t.mu.Unlock()
	t.Changed()
}

func (t *tracker) Reset() {
	for i := range t.families {
		select {
		case t.families[i].probe <- struct{}{}:
		default:
		}
	}
}

func (t *tracker) Close() {
	t.cancel()
	t.workers.Wait()
}

// stayConnected keeps one family's connection open for as long as there are topics.
func (t *tracker) stayConnected(ctx context.Context, f *family) {
	var pace wait.Backoff
	for ctx.Err() == nil {
		if topics, changed := t.wanted(); len(topics) == 0 {
			t.report(f, false, nil)
			wait.SleepOr(ctx, time.Hour, changed)
			continue
		}
		s := session{tracker: t, family: f}
		began := time.Now()
		err := s.run(ctx)
		steady := s.answered && time.Since(began) > lastRetry
		if steady {
			pace = wait.Backoff{}
		}
		if err == nil || s.answered && s.probing {
			t.report(f, false, nil)
			continue // from this computer's new address
		}
		if steady {
			t.report(f, false, nil) // a tracker that restarts, or a proxy that hangs up, is no outage yet
		} else {
			t.report(f, false, err)
		}
		f.rest(ctx, wait.Jitter(pace.Next(firstRetry, lastRetry)), err)
	}
}

// rest fails every request for d, or until this computer's address changes.
func (f *family) rest(ctx context.Context, d time.Duration, why error) {
	for over := time.After(d); ; {
		select {
		case r := <-f.requests:
			r.result <- why
			continue
		case <-over:
		case <-f.probe:
		case <-ctx.Done():
		}
		return
	}
}
