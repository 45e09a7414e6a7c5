package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/netio"
)

const (
	// prefix starts every key and channel. Its number is the version of the layout in redis.lua.
	prefix        = "muster:1:"
	channelPrefix = prefix + "signals:"
	// checkInterval is the pace of health checks, and of attempts to connect.
	checkInterval = 500 * time.Millisecond
	// deadAfter is how long a store may be silent before every inbox is closed.
	deadAfter = 3 * time.Second
)

var errDown = errors.New("the store is not connected")

// RedisConfig describes a store in Valkey or Redis.
type RedisConfig struct {
	Network netio.Handle
	// URL is redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS.
	URL    string
	Limits Limits
	// Secret is proposed to a store that has none.
	Secret string
	Log    *slog.Logger
}

// Redis is a store that any number of instances share. While it is away, every call fails at once.
type Redis struct {
	config  RedisConfig
	options valkey.ClientOption
	hub     hub
	session atomic.Pointer[session]
	secret  atomic.Pointer[string]
	// turns keep SUBSCRIBE and UNSUBSCRIBE for one inbox in the order of the hub's changes.
	turns   [256]sync.Mutex
	stop    context.CancelFunc
	stopped chan struct{}
}

// A session lasts until its subscriptions are lost.
type session struct {
	client  valkey.Client
	signals valkey.DedicatedClient
	broken  <-chan error
}

// CheckURL says what is wrong with a store's URL, without repeating its password.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

func parseURL(url string) (valkey.ClientOption, error) {
	options, err := valkey.ParseURL(url)
	if err != nil || strings.HasPrefix(url, "unix:") {
		return options, errors.New("a store is written like redis://HOST:6379, redis://USER:PASSWORD@HOST:6379/0 or rediss://HOST:6380")
	}
	return options, nil
}

// OpenRedis tries once to connect before it returns, and then for ever. It fails only on a bad URL.
func OpenRedis(c RedisConfig) (*Redis, error) {
	o, err := parseURL(c.URL)
	if err != nil {
		return nil, err
	}
	o.DisableCache, o.DisableRetry, o.ForceSingleClient, o.AlwaysPipelining = true, true, true, true
	o.PipelineMultiplex, o.ConnWriteTimeout = -1, deadAfter
	o.DialCtxFn = func(ctx context.Context, to string, _ *net.Dialer, secure *tls.Config) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, deadAfter)
		defer cancel()
		conn, err := netio.Dial(ctx, c.Network, to)
		if err != nil || secure == nil {
			return conn, err
		}
		return tls.Client(conn, secure), nil
	}
	o.Dialer.Timeout = deadAfter
	ctx, stop := context.WithCancel(context.Background())
	r := &Redis{config: c, options: o, stop: stop, stopped: make(chan struct{})}
	r.secret.Store(&c.Secret)
	tried := make(chan struct{})
	go r.stayConnected(ctx, sync.OnceFunc(func() { close(tried) }))
	<-tried
	return r, nil
}

func (r *Redis) stayConnected(ctx context.Context, tried func()) {
	defer close(r.stopped)
	log := r.config.Log.With("store", r.options.InitAddress[0])
	for reported := false; ctx.Err() == nil; {
		err := r.runSession(ctx, func() {
			log.Info("the store is connected")
			reported = false
			tried()
		})
		if !reported && ctx.Err() == nil {
			log.Error("the store is down; requests get 503 until it is back", "error", err)
			reported = true
		}
		tried()
		select {
		case <-time.After(checkInterval):
		case <-ctx.Done():
		}
	}
}

// runSession connects, and returns when the connection is lost or ctx ends.
func (r *Redis) runSession(ctx context.Context, connected func()) error {
	client, err := valkey.NewClient(r.options)
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return err
	}
	s := &session{client: client}
	s.signals, _ = client.Dedicate()
	defer s.signals.Close()
	s.broken = s.signals.SetPubSubHooks(valkey.PubSubHooks{OnMessage: r.deliver})
	if err := r.check(ctx, s); err != nil {
		return err
	}
	r.session.Store(s)
	defer r.hub.loseAll() // which is what makes hosts register again
	defer r.session.Store(nil)
	connected()
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if err := r.check(ctx, s); err != nil {
				return err
			}
		case err := <-s.broken:
			return fmt.Errorf("the subscriptions are lost: %w", err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// check tests both connections. It also gives the secret back to a store that has lost it.
func (r *Redis) check(ctx context.Context, s *session) error {
	ctx, cancel := context.WithTimeout(ctx, deadAfter)
	defer cancel()
	secret, err := r.runOn(ctx, s, "secret", r.Secret()).ToString()
	if err != nil {
		return err
	}
	r.secret.Store(&secret)
	return s.signals.Do(ctx, s.signals.B().Ping().Build()).Error()
}

func (r *Redis) deliver(m valkey.PubSubMessage) {
	var inbox directory.Address
	if inbox.UnmarshalText([]byte(strings.TrimPrefix(m.Channel, channelPrefix))) != nil {
		return
	}
	if l := r.hub.find(inbox); l != nil {
		l.Deliver([]byte(m.Message))
	}
}

// Subscribe implements Store.
func (r *Redis) Subscribe(ctx context.Context, inbox directory.Address, l Listener) error {
	turn := &r.turns[inbox[0]]
	turn.Lock()
	defer turn.Unlock()
	r.hub.add(inbox, l) // before the session is read, so that its end cannot miss l
	s := r.session.Load()
	if s == nil {
		return errDown
	}
	return s.signals.Do(ctx, s.signals.B().Subscribe().Channel(channelPrefix+inbox.String()).Build()).Error()
}

// Unsubscribe implements Store.
func (r *Redis) Unsubscribe(ctx context.Context, inbox directory.Address, l Listener) {
	turn := &r.turns[inbox[0]]
	turn.Lock()
	defer turn.Unlock()
	if s := r.session.Load(); r.hub.remove(inbox, l) && s != nil {
		// If this fails, the session is about to end.
		s.signals.Do(ctx, s.signals.B().Unsubscribe().Channel(channelPrefix+inbox.String()).Build())
	}
}

// Publish implements Store.
func (r *Redis) Publish(ctx context.Context, inbox directory.Address, payload []byte) error {
	s := r.session.Load()
	if s == nil {
		return errDown
	}
	heard, err := s.client.Do(ctx, s.client.B().Publish().Channel(channelPrefix+inbox.String()).Message(string(payload)).Build()).AsInt64()
	if err == nil && heard == 0 {
		return directory.ErrNobody
	}
	return err
}

// Secret implements Store.
func (r *Redis) Secret() string { return *r.secret.Load() }

// Close implements Store.
func (r *Redis) Close() {
	r.stop()
	<-r.stopped
}
