package serve

import (
	"cmp"
	"fmt"
	"net"

	"tocsin/server/pgwire"
	"tocsin/server/source"
	"tocsin/server/web"
	"tocsin/sqlfront"
)

func (s *Server) startWeb(config Config, front *sqlfront.Frontend, sources *source.Runner) error {
	if config.Web == "" {
		return nil
	}
	address, err := net.ResolveTCPAddr("tcp", config.Web)
	if err != nil {
		return fmt.Errorf("cannot serve --web on %q, which should be HOST:PORT: %w", config.Web, err)
	}
	wire := config.Wire
	if err := checkExposure(address, front.PasswordRequired(), wire.TrustNetwork); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	s.webAddr = listener.Addr()
	server := web.Serve(listener, s.db, front, sources, web.Options{
		Certificate: wire.Certificate, TrustNetwork: wire.TrustNetwork, Log: config.Log,
		MaxBody:     cmp.Or(wire.MaxMessage, pgwire.DefaultMaxMessage),
		MaxRequests: cmp.Or(wire.MaxConnections, pgwire.DefaultMaxConnections),
		Patience:    min(cmp.Or(wire.LoginTimeout, pgwire.DefaultLoginTimeout), web.UsualPatience),
	})
	s.onClose(server.Close)
	config.Log.Info("serving HTTP", "web", s.WebAddr())
	return nil
}

// WebAddr returns the HOST:PORT of the HTTP routes, which must have been asked for.
func (s *Server) WebAddr() string { return s.webAddr.String() }
