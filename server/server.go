// Package server is the address server: the HTTP API of package directory, STUN and TURN. It sees only
// sealed signals and ciphertext, and knows nothing of lobbies' members or of matches.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/server/limit"
	"github.com/muster/muster/server/reflector"
	"github.com/muster/muster/server/relay"
	"github.com/muster/muster/server/store"
)

const (
	// renewInterval is the pace of heartbeats, which are most of an idle server's work. They can be slow,
	// since a closed inbox shows sooner that a host has gone.
	renewInterval = 45 * time.Second
	// leaseTime forgives one missed heartbeat, and the retries of the next.
	leaseTime = 100 * time.Second
	// readTimeout is how long a client has for the head of a request, and for all of it.
	readTimeout = 5 * time.Second
	// writeTimeout is how long a client has to take an answer.
	writeTimeout = 15 * time.Second
	// idleTimeout outlasts renewInterval, so that a host answers a guest on a connection it already has.
	idleTimeout = 55 * time.Second
	// storeTimeout bounds the wait for a store that hangs.
	storeTimeout = time.Second
	// maxHeader holds the longest proof, and what proxies add.
	maxHeader = 8 << 10
)

// A Server is one running instance.
type Server struct {
	config  Config
	log     *slog.Logger
	store   store.Store
	metrics *metrics
	workers sync.WaitGroup
	ctx     context.Context // ends with Shutdown
	cancel  context.CancelFunc

	http            *http.Server
	listener        *listener
	requests, posts *limit.Rate
	inboxes         inboxes
	list            publicList

	reflectors []*reflector.Reflector
	stun       reflector.Counters
	stunRate   *limit.Rate
	relay      *relay.Relay // nil if there is none
	relayed    relay.Counters
}

// Start opens the server's ports and serves until Shutdown or Close.
func Start(c Config) (*Server, error) {
	c.Limits = c.Limits.withDefaults()
	s := &Server{
		config:   c,
		log:      cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
		requests: limit.NewRate(c.Limits.Requests, c.Limits.Requests*burstSeconds),
		posts:    limit.NewRate(c.Limits.Requests*postsPerRequest, c.Limits.Requests*burstSeconds),
		stunRate: limit.NewRate(c.Limits.STUNRequests, c.Limits.STUNRequests*burstSeconds),
		inboxes:  inboxes{quota: limit.NewQuota(c.Limits.Connections, c.Limits.ConnectionsPerAddress), open: map[*inbox]struct{}{}},
		list:     publicList{turn: make(chan struct{}, 1)},
	}
	if err := s.openStore(); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.metrics = newMetrics(s)
	err := s.listenUDP()
	if err == nil {
		err = s.listenHTTP()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) openStore() (err error) {
	c := s.config
	limits := store.Limits{Lease: leaseTime, Games: c.Limits.Games, GamesPerOwner: c.Limits.GamesPerAddress}
	secret := cmp.Or(c.OwnSecret, rand.Text())
	if c.Store == "" {
		s.store = store.NewMemory(limits, secret)
		return nil
	}
	s.store, err = store.OpenRedis(store.RedisConfig{Network: c.Network, URL: c.Store, Limits: limits, Secret: secret, Log: s.log})
	return err
}

func (s *Server) listenHTTP() error {
	tcp, err := netio.Of(s.config.Network).ListenTCP(s.config.HTTP)
	if err != nil {
		return fmt.Errorf("open TCP port %d: %w", s.config.HTTP.Port(), err)
	}
	s.listener = newListener(s, tcp)
	s.http = &http.Server{
		Handler: s.handler(), ConnState: s.listener.onState, MaxHeaderBytes: maxHeader,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	s.workers.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the HTTP listener failed", "error", err)
			s.cancel()
		}
	})
	return nil
}

// HTTPAddr is the address that the API is served on.
func (s *Server) HTTPAddr() netip.AddrPort { return netio.AddrPort(s.listener.Addr()) }

// Done is closed once the server no longer serves.
func (s *Server) Done() <-chan struct{} { return s.ctx.Done() }

// Shutdown lets requests finish until ctx ends, and then closes everything. Games stay in a shared store,
// and their hosts move to another instance.
func (s *Server) Shutdown(ctx context.Context) {
	if s.http != nil && s.http.Shutdown(ctx) != nil {
		s.http.Close()
	}
	s.cancel()
	s.inboxes.closeAll()
	if s.relay != nil {
		s.relay.Close()
	}
	for _, r := range s.reflectors {
		r.Close()
	}
	s.workers.Wait()
	s.store.Close()
}

// Close is Shutdown with no waiting for requests.
func (s *Server) Close() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	s.Shutdown(ctx)
}
