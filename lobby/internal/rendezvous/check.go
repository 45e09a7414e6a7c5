package rendezvous

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/lobby/internal/medium"
)

var errLost = errors.New("it answers, but a test message did not come through")

// A Check is the outcome of sending oneself a message through one carrier.
type Check struct {
	Name string
	Took time.Duration
	Err  error
}

// Check tries every carrier beyond the LAN, all at once.
func (c Config) Check(ctx context.Context) []Check {
	tries := make(map[string]func(context.Context) error)
	for name, open := range c.mediums(c.Trackers, c.DHT) {
		tries[name] = func(ctx context.Context) error { return c.checkMedium(ctx, open) }
	}
	if c.Server != "" {
		tries[c.Server] = c.checkServer
	}
	checks := make([]Check, len(tries))
	var trying sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(tries)) {
		trying.Go(func() {
			began := time.Now()
			err := tries[name](ctx)
			checks[i] = Check{name, time.Since(began), err}
		})
	}
	trying.Wait()
	return checks
}

func (c Config) checkServer(ctx context.Context) error {
	client, err := NewClient(c.Network, c.Server)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := client.Send(ctx, client.Address(), []byte(rand.Text())); err != nil {
		return err
	}
	select {
	case <-client.Listen():
		return nil
	case <-ctx.Done():
		return errLost
	}
}

// checkMedium opens it twice, since a tracker passes nothing back to its sender.
func (c Config) checkMedium(ctx context.Context, open medium.Opener) error {
	var changed wait.Change
	topic, message, arrived := randomSecret().topic(), []byte(rand.Text()), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	config := medium.Config{Network: c.Network, Changed: changed.Notify, Receive: func(_ medium.Topic, data []byte) {
		if bytes.Equal(data, message) {
			arrive()
		}
	}}
	listener, sender := open(config), open(config)
	defer listener.Close()
	defer sender.Close()
	listener.Listen([]medium.Topic{topic})
	sender.Listen([]medium.Topic{randomSecret().topic()})
	ctx, cancel := context.WithTimeout(ctx, sendTimeout+2*listener.Delay())
	defer cancel()
	for {
		next := changed.Next()
		if ready, err := listener.Status(); err != nil {
			return err
		} else if ready {
			break
		}
		if !wait.SleepOr(ctx, sendTimeout, next) {
			return wait.ErrNoAnswer
		}
	}
	for ctx.Err() == nil {
		if err := sender.Send(ctx, topic, message); err != nil && !errors.Is(err, medium.ErrNobody) && ctx.Err() == nil {
			return err
		}
		select {
		case <-arrived:
			return nil
		case <-time.After(listener.Delay()):
		case <-ctx.Done():
		}
	}
	return errLost
}
