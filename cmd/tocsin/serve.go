package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"tocsin/cmd/tocsin/serve"
	"tocsin/engine"
	"tocsin/engine/memory"
	"tocsin/server/pgwire"
	"tocsin/storage/column"
)

type serveCommand struct {
	Data     string `default:"tocsin-data" placeholder:"DIR" help:"Data directory, created if missing (default: ${default})."`
	Listen   string `default:"127.0.0.1:5544" placeholder:"ADDR" help:"Address for PostgreSQL clients (default: ${default})."`
	HTTP     string `name:"http" placeholder:"ADDR" help:"Address for /metrics, /healthz and /readyz (default: none)."`
	Web      string `placeholder:"ADDR" help:"Address for writes, SQL and event streams over HTTP (default: none)."`
	TLSCert  string `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Certificate chain in PEM, to offer TLS."`
	TLSKey   string `name:"tls-key" and:"tls" placeholder:"FILE" help:"Its private key in PEM."`
	Insecure bool   `help:"Let other machines in although no password is set, and nodes talk without TLS."`

	MaxConnections int           `group:"Limits" default:"1000" placeholder:"N" help:"Clients at a time (default: ${default})."`
	LoginTimeout   time.Duration `group:"Limits" default:"1m" placeholder:"D" help:"Time that a client gets to log in (default: ${default})."`
	MaxMessage     size          `group:"Limits" placeholder:"SIZE" help:"One message or HTTP body from a client (default: 64MB)."`
	MaxTransaction size          `group:"Limits" placeholder:"SIZE" help:"Rows of one transaction or COPY (default: 4GB)."`
	QueryMemory    size          `group:"Limits" placeholder:"SIZE" help:"Memory of all running queries (default: a quarter of the machine's)."`
	EngineMemory   size          `group:"Limits" placeholder:"SIZE" help:"State of all engines (default: half of the machine's memory)."`

	Cluster clusterFlags `embed:"" group:"Cluster"`
}

// Go collects garbage harder as its heap nears this share of the memory. The
// rest is for queries and the store's cache, which live outside that heap.
const heapPercent = 60

// passwordVariable has no flag, as every user of a machine can read flags.
const passwordVariable = "TOCSIN_PASSWORD"

func (*serveCommand) Help() string {
	return passwordVariable + " sets the password of the admin, tocsin. Without any password, every client on this machine is trusted."
}

// size is a number of bytes, written as in SQL: 65536, 512kB, 2GB.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	bytes, err := column.ParseBytes(string(text))
	if err == nil && bytes <= 0 {
		err = errors.New("the size must be above 0")
	}
	*s = size(bytes)
	return withAdvice(err)
}

func (c *serveCommand) config() (serve.Config, error) {
	config := serve.Config{
		Listen:      c.Listen,
		HTTP:        c.HTTP,
		Web:         c.Web,
		Password:    os.Getenv(passwordVariable),
		QueryMemory: int64(c.QueryMemory),
		Log:         slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Engine:      engine.Options{Dir: c.Data, MaxTransaction: int64(c.MaxTransaction), EngineMemory: int64(c.EngineMemory)},
		Wire: pgwire.Options{
			TrustNetwork: c.Insecure, MaxMessage: int(c.MaxMessage), MaxConnections: c.MaxConnections, LoginTimeout: c.LoginTimeout,
		},
	}
	switch {
	case c.Data == "":
		return config, errors.New("--data must name a directory")
	case c.MaxConnections <= 0:
		return config, errors.New("--max-connections must be above 0")
	case c.LoginTimeout <= 0:
		return config, errors.New("--login-timeout must be above 0")
	case c.MaxMessage > pgwire.LargestMessage:
		return config, errors.New("--max-message must be at most 1GB")
	case c.TLSCert != "" || c.TLSKey != "":
		certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return config, fmt.Errorf("cannot load --tls-cert and --tls-key: %w", err)
		}
		config.Wire.Certificate = &certificate
	}
	var err error
	config.Engine.Cluster, err = c.Cluster.config(c.Listen, c.Web, c.Insecure)
	return config, err
}

func (c *serveCommand) Run(ctx context.Context) error {
	config, err := c.config()
	if err != nil {
		return err
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory.Machine() * heapPercent / 100)
	}
	paceCollector()
	config.Engine.Joining = ctx
	server, err := serve.Start(config)
	if errors.Is(err, context.Canceled) {
		config.Log.Info("stopped before joining the cluster")
		return nil
	} else if err != nil {
		return err
	}
	config.Log.Info("listening", "address", server.Addr(), "data", c.Data)
	select {
	case <-server.DB().Failed():
		// Closing would write to a disk that has just failed, and could hang.
		return fmt.Errorf("storage has failed; mend the disk and start again to recover: %w", server.DB().Err())
	case <-ctx.Done():
	}
	config.Log.Info("stopping")
	if err := server.Close(); err != nil {
		return err
	}
	config.Log.Info("stopped")
	return nil
}
