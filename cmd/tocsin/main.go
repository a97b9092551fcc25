// Command tocsin is a streaming database that raises alerts, and speaks
// PostgreSQL's protocol. This package holds only its command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"tocsin/cmd/tocsin/demo"
	"tocsin/cmd/tocsin/dump"
	"tocsin/cmd/tocsin/export"
	"tocsin/cmd/tocsin/load"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the server."`
	Demo    demoCommand    `cmd:"" help:"Watch a simulated plant raise alerts, on a temporary server."`
	Load    load.Command   `cmd:"" help:"Load CSV, TSV, JSON Lines or Parquet files into a table."`
	Export  export.Command `cmd:"" help:"Write a table or a query's result to a Parquet or CSV file."`
	Dump    dump.Command   `cmd:"" help:"Print every definition as SQL that psql can run again, with secrets as variables."`
	Version versionCommand `cmd:"" help:"Print the version and the storage format."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	command := kong.Parse(&commands{},
		kong.Name("tocsin"),
		kong.Description("A streaming database that raises alerts, and speaks PostgreSQL's protocol."),
		kong.DefaultEnvars("TOCSIN"),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	command.FatalIfErrorf(withAdvice(command.Run()))
}

// withAdvice puts an error's detail and hint into its text.
func withAdvice(err error) error {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		for _, line := range []string{e.Detail, e.Hint} {
			if line != "" {
				err = fmt.Errorf("%w\n%s", err, line)
			}
		}
	}
	return err
}

type demoCommand struct {
	Listen   string        `placeholder:"ADDR" help:"Loopback address to listen on (default: 127.0.0.1:5544, or a free port if that is taken)."`
	Duration time.Duration `placeholder:"D" help:"Stop after this long, such as 30s (default: at Ctrl-C)."`
}

func (c *demoCommand) Run(ctx context.Context) error {
	if c.Duration < 0 {
		return errors.New("--duration must not be negative")
	}
	return demo.Run(ctx, c.Listen, c.Duration, os.Stdout)
}

// version is set by the linker in a release: -X main.version=1.2.3.
var version string

type versionCommand struct{}

func (versionCommand) Run() error {
	if build, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = build.Main.Version
	}
	_, err := fmt.Printf("tocsin %s\nstorage format %d\n", version, storage.FormatVersion)
	return err
}
