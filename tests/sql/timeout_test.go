package sql_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/server"
)

func TestStatementTimeoutEndsAStalledCopy(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec("CREATE TABLE s (id int); SET statement_timeout = '200ms'")
	wire := c.PgConn().Frontend()
	wire.Send(&pgproto3.Query{String: "COPY s FROM STDIN"})
	wire.Send(&pgproto3.CopyData{Data: []byte("1\n")})
	if err := wire.Flush(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), server.Patience)
	defer cancel()
	var code string
	for ready := false; !ready; {
		message, err := c.PgConn().ReceiveMessage(ctx)
		if err != nil {
			t.Fatal(err)
		}
		if e, ok := message.(*pgproto3.ErrorResponse); ok {
			code = e.Code
		}
		_, ready = message.(*pgproto3.ReadyForQuery)
	}
	if code != "57014" {
		t.Fatalf("got SQLSTATE %q", code)
	}
	c.Exec("RESET statement_timeout")
	c.Expect("SELECT count(*) FROM s", "0")
}
