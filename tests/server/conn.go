package server

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A Client is a pgx connection that keeps the notices it gets. It belongs to
// one goroutine, and works with PostgreSQL too.
type Client struct {
	*pgx.Conn
	notices []*pgconn.Notice
}

// Dial connects to url, in the time zone UTC.
func Dial(ctx context.Context, url string) (*Client, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	c := &Client{}
	config.RuntimeParams["timezone"] = "UTC"
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { c.notices = append(c.notices, n) }
	if c.Conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return nil, err
	}
	return c, nil
}

// Notices returns the notices and warnings that have come since the last call.
func (c *Client) Notices() []*pgconn.Notice {
	notices := c.notices
	c.notices = nil
	return notices
}

// Text runs statements by the simple protocol and returns their rows in text
// form, with "|" between columns and NULL as "NULL".
func (c *Client) Text(ctx context.Context, sql string) ([]string, error) {
	var rows []string
	results := c.PgConn().Exec(ctx, sql)
	for results.NextResult() {
		for result := results.ResultReader(); result.NextRow(); {
			fields := make([]string, len(result.Values()))
			for i, value := range result.Values() {
				if fields[i] = string(value); value == nil {
					fields[i] = "NULL"
				}
			}
			rows = append(rows, strings.Join(fields, "|"))
		}
	}
	return rows, results.Close()
}

// A Conn is a Client whose failures end a test, so only the test's own
// goroutine may use its methods. Client.Conn is the plain pgx connection.
type Conn struct {
	*Client
	t testing.TB
}

// Connect opens a connection to url that lasts as long as the test.
func Connect(t testing.TB, url string) *Conn {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	client, err := Dial(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close(context.Background()) })
	return &Conn{client, t}
}

// Connect opens an admin's connection that lasts as long as the test.
func (s *Server) Connect(t testing.TB) *Conn {
	t.Helper()
	return Connect(t, s.URL())
}

// Crash kills the server, starts it again after down, and returns a new connection.
func (s *Server) Crash(t testing.TB, down time.Duration) *Conn {
	t.Helper()
	s.Kill()
	time.Sleep(down)
	if err := s.Restart(); err != nil {
		t.Fatal(err)
	}
	return s.Connect(t)
}

// Try is Text, given up after Patience.
func (c *Conn) Try(sql string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return c.Text(ctx, sql)
}

// Rows is Text for statements that must succeed.
func (c *Conn) Rows(sql string) []string {
	c.t.Helper()
	rows, err := c.Try(sql)
	if err != nil {
		c.t.Fatalf("%.2000s\n%v", sql, err)
	}
	return rows
}

// Exec runs statements that must succeed.
func (c *Conn) Exec(sql string) {
	c.t.Helper()
	c.Rows(sql)
}

// Value returns the only row of a query.
func (c *Conn) Value(sql string) string {
	c.t.Helper()
	rows := c.Rows(sql)
	if len(rows) != 1 {
		c.t.Fatalf("%s\ngave %d rows, want 1", sql, len(rows))
	}
	return rows[0]
}

// Expect checks that a query gives exactly these rows.
func (c *Conn) Expect(sql string, want ...string) {
	c.t.Helper()
	if diff := Diff(c.Rows(sql), want); diff != "" {
		c.t.Errorf("%s\n%s", sql, diff)
	}
}

// Await repeats a query until it gives exactly these rows.
func (c *Conn) Await(sql string, want ...string) {
	c.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(50 * time.Millisecond) {
		got := c.Rows(sql)
		if slices.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("%s\nafter %v, %s", sql, Patience, Diff(got, want))
		}
	}
}

// Refused returns the error of a statement that the server must refuse.
func (c *Conn) Refused(sql string) *pgconn.PgError {
	c.t.Helper()
	_, err := c.Try(sql)
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		c.t.Fatalf("%.2000s\nwant a refusal, got the error %v", sql, err)
	}
	return refusal
}

// Copy runs a COPY FROM STDIN that must succeed, and returns its count of rows.
func (c *Conn) Copy(sql string, data io.Reader) int64 {
	c.t.Helper()
	tag, err := c.PgConn().CopyFrom(c.t.Context(), data, sql)
	if err != nil {
		c.t.Fatalf("%s\n%v", sql, err)
	}
	return tag.RowsAffected()
}
