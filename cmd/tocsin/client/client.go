// Package client has what the commands that call a server share: the
// connection, the wording of its errors, and a progress bar. It must not know
// what any of them does.
package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Server holds the flag that says where the server is.
type Server struct {
	URL string `default:"postgres://tocsin@127.0.0.1:5544/tocsin" help:"The server. The password may come from PGPASSWORD or TOCSIN_PASSWORD."`
}

// Connect opens a session in a time zone. Its notices go to standard error.
func (s Server) Connect(ctx context.Context, zone *time.Location) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(s.URL)
	if err != nil {
		return nil, err
	}
	if config.Password == "" {
		config.Password = os.Getenv("TOCSIN_PASSWORD")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	config.RuntimeParams["timezone"] = zone.String()
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { fmt.Fprintf(os.Stderr, "%s: %s\n", n.Severity, n.Message) }
	conn, err := pgconn.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, Explain(refusal)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nStart the server with tocsin serve, or say where it is with --url", err)
	}
	return conn, nil
}

// Explain gives a server's error as its message, detail and hint, and any other as it is.
func Explain(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return errors.New(strings.Join(slices.DeleteFunc([]string{e.Message, e.Detail, e.Hint}, func(s string) bool { return s == "" }), "\n"))
	}
	return err
}

// TableName reads an argument, which folds to lower case unless it is in double quotes.
func TableName(argument string) string {
	name := strings.TrimPrefix(argument, "public.")
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return strings.ToLower(name)
}

// Rows spells a count of rows.
func Rows(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}
