// Package pgwire speaks PostgreSQL's protocol, version 3.0: sockets, TLS,
// login, the framing of messages, cancel requests and the limits on all of
// these. What a message means is up to package sqlfront; this one knows nothing
// of SQL or of the database.
package pgwire

import (
	"cmp"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"tocsin/sqlfront"
	"tocsin/storage/sqlerr"
)

// The defaults of Options.
const (
	DefaultMaxMessage     = 64 << 20
	DefaultMaxConnections = 1000
	DefaultLoginTimeout   = time.Minute
)

const (
	// maxWaiting bounds the sockets beyond MaxConnections that may be logging
	// in, cancelling a statement or being told that there is no room.
	maxWaiting = 4096
	// sweepEvery is how often busy connections are checked for a lost client.
	sweepEvery = 500 * time.Millisecond
	// farewell is how long a client gets to take the last message.
	farewell = 2 * time.Second
)

// Options configure a Server. A zero field stands for its default.
type Options struct {
	// Certificate is offered to clients that ask for TLS.
	Certificate *tls.Certificate
	// TrustNetwork lets clients on other machines in while no password exists.
	TrustNetwork bool
	// MaxMessage bounds the body of a message from a client, in bytes.
	MaxMessage     int
	MaxConnections int
	LoginTimeout   time.Duration
	Log            *slog.Logger
}

// Server answers the clients of one listener.
type Server struct {
	options  Options
	front    *sqlfront.Frontend
	listener net.Listener
	tls      *tls.Config // nil without a certificate
	closing  chan struct{}
	running  sync.WaitGroup

	mu       sync.Mutex
	conns    map[uint32]*conn // by pid
	sessions int              // those of conns that have logged in
	lastPID  uint32
	closed   bool
}

// Serve answers the listener's clients until Close, and takes the listener over.
func Serve(listener net.Listener, front *sqlfront.Frontend, options Options) *Server {
	options.MaxMessage = cmp.Or(options.MaxMessage, DefaultMaxMessage)
	options.MaxConnections = cmp.Or(options.MaxConnections, DefaultMaxConnections)
	options.LoginTimeout = cmp.Or(options.LoginTimeout, DefaultLoginTimeout)
	options.Log = cmp.Or(options.Log, slog.Default())
	s := &Server{options: options, front: front, listener: listener, closing: make(chan struct{}), conns: map[uint32]*conn{}}
	if options.Certificate != nil {
		s.tls = &tls.Config{Certificates: []tls.Certificate{*options.Certificate}, MinVersion: tls.VersionTLS12}
	}
	s.running.Go(s.accept)
	s.running.Go(s.sweep)
	return s
}

// Close stops listening, cancels what is running, tells every client why, and
// returns once all sessions have ended.
func (s *Server) Close() {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.closing)
		s.listener.Close()
	}
	s.mu.Unlock()
	for _, c := range s.connections() {
		c.stop(shuttingDown())
	}
	s.running.Wait()
}

func shuttingDown() *sqlerr.Error {
	return sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command").
		WithHint("The server is shutting down.")
}

func (s *Server) accept() {
	pause := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	for {
		socket, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // most likely out of file descriptors, which passes
			s.options.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(pause.NextBackOff())
			continue
		}
		pause.Reset()
		c := newConn(s, socket)
		if refusal := s.register(c); refusal != nil {
			c.Hangup(refusal)
			continue
		}
		s.running.Go(c.serve)
	}
}

// register gives c its pid.
func (s *Server) register(c *conn) *sqlerr.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return sqlerr.New(sqlerr.CannotConnectNow, "the database system is shutting down")
	case len(s.conns)-maxWaiting >= s.options.MaxConnections:
		return s.full()
	}
	for c.pid == 0 || s.conns[c.pid] != nil {
		s.lastPID = s.lastPID%math.MaxInt32 + 1
		c.pid = s.lastPID
	}
	s.conns[c.pid] = c
	return nil
}

// admit counts c against MaxConnections.
func (s *Server) admit(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions >= s.options.MaxConnections {
		return s.full()
	}
	s.sessions++
	c.admitted = true
	return nil
}

func (s *Server) full() *sqlerr.Error {
	return sqlerr.New(sqlerr.TooManyConnections, "sorry, too many clients already").
		WithHint("The limit is %d connections. Close some, use a pool, or raise --max-connections.", s.options.MaxConnections)
}

func (s *Server) release(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.admitted {
		s.sessions--
	}
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.pid)
}

func (s *Server) connections() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.conns))
}

// cancel carries out a CancelRequest. A wrong one gets no answer, like a right one.
func (s *Server) cancel(pid uint32, secret []byte) {
	s.mu.Lock()
	c := s.conns[pid]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(secret, c.secret[:]) == 1 {
		c.Cancel()
	}
}

// sweep ends the connections whose client has gone or stopped reading. A busy
// connection does not read its socket, and one goroutine that looks at them all
// costs a quick statement nothing.
func (s *Server) sweep() {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.closing:
			return
		case <-ticker.C:
		}
		for _, c := range s.connections() {
			switch {
			case c.working.age() > 0 && c.clientGone():
				c.drop()
			case c.writing.age() >= max(1, int(s.front.IdleLimit/sweepEvery)):
				// Its statement may hold a snapshot, which may not be idle for longer.
				c.log().Warn("closing a connection whose client does not read", "after", s.front.IdleLimit)
				c.drop()
			}
		}
	}
}
