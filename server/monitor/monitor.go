// Package monitor serves Prometheus metrics and health checks over HTTP. It
// only reads the database, and knows nothing of SQL.
package monitor

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tocsin/engine"
)

const (
	requestTimeout = 30 * time.Second
	maxScrapes     = 4
)

// Monitor is an HTTP server. It answers from before the database is open.
type Monitor struct {
	db      atomic.Pointer[engine.DB]
	commits prometheus.Histogram
	server  *http.Server
}

// Serve answers on listener until Close.
func Serve(listener net.Listener, log *slog.Logger) *Monitor {
	m := &Monitor{commits: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "tocsin_commit_duration_seconds",
		Help:    "Time from a transaction's commit until it and its alerts are durable.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 2, 18),
	})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.commits, views{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
	}))
	routes.Handle("GET /healthz", check(m.healthy))
	routes.Handle("GET /readyz", check(m.ready))
	m.server = &http.Server{Handler: routes, ErrorLog: errorLog, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
	go func() { _ = m.server.Serve(listener) }()
	return m
}

// Watch says that db is open for clients, or with nil that it no longer is.
func (m *Monitor) Watch(db *engine.DB) { m.db.Store(db) }

// ObserveCommit is for engine.Options.
func (m *Monitor) ObserveCommit(took time.Duration) { m.commits.Observe(took.Seconds()) }

// Close ends the server and its connections.
func (m *Monitor) Close() error { return m.server.Close() }

func check(test func(*http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := test(r); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func (m *Monitor) healthy(*http.Request) error {
	if db := m.db.Load(); db != nil {
		return db.Err()
	}
	return nil
}

func (m *Monitor) ready(r *http.Request) error {
	db := m.db.Load()
	switch {
	case db == nil:
		return errors.New("the server is starting or stopping")
	case r.URL.Query().Has("writes"):
		return db.Writable()
	}
	return db.Err()
}
