package rendezvous

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/netio"
)

const (
	// signalTimeout is short because the mesh sends signals again.
	signalTimeout = 3 * time.Second
	// maxPosts lets a host signal a whole lobby at once. More are dropped.
	maxPosts = 64
)

// An uplink is the connection to one address server, with an inbox there.
type uplink struct {
	*directory.Client
	ctx     context.Context // ends when it is closed
	cancel  context.CancelFunc
	posts   chan struct{} // one for each that is under way
	failing atomic.Bool   // the last signal did not get to the server
}

// NewClient returns a client of the address server at url.
func NewClient(network netio.Handle, url string) (*directory.Client, error) {
	return directory.NewClient(url, directory.Options{Transport: netio.HTTPTransport(network)})
}

// dialServer opens an inbox in the background. It returns nil unless url is a server's.
func (e *env) dialServer(url string) *uplink {
	client, err := NewClient(e.Network, url)
	if err != nil {
		return nil
	}
	u := &uplink{Client: client, posts: make(chan struct{}, maxPosts)}
	u.ctx, u.cancel = context.WithCancel(e.ctx)
	context.AfterFunc(u.ctx, u.Close)
	signals := u.Listen()
	e.workers.Go(func() {
		for s := range signals {
			e.receive(s.Data, u.URL()+" "+s.From.String())
		}
	})
	return u
}

// post sends a signal in the background, so that a dead server holds up no other carrier.
func (u *uplink) post(send func(context.Context) error) {
	select {
	case u.posts <- struct{}{}:
	default:
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(u.ctx, signalTimeout)
		defer cancel()
		err := send(ctx)
		u.failing.Store(err != nil && !errors.Is(err, directory.ErrNobody))
		<-u.posts
	}()
}

func (u *uplink) send(to directory.Address, data []byte) {
	u.post(func(ctx context.Context) error { return u.Send(ctx, to, data) })
}
