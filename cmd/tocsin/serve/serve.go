// Package serve wires the layers into a running server. It knows nothing of
// flags or signals, so that the demo and tests can run one in their own process.
package serve

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/engine/memory"
	"tocsin/server/monitor"
	"tocsin/server/pgwire"
	"tocsin/server/sink"
	"tocsin/server/source"
	"tocsin/sqlfront"
	"tocsin/sqlfront/query"
)

// Config describes a server. Only Engine.Dir has no default.
type Config struct {
	// Listen is HOST:PORT; by default a free port of 127.0.0.1.
	Listen string
	// HTTP, unless empty, is the HOST:PORT of the metrics and health checks.
	HTTP string
	// Web, unless empty, is the HOST:PORT of the HTTP routes. They share the certificate and the limits of Wire.
	Web string
	// Password, unless empty, becomes the admin's.
	Password string
	// QueryMemory is in bytes; by default a quarter of the machine's.
	QueryMemory int64
	// Log also serves Engine and Wire, unless they have their own.
	Log    *slog.Logger
	Engine engine.Options
	Wire   pgwire.Options
}

// ErrOpenToNetwork refuses a server that would trust everyone who can reach it.
var ErrOpenToNetwork = errors.New("without a password, the server listens only on loopback")

// Server is a database with its listener.
type Server struct {
	db            *engine.DB
	addr, webAddr net.Addr
	// closers undo the steps of Start, and run last to first.
	closers []func() error
}

// Start opens the database, recovers it, and returns once clients can connect.
func Start(config Config) (*Server, error) {
	config.Log = cmp.Or(config.Log, slog.Default())
	config.Engine.Log = cmp.Or(config.Engine.Log, config.Log)
	config.Wire.Log = cmp.Or(config.Wire.Log, config.Log)
	s := &Server{}
	if err := s.start(config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(config Config) error {
	address, err := net.ResolveTCPAddr("tcp", cmp.Or(config.Listen, "127.0.0.1:0"))
	if err != nil {
		return fmt.Errorf("cannot listen on %q, which should be HOST:PORT: %w", config.Listen, err)
	}
	watch, err := s.startMonitor(&config)
	if err != nil {
		return err
	}
	if s.db, err = engine.Open(config.Engine); err != nil {
		return err
	}
	// Handlers run queries until the database is closed, so it is closed first.
	queries, err := s.openQueries(config)
	s.onClose(s.db.Close)
	if err != nil {
		return err
	}

	front := sqlfront.New(s.db, queries, config.Log)
	if config.Password != "" {
		if err := s.setPassword(front, config); err != nil {
			return fmt.Errorf("cannot set the admin's password: %w", err)
		}
	}
	if err := checkExposure(address, front.PasswordRequired(), config.Wire.TrustNetwork); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	s.addr = listener.Addr()
	sources := source.NewRunner(s.db)
	s.db.Jobs.Start(map[catalog.JobKind]jobs.Runner{
		catalog.Handler: front.Handlers(), catalog.Source: sources, catalog.Sink: sink.NewRunner(s.db),
	})
	if err := s.startWeb(config, front, sources); err != nil {
		return errors.Join(err, listener.Close())
	}
	wire := pgwire.Serve(listener, front, config.Wire)
	s.onClose(func() error { wire.Close(); return nil })
	s.onClose(startTrimming())
	watch(s.db)
	s.onClose(func() error { watch(nil); return nil })
	return nil
}

// startMonitor comes before recovery, so that health checks are answered during it.
func (s *Server) startMonitor(config *Config) (watch func(*engine.DB), err error) {
	if config.HTTP == "" {
		return func(*engine.DB) {}, nil
	}
	listener, err := net.Listen("tcp", config.HTTP)
	if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP on %q, which should be HOST:PORT: %w", config.HTTP, err)
	}
	m := monitor.Serve(listener, config.Log)
	s.onClose(m.Close)
	config.Engine.ObserveCommit = m.ObserveCommit
	config.Log.Info("serving metrics and health checks", "http", listener.Addr().String())
	return m.Watch, nil
}

func checkExposure(address *net.TCPAddr, password, insecure bool) error {
	if address.IP.IsLoopback() || password || insecure {
		return nil
	}
	return fmt.Errorf("%w: set TOCSIN_PASSWORD to listen on %s, or pass --insecure", ErrOpenToNetwork, address)
}

// openQueries lets queries spill into the data directory, unless that is not on a real disk.
func (s *Server) openQueries(config Config) (queries *query.Engine, err error) {
	spill := filepath.Join(config.Engine.Dir, "spill")
	if config.Engine.FS != nil {
		if spill, err = os.MkdirTemp("", "tocsin-spill-"); err != nil {
			return nil, err
		}
		s.onClose(func() error { return os.RemoveAll(spill) })
	}
	if queries, err = query.Open(spill, cmp.Or(config.QueryMemory, memory.Machine()/4)); err != nil {
		return nil, err
	}
	s.onClose(func() error { queries.Close(); return nil })
	return queries, nil
}

func (s *Server) onClose(f func() error) { s.closers = append(s.closers, f) }

// Addr returns the HOST:PORT that clients connect to.
func (s *Server) Addr() string { return s.addr.String() }

// DB returns the database, which Close closes.
func (s *Server) DB() *engine.DB { return s.db }

// Close ends every connection and closes the database. A second call does nothing.
// If the disk fails it gives up, since that may hold a connection for good.
func (s *Server) Close() error {
	closers, closed := s.closers, make(chan error, 1)
	s.closers = nil
	go func() {
		var err error
		for _, undo := range slices.Backward(closers) {
			err = errors.Join(err, undo())
		}
		closed <- err
	}()
	var failed <-chan struct{}
	if s.db != nil {
		failed = s.db.Failed()
	}
	select {
	case err := <-closed:
		return err
	case <-failed:
		return s.db.Err()
	}
}
