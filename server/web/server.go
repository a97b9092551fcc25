// Package web serves the HTTP routes of --web: writes in several protocols, SQL and event streams.
// Each request runs in a session of its user's, so roles mean here what they mean in SQL. The
// package knows nothing of flags, and leaves reading what a body holds to others.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"tocsin/engine"
	"tocsin/engine/committed"
	"tocsin/server/payload/remotewrite"
	"tocsin/server/source"
	"tocsin/server/web/access"
	"tocsin/server/web/body"
	"tocsin/sqlfront"
	"tocsin/storage/sqlerr"
)

// UsualPatience is a fitting value of Options.Patience.
const UsualPatience = 10 * time.Second

const (
	maxHeaderBytes = 32 << 10
	// maxIdle bounds the sockets beyond MaxRequests, which are idle, send a header or are being refused.
	maxIdle     = 4096
	idleTimeout = 5 * time.Minute
	// readerPatience is how long a client may take no part of an answer.
	readerPatience = time.Minute
	// farewell is how long clients get to take their answers when the server stops.
	farewell = 2 * time.Second
)

// Options configure a Server. Only the first two may be zero.
type Options struct {
	// Certificate, if set, makes the server speak TLS, and nothing else.
	Certificate *tls.Certificate
	// TrustNetwork lets clients on other machines in while no password exists.
	TrustNetwork bool
	// MaxBody is in bytes, unpacked. MaxRequests counts those under way.
	MaxBody, MaxRequests int
	// Patience is how long a client may take over a header or a small part of a body, and how long a request waits for its turn.
	Patience time.Duration
	Log      *slog.Logger
}

// Server answers the clients of one listener.
type Server struct {
	options Options
	db      *engine.DB
	front   *sqlfront.Frontend
	sources *source.Runner
	guard   *access.Guard
	bodies  *body.Reader
	series  remotewrite.Cache

	http   *http.Server
	routes *http.ServeMux
	// stopped ends the requests.
	stopped context.Context
	stop    context.CancelFunc
	sockets atomic.Int64
	// requests has a unit for each that is under way, and decoders for each that is making rows.
	requests, decoders *semaphore.Weighted
}

// Serve answers the listener's clients until Close, and takes the listener over.
func Serve(listener net.Listener, db *engine.DB, front *sqlfront.Frontend, sources *source.Runner, options Options) *Server {
	s := &Server{
		options: options, db: db, front: front, sources: sources, routes: http.NewServeMux(),
		guard:    access.NewGuard(db, front, options.TrustNetwork, options.Log),
		bodies:   body.NewReader(options.MaxBody, options.Patience),
		requests: semaphore.NewWeighted(int64(options.MaxRequests)),
		decoders: semaphore.NewWeighted(2 * int64(runtime.GOMAXPROCS(0))),
	}
	s.stopped, s.stop = context.WithCancel(context.Background())
	s.addRoutes()
	s.http = &http.Server{
		Handler: s, ReadHeaderTimeout: options.Patience, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		HTTP2:       &http.HTTP2Config{WriteByteTimeout: readerPatience},
		BaseContext: func(net.Listener) context.Context { return s.stopped },
		ConnState:   s.countSocket, ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelInfo),
	}
	if options.Certificate != nil {
		s.http.TLSConfig = &tls.Config{Certificates: []tls.Certificate{*options.Certificate}, MinVersion: tls.VersionTLS12}
		go func() { _ = s.http.ServeTLS(listener, "", "") }()
	} else {
		go func() { _ = s.http.Serve(listener) }()
	}
	return s
}

func (s *Server) addRoutes() {
	s.route("POST /v1/tables/{name}", native{}, s.writeRows)
	s.route("POST /v1/sources/{name}", native{}, s.writeMessage)
	s.route("POST /v1/sql", native{}, s.runSQL)
	s.route("GET /v1/streams/{name}", native{}, s.sendEvents)
	s.route("POST /api/v1/write", native{}, s.writeSamples)
	s.route("POST /write", influx1{}, s.writePoints)
	s.route("POST /api/v2/write", influx2{}, s.writePoints)
	s.route("GET /query", influx1{}, s.influxQuery)
	s.route("POST /query", influx1{}, s.influxQuery)
	s.routes.HandleFunc("GET /ping", s.ping)
	s.routes.HandleFunc("GET /health", s.health)
	s.route("/", native{}, s.noRoute)
}

func (s *Server) countSocket(socket net.Conn, state http.ConnState) {
	switch {
	case state == http.StateClosed:
		s.sockets.Add(-1)
	case state == http.StateNew && s.sockets.Add(1) > int64(s.options.MaxRequests+maxIdle):
		_ = socket.Close()
	}
}

// ServeHTTP sets what holds for every route.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The body of a request that is refused is still read, after the handler. That must end too.
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.options.Patience))
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	s.routes.ServeHTTP(w, r)
}

// request is one that has logged in.
type request struct {
	*http.Request
	w       http.ResponseWriter
	dialect dialect
	user    string
}

// route serves a pattern to those who log in. A handler that returns an error must have sent nothing.
func (s *Server) route(pattern string, d dialect, handle func(*request) error) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, w: w, dialect: d}
		if err := s.admit(req, handle); err != nil {
			s.refuse(req, err)
		}
	})
}

func (s *Server) admit(r *request, handle func(*request) error) (err error) {
	if err := s.guard.CheckSite(r.Request); err != nil {
		return err
	}
	if !s.requests.TryAcquire(1) {
		return sqlerr.New(sqlerr.TooManyConnections, "the server has %d requests under way, which is its limit", s.options.MaxRequests).
			WithHint("Send it again in a moment, or raise --max-connections.")
	}
	defer s.requests.Release(1)
	if r.user, err = s.login(r); err != nil {
		return err
	}
	return sqlerr.Protect(s.options.Log, func() error { return handle(r) })
}

func (s *Server) login(r *request) (user string, err error) {
	return s.guard.Login(r.Context(), r.RemoteAddr, r.dialect.credentials(r.Request))
}

func (s *Server) noRoute(r *request) error {
	for _, method := range []string{http.MethodPost, http.MethodGet} {
		if _, pattern := s.routes.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != "/" {
			r.w.Header().Set("Allow", method)
			return withStatus(http.StatusMethodNotAllowed, sqlerr.New(sqlerr.FeatureNotSupported, "this route does not take %.20s", r.Method).WithHint("Use %s.", method))
		}
	}
	return withStatus(http.StatusNotFound, sqlerr.New(sqlerr.UndefinedObject, "there is no route %.100q", r.URL.Path).
		WithHint("The routes are /v1/tables/NAME, /v1/sources/NAME, /v1/sql, /v1/streams/NAME, /write, /api/v2/write and /api/v1/write."))
}

// Close stops listening, cancels what is running, and returns once all sessions have ended.
func (s *Server) Close() error {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	err := s.http.Shutdown(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = s.http.Close()
	}
	return errors.Join(err, s.requests.Acquire(context.Background(), int64(s.options.MaxRequests)))
}

// cause tells a request that the server has cancelled from one that its client has.
func (s *Server) cause(err error) error {
	if s.stopped.Err() != nil && sqlerr.Is(err, sqlerr.QueryCanceled) {
		return committed.ErrShutdown()
	}
	return err
}
