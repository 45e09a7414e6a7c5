package server

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/directory"
)

//go:embed openapi.json
var openAPI []byte

// A call is a request that has passed the limits.
type call struct {
	*http.Request
	w http.ResponseWriter
	// ctx bounds the wait for the store.
	ctx    context.Context
	client netip.Addr
	body   []byte
	// status is what was answered, for metrics.
	status int
}

type route struct {
	method, path string
	// name labels it in metrics and logs, which must not hold paths: they hold IDs and inbox addresses.
	name   string
	handle func(*call) error
}

func (s *Server) routes() []route {
	return []route{
		{http.MethodGet, "/healthz", "health", s.health},
		{http.MethodGet, "/metrics", "metrics", s.metrics.serve},
		{http.MethodGet, "/v1/openapi.json", "openapi", func(c *call) error { return reply(c, json.RawMessage(openAPI)) }},
		{http.MethodGet, "/v1/services", "services", s.getServices},
		{http.MethodGet, "/v1/games", "list", s.listGames},
		{http.MethodGet, "/v1/lookup", "lookup", s.lookUpGame},
		{http.MethodGet, "/v1/games/{lobby}", "get", s.getGame},
		{http.MethodPut, "/v1/games/{lobby}", "register", s.register},
		{http.MethodDelete, "/v1/games/{lobby}", "remove", s.remove},
		{http.MethodPost, "/v1/games/{lobby}/signals", "signal_host", s.signalHost},
		{http.MethodGet, "/v1/inbox", "listen", s.listen},
		{http.MethodPost, "/v1/inboxes/{address}", "signal", s.signal},
		{http.MethodGet, directory.RelayPath, "relay", s.openRelay},
		{http.MethodPost, directory.RelayPath, "relay_post", s.postToRelay},
	}
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	allowed := map[string][]string{}
	for _, r := range s.routes() {
		mux.Handle(r.method+" "+r.path, s.serve(r.name, r.handle))
		allowed[r.path] = append(allowed[r.path], r.method)
	}
	for path, methods := range allowed {
		allow := strings.Join(methods, ", ")
		mux.Handle(path, s.serve("other", func(c *call) error {
			c.w.Header().Set("Allow", allow)
			return refuse(http.StatusMethodNotAllowed, directory.CodeInvalid, "this path takes "+allow)
		}))
	}
	mux.Handle("/", s.serve("other", func(*call) error { return errNoRoute }))
	return mux
}

func (s *Server) serve(name string, handle func(*call) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		c := &call{Request: r, w: w, client: s.clientOf(r), status: http.StatusOK}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		room := int64(maxWarm)
		if r.Method != http.MethodGet { // leave some for guests, whose look-up is followed at once by a signal
			room /= 2
		}
		if s.listener.tended.Load() > room {
			w.Header().Set("Connection", "close")
		}
		if err := s.run(c, handle); err != nil {
			c.refuse(s.refusalFor(err))
		}
		s.metrics.observe(name, c.status, time.Since(began))
		s.log.Debug("request", "route", name, "status", c.status, "client", c.client)
	}
}

func (s *Server) run(c *call, handle func(*call) error) error {
	rate := s.requests
	if c.Method == http.MethodPost && c.URL.Path == directory.RelayPath {
		rate = s.posts
	}
	if !rate.Allow(time.Now(), c.client) {
		s.metrics.refused.WithLabelValues("rate").Inc()
		return errRate
	}
	if err := c.readBody(); err != nil {
		c.w.Header().Set("Connection", "close")
		return err
	}
	// Not the request's context: a store command must not be torn off because a client hangs up.
	ctx, cancel := context.WithTimeout(s.ctx, storeTimeout)
	defer cancel()
	c.ctx = ctx
	return handle(c)
}

func (c *call) readBody() (err error) {
	if c.ContentLength > directory.MaxBody {
		return errTooLarge
	}
	if c.ContentLength == 0 {
		return nil
	}
	c.body, err = io.ReadAll(io.LimitReader(c.Body, directory.MaxBody+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSlow
	case err != nil:
		return invalid("the body is cut short or badly framed")
	case len(c.body) > directory.MaxBody:
		return errTooLarge
	}
	return nil
}

func (c *call) refuse(r *refusal) {
	if r.retryAfter > 0 {
		c.w.Header().Set("Retry-After", strconv.Itoa(r.retryAfter))
	}
	if r.status == http.StatusUnauthorized {
		c.w.Header().Set("WWW-Authenticate", "Muster, Bearer")
	}
	c.status = r.status
	_ = reply(c, r.Problem)
}

// reply answers with v. It returns nil, for a handler to return: a client that has gone cannot be told.
func reply[T any](c *call, v T) error {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(c.status)
	_ = json.NewEncoder(c.w).Encode(v)
	return nil
}

func (c *call) noContent() error {
	c.status = http.StatusNoContent
	c.w.WriteHeader(c.status)
	return nil
}

func decode[T any](c *call) (T, error) {
	var v T
	if err := json.Unmarshal(c.body, &v); err != nil {
		return v, invalid("the body is not the JSON that this path takes: " + err.Error())
	}
	return v, nil
}

// credentials returns what follows the scheme in the Authorization header.
func (c *call) credentials(scheme string) (string, error) {
	given, rest, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	if !strings.EqualFold(given, scheme) {
		return "", unauthorized("this request needs an Authorization header of the scheme " + scheme)
	}
	return rest, nil
}

func (s *Server) trusts(a netip.Addr) bool {
	return slices.ContainsFunc(s.config.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(a.WithZone("")) })
}

// clientOf follows X-Forwarded-For backwards for as long as it is a trusted proxy that speaks.
func (s *Server) clientOf(r *http.Request) netip.Addr {
	client := parseHop(r.RemoteAddr)
	if !s.trusts(client) {
		return client
	}
	for _, text := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		hop := parseHop(strings.TrimSpace(text))
		if !hop.IsValid() {
			break
		}
		if client = hop; !s.trusts(client) {
			break
		}
	}
	return client
}

// parseHop reads an address with or without a port, or returns the zero address.
func parseHop(text string) netip.Addr {
	if a, err := netip.ParseAddrPort(text); err == nil {
		return a.Addr().Unmap()
	}
	a, _ := netip.ParseAddr(text)
	return a.Unmap()
}

func (s *Server) health(c *call) error {
	if _, err := s.store.Count(c.ctx); err != nil {
		return err
	}
	return reply(c, map[string]string{"status": "ok"})
}
