// Package sql_test checks statements, transactions and sessions on the real
// server, against real PostgreSQL where that has the feature.
package sql_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/server"
)

// wire is a connection that is spoken to message by message.
type wire struct {
	t *testing.T
	*pgconn.HijackedConn
}

func dial(t *testing.T, url string) *wire {
	t.Helper()
	client, err := server.Dial(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := client.PgConn().Hijack()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Conn.Close() })
	return &wire{t, conn}
}

// exchange sends one line of a script, and returns the answers up to the next
// ReadyForQuery. A line is a simple query, with the data of a COPY after " <<< ",
// or after "> " a pipeline of messages with " & " between them.
func (w *wire) exchange(line string) (answers []pgAnswer) {
	w.t.Helper()
	line, data, _ := strings.Cut(line, " <<< ")
	if pipeline, ok := strings.CutPrefix(line, "> "); ok {
		for text := range strings.SplitSeq(pipeline, " & ") {
			w.Frontend.Send(w.message(text))
		}
		w.Frontend.Send(&pgproto3.Sync{})
	} else {
		w.Frontend.Send(&pgproto3.Query{String: line})
	}
	w.must(w.Conn.SetDeadline(time.Now().Add(server.Patience)))
	w.must(w.Frontend.Flush())
	for {
		message, err := w.Frontend.Receive()
		if err != nil {
			w.t.Fatalf("%s: %v", line, err)
		}
		answers = append(answers, describe(message))
		switch message.(type) {
		case *pgproto3.ReadyForQuery:
			return answers
		case *pgproto3.CopyInResponse:
			w.Frontend.Send(&pgproto3.CopyData{Data: []byte(strings.NewReplacer(`⏎`, "\n", `→`, "\t").Replace(data))})
			w.Frontend.Send(&pgproto3.CopyDone{})
			w.must(w.Frontend.Flush())
		}
	}
}

func (w *wire) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// message reads "parse NAME SQL", "bind PORTAL STATEMENT VALUE...", "binary" (a
// bind for binary rows), "execute PORTAL [ROWS]", "describe S|P NAME",
// "close S|P NAME" or "flush". The name "-" is the empty one.
func (w *wire) message(text string) pgproto3.FrontendMessage {
	words := strings.Split(text, " ")
	word := func(i int) string {
		if i >= len(words) || words[i] == "-" {
			return ""
		}
		return words[i]
	}
	switch words[0] {
	case "parse":
		return &pgproto3.Parse{Name: word(1), Query: strings.Join(words[2:], " ")}
	case "bind", "binary":
		bind := &pgproto3.Bind{DestinationPortal: word(1), PreparedStatement: word(2)}
		for _, value := range words[3:] {
			if bind.Parameters = append(bind.Parameters, []byte(value)); value == "NULL" {
				bind.Parameters[len(bind.Parameters)-1] = nil
			}
		}
		if words[0] == "binary" {
			bind.ResultFormatCodes = []int16{1}
		}
		return bind
	case "execute":
		rows, _ := strconv.Atoi(word(2))
		return &pgproto3.Execute{Portal: word(1), MaxRows: uint32(rows)}
	case "describe":
		return &pgproto3.Describe{ObjectType: word(1)[0], Name: word(2)}
	case "close":
		return &pgproto3.Close{ObjectType: word(1)[0], Name: word(2)}
	case "flush":
		return &pgproto3.Flush{}
	}
	w.t.Fatalf("unknown message %q", text)
	return nil
}

// pgAnswer is a message of the server, without what two servers may differ in.
type pgAnswer struct{ kind, text string }

func describe(message pgproto3.BackendMessage) pgAnswer {
	var parts []string
	switch m := message.(type) {
	case *pgproto3.RowDescription:
		for _, f := range m.Fields {
			parts = append(parts, fmt.Sprintf("%s:%d:%d:%d", f.Name, f.DataTypeOID, f.TypeModifier, f.Format))
		}
	case *pgproto3.DataRow:
		for _, v := range m.Values {
			if parts = append(parts, string(v)); v == nil {
				parts[len(parts)-1] = "NULL"
			}
		}
	case *pgproto3.CopyData:
		parts = []string{strings.TrimSuffix(string(m.Data), "\n")}
	case *pgproto3.CommandComplete:
		parts = []string{string(m.CommandTag)}
	case *pgproto3.ErrorResponse:
		parts = []string{"ERROR " + m.Code}
	case *pgproto3.NoticeResponse:
		parts = []string{m.Severity}
	case *pgproto3.NotificationResponse:
		parts = []string{m.Channel + ": " + m.Payload}
	case *pgproto3.ParameterStatus:
		parts = []string{m.Name + "=" + m.Value}
	case *pgproto3.ParameterDescription:
		parts = []string{fmt.Sprint(m.ParameterOIDs)}
	case *pgproto3.ReadyForQuery:
		parts = []string{string(m.TxStatus)}
	}
	return pgAnswer{strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3."), strings.Join(parts, "|")}
}
