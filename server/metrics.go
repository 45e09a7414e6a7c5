package server

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics never take a label from what a client sent.
type metrics struct {
	handler           http.Handler
	requests, refused *prometheus.CounterVec
	durations         *prometheus.HistogramVec
	dropped           prometheus.Counter
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("musterd_", registry))
	gauge := func(name, help string, read func() float64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	counters := func(name, help string, results map[string]*atomic.Uint64) {
		for result, n := range results {
			add.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"result": result}},
				func() float64 { return float64(n.Load()) })
		}
	}
	gauge("games", "Games in the store, or NaN while it is down.", func() float64 {
		ctx, cancel := context.WithTimeout(s.ctx, storeTimeout)
		defer cancel()
		n, err := s.store.Count(ctx)
		if err != nil {
			return math.NaN()
		}
		return float64(n)
	})
	gauge("inboxes", "Signalling streams open on this instance.", func() float64 { return float64(s.inboxes.quota.Held()) })
	gauge("connections", "HTTP connections open, inboxes included.", func() float64 { return float64(s.listener.quota.Held()) })
	counters("stun_requests_total", "STUN requests, by what became of them.", map[string]*atomic.Uint64{
		"answered": &s.stun.Answered, "limited": &s.stun.Limited, "malformed": &s.stun.Malformed,
	})
	counters("relay_packets_total", "Packets to and from peers, by what became of them.", map[string]*atomic.Uint64{
		"relayed": &s.relayed.Packets, "limited": &s.relayed.Limited, "forbidden": &s.relayed.Forbidden,
	})
	counters("relay_bytes_total", "Payload to and from peers.", map[string]*atomic.Uint64{"relayed": &s.relayed.Bytes})
	gauge("relay_allocations", "TURN allocations on this instance.", func() float64 {
		if s.relay == nil {
			return 0
		}
		return float64(s.relay.Allocations())
	})
	return &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}),
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "http_requests_total", Help: "HTTP requests answered."}, []string{"route", "status"}),
		refused: add.NewCounterVec(prometheus.CounterOpts{
			Name: "http_limited_total", Help: "Requests and connections turned away, by the limit they met."}, []string{"limit"}),
		durations: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "http_request_seconds", Help: "Time taken to answer.", Buckets: prometheus.ExponentialBuckets(0.0005, 4, 7)}, []string{"route"}),
		dropped: add.NewCounter(prometheus.CounterOpts{
			Name: "signals_dropped_total", Help: "Signals dropped because their receiver was not reading."}),
	}
}

func (m *metrics) observe(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(route).Observe(took.Seconds())
}

func (m *metrics) serve(c *call) error {
	m.handler.ServeHTTP(c.w, c.Request)
	return nil
}
